"""Sums over the risk sets of a Cox model, with delayed entry and Efron's rule for ties.

Events are indexed in order of time. Sample i has weight aⱼᵢ in the risk set of event j: 1 if it is
at risk, and 1 - l/d if it has one of d tied events, of which j is the l-th, counted from 0.
"""

from typing import NamedTuple

import numpy as np

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.jit import jit


class RiskSets(NamedTuple):
    """The matrix a, in a form whose products take linear time.

    Attributes:
        first, stop: Each sample is at risk of the events with `first` ≤ index < `stop`.
        event: 1 for the samples with an event, and otherwise 0.
        tie_fraction: l/d for each event.
    """

    first: IntArray
    stop: IntArray
    event: FloatArray
    tie_fraction: FloatArray

    @staticmethod
    def from_times(
        time: FloatArray, has_event: BoolArray, entry: FloatArray | None = None
    ) -> "RiskSets":
        """Build the sets for samples that are at risk at the times t with `entry` < t ≤ `time`."""
        event_times = np.sort(time[has_event])
        starts, sizes = np.unique(event_times, return_index=True, return_counts=True)[1:]
        fraction = (np.arange(event_times.size) - starts.repeat(sizes)) / sizes.repeat(sizes)
        stop = _count_up_to(event_times, time)
        first = np.zeros_like(stop) if entry is None else _count_up_to(event_times, entry)
        return RiskSets(first, stop, has_event.astype(np.float64), fraction)


def _count_up_to(sorted_values: FloatArray, limits: FloatArray) -> IntArray:
    # Searching in ascending order is several times faster, because it uses the CPU cache.
    order, counts = np.argsort(limits), np.empty(limits.size, dtype=np.int64)
    counts[order] = sorted_values.searchsorted(limits[order], side="right")
    return counts


@jit
def sum_over_samples(sets: RiskSets, risk: FloatArray, values: FloatArray) -> FloatArray:
    """Return a diag(`risk`) `values`, with shape (events, columns).

    `sets` may be restricted to the samples whose `values` are not 0.
    """
    first, stop, event, tie_fraction = sets
    event_count, width = tie_fraction.size, values.shape[1]
    sums = np.zeros((event_count + 1, width))
    # A group of tied events keeps its total in its last row but one, where no sample exits.
    for i in range(risk.size):
        last = stop[i]
        for j in range(width):
            sums[last, j] += risk[i] * values[i, j]
        if first[i]:
            for j in range(width):
                sums[first[i], j] -= risk[i] * values[i, j]
        if event[i] and tie_fraction[last - 1]:
            for j in range(width):
                sums[last - 1, j] += risk[i] * values[i, j]
    running, tied, is_tied = np.zeros(width), np.zeros(width), False
    for row in range(event_count, 0, -1):
        fraction = tie_fraction[row - 1]
        if not is_tied:
            for j in range(width):
                running[j], tied[j] = running[j] + sums[row, j], sums[row - 1, j]
        for j in range(width):
            sums[row, j] = running[j] - fraction * tied[j]
        is_tied = fraction > 0
    return sums[1:]


@jit
def sum_over_events(sets: RiskSets, values: FloatArray) -> FloatArray:
    """Return a' `values`, with shape (samples, columns)."""
    first, stop, event, tie_fraction = sets
    event_count, width = values.shape
    cumulative, tied = np.zeros((event_count + 1, width)), np.zeros((event_count + 1, width))
    for row in range(event_count):
        for j in range(width):
            cumulative[row + 1, j] = cumulative[row, j] + values[row, j]
        if tie_fraction[row]:
            for j in range(width):
                tied[row + 1, j] = tied[row, j] + tie_fraction[row] * values[row, j]
    sums = np.empty((stop.size, width))
    for i in range(stop.size):
        for j in range(width):
            sums[i, j] = cumulative[stop[i], j] - cumulative[first[i], j]
        if event[i]:
            for j in range(width):
                sums[i, j] -= tied[stop[i], j]
    return sums
