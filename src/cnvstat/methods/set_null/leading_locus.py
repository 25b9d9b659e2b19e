"""The locus that contributes most to each significant set, and the set's p-value without it.

One recurrent CNV covers many genes, and can make every set that contains them significant.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.genome.intervals import Intervals
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL


@dataclass(frozen=True, eq=False)
class LocusPositions:
    """The positions of the tested loci and of their calls, which do not depend on a trait."""

    genotypes: LocusGenotypes

    @cached_property
    def intervals(self) -> Intervals:
        return self.genotypes.cohort.chromosomes.to_global_intervals(self.genotypes.loci.table)

    @cached_property
    def genome_order(self) -> IntArray:
        return np.lexsort((self.intervals.end, self.intervals.start))

    @cached_property
    def spans(self) -> Intervals:
        """Each locus, extended to its calls' lower quartile of starts and upper of ends."""
        loci, intervals = self.genotypes.loci, self.intervals
        calls = self.genotypes.cohort.intervals[loci.call_indices]
        pairs = pl.DataFrame({"locus": loci.locus_indices, "start": calls.start, "end": calls.end})
        pairs = pairs.with_columns(weight=self.genotypes.cohort.call_weights[loci.call_indices])
        # A gene can also have copies elsewhere in the genome.
        is_local = calls.start <= intervals.end[loci.locus_indices]
        is_local &= calls.end >= intervals.start[loci.locus_indices]
        quartiles = (
            pairs.filter(is_local)
            .group_by("locus")
            .agg(_compute_outer_quartile("start", False), _compute_outer_quartile("end", True))
        )
        indices, call_start, call_end = quartiles.cast(pl.Int64).to_numpy().T
        start, end = intervals.start.copy(), intervals.end.copy()
        start[indices] = np.minimum(start[indices], call_start)
        end[indices] = np.maximum(end[indices], call_end)
        return Intervals(start, end)

    def select_genotypes(self, genotypes: LocusGenotypes) -> "LocusPositions":
        """Return the positions of `genotypes`, which are these genotypes for some samples."""
        is_shared = genotypes is self.genotypes or genotypes.spec.is_fixed
        return self if is_shared else LocusPositions(genotypes)


def add_leading_loci(
    table: pl.DataFrame,
    members: sparse.csr_array,
    positions: LocusPositions,
    get_contributions: Callable[[int], FloatArray],
    retest_sets: Callable[[sparse.csr_array, IntArray], FloatArray],
) -> pl.DataFrame:
    """Add `leading_locus` and `p_without_leading_locus` to the significant sets of `table`.

    Args:
        table: A result table with one row per row of `members`.
        members: The weight of each locus in each set, with shape (sets, loci).
        get_contributions: Returns each locus's term in the statistic of the set with an index.
        retest_sets: Returns the p-values of the sets with the given members and indices.
    """
    # Under the paper's null most sets can be nominally significant, and retesting is expensive.
    level = pl.when(pl.col("set_null") == "paper").then("q").otherwise("p") <= SIGNIFICANCE_LEVEL
    set_indices = np.flatnonzero(table.select(level.fill_null(False)).to_series())
    names, p = pl.Series([None] * len(table), dtype=pl.String), np.full(len(table), np.nan)
    if set_indices.size:
        remaining, leads = members[set_indices], np.empty(set_indices.size, dtype=np.int64)
        for row, set_index in enumerate(set_indices.tolist()):
            entries = slice(remaining.indptr[row], remaining.indptr[row + 1])
            indices = remaining.indices[entries].astype(np.int64)
            terms = get_contributions(set_index)[indices] * remaining.data[entries]
            loci, spans = positions.intervals[indices], positions.spans[indices]
            lead = int(np.argmax(_sum_overlapping_terms(loci, terms, spans)))
            leads[row] = indices[lead]
            remaining.data[entries] *= (loci.start > spans.end[lead]) | (
                loci.end < spans.start[lead]
            )
        remaining.eliminate_zeros()
        # A set that has no carrier outside its leading locus has no other evidence.
        p[set_indices] = np.nan_to_num(retest_sets(remaining, set_indices), nan=1)
        frame = positions.genotypes.cohort.chromosomes.to_frame(positions.spans[leads])
        labels = frame.select(pl.format("{}:{}-{}", "chrom", "start", "end")).to_series()
        names = names.scatter(set_indices, labels)
    columns = {"leading_locus": names, "p_without_leading_locus": pl.Series(p, nan_to_null=True)}
    split = table.get_column_index("p")
    return table.with_columns(**columns).select(
        *table.columns[:split], *columns, *table.columns[split:]
    )


def _sum_overlapping_terms(loci: Intervals, terms: FloatArray, spans: Intervals) -> FloatArray:
    """Return, for each of `spans`, the sum of the `terms` of the `loci` that overlap it."""
    by_start, by_end = np.argsort(loci.start), np.argsort(loci.end)
    started, ended = (np.append(0, np.cumsum(terms[order])) for order in (by_start, by_end))
    started_counts = loci.start[by_start].searchsorted(spans.end, "right")
    return np.asarray(started[started_counts] - ended[loci.end[by_end].searchsorted(spans.start)])


def _compute_outer_quartile(column: str, descending: bool) -> pl.Expr:
    """Aggregate to the first quartile of `column` in that order, counting each row's weight."""
    ranks = pl.col("weight").sort_by(column, descending=descending).cum_sum()
    is_reached = ranks > (pl.sum("weight") - 1) // 4
    return pl.col(column).sort(descending=descending).filter(is_reached).first()
