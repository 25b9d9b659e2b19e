"""Quality control of calls and samples. `QcOptions` documents the steps.

Joining, the strict outlier rule and single events follow Raychaudhuri et al. (2010).
"""

import math

import numpy as np
import polars as pl

from cnvstat.array_types import IntArray
from cnvstat.data.cohort import Cohort, CohortT
from cnvstat.data.columns import get_batch_labels
from cnvstat.data.frequency import CarrierDepth
from cnvstat.genome.intervals import INTERVAL_COLUMNS, Intervals, merge_intervals
from cnvstat.options.filters import OutlierRule, QcOptions

# A sample with at most this many calls is never an extreme outlier.
MIN_OUTLIER_CALL_COUNT = 10


def repair_calls(cohort: CohortT, options: QcOptions) -> CohortT:
    """Apply the steps that deduplicate, merge and join each sample's own calls."""
    if options.drop_duplicates:
        cohort = _drop_duplicates(cohort.grouped).to_ungrouped()
    if options.merge_overlaps:
        runs = _find_runs(cohort, (cohort.change > 0).astype(np.int64), 0)
        cohort = _merge_runs(cohort, runs, "merged with a call that they overlap")
    if (gap_kb := options.join_gap_kb) is not None:
        state = pl.struct("change", pl.col("copies").round())
        states = cohort.calls.select(state.rank("dense").cast(pl.Int64))
        gap = max(math.ceil(round(gap_kb * 1000, 6)), 1)
        runs = _find_runs(cohort, states.to_series().to_numpy(), gap)
        cohort = _merge_runs(cohort, runs, f"joined across a gap under {gap_kb:g} kb")
    return cohort


def exclude_by_comparison(cohort: CohortT, options: QcOptions) -> CohortT:
    """Apply the steps that compare samples with each other: outliers, then single events."""
    cohort = _exclude_outliers(cohort, options.outliers or "none")
    if not options.single_events:
        return cohort
    depth = CarrierDepth.from_cohort(cohort.grouped)
    is_single = depth.count_bases(depth.carrier_counts > 1) == 0
    return cohort.grouped.keep_calls(is_single, "not single events").to_ungrouped()


def count_overlapping_calls(cohort: Cohort) -> int:
    """Count the calls that repeat or overlap an earlier call of the same sample."""
    if cohort.sample_sets is None:  # This avoids the import of numba when reading a table.
        merged, _ = merge_intervals(cohort.intervals.offset_by_group(cohort.sample_indices))
        return len(cohort.calls) - len(merged)
    calls = cohort.grouped.intervals
    ranges = np.unique([calls.start, calls.end + 1], return_inverse=True)[1].reshape(2, -1)
    return int(cohort.sets.sweep_ranges(cohort.grouped.members, *ranges)[0].sum())


def _drop_duplicates(cohort: CohortT) -> CohortT:
    if cohort.is_grouped:
        key = pl.struct(*INTERVAL_COLUMNS, "change")
        labels = cohort.calls.select(key.rank("dense").cast(pl.Int64)).to_series().to_numpy()
        rows = np.flatnonzero(np.bincount(labels)[labels] > 1)
        rows = rows[np.argsort(labels[rows])]
        counts = cohort.sets.sweep_ranges(cohort.members[rows], labels[rows], labels[rows] + 1)[0]
        if counts.any():
            cohort = cohort.split_groups(np.isin(labels, labels[rows[counts > 0]]))
    # The last of equal calls has the highest score.
    is_last = pl.struct(*INTERVAL_COLUMNS, "person", "change").is_last_distinct()
    mask = cohort.calls.select(is_last).to_series().to_numpy()
    return cohort.keep_calls(mask, "duplicates of a sample's call")


def _exclude_outliers(cohort: CohortT, rule: OutlierRule) -> CohortT:
    # A highly segmented tumour is not a failed assay.
    if rule == "none" or (rule == "auto" and cohort.is_tumour_segments):
        return cohort
    if rule != "strict":
        is_outlier = _exceeds_iqr_threshold("count", 0.75, 3)
        is_outlier &= pl.col("count") > MIN_OUTLIER_CALL_COUNT
        reason = "with extremely many calls"
    else:
        is_outlier = _exceeds_iqr_threshold("count", 0.5, 1.5)
        is_outlier |= _exceeds_iqr_threshold("length", 0.5, 1.5)
        reason = "above the median plus 1.5 interquartile ranges in call count or length"
    lengths = cohort.grouped.sum_by_sample(cohort.grouped.intervals.length)
    samples = pl.DataFrame(
        {"batch": get_batch_labels(cohort.samples), "count": cohort.call_counts, "length": lengths}
    )
    mask = samples.select(~is_outlier.fill_null(False)).to_series().to_numpy()
    return cohort.keep_samples(mask, reason)


def _exceeds_iqr_threshold(column: str, quantile: float, iqr_factor: float) -> pl.Expr:
    """Compare `column` with a quantile plus a multiple of the IQR of its batch's carriers."""
    carriers = pl.col(column).filter(pl.col("count") > 0)
    lower, base, upper = (carriers.quantile(q, "linear") for q in (0.25, quantile, 0.75))
    return pl.col(column) > (base + iqr_factor * (upper - lower)).over("batch")


def _find_runs(cohort: Cohort, states: IntArray, gap: int) -> IntArray:
    """Number the runs of one sample's calls of one state that lie within `gap` of each other."""
    groups = cohort.sample_indices * (states.max(initial=0) + 1) + states
    # A site with no-calls is identified by its ends, so the calls there must keep theirs.
    sites = cohort.no_call_rows.select(INTERVAL_COLUMNS).unique()
    at_sites = cohort.calls.with_row_index().join(sites, on=INTERVAL_COLUMNS, how="semi")
    fixed = at_sites["index"].to_numpy()
    groups[fixed] = groups.max(initial=0) + 1 + fixed
    calls = cohort.intervals
    return merge_intervals(Intervals(calls.start, calls.end + gap).offset_by_group(groups))[1]


def _merge_runs(cohort: CohortT, runs: IntArray, reason: str) -> CohortT:
    """Make one call of each run, with the values of its longest part."""
    parts = cohort.calls.with_columns(run=runs).sort(
        pl.col("start") - pl.col("end"), maintain_order=True
    )
    merged = parts.group_by("run").agg(
        pl.first("person", "chrom", "change", "copies", "log2", "dosage"),
        pl.min("start"),
        pl.max("end", "score"),
        probes=pl.when(pl.col("probes").count() > 0).then(pl.sum("probes")),
    )
    return cohort.replace_calls(merged, reason)
