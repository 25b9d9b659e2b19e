"""The orientation of a copy-number matrix, and the position of each of its sites."""

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count, format_values
from cnvstat.genome.chromosomes import UNPLACED_CHROMOSOME
from cnvstat.genome.gene_sets import GeneSets
from cnvstat.genome.genes import Genes
from cnvstat.genome.intervals import INTERVAL_COLUMNS, MAX_POSITION
from cnvstat.io.calls.matrix_layout import LESION_POSITION, SAMPLE_LABELS, SITE_LABELS
from cnvstat.io.samples.identifiers import extract_ids, find_sample_indices
from cnvstat.io.samples.sample_map import SampleMap
from cnvstat.io.samples.sheet_files import read_sheet_table
from cnvstat.io.samples.sheets import list_sheet_sources
from cnvstat.io.table.grid import Grid
from cnvstat.io.table.positions import (
    CHROM_ALIASES,
    END_ALIASES,
    INTERVAL_ALIASES,
    START_ALIASES,
    is_bed,
    parse_intervals,
)
from cnvstat.io.table.table import Table
from cnvstat.options.inputs import ReadOptions

# As in chr1:100-200, GISTIC's chr1:100-200(probes 1:9), chr1_100_200 and R's chr1.100.200.
_INTERVAL_NAME = (
    r"^(?:(?P<chrom>[^\s:]+):\s*(?P<start>\d[\d,]*)\s*[-–]\s*(?P<end>\d[\d,]*)(?:\D.*)?"
    r"|(?P<chrom2>(?i:chr)[0-9A-Za-z]+)[_.-](?P<start2>\d+)[_.-](?P<end2>\d+)(?:\D.*)?)$"
)
# Unplaced sites are far enough apart that no merging of nearby calls joins them.
_MAX_UNPLACED_SPACING = 10**7


def has_sample_rows(grid: Grid, genes: Genes | None, options: ReadOptions) -> bool:
    """Return whether the rows of `grid` are samples, and its columns are sites.

    Raises:
        InputError: If neither the labels, the sample sheet nor the genes determine this.
    """
    labels = grid.labels
    row_names = get_row_names(labels, ()).drop_nulls()
    if labels.find_column(*START_ALIASES, LESION_POSITION) or _has_interval_names(row_names):
        return False
    if _has_interval_names(grid.names):
        return True
    # Tables that were transposed in a spreadsheet keep the first cell, so IDs take precedence.
    counts = _count_known_samples([row_names, grid.names], options)
    if counts[0] != counts[1]:
        return counts[0] / max(len(row_names), 1) > counts[1] / len(grid.names)
    if genes is not None:
        counts = [_find_genes(names, genes).count() for names in (row_names, grid.names)]
        if counts[0] != counts[1]:
            return counts[0] < counts[1]
    if labels.find_column(*SITE_LABELS, *INTERVAL_ALIASES):
        return False
    if labels.find_column(*SAMPLE_LABELS):
        return True
    raise InputError(
        f"{labels.paths[0]} is a matrix, but it is unclear whether its rows "
        f"({format_values(row_names, 3)}) or its columns ({format_values(grid.names, 3)}) are the "
        "samples. Pass a sample sheet with matching IDs (see --id-pattern and --sample-map), or "
        "name the first column sample or site."
    )


def get_row_names(labels: Table, aliases: tuple[str, ...]) -> pl.Series:
    """Return the column that matches `aliases`, or else the first that is not a position."""
    roles = (CHROM_ALIASES, START_ALIASES, END_ALIASES, ("fid",), ("width", "length"), ("strand",))
    others = labels.cells.drop(filter(None, (labels.find_column(*role) for role in roles)))
    column = labels.find_column(*aliases) or next(iter(others.columns), None)
    if column is None:
        return pl.repeat(None, len(labels), dtype=pl.String, eager=True).alias("name")
    return labels.get_text(column, required=False).alias("name")


