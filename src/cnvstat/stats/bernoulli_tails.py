"""Compiled tails of a score S = Σ gᵢ (yᵢ - μᵢ) with independent Bernoulli variables y.

The exact functions return P(|S| ≥ |score|), or its mid-p, and the one-sided mid-p.
"""

import math

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit
from cnvstat.stats.columns import is_constant
from cnvstat.stats.cumulants import evaluate_bernoulli_cgf, update_tilt

MAX_EXACT_CARRIERS = 10
_MAX_LATTICE_OPERATIONS = 2e6


@jit
def compute_count_likelihood(mean: FloatArray, cases: float, total_weight: float) -> FloatArray:
    """Return, up to a factor, P(the non-carriers have `cases` - k cases) for k = 0, 1, ...

    Their case count is binomial with its true mean and variance, which is exact without covariates.
    """
    expected, variance = cases, total_weight
    for probability in mean:
        expected, variance = expected - probability, variance - probability * (1 - probability)
    rate = min(max(1 - variance / expected, 1e-9), 1 - 1e-9) if expected > 1e-9 else 0.5
    likelihood = np.ones(min(mean.size, int(cases)) + 1)
    for k in range(likelihood.size - 1):
        control_count = max(expected / rate - (cases - k) + 1, 1e-9)
        likelihood[k + 1] = likelihood[k] * (cases - k) / control_count * (1 - rate) / rate
        if likelihood[k + 1] > 1e100:
            likelihood[: k + 2] *= 1e-100
    return likelihood


@jit
def compute_exact_tails(
    g: FloatArray, mean: FloatArray, likelihood: FloatArray, score: float
) -> tuple[float, float]:
    """Sum over all outcomes of a few carriers, weighting k cases by `likelihood[k]`."""
    if is_constant(g):
        mass = _convolve_counts(mean, likelihood)
        count, expected = np.empty(mass.size), mean.sum()
        for k in range(mass.size):
            count[k] = g[0] * (k - expected)
        return _sum_tails(count, mass, score, 1.0)
    value, mass = np.full(2**g.size, -np.sum(g * mean)), np.ones(2**g.size)
    case_count = np.zeros(2**g.size, dtype=np.int64)
    for k in range(g.size):
        for outcome in range(2**k):
            value[outcome + 2**k] = value[outcome] + g[k]
            case_count[outcome + 2**k] = case_count[outcome] + 1
            mass[outcome + 2**k] = mass[outcome] * mean[k]
            mass[outcome] *= 1 - mean[k]
    for outcome in range(mass.size):
        k = case_count[outcome]
        mass[outcome] *= likelihood[k] if k < likelihood.size else 0.0
    return _sum_tails(value, mass, score, 1.0)


@jit
def compute_lattice_tails(
    g: FloatArray, mean: FloatArray, likelihood: FloatArray, score: float, inflation: float
) -> tuple[float, float]:
    """Return mid-p values by convolution. NaN if `g` is not integer, or that is too expensive.

    The distribution is conditional on the case count alone. `inflation` is the ratio of its
    standard deviation to the one given all covariates.
    """
    if is_constant(g):
        if g.size * likelihood.size > _MAX_LATTICE_OPERATIONS:
            return np.nan, np.nan
        mass = _convolve_counts(mean, likelihood)
        step, lowest = g[0], 0.0
    else:
        low = high = 0.0
        for value in g:
            if value != math.floor(value):
                return np.nan, np.nan
            low, high = low + min(value, 0.0), high + max(value, 0.0)
        if g.size * likelihood.size * (high - low) > _MAX_LATTICE_OPERATIONS:
            return np.nan, np.nan
        mass = _convolve_sums(g, mean, likelihood, int(low), int(high))
        step, lowest = 1.0, low
    if not 0 < mass.sum() < np.inf:
        return np.nan, np.nan
    support = lowest - np.sum(g * mean) + step * np.arange(mass.size)
    # Interpolate the logarithm of the mid-p between the lattice points around the rescaled score.
    direction, distance = math.copysign(step, score), abs(score * (inflation - 1) / step)
    inner = score + direction * math.floor(distance)
    fraction = distance - math.floor(distance)
    two_sided, same_side = _sum_tails(support, mass, score, 0.5)
    if not same_side > 0:
        return np.nan, np.nan
    for point, exponent in ((inner, 1.0), (inner + direction, fraction)):
        next_two_sided, next_same_side = _sum_tails(support, mass, point, 0.5)
        if next_same_side > 0:
            two_sided *= (next_two_sided / two_sided) ** exponent
            same_side *= (next_same_side / same_side) ** exponent
    return two_sided, same_side


