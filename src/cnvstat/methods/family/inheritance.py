"""Alleles, genotypes and de novo events, and the Gibbs updates of their frequencies."""

import numpy as np
from numpy.typing import NDArray

from cnvstat.array_types import BoolArray, FloatArray
from cnvstat.jit import jit

# An allele is the copy number of one chromosome (0 to 3), so an individual has 0 to 6 copies.
ALLELE_COUNT, COPY_NUMBER_COUNT = 4, 7
# Genotypes are in order of decreasing frequency, which shortens the linear search of a draw.
FIRST_ALLELE, SECOND_ALLELE = np.array(
    [(1, 1), (0, 1), (1, 2), (0, 2), (0, 0), (2, 2), (1, 3), (0, 3), (2, 3), (3, 3)]
).T.copy()
GENOTYPE_COUNT = FIRST_ALLELE.size
GENOTYPE_COPIES = FIRST_ALLELE + SECOND_ALLELE
GENOTYPE_INDEX = np.empty((ALLELE_COUNT, ALLELE_COUNT), dtype=np.int64)
GENOTYPE_INDEX[FIRST_ALLELE, SECOND_ALLELE] = GENOTYPE_INDEX[SECOND_ALLELE, FIRST_ALLELE] = (
    np.arange(GENOTYPE_COUNT)
)

# Event 0 is no event, 1 and 2 are a gain on either chromosome, and 3 and 4 are a loss.
EVENT_COUNT = 5

ALLELE_PRIOR = np.array([0.1, 10, 0.1, 0.02])
POISSON_ALLELES = np.array([6, 6, 3, 1]) / 16
# The Dirichlet prior of (no event, gain, loss). Each rate is Beta(1, 199), whose mean is the
# paper's 0.005.
RATE_PRIOR = np.array([198.0, 1, 1])

# One marker's states, of shape (individuals, STATE_COLUMN_COUNT). Columns 0 to 3 contain the
# inherited copy number under the four possible transmissions, the actual one first. For a founder
# they equal the COPIES column.
States = NDArray[np.int8]
INHERITED, COPIES, GENOTYPE, EVENT, STATE_COLUMN_COUNT = 0, 4, 5, 6, 7


def _apply_event(allele: int, other: int, change: int) -> int:
    """Return the genotype index after adding `change` (±1) to `allele`.

    If the result is outside 0 to 3, the change applies to `other`, or else has no effect.
    """
    outcomes = [(allele + change, other), (allele, other + change), (allele, other)]
    return next(int(GENOTYPE_INDEX[o]) for o in outcomes if min(o) >= 0 and max(o) < ALLELE_COUNT)


GENOTYPE_AFTER_EVENT = np.array(
    [
        [
            GENOTYPE_INDEX[a, b],
            *(_apply_event(*pair, change) for change in (1, -1) for pair in ((a, b), (b, a))),
        ]
        for a, b in zip(FIRST_ALLELE, SECOND_ALLELE, strict=True)
    ]
)


@jit
def draw_frequencies(
    states: States, is_founder: BoolArray, alleles: FloatArray, rng: np.random.Generator
) -> None:
    """Draw the allele frequencies into `alleles`, given the founders' genotypes."""
    for allele in range(ALLELE_COUNT):
        alleles[allele] = ALLELE_PRIOR[allele]
    for individual in range(is_founder.size):
        if is_founder[individual]:
            alleles[FIRST_ALLELE[states[individual, GENOTYPE]]] += 1
            alleles[SECOND_ALLELE[states[individual, GENOTYPE]]] += 1
    _draw_dirichlet(alleles, rng)


@jit
def draw_rates(
    states: States, is_founder: BoolArray, rates: FloatArray, rng: np.random.Generator
) -> None:
    """Draw the probabilities of (no event, gain, loss) into `rates`, given the events."""
    for event_type in range(rates.size):
        rates[event_type] = RATE_PRIOR[event_type]
    for individual in range(is_founder.size):
        if not is_founder[individual]:
            rates[(states[individual, EVENT] + 1) // 2] += 1
    _draw_dirichlet(rates, rng)


@jit
def _draw_dirichlet(values: FloatArray, rng: np.random.Generator) -> None:
    """Replace a Dirichlet distribution's parameters by a draw from it."""
    total = 0.0
    for k in range(values.size):
        # A shape of 0.02 can give exactly 0, which could leave a family with no feasible state.
        values[k] = rng.standard_gamma(values[k]) + 1e-30
        total += values[k]
    for k in range(values.size):
        values[k] /= total
