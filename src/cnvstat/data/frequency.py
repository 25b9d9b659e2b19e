"""The number of carriers at each base, which defines the frequency of a call."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from cnvstat.array_types import BoolArray, IntArray
from cnvstat.data.cohort import Cohort
from cnvstat.genome.intervals import Intervals, count_covered_bases

# A call is rare in under this fraction of the cohort, or in at most this many carriers.
RARE_FRACTION, RARE_CARRIER_COUNT = 0.01, 10


@dataclass(frozen=True)
class CarrierDepth:
    """Carrier counts between breakpoints, with losses and gains on separate coordinate ranges.

    Attributes:
        calls: The cohort's calls on those ranges.
        segments: The intervals between consecutive breakpoints that have a carrier.
        carrier_counts: The number of samples with a call over each segment.
    """

    calls: Intervals
    segments: Intervals
    carrier_counts: IntArray

    @classmethod
    def from_cohort(cls, cohort: Cohort) -> Self:
        calls = cohort.intervals.offset_by_group((cohort.change > 0).astype(np.int64))
        order = np.argsort(calls.start, kind="stable")
        breakpoints = np.union1d(calls.start, calls.end + 1)
        ranges = (breakpoints.searchsorted(ends[order]) for ends in (calls.start, calls.end + 1))
        depths = cohort.sets.sweep_ranges(cohort.members[order], *ranges)[1]
        segments = Intervals(breakpoints[:-1], breakpoints[1:] - 1)
        return cls(calls, segments[depths > 0], depths[depths > 0])

    def count_bases(self, segment_mask: BoolArray) -> IntArray:
        """Return the number of each call's bases that lie in the selected segments."""
        return count_covered_bases(self.calls, self.segments[segment_mask])

    def is_half_covered(self, segment_mask: BoolArray) -> BoolArray:
        """Return whether at least half of each call lies in the selected segments."""
        return 2 * self.count_bases(segment_mask) >= self.calls.length


def find_rare_calls(cohort: Cohort) -> tuple[BoolArray, int]:
    """Return a mask of the rare calls, and the number of carriers above which a base is common."""
    limit = max(RARE_CARRIER_COUNT, math.ceil(RARE_FRACTION * len(cohort.samples)) - 1)
    depth = CarrierDepth.from_cohort(cohort)
    return ~depth.is_half_covered(depth.carrier_counts > limit), limit
