"""The linear null model. Tails and draws use the residuals' empirical distribution."""

from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtr, stdtr, stdtrit

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.models.base import SLOPE, Effects
from cnvstat.models.design import Design
from cnvstat.models.independent import IndependentModel
from cnvstat.stats.columns import map_columns, multiply_columns
from cnvstat.stats.cumulants import TermCumulants
from cnvstat.stats.empirical_tails import build_histogram
from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.kernel import KernelTest, run_kernel_test
from cnvstat.stats.mixture import MIN_P_VALUE
from cnvstat.stats.null_sampling import DrawFunction, DrawMatrix, make_permutation_sampler
from cnvstat.stats.particles import Proposal
from cnvstat.stats.projection import MIN_RESIDUAL_FRACTION
from cnvstat.stats.quadratic import RowModel
from cnvstat.stats.score import Scores, Tail, build_label_series
from cnvstat.stats.score_tails import ScoreArrays, compute_empirical_tails
from cnvstat.stats.tail_table import TailTable, build_tail_table, look_up_tails

# From these degrees of freedom, a normalizing transformation gives a t tail to 7 digits.
_MIN_NORMALIZED_DF = 10_000


class LinearModel(IndependentModel):
    """A least-squares fit. Implements `NullModel` and `KernelNull`."""

    effect_scale = SLOPE
    lattice_step = 0.0

    def __init__(
        self, y: FloatArray, residual: FloatArray, design: Design, variance: float
    ) -> None:
        """`variance` is that of the residuals, and 0 if the covariates determine the trait."""
        self.y, self.residual, self.design, self.variance = y, residual, design, variance

    @classmethod
    def fit(
        cls, y: FloatArray, covariates: FloatArray | Design, offset: FloatArray | float = 0.0
    ) -> Self:
        """Regress `y` - `offset` on an intercept and `covariates`, skipping collinear columns."""
        design = covariates if isinstance(covariates, Design) else Design(covariates)
        centered = y - offset
        centered -= centered.mean()
        residual = centered - design.basis @ (centered @ design.basis)
        if (square_sum := residual @ residual) <= MIN_RESIDUAL_FRACTION * (centered @ centered):
            return cls(y, np.zeros(y.size), design, 0.0)
        return cls(y, residual, design, square_sum / (y.size - design.basis.shape[1]))

    @cached_property
    def mean(self) -> FloatArray:  # type: ignore[override]
        return self.y - self.residual

    @cached_property
    def weight(self) -> FloatArray:  # type: ignore[override]
        return np.full(self.y.size, self.variance)

    @cached_property
    def basis(self) -> FloatArray:  # type: ignore[override]
        basis = self.design.basis
        return np.asarray(basis / np.sqrt(self.variance)) if self.variance else basis[:, :0]

    @cached_property
    def uninformative_count(self) -> int:
        return 0 if self.variance else self.y.size

    @cached_property
    def degrees_of_freedom(self) -> int:
        return self.y.size - int(self.design.basis.shape[1]) if self.variance else 0

    @cached_property
    def sorted_residuals(self) -> FloatArray:
        """The residuals in ascending order, scaled to a mean square equal to their variance."""
        return np.asarray(np.sort(self.residual) * np.sqrt(self.y.size / self.degrees_of_freedom))

    @cached_property
    def skew(self) -> FloatArray:
        return np.full(self.y.size, self._standard_cumulants.by_sample[0, 1] * self.variance**0.5)

    @cached_property
    def excess(self) -> FloatArray:
        return np.full(self.y.size, self._standard_cumulants.by_sample[0, 2] * self.variance)

    @cached_property
    def term_cumulants(self) -> TermCumulants:
        scale = self.variance ** np.array([1, 1.5, 2])
        return TermCumulants(*(cumulants * scale for cumulants in self._standard_cumulants))

    def compute_scores(self, matrix: sparse.csc_array) -> Scores:
        products = self.design.get_products(matrix)
        information = products.variance * (1 if self.variance else np.nan)
        value = multiply_columns(products.columns, self.residual)
        return Scores(value, information * self.variance, information, products.projection)

    def compute_tail(
        self, matrix: sparse.csc_array, scores: Scores, thread_count: int | None = None
    ) -> Tail:
        """Look up the tails of carrier indicators, and compute the others one by one."""
        p, z = np.full((scores.value.size, 2), np.nan), scores.z
        if self.variance:
            products = self.design.get_products(matrix)
            columns = products.columns
            summaries = products.shapes, products.explained_fractions
            p = look_up_tails(self._tail_table, columns.starts, *summaries, z)
            remaining = np.flatnonzero(np.isnan(p[:, 0]) & ~np.isnan(z))
            standardized = scores.value / np.sqrt(self.variance)
            compute_batch = partial(
                compute_empirical_tails,
                *self._histogram,
                self._standard_cumulants,
                self.design.basis,
                columns,
                ScoreArrays(standardized, scores.information, scores.projection),
            )
            p[remaining] = map_columns(compute_batch, columns, remaining, thread_count, "Testing")
        return Tail.from_probabilities(p[:, 0], p[:, 1], 0, scores.value)

    def estimate_effects(
        self,
        matrix: sparse.csc_array,
        scores: Scores,
        *,
        penalize: bool = False,
        thread_count: int | None = None,
    ) -> Effects:
        """Return least-squares slopes, which follow from `scores` and need no penalty."""
        df, variance = self.degrees_of_freedom - 1, self.variance
        variance_ratio = np.maximum(self.degrees_of_freedom - scores.z**2, 0) / (df or np.nan)
        scale = variance / scores.variance
        beta, se = scores.value * scale, np.sqrt(variance_ratio * variance * scale)
        with np.errstate(divide="ignore"):
            p = _compute_t_test_p(beta / se, df)
        half_width: FloatArray = se * float(stdtrit(df, 0.975))
        interval = beta - half_width, beta + half_width
        method = build_label_series(["ols"], 0, np.isnan(beta))
        return Effects(beta, se, interval, p, method, np.zeros(p.size, bool), SLOPE)

    def draw_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        return self.permute_residuals(rng, draw_count)

    def permute_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        return self._remove_covariates(self._permutation_sampler(rng, draw_count))

    def test_kernel(self, factor: KernelFactor, seed: int) -> KernelTest | None:
        return run_kernel_test(self, factor, seed)

    @property
    def kernel_null(self) -> Self:
        return self

    @cached_property
    def weight_slope(self) -> FloatArray:
        return np.zeros(self.y.size)

    def condition_diagonal(self, diagonal: FloatArray, mean: float) -> tuple[FloatArray, float]:
        if diagonal.size < self.y.size:
            return diagonal, 0.0
        # A permutation of all samples preserves Σe², so the diagonal's mean adds no variance.
        return diagonal - diagonal.mean(), mean**2 / diagonal.size

    def count_active_rows(self, sample_indices: IntArray) -> float:
        return sample_indices.size

    def build_row_model(self, sample_indices: IntArray, outside_covariance: FloatArray) -> RowModel:
        # Permuted residuals sum to 0, so the other samples' sum is minus that of the rows.
        basis, other_count = self.basis[sample_indices], self.y.size - sample_indices.size
        center = (self._basis_total - basis.sum(axis=0)) / max(other_count, 1)
        covariance = outside_covariance - other_count * self.variance * np.outer(center, center)
        return RowModel(basis - center, np.zeros(sample_indices.size), covariance, self._proposal)

    @cached_property
    def _standard_cumulants(self) -> TermCumulants:
        """The cumulants of the residuals, scaled to variance 1."""
        squares = self.residual**2
        second = squares.mean() or 1.0
        skewness = squares @ self.residual / self.y.size / second**1.5
        cumulants = np.array([1, skewness, squares @ squares / self.y.size / second**2 - 3])
        return TermCumulants(cumulants[None], cumulants * self.y.size)

    @cached_property
    def _histogram(self) -> tuple[FloatArray, FloatArray]:
        return build_histogram(self.residual)

    @cached_property
    def _tail_table(self) -> TailTable:
        return build_tail_table(*self._histogram, *self.design.basis.shape)

    @cached_property
    def _proposal(self) -> Proposal:
        return Proposal.from_residuals(self.sorted_residuals)

    @cached_property
    def _basis_total(self) -> FloatArray:
        return np.asarray(self.basis.sum(axis=0))

    @cached_property
    def _permutation_sampler(self) -> DrawFunction:
        return make_permutation_sampler(self.sorted_residuals)


def _compute_t_test_p(t: FloatArray, df: int) -> FloatArray:
    """Return two-sided p-values. The transformation is Hill's (1970), to its first correction."""
    if df < _MIN_NORMALIZED_DF:
        return np.asarray(2 * stdtr(df, -np.abs(t))).clip(MIN_P_VALUE)
    square = (df - 0.5) * np.log1p(t**2 / df)
    z = np.sqrt(square) * (1 + (square + 3) / (48 * (df - 0.5) ** 2))
    return np.asarray(2 * ndtr(-z)).clip(MIN_P_VALUE)
