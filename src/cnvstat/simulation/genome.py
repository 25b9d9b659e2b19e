"""A synthetic genome: genes, and calls with a realistic spectrum of frequencies."""

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.intervals import STRIDE, Intervals, merge_intervals

# Slightly shorter than the human autosomes in any build.
_MEGABASES = np.array(
    [245, 240, 195, 188, 178, 168, 156, 143, 136, 131, 132,
     130, 112, 104, 98, 86, 76, 74, 56, 60, 44, 47]
)  # fmt: skip
_MAX_LENGTH = 3_000_000
_MAX_FREQUENCY = 0.03

AUTOSOMES = Chromosomes(tuple(str(number + 1) for number in range(_MEGABASES.size)))


def simulate_intervals(rng: np.random.Generator, count: int, median_kb: float) -> Intervals:
    """Draw `count` intervals with log-normal lengths, uniformly over the autosomes."""
    chromosome = rng.choice(_MEGABASES.size, count, p=_MEGABASES / _MEGABASES.sum())
    start = rng.integers(_MAX_LENGTH, _MEGABASES[chromosome] * 10**6 - 2 * _MAX_LENGTH)
    length = (1000 * median_kb * rng.lognormal(size=count)).clip(2000, _MAX_LENGTH).astype(np.int64)
    return Intervals(chromosome * STRIDE + start, chromosome * STRIDE + start + length)


def simulate_genes(rng: np.random.Generator, count: int) -> pl.DataFrame:
    """Return genes, named in order of position."""
    genes = simulate_intervals(rng, count, median_kb=25)
    names = pl.format("SIM{}", pl.int_range(1, count + 1).cast(pl.String).str.zfill(5))
    return AUTOSOMES.to_frame(genes[np.argsort(genes.start)]).with_columns(gene=names)


def simulate_calls(rng: np.random.Generator, rates: FloatArray) -> pl.DataFrame:
    """Draw calls for samples whose expected call counts are `rates`.

    The number of loci seen k times falls as 1/k², so most loci are private and a few are common.
    """
    total = round(rates.sum())
    counts = rng.zipf(2, total)
    counts = counts[counts <= max(_MAX_FREQUENCY * rates.size, 1)]
    counts = counts[: np.searchsorted(counts.cumsum(), total) + 1]
    locus = np.repeat(np.arange(counts.size), counts)
    gain_probability = rng.choice([0, 0.5, 1], counts.size, p=[0.45, 0.15, 0.4])
    sample_indices = rng.choice(rates.size, locus.size, p=rates / rates.sum())
    intervals = simulate_intervals(rng, counts.size, median_kb=90)[locus]
    return simulate_locus_calls(
        rng, sample_indices, intervals, rng.random(locus.size) < gain_probability[locus]
    )


def simulate_locus_calls(
    rng: np.random.Generator, sample_indices: IntArray, loci: Intervals, is_gain: BoolArray
) -> pl.DataFrame:
    """Return a call at each locus, with random error in its breakpoints."""
    jitter = np.round(
        rng.normal(0, 0.04, (2, sample_indices.size)).clip(-0.2, 0.2) * loci.length, -3
    )
    ends = Intervals(loci.start + jitter[0].astype(np.int64), loci.end + jitter[1].astype(np.int64))
    change = np.where(is_gain, 1, -1) * (1 + (rng.random(sample_indices.size) < 0.03))
    return AUTOSOMES.to_frame(ends).with_columns(
        person=sample_indices, change=change, copies=2 + change
    )


def drop_overlapping_calls(calls: pl.DataFrame) -> pl.DataFrame:
    """Keep the first of each sample's overlapping calls."""
    group = merge_intervals(
        AUTOSOMES.to_global_intervals(calls).offset_by_group(calls["person"].to_numpy())
    )[1]
    return calls[np.unique(group, return_index=True)[1]]
