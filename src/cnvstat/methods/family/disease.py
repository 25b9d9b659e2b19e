"""The likelihood of the disease statuses, and the Metropolis updates that depend on it."""

import math
from typing import NamedTuple

import numpy as np

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.jit import jit
from cnvstat.methods.family.inheritance import COPIES, STATE_COLUMN_COUNT, States
from cnvstat.methods.family.metropolis import accept_proposal

# A group's likelihood type: conditional on the number affected, marginal over a shared random
# effect, or logistic for a singleton.
CONDITIONAL, SHARED_EFFECT, SINGLETON = range(3)

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(32)
_NODE_WEIGHTS /= _NODE_WEIGHTS.sum()
# Updating an effect costs much less than peeling, and repeated updates reduce the sweeps needed.
_UPDATES_PER_EFFECT = 4


class StatusGroups(NamedTuple):
    """Disease statuses in independent groups, sorted by family.

    A row is an individual or a pseudo-sibling. The model's coefficients are, in order: one effect
    per term, one per row of `adjustments`, and the standard deviation of the shared effect.

    Attributes:
        group_offsets: Family f has the groups `group_offsets[f]` to `group_offsets[f + 1] - 1`.
        row_offsets: Group g has the rows `row_offsets[g]` to `row_offsets[g + 1] - 1`.
        likelihood_type: CONDITIONAL, SHARED_EFFECT or SINGLETON, by group.
        individual: The pedigree index, by row.
        transmission: The state column with the inherited copy number, by row.
        codes: One marker's exposure, indexed by [term, inherited copy number, copy number].
        max_exposure: The upper bound on a row's exposure, which is summed over markers.
        adjustments: The intercepts, then the covariates, of shape (adjustments, rows).
        prior_sd: The standard deviation of each coefficient's normal prior.
    """

    group_offsets: IntArray
    row_offsets: IntArray
    likelihood_type: IntArray
    individual: IntArray
    transmission: IntArray
    is_affected: BoolArray
    codes: IntArray
    max_exposure: int
    adjustments: FloatArray
    intercept_count: int
    prior_sd: FloatArray
    has_shared_effect: bool


class DiseaseState(NamedTuple):
    """The disease model's parameters in one chain, and the values cached from them.

    Attributes:
        coefficients: In the order that `StatusGroups` describes.
        step_sizes: The random-walk standard deviation of each coefficient.
        exposure_sums: The exposure codes summed over markers, of shape (terms, rows).
        log_odds: The linear predictor, by row.
        log_likelihood: The log likelihood, by group.
    """

    coefficients: FloatArray
    step_sizes: FloatArray
    exposure_sums: IntArray
    log_odds: FloatArray
    log_likelihood: FloatArray


def initialize_disease_state(groups: StatusGroups, rng: np.random.Generator) -> DiseaseState:
    """Return an initial state with coefficients near 0 and no exposed individual."""
    term_count, row_count = len(groups.codes), groups.individual.size
    coefficients = rng.normal(0, 0.3, groups.prior_sd.size)
    coefficients[-1] = rng.uniform(0.5, 1.5)
    disease = DiseaseState(
        coefficients,
        np.full(coefficients.size, 0.5),
        np.zeros((term_count, row_count), dtype=np.int64),
        np.full(row_count, np.nan),
        np.zeros(groups.likelihood_type.size),
    )
    log_odds = (coefficients[term_count:-1, None] * groups.adjustments).sum(axis=0)
    _compute_log_ratio(
        groups,
        disease,
        0,
        groups.likelihood_type.size,
        log_odds,
        coefficients[-1],
        disease.log_likelihood,
    )
    return disease._replace(log_odds=log_odds)


