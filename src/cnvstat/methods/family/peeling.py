"""Exact joint sampling of each family's genotypes by peeling, given only the measurements."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.pedigree import Pedigree
from cnvstat.jit import jit, jit_inline
from cnvstat.methods.family.inheritance import (
    ALLELE_COUNT,
    COPIES,
    EVENT,
    EVENT_COUNT,
    FIRST_ALLELE,
    GENOTYPE,
    GENOTYPE_AFTER_EVENT,
    GENOTYPE_COPIES,
    GENOTYPE_COUNT,
    GENOTYPE_INDEX,
    SECOND_ALLELE,
    States,
)

_GENOTYPE_PAIR_COUNT = GENOTYPE_COUNT * GENOTYPE_COUNT


class Matings(NamedTuple):
    """The matings of a pedigree, in breadth-first order.

    Attributes:
        father: The father's index, by mating.
        mother: The mother's index, by mating.
        link: The individual shared with the mating's predecessor in the traversal, or -1 for the
            root mating of a family.
        child_offsets: Mating m has `children[child_offsets[m] : child_offsets[m + 1]]`.
        is_founder: A mask over all individuals.
        singletons: The indices of the individuals in no mating.
    """

    father: IntArray
    mother: IntArray
    link: IntArray
    child_offsets: IntArray
    children: IntArray
    is_founder: BoolArray
    singletons: IntArray

    @classmethod
    def from_pedigree(cls, pedigree: Pedigree) -> "Matings":
        individual_count, mating = len(pedigree), pedigree.sibship
        children = np.flatnonzero(~pedigree.is_founder)
        first_children = children[np.unique(mating[children], return_index=True)[1]]
        # An extra node adjacent to one mating per family lets one traversal visit all families.
        roots = individual_count + np.unique(pedigree.family[first_children], return_index=True)[1]
        start = individual_count + first_children.size
        graph = pedigree.build_graph(np.column_stack([np.full(roots.size, start), roots]))
        traversal, predecessors = csgraph.breadth_first_order(graph, start, directed=False)
        order = (
            traversal[(traversal >= individual_count) & (traversal < start)].astype(np.int64)
            - individual_count
        )
        link = predecessors[individual_count + order].astype(np.int64)
        mating_rank = np.argsort(order)[mating[children]]
        return cls(
            pedigree.father[first_children[order]],
            pedigree.mother[first_children[order]],
            np.where(link == start, -1, link),
            np.searchsorted(np.sort(mating_rank), np.arange(order.size + 1)),
            children[np.argsort(mating_rank, kind="stable")],
            pedigree.is_founder,
            np.flatnonzero(pedigree.is_singleton),
        )


@jit
def draw_families(
    matings: Matings,
    likelihood: FloatArray,
    alleles: FloatArray,
    rates: FloatArray,
    states: States,
    rng: np.random.Generator,
) -> None:
    """Draw all genotypes, transmissions and events into `states`.

    Messages are propagated from the leaves to each root, and states are then drawn from the root
    to the leaves.

    Args:
        likelihood: The measurements' likelihood, of shape (individuals, copy numbers).
        alleles: The allele frequencies, of shape (4,).
        rates: The probabilities of no event, a gain and a loss.
    """
    prior, event_prior = np.empty(GENOTYPE_COUNT), np.empty(EVENT_COUNT)
    for g in range(GENOTYPE_COUNT):
        prior[g] = (
            alleles[FIRST_ALLELE[g]]
            * alleles[SECOND_ALLELE[g]]
            * (1 + (FIRST_ALLELE[g] != SECOND_ALLELE[g]))
        )
    for event in range(EVENT_COUNT):
        event_prior[event] = rates[(event + 1) // 2] / (1 + (event > 0))
    # belief[j, g] is proportional to the likelihood of the subtree at individual j given genotype
    # g, multiplied by the prior of g if j is a founder.
    belief = np.empty((len(states), GENOTYPE_COUNT))
    for individual in range(len(states)):
        for g in range(GENOTYPE_COUNT):
            prior_factor = prior[g] if matings.is_founder[individual] else 1.0
            belief[individual, g] = prior_factor * likelihood[individual, GENOTYPE_COPIES[g]]
    weights, child_likelihood = (
        np.empty(_GENOTYPE_PAIR_COUNT),
        np.empty((len(states), GENOTYPE_COUNT)),
    )
    allele_likelihood = np.empty((ALLELE_COUNT, GENOTYPE_COUNT))

    for mating in range(matings.link.size - 1, -1, -1):
        if matings.link[mating] >= 0:
            _compute_parent_weights(
                matings,
                mating,
                matings.link[mating],
                belief,
                event_prior,
                child_likelihood,
                allele_likelihood,
                weights,
            )
            _propagate_to_link(matings, mating, event_prior, weights, belief)

    for mating in range(matings.link.size):
        _compute_parent_weights(
            matings, mating, -1, belief, event_prior, child_likelihood, allele_likelihood, weights
        )
        father, mother = divmod(
            _draw_index(weights, _GENOTYPE_PAIR_COUNT, rng.random()), GENOTYPE_COUNT
        )
        _set_genotype(matings.father[mating], father, matings.is_founder, belief, states)
        _set_genotype(matings.mother[mating], mother, matings.is_founder, belief, states)
        for k in range(matings.child_offsets[mating], matings.child_offsets[mating + 1]):
            child = matings.children[k]
            for t in range(4):
                weights[t] = child_likelihood[child, _get_transmitted_genotype(father, mother, t)]
            actual = _draw_index(weights, 4, rng.random())
            for t in range(4):
                states[child, t] = GENOTYPE_COPIES[
                    _get_transmitted_genotype(father, mother, actual ^ t)
                ]
            inherited = _get_transmitted_genotype(father, mother, actual)
            for event in range(EVENT_COUNT):
                weights[event] = (
                    event_prior[event] * belief[child, GENOTYPE_AFTER_EVENT[inherited, event]]
                )
            event = _draw_index(weights, EVENT_COUNT, rng.random())
            states[child, EVENT] = event
            _set_genotype(
                child, GENOTYPE_AFTER_EVENT[inherited, event], matings.is_founder, belief, states
            )

    for individual in matings.singletons:
        for g in range(GENOTYPE_COUNT):
            weights[g] = belief[individual, g]
        _set_genotype(
            individual,
            _draw_index(weights, GENOTYPE_COUNT, rng.random()),
            matings.is_founder,
            belief,
            states,
        )


@jit
def _compute_parent_weights(
    matings: Matings,
    mating: int,
    excluded: int,
    belief: FloatArray,
    event_prior: FloatArray,
    child_likelihood: FloatArray,
    allele_likelihood: FloatArray,
    weights: FloatArray,
) -> None:
    """Write the unnormalised probability of each pair of parental genotypes to `weights`.

    Every member of the mating contributes, except the individual `excluded`. Each child's
    likelihood by inherited genotype is written to `child_likelihood`. `allele_likelihood` is a
    work buffer of shape (alleles, genotypes).
    """
    father, mother = matings.father[mating], matings.mother[mating]
    for g in range(GENOTYPE_COUNT):
        paternal_belief = 1.0 if father == excluded else belief[father, g]
        for h in range(GENOTYPE_COUNT):
            weights[g * GENOTYPE_COUNT + h] = paternal_belief * (
                1.0 if mother == excluded else belief[mother, h]
            )
    for k in range(matings.child_offsets[mating], matings.child_offsets[mating + 1]):
        child = matings.children[k]
        if child == excluded:
            continue
        for g in range(GENOTYPE_COUNT):
            total = 0.0
            for event in range(EVENT_COUNT):
                total += event_prior[event] * belief[child, GENOTYPE_AFTER_EVENT[g, event]]
            child_likelihood[child, g] = total
        for allele in range(ALLELE_COUNT):
            for h in range(GENOTYPE_COUNT):
                first, second = (
                    GENOTYPE_INDEX[allele, FIRST_ALLELE[h]],
                    GENOTYPE_INDEX[allele, SECOND_ALLELE[h]],
                )
                allele_likelihood[allele, h] = (
                    child_likelihood[child, first] + child_likelihood[child, second]
                )
        # Rescaling prevents underflow in a large sibship.
        scale = 1 / _sum_weights(weights, _GENOTYPE_PAIR_COUNT)
        for g in range(GENOTYPE_COUNT):
            for h in range(GENOTYPE_COUNT):
                weights[g * GENOTYPE_COUNT + h] *= scale * (
                    allele_likelihood[FIRST_ALLELE[g], h] + allele_likelihood[SECOND_ALLELE[g], h]
                )


@jit
def _propagate_to_link(
    matings: Matings, mating: int, event_prior: FloatArray, weights: FloatArray, belief: FloatArray
) -> None:
    """Multiply the link's belief by the message from the mating's other members, and normalise."""
    link, message = matings.link[mating], np.zeros(GENOTYPE_COUNT)
    for pair in range(_GENOTYPE_PAIR_COUNT):
        father, mother = divmod(pair, GENOTYPE_COUNT)
        if link == matings.father[mating] or link == matings.mother[mating]:
            message[father if link == matings.father[mating] else mother] += weights[pair]
            continue
        for t in range(4):
            for event in range(EVENT_COUNT):
                outcome = GENOTYPE_AFTER_EVENT[_get_transmitted_genotype(father, mother, t), event]
                message[outcome] += weights[pair] * event_prior[event]
    for g in range(GENOTYPE_COUNT):
        message[g] *= belief[link, g]
    total = _sum_weights(message, GENOTYPE_COUNT)
    for g in range(GENOTYPE_COUNT):
        belief[link, g] = message[g] / total


@jit_inline
def _set_genotype(
    individual: int, genotype: int, is_founder: BoolArray, belief: FloatArray, states: States
) -> None:
    """Store `genotype` in `states`, and set the belief to a point mass for the later matings."""
    for g in range(GENOTYPE_COUNT):
        belief[individual, g] = g == genotype
    states[individual, GENOTYPE] = genotype
    for column in range(0 if is_founder[individual] else COPIES, COPIES + 1):
        states[individual, column] = GENOTYPE_COPIES[genotype]


@jit
def _get_transmitted_genotype(father: int, mother: int, transmission: int) -> int:
    """Return the child's genotype. Bits 0 and 1 of `transmission` select the parents' alleles."""
    paternal = SECOND_ALLELE[father] if transmission & 1 else FIRST_ALLELE[father]
    maternal = SECOND_ALLELE[mother] if transmission & 2 else FIRST_ALLELE[mother]
    return int(GENOTYPE_INDEX[paternal, maternal])


@jit
def _draw_index(weights: FloatArray, count: int, uniform: float) -> int:
    """Draw an index below `count` with probability proportional to `weights`, by inversion."""
    remainder, last = uniform * _sum_weights(weights, count), 0
    for k in range(count):
        if weights[k] > 0:
            remainder, last = remainder - weights[k], k
            if remainder < 0:
                break
    return last


@jit
def _sum_weights(weights: FloatArray, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += weights[k]
    return total
