"""Logistic coefficients under a log-F(1,1) prior (Greenland and Mansournia 2015).

The prior adds u β / 2 - log(1 + exp(u β)) to the log-likelihood, where u is the regressor's unit.
It is symmetric about 0 and log-concave, so the estimate has the sign of the score. The functions
return (beta, se, lower limit, upper limit), with 95% profile-likelihood limits, in time
proportional to the carriers.
"""

import math

import numpy as np

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit
from cnvstat.stats.columns import RowIndices, SparseColumns, is_constant
from cnvstat.stats.cumulants import TermCumulants, evaluate_bernoulli_cgf, update_tilt
from cnvstat.stats.grouped_likelihood import evaluate_profile, group_by_value
from cnvstat.stats.logistic import MAX_SHIFT
from cnvstat.stats.profile import Z_95
from cnvstat.stats.score_tails import ScoreArrays

Estimate = tuple[float, float, float, float]

# One linear step adjusts for covariates that explain at most this fraction of the information.
_MAX_EXPLAINED_FRACTION = 0.03
# Below this fraction, an indicator's step follows from its projection under the null model.
_MAX_PROPORTIONAL_FRACTION = 0.003
# Columns with this fraction of carriers are grouped by value, if the estimated relative error of
# the confidence limits is below `_MAX_GROUPING_ERROR`.
_MIN_GROUPED_FRACTION = 0.01
_MAX_GROUPING_ERROR = 0.01


@jit
def approximate_estimates(
    mean: FloatArray,
    terms: TermCumulants,
    basis: FloatArray,
    columns: SparseColumns,
    scores: ScoreArrays,
    units: FloatArray,
    column_indices: IntArray,
) -> FloatArray:
    """Estimate each indexed column. Its row is NaN if it changes the covariates' fit too much."""
    starts, rows, values = columns
    results = np.empty((column_indices.size, 4))
    buffer = np.empty(mean.size)
    for index, column in enumerate(column_indices):
        carriers = rows[starts[column] : starts[column + 1]]
        g = values[starts[column] : starts[column + 1]]
        score, variance, unit = scores.value[column], scores.variance[column], units[column]
        risks = buffer[: g.size]
        for k in range(g.size):
            risks[k] = max(mean[carriers[k]], 1e-300)
        fit = np.nan, np.nan, np.nan, np.nan
        if g.size > _MIN_GROUPED_FRACTION * mean.size:
            fit = _estimate_common(terms.totals, g, risks, score, variance, unit)
        if math.isnan(fit[0]):
            fit = _estimate_rare(terms.totals[0], basis, carriers, g, risks, score, variance, unit)
        results[index, 0], results[index, 1], results[index, 2], results[index, 3] = fit
    return results


@jit
def _estimate_common(
    totals: FloatArray, g: FloatArray, risks: FloatArray, score: float, variance: float, unit: float
) -> Estimate:
    """Refit the intercept alone, with the information that all covariates leave."""
    values, mean, sizes = group_by_value(g, risks, totals[0], totals[1])
    ratio = variance / evaluate_profile(values, mean, sizes, 0.0)[2]
    sizes *= ratio
    # Grouping ignores the other covariates, and the variance of the probabilities in a group.
    risk_variance = abs(totals[2] / totals[0] - 1.5 * (totals[1] / totals[0]) ** 2 + 0.5) / 6
    extent = values.max() - values.min()
    shift = extent * (abs(score) / variance + Z_95 / math.sqrt(variance))
    error = abs(1 - ratio) * shift + risk_variance * shift**2 * math.exp(shift) / 2
    if not (error < _MAX_GROUPING_ERROR and shift < 3):
        return np.nan, np.nan, np.nan, np.nan
    beta = _solve_score_equation(values, mean, sizes, score, unit, abs(score) / variance)
    _, _, information, intercept = evaluate_profile(values, mean, sizes, beta)
    se = (information + _evaluate_prior(unit, beta)[1]) ** -0.5
    fitted = mean / (mean + (1 - mean) * np.exp(-intercept - values * beta))
    low, high = compute_log_f_limits(values, fitted, sizes, unit, beta, se)
    return beta, se, low, high