def locate_sites(labels: Table, genes: Genes | None) -> pl.DataFrame:
    """Return the chrom, start, end and name of the site in each row of `labels`.

    Positions come from columns, from names that are intervals, or from `genes`. Sites without one
    have a null position.
    """
    names = get_row_names(labels, (*SITE_LABELS, "name", "id"))
    if entrez_column := labels.find_column("entrezgeneid"):
        names = names.fill_null(labels.get_text(entrez_column, required=False))
    if all(labels.find_column(*role) for role in (CHROM_ALIASES, START_ALIASES, END_ALIASES)):
        return parse_intervals(labels, zero_based=is_bed(labels.paths[0])).with_columns(names)
    labels.raise_on_invalid_row(names.is_null(), "the site has no name. Enter one.")
    column = labels.find_column(LESION_POSITION, *INTERVAL_ALIASES)
    text = labels.get_text(column) if column else names
    if _has_interval_names(text):
        parts = text.str.extract_groups(_INTERVAL_NAME).struct.unnest()
        parts = parts.select(pl.coalesce(name, f"{name}2") for name in INTERVAL_COLUMNS)
        labels.raise_on_invalid_row(
            parts["chrom"].is_null(), "'{}' is not an interval such as chr1:100-200.", text
        )
        return parse_intervals(labels.with_cells(parts)).with_columns(names)
    if genes is None:
        positions = pl.Schema({"chrom": str, "start": int, "end": int}).to_frame()
        return positions.clear(len(names)).with_columns(names)
    indices = _find_genes(names, genes)
    if not indices.count():
        record_note(f"None of the sites of {labels.paths[0]} is named after a gene of --genes.")
    # A gene with several loci is located at the one with the longest extent.
    extents = genes.transcripts.group_by("gene", "chrom").agg(pl.min("start"), pl.max("end"))
    is_alternate = pl.col("chrom").str.contains("_")
    extents = extents.sort("gene", is_alternate, pl.col("start") - pl.col("end"), "chrom")
    extents = extents.unique("gene", keep="first", maintain_order=True)
    return extents.drop("gene")[indices].with_columns(names)


def assign_distinct_positions(sites: pl.DataFrame, label: str) -> pl.DataFrame:
    """Give each site a distinct position, on `UNPLACED_CHROMOSOME` if it has none.

    Calls are assigned to sites by position. Sites with one position and different names, such as
    overlapping genes, are therefore distinguished by extending the later ones by a base each.
    """
    is_unplaced = sites["chrom"].is_null()
    if count := int(is_unplaced.sum()):
        record_note(
            f"{label}: {format_count(count, 'site has', 'sites have')} no position, and can only "
            "be tested by site. --genes gives positions to genes."
        )
    rank = pl.when(is_unplaced).then("name").rank("ordinal").cast(pl.Int64)
    position = rank * min(_MAX_UNPLACED_SPACING, MAX_POSITION // (2 * max(count, 1)))
    sites = sites.with_columns(
        pl.col("chrom").fill_null(UNPLACED_CHROMOSOME), pl.col("start", "end").fill_null(position)
    )
    repeat_index = pl.col("name").fill_null("").rank("ordinal").over(INTERVAL_COLUMNS) - 1
    extended_count = sites.select((repeat_index > 0).sum()).item()
    while sites.select(INTERVAL_COLUMNS).is_duplicated().any():
        sites = sites.with_columns(pl.col("end") + repeat_index)
    if extended_count:
        record_note(
            f"{label}: {format_count(extended_count, 'site has', 'sites have')} the position of "
            "another, and will end a base later to remain distinct."
        )
    return sites


def _has_interval_names(names: pl.Series) -> bool:
    return 2 * names.str.contains(_INTERVAL_NAME).sum() > len(names)


def _find_genes(names: pl.Series, genes: Genes) -> pl.Series:
    """Return the index of each name's gene, or null if it has none or several."""
    # GISTIC writes SYMBOL|chr1 for a symbol on several chromosomes; others append an ID.
    symbols = names.str.replace(r"\s*(\|.*|\(\d+\))$", "")
    members = symbols.to_frame("gene").with_row_index("set")
    matches = GeneSets([], members).match_genes(genes)
    row = pl.when(pl.len().over("set") == 1).then("row")
    return matches.select("set", row=row).unique("set", maintain_order=True)["row"]


def _count_known_samples(candidates: list[pl.Series], options: ReadOptions) -> list[int]:
    """Count the names of each candidate that a sample sheet or the sample map has."""
    columns = [] if options.sample_map is None else SampleMap.read(options.sample_map).columns
    for source in list_sheet_sources(options.samples)[:1]:
        table = read_sheet_table(source, options.id, options.sheet_columns)
        id_column = table.find_column(options.id or "sample", *SAMPLE_LABELS, "id")
        names = [id_column] if id_column else table.cells.columns[:1]
        columns += [table.get_text(name, required=False) for name in names]
        # A sheet with traits as rows has the IDs in its header.
        columns += [] if id_column else [pl.Series(table.cells.columns[1:], dtype=pl.String)]
    ids = pl.concat([pl.Series(dtype=pl.String), *columns]).drop_nulls()
    if (pattern := options.id_pattern) is not None:
        ids = pl.concat([ids, extract_ids(ids, pattern).drop_nulls()])
        candidates = [extract_ids(names, pattern).drop_nulls().unique() for names in candidates]
    known = ids.unique().to_frame("sample")
    return [find_sample_indices(names, known).count() for names in candidates]
