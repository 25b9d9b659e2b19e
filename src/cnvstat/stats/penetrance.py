"""The risk of carriers, from their relative risk and the prevalence in the population."""

from collections.abc import Callable

import numpy as np

from cnvstat.array_types import FloatArray

# The risk of carriers, given that of non-carriers and the ratio between the two groups.
RiskFunction = Callable[[FloatArray, FloatArray], FloatArray]

_BISECTION_COUNT = 60


def apply_odds_ratio(baseline: FloatArray, ratio: FloatArray) -> FloatArray:
    return 1 / (1 + (1 - baseline) / (baseline * ratio))


def apply_hazard_ratio(baseline: FloatArray, ratio: FloatArray) -> FloatArray:
    return -np.expm1(ratio * np.log1p(-baseline))


def compute_penetrance(
    apply_ratio: RiskFunction, ratio: FloatArray, frequency: FloatArray, prevalence: float
) -> FloatArray:
    """Return the risk of carriers at which carriers and non-carriers average to `prevalence`.

    Args:
        frequency: The fraction of carriers in the population.
    """
    low, high = np.zeros(ratio.size), np.ones(ratio.size)
    with np.errstate(divide="ignore"):
        for _ in range(_BISECTION_COUNT):
            baseline = (low + high) / 2
            risk = apply_ratio(baseline, ratio)
            is_high = frequency * risk + (1 - frequency) * baseline > prevalence
            low, high = np.where(is_high, low, baseline), np.where(is_high, baseline, high)
    return risk
