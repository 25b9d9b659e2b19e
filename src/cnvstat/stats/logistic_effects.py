"""Logistic coefficients and confidence limits of sparse regressors, by Newton's method."""

import math

import numpy as np
from scipy.special import logit

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit
from cnvstat.stats.columns import RowIndices, SparseColumns
from cnvstat.stats.grouped_likelihood import group_by_value
from cnvstat.stats.log_f import compute_log_f_limits
from cnvstat.stats.logistic import Expansion, fit_column
from cnvstat.stats.profile import Z_95, compute_firth_limits
from cnvstat.stats.projection import COMMON_FRACTION, compute_gram_matrix


def expand_likelihood(y: FloatArray, mean: FloatArray, basis: FloatArray) -> Expansion:
    """Compute the derivatives of a logistic log-likelihood at the probabilities `mean`."""
    weight, rank = mean * (1 - mean), basis.shape[1]
    square_norms, third = np.einsum("ij,ij->i", basis, basis), weight * (1 - 2 * mean)
    cubic = np.empty((rank,) * 3)
    for j in range(rank):
        block = compute_gram_matrix(basis[:, j:], third * basis[:, j])
        cubic[j, j:, j:] = cubic[j:, j, j:] = cubic[j:, j:, j] = block
    quartic = compute_gram_matrix(basis, weight * (1 - 6 * weight) * square_norms)
    sensitivity = float(np.sqrt(weight @ square_norms**2) / max(rank, 1))
    return Expansion(y, mean, logit(mean), basis, basis.T @ (y - mean), cubic, quartic, sensitivity)


@jit
def fit_logistic_effects(
    expansion: Expansion,
    columns: SparseColumns,
    firth: bool,
    prior_units: FloatArray,
    column_indices: IntArray,
) -> FloatArray:
    """Fit each indexed column together with the covariates.

    Args:
        prior_units: The unit of each column's log-F(1,1) prior; 0 for no prior.

    Returns:
        One row (beta, se, lower limit, upper limit) per index; NaN if the likelihood has no
        maximum. The 95% limits are profile-likelihood limits with a penalty, and else Wald's.
    """
    starts, rows, values = columns
    results, basis = np.full((column_indices.size, 4), np.nan), expansion.basis
    for index, column in enumerate(column_indices):
        carriers = rows[starts[column] : starts[column + 1]]
        g, unit = values[starts[column] : starts[column + 1]], prior_units[column]
        coefficients, se = fit_column(expansion, carriers, g, firth, unit)
        if math.isnan(se):
            continue
        beta = coefficients[-1]
        limits = beta - Z_95 * se, beta + Z_95 * se
        if firth or unit:
            odds = np.empty(g.size)
            for k, sample_index in enumerate(carriers):
                log_odds = expansion.predictor[sample_index] + beta * g[k]
                for j in range(basis.shape[1]):
                    log_odds += basis[sample_index, j] * coefficients[j]
                odds[k] = math.exp(min(max(log_odds, -600.0), 100.0))
            if firth:
                limits = compute_firth_limits(odds, g, beta, se)
            else:
                groups = g, odds / (1 + odds), odds[:0]
                if g.size > COMMON_FRACTION * expansion.y.size:
                    groups = _group_samples(expansion, coefficients, carriers, g, groups[1])
                limits = compute_log_f_limits(*groups, unit, beta, se)
        results[index, 0], results[index, 1] = beta, se
        results[index, 2], results[index, 3] = limits
    return results


@jit
def _group_samples(
    expansion: Expansion,
    coefficients: FloatArray,
    carriers: RowIndices,
    g: FloatArray,
    fitted: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Apply `group_by_value` to the fit with `coefficients`. `fitted` belongs to the carriers."""
    mean = np.empty(expansion.y.size)
    for sample_index in range(mean.size):
        log_odds = expansion.predictor[sample_index]
        for j in range(expansion.basis.shape[1]):
            log_odds += expansion.basis[sample_index, j] * coefficients[j]
        mean[sample_index] = 1 / (1 + math.exp(-log_odds))
    for k, sample_index in enumerate(carriers):
        mean[sample_index] = fitted[k]
    weight = mean * (1 - mean)
    return group_by_value(g, fitted, weight.sum(), np.sum(weight * (1 - 2 * mean)))


@jit
def describe_sparsity(columns: SparseColumns, y: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each column's smaller count of case or control carriers, and its natural unit.

    The unit is 1 for a column that contains ±1, such as a count. Otherwise it is the standard
    deviation, with the carrier count as the divisor.
    """
    starts, rows, values = columns
    counts, units = np.empty(starts.size - 1), np.ones(starts.size - 1)
    for column in range(counts.size):
        size, has_unit_value = starts[column + 1] - starts[column], False
        cases = total = square_sum = 0.0
        for entry in range(starts[column], starts[column + 1]):
            cases, total = cases + y[rows[entry]], total + values[entry]
            square_sum += values[entry] ** 2
            has_unit_value |= abs(values[entry]) == 1
        counts[column] = min(cases, size - cases)
        if not has_unit_value:
            units[column] = math.sqrt(max(square_sum - total**2 / y.size, 0.0) / size)
    return counts, units
