"""Variances, tails and hazard ratios of sparse regressors, given a fitted Cox null model."""

import math

import numpy as np

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit
from cnvstat.stats.bernoulli_tails import MAX_EXACT_CARRIERS
from cnvstat.stats.columns import RowIndices, SparseColumns, is_constant
from cnvstat.stats.cumulants import update_tilt
from cnvstat.stats.event_counts import (
    EventGroups,
    compute_binomial_tails,
    compute_upper_tail,
    evaluate_event_cgf,
    group_hazards,
)
from cnvstat.stats.partial_likelihood import Hazards, evaluate_log_f_prior, fit_last_column
from cnvstat.stats.profile import Z_95
from cnvstat.stats.risk_sets import RiskSets, sum_over_samples
from cnvstat.stats.score_tails import ScoreArrays

Estimate = tuple[float, float, float, float]

_SADDLEPOINT, _EXACT, _MID_P = range(3)
# With more events, a pass over them is skipped if it removes under `_MAX_CENTERING` of a variance.
_MAX_SUMMED_EVENTS, _MAX_CENTERING = 1000, 0.01
# The covariates only rescale a score if they and time explain less than this fraction of it.
_MAX_EXPLAINED_FRACTION = 0.05
# The binomial tail ignores them, so its limit is lower. Its cost grows with the expected count.
_MAX_BINOMIAL_FRACTION, _MAX_BINOMIAL_EXPECTED = 0.02, 20
# The estimated errors, in standard errors, above which the whole model is refitted.
_MAX_ESTIMATE_ERROR, _MAX_LIMIT_ERROR = 0.01, 0.1


@jit
def compute_centering_terms(
    sets: RiskSets, hazards: Hazards, norms: FloatArray, columns: SparseColumns, indices: IntArray
) -> FloatArray:
    """Return the sum over events of each indexed column's squared risk-set mean.

    Args:
        norms: The root of that sum for each sample's indicator, or an upper bound.
    """
    starts, rows, values = columns
    terms, event_count = np.empty(indices.size), hazards.risk_sums.size
    for index, column in enumerate(indices):
        carriers = rows[starts[column] : starts[column + 1]]
        g = values[starts[column] : starts[column + 1]]
        bound = total = square_sum = 0.0
        for k in range(g.size):
            term = g[k] * hazards.cumulative[carriers[k]]
            bound += abs(g[k]) * norms[carriers[k]]
            total, square_sum = total + term, square_sum + term * g[k]
        if event_count > _MAX_SUMMED_EVENTS and bound**2 <= _MAX_CENTERING * square_sum:
            terms[index] = total**2 / event_count
            continue
        subset = RiskSets(
            sets.first[carriers], sets.stop[carriers], sets.event[carriers], sets.tie_fraction
        )
        sums = sum_over_samples(subset, hazards.risk[carriers], g.copy().reshape(g.size, 1))
        total = 0.0
        for j in range(event_count):
            total += (sums[j, 0] / hazards.risk_sums[j]) ** 2
        terms[index] = total
    return terms


@jit
def compute_cox_tails(
    event: FloatArray,
    cumulative: FloatArray,
    event_count: float,
    basis: FloatArray,
    columns: SparseColumns,
    scores: ScoreArrays,
    indices: IntArray,
) -> FloatArray:
    """Return, per index: the two-sided p, the one-sided mid-p, and an index in `METHOD_NAMES`."""
    starts, rows, values = columns
    results = np.empty((indices.size, 3))
    for index, column in enumerate(indices):
        carriers = rows[starts[column] : starts[column + 1]]
        g = values[starts[column] : starts[column + 1]]
        score, variance, hazards = scores.value[column], scores.variance[column], np.empty(g.size)
        count = expected = event_squares = squares = 0.0
        for k in range(g.size):
            hazards[k], has_event = cumulative[carriers[k]], event[carriers[k]]
            count, expected = count + has_event, expected + hazards[k]
            event_squares, squares = event_squares + has_event * g[k] ** 2, squares + g[k] ** 2
        # An event ends a sample's time at risk. If all carriers have one, their total hazard has
        # a gamma distribution, whose tail is the count's tail with ties counted on one side.
        tie_shift, is_exact = event_squares / squares, g.size <= MAX_EXACT_CARRIERS
        groups = group_hazards(g, hazards, event_count)
        explained = 1 - variance / groups.variance
        if (
            explained < _MAX_BINOMIAL_FRACTION
            and expected < _MAX_BINOMIAL_EXPECTED
            and is_constant(g)
        ):
            p, mid_p = compute_binomial_tails(count, expected, event_count, tie_shift, is_exact)
            method = _EXACT if is_exact else _MID_P
        else:
            if explained > _MAX_EXPLAINED_FRACTION:
                adjusted = _expand_column(carriers, g, event.size)
                adjusted -= np.dot(basis, scores.projection[column])
                groups = group_hazards(adjusted, cumulative, event_count)
            side, size = math.copysign(1.0, score), abs(score)
            size *= math.sqrt(groups.variance / variance)
            mid_p = compute_upper_tail(groups, side, size, tie_shift)
            if count == 0 and expected < event_count:
                # This outcome is a point mass, which a smooth formula can underestimate.
                mid_p = max(mid_p, (1 - expected / event_count) ** event_count / 2)
            p, method = mid_p + compute_upper_tail(groups, -side, size, tie_shift), _SADDLEPOINT
            if is_exact and count:
                p += max(compute_upper_tail(groups, side, size, 1.0) - mid_p, 0.0)
        results[index, 0], results[index, 1], results[index, 2] = p, mid_p, method
    return results


