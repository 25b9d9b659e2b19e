"""The state of one Markov chain, and the sweep that updates all of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.jit import jit
from cnvstat.methods.family.disease import (
    DiseaseState,
    StatusGroups,
    accept_families,
    count_informative_groups,
    draw_coefficients,
    initialize_disease_state,
)
from cnvstat.methods.family.inheritance import (
    COPIES,
    COPY_NUMBER_COUNT,
    INHERITED,
    STATE_COLUMN_COUNT,
    States,
    draw_frequencies,
    draw_rates,
)
from cnvstat.methods.family.paper_noise import compute_paper_likelihoods, draw_paper_sigma
from cnvstat.methods.family.peeling import Matings, draw_families
from cnvstat.methods.family.robust_noise import (
    PARAMETERS,
    SIGMA,
    Assay,
    compute_likelihoods_with_errors,
    compute_likelihoods_with_weights,
    draw_parameters,
    draw_weights,
)

# A marker's parameters, in the order of `Chain.parameters`.
MARKER_PARAMETERS = (
    *PARAMETERS,
    *(f"allele_{copies}" for copies in range(4)),
    *("no_event", "gain_rate", "loss_rate"),
)
_ALLELE_OFFSET, _RATE_OFFSET = len(PARAMETERS), len(PARAMETERS) + 4
# `StateCounts` has a row per individual, and a column per copy number followed by these three.
GAIN, LOSS, INHERITED_VARIANT = range(COPY_NUMBER_COUNT, COPY_NUMBER_COUNT + 3)
StateCounts = NDArray[np.int32]


class ModelData(NamedTuple):
    """The data and model structure that all chains of a fit share.

    Attributes:
        family_offsets: Family f has individuals `family_offsets[f]` to `family_offsets[f + 1] - 1`.
        values: The wells' values on the noise model's scale, sorted by marker and individual.
        well_offsets: The index of each individual's first well, of shape
            (markers, individuals + 1).
        is_replicated: Whether any individual has several wells, by marker.
        calibration_priors: The offset's prior SD and the slope's prior mean and SD, by marker.
    """

    family_offsets: IntArray
    matings: Matings
    groups: StatusGroups
    values: FloatArray
    well_offsets: IntArray
    is_replicated: BoolArray
    calibration_priors: FloatArray
    is_robust: bool
    learn_alleles: bool
    learn_rates: bool


class Chain(NamedTuple):
    """The state of one chain. The first axis is the marker, except in `disease` and `weights`."""

    disease: DiseaseState
    states: States
    parameters: FloatArray
    step_sizes: FloatArray
    errors: FloatArray
    weights: FloatArray


def initialize_chain(model: ModelData, parameters: FloatArray, rng: np.random.Generator) -> Chain:
    """Return a chain with two copies in all individuals and jittered noise `parameters`."""
    marker_count, individual_count = len(parameters), model.matings.is_founder.size
    parameters = parameters.copy()
    parameters[:, :_ALLELE_OFFSET] *= rng.lognormal(
        0, [0.3, 0.3, 0.2, 0.1, 0.03], (marker_count, _ALLELE_OFFSET)
    )
    return Chain(
        initialize_disease_state(model.groups, rng),
        np.full((marker_count, individual_count, STATE_COLUMN_COUNT), 2, dtype=np.int8),
        parameters,
        np.full((marker_count, _ALLELE_OFFSET), 0.1),
        np.zeros((marker_count, individual_count)),
        np.ones(model.values.size),
    )


@jit
def run_sweeps(
    model: ModelData,
    chain: Chain,
    is_warm_up: bool,
    draws: FloatArray,
    state_counts: StateCounts,
    rng: np.random.Generator,
) -> None:
    """Run one sweep per row of `draws`, and add the first marker's states to `state_counts`.

    Each row of `draws` receives the coefficients, each term's count of informative groups, and the
    first marker's `MARKER_PARAMETERS`. Step sizes adapt only if `is_warm_up`.
    """
    groups, disease = model.groups, chain.disease
    likelihood = np.empty((len(state_counts), COPY_NUMBER_COUNT))
    proposed = np.zeros((len(state_counts), STATE_COLUMN_COUNT), dtype=np.int8)
    for sweep in range(len(draws)):
        adaptation_rate = is_warm_up / np.sqrt(1 + sweep / 2)
        for marker in range(len(chain.states)):
            states, parameters = chain.states[marker], chain.parameters[marker]
            alleles, rates = parameters[_ALLELE_OFFSET:_RATE_OFFSET], parameters[_RATE_OFFSET:]
            assay = Assay(
                model.values,
                model.well_offsets[marker],
                model.is_replicated[marker],
                model.calibration_priors[marker, 0],
                model.calibration_priors[marker, 1],
                model.calibration_priors[marker, 2],
                parameters[:_ALLELE_OFFSET],
                chain.step_sizes[marker],
                chain.weights,
                chain.errors[marker],
            )
            # The two forms of the robust likelihood alternate. Conditioning on the errors mixes
            # poorly when they are large, and conditioning on the weights mixes poorly at outliers.
            condition_on_errors = sweep % 2 == 0
            if not model.is_robust:
                compute_paper_likelihoods(
                    assay.values, assay.well_offsets, parameters[SIGMA], likelihood
                )
            elif condition_on_errors:
                compute_likelihoods_with_errors(assay, likelihood)
            else:
                compute_likelihoods_with_weights(assay, likelihood)
            draw_families(model.matings, likelihood, alleles, rates, proposed, rng)
            accept_families(groups, disease, model.family_offsets, proposed, states, rng)
            if model.learn_alleles:
                draw_frequencies(states, model.matings.is_founder, alleles, rng)
            if model.learn_rates:
                draw_rates(states, model.matings.is_founder, rates, rng)
            if not model.is_robust:
                parameters[SIGMA] = draw_paper_sigma(assay.values, assay.well_offsets, states, rng)
                continue
            if condition_on_errors:
                draw_weights(assay, states, rng)
            draw_parameters(assay, states, adaptation_rate, rng)
            if condition_on_errors:
                draw_weights(assay, states, rng)
        draw_coefficients(groups, disease, adaptation_rate, rng)
        _record_draw(groups, chain, draws[sweep], state_counts)


@jit
def _record_draw(
    groups: StatusGroups, chain: Chain, draw: FloatArray, state_counts: StateCounts
) -> None:
    coefficient_count, term_count = chain.disease.coefficients.size, len(groups.codes)
    for k in range(coefficient_count):
        draw[k] = chain.disease.coefficients[k]
    for term in range(term_count):
        draw[coefficient_count + term] = count_informative_groups(groups, chain.disease, term)
    for k in range(chain.parameters.shape[1]):
        draw[coefficient_count + term_count + k] = chain.parameters[0, k]
    for individual in range(len(state_counts)):
        copies, inherited = (
            chain.states[0, individual, COPIES],
            chain.states[0, individual, INHERITED],
        )
        state_counts[individual, copies] += 1
        state_counts[individual, GAIN] += copies > inherited
        state_counts[individual, LOSS] += copies < inherited
        state_counts[individual, INHERITED_VARIANT] += inherited != 2
