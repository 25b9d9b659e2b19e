"""The profile likelihood of a common regressor, with the samples grouped by its value.

Each group is one binomial count with the variance and skewness of its samples' sum. The intercept
is the only nuisance parameter, so an evaluation takes time proportional to the number of groups.
"""

import math

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit

_BIN_COUNT = 64


@jit
def group_by_value(
    g: FloatArray, mean: FloatArray, total_second: float, total_third: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each group's value, probability and size.

    Args:
        mean: The probabilities of the carriers, whose values are `g`.
        total_second: The sum of all samples' variances, including the non-carriers'.
        total_third: The sum of their third cumulants.
    """
    low = high = 0.0
    for value in g:
        low, high = min(low, value), max(high, value)
    # Per bin: Σw, Σwg and Σwμ. The last bin has the non-carriers.
    sums, scale = np.zeros((_BIN_COUNT + 2, 3)), _BIN_COUNT / (high - low)
    for k in range(g.size):
        index, weight = int((g[k] - low) * scale + 0.5), mean[k] * (1 - mean[k])
        sums[index, 0] += weight
        sums[index, 1] += weight * g[k]
        sums[index, 2] += weight * mean[k]
    sums[-1, 0] = total_second - sums[:, 0].sum()
    sums[-1, 2] = (total_second - total_third) / 2 - sums[:, 2].sum()
    sums = sums[sums[:, 0] > 1e-10 * total_second]
    probability = np.minimum(np.maximum(sums[:, 2] / sums[:, 0], 1e-12), 1 - 1e-12)
    return sums[:, 1] / sums[:, 0], probability, sums[:, 0] / (probability * (1 - probability))


@jit
def evaluate_profile(
    g: FloatArray, mean: FloatArray, sizes: FloatArray, t: float
) -> tuple[float, float, float, float]:
    """Minimize the groups' cumulant generating function at log odds changes α + `g` × `t` over α.

    Returns:
        The minimum, its first two derivatives in `t`, and α.
    """
    low = high = -g[0] * t
    total = center = 0.0
    for k in range(g.size):
        low, high = min(low, -g[k] * t), max(high, -g[k] * t)
        total += sizes[k] * mean[k] * (1 - mean[k])
        center += sizes[k] * mean[k] * (1 - mean[k]) * g[k]
    intercept = -t * center / total
    for _ in range(100):
        value = excess = slope = zeroth = first = second = 0.0
        for k in range(g.size):
            x = intercept + g[k] * t
            scale = mean[k] + (1 - mean[k]) * math.exp(min(-x, 400.0))
            tilted = mean[k] / scale
            value += sizes[k] * (max(x, -400.0) + math.log(scale) - mean[k] * x)
            change, weight = sizes[k] * (tilted - mean[k]), sizes[k] * tilted * (1 - tilted)
            excess, slope = excess + change, slope + change * g[k]
            zeroth, first = zeroth + weight, first + weight * g[k]
            second += weight * g[k] ** 2
        if abs(excess) < 1e-9 * zeroth or high - low < 1e-12:
            break
        low, high = (low, intercept) if excess > 0 else (intercept, high)
        step = intercept - excess / zeroth
        intercept = step if low <= step <= high else (low + high) / 2
    return value, slope - excess * first / zeroth, second - first**2 / zeroth, intercept
