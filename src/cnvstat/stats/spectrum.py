"""Eigenvalues of a kernel once the covariates are projected out."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit
from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.mixture import Mixture
from cnvstat.stats.projection import MIN_RESIDUAL_FRACTION

_Compressed = tuple[NDArray[np.integer], NDArray[np.integer], FloatArray]

# Larger sparse problems get up to this many Lanczos steps instead of a full decomposition.
MAX_EXACT_COLUMNS = 900
MAX_LANCZOS_STEPS = 500
# Iteration stops when the remaining eigenvalues add at most this much kurtosis, the lowest moment
# in which their approximation is not matched.
_MAX_REMAINING_KURTOSIS = 3e-5


def compute_eigenvalues(
    factor: KernelFactor, variance: FloatArray, projection: FloatArray
) -> Mixture | None:
    """Return the eigenvalues of diag(s) (Z'WZ - AA'), or None if that matrix is zero.

    `variance` is the diagonal of W for the factor's rows, and `projection` is A = Z'W basis.
    """
    matrix, signs = factor.matrix, np.sign(factor.weights)
    column_scale = np.sqrt(np.abs(factor.weights))
    row_scale = np.repeat(np.sqrt(variance), np.diff(matrix.indptr))
    data = matrix.data * row_scale * column_scale[matrix.indices]
    scaled = sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
    projection = projection * column_scale[:, None]
    total = float(data @ data)
    if total - np.sum(projection**2) <= MIN_RESIDUAL_FRACTION * total:
        return None
    rows, columns = matrix.shape
    if rows * columns < 20_000 + 10 * matrix.nnz:
        dense = scaled.toarray()
        gram = dense.T @ dense
    elif columns > MAX_EXACT_COLUMNS and signs.min() > 0:
        return _run_lanczos(scaled, projection)
    else:
        gram = (scaled.T @ scaled).toarray()
    gram -= projection @ projection.T
    if signs.min() < 0:
        # The ridge term allows the Cholesky factorization of a singular matrix.
        root = np.linalg.cholesky(gram + 1e-14 * total * np.eye(columns))
        gram = (root.T * signs) @ root
    values = np.linalg.eigvalsh(gram)
    values = values[np.abs(values) > 1e-13 * total]
    return Mixture(values, np.ones(values.size))


def _run_lanczos(scaled: sparse.csr_array, projection: FloatArray) -> Mixture:
    """Compute the leading eigenvalues of B'B - AA', and match the moments of the others.

    B is `scaled` and A is `projection`. The method follows fastSKAT (Lumley et al. 2018).
    Unconverged Ritz values are kept, which leaves less of the spectrum to moment matching.
    """
    rng, transposed = np.random.default_rng(0), scaled.T.tocsr()
    trace = scaled.data @ scaled.data - np.sum(projection**2)
    square_trace = (
        _compute_squared_gram_norm(scaled, transposed)
        - 2 * np.sum((scaled @ projection) ** 2)
        + np.sum((projection.T @ projection) ** 2)
    )

    def multiply_gram(x: FloatArray) -> FloatArray:
        return np.asarray(transposed @ (scaled @ x) - projection @ (projection.T @ x))

    def project_out(basis: FloatArray, x: FloatArray) -> FloatArray:
        return x - basis.T @ (basis @ x)

    # Very large matrices get fewer steps, to bound the time and the Lanczos vectors' memory.
    steps = int(np.clip(min(1e9 / scaled.nnz, 2e7 / scaled.shape[1]), 40, MAX_LANCZOS_STEPS))
    vectors, diagonal, off_diagonal = (
        np.empty((steps, scaled.shape[1])),
        np.empty(steps),
        np.zeros(steps),
    )
    vector, norm, captured_square_sum = np.zeros(scaled.shape[1]), 0.0, 0.0
    for step in range(steps):
        if norm < 1e-9 * np.sqrt(square_trace):
            # Restart from a random vector initially, and when the Krylov space is exhausted.
            vector = project_out(vectors[:step], rng.standard_normal(vector.size))
        vectors[step] = vector / np.linalg.norm(vector)
        vector = multiply_gram(vectors[step])
        diagonal[step] = vector @ vectors[step]
        # Apply the three-term recurrence, then reorthogonalize fully against rounding error.
        vector = project_out(
            vectors[: step + 1], project_out(vectors[max(step - 1, 0) : step + 1], vector)
        )
        off_diagonal[step] = norm = float(np.linalg.norm(vector))
        captured_square_sum += diagonal[step] ** 2 + 2 * norm**2
        max_remaining = diagonal[step] + 2 * norm
        remaining_fourth_power = max_remaining**2 * (square_trace - captured_square_sum)
        if step >= 40 and remaining_fourth_power < _MAX_REMAINING_KURTOSIS * square_trace**2:
            break
    vectors = vectors[: step + 1]
    values = linalg.eigvalsh_tridiagonal(diagonal[: step + 1], off_diagonal[:step])
    first, second = trace - values.sum(), square_trace - values @ values
    values = values[values > 1e-12 * trace]
    if first < 1e-9 * trace or second <= 0:
        return Mixture(values, np.ones(values.size))

    # The remainder's first two power sums are exact. Random probes estimate the third.
    probes = project_out(
        vectors, multiply_gram(project_out(vectors, rng.standard_normal((vector.size, 16))))
    )
    third = second * max(np.sum(probes * multiply_gram(probes)) / np.sum(probes**2), second / first)
    count = max(min(scaled.shape) - projection.shape[1] - values.size, 1.001 * first**2 / second)
    points, counts = _match_two_atoms(count, first, second, third)
    return Mixture(np.append(values, points), np.append(np.ones(values.size), counts))


def _match_two_atoms(
    count: float, first: float, second: float, third: float
) -> tuple[FloatArray, FloatArray]:
    """Return two values and their multiplicities, with the given power sums of orders 0 to 3."""
    mean = first / count
    variance = second / count - mean**2
    midpoint = (third / count - mean**3 - 3 * mean * variance) / (2 * variance)
    offsets = midpoint + np.array([-1, 1]) * np.sqrt(midpoint**2 + variance)
    return mean + offsets, count * np.abs(offsets[::-1]) / np.abs(offsets).sum()


def _compute_squared_gram_norm(left: sparse.csr_array, right: sparse.csr_array) -> float:
    """Return the squared Frobenius norm of `left` @ `right`, where `right` is the transpose."""
    left_work, right_work = (np.sum(np.diff(m.indptr).astype(float) ** 2) for m in (right, left))
    if right_work < left_work:
        left, right = right, left
    right = right if right.has_sorted_indices else right.sorted_indices()
    return _sum_gram_squares(*((m.indptr, m.indices, m.data) for m in (left, right)))


@jit
def _sum_gram_squares(left: _Compressed, right: _Compressed) -> float:
    """Accumulate the squares of the product's upper triangle, one row at a time."""
    (row_starts, columns, by_row), (column_starts, rows, by_column) = left, right
    size, total = row_starts.size - 1, 0.0
    products, touched = np.zeros(size), np.empty(size, np.int64)
    # Each column's first entry that is not above the current row.
    next_entry, last_row = column_starts[:-1].copy(), np.full(size, -1)
    for row in range(size):
        count = 0
        for entry in range(row_starts[row], row_starts[row + 1]):
            column, value = columns[entry], by_row[entry]
            for other_entry in range(
                np.uint64(next_entry[column]), np.uint64(column_starts[column + 1])
            ):
                other = np.uint64(rows[other_entry])
                products[other] += value * by_column[other_entry]
                if last_row[other] != row:
                    last_row[other], touched[count] = row, other
                    count += 1
            next_entry[column] += 1
        total -= products[row] ** 2
        for k in touched[:count]:
            total += 2 * products[k] ** 2
            products[k] = 0
    return total
