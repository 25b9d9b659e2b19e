"""The comparison of a call with the calls and no-calls of another sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import parse_sex
from cnvstat.data.frequency import RARE_CARRIER_COUNT, RARE_FRACTION
from cnvstat.genome.intervals import INTERVAL_COLUMNS, Intervals, count_covered_bases
from cnvstat.methods.trios.parents import FATHER

# A relative shares a call if it has this fraction covered, and lacks it under the second fraction.
SHARED_COVERAGE, ABSENT_COVERAGE = 0.5, 0.1


@dataclass(frozen=True)
class CallComparison:
    """A cohort's calls, with their frequencies in the samples of the mask `is_parent`.

    Children are not counted, so that no frequency depends on what was transmitted to them.
    """

    cohort: Cohort
    is_parent: BoolArray

    def compute_coverage(
        self, calls: IntArray, samples: IntArray, *, opposite_type: bool = False
    ) -> FloatArray:
        """Return the fraction of each of `calls` that the calls of one type in `samples` cover."""
        is_gain = self.cohort.change > 0
        return _compute_coverage(
            self._intervals[calls],
            2 * samples + (is_gain[calls] != opposite_type),
            self._intervals,
            2 * self.cohort.sample_indices + is_gain,
        )

    def is_genotyped(self, calls: IntArray, samples: IntArray) -> BoolArray:
        """Return whether each of `samples`, which is -1 if absent, has a genotype at its call."""
        cohort = self.cohort
        # Reading excludes the X and Y calls of samples whose sex is unknown.
        has_sex = self.is_male[samples] | self.is_female[samples]
        is_genotyped = (samples >= 0) & (has_sex | ~self.is_sex_linked[calls])
        if len(cohort.no_calls):
            no_calls = self._to_intervals(cohort.no_calls)
            groups = cohort.no_calls["person"].to_numpy()
            coverage = _compute_coverage(self._intervals[calls], samples, no_calls, groups)
            is_genotyped &= coverage < SHARED_COVERAGE
        return np.asarray(is_genotyped)

    def can_transmit(self, calls: IntArray, roles: IntArray, children: IntArray) -> BoolArray:
        """Return whether the parent in `roles` passes each call's chromosome to its child."""
        is_x = self.is_sex_linked[calls] & ~self.is_y[calls]
        is_maternal = self.is_mitochondrial[calls] | (is_x & self.is_male[children])
        is_paternal = self.is_y[calls]
        is_absent = is_paternal & self.is_female[children]
        return np.asarray(np.where(roles == FATHER, ~is_maternal & ~is_absent, ~is_paternal))

    @cached_property
    def is_male(self) -> BoolArray:
        return parse_sex(self.cohort.samples).eq_missing("male").to_numpy()

    @cached_property
    def is_female(self) -> BoolArray:
        return parse_sex(self.cohort.samples).eq_missing("female").to_numpy()

    @cached_property
    def is_sex_linked(self) -> BoolArray:
        """Whether each call is on Y, or on X outside the pseudoautosomal regions."""
        return self._evaluate_mask(self.cohort.chromosomes.is_haploid_in_males())

    @cached_property
    def is_y(self) -> BoolArray:
        return self._evaluate_mask(pl.col("chrom") == "Y")

    @cached_property
    def is_mitochondrial(self) -> BoolArray:
        return self._evaluate_mask(pl.col("chrom") == "MT")

    @cached_property
    def parent_count(self) -> int:
        return int(self.is_parent.sum())

    @cached_property
    def carrier_counts(self) -> IntArray:
        """The number of parents' calls of each call's type at its midpoint."""
        return self.count_parent_calls(np.ones(len(self.cohort.calls), dtype=bool))

    @cached_property
    def rare_limit(self) -> float:
        """The number of other parents' calls up to which a call is rare."""
        return max(RARE_CARRIER_COUNT, RARE_FRACTION * self.parent_count)

    def count_parent_calls(self, call_mask: BoolArray, *, opposite_type: bool = False) -> IntArray:
        """Count the parents' calls in `call_mask` of each call's type at its midpoint."""
        calls, is_gain = self._intervals, self.cohort.change > 0
        mask = call_mask & self.is_parent[self.cohort.sample_indices]
        # Gains are shifted past the end of the axis.
        span = calls.end.max(initial=0) + 1
        starts, ends = (np.sort((x + span * is_gain)[mask]) for x in (calls.start, calls.end))
        midpoints = (calls.start + calls.end) // 2 + span * (is_gain != opposite_type)
        return np.asarray(starts.searchsorted(midpoints, "right") - ends.searchsorted(midpoints))

    @cached_property
    def _intervals(self) -> Intervals:
        return self._to_intervals(self.cohort.calls)

    def _to_intervals(self, table: pl.DataFrame) -> Intervals:
        """Map `table` to an axis on which distinct sites of a joint call set do not overlap."""
        if self._site_indices is None:
            return self.cohort.chromosomes.to_global_intervals(table)
        sites = table.join(self._site_indices, on=INTERVAL_COLUMNS, maintain_order="left")
        return Intervals(sites["index"].to_numpy(), sites["index"].to_numpy())

    @cached_property
    def _site_indices(self) -> pl.DataFrame | None:
        if self.cohort.sites is None:
            return None
        tables = self.cohort.call_rows, self.cohort.no_call_rows
        sites = pl.concat(table.select(INTERVAL_COLUMNS) for table in tables).unique()
        return sites.with_columns(index=pl.int_range(1, pl.len() + 1))

    def _evaluate_mask(self, condition: pl.Expr) -> BoolArray:
        return self.cohort.calls.select(condition).to_series().to_numpy()


def _compute_coverage(
    queries: Intervals, query_groups: IntArray, cover: Intervals, cover_groups: IntArray
) -> FloatArray:
    """Return the fraction of each query that the intervals of its group in `cover` cover."""
    combined = Intervals(np.append(queries.start, cover.start), np.append(queries.end, cover.end))
    combined = combined.offset_by_group(np.append(query_groups, cover_groups))
    is_query = np.arange(len(combined)) < len(queries)
    return count_covered_bases(combined[is_query], combined[~is_query]) / queries.length
