"""The coverage of sorted points, such as markers or probes, by intervals."""

from dataclasses import dataclass

import numpy as np

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.genome.intervals import Intervals, expand_ranges

_INTERVAL_CHUNK_SIZE = 256


@dataclass(frozen=True)
class Coverage:
    """Interval i covers the points with indices in `range(first[i], stop[i])`."""

    first: IntArray
    stop: IntArray
    point_count: int

    @classmethod
    def from_intervals(cls, intervals: Intervals, points: IntArray) -> "Coverage":
        first, stop = points.searchsorted(intervals.start), points.searchsorted(intervals.end + 1)
        return cls(first, stop, points.size)

    def compute_depth(self, weights: IntArray | None = None) -> IntArray:
        """Return the number of intervals over each point, or the sum of their integer `weights`."""
        start_counts, stop_counts = (
            np.bincount(i, weights, self.point_count + 1) for i in (self.first, self.stop)
        )
        return np.cumsum(start_counts - stop_counts, dtype=np.int64)[:-1]

    def compute_sums(self, values: FloatArray) -> FloatArray:
        """Sum the intervals' `values` at each point. A cumulative sum would propagate rounding."""
        sums = np.zeros(self.point_count)
        for start in range(0, values.size, _INTERVAL_CHUNK_SIZE):
            chunk = slice(start, start + _INTERVAL_CHUNK_SIZE)
            interval, point = expand_ranges(self.first[chunk], self.stop[chunk])
            np.add.at(sums, point, values[chunk][interval])
        return sums
