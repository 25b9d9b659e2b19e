"""A relationship matrix of many families, stored as one dense block per family."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.relatedness.base import Relatedness, check_eigenvalues
from cnvstat.stats.block_diagonal import (
    MAX_COMPILED_SIZE,
    compute_quadratic_forms,
    invert_small_blocks,
    multiply_blocks_in_place,
)
from cnvstat.stats.columns import SparseColumns
from cnvstat.stats.null_sampling import DrawMatrix


@dataclass(frozen=True, eq=False)
class BlockRelatedness(Relatedness):
    """K as `matrix`, in which each row stores all members of its family in ascending order."""

    matrix: sparse.csr_array

    @classmethod
    def from_labels(cls, labels: IntArray, values: sparse.csr_array | None = None) -> Self:
        """Build the blocks of samples with equal `labels`, filled with `values` or else with 1."""
        incidence = sparse.csr_array((np.ones(labels.size), labels, np.arange(labels.size + 1)))
        matrix = incidence @ incidence.T
        matrix.sort_indices()
        if values is not None:
            matrix.data = values[
                np.repeat(np.arange(labels.size), np.diff(matrix.indptr)), matrix.indices
            ]
        return cls(matrix)

    @cached_property
    def diagonal(self) -> FloatArray:
        return self.matrix.diagonal()

    @cached_property
    def relative_counts(self) -> IntArray:
        return np.diff(self.matrix.indptr).astype(np.int64) - 1

    def select_samples(self, indices: IntArray) -> "BlockRelatedness":
        matrix = self.matrix[indices][:, indices]
        matrix.sort_indices()
        return BlockRelatedness(matrix)

    def multiply_values(self, values: FloatArray) -> FloatArray:
        return np.asarray(self.matrix @ values)

    def factorize_covariance(self, weight: FloatArray, ratio: float) -> "BlockPrecision":
        root, inverse = invert_small_blocks(self.arrays, weight, ratio)
        for members, entries in self._large_blocks:
            for scale, block in zip(np.sqrt(weight[members]), entries, strict=True):
                system = ratio * np.outer(scale, scale) * self.matrix.data[block]
                lower = np.linalg.cholesky(system + np.eye(scale.size))
                upper = linalg.solve_triangular(lower, np.diag(scale), lower=True).T
                root[block], inverse[block] = upper / np.where(scale > 0, scale, 1), upper @ upper.T
        return BlockPrecision(self, root, inverse)

    def repair_blocks(self) -> "BlockRelatedness":
        """Set the negative eigenvalues of each block to 0, and report the change."""
        matrix, spectra = self.matrix.copy(), [self.diagonal[:0]]
        for _, entries in self._iter_stacks(2):
            values, vectors = np.linalg.eigh(matrix.data[entries])
            spectra.append(values.ravel())
            mask = values[:, 0] < 0
            root = vectors[mask] * np.sqrt(values[mask].clip(0))[:, None]
            matrix.data[entries[mask]] = root @ root.mT
        check_eigenvalues(np.concatenate(spectra))
        return BlockRelatedness(matrix)

    @cached_property
    def arrays(self) -> SparseColumns:
        return SparseColumns.from_matrix(self.matrix.T)

    @cached_property
    def _large_blocks(self) -> list[tuple[IntArray, IntArray]]:
        return list(self._iter_stacks(MAX_COMPILED_SIZE + 1))

    def _iter_stacks(self, min_size: int) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield the members (blocks × size) and entries (blocks × size × size) of each size."""
        starts, sizes = self.arrays.starts, self.relative_counts + 1
        is_first = self.matrix.indices[starts[:-1]] == np.arange(sizes.size)
        for size in np.unique(sizes[sizes >= min_size]):
            first_entries = starts[:-1][is_first & (sizes == size)]
            members = self.matrix.indices[first_entries[:, None] + np.arange(size)]
            yield members.astype(np.int64), starts[members][:, :, None] + np.arange(size)


@dataclass(frozen=True, eq=False)
class BlockPrecision:
    """The entries of V⁻¹, and of an upper triangular R with RWR' = V⁻¹, in the layout of K."""

    relatedness: BlockRelatedness
    root: FloatArray
    inverse: FloatArray

    @cached_property
    def matrix(self) -> sparse.csr_array:
        layout = self.relatedness.matrix
        return sparse.csr_array((self.inverse, layout.indices, layout.indptr), layout.shape)

    def solve_system(self, values: FloatArray) -> FloatArray:
        return np.asarray(self.matrix @ values)

    def compute_trace(self) -> float:
        return float(self.inverse @ self.relatedness.matrix.data)

    def compute_quadratic_forms(self, matrix: sparse.csc_array) -> FloatArray:
        blocks = self.relatedness.arrays._replace(values=self.inverse)
        return compute_quadratic_forms(blocks, SparseColumns.from_matrix(matrix))

    def compute_gram(self, matrix: sparse.csc_array) -> FloatArray:
        return np.asarray(((matrix.T @ self.matrix).tocsc() @ matrix).toarray())

    def correlate_draws(self, draws: DrawMatrix, rng: np.random.Generator) -> DrawMatrix:
        multiply_blocks_in_place(self.relatedness.arrays._replace(values=self.root), draws)
        return draws
