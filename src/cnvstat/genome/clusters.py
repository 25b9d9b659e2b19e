"""Clusters of intervals with reciprocal overlap."""

import numpy as np

from cnvstat.array_types import IntArray
from cnvstat.genome.intervals import Intervals
from cnvstat.jit import jit


def cluster_intervals(intervals: Intervals, weights: IntArray | None = None) -> IntArray:
    """Return each interval's cluster index. `weights` are their frequencies, 1 by default.

    In descending order of frequency, each unassigned interval becomes a representative, and is
    assigned all unassigned intervals with at least 50% reciprocal overlap. Members are compared
    only with the representative, so clustering is not transitive.
    """
    order = np.lexsort((intervals.end, intervals.start))
    start, end = intervals.start[order], intervals.end[order]
    is_group_start = (np.diff(start, prepend=-1) != 0) | (np.diff(end, prepend=-1) != 0)
    distinct = np.cumsum(is_group_start) - 1
    frequencies = np.bincount(distinct, None if weights is None else weights[order])
    candidates = np.argsort(-frequencies, kind="stable")
    representative = _assign_representatives(start[is_group_start], end[is_group_start], candidates)
    labels = np.empty_like(order)
    labels[order] = np.unique(representative, return_inverse=True)[1][distinct]
    return labels


@jit
def _assign_representatives(start: IntArray, end: IntArray, candidates: IntArray) -> IntArray:
    representative = np.full(start.size, -1)
    for i in candidates:
        if representative[i] >= 0:
            continue
        length = end[i] - start[i] + 1
        j = np.searchsorted(start, start[i] - length)
        while j < start.size and start[j] <= start[i] + length // 2:
            overlap = min(end[i], end[j]) - max(start[i], start[j]) + 1
            if representative[j] < 0 and 2 * overlap >= max(length, end[j] - start[j] + 1):
                representative[j] = i
            j += 1
    return representative
