"""The robust noise model, on the log2 scale.

With R > 0 copies, a well's value is offset + slope·log2(R/2) + u + sigma·(2/R)^kappa·t4, where the
individual's error u is Normal(0, tau²). With R = 0 it is LOG2_FLOOR + t4. The t4 variable is
represented as a normal whose precision, the well's weight, is Gamma(2, 2).
"""

import math
from typing import NamedTuple

import numpy as np

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit, jit_inline
from cnvstat.methods.family.inheritance import COPIES, COPY_NUMBER_COUNT, States
from cnvstat.methods.family.metropolis import accept_proposal
from cnvstat.methods.family.paper_noise import MIN_LOG_LIKELIHOOD, compute_floored_exp

LOG2_FLOOR = -4.0
PARAMETERS = ("sigma", "tau", "kappa", "offset", "slope")
SIGMA, TAU, KAPPA, OFFSET, SLOPE = range(5)

_EXPECTED_LOG2_RATIO = np.log2(np.arange(COPY_NUMBER_COUNT).clip(1) / 2)
_SIGMA_SCALE, _TAU_SCALE = 0.5, 0.1
# Without a lower bound, integer-valued estimates would make sigma converge to 0.
_MIN_SIGMA = 0.01
_LOG_T4_PEAK, _LOG_NORMAL_PEAK = math.log(3 / 8), -math.log(2 * math.pi) / 2


class Assay(NamedTuple):
    """One marker's measurements and priors, and its noise parameters in one chain.

    Attributes:
        values: The log2 ratios of the wells of all markers.
        well_offsets: Individual j has `values[well_offsets[j] : well_offsets[j + 1]]`.
        is_replicated: Whether any individual has several wells. If not, tau is fixed at 0.
        parameters: The current values of `PARAMETERS`.
        step_sizes: The random-walk standard deviation of each parameter.
        weights: The precision weight of each well.
        errors: The error u of each individual.
    """

    values: FloatArray
    well_offsets: IntArray
    is_replicated: bool
    offset_sd: float
    slope_mean: float
    slope_sd: float
    parameters: FloatArray
    step_sizes: FloatArray
    weights: FloatArray
    errors: FloatArray


def to_log2_ratios(estimates: FloatArray) -> FloatArray:
    """Return max(log2(estimates / 2), LOG2_FLOOR)."""
    return np.log2(np.maximum(estimates / 2, 2**LOG2_FLOOR))


@jit
def compute_likelihoods_with_errors(assay: Assay, likelihood: FloatArray) -> None:
    """Write relative likelihoods to `likelihood`, of shape (individuals, copy numbers).

    They are conditional on the individuals' errors, with the wells' weights integrated out.
    """
    location, inverse_scale = (
        _compute_locations(assay.parameters),
        1 / _compute_scales(assay.parameters),
    )
    min_likelihood = math.exp(MIN_LOG_LIKELIHOOD)
    for individual in range(len(likelihood)):
        for copies in range(COPY_NUMBER_COUNT):
            likelihood[individual, copies] = 1
        for well in range(assay.well_offsets[individual], assay.well_offsets[individual + 1]):
            total = 0.0
            for copies in range(COPY_NUMBER_COUNT):
                error = assay.errors[individual] if copies else 0.0
                base = (
                    1
                    + ((assay.values[well] - location[copies] - error) * inverse_scale[copies]) ** 2
                    / 4
                )
                likelihood[individual, copies] *= inverse_scale[copies] / (
                    base * base * math.sqrt(base)
                )
                total += likelihood[individual, copies]
            for copies in range(COPY_NUMBER_COUNT):
                likelihood[individual, copies] *= 1 / total
        for copies in range(COPY_NUMBER_COUNT):
            likelihood[individual, copies] += min_likelihood


