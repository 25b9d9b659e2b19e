"""Each pair of a parent's call and a child, and whether the child has the call."""

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.genome.intervals import expand_ranges, merge_intervals
from cnvstat.methods.trios.comparison import ABSENT_COVERAGE, SHARED_COVERAGE, CallComparison
from cnvstat.methods.trios.parents import MOTHER

SIZE_BIN_EDGES = (10_000, 30_000, 100_000, 500_000)
# A parent's calls of one type within this distance may be the fragments of one event.
_EVENT_DISTANCE = 1_000_000


def pair_parent_calls(comparison: CallComparison, parents: IntArray) -> pl.DataFrame:
    """Pair each parent's calls with each child that is genotyped there and can inherit them.

    Returns:
        The columns call, child, role, `is_shared`, and `other_carriers` and `frequency`, which
        describe the other parents of the cohort.
    """
    cohort = comparison.cohort
    roles, children = np.nonzero(parents >= 0)
    stops, pair_parents = np.cumsum(cohort.call_counts), parents[roles, children]
    pairs, ranks = expand_ranges((stops - cohort.call_counts)[pair_parents], stops[pair_parents])
    calls = np.argsort(cohort.sample_indices, kind="stable")[ranks]
    roles, children = roles[pairs], children[pairs]
    other_carriers = comparison.carrier_counts[calls] - 1
    table = pl.DataFrame(
        {
            "call": calls,
            "child": children,
            "role": roles,
            "is_shared": comparison.compute_coverage(calls, children) >= SHARED_COVERAGE,
            "other_carriers": other_carriers,
            "frequency": np.minimum(other_carriers / comparison.parent_count, 1),
        }
    )
    is_genotyped = comparison.is_genotyped(calls, children)
    return table.filter(is_genotyped & comparison.can_transmit(calls, roles, children))


def select_meioses(
    comparison: CallComparison, parents: IntArray, pairs: pl.DataFrame
) -> pl.DataFrame:
    """Return the `pairs` in which a heterozygous parent alone can have passed on the call.

    Adds `model`, `length`, `size_bin`, `is_rare`, `event`, which the fragments of one call have in
    common, and `null_rate`, an upper bound on the probability that the child has the call.
    """
    cohort = comparison.cohort
    calls, children, roles = (pairs[name].to_numpy() for name in ("call", "child", "role"))
    partners = parents[1 - roles, children]
    is_partner_relevant = comparison.can_transmit(calls, 1 - roles, children)
    is_partner_unknown = is_partner_relevant & ~comparison.is_genotyped(calls, partners)
    partner_coverage = comparison.compute_coverage(calls, partners)
    partner_coverage += comparison.compute_coverage(calls, partners, opposite_type=True)
    is_rare = pairs["other_carriers"].to_numpy() <= comparison.rare_limit
    is_informative = (
        (parents[roles, children] >= 0)
        & (np.abs(cohort.change[calls]) == 1)
        & ~comparison.is_mitochondrial[calls]
        & (~comparison.is_sex_linked[calls] | (roles == MOTHER))
        & (~is_partner_relevant | (partner_coverage < ABSENT_COVERAGE))
        & (~is_partner_unknown | is_rare)
    )
    frequency = pairs["frequency"].to_numpy()
    null_rate = (1 + _estimate_hidden_homozygosity(comparison, calls, frequency)) / 2
    # An unknown partner is a carrier with probability `frequency`.
    null_rate += is_partner_unknown * (1 - null_rate) * frequency
    groups = 2 * cohort.sample_indices + (cohort.change > 0)
    padded = cohort.intervals.pad_ends(_EVENT_DISTANCE // 2).offset_by_group(groups)
    lengths = cohort.intervals.length[calls]
    return pairs.with_columns(
        model=pl.Series(["del", "dup"]).gather((cohort.change[calls] > 0).astype(np.int64)),
        length=lengths,
        size_bin=np.digitize(lengths, SIZE_BIN_EDGES),
        is_rare=is_rare,
        event=merge_intervals(padded)[1][calls],
        # A recurrent false call occurs in children at its frequency, whatever their parents have.
        null_rate=np.maximum(null_rate, frequency),
    ).filter(is_informative)


def _estimate_hidden_homozygosity(
    comparison: CallComparison, calls: IntArray, frequency: FloatArray
) -> FloatArray:
    """Return the probability that a call of one copy is homozygous, as in files of types alone.

    It is the deficit of calls of two copies or more, relative to Hardy-Weinberg proportions.
    """
    multiple_counts = comparison.count_parent_calls(np.abs(comparison.cohort.change) > 1)[calls]
    # Losses and gains cancel, so without copy numbers each hides some alleles of the other.
    all_calls = np.ones(len(comparison.cohort.calls), dtype=bool)
    opposite_counts = comparison.count_parent_calls(all_calls, opposite_type=True)[calls]
    combined = frequency + (multiple_counts == 0) * opposite_counts / comparison.parent_count
    allele_frequency = 1 - np.sqrt(1 - np.minimum(combined, 1))
    homozygosity = allele_frequency / (2 - allele_frequency)
    expected_counts = homozygosity * frequency * comparison.parent_count
    single_counts = np.maximum(comparison.carrier_counts[calls] - multiple_counts, 1)
    return np.asarray(np.clip((expected_counts - multiple_counts) / single_counts, 0, 1))