@jit
def accept_families(
    groups: StatusGroups,
    disease: DiseaseState,
    family_offsets: IntArray,
    proposed: States,
    states: States,
    rng: np.random.Generator,
) -> None:
    """Copy each family's `proposed` states to `states` with probability min(1, L'/L).

    L is the family's disease likelihood. The proposal is the exact posterior given the
    measurements, so all other factors of the Metropolis-Hastings ratio cancel.
    """
    trial_log_odds, changes = disease.log_odds.copy(), np.empty_like(disease.exposure_sums)
    trial_log_likelihood = np.empty(groups.likelihood_type.size)
    for family in range(family_offsets.size - 1):
        start, stop = groups.group_offsets[family], groups.group_offsets[family + 1]
        has_changed = False
        for row in range(groups.row_offsets[start], groups.row_offsets[stop]):
            individual, column = groups.individual[row], groups.transmission[row]
            for term in range(len(groups.codes)):
                new = groups.codes[term, proposed[individual, column], proposed[individual, COPIES]]
                old = groups.codes[term, states[individual, column], states[individual, COPIES]]
                changes[term, row] = new - old
                if new != old:
                    has_changed, before = True, disease.exposure_sums[term, row]
                    shift = min(before + new - old, groups.max_exposure) - min(
                        before, groups.max_exposure
                    )
                    trial_log_odds[row] += disease.coefficients[term] * shift
        if has_changed:
            log_ratio = _compute_log_ratio(
                groups,
                disease,
                start,
                stop,
                trial_log_odds,
                disease.coefficients[-1],
                trial_log_likelihood,
            )
            if not math.log(rng.random()) < log_ratio:
                continue
            _store_proposal(groups, disease, start, stop, trial_log_odds, trial_log_likelihood)
            for term in range(len(groups.codes)):
                for row in range(groups.row_offsets[start], groups.row_offsets[stop]):
                    disease.exposure_sums[term, row] += changes[term, row]
        for individual in range(family_offsets[family], family_offsets[family + 1]):
            for column in range(STATE_COLUMN_COUNT):
                states[individual, column] = proposed[individual, column]


@jit
def draw_coefficients(
    groups: StatusGroups, disease: DiseaseState, adaptation_rate: float, rng: np.random.Generator
) -> None:
    """Update each coefficient by random-walk Metropolis."""
    term_count, sd_index, group_count = (
        len(groups.codes),
        disease.coefficients.size - 1,
        groups.likelihood_type.size,
    )
    trial_log_odds, trial_log_likelihood = np.empty_like(disease.log_odds), np.empty(group_count)
    coefficients, deltas = disease.coefficients, np.empty(disease.coefficients.size)
    for update in range(
        term_count * _UPDATES_PER_EFFECT + sd_index - term_count + groups.has_shared_effect
    ):
        is_effect = update < term_count * _UPDATES_PER_EFFECT
        parameter_index = (
            update % term_count if is_effect else update - term_count * (_UPDATES_PER_EFFECT - 1)
        )
        deltas[:] = 0
        deltas[parameter_index] = step = disease.step_sizes[parameter_index] * rng.standard_normal()
        for row in range(trial_log_odds.size):
            exposure = (
                min(disease.exposure_sums[parameter_index, row], groups.max_exposure)
                if is_effect
                else 0
            )
            trial_log_odds[row] = disease.log_odds[row] + step * exposure
            # The intercepts compensate for the step. Otherwise a common variant mixes poorly.
            for k in range(term_count, term_count + groups.intercept_count):
                deltas[k] -= step * exposure / trial_log_odds.size
        if parameter_index == sd_index:
            deltas[sd_index] = abs(coefficients[sd_index] + step) - coefficients[sd_index]
        for k in range(term_count, sd_index):
            for row in range(trial_log_odds.size if deltas[k] else 0):
                trial_log_odds[row] += deltas[k] * groups.adjustments[k - term_count, row]
        log_ratio = _compute_log_ratio(
            groups,
            disease,
            0,
            group_count,
            trial_log_odds,
            coefficients[sd_index] + deltas[sd_index],
            trial_log_likelihood,
        )
        for k in range(coefficients.size):
            log_ratio -= deltas[k] * (coefficients[k] + deltas[k] / 2) / groups.prior_sd[k] ** 2
        if accept_proposal(
            log_ratio, rng.random(), disease.step_sizes, parameter_index, adaptation_rate
        ):
            _store_proposal(groups, disease, 0, group_count, trial_log_odds, trial_log_likelihood)
            for k in range(coefficients.size):
                coefficients[k] += deltas[k]


@jit
def count_informative_groups(groups: StatusGroups, disease: DiseaseState, term: int) -> int:
    """Count the groups whose likelihood depends on a term's effect."""
    count = 0
    for group in range(groups.likelihood_type.size):
        start, stop = groups.row_offsets[group], groups.row_offsets[group + 1]
        reference_exposure = min(disease.exposure_sums[term, start], groups.max_exposure) * (
            groups.likelihood_type[group] == CONDITIONAL
        )
        for row in range(start, stop):
            if min(disease.exposure_sums[term, row], groups.max_exposure) != reference_exposure:
                count += 1
                break
    return count


