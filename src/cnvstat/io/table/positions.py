"""The interval columns of call, gene and region tables."""

import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.genome.intervals import MAX_POSITION
from cnvstat.io.table.header import Header
from cnvstat.io.table.sniffer import Dialect, TextFile
from cnvstat.io.table.table import Table
from cnvstat.options.sources import Frame

# Normalized names of each column, in order of precedence.
CHROM_ALIASES = ("chrom", "chr", "chromosome", "contig", "seqnames", "seqname", "chromosomename")
_BOUND_TEMPLATES = (
    "{}",
    "chrom{}",
    "loc{}",
    "{}pos",
    "{}position",
    "{}positionbp",
    "{}bp",
    "pos{}",
    "tx{}",
)
START_ALIASES = (
    *(name.format("start") for name in _BOUND_TEMPLATES),
    "bp1",
    "genestartbp",
    "begin",
    "from",
)
END_ALIASES = (*(name.format("end") for name in _BOUND_TEMPLATES), "bp2", "geneendbp", "stop", "to")
INTERVAL_ALIASES = ("interval", "region", "locus", "coordinates", "location", "genomiclocation")

# Patterns for one field.
POSITION_PATTERN = r"(?:\d+(?:[.,]0+)?|[1-9]\d{0,2}(?:[,.'’ \xa0\u202f]\d{3})+|[\d.,]+[eE]\+?\d+)"
INTERVAL_PATTERN = r"(?P<chrom>[^\s:]+):\s*(?P<start>\d[\d,.]*)\s*[-–]\s*(?P<end>\d[\d,.]*)"


def has_interval_columns(names: Iterable[str]) -> bool:
    """Return whether a header has chromosome, start and end columns, or one interval column."""
    header = Header(names)
    if header.has_column(*START_ALIASES):
        return header.has_column(*CHROM_ALIASES) and header.has_column(*END_ALIASES)
    return header.has_column(*INTERVAL_ALIASES)


def has_leading_interval(fields: list[str]) -> bool:
    """Return whether a row starts with a chromosome, a start and an end."""
    return len(fields) >= 3 and all(re.fullmatch(POSITION_PATTERN, f) for f in fields[1:3])


def is_bed(path: Path, content: str = "") -> bool:
    """Return whether the file name or first line indicates BED, whose starts are 0-based."""
    has_bed_header = re.match(r"(?i)#chr(om)?\t|track |browser |chrom\tchromStart\t", content)
    return bool(has_bed_header) or ".bed" in [suffix.lower() for suffix in path.suffixes[-2:]]


def parse_intervals(table: Table, *, zero_based: bool = False) -> pl.DataFrame:
    """Return the columns chrom, start and end as closed, 1-based intervals."""
    chrom, start, end = (
        table.find_column(*role) for role in (CHROM_ALIASES, START_ALIASES, END_ALIASES)
    )
    if not (chrom and start and end):
        text = table.get_text(table.find_column(*INTERVAL_ALIASES) or "interval")
        parts = text.str.extract_groups(f"^{INTERVAL_PATTERN}$").struct.unnest()
        table.raise_on_invalid_row(
            parts["chrom"].is_null(), "'{}' is not an interval such as chr1:100-200.", text
        )
        table, chrom, start, end = table.with_cells(parts), "chrom", "start", "end"
    first, last = (_parse_positions(table, name, (start, end)) for name in (start, end))
    closed = (first + zero_based).clip(1)
    table.raise_on_invalid_row(
        last < closed, "the end {} is before the start {}. Correct the row.", last, closed
    )
    names = table.get_text(chrom)
    # Spreadsheets and pandas can convert chromosome 1 to 1.0.
    if names.str.ends_with("0").any():
        names = names.str.replace(r"^(\d+)[.,]0+$", "${1}")
    return pl.DataFrame({"chrom": names, "start": closed, "end": last})


def _parse_positions(table: Table, column: str, bound_columns: tuple[str, str]) -> pl.Series:
    """Parse `column`, one of `bound_columns`, and reject positions that lost their last digits."""
    cells = table.cells[column]
    if cells.dtype == pl.String:
        positions = cells.cast(pl.Int64, strict=False)
        if not positions.has_nulls() and positions.is_between(0, MAX_POSITION).all():
            return positions
        # A point is a thousands separator only if the file or a longer number shows it.
        mark = "," if table.uses_semicolons else r"\."
        is_grouped = any(
            table.cells[name].cast(pl.String).str.contains(rf"{mark}\d{{3}}{mark}").any()
            for name in bound_columns
        )
        is_megabases = cells.str.contains(rf"^\d{{1,3}}{mark}\d*[1-9]\d*$") & (not is_grouped)
        table.raise_on_invalid_row(
            is_megabases | _is_rounded_exponent(cells),
            f"{column} is {{}}, which looks like a rounded position. Export the positions again, "
            "in bases, with all their digits and no thousands separator.",
            cells,
        )
    return table.parse_integers(column, MAX_POSITION, required=True)


def _is_rounded_exponent(cells: pl.Series) -> pl.Series:
    """Return whether each cell has an exponent and omits digits that may not be zeros.

    R writes an exact number such as 1e+05, but only if that is no longer than its digits.
    """
    parts = cells.str.extract_groups(r"^\d[.,]?(?P<decimals>\d*)[eE]\+(?P<exponent>\d\d?)$")
    exponent = parts.struct["exponent"].cast(pl.Int64)
    is_exact = cells.str.contains("[1-9]e") & (cells.str.len_bytes() <= exponent + 1)
    return (parts.struct["decimals"].str.len_bytes() < exponent) & ~is_exact


def read_interval_frame(frame: Frame, label: str) -> tuple[Table, pl.DataFrame]:
    """Return `frame` as a table, and its parsed intervals."""
    table = Table.from_frame(frame, label)
    if not has_interval_columns(table.cells.columns) or not len(table):
        raise InputError(
            f"The table of {label} requires at least one row and the columns chrom, start and end."
        )
    return table, parse_intervals(table)


def read_interval_table(
    text: TextFile, extra_column: str, expected_format: str
) -> tuple[Table, pl.DataFrame]:
    """Return the file's table and its intervals. Without a header, column 4 is `extra_column`."""

    def infer_dialect(fields: list[str], separator: str) -> Dialect | None:
        if has_leading_interval(fields):
            return Dialect(separator, ("chrom", "start", "end", extra_column), ragged=True)
        if re.fullmatch(INTERVAL_PATTERN, fields[0]):
            return Dialect(separator, ("interval", extra_column), ragged=True)
        return None

    block = text.find_table_by_header(has_interval_columns) or text.find_headerless_table(
        infer_dialect
    )
    if block is None:
        raise text.make_format_error(expected_format)
    table = Table.from_text(block)
    if column := table.find_column("genomiclocation"):
        # ClinGen writes "tbd" for a region that it has not placed on this build.
        is_placed = table.get_text(column, required=False).ne_missing("tbd")
        if count := int((~is_placed).sum()):
            record_note(f"{text.path}: skipped {format_count(count, 'row')} without a position.")
        table = table.filter(is_placed)
    if not len(table):
        raise TextFile(text.path, "").make_format_error(expected_format)
    return table, parse_intervals(table, zero_based=is_bed(text.path, text.content))
