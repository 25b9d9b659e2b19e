"""Range lists, and the rule by which a call hits a range."""

from pathlib import Path

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.formatting import format_count
from cnvstat.genome.intervals import Intervals, compute_overlap_length, find_overlaps
from cnvstat.plink_compat.flags import Flags
from cnvstat.plink_compat.inputs import read_ranges, to_global_intervals
from cnvstat.plink_compat.log import log_info, log_warning

# PLINK adds this to an overlap fraction before comparing it with a threshold.
OVERLAP_TOLERANCE = 1e-6
_INTERVAL_COLUMNS = ["CHR", "BP1", "BP2"]


def load_ranges(
    path: Path | str, border_kb: int, subset: list[str] | None = None
) -> tuple[pl.DataFrame, list[str]]:
    """Return the distinct ranges, padded and sorted, and the names in `subset` without a range."""
    table, ranges = read_ranges(path)
    absent: list[str] = []
    if subset is not None:
        table.raise_on_invalid_row(
            ranges["REGION"].is_null(), "the range has no name, which --cnv-subset requires."
        )
        absent = sorted(set(subset) - set(ranges["REGION"]))
        ranges = ranges.filter(pl.col("REGION").is_in(subset))
    distinct = ranges.unique(_INTERVAL_COLUMNS, keep="first", maintain_order=True)
    log_info(f"Read {len(distinct)} ranges from [ {path} ]")
    if merged := len(ranges) - len(distinct):
        log_warning(
            f"{format_count(merged, 'range')} merged with an earlier one of the same coordinates."
        )
    padded = distinct.with_columns(
        pl.col("BP1") - 1000 * border_kb,
        pl.col("BP2") + 1000 * border_kb,
        pl.col("REGION").fill_null(pl.format("REGION-{}", pl.int_range(1, pl.len() + 1))),
    )
    return padded.sort(_INTERVAL_COLUMNS), absent


def compute_overlap_fractions(calls: Intervals, ranges: Intervals) -> dict[str, FloatArray]:
    """Return each pair's overlap as a fraction of the call, union and range, by flag name."""
    overlap = compute_overlap_length(calls, ranges)
    return {
        "cnv_overlap": overlap / calls.length,
        "cnv_union_overlap": overlap / (calls.length + ranges.length - overlap),
        "cnv_region_overlap": overlap / ranges.length,
    }


def find_hits(calls: Intervals, ranges: Intervals, flags: Flags) -> tuple[IntArray, IntArray]:
    """Return the call index and range index of each hit."""
    call_indices, range_indices = find_overlaps(calls, ranges)
    hit_calls, hit_ranges = calls[call_indices], ranges[range_indices]
    keep_mask = (
        (hit_calls.start >= hit_ranges.start)
        | (hit_calls.end <= hit_ranges.end)
        | (not flags.cnv_disrupt)
    )
    for name, fraction in compute_overlap_fractions(hit_calls, hit_ranges).items():
        keep_mask &= fraction + OVERLAP_TOLERANCE >= (getattr(flags, name) or 0)
    return call_indices[keep_mask], range_indices[keep_mask]


def count_hits(calls: pl.DataFrame, range_table: pl.DataFrame, flags: Flags) -> IntArray:
    """Count each call's hits. Unlike `find_hits`, ignore an overlap of only a range's end base."""
    intervals, ranges = to_global_intervals(calls), to_global_intervals(range_table)
    call_indices, range_indices = find_hits(intervals, ranges, flags)
    hit_calls, hit_ranges = intervals[call_indices], ranges[range_indices]
    inside = (
        (hit_calls.start < hit_ranges.end) & (hit_calls.end > hit_ranges.start)
    ) | flags.cnv_disrupt
    return np.bincount(call_indices[inside], minlength=len(calls))
