"""The origin of each child's calls, and the probability that a call is de novo."""

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.methods.trios.comparison import ABSENT_COVERAGE, SHARED_COVERAGE, CallComparison
from cnvstat.methods.trios.meioses import SIZE_BIN_EDGES
from cnvstat.methods.trios.parents import FATHER, MOTHER, ROLES
from cnvstat.methods.trios.swaps import PAIR_PROBLEMS

INHERITANCE_LABELS = ("de_novo", "paternal", "maternal", "either", "unknown")
DE_NOVO_THRESHOLD = 0.5

# The confirmation rate is shrunk to this value, with the weight of this many meioses.
_PRIOR_CONFIRMATION, _PRIOR_MEIOSIS_COUNT, _MAX_CONFIRMATION = 0.9, 20, 0.99
# The rate per child at the most mutable recurrent loci, such as 22q11.2.
_MAX_LOCUS_MUTATION_RATE = 2.5e-4
_FREQUENCY_CLASS_COUNT = 3
_STRATUM_COUNT = _FREQUENCY_CLASS_COUNT * (len(SIZE_BIN_EDGES) + 1)


def classify_calls(
    comparison: CallComparison, parents: IntArray, problems: IntArray, meioses: pl.DataFrame
) -> pl.DataFrame:
    """Return the table `de_novo`, with the additional column `child`, a row index in the samples.

    Args:
        parents: The parents that are accepted.
        problems: The result of `classify_pairs` for the listed parents.
    """
    cohort = comparison.cohort
    calls = np.flatnonzero(((parents >= 0) | (problems > 0))[:, cohort.sample_indices].any(axis=0))
    children = cohort.sample_indices[calls]
    is_carrier, is_missing, is_partial = np.zeros((3, 2, calls.size), dtype=bool)
    for role in FATHER, MOTHER:
        is_relevant = comparison.can_transmit(calls, np.full(calls.size, role), children)
        coverage = is_relevant * comparison.compute_coverage(calls, parents[role, children])
        is_carrier[role] = coverage >= SHARED_COVERAGE
        is_partial[role] = ~is_carrier[role] & (coverage >= ABSENT_COVERAGE)
        is_missing[role] = is_relevant & ~comparison.is_genotyped(calls, parents[role, children])
    is_inherited = is_carrier[FATHER] | is_carrier[MOTHER]
    is_complete = ~(is_missing[FATHER] | is_missing[MOTHER])
    is_candidate = is_complete & ~is_inherited & ~is_partial.any(axis=0)
    other_carriers = comparison.carrier_counts[calls] - is_carrier.sum(axis=0)
    other_carriers = np.maximum(other_carriers - comparison.is_parent[children], 0)
    probability = _estimate_de_novo_probability(
        comparison, meioses, calls, other_carriers, is_inherited & is_complete, is_candidate
    )
    probability = np.select([is_inherited, is_candidate], [0, probability], np.nan)
    conditions = [
        probability >= DE_NOVO_THRESHOLD,
        is_carrier[FATHER] & ~is_carrier[MOTHER],
        is_carrier[MOTHER] & ~is_carrier[FATHER],
        is_inherited,
    ]
    labels = np.select(conditions, range(len(conditions)), len(conditions))
    flags = {
        "parent_not_genotyped": ~is_complete,
        "partial_overlap": ~is_inherited & is_partial.any(axis=0),
    }
    for role, name in enumerate(ROLES):
        for status, problem in enumerate(PAIR_PROBLEMS[1:], start=1):
            flags[f"{name}_{problem}"] = problems[role, children] == status
    flag_names = [pl.when(pl.Series(mask)).then(pl.lit(name)) for name, mask in flags.items()]
    table = cohort.calls[calls].select(
        cohort.samples["sample"].gather(children),
        *("chrom", "start", "end"),
        type=pl.when(pl.col("change") < 0).then(pl.lit("del")).otherwise(pl.lit("dup")),
        copies="copies",
        inheritance=pl.Series(INHERITANCE_LABELS).gather(labels),
        de_novo_probability=pl.Series(probability, nan_to_null=True),
        other_parent_carriers=pl.Series(other_carriers),
        flags=pl.concat_str(flag_names, separator=",", ignore_nulls=True).replace("", None),
        child="person",
    )
    return table.sort("child", maintain_order=True)


def _estimate_de_novo_probability(
    comparison: CallComparison,
    meioses: pl.DataFrame,
    calls: IntArray,
    other_carriers: IntArray,
    is_inherited: BoolArray,
    is_candidate: BoolArray,
) -> FloatArray:
    """Return the probability that each of `calls` is de novo, if neither parent has it.

    Missed and false calls reduce the transmission rate from 1/2 to c/2, and the fraction of
    children's other calls that a parent confirms from 1 to c. So each inherited call implies
    (1 - c) / c candidates that are errors, in strata of size and frequency.
    """

    def find_strata(call_indices: IntArray, carrier_counts: IntArray) -> IntArray:
        size_bins = np.digitize(comparison.cohort.intervals.length[call_indices], SIZE_BIN_EDGES)
        classes = np.digitize(carrier_counts, [0, comparison.rare_limit], right=True)
        return size_bins * _FREQUENCY_CLASS_COUNT + classes

    strata = find_strata(calls, other_carriers)
    parent_strata = find_strata(meioses["call"].to_numpy(), meioses["other_carriers"].to_numpy())
    observed, expected = (
        np.bincount(parent_strata, meioses[name].to_numpy(), _STRATUM_COUNT)
        for name in ("is_shared", "null_rate")
    )
    prior_count = _PRIOR_MEIOSIS_COUNT / 2
    confirmation = (observed + _PRIOR_CONFIRMATION * prior_count) / (expected + prior_count)
    error_odds = 1 / np.minimum(confirmation, _MAX_CONFIRMATION) - 1
    # The prior's transmissions count too, or a stratum of false calls alone would have no errors.
    added_counts = np.maximum(prior_count * expected / (expected + prior_count), 1)
    error_counts = error_odds * (np.bincount(strata, is_inherited, _STRATUM_COUNT) + added_counts)
    candidate_counts = np.maximum(np.bincount(strata, is_candidate, _STRATUM_COUNT), 1)
    by_stratum = np.maximum(1 - error_counts / candidate_counts, 0)[strata]
    locus_error_rate = error_odds[strata] * other_carriers / comparison.parent_count
    by_locus = _MAX_LOCUS_MUTATION_RATE / (_MAX_LOCUS_MUTATION_RATE + locus_error_rate)
    return np.asarray(np.minimum(by_stratum, by_locus))
