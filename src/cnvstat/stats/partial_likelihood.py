"""Cox's partial likelihood: its derivatives, its maximum and its profile."""

import math
from typing import NamedTuple

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit
from cnvstat.stats.profile import Z_95
from cnvstat.stats.risk_sets import RiskSets, sum_over_events, sum_over_samples

_ROW_CHUNK_SIZE = 2048
# Limiting the relative risks keeps sums with delayed entry, which subtract, accurate.
_MAX_LOG_RISK = 25.0


class Hazards(NamedTuple):
    """The fit for one linear predictor.

    Attributes:
        risk: Each sample's relative risk.
        risk_sums: The total risk in each event's risk set.
        cumulative: Each sample's cumulative hazard Λ over its time at risk.
    """

    log_likelihood: float
    risk: FloatArray
    risk_sums: FloatArray
    cumulative: FloatArray


@jit
def compute_hazards(sets: RiskSets, predictor: FloatArray) -> Hazards:
    """Estimate the baseline hazard, given each sample's log relative risk."""
    center, risk, total = predictor.mean(), np.empty(predictor.size), 0.0
    for i in range(risk.size):
        log_risk = min(max(predictor[i] - center, -_MAX_LOG_RISK), _MAX_LOG_RISK)
        risk[i], total = math.exp(log_risk), total + sets.event[i] * log_risk
    risk_sums = sum_over_samples(sets, risk, np.ones((risk.size, 1))).ravel()
    inverses = np.empty((risk_sums.size, 1))
    for j in range(risk_sums.size):
        total, inverses[j, 0] = total - math.log(risk_sums[j]), 1 / risk_sums[j]
    cumulative = sum_over_events(sets, inverses).ravel()
    for i in range(risk.size):
        cumulative[i] *= risk[i]
    return Hazards(total, risk, risk_sums, cumulative)


@jit
def compute_risk_set_means(sets: RiskSets, hazards: Hazards, design: FloatArray) -> FloatArray:
    """Return the risk-weighted mean of each column at each event, shape (events, columns)."""
    means = sum_over_samples(sets, hazards.risk, design)
    for row in range(means.shape[0]):
        for j in range(means.shape[1]):
            means[row, j] /= hazards.risk_sums[row]
    return means


@jit
def compute_derivatives(
    sets: RiskSets, hazards: Hazards, design: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the score and the information matrix of the columns of `design`."""
    means = compute_risk_set_means(sets, hazards, design)
    information, score = -np.dot(means.T, means), np.zeros(design.shape[1])
    for first in range(0, design.shape[0], _ROW_CHUNK_SIZE):
        chunk = design[first : first + _ROW_CHUNK_SIZE].copy()
        for k in range(chunk.shape[0]):
            cumulative = hazards.cumulative[first + k]
            residual, root = sets.event[first + k] - cumulative, math.sqrt(max(cumulative, 0.0))
            for j in range(score.size):
                score[j] += residual * chunk[k, j]
                chunk[k, j] *= root
        information += np.dot(chunk.T, chunk)
    return score, information


@jit
def evaluate_log_f_prior(unit: float, beta: float) -> tuple[float, float, float]:
    """Return the negative log density of a log-F(1,1) prior on `unit` × β, and two derivatives."""
    probability = 1 / (1 + math.exp(-unit * beta))
    loss = abs(unit * beta) / 2 + math.log1p(math.exp(-abs(unit * beta)))
    return loss, unit * (probability - 0.5), unit**2 * probability * (1 - probability)


@jit
def _solve_system(information: FloatArray, right_side: FloatArray) -> FloatArray:
    """Solve by Gaussian elimination. The coefficient of a column without information is 0."""
    matrix, solution, size = information.copy(), right_side.copy(), right_side.size
    for j in range(size):
        if not matrix[j, j] > 1e-9 * abs(information[j, j]) + 1e-13:
            matrix[j, j] = np.inf
        for row in range(j + 1, size):
            factor = matrix[row, j] / matrix[j, j]
            solution[row] -= factor * solution[j]
            for column in range(j + 1, size):
                matrix[row, column] -= factor * matrix[j, column]
    for j in range(size - 1, -1, -1):
        for column in range(j + 1, size):
            solution[j] -= matrix[j, column] * solution[column]
        solution[j] /= matrix[j, j]
    return solution


@jit
def maximize_likelihood(
    sets: RiskSets,
    design: FloatArray,
    offset: FloatArray,
    coefficients: FloatArray,
    unit: float,
    free_count: int,
    tolerance: float,
) -> tuple[float, Hazards, FloatArray, FloatArray]:
    """Update the first `free_count` of `coefficients` in place by Newton's method.

    Args:
        unit: The unit of a log-F prior on the last coefficient; 0 for no prior.
        tolerance: The squared length of the last step, in standard errors.

    Returns:
        The penalized log-likelihood and the hazards at the maximum, and the score and information
        before the last step.
    """
    hazards = compute_hazards(sets, offset + np.dot(design, coefficients))
    value = hazards.log_likelihood - evaluate_log_f_prior(unit, coefficients[-1])[0]
    for _ in range(40):
        score, information = compute_derivatives(sets, hazards, design)
        _, slope, curvature = evaluate_log_f_prior(unit, coefficients[-1])
        score[-1] -= slope
        information[-1, -1] += curvature
        step = np.zeros(score.size)
        step[:free_count] = _solve_system(
            information[:free_count, :free_count].copy(), score[:free_count]
        )
        decrement, previous = np.dot(score, step), value
        for _ in range(30):
            hazards = compute_hazards(sets, offset + np.dot(design, coefficients + step))
            value = hazards.log_likelihood
            value -= evaluate_log_f_prior(unit, coefficients[-1] + step[-1])[0]
            if previous - 1e-11 * abs(previous) - 1e-9 < value < np.inf:
                break
            step /= 2
        coefficients += step
        if decrement < tolerance or value - previous < tolerance / 10:
            break
    return value, hazards, score, information


@jit
def fit_last_column(
    sets: RiskSets, design: FloatArray, offset: FloatArray, unit: float, start: float
) -> tuple[float, float, float, float]:
    """Return the last column's coefficient, standard error and 95% limits.

    The limits are profile-likelihood limits if the prior's `unit` is positive, and else Wald's.
    """
    size = design.shape[1]
    fit, last = np.zeros(size), np.zeros(size)
    fit[-1], last[-1] = start, 1.0
    maximum, _, _, information = maximize_likelihood(sets, design, offset, fit, unit, size, 1e-7)
    direction = _solve_system(information, last)
    beta, se = fit[-1], math.sqrt(direction[-1]) if direction[-1] > 0 else np.nan
    lower, upper = beta - Z_95 * se, beta + Z_95 * se
    for side in range(2 if unit and se > 0 else 0):
        distance = (2 * side - 1) * Z_95 * se
        for _ in range(20):
            point = fit + direction * (distance / direction[-1])
            value, _, score, _ = maximize_likelihood(
                sets, design, offset, point, unit, size - 1, 1e-2
            )
            root = math.sqrt(2 * max(maximum - value, 1e-12))
            slope = np.dot(score, direction) / direction[-1]
            distance *= 1 + min(max((root - Z_95) * root / (slope * distance), -0.5), 1.0)
            if abs(root - Z_95) < 0.05:
                break
        lower, upper = upper, beta + distance
    return beta, se, lower, upper
