"""Vectorized operations on closed, 1-based intervals.

All chromosomes lie on one global coordinate axis, `STRIDE` positions apart, so that no operation
loops over them. `Chromosomes.to_global_intervals` maps a table to that axis.
"""

from dataclasses import dataclass

import numpy as np

from cnvstat.array_types import BoolArray, IntArray

INTERVAL_COLUMNS = ["chrom", "start", "end"]
STRIDE = 2**33
# Positions above this are unused, so that padding never extends into the next chromosome.
MAX_POSITION = 2**32


@dataclass(frozen=True)
class Intervals:
    """Intervals on the global axis, in any order."""

    start: IntArray
    end: IntArray

    def __len__(self) -> int:
        return self.start.size

    def __getitem__(self, rows: IntArray | BoolArray) -> "Intervals":
        return Intervals(self.start[rows], self.end[rows])

    @property
    def length(self) -> IntArray:
        return self.end - self.start + 1

    @property
    def chromosome(self) -> IntArray:
        return self.start // STRIDE

    def pad_ends(self, bases: int) -> "Intervals":
        """Add `bases` on both sides, stopping at the chromosome's start."""
        origin = self.chromosome * STRIDE
        start = np.minimum(self.start, np.maximum(self.start - bases, origin + 1))
        return Intervals(start, np.minimum(self.end + bases, origin + STRIDE - 1))

    def offset_by_group(self, groups: IntArray) -> "Intervals":
        """Shift each group to a separate range of the axis, so that groups never overlap."""
        chromosome = self.chromosome
        key = groups.astype(np.int64) * (chromosome.max(initial=0) + 1) + chromosome
        shift = (np.unique(key, return_inverse=True)[1] - chromosome) * STRIDE
        return Intervals(self.start + shift, self.end + shift)


def expand_ranges(first: IntArray, stop: IntArray) -> tuple[IntArray, IntArray]:
    """Return every pair (i, j) with first[i] <= j < stop[i]."""
    counts = stop - first
    range_index = np.repeat(np.arange(counts.size), counts)
    return range_index, np.arange(range_index.size) + (stop - np.cumsum(counts))[range_index]


def find_overlaps(a: Intervals, b: Intervals) -> tuple[IntArray, IntArray]:
    """Return the rows of `a` and of `b` for every pair that shares a base, in arbitrary order."""
    # Of two intervals that overlap, one starts inside the other.
    a_outer, b_inner = _find_starts_within(b.start, a.start, a.end)
    b_outer, a_inner = _find_starts_within(a.start, b.start + 1, b.end)
    return np.concatenate([a_outer, a_inner]), np.concatenate([b_inner, b_outer])


def _find_starts_within(
    starts: IntArray, low: IntArray, high: IntArray
) -> tuple[IntArray, IntArray]:
    order = np.argsort(starts, kind="stable")
    ordered = starts[order]
    outer, inner = expand_ranges(ordered.searchsorted(low), ordered.searchsorted(high, "right"))
    return outer, order[inner]


def compute_overlap_length(a: Intervals, b: Intervals) -> IntArray:
    """Return the bases that each interval of `a` shares with the same row of `b`."""
    return np.asarray(np.minimum(a.end, b.end) - np.maximum(a.start, b.start) + 1).clip(0)


def merge_intervals(intervals: Intervals) -> tuple[Intervals, IntArray]:
    """Merge intervals that share a base. Return the sorted result and each input's row in it."""
    order = np.argsort(intervals.start, kind="stable")
    start, running_end = intervals.start[order], np.maximum.accumulate(intervals.end[order])
    is_group_start = np.ones(start.size, dtype=bool)
    is_group_start[1:] = start[1:] > running_end[:-1]
    row = np.empty_like(order)
    row[order] = np.cumsum(is_group_start) - 1
    return Intervals(start[is_group_start], running_end[np.roll(is_group_start, -1)]), row


def compute_group_bounds(intervals: Intervals, groups: IntArray, count: int) -> Intervals:
    """Return the interval from the first start to the last end of each of `count` groups."""
    start = np.full(count, np.iinfo(np.int64).max)
    end = np.zeros(count, dtype=np.int64)
    np.minimum.at(start, groups, intervals.start)
    np.maximum.at(end, groups, intervals.end)
    return Intervals(start, end)


def compute_depth(intervals: Intervals) -> tuple[Intervals, IntArray]:
    """Split the covered bases at every breakpoint. Return the sorted segments and their depths."""
    starts, stops = np.sort(intervals.start), np.sort(intervals.end + 1)
    breakpoints = np.union1d(starts, stops)
    depth = (starts.searchsorted(breakpoints, "right") - stops.searchsorted(breakpoints, "right"))[
        :-1
    ]
    return Intervals(breakpoints[:-1], breakpoints[1:] - 1)[depth > 0], depth[depth > 0]


def count_covered_bases(intervals: Intervals, cover: Intervals) -> IntArray:
    """Return how many bases of each interval lie in `cover`."""
    segments = merge_intervals(cover)[0]
    total = np.concatenate([[0], np.cumsum(segments.length)])
    ends = np.concatenate([[0], segments.end])

    def count_bases_up_to(position: IntArray) -> IntArray:
        started_count = segments.start.searchsorted(position, "right")
        return np.asarray(total[started_count] - np.maximum(ends[started_count] - position, 0))

    return count_bases_up_to(intervals.end) - count_bases_up_to(intervals.start - 1)