@jit
def _convolve_counts(mean: FloatArray, likelihood: FloatArray) -> FloatArray:
    """Return P(k of the carriers are cases) × `likelihood[k]`."""
    mass = np.zeros(likelihood.size)
    mass[0] = 1
    for index, probability in enumerate(mean):
        for k in range(min(index + 1, mass.size - 1), 0, -1):
            mass[k] = mass[k] * (1 - probability) + mass[k - 1] * probability
        mass[0] *= 1 - probability
    for k in range(mass.size):
        mass[k] *= likelihood[k]
    return mass


@jit
def _convolve_sums(
    g: FloatArray, mean: FloatArray, likelihood: FloatArray, low: int, high: int
) -> FloatArray:
    """Return the masses of Σ gᵢyᵢ = `low`, ..., `high`, weighting k cases by `likelihood[k]`."""
    width = high - low + 1
    joint, mass = np.zeros((likelihood.size, width)), np.zeros(width)
    joint[0, -low] = 1
    for index, probability in enumerate(mean):
        shift = int(g[index])
        for k in range(min(index + 1, likelihood.size - 1), -1, -1):
            for j in range(width):
                joint[k, j] *= 1 - probability
            for j in range(max(shift, 0), width + min(shift, 0) if k else 0):
                joint[k, j] += probability * joint[k - 1, j - shift]
    for k in range(likelihood.size):
        for j in range(width):
            mass[j] += likelihood[k] * joint[k, j]
    return mass


@jit
def _sum_tails(
    support: FloatArray, mass: FloatArray, score: float, tie_weight: float
) -> tuple[float, float]:
    """Return the two-sided tail, in which ties have `tie_weight`, and the one-sided mid-p."""
    extreme = same_side = total = 0.0
    tie, side = 1e-7 * abs(score) + 1e-9, math.copysign(1.0, score)
    for k in range(support.size):
        excess, signed_excess = abs(support[k]) - abs(score), side * (support[k] - score)
        total += mass[k]
        extreme += mass[k] * (1.0 if excess > tie else tie_weight if excess >= -tie else 0.0)
        same_side += mass[k] * (
            1.0 if signed_excess > tie else 0.5 if signed_excess >= -tie else 0.0
        )
    return extreme / total, same_side / total


@jit
def compute_saddlepoint_tails(
    g: FloatArray, mean: FloatArray, normal_variance: float, z: float, skewness: float
) -> tuple[float, float]:
    """Return P(|S| > z) and P(S > z), by Barndorff-Nielsen's formula.

    S includes a normal term with `normal_variance`, and has variance 1 in total. `g` and `mean`
    are as in `evaluate_bernoulli_cgf`.
    """
    if z < 0.01:
        return math.erfc(z / math.sqrt(2)), math.erfc(z / math.sqrt(2)) / 2
    largest, total, tail = 0.0, 0.0, 0.0
    for value in g:
        largest = max(largest, abs(value))
    for side in (-1.0, 1.0):
        # A Poisson count with the skewness of S has this saddlepoint.
        third = side * skewness
        t = math.log1p(max(z * third, -0.95)) / third if abs(third) > 1e-9 else z
        low, high, t = 0.0, np.inf, min(t, 6 / largest)
        for _ in range(100):
            value, slope, curvature = evaluate_bernoulli_cgf(g, mean, side * t)
            slope, curvature = side * slope + normal_variance * t, curvature + normal_variance
            exponent = (z - normal_variance * t / 2) * t - value
            if abs(slope - z) < 1e-6 * min(z, curvature * t) or t > 1e9 or exponent > 750:
                break
            if side < 0 and exponent > 40 + z**2 and skewness > 0:
                break  # This tail is negligible beside the longer one.
            t, low, high = update_tilt(t, slope - z, curvature, low, high)
        root = math.sqrt(2 * exponent)
        corrected = root + math.log(t * math.sqrt(curvature) / root) / root
        # At the end of the support the formula is invalid, and Chernoff's bound is exact.
        tail = min(math.erfc(corrected / math.sqrt(2)) / 2, math.exp(-exponent))
        total += tail
    return total, tail
