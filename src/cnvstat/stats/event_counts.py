"""A Cox score as a sum over events, each of which falls on sample i with probability Λᵢ / ΣΛ.

The score's cumulant generating function is then also the negative log-likelihood of the
regressor's coefficient, apart from its linear term. Samples are grouped by regressor value, so one
evaluation takes constant time.
"""

import math
from typing import NamedTuple

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit
from cnvstat.stats.cumulants import update_tilt

_BIN_COUNT = 48


class EventGroups(NamedTuple):
    """Centered regressor `values`, the probability of each, and the number of events."""

    values: FloatArray
    probabilities: FloatArray
    event_count: float
    variance: float


@jit
def group_hazards(g: FloatArray, hazards: FloatArray, event_count: float) -> EventGroups:
    """Group the carriers' values `g`. The remainder of `event_count` belongs to the value 0.

    A bin of unequal values becomes two groups, which preserve its mean and variance.
    """
    low = high = 0.0
    for value in g:
        low, high = min(low, value), max(high, value)
    sums, scale = np.zeros((_BIN_COUNT + 2, 3)), _BIN_COUNT / (high - low)
    remainder, mean = event_count, 0.0
    for k in range(g.size):
        index, product = int((g[k] - low) * scale + 0.5), hazards[k] * g[k]
        sums[index, 0] += hazards[k]
        sums[index, 1] += product
        sums[index, 2] += product * g[k]
        remainder, mean = remainder - hazards[k], mean + product / event_count
    sums[-1, 0] = remainder if remainder > 1e-10 * event_count else 0.0
    values, probabilities = np.empty(2 * len(sums)), np.empty(2 * len(sums))
    size = 0
    for index in range(len(sums)):
        mass = sums[index, 0]
        if not mass > 0:
            continue
        center = sums[index, 1] / mass
        deviation = math.sqrt(max(sums[index, 2] / mass - center**2, 0.0))
        values[size], probabilities[size] = center - mean, mass / event_count
        if deviation * scale > 1e-3:
            values[size], values[size + 1] = center - mean - deviation, center - mean + deviation
            probabilities[size] = probabilities[size + 1] = mass / (2 * event_count)
            size += 1
        size += 1
    variance = 0.0
    for k in range(size):
        variance += values[k] ** 2 * probabilities[k] * event_count
    return EventGroups(values[:size], probabilities[:size], event_count, variance)


@jit
def evaluate_event_cgf(groups: EventGroups, t: float) -> tuple[float, float, float, float]:
    """Return the score's cumulant generating function at `t`, and three derivatives."""
    values, probabilities, count, _ = groups
    pivot = values[0]
    for value in values:
        pivot = value if value * t > pivot * t else pivot
    total = first = second = third = 0.0
    for k in range(values.size):
        value = values[k] - pivot
        term = probabilities[k] * math.exp(value * t)
        total, first = total + term, first + term * value
        second, third = second + term * value**2, third + term * value**3
    first, second, third = first / total, second / total, third / total
    return (
        count * (math.log(total) + pivot * t),
        count * (first + pivot),
        count * (second - first**2),
        count * (third - 3 * first * second + 2 * first**3),
    )


@jit
def compute_upper_tail(groups: EventGroups, side: float, score: float, tie_shift: float) -> float:
    """Return P(`side` × S > `score`) for a positive `score`, by a lattice saddlepoint formula.

    Args:
        tie_shift: An outcome equal to the observed one counts (1 + `tie_shift`) / 2 times in the
            tail of more events, and (1 - `tie_shift`) / 2 times in that of fewer.
    """
    z = score / math.sqrt(groups.variance)
    if z < 0.01:
        return math.erfc(z / math.sqrt(2)) / 2
    largest, extreme = 0.0, 0
    for k, value in enumerate(groups.values):
        largest = max(largest, abs(value))
        extreme = k if side * value > side * groups.values[extreme] else extreme
    gap = side * groups.values[extreme] * groups.event_count - score
    if gap < 1e-7 * score:
        # No saddlepoint exists at the end of the support, or beyond it.
        return float(groups.probabilities[extreme] ** groups.event_count / 2)
    low, high, t = 0.0, np.inf, min(score / groups.variance, 3 / largest)
    for _ in range(100):
        value, slope, curvature, third = evaluate_event_cgf(groups, side * t)
        if abs(side * slope - score) < 1e-6 * min(score, curvature * t):
            break
        t, low, high = update_tilt(t, side * slope - score, curvature, low, high)
    exponent = max(score * t - value, 1e-300)
    # One event changes the tilted score by about `step`, which acts as the lattice's spacing.
    step = side * third / curvature + 1e-9 / t
    inverse_tilt = step / 2 * (1 / math.tanh(t * step / 2) + tie_shift)
    root = math.sqrt(2 * exponent)
    corrected = root + math.log(math.sqrt(curvature) / (max(inverse_tilt, 1e-300) * root)) / root
    return min(math.erfc(corrected / math.sqrt(2)) / 2, math.exp(-exponent))


@jit
def compute_binomial_tails(
    count: float, expected: float, event_count: float, tie_shift: float, is_exact: bool
) -> tuple[float, float]:
    """Return the two-sided and one-sided tails of `count` events among the carriers.

    `tie_shift` is as in `compute_upper_tail`. With `is_exact`, ties count fully in the first value.
    """
    log_odds = math.log(expected / (event_count - expected))
    log_mass, distance = event_count * math.log1p(-expected / event_count), abs(count - expected)
    side, two_sided, one_sided = math.copysign(1.0, count - expected), 0.0, 0.0
    for k in range(int(min(event_count, max(count, 2 * expected) + 40)) + 1):
        mass, excess = math.exp(log_mass), abs(k - expected) - distance
        weight = 1.0 if excess > 0 else 0.0
        if abs(excess) < 1e-9:
            weight = (1 + math.copysign(tie_shift, k - expected)) / 2
        one_sided += mass * weight if side * (k - expected) >= 0 else 0.0
        two_sided += mass * (1.0 if is_exact and excess > -1e-9 else weight)
        log_mass += log_odds + math.log(max(event_count - k, 1e-300) / (k + 1))
    return two_sided, one_sided
