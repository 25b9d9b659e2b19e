"""Profile-likelihood intervals around Firth's estimates.

With few carriers the penalized likelihood is far from normal: with 1% cases, the Wald interval
for one carrier who is a control lies entirely above an odds ratio of 1. Here the carriers'
likelihood is exact, and the remaining variance of the estimate enters as one normal term.
"""

import math

import numpy as np
from scipy.special import ndtri

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit

Z_95 = float(ndtri(0.975))


@jit
def compute_firth_limits(
    odds: FloatArray, g: FloatArray, beta: float, se: float
) -> tuple[float, float]:
    """Return the 95% limits of Firth's estimate `beta`, given the carriers' fitted `odds`."""
    return (
        beta + _find_limit_distance(odds, g, se, -1.0),
        beta + _find_limit_distance(odds, g, se, 1.0),
    )


@jit
def _find_limit_distance(odds: FloatArray, g: FloatArray, se: float, side: float) -> float:
    """Return the signed distance to the limit on `side` (±1), by Newton steps on the deviance."""
    initial_loss, initial_slope, information = _compute_loss(odds, g, 0.0)
    residual_variance = max(se**2 - 1 / information, 0.0)
    change = side * Z_95 / (information * se)
    for _ in range(50):
        loss, slope, information = _compute_loss(odds, g, change)
        slope -= initial_slope
        deviance = 2 * (loss - initial_loss - initial_slope * change) + residual_variance * slope**2
        if deviance <= 0 or side * slope <= 0:
            change *= 2  # The point lies between two local maxima.
            continue
        root = math.sqrt(deviance)
        step = (Z_95 - root) * root / (slope * (1 + residual_variance * information))
        step = min(max(step / change, -0.5), 1.0) * change
        if abs(step) < 1e-2 * se:
            return change + step + residual_variance * (slope + information * step)
        change += step
    return side * np.inf


@jit
def _compute_loss(odds: FloatArray, g: FloatArray, change: float) -> tuple[float, float, float]:
    """Return the negative penalized log-likelihood up to a linear term, its slope, and Σg²w."""
    logs = first = second = third = last = 0.0
    product = factor = 1.0
    for k in range(g.size):
        # Reuse the exponential for repeated values, and take one logarithm per product.
        if g[k] != last:
            last, factor = g[k], math.exp(min(g[k] * change, 100.0))
        if product > 1e100:
            logs, product = logs + math.log(product), 1.0
        shifted_odds = odds[k] * factor
        product *= 1 + shifted_odds
        control_probability = 1 / (1 + shifted_odds)
        term = g[k] * shifted_odds * control_probability
        first, second = first + term, second + term * g[k] * control_probability
        third += term * g[k] ** 2 * control_probability * (2 * control_probability - 1)
    return logs + math.log(product) - math.log(second) / 2, first - third / second / 2, second