@jit
def compute_likelihoods_with_weights(assay: Assay, likelihood: FloatArray) -> None:
    """Write relative likelihoods to `likelihood`, of shape (individuals, copy numbers).

    They are conditional on the wells' weights, with the individuals' errors integrated out.
    """
    location, scale = _compute_locations(assay.parameters), _compute_scales(assay.parameters)
    log_scale, precision, tau = np.log(scale), 1 / scale**2, assay.parameters[TAU]
    log_densities, factors = np.empty(COPY_NUMBER_COUNT), np.ones(COPY_NUMBER_COUNT)
    for individual in range(len(likelihood)):
        well_count = assay.well_offsets[individual + 1] - assay.well_offsets[individual]
        weight, mean, sum_of_squares = _summarize_wells(assay, individual)
        # Every density is divided by the normal's constants, which are equal for all R > 0.
        log_densities[0] = well_count * (_LOG_T4_PEAK - _LOG_NORMAL_PEAK)
        for well in range(assay.well_offsets[individual], assay.well_offsets[individual + 1]):
            base = 1 + (assay.values[well] - LOG2_FLOOR) ** 2 / 4
            log_densities[0] -= math.log(base**5 * assay.weights[well]) / 2
        max_log_density = log_densities[0]
        for copies in range(1, COPY_NUMBER_COUNT):
            shrinkage = 1 / (1 + weight * tau**2 * precision[copies])
            distance = sum_of_squares + shrinkage * weight * (mean - location[copies]) ** 2
            log_densities[copies] = (
                -well_count * log_scale[copies] - distance * precision[copies] / 2
            )
            factors[copies] = math.sqrt(shrinkage)
            max_log_density = max(max_log_density, log_densities[copies])
        for copies in range(COPY_NUMBER_COUNT):
            likelihood[individual, copies] = factors[copies] * compute_floored_exp(
                log_densities[copies] - max_log_density
            )


@jit
def draw_weights(assay: Assay, states: States, rng: np.random.Generator) -> None:
    """Draw the wells' weights given the copy numbers and the individuals' errors."""
    location, scale = _compute_locations(assay.parameters), _compute_scales(assay.parameters)
    for individual in range(len(states)):
        copies = states[individual, COPIES]
        for well in range(assay.well_offsets[individual], assay.well_offsets[individual + 1]):
            # Gamma(2) is a sum of two exponentials; adding half a squared normal gives Gamma(2.5).
            gamma, rate = rng.standard_exponential() + rng.standard_exponential(), 2.0
            if copies:
                residual = assay.values[well] - location[copies] - assay.errors[individual]
                gamma += rng.standard_normal() ** 2 / 2
                rate += (residual / scale[copies]) ** 2 / 2
            assay.weights[well] = gamma / rate


@jit
def draw_parameters(
    assay: Assay, states: States, adaptation_rate: float, rng: np.random.Generator
) -> None:
    """Update the parameters given the copy numbers and weights, then the individuals' errors."""
    summaries = np.empty((3, len(states)))
    well_counts, sum_of_squares = np.zeros(COPY_NUMBER_COUNT), np.zeros(COPY_NUMBER_COUNT)
    for individual in range(len(states)):
        copies = states[individual, COPIES]
        weight, mean, within_squares = _summarize_wells(assay, individual)
        # Individuals with R = 0 get zero weight: their likelihood has no free parameter.
        summaries[0, individual], summaries[1, individual] = weight * (copies > 0), mean
        summaries[2, individual] = _EXPECTED_LOG2_RATIO[copies]
        well_counts[copies] += assay.well_offsets[individual + 1] - assay.well_offsets[individual]
        sum_of_squares[copies] += within_squares
    _draw_calibration(assay, states, summaries, rng)

    parameters, trial = assay.parameters, assay.parameters.copy()
    mean_log2_ratio = total_well_count = 0.0
    for copies in range(1, COPY_NUMBER_COUNT):
        mean_log2_ratio += well_counts[copies] * _EXPECTED_LOG2_RATIO[copies]
        total_well_count += well_counts[copies]
    mean_log2_ratio /= max(total_well_count, 1)
    current_density = _compute_log_posterior(
        parameters, states, summaries, well_counts, sum_of_squares
    )
    for parameter_index in (SIGMA, TAU, KAPPA, SIGMA, TAU):
        if parameter_index == TAU and not assay.is_replicated:
            continue
        step = assay.step_sizes[parameter_index] * rng.standard_normal()
        for k in range(parameters.size):
            trial[k] = parameters[k]
        if parameter_index == SIGMA:
            trial[SIGMA] *= math.exp(step)
        elif parameter_index == TAU:
            trial[TAU] = abs(parameters[TAU] + step)
        else:
            # Sigma changes with kappa, so that the scale at the mean log2(R/2) is constant.
            trial[KAPPA] += step
            trial[SIGMA] *= 2 ** (step * mean_log2_ratio)
        trial_density = _compute_log_posterior(
            trial, states, summaries, well_counts, sum_of_squares
        )
        if accept_proposal(
            trial_density - current_density,
            rng.random(),
            assay.step_sizes,
            parameter_index,
            adaptation_rate,
        ):
            parameters[SIGMA], parameters[TAU], parameters[KAPPA] = (
                trial[SIGMA],
                trial[TAU],
                trial[KAPPA],
            )
            current_density = trial_density

    location, scale, tau = (
        _compute_locations(parameters),
        _compute_scales(parameters),
        parameters[TAU],
    )
    for individual in range(len(states) if assay.is_replicated else 0):
        copies = states[individual, COPIES]
        shrinkage = 1 / (1 + summaries[0, individual] * (tau / scale[copies]) ** 2)
        expected = (1 - shrinkage) * (summaries[1, individual] - location[copies])
        assay.errors[individual] = expected + tau * math.sqrt(shrinkage) * rng.standard_normal()


