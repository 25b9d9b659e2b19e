"""The calls and genes around a locus, without sample IDs: the data of a locus plot."""

import numpy as np
import polars as pl

from cnvstat.data.cohort import Cohort
from cnvstat.data.phenotypes import Phenotype
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.genes import Genes
from cnvstat.genome.intervals import INTERVAL_COLUMNS, Intervals, find_overlaps

MAX_TRACK_CALLS, MAX_TRACK_GENES = 120, 300
TRACK_SCHEMA = pl.Schema(
    {"track": str, "chrom": str, "start": int, "end": int}
    | {"type": str, "gene": str, "carriers": int, "people": int}
    | {"name": str, "pip": float, "credible_set": int}
)


def build_locus_tracks(
    cohort: Cohort,
    region: pl.DataFrame,
    genes: Genes | None,
    phenotype: Phenotype | None,
    finemap: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Return the tracks of a one-row `region`: itself, each group's overlapping calls, and genes.

    A group with many calls is downsampled evenly; `carriers` and `people` count the whole group.

    Args:
        finemap: Rows of the table of that name, which become the track "pip".
    """
    interval = cohort.chromosomes.to_global_intervals(region)
    call_indices = np.sort(find_overlaps(cohort.grouped.intervals, interval)[0])
    call_type = pl.when(pl.col("change") < 0).then(pl.lit("del")).otherwise(pl.lit("dup"))
    calls = cohort.call_rows[call_indices].with_columns(type=call_type).sort("type", "start", "end")
    calls = cohort.expand_groups(calls.select("person", "type", *INTERVAL_COLUMNS))
    tracks = [region.select(*INTERVAL_COLUMNS, track=pl.lit("region"))]
    groups = {"everyone": np.ones(len(cohort.samples), dtype=bool)}
    for name, mask in (groups if phenotype is None else phenotype.display_groups).items():
        subset = calls.filter(mask[calls["person"].to_numpy()])
        counts = {"carriers": subset["person"].n_unique(), "people": int(mask.sum())}
        # A group without calls keeps one empty row, which gives its size.
        stride = 1 + len(subset) // MAX_TRACK_CALLS
        subset = subset.gather_every(stride) if len(subset) else subset.clear(1)
        tracks.append(subset.with_columns(track=pl.lit(name), **counts))
    window = interval.pad_ends(int(interval.length[0]))
    if finemap is not None:
        tracks.append(
            finemap.drop("carriers", "name", strict=False).with_columns(track=pl.lit("pip"))
        )
        members = cohort.chromosomes.to_global_intervals(finemap.drop_nulls("credible_set"))
        window = Intervals(
            np.append(window.start, members.start).min(keepdims=True),
            np.append(window.end, members.end).max(keepdims=True),
        )
    if genes is not None:
        tracks += _build_annotation_tracks(cohort.chromosomes, region, window, genes)
    table = pl.concat([TRACK_SCHEMA.to_frame(), *tracks], how="diagonal_relaxed")
    return table.select(TRACK_SCHEMA.names())


def _build_annotation_tracks(
    chromosomes: Chromosomes, region: pl.DataFrame, window: Intervals, genes: Genes
) -> list[pl.DataFrame]:
    """Return the genes in `window` that are nearest to `region`, their exons, and the cytobands."""

    def select_rows(table: pl.DataFrame, track: str) -> pl.DataFrame:
        rows = np.sort(find_overlaps(chromosomes.to_global_intervals(table), window)[0])
        return table[rows].with_columns(track=pl.lit(track), chrom=pl.lit(region["chrom"][0]))

    midpoint = (region["start"][0] + region["end"][0]) // 2
    distance = ((pl.col("start") + pl.col("end")) // 2 - midpoint).abs()
    tracks = [select_rows(genes.table, "genes").sort(distance, "gene").head(MAX_TRACK_GENES)]
    if genes.listed_exons is not None:
        exons = genes.listed_exons.join(tracks[0], on="gene", how="semi").unique()
        tracks.append(select_rows(exons.sort("gene", "start", "end"), "exons"))
    tracks = [track.with_columns(gene=genes.names.gather(track["gene"])) for track in tracks]
    if genes.cytobands is not None:
        tracks.append(select_rows(genes.cytobands, "cytobands"))
    return tracks
