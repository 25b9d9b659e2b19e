"""A kernel statistic as a function of simulated residuals, without refitting the null model.

Let e be residuals drawn from the null model, W their variances, X the covariate basis with
X'WX = I, K = Z diag(s) Z' the kernel, and A = Z'WX. Then

    u = X'e      S = Z'e - Au      T = Σ s S² - b'u

Subtracting Au changes the scores as a refit would. If the variances depend on the fitted values,
a refit also changes the mean of the statistic, and b'u removes that change. For the observed
residuals r, u = 0 and T equals Q = r'Kr.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.particles import Proposal


class RowModel(NamedTuple):
    """How to simulate the residuals of a factor's rows, and the other samples' part of u.

    Attributes:
        basis: The change in u per unit of each row's residual, shape (rows, rank).
        baseline: Each row's residual before any event or value is assigned to it.
        outside_covariance: Covariance of the other samples' contribution to u, given the rows.
        proposal: The distribution of the events or values.
    """

    basis: FloatArray
    baseline: FloatArray
    outside_covariance: FloatArray
    proposal: Proposal


class KernelNull(Protocol):
    """What the kernel test requires of a null model. Arrays have one row per sample."""

    @property
    def residual(self) -> FloatArray:
        """The observed residuals r."""

    @property
    def weight(self) -> FloatArray:
        """The diagonal of W."""

    @property
    def weight_slope(self) -> FloatArray:
        """The derivative of `weight` with respect to the linear predictor."""

    @property
    def basis(self) -> FloatArray:
        """X, shape (samples, rank)."""

    @property
    def skew(self) -> FloatArray:
        """Each residual's third cumulant divided by its variance."""

    @property
    def excess(self) -> FloatArray:
        """Each residual's fourth cumulant divided by its variance."""

    @property
    def lattice_step(self) -> float:
        """The spacing of a residual's possible values; 0 if they are continuous."""

    @property
    def pearson(self) -> float:
        """Σ r²/w, the denominator of the ratio test."""

    @property
    def degrees_of_freedom(self) -> int:
        """The residual degrees of freedom."""

    def condition_diagonal(self, diagonal: FloatArray, mean: float) -> tuple[FloatArray, float]:
        """Account for the sums that null draws keep fixed, given diag(K) and `mean` = E(T).

        Returns:
            The part of `diagonal` that adds variance to T, and the resulting decrease in Var(T)/2.
        """

    def count_active_rows(self, sample_indices: IntArray) -> float:
        """Return the expected number of these samples that one null draw assigns a value to."""

    def build_row_model(self, sample_indices: IntArray, outside_covariance: FloatArray) -> RowModel:
        """Describe draws for these samples. The others' X'e has variance `outside_covariance`."""


@dataclass(frozen=True)
class QuadraticForm:
    """The terms of T. Arrays over samples are restricted to the rows of `factor`."""

    null: KernelNull
    factor: KernelFactor
    observed: float  # Q
    variance: FloatArray  # diagonal of W
    basis: FloatArray  # X
    projection: FloatArray  # A
    cross: FloatArray  # Z diag(s) A
    curvature: FloatArray  # A' diag(s) A
    diagonal: FloatArray  # diagonal of K after projecting out the covariates
    mean_shift: FloatArray  # b


def build_quadratic_form(null: KernelNull, factor: KernelFactor) -> QuadraticForm:
    """Compute the terms of T for one kernel."""
    factor = factor.expand_to_all_samples(null.residual.size)
    rows, matrix, weights = factor.sample_indices, factor.matrix, factor.weights
    variance, basis = null.weight[rows], null.basis[rows]
    sums = matrix.T @ np.column_stack([null.residual[rows], variance[:, None] * basis])
    score, projection = sums[:, 0], sums[:, 1:]
    cross = matrix @ (weights[:, None] * projection)
    curvature = (projection.T * weights) @ projection
    adjustment = np.einsum("ij,ij->i", basis @ curvature - 2 * cross, basis)
    diagonal = matrix.power(2) @ weights + adjustment
    return QuadraticForm(
        null=null,
        factor=factor,
        observed=float(weights @ score**2),
        variance=variance,
        basis=basis,
        projection=projection,
        cross=cross,
        curvature=curvature,
        diagonal=diagonal,
        mean_shift=(null.weight_slope[rows] * diagonal) @ basis,
    )
