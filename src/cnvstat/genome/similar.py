"""Counts of intervals with a large Jaccard index."""

import numpy as np

from cnvstat.array_types import IntArray
from cnvstat.genome.intervals import Intervals
from cnvstat.jit import jit


def count_similar_intervals(intervals: Intervals, min_fraction: float) -> IntArray:
    """For each interval, count those with overlap / union > `min_fraction`, itself included."""
    order = np.argsort(intervals.start)
    start, end = intervals.start[order], intervals.end[order]
    counts = np.empty_like(order)
    counts[order] = _count_overlaps(start, end, start.searchsorted(end, "right"), min_fraction)
    return counts


@jit
def _count_overlaps(
    start: IntArray, end: IntArray, stops: IntArray, min_fraction: float
) -> IntArray:
    counts = np.ones(start.size, dtype=np.int64)
    for i in range(start.size):
        for j in range(i + 1, stops[i]):
            overlap, union = min(end[i], end[j]) - start[j] + 1, max(end[i], end[j]) - start[i] + 1
            similar = overlap > min_fraction * union
            counts[i] += similar
            counts[j] += similar
    return counts
