"""The Cox null model of a time to event."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.models.base import Effects, EffectScale
from cnvstat.models.design import Design
from cnvstat.models.independent import IndependentModel
from cnvstat.models.logistic import MIN_CELL_COUNT
from cnvstat.stats.columns import SparseColumns, map_columns, multiply_columns, project_columns
from cnvstat.stats.cox_columns import compute_centering_terms, compute_cox_tails, fit_hazard_ratios
from cnvstat.stats.cumulants import TermCumulants
from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.kernel import KernelTest, run_kernel_test
from cnvstat.stats.logistic_effects import describe_sparsity
from cnvstat.stats.meta import compute_two_sided_p
from cnvstat.stats.null_sampling import DrawMatrix
from cnvstat.stats.partial_likelihood import (
    Hazards,
    compute_hazards,
    compute_risk_set_means,
    maximize_likelihood,
)
from cnvstat.stats.particles import Proposal
from cnvstat.stats.projection import compute_gram_matrix, orthonormalize_columns
from cnvstat.stats.quadratic import RowModel
from cnvstat.stats.risk_sets import RiskSets, sum_over_events
from cnvstat.stats.score import Scores, Tail, build_label_series
from cnvstat.stats.score_tails import ScoreArrays

HAZARD_RATIO = EffectScale("hazard_ratio")
# A column that retains less than this fraction of its sum of squares is collinear.
_MIN_RESIDUAL_FRACTION = 1e-7
_COLUMN_CHUNK_SIZE = 64


@dataclass(frozen=True, eq=False)
class CoxModel(IndependentModel):
    """A fit by partial likelihood, with martingale residuals. Implements `NullModel`, `KernelNull`.

    Scores have the partial likelihood's covariance. Kernel tests and null draws treat the events
    as Poisson counts whose means are the cumulative hazards.

    Attributes:
        covariates: Orthonormal covariates, without an intercept.
        predictor: The fitted log relative risks.
    """

    sets: RiskSets
    hazards: Hazards
    covariates: FloatArray
    predictor: FloatArray

    effect_scale = HAZARD_RATIO
    lattice_step = 1.0

    @classmethod
    def fit(
        cls, sets: RiskSets, covariates: FloatArray | Design, offset: FloatArray | float = 0.0
    ) -> Self:
        """Fit the hazard on `covariates`. `offset` is added to the log hazard."""
        basis = (covariates if isinstance(covariates, Design) else Design(covariates)).basis
        design, predictor = np.ascontiguousarray(basis[:, 1:]), np.zeros(len(basis)) + offset
        if not (design.size and sets.tie_fraction.size):
            return cls(sets, compute_hazards(sets, predictor), design, predictor)
        coefficients = np.zeros(design.shape[1])
        # Convergence is quadratic, so the error after the last step is about the step's square.
        fit = maximize_likelihood(sets, design, predictor, coefficients, 0.0, design.shape[1], 1e-6)
        return cls(sets, fit[1], design, predictor + design @ coefficients)

    def shift_predictor(self, change: FloatArray) -> Self:
        """Add `change` to the log relative risks, and refit the baseline hazard alone."""
        predictor = self.predictor + change
        return replace(self, hazards=compute_hazards(self.sets, predictor), predictor=predictor)

    @property
    def y(self) -> FloatArray:  # type: ignore[override]
        return self.sets.event

    @property
    def mean(self) -> FloatArray:  # type: ignore[override]
        return self.hazards.cumulative

    @cached_property
    def weight(self) -> FloatArray:  # type: ignore[override]
        """The cumulative hazards, with 0 where a covariate level has no event."""
        return np.where((self.mean > 1e-6 * self.mean.mean()) | (self.y > 0), self.mean, 0.0)

    @cached_property
    def basis(self) -> FloatArray:  # type: ignore[override]
        design = np.column_stack([np.ones(self.y.size), self.covariates])
        return orthonormalize_columns(design, self.weight)

    @cached_property
    def residual(self) -> FloatArray:
        return self.y - self.weight

    @cached_property
    def uninformative_count(self) -> int:
        """The count excludes samples that are in no risk set, which censoring alone explains."""
        return int(np.count_nonzero((self.weight == 0) & (self.sets.stop > self.sets.first)))

    @property
    def event_count(self) -> int:
        return self.sets.tie_fraction.size

    @cached_property
    def term_cumulants(self) -> TermCumulants:
        by_sample = np.repeat(self.weight[:, None], 3, axis=1)
        return TermCumulants(by_sample, by_sample.sum(axis=0))

    def compute_scores(self, matrix: sparse.csc_array) -> Scores:
        columns = SparseColumns.from_matrix(matrix)
        projection, square_sums = project_columns(columns, self.weight, self._score_basis)
        indices = np.arange(square_sums.size)
        variance = square_sums - np.einsum("ij,ij->i", projection, projection)
        variance -= compute_centering_terms(self.sets, self.hazards, self._norms, columns, indices)
        variance[variance <= _MIN_RESIDUAL_FRACTION * square_sums] = np.nan
        return Scores(multiply_columns(columns, self.residual), variance, variance, projection)

    def compute_score_covariance(self, matrix: sparse.csc_array) -> FloatArray:
        weighted = matrix.T @ sparse.diags_array(self.weight)
        projection = weighted @ self._score_basis
        covariance = (weighted @ matrix).toarray() - projection @ projection.T
        for first in range(0, matrix.shape[1], _COLUMN_CHUNK_SIZE):
            chunk = slice(first, first + _COLUMN_CHUNK_SIZE)
            dense = np.ascontiguousarray(matrix[:, chunk].toarray(), dtype=np.float64)
            means = compute_risk_set_means(self.sets, self.hazards, dense)
            covariance[:, chunk] -= matrix.T @ self._integrate_means(means)
        return np.asarray(covariance)

    def compute_tail(
        self, matrix: sparse.csc_array, scores: Scores, thread_count: int | None = None
    ) -> Tail:
        columns = SparseColumns.from_matrix(matrix)
        compute_batch = partial(
            compute_cox_tails,
            self.y,
            self.weight,
            float(self.event_count),
            self._score_basis,
            columns,
            ScoreArrays(scores.value, scores.variance, scores.projection),
        )
        results = np.full((scores.value.size, 3), [np.nan, np.nan, 0])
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
        """Return log hazard ratios.

        Without `penalize`, the log-F prior applies if fewer than `MIN_CELL_COUNT` carriers have an
        event, or if the likelihood has no maximum.
        """
        columns, testable = SparseColumns.from_matrix(matrix), ~np.isnan(scores.variance)
        fits, units = np.full((testable.size, 4), np.nan), np.ones(testable.size)
        arrays = ScoreArrays(scores.value, scores.variance, scores.projection)
        null = self.sets, self.weight, self.covariates, self.predictor

        def fit_columns(indices: IntArray, units: FloatArray) -> None:
            function = partial(fit_hazard_ratios, *null, columns, arrays, units)
            fits[indices] = map_columns(function, columns, indices, thread_count, "Fitting effects")

        if not penalize:
            units = describe_sparsity(columns, self.y)[1]
            has_events = abs(matrix).sign().T @ self.y >= MIN_CELL_COUNT
            fit_columns(np.flatnonzero(testable & has_events), np.zeros(units.size))
        penalized = testable & np.isnan(fits[:, 0])
        fit_columns(np.flatnonzero(penalized), units)
        beta, se, low, high = fits.T
        method = build_label_series(("ml", "log_f"), penalized, np.isnan(beta))
        p = compute_two_sided_p(beta / se)
        return Effects(beta, se, (low, high), p, method, penalized, HAZARD_RATIO)

    def draw_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        """Draw each sample's event count in all draws, and assign each event to a random draw."""
        draws = np.repeat(-self.weight.astype(np.float32)[:, None], draw_count, axis=1)
        starts = np.repeat(np.arange(self.y.size), rng.poisson(self.weight * draw_count))
        cells = starts * draw_count + rng.integers(draw_count, size=starts.size)
        np.add.at(draws.reshape(-1), cells, np.float32(1))
        return self._remove_covariates(draws)

    def permute_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        """Return `draw_residuals`: samples with different times at risk are not exchangeable."""
        return self.draw_residuals(rng, draw_count)

    def test_kernel(self, factor: KernelFactor, seed: int) -> KernelTest | None:
        return run_kernel_test(self, factor, seed) if self.event_count else None

    @property
    def kernel_null(self) -> Self:
        return self

    @cached_property
    def skew(self) -> FloatArray:
        return np.ones(self.y.size)

    @property
    def excess(self) -> FloatArray:
        return self.skew

    @property
    def weight_slope(self) -> FloatArray:
        return self.weight

    def condition_diagonal(self, diagonal: FloatArray, mean: float) -> tuple[FloatArray, float]:
        return diagonal, 0.0

    def count_active_rows(self, sample_indices: IntArray) -> float:
        return float(self.weight[sample_indices].sum())

    def build_row_model(self, sample_indices: IntArray, outside_covariance: FloatArray) -> RowModel:
        mean = self.weight[sample_indices]
        proposal = Proposal.from_rates(mean)
        return RowModel(self.basis[sample_indices], -mean, outside_covariance, proposal)

    def _integrate_means(self, means: FloatArray) -> FloatArray:
        """Return each sample's integral of the risk-set `means` with respect to its hazard."""
        sums = sum_over_events(self.sets, means / self.hazards.risk_sums[:, None])
        sums *= self.hazards.risk[:, None]
        return sums

    @cached_property
    def _score_basis(self) -> FloatArray:
        """B, for which the covariates explain |B'Wg|² of the information of a regressor g."""
        means = compute_risk_set_means(self.sets, self.hazards, self.covariates)
        gram = compute_gram_matrix(self.covariates, self.weight)
        values, vectors = np.linalg.eigh(gram - means.T @ means)
        keep_mask = values > 1e-12 * self.event_count / self.y.size
        centered = self._integrate_means(means)
        centered /= -np.maximum(self.mean, 1e-300)[:, None]
        centered += self.covariates
        return np.asarray(centered @ (vectors[:, keep_mask] / np.sqrt(values[keep_mask])))

    @cached_property
    def _norms(self) -> FloatArray:
        squares = sum_over_events(self.sets, self.hazards.risk_sums[:, None] ** -2.0)[:, 0]
        return np.asarray(self.hazards.risk * np.sqrt(squares.clip(0)))