@jit
def _compute_log_ratio(
    groups: StatusGroups,
    disease: DiseaseState,
    start: int,
    stop: int,
    trial_log_odds: FloatArray,
    sd: float,
    trial_log_likelihood: FloatArray,
) -> float:
    """Return the change in log likelihood of groups `start` to `stop - 1` under a proposal.

    The proposal has the log odds `trial_log_odds` and the shared effect's standard deviation `sd`.
    Each group's new log likelihood is written to `trial_log_likelihood`.
    """
    factors = np.exp(sd * _NODES[: _NODES.size * groups.has_shared_effect])
    buffer = np.empty(_NODES.size + groups.row_offsets[stop] - groups.row_offsets[start])
    log_ratio = 0.0
    for group in range(start, stop):
        first, end, likelihood_type = (
            groups.row_offsets[group],
            groups.row_offsets[group + 1],
            groups.likelihood_type[group],
        )
        is_unchanged = likelihood_type != SHARED_EFFECT or sd == disease.coefficients[-1]
        for row in range(first, end):
            is_unchanged &= trial_log_odds[row] == disease.log_odds[row]
        if is_unchanged:
            trial_log_likelihood[group] = disease.log_likelihood[group]
        elif likelihood_type == CONDITIONAL:
            trial_log_likelihood[group] = _compute_conditional_likelihood(
                trial_log_odds, groups.is_affected, first, end, buffer
            )
        elif likelihood_type == SHARED_EFFECT:
            trial_log_likelihood[group] = _compute_marginal_likelihood(
                trial_log_odds, groups.is_affected, first, end, factors, buffer
            )
        else:
            odds_against = math.exp(
                -trial_log_odds[first] if groups.is_affected[first] else trial_log_odds[first]
            )
            trial_log_likelihood[group] = -math.log(1 + odds_against)
        log_ratio += trial_log_likelihood[group] - disease.log_likelihood[group]
    return log_ratio


@jit
def _compute_conditional_likelihood(
    log_odds: FloatArray, is_affected: BoolArray, first: int, end: int, sums: FloatArray
) -> float:
    """Return the log likelihood of rows `first` to `end - 1`, given their case count k.

    This is the product of the cases' odds, divided by the sum of that product over all subsets
    of k rows (an elementary symmetric polynomial, computed by recursion in the buffer `sums`).
    """
    case_count, total = 0, 0.0
    for row in range(first, end):
        case_count += is_affected[row]
        total += is_affected[row] * log_odds[row]
    for size in range(case_count + 1):
        sums[size] = size == 0
    for row in range(first, end):
        # The odds are scaled so that the cases' product is 1.
        odds = math.exp(log_odds[row] - total / case_count)
        for size in range(case_count, 0, -1):
            sums[size] += odds * sums[size - 1]
    return -math.log(sums[case_count])


@jit
def _compute_marginal_likelihood(
    log_odds: FloatArray,
    is_affected: BoolArray,
    first: int,
    end: int,
    factors: FloatArray,
    products: FloatArray,
) -> float:
    """Return the log likelihood of rows `first` to `end - 1`, marginal over the shared effect.

    The integral is by Gauss-Hermite quadrature; `factors` is exp(sd · node) for each node.
    """
    for node in range(_NODES.size):
        products[node] = _NODE_WEIGHTS[node]
    for row in range(first, end):
        odds, is_case = math.exp(log_odds[row]), is_affected[row]
        for node in range(_NODES.size):
            node_odds = odds * factors[node]
            products[node] *= (node_odds if is_case else 1.0) / (1 + node_odds)
    total = 0.0
    for node in range(_NODES.size):
        total += products[node]
    return math.log(total)


@jit
def _store_proposal(
    groups: StatusGroups,
    disease: DiseaseState,
    start: int,
    stop: int,
    trial_log_odds: FloatArray,
    trial_log_likelihood: FloatArray,
) -> None:
    """Store the accepted proposal's values for groups `start` to `stop - 1`."""
    for group in range(start, stop):
        disease.log_likelihood[group] = trial_log_likelihood[group]
    for row in range(groups.row_offsets[start], groups.row_offsets[stop]):
        disease.log_odds[row] = trial_log_odds[row]
