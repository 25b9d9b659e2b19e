"""Orthonormal bases for projecting out covariates."""

import numpy as np

from cnvstat.array_types import FloatArray

# After projection, each non-carrier contributes a small term to a score, and their sum is treated
# as Gaussian. Above this carrier fraction that is inaccurate, and all samples enter individually.
COMMON_FRACTION = 0.25
# A column that retains less than this fraction of its sum of squares is collinear with the basis.
MIN_RESIDUAL_FRACTION = 1e-10
_ROW_CHUNK_SIZE = 2048


def build_covariate_basis(covariates: FloatArray) -> FloatArray:
    """Return orthonormal columns spanning an intercept and `covariates` (samples × covariates)."""
    sample_count, column_count = covariates.shape
    design = np.empty((sample_count, column_count + 1))
    design[:, 0] = 1
    # Subtracting a row first makes a constant column exactly 0.
    np.subtract(covariates, covariates[:1], out=design[:, 1:])
    design -= np.append(0, (np.ones(sample_count) @ design)[1:] / sample_count)
    return orthonormalize_columns(design)


def orthonormalize_columns(design: FloatArray, weight: FloatArray | None = None) -> FloatArray:
    """Return X with the span of `design` and X' diag(`weight`) X = I, skipping collinear columns.

    This is Cholesky QR without pivoting, because rounding could change the order of the pivots.
    It is repeated if `design` is ill-conditioned. Rows with a weight of 0 are set to 0.
    """
    for _ in range(2):
        transform, min_pivot = _invert_gram_root(compute_gram_matrix(design, weight))
        design = design @ transform
        if min_pivot > 1e-3:
            break
    if weight is not None:
        design[weight == 0] = 0
    return design


def compute_gram_matrix(design: FloatArray, weight: FloatArray | None = None) -> FloatArray:
    """Return `design`' diag(`weight`) `design`, in chunks of rows that fit in the CPU cache."""
    if weight is None:
        return design.T @ design
    gram = np.zeros((design.shape[1],) * 2)
    for first in range(0, len(design), _ROW_CHUNK_SIZE):
        chunk = design[first : first + _ROW_CHUNK_SIZE]
        gram += (chunk * weight[first : first + _ROW_CHUNK_SIZE, None]).T @ chunk
    return gram


def _invert_gram_root(gram: FloatArray) -> tuple[FloatArray, float]:
    """Return T with T' `gram` T = I, and the smallest variance fraction of a retained column."""
    transform, rank, min_pivot = np.zeros(gram.shape), 0, 1.0
    for index, products in enumerate(gram):
        coefficients = transform[:rank] @ products
        pivot = products[index] - coefficients @ coefficients
        if pivot > MIN_RESIDUAL_FRACTION * products[index]:
            transform[rank] = -coefficients @ transform[:rank]
            transform[rank, index] += 1
            transform[rank] /= np.sqrt(pivot)
            rank, min_pivot = rank + 1, min(min_pivot, pivot / products[index])
    return transform[:rank].T, min_pivot
