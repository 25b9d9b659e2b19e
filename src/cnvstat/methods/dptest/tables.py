"""DPtest's result tables."""

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.phenotypes import Phenotype
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.genes import Genes
from cnvstat.genome.intervals import STRIDE, Intervals, compute_group_bounds
from cnvstat.methods.dptest.ratios import PreparedRatios
from cnvstat.methods.dptest.search import SearchResult
from cnvstat.methods.dptest.solver import compute_run_means

_MAX_HEATMAPS = 10
_MAX_HEATMAP_BINS = _MAX_HEATMAP_ROWS = 60
_MIN_FLANK_PROBES = 10
# A row of one sample would disclose its trait value and its log2 ratios.
_MIN_ROW_SAMPLES = 3
_HEATMAP_SCHEMA = pl.Schema(
    {"region": int, "chrom": str, "start": int, "end": int}
    | {"rank": int, "people": int, "trait_value": float, "log2": float}
)


def rank_regions(result: SearchResult) -> pl.DataFrame:
    """Add the column `region`, the rank by decreasing |z|, and sort by it."""
    rank = pl.col("z").abs().rank("ordinal", descending=True).cast(pl.Int64)
    return result.regions.with_columns(region=rank).sort("region")


def build_region_table(
    regions: pl.DataFrame,
    sites: Intervals,
    data: AnalysisData,
    genes: Genes | None,
) -> pl.DataFrame:
    """Return the table `dptest`: each region's coordinates, statistics and overlapping genes."""
    first, peak, last = (regions[name].to_numpy() for name in ("first", "peak", "last"))
    intervals = Intervals(sites.start[first], sites.end[last])
    table = regions.hstack(data.cohort.chromosomes.to_frame(intervals)).select(
        *("region", "chrom", "start", "end"),
        peak=(sites.start[peak] + sites.end[peak]) // 2 % STRIDE,
        probes=last - first + 1,
        n=np.full(first.size, data.sample_count),
        z="z",
        difference="difference",
        p="p",
        p_method=pl.lit("permutation"),
        q="q",
    )
    if genes is None:
        return table
    row, gene = genes.find_hits(data.cohort.chromosomes, intervals)
    names = pl.DataFrame({"region": row + 1, "genes": genes.names.gather(gene)})
    names = names.group_by("region").agg(pl.col("genes").str.join(","))
    return table.join(names, on="region", how="left", maintain_order="left")


def build_track_table(
    result: SearchResult, sites: Intervals, chromosomes: Chromosomes
) -> pl.DataFrame:
    """Return a row per run of probes with equal fitted difference, with its most extreme z."""
    is_run_start = np.append(True, (np.diff(result.fit) != 0) | (np.diff(sites.chromosome) != 0))
    run_starts = np.flatnonzero(is_run_start)
    low, high = (extreme.reduceat(result.z, run_starts) for extreme in (np.minimum, np.maximum))
    return chromosomes.to_frame(
        compute_group_bounds(sites, np.cumsum(is_run_start) - 1, run_starts.size)
    ).with_columns(
        probes=np.diff(run_starts, append=is_run_start.size),
        difference=result.fit[run_starts],
        z=np.where(high > -low, high, low),
    )


def build_heatmap_table(
    regions: pl.DataFrame,
    ratios: PreparedRatios,
    chromosomes: Chromosomes,
    phenotype: Phenotype,
    min_cell_count: int | None = None,
) -> pl.DataFrame:
    """Average the log2 ratios in and around the top regions on a grid of at most 60 × 60.

    Samples are sorted by the trait, then by their mean in the region. Each row averages
    consecutive samples, and never mixes cases with controls. It has at least `min_cell_count`
    samples and at least `_MIN_ROW_SAMPLES`, so the table is empty if a group has fewer.
    """
    chromosome = np.unique(ratios.sites.chromosome, return_inverse=True)[1]
    top_regions = regions.head(_MAX_HEATMAPS).with_columns(
        chromosome_index=chromosome[regions["first"].head(_MAX_HEATMAPS).to_numpy()]
    )
    group_sizes = [int(mask.sum()) for mask in reversed(phenotype.groups.values())]
    group_sizes = group_sizes or [len(phenotype)]
    min_row_size = max(_MIN_ROW_SAMPLES, min_cell_count or 0)
    if min(group_sizes) < min_row_size:
        return _HEATMAP_SCHEMA.to_frame()
    max_row_count = _MAX_HEATMAP_ROWS // len(group_sizes)
    row_sizes = np.concatenate(
        [_split_evenly(size, min(max_row_count, size // min_row_size)) for size in group_sizes]
    )
    heatmaps = [_HEATMAP_SCHEMA.to_frame()]
    for (k,), chromosome_regions in top_regions.group_by("chromosome_index"):
        values, offset = ratios.readers[k](), int(chromosome.searchsorted(k))
        for region, first, last in chromosome_regions.select("region", "first", "last").iter_rows():
            first, stop = first - offset, last + 1 - offset
            flank = max(stop - first, _MIN_FLANK_PROBES)
            probe_indices = np.arange(max(first - flank, 0), min(stop + flank, len(values)))
            bin_sizes = _split_evenly(probe_indices.size, _MAX_HEATMAP_BINS)
            order = np.lexsort((values[first:stop].mean(axis=0), phenotype.values))
            binned = compute_run_means(values[probe_indices], bin_sizes.astype(float))
            bins = np.repeat(np.arange(bin_sizes.size), bin_sizes)
            intervals = chromosomes.to_frame(
                compute_group_bounds(ratios.sites[offset + probe_indices], bins, bin_sizes.size)
            )
            row, column = np.indices((row_sizes.size, bin_sizes.size)).reshape(2, -1)
            cells = intervals[column].with_columns(
                region=region,
                rank=row + 1,
                people=row_sizes[row],
                trait_value=_compute_bin_means(phenotype.values[order, None], row_sizes)[row, 0],
                log2=_compute_bin_means(binned.T[order].astype(float), row_sizes).ravel(),
            )
            heatmaps.append(cells.select(_HEATMAP_SCHEMA.names()).cast(_HEATMAP_SCHEMA))
    return pl.concat(heatmaps).sort("region", maintain_order=True)


def _split_evenly(total: int, max_bin_count: int) -> IntArray:
    """Return the sizes of at most `max_bin_count` nearly equal bins that sum to `total`."""
    return np.bincount(np.arange(total) * min(total, max_bin_count) // total)


def _compute_bin_means(values: FloatArray, counts: IntArray) -> FloatArray:
    """Average consecutive runs of `counts[k]` rows."""
    return np.asarray(np.add.reduceat(values, np.cumsum(counts) - counts) / counts[:, None])
