"""Compiled logistic fits of the null model plus one sparse regressor.

A rare regressor changes the covariates' coefficients little, so only its carriers are evaluated
exactly, and the other samples enter through a cubic expansion of the null log-likelihood. If the
coefficients leave the expansion's range, Newton's method continues over all samples.
"""

import math
from typing import NamedTuple

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit
from cnvstat.stats.columns import RowIndices
from cnvstat.stats.projection import COMMON_FRACTION

# The expansion is accurate to 3 digits up to this typical change in a non-carrier's log odds.
MAX_SHIFT = 0.03
# Estimates with a prior have few carriers, and the error is then under 1% of their standard error.
_MAX_PRIOR_SHIFT = 0.1
_UNSCALED_STEPS = 6


class Expansion(NamedTuple):
    """The null log-likelihood around a fit, in a basis where the information is the identity."""

    y: FloatArray
    mean: FloatArray
    predictor: FloatArray
    basis: FloatArray
    score: FloatArray
    # The derivative of the information (rank³), and the trace of its second derivative (rank²).
    cubic: FloatArray
    quartic: FloatArray
    # The typical change in log odds per unit change in the coefficients.
    sensitivity: float


@jit
def fit_column(
    expansion: Expansion, carriers: RowIndices, g: FloatArray, firth: bool, prior_unit: float
) -> tuple[FloatArray, float]:
    """Fit the regressor that has the values `g` at `carriers`.

    Args:
        prior_unit: The coefficient times this has a log-F(1,1) prior; 0 for no prior.

    Returns:
        The changes in the covariates' coefficients followed by the regressor's coefficient, and
        the standard error of the latter, which is NaN if there is no finite estimate.
    """
    coefficients, se = np.zeros(expansion.basis.shape[1] + 1), 0.0
    common = g.size > COMMON_FRACTION * expansion.y.size
    if not common:
        coefficients[-1] = _estimate_start(expansion, carriers, g, firth)
        se = _run_newton(expansion, carriers, g, True, firth, prior_unit, coefficients)
    shift = expansion.sensitivity * math.sqrt(np.sum(coefficients[:-1] ** 2))
    max_shift = _MAX_PRIOR_SHIFT if prior_unit else MAX_SHIFT
    if common or not shift < max_shift or (prior_unit and math.isnan(se)):
        dense_column = np.zeros(expansion.y.size)
        for k in range(g.size):
            dense_column[carriers[k]] = g[k]
        if math.isnan(se):
            coefficients[:] = 0
        all_samples = np.arange(dense_column.size).astype(np.uint32)
        se = _run_newton(
            expansion, all_samples, dense_column, False, firth, prior_unit, coefficients
        )
    return coefficients, se


@jit
def _estimate_start(
    expansion: Expansion, sample_indices: RowIndices, g: FloatArray, firth: bool
) -> float:
    """Return a starting value for the coefficient of `g`, treating its score as a Poisson count."""
    score = second = third = 0.0
    for k, sample_index in enumerate(sample_indices):
        mean = expansion.mean[sample_index]
        variance = mean * (1 - mean) * g[k] ** 2
        score += g[k] * (expansion.y[sample_index] - mean)
        second, third = second + variance, third + variance * (1 - 2 * mean) * g[k]
    unit = third / second
    step = (score + firth * unit / 2) / second
    guess = math.log1p(step * unit) / unit if abs(step * unit) > 1e-6 else step
    return guess if abs(guess) * np.abs(g).max() < 3 else 0.0


