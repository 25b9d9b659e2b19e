"""The computations that are common to null models of independent samples."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse

from cnvstat.array_types import FloatArray
from cnvstat.stats.columns import SparseColumns
from cnvstat.stats.cumulants import TermCumulants, compute_score_cumulants
from cnvstat.stats.null_sampling import DrawMatrix

# With this fraction of nonzero entries, a dense matrix product is faster than a sparse one.
_MIN_DENSE_FRACTION, _ROW_CHUNK_SIZE = 0.05, 4096


class IndependentModel(ABC):
    """A fitted model with residual covariance P = W - W X X' W, where W is diagonal.

    Samples whose trait value the covariates determine have weight, residual and basis row 0.

    Attributes:
        y: Trait values, shape (samples,).
        mean: Fitted values, shape (samples,).
        weight: Variance of each trait value: the diagonal of W.
        basis: X, shape (samples, rank). It spans the intercept and the covariates, and satisfies
            X'WX = I, so that no formula needs a matrix inverse.
    """

    y: FloatArray
    mean: FloatArray
    weight: FloatArray
    basis: FloatArray

    @property
    @abstractmethod
    def term_cumulants(self) -> TermCumulants:
        """The cumulants of the residuals."""

    @cached_property
    def residual(self) -> FloatArray:
        return self.y - self.mean

    @cached_property
    def uninformative_count(self) -> int:
        return int(np.count_nonzero(self.weight == 0))

    @cached_property
    def degrees_of_freedom(self) -> int:
        return self.y.size - self.uninformative_count - int(self.basis.shape[1])

    @cached_property
    def pearson(self) -> float:
        """Pearson's statistic Σ r²/w."""
        is_informative = self.weight > 0
        return float(np.sum(self.residual[is_informative] ** 2 / self.weight[is_informative]))

    def compute_score_covariance(self, matrix: sparse.csc_array) -> FloatArray:
        weighted = matrix.T @ sparse.diags_array(self.weight)
        projection = weighted @ self.basis
        if matrix.nnz < _MIN_DENSE_FRACTION * np.prod(matrix.shape):
            return np.asarray((weighted @ matrix).toarray() - projection @ projection.T)
        covariance, rows = -projection @ projection.T, matrix.tocsr()
        for first in range(0, self.y.size, _ROW_CHUNK_SIZE):
            chunk = slice(first, first + _ROW_CHUNK_SIZE)
            scaled = rows[chunk].toarray() * np.sqrt(self.weight[chunk, None])
            covariance += scaled.T @ scaled
        return np.asarray(covariance)

    def compute_score_cumulants(self, matrix: sparse.csc_array, scale: FloatArray) -> FloatArray:
        columns = SparseColumns.from_matrix(matrix)
        return compute_score_cumulants(self.term_cumulants, columns, scale)

    def _remove_covariates(self, draws: DrawMatrix) -> DrawMatrix:
        """Subtract W X X' e from each column e in place: a refit, to first order."""
        basis, weighted_basis = self._single_precision_bases
        draws -= weighted_basis @ (basis.T @ draws)
        return draws

    @cached_property
    def _single_precision_bases(self) -> tuple[DrawMatrix, DrawMatrix]:
        return self.basis.astype(np.float32), (self.basis * self.weight[:, None]).astype(np.float32)
