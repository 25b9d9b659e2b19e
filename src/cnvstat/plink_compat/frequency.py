"""PLINK's two frequency filters. Both count calls, deletions and duplications alike."""

import operator

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, IntArray
from cnvstat.genome.coverage import Coverage
from cnvstat.genome.intervals import STRIDE, Intervals, merge_intervals
from cnvstat.plink_compat.checks import FREQUENCY_LIMITS
from cnvstat.plink_compat.filters import find_calls_with_hits
from cnvstat.plink_compat.flags import Flags
from cnvstat.plink_compat.inputs import to_global_intervals
from cnvstat.plink_compat.log import log_info
from cnvstat.plink_compat.ranges import OVERLAP_TOLERANCE

# Whether a count violates each limit. Exclude-exact keeps the calls that include-exact removes.
_VIOLATION_TESTS = dict(
    zip(FREQUENCY_LIMITS, [operator.gt, operator.lt, operator.ne, operator.ne], strict=True)
)


def filter_by_frequency(calls: pl.DataFrame, positions: IntArray, flags: Flags) -> pl.DataFrame:
    """Keep the calls that pass each limit. Method 2 adds the column FREQ."""
    limits = flags.select_specified(*FREQUENCY_LIMITS)
    if not limits and not flags.select_specified("cnv_unique", "cnv_freq_method2"):
        return calls
    intervals = to_global_intervals(calls)
    if flags.cnv_freq_method2 is None:
        coverage = Coverage.from_intervals(intervals, positions)
        depth, cases = coverage.compute_depth(), coverage.compute_depth(calls["case"].to_numpy())
        is_in_both_groups = (cases > 0) & (cases < depth) & flags.cnv_unique
        violating_markers = [
            _VIOLATION_TESTS[name](depth, getattr(flags, name)) | is_in_both_groups
            for name in limits
        ] or [is_in_both_groups]
        violations = [
            find_calls_with_hits(intervals, _build_marker_runs(markers, positions), flags)
            for markers in violating_markers
        ]
    else:
        from cnvstat.genome.similar import count_similar_intervals

        counts = count_similar_intervals(intervals, flags.cnv_freq_method2 - OVERLAP_TOLERANCE)
        calls = calls.with_columns(FREQ=counts)
        violations = [_VIOLATION_TESTS[name](counts, getattr(flags, name)) for name in limits]
    is_removed = np.zeros(len(calls), dtype=bool)
    for name, is_violated in zip(limits or ["cnv_unique"], violations, strict=False):
        is_removed |= is_violated ^ (name == "cnv_freq_exclude_exact")
    log_info(f"Will remove {is_removed.sum()} CNVs based on frequency (after other filters)")
    return calls.filter(~is_removed)


def _build_marker_runs(violating_markers: BoolArray, positions: IntArray) -> Intervals:
    """Extend each run of violating markers to the base before its chromosome's next marker."""
    next_positions = np.append(positions[1:], -1)
    is_last = next_positions // STRIDE != positions // STRIDE
    # Within a run, an interval includes the next marker, so that the intervals merge.
    ends = np.where(is_last, positions, next_positions - ~np.roll(violating_markers, -1))
    return merge_intervals(Intervals(positions[violating_markers], ends[violating_markers]))[0]
