"""The logistic null model of a trait coded 0 and 1."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.models.base import ODDS_RATIO, Effects
from cnvstat.models.design import Design
from cnvstat.models.independent import IndependentModel
from cnvstat.options.model import Estimator
from cnvstat.stats.columns import SparseColumns, map_columns, multiply_columns, project_columns
from cnvstat.stats.cumulants import TermCumulants
from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.kernel import KernelTest, run_kernel_test
from cnvstat.stats.log_f import approximate_estimates
from cnvstat.stats.logistic import Expansion
from cnvstat.stats.logistic_effects import (
    describe_sparsity,
    expand_likelihood,
    fit_logistic_effects,
)
from cnvstat.stats.meta import compute_two_sided_p
from cnvstat.stats.null_sampling import DrawFunction, DrawMatrix, make_permutation_sampler
from cnvstat.stats.particles import Proposal
from cnvstat.stats.projection import compute_gram_matrix, orthonormalize_columns
from cnvstat.stats.quadratic import RowModel
from cnvstat.stats.score import Scores, Tail, build_label_series, compute_residual_variance
from cnvstat.stats.score_tails import ScoreArrays, compute_bernoulli_tails

# An estimate is sparse if fewer of its carriers than this are cases, or controls.
MIN_CELL_COUNT = 5
# The penalized null fit stops when the weighted mean squared step in log odds is this small.
_PENALIZED_TOLERANCE = 1e-5
_MAX_PENALIZED_STEPS = 4
# Width of a permutation stratum, in log odds. Projecting out the covariates removes the
# differences within a stratum to first order.
_STRATUM_WIDTH = 0.2


@dataclass(frozen=True, eq=False)
class LogisticModel(IndependentModel):
    """A maximum-likelihood fit, with probabilities `mean`. Implements `NullModel`, `KernelNull`."""

    y: FloatArray
    mean: FloatArray
    weight: FloatArray
    basis: FloatArray
    estimator: Estimator = "log-f"

    effect_scale = ODDS_RATIO
    lattice_step = 1.0

    @classmethod
    def fit(
        cls,
        y: FloatArray,
        covariates: FloatArray | Design,
        offset: FloatArray | float = 0.0,
        estimator: Estimator = "log-f",
    ) -> Self:
        """Regress `y` on an intercept and `covariates`, skipping collinear columns.

        Args:
            offset: Added to the log odds with a fixed coefficient of 1.
            estimator: The penalty that `estimate_effects` uses.
        """
        basis = (covariates if isinstance(covariates, Design) else Design(covariates)).basis
        mean = _fit_probabilities(y, basis, offset)
        mean = np.where(np.abs(y - mean) < 1e-9, y, mean.clip(1e-15, 1 - 1e-15))
        return replace(cls.from_probabilities(y, mean, basis), estimator=estimator)

    @classmethod
    def from_probabilities(cls, y: FloatArray, mean: FloatArray, design: FloatArray) -> Self:
        weight = mean * (1 - mean)
        return cls(y, mean, weight, orthonormalize_columns(design, weight))

    @cached_property
    def skew(self) -> FloatArray:
        return 1 - 2 * self.mean

    @cached_property
    def excess(self) -> FloatArray:
        return 1 - 6 * self.weight

    @cached_property
    def term_cumulants(self) -> TermCumulants:
        cumulants = self.weight, self.weight * self.skew, self.weight * self.excess
        return TermCumulants(np.column_stack(cumulants), np.array([c.sum() for c in cumulants]))

    def compute_scores(self, matrix: sparse.csc_array) -> Scores:
        columns = SparseColumns.from_matrix(matrix)
        projection, square_sums = project_columns(columns, self.weight, self.basis)
        variance = compute_residual_variance(square_sums, projection)
        return Scores(multiply_columns(columns, self.residual), variance, variance, projection)

    def compute_tail(
        self, matrix: sparse.csc_array, scores: Scores, thread_count: int | None = None
    ) -> Tail:
        model, columns = self._complement or self, SparseColumns.from_matrix(matrix)
        value = scores.value if model is self else -scores.value
        compute_batch = partial(
            compute_bernoulli_tails,
            model.mean,
            float(model.y.sum()),
            model.term_cumulants,
            model.basis,
            columns,
            ScoreArrays(value, scores.variance, scores.projection),
        )
        results = np.full((value.size, 3), [np.nan, np.nan, 0])
        testable = np.flatnonzero(~np.isnan(scores.variance))
        results[testable] = map_columns(compute_batch, columns, testable, thread_count, "Testing")
        p, mid_p, method_indices = results.T
        return Tail.from_probabilities(p, mid_p, method_indices.astype(np.int64), scores.value)

    def estimate_effects(
        self,
        matrix: sparse.csc_array,
        scores: Scores,
        *,
        penalize: bool = False,
        thread_count: int | None = None,
    ) -> Effects:
        """Return log odds ratios.

        Without `penalize`, the log-F prior applies if fewer than `MIN_CELL_COUNT` carriers are
        cases or controls, and either penalty applies if the likelihood has no maximum.
        """
        columns, is_firth = SparseColumns.from_matrix(matrix), self.estimator == "firth"
        fits, testable = np.full((matrix.shape[1], 4), np.nan), ~np.isnan(scores.variance)
        units, no_prior = np.ones(testable.size), np.zeros(testable.size)

        def fit_remaining(mask: BoolArray, function: Callable[[IntArray], FloatArray]) -> None:
            indices = np.flatnonzero(mask & np.isnan(fits[:, 0]))
            fits[indices] = map_columns(function, columns, indices, thread_count, "Fitting effects")

        if not penalize:
            cell_counts, units = describe_sparsity(columns, self.y)
            fit_remaining(
                testable & (is_firth | (cell_counts >= MIN_CELL_COUNT)),
                partial(fit_logistic_effects, self._expansion, columns, False, no_prior),
            )
        penalized = testable & np.isnan(fits[:, 0])
        if not is_firth:
            arrays = ScoreArrays(scores.value, scores.variance, scores.projection)
            null = self.mean, self.term_cumulants, self.basis
            fit_remaining(penalized, partial(approximate_estimates, *null, columns, arrays, units))
        if np.isnan(fits[penalized, 0]).any():
            expansion = self._penalized_expansion if is_firth else self._expansion
            units = no_prior if is_firth else units
            fit_remaining(
                penalized, partial(fit_logistic_effects, expansion, columns, is_firth, units)
            )
        beta, se, low, high = fits.T
        penalized &= ~np.isnan(beta)
        with np.errstate(divide="ignore"):
            p = compute_two_sided_p(beta / se)
        names = "ml", "firth" if is_firth else "log_f"
        method = build_label_series(names, penalized, np.isnan(beta))
        return Effects(beta, se, (low, high), p, method, penalized, ODDS_RATIO)

    def draw_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        draws = rng.random((self.y.size, draw_count), dtype=np.float32)
        np.subtract(draws < self._mean_column, self._mean_column, out=draws)
        return self._remove_covariates(draws)

    def permute_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        """Permute `y` within strata of similar risk. Without covariates, the test is exact."""
        draws = self._permutation_sampler(rng, draw_count)
        return self._remove_covariates(draws - self._mean_column)

    def test_kernel(self, factor: KernelFactor, seed: int) -> KernelTest | None:
        return run_kernel_test(self.kernel_null, factor, seed)

    @property
    def kernel_null(self) -> Self:
        """The equivalent model on which kernel tests run."""
        return self._complement or self

    @cached_property
    def weight_slope(self) -> FloatArray:
        return self.weight * self.skew

    def condition_diagonal(self, diagonal: FloatArray, mean: float) -> tuple[FloatArray, float]:
        return diagonal, 0.0

    def count_active_rows(self, sample_indices: IntArray) -> float:
        return float(self.mean[sample_indices].sum())

    def build_row_model(self, sample_indices: IntArray, outside_covariance: FloatArray) -> RowModel:
        mean = self.mean[sample_indices]
        proposal = Proposal.from_probabilities(mean)
        return RowModel(self.basis[sample_indices], -mean, outside_covariance, proposal)

    @cached_property
    def _complement(self) -> Self | None:
        """The model of 1 - y if cases are the majority, and otherwise None.

        Two-sided tests are invariant to the coding, and their algorithms assume that 1 is rarer.
        """
        return replace(self, y=1 - self.y, mean=1 - self.mean) if self.y.mean() > 0.5 else None

    @cached_property
    def _mean_column(self) -> DrawMatrix:
        return self.mean.astype(np.float32)[:, None]

    @cached_property
    def _permutation_sampler(self) -> DrawFunction:
        with np.errstate(divide="ignore"):
            risk = np.round(np.log(self.mean / (1 - self.mean)) / _STRATUM_WIDTH)
        return make_permutation_sampler(self.y, np.unique(risk, return_inverse=True)[1])

    @cached_property
    def _expansion(self) -> Expansion:
        return expand_likelihood(self.y, self.mean, self.basis)

    @cached_property
    def _penalized_expansion(self) -> Expansion:
        """The expansion near Firth's null fit, which differs much from this fit with few cases."""
        model = self
        for _ in range(_MAX_PENALIZED_STEPS):
            leverage = model.weight * np.einsum("ij,ij->i", model.basis, model.basis)
            step = model.basis.T @ (model.residual + leverage * (0.5 - model.mean))
            if step @ step <= _PENALIZED_TOLERANCE * model.weight.sum():
                break
            change = model.basis @ step
            mean = expit(logit(model.mean) + change / max(np.abs(change).max(), 1))
            model = self.from_probabilities(self.y, mean, model.basis)
        return expand_likelihood(self.y, model.mean, model.basis)


def _fit_probabilities(y: FloatArray, basis: FloatArray, offset: FloatArray | float) -> FloatArray:
    """Run Newton's method. Under separation the probabilities converge, unlike the coefficients."""
    sign = 1 - 2 * y
    predictor = np.full(y.size, np.log(y.mean() / (1 - y.mean())) - np.mean(offset)) + offset
    for _ in range(100):
        mean = expit(predictor)
        score = (y - mean) @ basis
        information = compute_gram_matrix(basis, mean * (1 - mean))
        step = np.linalg.lstsq(information, score, rcond=1e-15)[0]
        change = basis @ step
        # A step that changes no log odds by more than 1 always increases the likelihood.
        if (largest := np.abs(change).max()) > 1:
            max_loss = _compute_loss(sign * predictor) + 1e-6
            while _compute_loss(sign * (predictor + change)) > max_loss:
                change /= 2
        predictor += change
        # Convergence is quadratic, so the error after a step is about the step's square.
        if score @ step < 1e-11 or largest < 1e-6:
            break
    return np.asarray(expit(predictor))


def _compute_loss(signed_predictor: FloatArray) -> float:
    return float(np.sum(np.log1p(np.exp(-np.abs(signed_predictor))) + signed_predictor.clip(0)))