@jit
def _run_newton(
    expansion: Expansion,
    sample_indices: RowIndices,
    g: FloatArray,
    expanded: bool,
    firth: bool,
    prior_unit: float,
    coefficients: FloatArray,
) -> float:
    """Maximize the likelihood, updating `coefficients` in place. The last one belongs to `g`.

    If `expanded`, the samples outside `sample_indices` enter through `expansion`.

    Returns:
        The standard error of the last coefficient; NaN if the likelihood has no maximum.
    """
    size = coefficients.size
    last = size - 1
    # The expansion includes the carriers with g = 0, so each gets a second row with sign -1.
    count = sample_indices.size * (2 if expanded else 1)
    design, sign = np.empty((size, count)), np.ones(count)
    y, offset = np.empty(count), np.empty(count)
    for k in range(count):
        added = k < sample_indices.size
        sample_index = sample_indices[k if added else k - sample_indices.size]
        for j in range(last):
            design[j, k] = expansion.basis[sample_index, j]
        design[last, k], sign[k] = (g[k], 1.0) if added else (0.0, -1.0)
        y[k], offset[k] = expansion.y[sample_index], expansion.predictor[sample_index]

    mean, weight, residual = np.empty(count), np.empty(count), np.empty(count)
    previous, step_scale = np.inf, 1.0
    for iteration in range(200):
        _combine_rows(design, coefficients, mean)
        second = fourth = 0.0
        for k in range(count):
            mean[k] = 1 / (1 + math.exp(-offset[k] - mean[k]))
            weight[k], residual[k] = sign[k] * mean[k] * (1 - mean[k]), sign[k] * (y[k] - mean[k])
            second += weight[k] * design[last, k] ** 2
            fourth += weight[k] * design[last, k] ** 4
        score, information = np.zeros(size), np.zeros((size, size))
        for i in range(last if expanded else 0):
            score[i] = expansion.score[i]
            for j in range(last):
                information[i, j] = i == j
                for k in range(last):
                    information[i, j] += expansion.cubic[i, j, k] * coefficients[k]
                score[i] -= (information[i, j] + (i == j)) * coefficients[j] / 2
        _add_products(design, weight, information)
        # The prior is one extra observation without covariates, which is half a case.
        prior_mean = 1 / (1 + math.exp(-prior_unit * coefficients[last]))
        score[last] += prior_unit * (0.5 - prior_mean)
        information[last, last] += prior_unit**2 * prior_mean * (1 - prior_mean)
        covariance = inverse = _invert_matrix(information)
        if firth:
            leverage = _compute_quadratic_forms(design, covariance)
            for k in range(count):
                leverage[k] *= weight[k]
                residual[k] += leverage[k] * (0.5 - mean[k])
                weight[k] *= abs(leverage[k])
            for i in range(last if expanded else 0):
                for j in range(last):
                    score[i] += expansion.quartic[i, j] * coefficients[j] / 2
                    for k in range(last):
                        score[i] += expansion.cubic[i, j, k] * covariance[j, k] / 2
            # The penalty acts as extra observations; without their weight the steps overshoot.
            _add_products(design, weight, information)
            inverse = _invert_matrix(information)
        for j in range(size):
            for k in range(count):
                score[j] += design[j, k] * residual[k]

        step = np.empty(size)
        _combine_rows(inverse, score, step)
        decrement, step_size = np.sum(step * score), abs(step[last]) * math.sqrt(fourth / second)
        if not 0 <= decrement < np.inf or (decrement < 1e-8 and step_size > 0.1):
            break  # A large step without an increase in likelihood indicates separation.
        if prior_unit and decrement < 1e-12:
            return math.sqrt(covariance[last, last])
        if firth and iteration > _UNSCALED_STEPS:
            # With losses and gains at one locus, the penalized likelihood can be nearly flat.
            # The steps then shrink slowly, so their sum is extrapolated by the secant method.
            step_scale = max(
                min(step_scale / max(1 - step[last] / previous, 0.01), 0.5 / step_size), 1.0
            )
        previous = step[last]
        step[last] *= step_scale
        for j in range(size):
            coefficients[j] += step[j] / max(step_size / (1 if prior_unit else 2), 1.0)
        if decrement < 1e-10 and not prior_unit:
            return math.sqrt(covariance[last, last])
    return np.nan


@jit
def _combine_rows(rows: FloatArray, coefficients: FloatArray, out: FloatArray) -> None:
    out[:] = 0
    for j in range(rows.shape[0]):
        for k in range(out.size):
            out[k] += coefficients[j] * rows[j, k]


@jit
def _add_products(design: FloatArray, weight: FloatArray, matrix: FloatArray) -> None:
    for i in range(design.shape[0]):
        for j in range(i + 1):
            total = matrix[i, j]
            for k in range(weight.size):
                total += weight[k] * design[i, k] * design[j, k]
            matrix[i, j] = matrix[j, i] = total


@jit
def _compute_quadratic_forms(design: FloatArray, matrix: FloatArray) -> FloatArray:
    forms = np.zeros(design.shape[1])
    for i in range(design.shape[0]):
        for j in range(i + 1):
            entry = matrix[i, j] * (1 if i == j else 2)
            for k in range(forms.size):
                forms[k] += entry * design[i, k] * design[j, k]
    return forms


@jit
def _invert_matrix(matrix: FloatArray) -> FloatArray:
    """Invert by Gauss-Jordan elimination. A singular `matrix` gives NaN, not an exception."""
    result = matrix.copy()
    for pivot in range(result.shape[0]):
        scale, result[pivot, pivot] = 1 / result[pivot, pivot], 1.0
        for j in range(result.shape[0]):
            result[pivot, j] *= scale
        for i in range(result.shape[0]):
            if i != pivot:
                multiple, result[i, pivot] = result[i, pivot], 0.0
                for j in range(result.shape[0]):
                    result[i, j] -= multiple * result[pivot, j]
    return result
