"""A common scale for the scores of rare and common regressors, for a family-wise maximum.

The z of a rare regressor has heavy tails and would dominate the maximum. Each z is therefore
replaced by the root deviance of a difference of two Poisson counts with its skewness and kurtosis.
"""

import math

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit


@jit
def transform_to_deviance_root(z: FloatArray, cumulants: FloatArray) -> FloatArray:
    """Transform `z` (tests × draws), given each test's skewness and kurtosis in `cumulants`."""
    roots = np.empty(z.shape)
    for test in range(z.shape[0]):
        for draw in range(z.shape[1]):
            roots[test, draw] = compute_deviance_root(
                z[test, draw], cumulants[test, 0], cumulants[test, 1]
            )
    return roots


@jit
def compute_deviance_root(z: float, skewness: float, kurtosis: float) -> float:
    """Return the root of the deviance, or |z| if that is smaller."""
    magnitude, step = abs(z), math.sqrt(max(kurtosis, skewness**2))
    if not magnitude * step > 1e-3:
        return magnitude
    # The fractions of the events that move the score toward z, and away from it.
    aligned_fraction = (1 + math.copysign(1.0, z) * skewness / step) / 2
    opposed_fraction = 1 - aligned_fraction
    if aligned_fraction < 1e-9:
        return magnitude
    net = magnitude * step + aligned_fraction - opposed_fraction
    tilt = (net + math.sqrt(net**2 + 4 * aligned_fraction * opposed_fraction)) / (
        2 * aligned_fraction
    )
    deviance = 2 * (
        net * math.log(tilt) - aligned_fraction * (tilt - 1) - opposed_fraction * (1 / tilt - 1)
    )
    return min(magnitude, math.sqrt(max(deviance, 0.0)) / step)
