"""The paper's noise model: each well's estimate is Normal(copy number, sigma²)."""

import math

import numpy as np

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit
from cnvstat.methods.family.inheritance import COPIES, COPY_NUMBER_COUNT, States

# Every copy number has a positive likelihood, so that every family has a feasible state.
MIN_LOG_LIKELIHOOD = -60.0
_GAMMA_PRIOR = 0.01


@jit
def compute_paper_likelihoods(
    values: FloatArray, well_offsets: IntArray, sigma: float, likelihood: FloatArray
) -> None:
    """Write relative likelihoods to `likelihood`, of shape (individuals, copy numbers).

    The estimates of individual j are `values[well_offsets[j] : well_offsets[j + 1]]`.
    """
    for individual in range(len(likelihood)):
        well_count, total = well_offsets[individual + 1] - well_offsets[individual], 0.0
        for well in range(well_offsets[individual], well_offsets[individual + 1]):
            total += values[well]
        mean = total / max(well_count, 1)
        nearest = min(math.floor(mean + 0.5), COPY_NUMBER_COUNT - 1)
        for copies in range(COPY_NUMBER_COUNT):
            excess = (mean - copies) ** 2 - (mean - nearest) ** 2
            likelihood[individual, copies] = compute_floored_exp(
                -well_count * excess / (2 * sigma**2)
            )


@jit
def draw_paper_sigma(
    values: FloatArray, well_offsets: IntArray, states: States, rng: np.random.Generator
) -> float:
    """Draw sigma given the copy numbers, under a Gamma(0.01, 0.01) prior on 1 / sigma²."""
    sum_of_squares = 0.0
    for individual in range(len(states)):
        for well in range(well_offsets[individual], well_offsets[individual + 1]):
            sum_of_squares += (values[well] - states[individual, COPIES]) ** 2
    shape = _GAMMA_PRIOR + (well_offsets[-1] - well_offsets[0]) / 2
    return math.sqrt((_GAMMA_PRIOR + sum_of_squares / 2) / rng.standard_gamma(shape))


@jit
def compute_floored_exp(log_likelihood: float) -> float:
    """Return exp(max(log_likelihood, MIN_LOG_LIKELIHOOD))."""
    if log_likelihood < MIN_LOG_LIKELIHOOD:
        return math.exp(MIN_LOG_LIKELIHOOD)
    return math.exp(log_likelihood)
