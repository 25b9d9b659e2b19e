"""Null models of related samples, with exact score variances.

The shape of each null distribution comes from a `conditional` model: independent samples with the
mixed model's residuals, given the predicted random effects. Its results are then corrected from
its own score variances to the exact ones.
"""

import math
import weakref
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtr, stdtrit

from cnvstat.array_types import FloatArray
from cnvstat.models.base import SLOPE, Effects, EffectScale
from cnvstat.models.cox import CoxModel
from cnvstat.models.design import Design
from cnvstat.models.linear import LinearModel
from cnvstat.models.logistic import LogisticModel
from cnvstat.models.mixed_tails import rescale_quantiles, run_mixed_kernel_test
from cnvstat.models.variance_component import MixedFit
from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.kernel import KernelTest
from cnvstat.stats.meta import compute_two_sided_p
from cnvstat.stats.mixture import MIN_P_VALUE
from cnvstat.stats.null_sampling import DrawMatrix
from cnvstat.stats.profile import Z_95
from cnvstat.stats.score import Scores, Tail, build_label_series, compute_residual_variance


class MixedModel:
    """A generalized linear mixed model, with the residuals of `conditional`. A `NullModel`."""

    def __init__(self, conditional: LinearModel | LogisticModel | CoxModel, fit: MixedFit) -> None:
        self.conditional, self.fit = conditional, fit
        self._last_scores: tuple[weakref.ref[sparse.csc_array], Scores, Scores] | None = None

    @property
    def residual(self) -> FloatArray:
        return self.conditional.residual

    @property
    def effect_scale(self) -> EffectScale:
        return self.conditional.effect_scale

    @property
    def uninformative_count(self) -> int:
        return self.conditional.uninformative_count

    def compute_scores(self, matrix: sparse.csc_array) -> Scores:
        return self._compute_both_scores(matrix)[0]

    def compute_score_covariance(self, matrix: sparse.csc_array) -> FloatArray:
        projection = matrix.T @ self.fit.projection.solved_basis
        gram = self.fit.projection.precision.compute_gram(matrix)
        return np.asarray(self.fit.dispersion * (gram - projection @ projection.T))

    def compute_score_cumulants(self, matrix: sparse.csc_array, scale: FloatArray) -> FloatArray:
        scores, conditional = self._compute_both_scores(matrix)
        ratio = np.nan_to_num(scores.variance / conditional.variance)
        return self.conditional.compute_score_cumulants(matrix, scale * np.sqrt(ratio))

    def compute_tail(
        self, matrix: sparse.csc_array, scores: Scores, thread_count: int | None = None
    ) -> Tail:
        conditional = self._compute_both_scores(matrix)[1]
        tail = self.conditional.compute_tail(matrix, conditional, thread_count)
        ratio = conditional.variance / scores.variance
        quantiles = rescale_quantiles(-ndtri(tail.p / 2), conditional.z, ratio)
        z = rescale_quantiles(tail.calibrated_z, conditional.z, ratio)
        return Tail(compute_two_sided_p(quantiles).clip(MIN_P_VALUE, 1), tail.method, z)

    def estimate_effects(
        self,
        matrix: sparse.csc_array,
        scores: Scores,
        *,
        penalize: bool = False,
        thread_count: int | None = None,
    ) -> Effects:
        """Correct the estimates given the random effects for the part of g that those absorbed.

        Along g, the random effects have variance ν = 1 / g'Pg - 1 / g'Wg and prediction ν g'r.
        """
        conditional = self._compute_both_scores(matrix)[1]
        effects = self.conditional.estimate_effects(
            matrix, conditional, penalize=penalize, thread_count=thread_count
        )
        variance = (1 / scores.variance - 1 / conditional.variance).clip(0)
        beta, se = effects.beta + variance * scores.value, np.sqrt(effects.se**2 + variance)
        low, high = (
            np.hypot(limit - effects.beta, Z_95 * np.sqrt(variance)) for limit in effects.interval
        )
        p = compute_two_sided_p(beta / se)
        return replace(effects, beta=beta, se=se, interval=(beta - low, beta + high), p=p)

    def draw_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        """Draw residuals with covariance P, which keeps the correlation between relatives."""
        independent = self._draw_independent(rng, draw_count)
        draws = self.fit.projection.precision.correlate_draws(independent, rng)
        basis, solved_basis = self._single_precision_bases
        draws -= solved_basis @ (basis.T @ draws)
        return draws

    def permute_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        """Like `draw_residuals`, because relatives are not exchangeable."""
        return self.draw_residuals(rng, draw_count)

    def test_kernel(self, factor: KernelFactor, seed: int) -> KernelTest | None:
        return run_mixed_kernel_test(self, self.conditional.kernel_null, self.fit, factor, seed)

    def _draw_independent(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        """Draw terms with variances W, by restoring the part that a refit removes from them."""
        draws = self.conditional.draw_residuals(rng, draw_count)
        basis = self._weighted_basis
        draws += basis @ rng.standard_normal((basis.shape[1], draw_count), np.float32)
        return draws

    def _compute_both_scores(self, matrix: sparse.csc_array) -> tuple[Scores, Scores]:
        """Return the exact scores and those of `conditional`. The last result is cached."""
        if (last := self._last_scores) is not None and last[0]() is matrix:
            return last[1:]
        conditional = self.conditional.compute_scores(matrix)
        projection = matrix.T @ self.fit.projection.solved_basis
        square_sums = self.fit.projection.precision.compute_quadratic_forms(matrix)
        information = compute_residual_variance(square_sums, projection)
        is_collinear = np.isnan(information + conditional.variance)
        information[is_collinear] = np.nan
        variance = np.where(is_collinear, np.nan, conditional.variance)
        scores = Scores(
            conditional.value, information * self.fit.dispersion, information, projection
        )
        conditional = replace(conditional, variance=variance)
        self._last_scores = weakref.ref(matrix), scores, conditional
        return scores, conditional

    @cached_property
    def _weighted_basis(self) -> DrawMatrix:
        return (self.conditional.basis * self.conditional.weight[:, None]).astype(np.float32)

    @cached_property
    def _single_precision_bases(self) -> tuple[DrawMatrix, DrawMatrix]:
        projection = self.fit.projection
        return projection.basis.astype(np.float32), projection.solved_basis.astype(np.float32)


class LinearMixedModel(MixedModel):
    """A generalized least-squares fit, scaled so that it equals `LinearModel` if τ is 0."""

    def __init__(self, design: Design, fit: MixedFit, total_ratio: float) -> None:
        """`total_ratio` is the mean diagonal of I + τK."""
        # On this scale `information` is in units of the trait's variance, as for unrelated samples.
        self._total_ratio = total_ratio
        self._linear = LinearModel.fit(fit.residual, design)
        super().__init__(self._linear, fit)

    def compute_scores(self, matrix: sparse.csc_array) -> Scores:
        scores = super().compute_scores(matrix)
        return replace(scores, information=scores.information * self._total_ratio)

    def estimate_effects(
        self,
        matrix: sparse.csc_array,
        scores: Scores,
        *,
        penalize: bool = False,
        thread_count: int | None = None,
    ) -> Effects:
        """Return generalized least-squares slopes at the null model's τ."""
        df = self._linear.degrees_of_freedom - 1
        scale = self.fit.dispersion / scores.variance
        variance = self.fit.dispersion * np.maximum(df + 1 - scores.z**2, 0) / (df or np.nan)
        beta, se = scores.value * scale, np.sqrt(variance * scale)
        with np.errstate(divide="ignore"):
            p = (2 * stdtr(df, -np.abs(beta / se))).clip(MIN_P_VALUE)
        half_width = se * float(stdtrit(df, 0.975))
        method = build_label_series(["gls"], 0, np.isnan(beta))
        interval = beta - half_width, beta + half_width
        return Effects(beta, se, interval, p, method, np.zeros(p.size, bool), SLOPE)

    def draw_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        draws = super().draw_residuals(rng, draw_count)
        draws *= math.sqrt(self.fit.dispersion)
        return draws

    def _draw_independent(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        values = (self.residual / self.residual.std()).astype(np.float32)
        indices = rng.integers(values.size, size=(values.size, draw_count), dtype=np.int32)
        return np.asarray(values[indices])