@jit
def _estimate_rare(
    total_weight: float,
    basis: FloatArray,
    carriers: RowIndices,
    g: FloatArray,
    risks: FloatArray,
    score: float,
    variance: float,
    unit: float,
) -> Estimate:
    """Fit the carriers with fixed covariate effects, then take one Newton step in all of them.

    `risks` has the carriers' null probabilities, and is overwritten.
    """
    largest, second, third = unit, 0.0, 0.0
    for k in range(g.size):
        term = risks[k] * (1 - risks[k]) * g[k] ** 2
        second += term
        third += term * (1 - 2 * risks[k]) * g[k]
        largest = max(largest, abs(g[k]))
    coefficients, no_sizes = g[:1] if is_constant(g) else g, risks[:0]
    # Start from the estimate for a Poisson count with the score's skewness.
    growth = max(third * score / (second + unit**2 / 4) ** 2, 1e-6)
    start = min(abs(score) / (second + unit**2 / 4) * math.log1p(growth) / growth, 4 / largest)
    beta = _solve_score_equation(coefficients, risks, no_sizes, score, unit, start)

    # The step needs the covariates' score s, and their cross-information b with the regressor:
    # `square_shift` is s's, `product` is s'b, and `explained` is b'b.
    _, slope, information = evaluate_bernoulli_cgf(coefficients, risks, beta)
    norm = max(second - variance, 0.0) / second**2
    square_shift, product = slope**2 * norm, -slope * information * norm
    explained = information**2 * norm
    is_proportional = coefficients.size == 1 and (
        g.size == 1 or max(information, second) * norm < _MAX_PROPORTIONAL_FRACTION
    )
    sums = np.zeros((2, 0 if is_proportional else basis.shape[1]))
    previous, factor = 0.0, 1.0
    for k in range(g.size):
        if g[k] != previous:
            previous, factor = g[k], math.exp(min(-g[k] * beta, 400.0))
        fitted = risks[k] / (risks[k] + (1 - risks[k]) * factor)
        for j in range(sums.shape[1]):
            sums[0, j] += (risks[k] - fitted) * basis[carriers[k], j]
            sums[1, j] += g[k] * fitted * (1 - fitted) * basis[carriers[k], j]
        risks[k] = max(fitted, 1e-300)
    if not is_proportional:
        square_shift, product = np.sum(sums[0] ** 2), np.sum(sums[0] * sums[1])
        explained = np.sum(sums[1] ** 2)
    if not (
        explained < _MAX_EXPLAINED_FRACTION * information
        and square_shift < MAX_SHIFT**2 * total_weight
    ):
        return np.nan, np.nan, np.nan, np.nan
    beta -= product / (information - explained + _evaluate_prior(unit, beta)[1])
    se = (information - explained + _evaluate_prior(unit, beta)[1]) ** -0.5
    low, high = compute_log_f_limits(coefficients, risks, no_sizes, unit, beta, se)
    return beta, se, low, high


@jit
def _solve_score_equation(
    g: FloatArray, mean: FloatArray, sizes: FloatArray, score: float, unit: float, start: float
) -> float:
    """Return the maximum of the penalized likelihood. `start` approximates its magnitude."""
    side, low, high, t = math.copysign(1.0, score), 0.0, np.inf, start
    for _ in range(100):
        _, slope, curvature = _evaluate_loss(g, mean, sizes, side * t)
        prior_slope, prior_curvature = _evaluate_prior(unit, side * t)
        excess = side * (slope + prior_slope - score)
        if abs(excess) <= (curvature + prior_curvature) * (1e-4 * t + 1e-12):
            return side * max(t - excess / (curvature + prior_curvature), 0.0)
        t, low, high = update_tilt(t, excess, curvature + prior_curvature, low, high)
    return side * t


@jit
def _evaluate_loss(
    g: FloatArray, mean: FloatArray, sizes: FloatArray, t: float
) -> tuple[float, float, float]:
    """Return the negative log-likelihood without its linear term, and its two derivatives."""
    if sizes.size:
        return evaluate_profile(g, mean, sizes, t)[:3]
    return evaluate_bernoulli_cgf(g, mean, t)


@jit
def compute_log_f_limits(
    g: FloatArray, fitted: FloatArray, sizes: FloatArray, unit: float, beta: float, se: float
) -> tuple[float, float]:
    """Return the 95% profile limits of `beta`, given the carriers' `fitted` probabilities.

    The carriers' likelihood and the prior are exact. The uncertainty of the covariates' effects
    enters as one normal term. If `sizes` is empty, `g` is as in `evaluate_bernoulli_cgf`; otherwise
    the three arrays are the result of `group_by_value`.
    """
    prior_slope, prior_information = _evaluate_prior(unit, beta)
    prior_loss = _compute_prior_loss(unit, beta)
    information = _evaluate_loss(g, fitted, sizes, 0.0)[2]
    adjusted_information = max(se**-2 - prior_information, 1e-9 * information)
    normal_variance = max(1 / adjusted_information - 1 / information, 0.0)
    lower = upper = np.nan
    for side in (-1.0, 1.0):
        # t is the change in the carriers' own coefficient, to which the normal term adds.
        low, high, t = 0.0, np.inf, Z_95 * se / (1 + normal_variance * information)
        for _ in range(100):
            loss, slope, curvature = _evaluate_loss(g, fitted, sizes, side * t)
            change, rate = side * t + normal_variance * slope, 1 + normal_variance * curvature
            loss += normal_variance * slope**2 / 2
            loss += _compute_prior_loss(unit, beta + change) - prior_loss - prior_slope * change
            slope += _evaluate_prior(unit, beta + change)[0] - prior_slope
            root = math.sqrt(2 * max(loss, 1e-300))
            if abs(root - Z_95) < 0.03:
                change += (Z_95 - root) * root / slope
                break
            t, low, high = update_tilt(t, root - Z_95, side * slope * rate / root, low, high)
        lower, upper = upper, beta + change
    return lower, upper


@jit
def _compute_prior_loss(unit: float, beta: float) -> float:
    return abs(unit * beta) / 2 + math.log1p(math.exp(-abs(unit * beta)))


@jit
def _evaluate_prior(unit: float, beta: float) -> tuple[float, float]:
    """Return the first two derivatives of `_compute_prior_loss`."""
    probability = 1 / (1 + math.exp(-unit * beta))
    return unit * (probability - 0.5), unit**2 * probability * (1 - probability)
