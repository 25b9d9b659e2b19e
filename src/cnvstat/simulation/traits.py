"""Traits drawn from a linear predictor."""

import numpy as np
from scipy.special import expit

from cnvstat.array_types import BoolArray, FloatArray


def compute_case_probabilities(log_odds: FloatArray, case_fraction: float) -> FloatArray:
    """Shift the log odds so that the expected fraction of cases is `case_fraction`."""
    low, high = -100.0, 100.0
    for _ in range(40):
        shift = (low + high) / 2
        low, high = (
            (low, shift) if expit(log_odds + shift).mean() > case_fraction else (shift, high)
        )
    return np.asarray(expit(log_odds + shift))


def draw_survival_times(
    rng: np.random.Generator, log_hazard: FloatArray, follow_up: FloatArray, event_fraction: float
) -> tuple[FloatArray, BoolArray]:
    """Return Weibull times with shape 1.5, censored at `follow_up`, and which are events."""
    onset = (rng.standard_exponential(log_hazard.size) / np.exp(log_hazard)) ** (1 / 1.5)
    onset /= np.quantile(onset / follow_up, event_fraction)
    return np.minimum(onset, follow_up), onset <= follow_up