@jit
def fit_hazard_ratios(
    sets: RiskSets,
    cumulative: FloatArray,
    covariates: FloatArray,
    predictor: FloatArray,
    columns: SparseColumns,
    scores: ScoreArrays,
    units: FloatArray,
    indices: IntArray,
) -> FloatArray:
    """Return one row (beta, se, lower limit, upper limit) per index; NaN without a maximum.

    Args:
        predictor: The null model's log relative risks.
        units: The unit of each column's log-F(1,1) prior; 0 for no prior.
    """
    starts, rows, values = columns
    results, event_count = np.empty((indices.size, 4)), float(sets.tie_fraction.size)
    for index, column in enumerate(indices):
        carriers = rows[starts[column] : starts[column + 1]]
        g, unit = values[starts[column] : starts[column + 1]], units[column]
        groups = group_hazards(g, cumulative[carriers], event_count)
        ratio = min(scores.variance[column] / groups.variance, 1.0)
        fit = _estimate_from_groups(groups, ratio, scores.value[column], unit)
        extent = groups.values.max() - groups.values.min()
        if not (
            _estimate_error(groups, ratio, fit[0]) < _MAX_ESTIMATE_ERROR * fit[1]
            and _estimate_error(groups, ratio, fit[2]) < _MAX_LIMIT_ERROR * fit[1]
            and _estimate_error(groups, ratio, fit[3]) < _MAX_LIMIT_ERROR * fit[1]
        ):
            design = np.empty((predictor.size, covariates.shape[1] + 1))
            regressor = _expand_column(carriers, g, predictor.size)
            for i in range(predictor.size):
                for j in range(covariates.shape[1]):
                    design[i, j] = covariates[i, j]
                design[i, -1] = regressor[i]
            start = fit[0] if abs(fit[0]) * extent < 4 else 0.0
            fit = fit_last_column(sets, design, predictor, unit, start)
        if not (unit or fit[1] * extent < 100 * max(1.0, ratio**-0.5)):
            fit = np.nan, np.nan, np.nan, np.nan
        results[index, 0], results[index, 1], results[index, 2], results[index, 3] = fit
    return results


@jit
def _expand_column(carriers: RowIndices, g: FloatArray, sample_count: int) -> FloatArray:
    dense = np.zeros(sample_count)
    for k in range(g.size):
        dense[carriers[k]] = g[k]
    return dense


@jit
def _estimate_error(groups: EventGroups, ratio: float, beta: float) -> float:
    """Estimate the error in `beta` from treating time and the covariates as a fixed `ratio`."""
    largest = np.abs(groups.values).max()
    nonlinearity = abs(evaluate_event_cgf(groups, beta)[1] / groups.variance - beta)
    return (1 - ratio) * max(nonlinearity, abs(beta) * min(abs(beta) * largest / 2, 1.0))


@jit
def _evaluate_loss(
    groups: EventGroups, ratio: float, score: float, unit: float, beta: float
) -> tuple[float, float, float]:
    """Return the negative penalized log-likelihood and its two derivatives."""
    value, slope, curvature, _ = evaluate_event_cgf(groups, ratio * beta)
    prior = evaluate_log_f_prior(unit, beta)
    loss = value / ratio - score * beta + prior[0]
    return loss, slope - score + prior[1], ratio * curvature + prior[2]


@jit
def _estimate_from_groups(groups: EventGroups, ratio: float, score: float, unit: float) -> Estimate:
    """Maximize the groups' likelihood, which retains the fraction `ratio` of its information."""
    side, low, high = math.copysign(1.0, score), 0.0, np.inf
    t = abs(score) / (ratio * groups.variance + unit**2 / 4)
    t = min(t, 3 / (groups.values.max() - groups.values.min()))
    for _ in range(100):
        minimum, slope, curvature = _evaluate_loss(groups, ratio, score, unit, side * t)
        if slope**2 < 1e-12 * curvature:
            break
        t, low, high = update_tilt(t, side * slope, curvature, low, high)
    beta, se = side * t, curvature**-0.5
    lower, upper = beta - Z_95 * se, beta + Z_95 * se
    for index in range(2 if unit else 0):
        side, low, high, t = 2.0 * index - 1, 0.0, np.inf, Z_95 * se
        for _ in range(100):
            loss, slope, _ = _evaluate_loss(groups, ratio, score, unit, beta + side * t)
            root = math.sqrt(2 * max(loss - minimum, 1e-300))
            if abs(root - Z_95) < 1e-3:
                break
            t, low, high = update_tilt(t, root - Z_95, side * slope / root, low, high)
        lower, upper = upper, beta + side * t
    return beta, se, lower, upper
