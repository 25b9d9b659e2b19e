"""Broad alterations of each sample: the state of each arm, and the fraction of the genome."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.amplitude import compute_dosage
from cnvstat.data.cohort import Cohort
from cnvstat.genome.arms import build_arm_table, get_arm_build
from cnvstat.genome.builds import LENGTHS
from cnvstat.genome.intervals import (
    INTERVAL_COLUMNS,
    compute_overlap_length,
    find_overlaps,
    merge_intervals,
)
from cnvstat.options.filters import CallType

_NON_AUTOSOMES = ("X", "Y", "MT")
# With fewer sites of a matrix on an arm, a focal event could pass for a broad one.
_MIN_ARM_SITES = 10


def build_arm_cohort(cohort: Cohort) -> Cohort:
    """Return a cohort whose sites are the arms, with each sample's median segment on each.

    The median is over the arm's bases or, in a matrix, its sites. Those without a segment are
    normal. So an arm is gained or lost if over half of it is, and focal events have no influence.
    """
    segments = pl.concat([cohort.calls, cohort.neutral_segments])
    arms = build_arm_table(cohort.chromosomes, _find_max_ends(cohort))
    arm_intervals = cohort.chromosomes.to_global_intervals(arms)
    intervals = cohort.chromosomes.to_global_intervals(segments)
    rows, arm_indices = find_overlaps(intervals, arm_intervals)
    weights = compute_overlap_length(intervals[rows], arm_intervals[arm_indices])
    arm_weights = arm_intervals.length
    if cohort.sites is not None and cohort.is_tumour_segments:
        sites = cohort.chromosomes.to_global_intervals(cohort.sites)
        arm_weights = np.bincount(find_overlaps(sites, arm_intervals)[1], minlength=len(arms))
        weights = (arm_weights[arm_indices] >= _MIN_ARM_SITES).astype(np.int64)
    value, weight, keys = pl.col("value"), pl.col("weight"), ("person", "arm")
    parts = segments[rows].with_columns(
        arm=arm_indices,
        weight=weights,
        arm_weight=arm_weights[arm_indices],
        value=compute_dosage(segments, cohort.is_tumour_segments).gather(rows),
    )
    # Accumulating each sign from its extreme reaches half of the arm at the median, if at all.
    parts = parts.sort(value.abs(), "start", descending=True)
    medians = parts.filter(2 * weight.cum_sum().over(*keys, value > 0) > pl.col("arm_weight"))
    medians = medians.unique(keys, keep="first")
    medians = medians.with_columns(arms.select(INTERVAL_COLUMNS)[medians["arm"]])
    return replace(
        Cohort.from_frames(cohort.samples, medians, cohort.chromosomes),
        sites=arms,
        is_tumour_segments=cohort.is_tumour_segments,
    )


@dataclass(frozen=True)
class AlteredFractions:
    """The fraction of the autosomal genome that is altered, by sample and chromosome.

    Attributes:
        chromosomes: The names of the columns.
        values: The contribution of each chromosome, with shape (samples, chromosomes).
    """

    chromosomes: tuple[str, ...]
    values: FloatArray

    @classmethod
    def from_cohort(cls, cohort: Cohort, call_type: CallType = "all") -> Self:
        """Measure the calls of `call_type` in bases or, for a matrix, in sites."""
        names, change = cohort.chromosomes.names, cohort.change
        mask = change != 0 if call_type == "all" else (change < 0) == (call_type == "del")
        mask &= ~cohort.calls["chrom"].is_in(_NON_AUTOSOMES).to_numpy()
        calls, samples = cohort.intervals[mask], cohort.sample_indices[mask]
        cells = samples * len(names) + calls.chromosome
        weights: IntArray | None = None
        if cohort.sites is None:
            merged, merged_indices = merge_intervals(calls.offset_by_group(samples))
            cells, weights = cells[np.unique(merged_indices, return_index=True)[1]], merged.length
        totals = np.bincount(cells, weights, len(cohort.samples) * len(names))
        return cls(names, totals.reshape(-1, len(names)) / max(_measure_autosomes(cohort), 1))

    def sum_fractions(self, excluded_chromosome: str | None = None) -> FloatArray:
        """Return each sample's fraction, without the part on `excluded_chromosome`."""
        mask = [name != excluded_chromosome for name in self.chromosomes]
        return np.asarray(self.values[:, mask].sum(axis=1))


def _measure_autosomes(cohort: Cohort) -> int:
    """Return the number of autosomal bases or, for a matrix, sites."""
    if cohort.sites is not None:
        return int((~cohort.sites["chrom"].is_in(_NON_AUTOSOMES)).sum())
    build = get_arm_build(cohort.chromosomes)
    lengths = _find_max_ends(cohort) if build is None else LENGTHS[build]
    return sum(length for name, length in lengths.items() if name not in _NON_AUTOSOMES)


def _find_max_ends(cohort: Cohort) -> dict[str, int]:
    ends = pl.concat(t.select("chrom", "end") for t in (cohort.calls, cohort.neutral_segments))
    return dict(ends.group_by("chrom").agg(pl.max("end")).iter_rows())
