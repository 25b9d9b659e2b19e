"""The dependence between the samples of a run, and the form in which it is stored."""

import hashlib
import threading
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.relatedness.base import Relatedness
from cnvstat.data.relatedness.blocks import BlockRelatedness
from cnvstat.data.relatedness.dense import MAX_DENSE_SAMPLES, DenseRelatedness
from cnvstat.data.relatedness.groups import renumber_labels
from cnvstat.data.relatedness.latent import LatentRelatedness
from cnvstat.errors import InputError

# A pedigree or group with more samples is stored through its sparse inverse.
_MAX_BLOCK_SIZE = 200
_MAX_BLOCK_ENTRIES = 50_000_000
_MAX_CACHED_SUBSETS = 3

_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class SampleStructure:
    """How the samples depend on each other. Arrays have one row per sample.

    Attributes:
        source: Where it comes from, such as "the pedigree".
        groups: Labels from 0 of the samples of one individual or group, if there are such.
        is_known: Whether the source covers each sample; None if it covers all.
    """

    source: str
    matrix: Relatedness
    groups: IntArray | None = None
    is_known: BoolArray | None = None
    _subsets: dict[bytes, "SampleStructure"] = field(default_factory=dict, init=False)

    @property
    def related_count(self) -> int:
        """The number of samples that depend on another one."""
        return int(np.count_nonzero(self.matrix.relative_counts))

    def select_samples(self, indices: IntArray) -> "SampleStructure":
        """Return the samples with the ascending `indices`.

        Recent subsets are cached, so that traits with the same samples share decompositions.
        """
        if indices.size == self.matrix.diagonal.size:
            return self
        key = hashlib.sha256(indices.tobytes()).digest()
        with _lock:
            if (subset := self._subsets.pop(key, None)) is None:
                groups = None if self.groups is None else renumber_labels(self.groups[indices])
                subset = SampleStructure(self.source, self.matrix.select_samples(indices), groups)
            self._subsets[key] = subset
            if len(self._subsets) > _MAX_CACHED_SUBSETS:
                del self._subsets[next(iter(self._subsets))]
        return subset


def store_pedigree(pedigree: LatentRelatedness) -> Relatedness:
    """Return `pedigree` as blocks if all its families are small."""
    if pedigree.relative_counts.max() >= _MAX_BLOCK_SIZE:
        return pedigree
    matrix = pedigree.to_sparse()
    return BlockRelatedness.from_labels(_label_components(matrix), matrix)


def store_groups(groups: IntArray) -> Relatedness:
    """Return the matrix that is 1 within each of `groups`, which are numbered from 0."""
    if (sizes := np.bincount(groups)).max() <= _MAX_BLOCK_SIZE:
        return BlockRelatedness.from_labels(groups)
    ones = np.ones(sizes.size)
    return LatentRelatedness(sparse.csr_array((sizes.size,) * 2), ones, ones, groups)


def store_matrix(matrix: sparse.csr_array | FloatArray) -> Relatedness:
    """Return a symmetric `matrix` as blocks, or as a dense matrix if it is mostly connected.

    Raises:
        InputError: If it is too large for either form, or far from positive semidefinite.
    """
    sample_count = matrix.shape[0]
    if isinstance(matrix, np.ndarray):
        if 4 * np.count_nonzero(matrix) > matrix.size and sample_count > _MAX_BLOCK_SIZE:
            return DenseRelatedness(matrix)
        matrix = sparse.csr_array(matrix)
    labels = _label_components(matrix)
    sizes = np.bincount(labels)
    is_connected = sizes.max() > max(_MAX_BLOCK_SIZE, sample_count / 2)
    if not is_connected and sizes @ sizes <= _MAX_BLOCK_ENTRIES:
        return BlockRelatedness.from_labels(labels, matrix).repair_blocks()
    if sample_count > MAX_DENSE_SAMPLES:
        raise InputError(
            f"--kinship connects {sizes.max():,} samples in one family, so it needs a dense "
            f"matrix, and {sample_count:,} samples exceed the limit of {MAX_DENSE_SAMPLES:,} "
            "for that. Remove the pairs with a low kinship, or use the pedigree instead."
        )
    return DenseRelatedness(matrix.toarray())


def merge_repeated_samples(matrix: Relatedness, groups: IntArray) -> Relatedness:
    """Give all samples of an individual the row of its sample with the most relatives."""
    order = np.lexsort((-matrix.relative_counts, groups))
    representatives = order[np.unique(groups[order], return_index=True)[1]]
    return matrix.select_samples(representatives[groups])


def _label_components(matrix: sparse.csr_array) -> IntArray:
    return csgraph.connected_components(matrix, directed=False)[1].astype(np.int64)
