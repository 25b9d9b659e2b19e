"""A dense relationship matrix, whose eigendecomposition all continuous traits share."""

import threading
import weakref
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.relatedness.base import Precision, Relatedness, check_eigenvalues
from cnvstat.data.relatedness.blocks import BlockRelatedness
from cnvstat.parallel import get_cpu_count
from cnvstat.stats.null_sampling import DrawMatrix

MAX_DENSE_SAMPLES = 20_000
# Single precision halves the time of a decomposition, and matches the digits of a kinship file.
_MAX_DOUBLE_PRECISION_SAMPLES = 2000
_COLUMN_CHUNK_SIZE = 1024
_MAX_CACHED_ENTRIES = 2**27
# Above this fraction of nonzero entries, a dense product is faster than a sparse one.
_DENSE_FRACTION = 0.03

_lock = threading.Lock()
_squared_rotations: dict[tuple[int, int], FloatArray] = {}


@dataclass(frozen=True, eq=False)
class DenseRelatedness(Relatedness):
    """K is `matrix` with its negative eigenvalues set to 0."""

    matrix: FloatArray
    _spectrum: list[FloatArray] = field(default_factory=list, init=False)

    @property
    def diagonal(self) -> FloatArray:
        return self.matrix.diagonal()

    @property
    def relative_counts(self) -> IntArray:
        return np.full(len(self.matrix), len(self.matrix) - 1)

    def select_samples(self, indices: IntArray) -> "DenseRelatedness":
        return DenseRelatedness(self.matrix[np.ix_(indices, indices)])

    def multiply_values(self, values: FloatArray) -> FloatArray:
        return self._repaired @ values

    def factorize_covariance(self, weight: FloatArray, ratio: float) -> Precision:
        if (weight == 1).all():
            values, vectors = self._decompose_matrix()
            return SpectralPrecision(vectors, values.clip(0), 1 / (1 + ratio * values.clip(0)))
        return CholeskyPrecision(self._repaired, weight, ratio)

    def rotate_values(self, values: FloatArray) -> tuple[Relatedness, FloatArray]:
        eigenvalues, vectors = self._decompose_matrix()
        indices = np.arange(eigenvalues.size + 1)
        diagonal = sparse.csr_array((eigenvalues.clip(0), indices[:-1], indices))
        return BlockRelatedness(diagonal), (values.T @ vectors).T

    def record_repair(self) -> None:
        check_eigenvalues(self._decompose_matrix()[0])

    def _decompose_matrix(self) -> list[FloatArray]:
        with _lock:
            if not self._spectrum:
                is_large = len(self.matrix) > _MAX_DOUBLE_PRECISION_SAMPLES
                matrix: Any = self.matrix.astype(np.float32) if is_large else self.matrix
                # The other traits' threads wait for this result, so their CPUs are idle.
                with threadpool_limits(get_cpu_count()):
                    values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
                self._spectrum.extend([values.astype(float), vectors.astype(float, order="C")])
        return self._spectrum

    @cached_property
    def _repaired(self) -> FloatArray:
        values, vectors = self._decompose_matrix()
        root = vectors[:, values < 0] * np.sqrt(-values[values < 0])
        return self.matrix + root @ root.T if root.size else self.matrix


