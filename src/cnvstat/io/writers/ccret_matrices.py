"""CCRET's three input matrices (Tzeng et al. 2015), with a row for each sample."""

from collections.abc import Iterator

import polars as pl

from cnvstat.data.cohort import Cohort
from cnvstat.data.loci import Loci, LocusSpec, build_loci
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.genome.genes import Genes
from cnvstat.io.table.escaping import escape_formulas
from cnvstat.io.writers.files import Content

# At two bytes for most cells, a file this large takes 4 GB.
MAX_CELLS = 2 * 10**9
_BLOCK_CELLS = 2**22


def build_matrix_files(cohort: Cohort, genes: Genes | None) -> dict[str, Content]:
    """Return DS (0 to 4 copies) and Len (kb) by region, and GI (1 loss, 2 gain) by gene hit.

    If a sample has several calls at a locus, the longest sets DS and GI, and Len is their sum.
    """
    if cohort.calls.is_empty():
        raise InputError("There are no calls to write as matrices. Check the input.")
    regions = build_loci(cohort, LocusSpec("region"))
    names = regions.table.select(pl.format("{}:{}-{}", "chrom", "start", "end")).to_series()
    cells = _aggregate_cells(cohort, regions, "regions")
    files: dict[str, Content] = {
        "DS.tsv": _iter_matrix_text(cohort, names, cells, (2 + pl.col("change")).clip(0, 4), "2"),
        "Len.tsv": _iter_matrix_text(cohort, names, cells, pl.col("length") / 1000, "0"),
    }
    if genes is None:
        record_note("The GI matrix requires genes. Pass --genes to write it too.")
        return files
    cells = _aggregate_cells(cohort, build_loci(cohort, LocusSpec("gene", genes)), "genes")
    names = genes.names.gather(cells["locus"].unique().sort())
    cells = cells.with_columns(pl.col("locus").rank("dense") - 1)
    return files | {
        "GI.tsv": _iter_matrix_text(cohort, names, cells, 1 + (pl.col("change") > 0), "0")
    }


def _aggregate_cells(cohort: Cohort, loci: Loci, unit: str) -> pl.DataFrame:
    """Return a row for each sample and locus with a call, sorted by both."""
    calls = cohort.calls.select("person", "change", length=cohort.intervals.length)[
        loci.call_indices
    ]
    cells = (
        calls.with_columns(locus=loci.locus_indices)
        .sort("person", "locus", "length", "change")
        .group_by("person", "locus", maintain_order=True)
        .agg(pl.last("change"), pl.sum("length"), mixed=pl.col("change").sign().n_unique() > 1)
    )
    if mixed_count := int(cells["mixed"].sum()):
        record_note(
            f"In {format_count(mixed_count, 'cell')} by {unit}, the longer of a loss and a gain "
            "is written."
        )
    if len(cohort.samples) * (width := cells["locus"].n_unique()) > MAX_CELLS:
        raise InputError(
            f"{len(cohort.samples):,} samples by {width:,} {unit} exceeds the limit of "
            f"{MAX_CELLS:,} cells. Filter the calls, or use --to table: the tests do not use "
            "matrices."
        )
    return cells


def _iter_matrix_text(
    cohort: Cohort, names: pl.Series, cells: pl.DataFrame, value: pl.Expr, normal: str
) -> Iterator[bytes]:
    """Yield a matrix in blocks of rows, slicing each run of normal cells from one string."""
    yield (
        pl.DataFrame([["sample", *escape_formulas(names)]], orient="row")
        .write_csv(separator="\t", include_header=False)
        .encode()
    )
    filler = pl.lit(f"\t{normal}" * len(names))
    gap = pl.col("locus").cast(pl.Int64).diff().fill_null(pl.col("locus") + 1).over("person") - 1
    entries = cells.with_columns(gap=gap, value=value.cast(pl.String))
    sample_labels = escape_formulas(cohort.samples["sample"]).to_frame().with_row_index("person")
    block_row_count = max(_BLOCK_CELLS // max(len(names), 1), 1)
    for block in sample_labels.cast({"person": pl.Int64}).iter_slices(block_row_count):
        first, stop = entries["person"].search_sorted(block["person"][[0, -1]] + pl.Series([0, 1]))
        rows = (
            entries[first:stop]
            .with_columns(text=filler.str.slice(0, 2 * pl.col("gap")) + "\t" + pl.col("value"))
            .group_by("person")
            .agg(pl.col("text").str.join(""), done=pl.max("locus") + 1)
        )
        trailing_cells = filler.str.slice(2 * pl.col("done").fill_null(0))
        lines = block.join(rows, on="person", how="left", maintain_order="left").select(
            pl.concat_str("sample", "text", trailing_cells, ignore_nulls=True)
        )
        yield lines.write_csv(include_header=False, quote_style="never").encode()
