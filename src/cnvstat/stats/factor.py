"""Kernels in the factored form K = Z diag(s) Z', which avoids a samples × samples matrix."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.stats.projection import COMMON_FRACTION


@dataclass(frozen=True)
class KernelFactor:
    """A kernel K = Z diag(s) Z'.

    Attributes:
        sample_indices: The samples whose rows of Z are stored, in ascending order.
        matrix: Those rows of Z. All other rows are zero.
        weights: s, one weight of either sign per column.
    """

    sample_indices: IntArray
    matrix: sparse.csr_array
    weights: FloatArray

    @classmethod
    def from_columns(cls, columns: sparse.csc_array, weights: FloatArray) -> "KernelFactor":
        """Build a factor from Z = `columns` (samples × features), keeping the nonzero rows."""
        sample_indices, rows = np.unique(columns.indices, return_inverse=True)
        matrix = sparse.csc_array(
            (columns.data, rows, columns.indptr), (sample_indices.size, weights.size)
        )
        if matrix.nnz <= max(sample_indices.size**2, 10_000):
            return cls(sample_indices.astype(np.int64), matrix.tocsr(), weights)
        # With few samples and many calls each, as in tumors, the root of K is smaller than Z.
        kernel = np.zeros((sample_indices.size, sample_indices.size))
        for first in range(0, weights.size, 4096):
            chunk = matrix[:, first : first + 4096].toarray()
            kernel += (chunk * weights[first : first + 4096]) @ chunk.T
        root, signs = compute_signed_root(kernel)
        return cls.from_dense(sample_indices.astype(np.int64), root, signs)

    @classmethod
    def from_dense(
        cls, sample_indices: IntArray, root: FloatArray, weights: FloatArray
    ) -> "KernelFactor":
        rows, width = root.shape
        columns = np.tile(np.arange(width, dtype=np.int32), rows)
        starts = np.arange(rows + 1, dtype=np.int32) * width
        return cls(
            sample_indices, sparse.csr_array((root.ravel(), columns, starts), root.shape), weights
        )

    def expand_to_all_samples(self, sample_count: int) -> "KernelFactor":
        """Add zero rows for non-carriers if the carrier fraction exceeds `COMMON_FRACTION`.

        Above that fraction, the Gaussian approximation of their contribution is inaccurate.
        """
        if self.sample_indices.size <= COMMON_FRACTION * sample_count:
            return self
        starts = self.matrix.indptr[self.sample_indices.searchsorted(np.arange(sample_count + 1))]
        parts = self.matrix.data, self.matrix.indices, starts
        matrix = sparse.csr_array(parts, (sample_count, self.weights.size))
        return KernelFactor(np.arange(sample_count), matrix, self.weights)


def find_distinct_columns(columns: sparse.csc_array) -> tuple[sparse.csc_array, IntArray]:
    """Return the distinct columns in order of appearance, and each input's index in them."""
    columns.sort_indices()
    # Two random projections: different columns agree in both with negligible probability.
    fingerprints = columns.T @ np.random.default_rng(0).random((columns.shape[0], 2))
    _, first, inverse_index = np.unique(
        fingerprints @ [1, 1j], return_index=True, return_inverse=True
    )
    order = np.argsort(first)
    return columns[:, first[order]], np.argsort(order)[inverse_index]


def compute_signed_root(kernel: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return Z and signs s with Z diag(s) Z' equal to a symmetric matrix, to nine digits."""
    values, vectors = np.linalg.eigh(kernel)
    keep_mask = np.abs(values) > 1e-11 * np.abs(values).max(initial=0)
    return vectors[:, keep_mask] * np.sqrt(np.abs(values[keep_mask])), np.sign(values[keep_mask])