@dataclass(frozen=True, eq=False)
class SpectralPrecision:
    """V⁻¹ = U diag(`shrinkage`) U' for unit weights, where K = U diag(`eigenvalues`) U'."""

    vectors: FloatArray
    eigenvalues: FloatArray
    shrinkage: FloatArray

    def solve_system(self, values: FloatArray) -> FloatArray:
        return np.asarray(self.vectors @ (values.T @ self.vectors * self.shrinkage).T)

    def compute_trace(self) -> float:
        return float(self.eigenvalues @ self.shrinkage)

    def compute_quadratic_forms(self, matrix: sparse.csc_array) -> FloatArray:
        if matrix.shape[0] * matrix.shape[1] > _MAX_CACHED_ENTRIES // 2:
            return _sum_product_squares(matrix, self.vectors, self.shrinkage)
        key = id(matrix), id(self.vectors)
        if (squares := _squared_rotations.get(key)) is None:
            squares = _multiply_transposed(matrix, self.vectors)
            squares *= squares
            with _lock:
                if sum(s.size for s in list(_squared_rotations.values())) < _MAX_CACHED_ENTRIES:
                    _squared_rotations[key] = squares
                    for owner in matrix, self.vectors:
                        weakref.finalize(owner, _squared_rotations.pop, key, None)
        return squares @ self.shrinkage

    def compute_gram(self, matrix: sparse.csc_array) -> FloatArray:
        whitened = _multiply_transposed(matrix, self.vectors) * np.sqrt(self.shrinkage)
        return np.asarray(whitened @ whitened.T)

    def correlate_draws(self, draws: DrawMatrix, rng: np.random.Generator) -> DrawMatrix:
        rotated = draws.T @ self.vectors * np.sqrt(self.shrinkage)
        return np.asarray(self.vectors @ rotated.T, np.float32)


class CholeskyPrecision:
    """V⁻¹ = S (I + τSKS)⁻¹ S, where S is the square root of W."""

    def __init__(self, matrix: FloatArray, weight: FloatArray, ratio: float) -> None:
        self._matrix, self._weight, self._ratio = matrix, weight, ratio
        self._scale = np.sqrt(weight)[:, None]
        system = matrix * (ratio * self._scale)
        system *= self._scale.T
        system.flat[:: weight.size + 1] += 1
        self._lower = linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)

    def solve_system(self, values: FloatArray) -> FloatArray:
        solution = linalg.cho_solve((self._lower, True), self._scale * values, check_finite=False)
        return np.asarray(self._scale * solution)

    def compute_trace(self) -> float:
        if self._ratio == 0:
            return float(self._weight @ self._matrix.diagonal())
        return float(self._weight.size - np.vdot(self._upper, self._upper)) / self._ratio

    def compute_quadratic_forms(self, matrix: sparse.csc_array) -> FloatArray:
        return _sum_product_squares(self._scale_rows(matrix), self._upper, np.ones(matrix.shape[0]))

    def compute_gram(self, matrix: sparse.csc_array) -> FloatArray:
        whitened = _multiply_transposed(self._scale_rows(matrix), self._upper)
        return whitened @ whitened.T

    def correlate_draws(self, draws: DrawMatrix, rng: np.random.Generator) -> DrawMatrix:
        standardized = draws / np.where(self._scale > 0, self._scale, 1)
        return np.asarray(self._scale * (self._upper @ standardized), np.float32)

    @cached_property
    def _upper(self) -> FloatArray:
        """The inverse of the transposed Cholesky factor."""
        return np.ascontiguousarray(linalg.lapack.dtrtri(self._lower, lower=1)[0].T)

    def _scale_rows(self, matrix: sparse.csc_array) -> sparse.csc_array:
        return sparse.csc_array(sparse.diags_array(self._scale[:, 0]) @ matrix)


def _multiply_transposed(matrix: sparse.csc_array, dense: FloatArray) -> FloatArray:
    is_dense = matrix.nnz > _DENSE_FRACTION * matrix.shape[0] * matrix.shape[1]
    return np.asarray((matrix.T.toarray() if is_dense else matrix.T) @ dense)


def _sum_product_squares(
    matrix: sparse.csc_array, dense: FloatArray, weights: FloatArray
) -> FloatArray:
    """Return (`matrix`' `dense`)² `weights`, in chunks of columns."""
    firsts = range(0, max(matrix.shape[1], 1), _COLUMN_CHUNK_SIZE)
    chunks = (matrix[:, first : first + _COLUMN_CHUNK_SIZE] for first in firsts)
    return np.concatenate([_multiply_transposed(chunk, dense) ** 2 @ weights for chunk in chunks])
