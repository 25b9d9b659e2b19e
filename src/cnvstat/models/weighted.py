"""The linear null model of a trait whose variance depends on the covariates."""

import weakref
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from cnvstat.array_types import FloatArray
from cnvstat.models.base import SLOPE, Effects, NullModel
from cnvstat.models.linear import LinearModel
from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.kernel import KernelTest
from cnvstat.stats.null_sampling import DrawMatrix
from cnvstat.stats.score import Scores, Tail


class WeightedLinearModel:
    """A weighted least-squares fit. Implements `NullModel`.

    Multiplying each sample's trait, covariates and regressors by `scale`, the inverse of its
    relative standard deviation, gives an ordinary linear model with exchangeable residuals.
    """

    effect_scale = SLOPE

    def __init__(self, standardized: NullModel, scale: FloatArray) -> None:
        self.standardized, self.scale = standardized, scale
        self._last_matrix: tuple[weakref.ref[sparse.csc_array], sparse.csc_array] | None = None

    @classmethod
    def from_ordinary_fit(cls, model: LinearModel, relative_variance: FloatArray) -> Self:
        """Refit `model` with weights proportional to 1 / `relative_variance`."""
        # With a mean weight of 1, a score's information is comparable with an unweighted one.
        scale = (relative_variance * np.mean(1 / relative_variance)) ** -0.5
        # The standardized model adds its own intercept, so that its residuals sum to 0.
        covariates = model.design.basis * scale[:, None]
        return cls(LinearModel.fit(model.residual * scale, covariates), scale)

    @cached_property
    def residual(self) -> FloatArray:
        return self.standardized.residual * self.scale

    @property
    def uninformative_count(self) -> int:
        return self.standardized.uninformative_count

    def compute_scores(self, matrix: sparse.csc_array) -> Scores:
        return self.standardized.compute_scores(self._scale_rows(matrix))

    def compute_score_covariance(self, matrix: sparse.csc_array) -> FloatArray:
        return self.standardized.compute_score_covariance(self._scale_rows(matrix))

    def compute_score_cumulants(self, matrix: sparse.csc_array, scale: FloatArray) -> FloatArray:
        return self.standardized.compute_score_cumulants(self._scale_rows(matrix), scale)

    def compute_tail(
        self, matrix: sparse.csc_array, scores: Scores, thread_count: int | None = None
    ) -> Tail:
        return self.standardized.compute_tail(self._scale_rows(matrix), scores, thread_count)

    def estimate_effects(
        self,
        matrix: sparse.csc_array,
        scores: Scores,
        *,
        penalize: bool = False,
        thread_count: int | None = None,
    ) -> Effects:
        return self.standardized.estimate_effects(self._scale_rows(matrix), scores)

    def draw_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        return self.permute_residuals(rng, draw_count)

    def permute_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        draws = self.standardized.permute_residuals(rng, draw_count)
        draws *= self.scale.astype(np.float32)[:, None]
        return draws

    def test_kernel(self, factor: KernelFactor, seed: int) -> KernelTest | None:
        matrix = factor.matrix
        scale = np.repeat(self.scale[factor.sample_indices], np.diff(matrix.indptr))
        scaled = sparse.csr_array(
            (matrix.data * scale, matrix.indices, matrix.indptr), matrix.shape
        )
        return self.standardized.test_kernel(replace(factor, matrix=scaled), seed)

    def _scale_rows(self, matrix: sparse.csc_array) -> sparse.csc_array:
        """Return diag(`scale`) `matrix`. Consecutive calls with one matrix return one object."""
        if (last := self._last_matrix) is not None and last[0]() is matrix:
            return last[1]
        data = matrix.data * self.scale[matrix.indices]
        scaled = sparse.csc_array((data, matrix.indices, matrix.indptr), matrix.shape)
        self._last_matrix = weakref.ref(matrix), scaled
        return scaled
