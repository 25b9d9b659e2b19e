"""PLINK's input files, as tables with PLINK's column names."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from cnvstat.errors import InputError
from cnvstat.genome.intervals import MAX_POSITION, STRIDE, Intervals
from cnvstat.io.table.numbers import normalize_numbers
from cnvstat.io.table.sniffer import WHITESPACE, Dialect, TextFile
from cnvstat.io.table.table import Table

ID_COLUMNS = ["FID", "IID"]
CHROMOSOME_NAMES = {23: "X", 24: "Y", 25: "XY", 26: "M"}

_CALL_COLUMNS = (*ID_COLUMNS, "CHR", "BP1", "BP2", "TYPE", "SCORE", "SITES")
_CHROMOSOME_CODES = {str(code): code for code in range(27)} | {"MT": 26}
_CHROMOSOME_CODES |= {name: code for code, name in CHROMOSOME_NAMES.items()}
_HEADER_STARTS = ["FID", "CHR", "CHROM", "CHROMOSOME"]
_MAX_INTEGER = 2**31


def parse_chromosome_code(name: str) -> int | None:
    return _CHROMOSOME_CODES.get(name.upper().removeprefix("CHR").lstrip("0") or name[-1:])


def to_global_intervals(table: pl.DataFrame, start: str = "BP1", end: str = "BP2") -> Intervals:
    """Return the rows on the global coordinate axis, with chromosomes in PLINK's code order."""
    origin = table["CHR"].to_numpy() * STRIDE
    return Intervals(origin + table[start].to_numpy(), origin + table[end].to_numpy())


def read_calls(path: Path | str) -> pl.DataFrame:
    table = _parse_table(TextFile.read(Path(path)), _CALL_COLUMNS)
    if (width := table.cells.width) > len(_CALL_COLUMNS) and "COV1" in table.cells:
        raise InputError(
            f"{path} has {width} columns. Add a header with {' '.join(_CALL_COLUMNS)}."
        )
    return _parse_intervals(table).with_columns(
        *map(table.get_text, ID_COLUMNS),
        table.parse_integers("TYPE", _MAX_INTEGER, required=True),
        table.parse_numbers("SCORE", required=True),
        table.parse_integers("SITES", _MAX_INTEGER, required=True),
    )


def read_map(path: Path | str) -> pl.DataFrame:
    table = _parse_table(TextFile.read(Path(path)), ("CHR", "SNP", "CM", "BP"))
    table = table.filter(~table.get_text("BP").str.contains(r"^-\d"))
    position = table.parse_integers("BP", MAX_POSITION + 1, required=True)
    markers = pl.DataFrame([_parse_chromosomes(table), table.get_text("SNP"), position])
    return markers.sort(pl.col("CHR") * STRIDE + pl.col("BP"), maintain_order=True)


def read_fam(path: Path | str) -> pl.DataFrame:
    names = (*ID_COLUMNS, "PAT", "MAT", "SEX", "PHE")
    table = _parse_table(TextFile.read(Path(path)), names)
    _raise_on_duplicate_ids(table)
    return table.cells.select(names)


def read_ranges(path: Path | str) -> tuple[Table, pl.DataFrame]:
    """Return the rows, and their CHR, BP1, BP2, REGION (null if unnamed) and verbatim `line`."""
    text = TextFile.read(Path(path))
    table = _parse_table(text, ("CHR", "BP1", "BP2"), optional=["REGION"])
    lines = pl.Series("line", text.content.split("\n")).gather(table.origin["line"] - 1)
    return table, _parse_intervals(table).with_columns(
        table.get_text("REGION", required=False), lines
    )


def read_sample_columns(path: Path | str, *columns: str) -> pl.DataFrame:
    """Read FID, IID and the named columns after them. If `columns` is empty, read all."""
    table = _parse_table(
        TextFile.read(Path(path)), (*ID_COLUMNS, *columns), optional=[] if columns else None
    )
    for name in (*ID_COLUMNS, *columns):
        table.get_text(name)
    table = table.filter(table.cells.select(pl.struct(pl.all()).is_first_distinct()).to_series())
    _raise_on_duplicate_ids(table)
    return table.cells


def read_sample_ids(path: Path | str) -> pl.DataFrame:
    """Read the FID and IID that start each line."""
    table = _parse_table(TextFile.read(Path(path)), ID_COLUMNS, optional=[])
    return pl.DataFrame(list(map(table.get_text, ID_COLUMNS))).unique()


def align_to_samples(samples: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """Return the value columns of `table` in the order of `samples`, null for absent samples."""
    return (
        samples[ID_COLUMNS].join(table, ID_COLUMNS, "left", maintain_order="left").drop(ID_COLUMNS)
    )


def parse_values(text: pl.Series) -> pl.Series:
    """Parse phenotypes or covariates. Values that are not finite numbers become null."""
    values = normalize_numbers(text.cast(pl.String)).cast(pl.Float64, strict=False)
    return values.set(~values.is_finite().fill_null(True), None)


def _parse_table(
    text: TextFile, names: Sequence[str], optional: Sequence[str] | None = None
) -> Table:
    """Read the columns `names`, by a header that has them all or else by position.

    Of any later columns, read only `optional`, or all of the first line's if it is None.
    """

    def infer_dialect(fields: list[str], separator: str) -> Dialect | None:
        if len(words := separator.join(fields).split()) >= len(names):
            fields, separator = words, WHITESPACE
        if len(fields) < len(names):
            return None
        if optional is not None:
            return Dialect(separator, (*names, *optional), ragged=True)
        upper = [field.upper() for field in fields]
        if set(names) <= set(upper):
            named = zip(upper, fields, strict=True)
            return Dialect(
                separator,
                tuple(
                    uppercase if uppercase in names else original for uppercase, original in named
                ),
            )
        extra_names = (f"COV{k + 1}" for k in range(len(fields) - len(names)))
        return Dialect(separator, (*names, *extra_names))

    if not text.head:
        return Table.from_frame(
            pl.DataFrame(schema=dict.fromkeys([*names, *(optional or [])], str)), ""
        )
    if (block := text.find_headerless_table(infer_dialect)) is None:
        raise text.make_format_error(f"the columns {' '.join(names)}")
    table = Table.from_text(block)
    first = table.cells[names[0]]
    spellings = [spell(name) for name in _HEADER_STARTS for spell in (str, str.lower, str.title)]
    headers = [word for word in spellings if word.upper().startswith(names[0])]
    return table.filter(~first.is_in(headers).fill_null(False))


def _parse_intervals(table: Table) -> pl.DataFrame:
    start, end = (
        table.parse_integers(name, MAX_POSITION, required=True) for name in ("BP1", "BP2")
    )
    table.raise_on_invalid_row(
        end < start, "the end {} is before the start {}. Correct the row.", end, start
    )
    return pl.DataFrame([_parse_chromosomes(table), start, end])


def _parse_chromosomes(table: Table) -> pl.Series:
    names = table.get_text("CHR")
    code_by_name = {name: parse_chromosome_code(name) for name in names.unique()}
    codes = names.replace_strict(code_by_name, return_dtype=pl.Int64).cast(pl.Int64)
    table.raise_on_invalid_row(
        codes.is_null(), "'{}' is not a chromosome. Expected 0 to 26, X, Y, XY or MT.", names
    )
    return codes


def _raise_on_duplicate_ids(table: Table) -> None:
    is_duplicate = table.cells.select(~pl.struct(ID_COLUMNS).is_first_distinct()).to_series()
    table.raise_on_invalid_row(
        is_duplicate, "{} {} is duplicated. Remove one of its lines.", *table.cells[ID_COLUMNS]
    )
