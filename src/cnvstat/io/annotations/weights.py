"""Locus weights: a weight for each gene, or for each interval."""

import polars as pl

from cnvstat.errors import InputError
from cnvstat.io.annotations.genes import GENE_ALIASES
from cnvstat.io.table.header import Header
from cnvstat.io.table.positions import (
    has_interval_columns,
    has_leading_interval,
    is_bed,
    parse_intervals,
)
from cnvstat.io.table.sniffer import Dialect, TextFile, is_number
from cnvstat.io.table.table import Table
from cnvstat.options.sources import Frame, TableSource

_EXPECTED_FORMAT = "the columns gene and weight, or chrom, start, end and weight"
_WEIGHT_ALIASES = ("weight", "weights", "w", "score")


def read_weights(source: TableSource) -> pl.DataFrame:
    """Return `weight` with either `gene` or `chrom`, `start` and `end` (closed, 1-based)."""
    zero_based = False
    if isinstance(source, Frame):
        if not _is_header(source.columns):
            raise InputError(f"A table of weights requires {_EXPECTED_FORMAT}.")
        table = Table.from_frame(source, "the weights")
    else:
        text = TextFile.read(source)
        block = text.find_table_by_header(_is_header) or text.find_headerless_table(
            _infer_weight_dialect
        )
        if block is None:
            raise text.make_format_error(_EXPECTED_FORMAT)
        table, zero_based = Table.from_text(block), is_bed(text.path, text.content)
    if not len(table):
        raise InputError(f"{table.paths[0]} contains no weights. Expected {_EXPECTED_FORMAT}.")
    weight = table.parse_numbers(table.find_column(*_WEIGHT_ALIASES) or "weight", required=True)
    table.raise_on_invalid_row(
        weight < 0, "the weight {} is negative. Weights must be at least 0.", weight
    )
    if has_interval_columns(table.cells.columns):
        loci = parse_intervals(table, zero_based=zero_based)
    else:
        loci = pl.DataFrame({"gene": table.get_text(table.find_column(*GENE_ALIASES) or "gene")})
    weights = loci.with_columns(weight=weight)
    first_weight = weights.select(pl.first("weight").over(loci.columns)).to_series()
    table.raise_on_invalid_row(
        weight != first_weight,
        "this locus has the weight {} on an earlier line. Keep one.",
        first_weight,
    )
    return weights.unique(maintain_order=True)


def _is_header(names: list[str]) -> bool:
    header = Header(names)
    return header.has_column(*_WEIGHT_ALIASES) and (
        header.has_column(*GENE_ALIASES) or has_interval_columns(names)
    )


def _infer_weight_dialect(fields: list[str], separator: str) -> Dialect | None:
    if len(fields) == 2 and is_number(fields[1]):
        return Dialect(separator, ("gene", "weight"))
    if len(fields) in (4, 5) and has_leading_interval(fields):
        return Dialect(separator, ("chrom", "start", "end", *["name", "weight"][5 - len(fields) :]))
    return None
