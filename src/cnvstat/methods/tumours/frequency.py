"""The frequency of gains and losses along the genome, by outcome group."""

import numpy as np
import polars as pl

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.genome.intervals import INTERVAL_COLUMNS, STRIDE, Intervals, expand_ranges

BIN_LENGTH = 1_000_000


def build_frequency_table(data: AnalysisData) -> pl.DataFrame:
    """Return the fraction of each group with a gain and with a loss at the middle of each bin."""
    cohort, tables = data.cohort, []
    bins = _build_bins(data.source)
    positions = (bins.start + bins.end) // 2
    for group, mask in data.phenotype.display_groups.items():
        size, frequencies = int(mask.sum()), {}
        for name, sign in ("gain_frequency", 1), ("loss_frequency", -1):
            calls = cohort.intervals[mask[cohort.sample_indices] & (cohort.change * sign > 0)]
            counts = np.sort(calls.start).searchsorted(positions, "right")
            counts -= np.sort(calls.end).searchsorted(positions)
            frequencies[name] = counts.clip(max=size) / max(size, 1)
        table = cohort.chromosomes.to_frame(bins)
        tables.append(table.select(pl.lit(group).alias("group"), pl.all(), n=size, **frequencies))
    return pl.concat(tables).cast({"n": pl.Int64})


def _build_bins(cohort: Cohort) -> Intervals:
    """Return a matrix's sites, or else bins over the span of each chromosome's segments."""
    if cohort.sites is not None:
        return cohort.chromosomes.to_global_intervals(cohort.sites)
    segments = pl.concat(
        t.select(INTERVAL_COLUMNS) for t in (cohort.calls, cohort.neutral_segments)
    )
    spans = segments.group_by("chrom").agg(pl.min("start"), pl.max("end"))
    intervals = cohort.chromosomes.to_global_intervals(spans)
    starts, ends = np.sort(intervals.start), np.sort(intervals.end)
    first, last = ((positions % STRIDE - 1) // BIN_LENGTH for positions in (starts, ends))
    rows, numbers = expand_ranges(first, last + 1)
    start = ends[rows] // STRIDE * STRIDE + numbers * BIN_LENGTH + 1
    return Intervals(start, np.minimum(start + BIN_LENGTH - 1, ends[rows]))
