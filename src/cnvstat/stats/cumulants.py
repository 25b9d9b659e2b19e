"""Cumulants of a score S = Σ gᵢ eᵢ, in time proportional to the nonzero entries of g."""

import math
from typing import NamedTuple

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit
from cnvstat.stats.columns import RowIndices, SparseColumns

_PRODUCT_CHUNK_SIZE = 256


class TermCumulants(NamedTuple):
    """The second, third and fourth cumulants of the terms e.

    Attributes:
        by_sample: Shape (samples, 3); or (1, 3) if all terms have one distribution.
        totals: Their sums over all samples.
    """

    by_sample: FloatArray
    totals: FloatArray


@jit
def compute_centered_cumulants(
    terms: TermCumulants, carriers: RowIndices, g: FloatArray
) -> tuple[float, float, float]:
    """Return the cumulants of orders 2 to 4 of the score of g minus its weighted mean."""
    by_sample, totals = terms
    stride, center = np.uint32(by_sample.shape[0] > 1), 0.0
    for k in range(g.size):
        center += by_sample[carriers[k] * stride, 0] * g[k]
    center /= totals[0]
    second, third, fourth = totals[0] * center**2, -totals[1] * center**3, totals[2] * center**4
    for k in range(g.size):
        row, value = carriers[k] * stride, g[k] - center
        second += by_sample[row, 0] * (value**2 - center**2)
        third += by_sample[row, 1] * (value**3 + center**3)
        fourth += by_sample[row, 2] * (value**4 - center**4)
    return second, third, fourth


@jit
def compute_score_cumulants(
    terms: TermCumulants, columns: SparseColumns, scale: FloatArray
) -> FloatArray:
    """Return the third and fourth cumulants of each centered score × `scale`, (regressors, 2)."""
    starts, rows, values = columns
    cumulants = np.zeros((scale.size, 2))
    for column in range(scale.size if terms.totals[0] > 0 else 0):
        first, stop = starts[column], starts[column + 1]
        _, third, fourth = compute_centered_cumulants(terms, rows[first:stop], values[first:stop])
        cumulants[column, 0] = third * scale[column] ** 3
        cumulants[column, 1] = fourth * scale[column] ** 4
    return cumulants


@jit
def evaluate_bernoulli_cgf(g: FloatArray, mean: FloatArray, t: float) -> tuple[float, float, float]:
    """Return the cumulant generating function of Σ gᵢ (yᵢ - μᵢ) at `t`, and two derivatives.

    Each probability μ in `mean` must be positive. A `g` of length 1 applies to all terms.
    """
    value = slope = curvature = 0.0
    # log(1 - μ + μ exp(x)) is x + log(scale), and a product of scales saves logarithms.
    if g.size == 1:
        x = max(g[0] * t, -400.0)
        factor, expected = math.exp(-x), 0.0
        for first in range(0, mean.size, _PRODUCT_CHUNK_SIZE):
            product, stop = 1.0, min(first + _PRODUCT_CHUNK_SIZE, mean.size)
            for k in range(np.uint64(first), np.uint64(stop)):
                scale = mean[k] + (1 - mean[k]) * factor
                tilted = mean[k] / scale
                product, expected = product * scale, expected + mean[k]
                slope, curvature = slope + tilted - mean[k], curvature + tilted * (1 - tilted)
            if 1e-300 < product < 1e300:
                value += math.log(product)
                continue
            for k in range(first, stop):
                value += math.log(mean[k] + (1 - mean[k]) * factor)
        return value + x * mean.size - expected * g[0] * t, g[0] * slope, g[0] ** 2 * curvature
    previous, x, factor, product = 0.0, 0.0, 1.0, 1.0
    for k in range(g.size):
        if g[k] != previous:
            previous, x = g[k], max(g[k] * t, -400.0)
            factor = math.exp(-x)
        scale = mean[k] + (1 - mean[k]) * factor
        value += x - mean[k] * g[k] * t
        if not 1e-100 < (product := product * scale) < 1e100:
            value, product = value + math.log(product), 1.0
        tilted = mean[k] / scale
        slope += g[k] * (tilted - mean[k])
        curvature += g[k] ** 2 * tilted * (1 - tilted)
    return value + math.log(product), slope, curvature


@jit
def update_tilt(
    t: float, excess: float, curvature: float, low: float, high: float
) -> tuple[float, float, float]:
    """Take a Newton step toward the saddlepoint, within the bracket (`low`, `high`)."""
    low, high = (low, t) if excess > 0 else (t, high)
    step = min(t - excess / curvature, 4 * t)
    return (step if low < step < high else (low + high) / 2), low, high
