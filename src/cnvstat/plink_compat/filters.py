"""Filters that depend on a single call."""

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, IntArray
from cnvstat.genome.intervals import Intervals
from cnvstat.plink_compat.flags import Flags
from cnvstat.plink_compat.inputs import to_global_intervals
from cnvstat.plink_compat.log import log_warning
from cnvstat.plink_compat.ranges import find_hits

# polars multiplies by the reciprocal, which can be inexact in the last bit.
KB = ((pl.col("BP2") - pl.col("BP1")) / 1000).round(3)
IS_DELETION = pl.col("TYPE") <= 1
TYPE_LABEL = pl.when(IS_DELETION).then(pl.lit("DEL")).otherwise(pl.lit("DUP"))


def filter_by_quality(calls: pl.DataFrame, flags: Flags) -> pl.DataFrame:
    """Filter by type, size, score and probes. A limit of 0 or less is disabled."""
    conditions = [IS_DELETION] * flags.cnv_del + [pl.col("TYPE") >= 3] * flags.cnv_dup
    for value, minimum, maximum in [
        (KB, flags.cnv_kb, flags.cnv_max_kb),
        (pl.col("SCORE"), flags.cnv_score, flags.cnv_max_score),
        (pl.col("SITES"), flags.cnv_sites, flags.cnv_max_sites),
    ]:
        if minimum is not None and minimum > 0:
            conditions.append(value >= minimum)
        if maximum is not None and maximum > 0:
            conditions.append(value <= maximum)
    return calls.filter(conditions) if conditions else calls


def filter_by_ranges(
    calls: pl.DataFrame, ranges: pl.DataFrame | None, flags: Flags
) -> pl.DataFrame:
    if ranges is None or flags.cnv_count:
        return calls
    return calls.filter(
        find_calls_with_hits(to_global_intervals(calls), to_global_intervals(ranges), flags)
        ^ bool(flags.cnv_exclude)
    )


def filter_by_markers(calls: pl.DataFrame, positions: IntArray) -> pl.DataFrame:
    """Keep the calls with both ends on a marker."""
    intervals, markers = to_global_intervals(calls), pl.Series(positions).implode()
    keep_mask = pl.Series(intervals.start).is_in(markers) & pl.Series(intervals.end).is_in(markers)
    if unmapped_count := (~keep_mask).sum():
        log_warning(f"{unmapped_count} did not map to any marker")
    return calls.filter(keep_mask)


def find_calls_with_hits(calls: Intervals, ranges: Intervals, flags: Flags) -> BoolArray:
    return np.bincount(find_hits(calls, ranges, flags)[0], minlength=len(calls)) > 0
