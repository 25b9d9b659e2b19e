"""The fit of a random effect with covariance τK: by REML, or by penalized quasi-likelihood.

The notation follows Chen et al. (2016): V = W⁻¹ + τK, and P = V⁻¹ - V⁻¹X(X'V⁻¹X)⁻¹X'V⁻¹.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.optimize import brentq

from cnvstat.array_types import FloatArray
from cnvstat.data.relatedness.base import Precision, Relatedness
from cnvstat.errors import InputError

# Maps the change in the linear predictor from the fit without relatives to residuals and weights.
ResponseFunction = Callable[[FloatArray], tuple[FloatArray, FloatArray]]

# The largest τ, for K with a mean diagonal of 1.
MAX_RATIO = 1024.0
_RATIO_TOLERANCE = 2e-4
_MAX_STEPS = 100
# Convergence is quadratic, so the error after a step of this size is about its square.
_PREDICTOR_TOLERANCE = 3e-3
_MAX_PREDICTOR_STEP = 3.0


@dataclass(frozen=True, eq=False)
class Projection:
    """P = V⁻¹ - BB'. `basis` is X with X'V⁻¹X = I, and `solved_basis` is B = V⁻¹X."""

    precision: Precision
    basis: FloatArray
    solved_basis: FloatArray

    @classmethod
    def from_covariates(cls, precision: Precision, covariates: FloatArray) -> Self:
        solved = precision.solve_system(covariates)
        values, vectors = np.linalg.eigh(covariates.T @ solved)
        is_kept = values > 1e-13 * values.max(initial=0)
        transform = vectors[:, is_kept] / np.sqrt(values[is_kept])
        return cls(precision, covariates @ transform, solved @ transform)

    def multiply_values(self, values: FloatArray) -> FloatArray:
        """Return P `values`, for a matrix with one row per sample."""
        return self.precision.solve_system(values) - self.solved_basis @ (
            self.solved_basis.T @ values
        )


@dataclass(frozen=True, eq=False)
class MixedFit:
    """A fit at one `ratio` τ. The scores' covariance is `dispersion` × P.

    Attributes:
        residual: Pz, for the trait or working response z.
        predictor: The change in the linear predictor from the fit without relatives, with the
            predicted random effects. It is not computed for a linear model.
    """

    ratio: float
    projection: Projection
    residual: FloatArray
    dispersion: float = 1.0
    predictor: FloatArray | float = 0.0


def fit_linear(y: FloatArray, basis: FloatArray, matrix: Relatedness, ratio: float) -> MixedFit:
    """Regress `y` on `basis` by generalized least squares, with covariance σ²(I + `ratio` K)."""
    projection = Projection.from_covariates(
        matrix.factorize_covariance(np.ones(y.size), ratio), basis
    )
    residual = projection.multiply_values(y[:, None])[:, 0]
    dispersion = float(y @ residual) / (y.size - projection.basis.shape[1])
    return MixedFit(ratio, projection, residual, dispersion)


def estimate_linear_ratio(y: FloatArray, basis: FloatArray, matrix: Relatedness) -> float:
    """Return the REML estimate of the ratio of the random effect's variance to the residual's."""
    rotated, values = matrix.rotate_values(np.column_stack([y, basis]))
    y, basis = values[:, 0].copy(), values[:, 1:].copy()
    return _solve_reml_equation(lambda ratio: fit_linear(y, basis, rotated, ratio), rotated)


def fit_quasi_likelihood(
    compute_response: ResponseFunction,
    basis: FloatArray,
    matrix: Relatedness,
    ratio: float | None = None,
) -> MixedFit:
    """Fit a generalized linear mixed model with a canonical link. `ratio` None estimates τ.

    Raises:
        InputError: If the fit does not converge.
    """
    predictors = {0.0: np.zeros(len(basis))}

    def fit_ratio(value: float) -> MixedFit:
        # Start on the line through the fits at the two nearest ratios.
        first, *others = sorted(predictors, key=lambda known: abs(known - value))
        start = predictors[first]
        if others and abs(fraction := (value - first) / (others[0] - first)) < 1:
            start = start + fraction * (predictors[others[0]] - start)
        fit = _fit_predictor(compute_response, basis, matrix, value, start)
        predictors[value] = np.asarray(fit.predictor)
        return fit

    if ratio is None:
        ratio = _solve_reml_equation(fit_ratio, matrix)
        if ratio * matrix.diagonal.mean() > 0.99 * MAX_RATIO:
            raise _make_convergence_error("the variance component grows without bound")
    return fit_ratio(ratio)


def _fit_predictor(
    compute_response: ResponseFunction,
    basis: FloatArray,
    matrix: Relatedness,
    ratio: float,
    predictor: FloatArray,
) -> MixedFit:
    for _ in range(_MAX_STEPS):
        residual, weight = compute_response(predictor)
        working = predictor + residual / np.where(weight > 0, weight, np.inf)
        projection = Projection.from_covariates(matrix.factorize_covariance(weight, ratio), basis)
        residual = projection.multiply_values(working[:, None])[:, 0]
        fixed = projection.basis @ (working @ projection.solved_basis)
        step = np.where(weight > 0, fixed + ratio * matrix.multiply_values(residual) - predictor, 0)
        largest = float(np.abs(step).max())
        predictor = predictor + step / max(largest / _MAX_PREDICTOR_STEP, 1)
        if largest < _PREDICTOR_TOLERANCE:
            return MixedFit(ratio, projection, residual, 1.0, predictor)
    raise _make_convergence_error(f"the random effects still change after {_MAX_STEPS} steps")


def _solve_reml_equation(fit_ratio: Callable[[float], MixedFit], matrix: Relatedness) -> float:
    """Return the τ from 0 to `MAX_RATIO` at which r'Kr equals its expectation, tr(PK)."""
    unit = 1 / float(matrix.diagonal.mean())

    @cache
    def compute_excess(ratio: float) -> float:
        fit = fit_ratio(ratio)
        solved = fit.projection.solved_basis
        trace = fit.projection.precision.compute_trace() - np.vdot(
            solved, matrix.multiply_values(solved)
        )
        observed = fit.residual @ matrix.multiply_values(fit.residual) / fit.dispersion
        # The factor makes the function nearly linear in τ, which shortens the search.
        return float(observed / trace - 1) * (1 + ratio / unit) if trace > 1e-9 / unit else 0.0

    low, high = 0.0, unit
    if compute_excess(low) <= 1e-12:
        return 0.0
    while compute_excess(high) > 0:
        if high > 0.99 * MAX_RATIO * unit:
            return high
        low, high = high, 4 * high
    return float(brentq(compute_excess, low, high, xtol=1e-5 * unit, rtol=_RATIO_TOLERANCE))


def _make_convergence_error(cause: str) -> InputError:
    return InputError(
        f"The mixed model did not converge: {cause}. Check whether the families or groups "
        "determine the trait, or pass --relatives exclude."
    )
