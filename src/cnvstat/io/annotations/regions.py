"""Regions: BED files, PLINK range lists, tables, and text such as chr16:29,500,000-30,200,000."""

import os
import re
from pathlib import Path

import polars as pl

from cnvstat.events import record_note
from cnvstat.genome.intervals import MAX_POSITION
from cnvstat.io.table.positions import INTERVAL_PATTERN, read_interval_frame, read_interval_table
from cnvstat.io.table.sniffer import TextFile
from cnvstat.io.table.table import Table
from cnvstat.options.sources import Frame

RegionSource = str | Path | Frame

_EXPECTED_FORMAT = "regions: a chromosome, a start, an end and an optional name"
_NAME_ALIASES = (
    "name",
    "regionname",
    "iscaregionname",
    "id",
    "label",
    "gene",
    "symbol",
    "locus",
    "region",
)
_TYPE_ALIASES = ("type", "cnvtype", "svtype", "cnv")
# The numbers are copy numbers, as in PLINK's TYPE.
_TYPES = dict.fromkeys(["del", "deletion", "loss", "0", "1"], "del")
_TYPES |= dict.fromkeys(["dup", "duplication", "gain", "3", "4"], "dup")
_BOTH_TYPES = ["any", "all", "both", "cnv", "del/dup", "del,dup", "na", "."]
_TYPED_REGION = re.compile(r"(?i)(.+):(del|deletion|loss|dup|duplication|gain|any)")
_WHOLE_CHROMOSOME = re.compile(r"(?i)(chr)?(\d+|X|Y|MT?)")


def read_regions(source: RegionSource) -> pl.DataFrame:
    """Read genomic regions.

    Args:
        source: A BED file, a PLINK range list, a table or data frame with the columns chrom, start
            and end, or text that lists regions or entire chromosomes, such as "chr1:100-200,chrX".
            Each may end in a call type, as in "chr1:100-200:del".

    Returns:
        The columns chrom, start, end (closed, 1-based) and name, in input order. The default name
        is "chrom:start-end". If the source has a column of call types, `type` is "del", "dup", or
        null for both.

    Raises:
        InputError: If `source` cannot be read, lists no regions or has an invalid interval.

    Example:
        >>> import cnvstat
        >>> cnvstat.read_regions("chr16:29,500,000-30,200,000").rows()
        [('chr16', 29500000, 30200000, 'chr16:29500000-30200000')]
    """
    if isinstance(source, str) and (parsed := _parse_region_text(source)) is not None:
        source = parsed
    if isinstance(source, Frame):
        table, regions = read_interval_frame(source, "the regions")
    else:
        table, regions = read_interval_table(TextFile.read(source), "name", _EXPECTED_FORMAT)
    # In BED, the fourth column is the name regardless of its header.
    fourth = table.cells.columns[3:4] if table.cells.columns[1:3] == ["start", "end"] else []
    column = table.find_column(*_NAME_ALIASES) or next(
        (
            c
            for c in fourth
            if c != table.find_column(*_TYPE_ALIASES) and table.cells[c].is_unique().all()
        ),
        None,
    )
    names = table.get_text(column, required=False) if column else None
    default = pl.format("{}:{}-{}", "chrom", "start", "end")
    regions = regions.with_columns(name=pl.coalesce(pl.lit(names, dtype=pl.String), default))
    types = _parse_types(table)
    return regions if types is None else regions.with_columns(type=types)


def _parse_types(table: Table) -> pl.Series | None:
    """Return "del", "dup" or null for each region, or None if the table has no call types."""
    if (column := table.find_column(*_TYPE_ALIASES)) is None:
        return None
    text = table.get_text(column, required=False).str.to_lowercase().str.strip_chars("<>")
    types = text.replace_strict(_TYPES, default=None, return_dtype=pl.String)
    if not types.count():
        record_note(f"The regions' column {column!r} has no call types, so it is not used.")
        return None
    table.raise_on_invalid_row(
        types.is_null() & text.is_not_null() & ~text.is_in(_BOTH_TYPES),
        "the type {} is unknown. Use del, dup or any.",
        text,
    )
    return types


def _parse_region_text(text: str) -> pl.DataFrame | None:
    if os.path.exists(text):  # noqa: PTH110 (Path.exists raises on text too long for a name)
        return None
    rows = []
    # A comma separates regions unless it is a thousands separator.
    for part in re.split(r"[\s;]+|,(?!\d{3}(?!\d|:\d))", re.sub(r"\s*([-–:])\s*", r"\1", text)):
        call_type = None
        if match := _TYPED_REGION.fullmatch(part):
            part, call_type = match.groups()
        if match := re.fullmatch(INTERVAL_PATTERN, part):
            rows.append((*match.groups(), None, call_type))
        elif _WHOLE_CHROMOSOME.fullmatch(part):
            rows.append((part, "1", str(MAX_POSITION), part, call_type))
        elif part:
            return None
    schema = dict.fromkeys(["chrom", "start", "end", "name", "type"], pl.String)
    table = pl.DataFrame(rows, schema, orient="row")
    return table if any(row[-1] not in (None, *_BOTH_TYPES) for row in rows) else table.drop("type")