@jit
def _draw_calibration(
    assay: Assay, states: States, summaries: FloatArray, rng: np.random.Generator
) -> None:
    """Draw the slope, then the offset, from their bivariate normal full conditional.

    `summaries` has shape (3, individuals): total weight, weighted mean and log2(R/2). In the names
    of the precision-weighted sums, l is log2(R/2) and x is the weighted mean.
    """
    scale, tau = _compute_scales(assay.parameters), assay.parameters[TAU]
    sum_1, sum_l, sum_ll = assay.offset_sd**-2, 0.0, assay.slope_sd**-2
    sum_x, sum_lx = 0.0, assay.slope_mean * sum_ll
    for individual in range(len(states)):
        weight, mean, log2_ratio = (
            summaries[0, individual],
            summaries[1, individual],
            summaries[2, individual],
        )
        precision = weight / (scale[states[individual, COPIES]] ** 2 + weight * tau**2)
        sum_1 += precision
        sum_l += precision * log2_ratio
        sum_ll += precision * log2_ratio**2
        sum_x += precision * mean
        sum_lx += precision * log2_ratio * mean
    precision = sum_ll - sum_l**2 / sum_1
    slope = (sum_lx - sum_l * sum_x / sum_1) / precision
    slope += rng.standard_normal() / math.sqrt(precision)
    offset = (sum_x - slope * sum_l) / sum_1 + rng.standard_normal() / math.sqrt(sum_1)
    assay.parameters[OFFSET], assay.parameters[SLOPE] = offset, slope


@jit
def _compute_log_posterior(
    parameters: FloatArray,
    states: States,
    summaries: FloatArray,
    well_counts: FloatArray,
    sum_of_squares: FloatArray,
) -> float:
    """Return the log density of (log sigma, tau, kappa), with the errors u integrated out.

    `summaries` is as in `_draw_calibration`. `well_counts` and `sum_of_squares` (within
    individuals) are indexed by copy number.
    """
    sigma, tau = parameters[SIGMA], parameters[TAU]
    if sigma < _MIN_SIGMA or not 0 <= parameters[KAPPA] <= 1:
        return -math.inf
    location, precision = _compute_locations(parameters), _compute_scales(parameters) ** -2
    deviance = (sigma / _SIGMA_SCALE) ** 2 + (tau / _TAU_SCALE) ** 2 - 2 * math.log(sigma)
    for copies in range(1, COPY_NUMBER_COUNT):
        deviance += sum_of_squares[copies] * precision[copies] - well_counts[copies] * math.log(
            precision[copies]
        )
    # One logarithm of a running product is much faster than one per individual.
    product = 1.0
    for individual in range(len(states)):
        copies = states[individual, COPIES]
        information = summaries[0, individual] * precision[copies]
        variance_ratio = 1 + information * tau**2
        deviance += (
            information * (summaries[1, individual] - location[copies]) ** 2 / variance_ratio
        )
        product *= variance_ratio
        if product > 1e200:
            deviance, product = deviance + math.log(product), 1.0
    return -float(deviance + math.log(product)) / 2


@jit_inline
def _summarize_wells(assay: Assay, individual: int) -> tuple[float, float, float]:
    """Return an individual's total weight, weighted mean and centred weighted sum of squares."""
    weight = total = sum_of_squares = 0.0
    for well in range(assay.well_offsets[individual], assay.well_offsets[individual + 1]):
        weight += assay.weights[well]
        total += assay.weights[well] * assay.values[well]
        sum_of_squares += assay.weights[well] * assay.values[well] ** 2
    mean = total / max(weight, 1e-300)
    return weight, mean, sum_of_squares - mean * total


@jit
def _compute_locations(parameters: FloatArray) -> FloatArray:
    """Return the location of a well's value, by copy number."""
    location = np.full(COPY_NUMBER_COUNT, LOG2_FLOOR)
    for copies in range(1, COPY_NUMBER_COUNT):
        location[copies] = parameters[OFFSET] + parameters[SLOPE] * _EXPECTED_LOG2_RATIO[copies]
    return location


@jit
def _compute_scales(parameters: FloatArray) -> FloatArray:
    """Return the scale of a well's value, by copy number."""
    scale = np.ones(COPY_NUMBER_COUNT)
    for copies in range(1, COPY_NUMBER_COUNT):
        scale[copies] = parameters[SIGMA] * 2 ** (-parameters[KAPPA] * _EXPECTED_LOG2_RATIO[copies])
    return scale
