"""PLINK's padded columns and number formats."""

from collections.abc import Mapping

import polars as pl

Widths = Mapping[str, int]


def compute_column_width(names: pl.Series) -> int:
    """Return PLINK's width: initially 4, then each longer name's length plus 2, in order."""
    lengths, width = names.str.len_bytes(), 4
    while len(lengths := lengths.filter(lengths > width)):
        width = lengths[0] + 2
    return width


def format_numbers(values: pl.Series, digits: int = 6) -> pl.Series:
    """Format `values` as C's %g does, with NA for missing values."""
    values = values.cast(pl.Float64).fill_nan(None) + 0.0
    distinct = values.drop_nulls().unique()
    lines = distinct.to_frame().write_csv(
        include_header=False, float_scientific=True, float_precision=digits - 1
    )
    rounded = pl.Series([lines]).str.split("\n")[0].head(-1)
    size = rounded.cast(pl.Float64).abs()
    fixed = rounded.cast(pl.Float64).cast(pl.String).str.strip_suffix(".0")
    scientific = (
        rounded.str.replace(r"\.?0*e", "e+")
        .str.replace("+-", "-", literal=True)
        .str.replace(r"([-+])(\d)$", "${1}0${2}")
    )
    text = fixed.zip_with((size == 0) | size.is_between(1e-4, 10**digits, "left"), scientific)
    return values.replace_strict(distinct, text, default="NA", return_dtype=pl.String)


def format_header(widths: Widths) -> str:
    return " ".join(name.rjust(size) for name, size in widths.items())


def format_rows(
    table: pl.DataFrame, widths: Widths, digits: int = 6, separator: str = " "
) -> pl.Series:
    """Return a line for each row, with these columns right-aligned."""
    cells = pl.DataFrame(
        format_numbers(column, digits) if column.dtype.is_float() else column
        for column in table[list(widths)]
    )
    padded = (pl.col(name).cast(pl.String).str.pad_start(size) for name, size in widths.items())
    return cells.select(pl.concat_str(padded, separator=separator)).to_series()


def join_lines(*parts: str | pl.Series) -> str:
    """Join lines, and series of lines, into a file."""
    return "".join(
        f"{part if isinstance(part, str) else part.str.join(chr(10)).item()}\n"
        for part in parts
        if isinstance(part, str) or len(part)
    )


def format_table(table: pl.DataFrame, widths: Widths, digits: int = 6, header_end: str = "") -> str:
    """Format `table` with its header."""
    return join_lines(format_header(widths) + header_end, format_rows(table, widths, digits))


def merge_lines_by_group(*parts: tuple[pl.Series, pl.Series]) -> pl.Series:
    """Merge pairs of group numbers and lines by group. Within one, earlier parts come first."""
    frames = (pl.DataFrame({"group": group.cast(pl.Int64), "line": line}) for group, line in parts)
    return pl.concat(frames).sort("group", maintain_order=True)["line"]
