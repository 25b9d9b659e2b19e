"""The interface between null models and association tests.

Throughout, `matrix` is a sparse matrix G with one row per sample and one column per regressor.
Models may cache products of a matrix, so it must not be modified after its first use.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import BoolArray, FloatArray
from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.kernel import KernelTest
from cnvstat.stats.null_sampling import DrawMatrix
from cnvstat.stats.score import Scores, Tail


@dataclass(frozen=True)
class EffectScale:
    """The scale on which coefficients are reported.

    Attributes:
        ratio_column: Name of the result column for exp(beta); None if beta is reported as it is.
    """

    ratio_column: str | None

    def to_reported(self, values: FloatArray) -> FloatArray:
        """Convert coefficients or their confidence limits to the reported scale."""
        if self.ratio_column is None:
            return values
        with np.errstate(over="ignore"):
            return np.exp(values)


SLOPE = EffectScale(None)
ODDS_RATIO = EffectScale("odds_ratio")


@dataclass(frozen=True)
class Effects:
    """One coefficient per regressor. Numbers are NaN where there is no estimate.

    Attributes:
        beta: Coefficients, on the scale of the linear predictor.
        se: Standard errors of `beta`.
        interval: Lower and upper 95% limits of `beta`: from the profile likelihood for a
            penalized estimate, and Wald limits otherwise.
        p: Two-sided Wald p-values.
        method: Name of each estimator: "ols", "ml", "log_f" or "firth"; null without one.
        penalized: Whether each estimate maximizes a penalized likelihood.
        scale: How `beta` and `interval` are reported.
    """

    beta: FloatArray
    se: FloatArray
    interval: tuple[FloatArray, FloatArray]
    p: FloatArray
    method: pl.Series
    penalized: BoolArray
    scale: EffectScale


class NullModel(Protocol):
    """A model of one trait without genetic terms, whose residuals r have covariance P."""

    @property
    def residual(self) -> FloatArray:
        """The residuals r, one per sample."""

    @property
    def effect_scale(self) -> EffectScale:
        """The scale on which this model's coefficients are reported."""

    @property
    def uninformative_count(self) -> int:
        """The number of samples whose trait value the covariates determine."""

    def compute_scores(self, matrix: sparse.csc_array) -> Scores:
        """Return the score g'r and its variance g'Pg for each column g."""

    def compute_score_covariance(self, matrix: sparse.csc_array) -> FloatArray:
        """Return G'PG, a dense matrix of shape (regressors, regressors)."""

    def compute_score_cumulants(self, matrix: sparse.csc_array, scale: FloatArray) -> FloatArray:
        """Return the third and fourth cumulants of score × `scale`, with shape (regressors, 2)."""

    def compute_tail(
        self, matrix: sparse.csc_array, scores: Scores, thread_count: int | None = None
    ) -> Tail:
        """Return calibrated p-values for `scores`, the result of `compute_scores(matrix)`."""

    def estimate_effects(
        self,
        matrix: sparse.csc_array,
        scores: Scores,
        *,
        penalize: bool = False,
        thread_count: int | None = None,
    ) -> Effects:
        """Add each column to the model separately, and estimate its coefficient.

        Args:
            scores: The result of `compute_scores(matrix)`.
            penalize: Use the model's small-sample penalty, if it has one, for every column,
                whose unit must then be one carrier or copy. By default it is used only where the
                data are sparse.
            thread_count: Number of workers; None uses all available CPUs.
        """

    def draw_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        """Simulate the residuals of refitted null traits, with shape (samples, `draw_count`)."""

    def permute_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        """Like `draw_residuals`, but permute the observed values among exchangeable samples."""

    def test_kernel(self, factor: KernelFactor, seed: int) -> KernelTest | None:
        """Test Q = r'Kr. Return None if the covariates explain the whole kernel K."""
