"""Tables whose rows keep their file and line number for error messages."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_input, record_note
from cnvstat.io.table.escaping import unescape_formulas
from cnvstat.io.table.frames import cast_to_text, extract_cells
from cnvstat.io.table.header import Header
from cnvstat.io.table.numbers import mask_missing_values, normalize_numbers
from cnvstat.io.table.sniffer import MAX_COLUMNS, WHITESPACE, WHOLE_LINE, Dialect, TableText
from cnvstat.io.table.tokenizer import clean_cells, split_lines, tokenize_lines
from cnvstat.options.sources import Frame

TOTAL_ROW = re.compile(r'(?i)[\s,;"]*((grand )?totals?|sum|mean|average):?[\s,;"]')


@dataclass(frozen=True, eq=False)
class Table:
    """Cells, with each row's `file` (an index into `paths`) and `line` in `origin`."""

    cells: pl.DataFrame
    origin: pl.DataFrame
    paths: Sequence[Path]
    uses_semicolons: bool = False
    unit: str = "line"

    @classmethod
    def from_text(cls, *blocks: TableText) -> "Table":
        """Split blocks of one dialect into text cells in one pass. An empty cell is null."""
        dialect = blocks[0].dialect
        if len(dialect.names) > MAX_COLUMNS:
            raise InputError(
                f"{blocks[0].path} exceeds the limit of {MAX_COLUMNS:,} columns. Remove the unused "
                "columns."
            )
        rows = read_rows(*blocks)
        return rows if dialect.separator == WHOLE_LINE else _split_columns(rows, dialect)

    @classmethod
    def from_tables(cls, tables: Sequence["Table"], cells: Iterable[pl.DataFrame]) -> "Table":
        """Concatenate `cells`, which have the rows of single-file `tables`, with their origins."""
        origins = [t.origin.select("line", file=pl.lit(index)) for index, t in enumerate(tables)]
        return cls(
            pl.concat(cells),
            pl.concat(origins, how="vertical_relaxed"),
            [table.paths[0] for table in tables],
            tables[0].uses_semicolons,
            tables[0].unit,
        )

    @classmethod
    def from_frame(cls, frame: Frame, label: str | Path) -> "Table":
        """Wrap a data frame. Messages refer to it as `label`."""
        origin = pl.DataFrame({"line": np.arange(1, frame.shape[0] + 1)}).with_columns(file=0)
        return cls(extract_cells(frame, str(label)), origin, [Path(label)], unit="row")

    @classmethod
    def from_parquet(cls, path: Path, scan: pl.LazyFrame | None = None) -> "Table":
        """Read the Parquet file at `path`, or only the part that `scan` selects from it."""
        record_input(path)
        scan = pl.scan_parquet(path, glob=False) if scan is None else scan
        try:
            return cls.from_frame(scan.collect(engine="streaming"), path)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(
                f"{path} is a truncated or corrupt Parquet file. Copy it again."
            ) from error

    def __len__(self) -> int:
        return len(self.origin)

    def filter(self, keep_mask: pl.Series) -> "Table":
        if keep_mask.all():
            return self
        return replace(
            self, cells=self.cells.filter(keep_mask), origin=self.origin.filter(keep_mask)
        )

    def slice(self, offset: int, length: int) -> "Table":
        cells, origin = self.cells.slice(offset, length), self.origin.slice(offset, length)
        return replace(self, cells=cells, origin=origin)

    def with_cells(self, cells: pl.DataFrame) -> "Table":
        return replace(self, cells=cells)

    def find_column(self, *aliases: str) -> str | None:
        """Return the column that matches the earliest of `aliases`, in any spelling."""
        return Header(self.cells.columns).find_column(*aliases)

    def format_location(self, row: int) -> str:
        """Return the file and line of the row at index `row`."""
        return f"{self.paths[self.origin['file'][row]]}, {self.unit} {self.origin['line'][row]}"

    def raise_on_invalid_row(
        self, is_invalid: pl.Series, template: str, *values: pl.Series
    ) -> None:
        """Raise `InputError` for the first invalid row. Its `values` fill each {} in `template`."""
        if is_invalid.any():
            row = is_invalid.arg_true()[0]
            displayed = iter(str(column[row])[:100] for column in values)
            message = re.sub(r"\{\}", lambda brace: next(displayed, brace[0]), template)
            raise InputError(f"{self.format_location(row)}: {message}")

    def get_text(self, column: str, *, required: bool = True) -> pl.Series:
        """Return `column` as text. If `required`, a missing value raises `InputError`."""
        values = cast_to_text(self.cells[column])
        if required:
            self.raise_on_invalid_row(
                values.is_null(), f"{column} is missing. Enter a value or remove the row."
            )
        return values

    def parse_numbers(
        self, column: str, *, required: bool = False, is_integer: bool = False
    ) -> pl.Series:
        """Parse `column` as finite numbers. If `is_integer`, 1,234 and 1.234 are both 1234."""
        cells = self.cells[column]
        if not cells.dtype.is_numeric():
            cells = cells.cast(pl.String)
        values = cells.cast(pl.Float64, strict=False).fill_nan(None)
        if cells.dtype == pl.String and (is_integer or values.null_count() > cells.null_count()):
            present = mask_missing_values(cells)
            normalized = normalize_numbers(
                present, is_integer=is_integer, uses_semicolons=self.uses_semicolons
            )
            values = normalized.cast(pl.Float64, strict=False).fill_nan(None)
            template = f"{column} is '{{}}'. Write a plain number, with a point for decimals."
            self.raise_on_invalid_row(values.is_null() & present.is_not_null(), template, cells)
        self.raise_on_invalid_row(
            values.is_infinite(), f"{column} is {{}}. Write a finite number.", cells
        )
        if required:
            self.raise_on_invalid_row(
                values.is_null(), f"{column} is missing. Enter a value or remove the row."
            )
        return values

    def parse_integers(self, column: str, maximum: int, *, required: bool = False) -> pl.Series:
        """Parse `column` as integers from 0 to `maximum`."""
        cells = self.cells[column]
        values = cells.cast(pl.Int64, strict=False) if cells.dtype == pl.String else None
        if values is None or values.null_count() > (0 if required else cells.null_count()):
            values = self.parse_numbers(column, required=required, is_integer=maximum > 10_000)
        self.raise_on_invalid_row(
            (values < 0) | (values > maximum) | (values % 1 != 0),
            f"{column} is {{}}. Write an integer from 0 to {maximum:,}.",
            cells,
        )
        return values.cast(pl.Int64)


def read_rows(*blocks: TableText) -> Table:
    """Return the rows of blocks of one dialect as the column text, without splitting them."""
    separator, lines = blocks[0].dialect.separator, split_lines(blocks)
    paths = [block.path for block in blocks]
    rows = Table(lines.select("text"), lines.drop("text"), paths, separator == ";")
    if separator == WHOLE_LINE:
        return rows
    return _join_multiline_cells(_drop_total_row(rows), separator)


def _drop_total_row(rows: Table) -> Table:
    """Drop a spreadsheet's final row of totals, which would otherwise be read as a sample."""
    if len(rows) < 2 or not TOTAL_ROW.match(rows.cells["text"][-1]):
        return rows
    record_note(f"{rows.format_location(len(rows) - 1)}: skipped a row of totals.")
    return replace(rows, cells=rows.cells[:-1], origin=rows.origin[:-1])


def _join_multiline_cells(rows: Table, separator: str) -> Table:
    """Join the lines of each quoted cell that contains line breaks."""
    text = rows.cells["text"]
    has_odd_quotes = text.str.count_matches('"', literal=True) % 2 == 1
    open_quote_pattern = f'(^|{re.escape(separator)}) *"([^"]|"")*$'
    if not text.filter(has_odd_quotes).str.contains(open_quote_pattern).any():
        return rows
    is_continuation = (has_odd_quotes.cum_sum() % 2 == 1).shift(fill_value=False)
    if has_odd_quotes.cum_sum()[-1] % 2:
        rows.raise_on_invalid_row(
            has_odd_quotes & has_odd_quotes.reverse().is_first_distinct().reverse(),
            "a quote is never closed.",
        )
    joined = rows.cells.group_by(
        (~is_continuation).cum_sum().alias("row"), maintain_order=True
    ).agg(pl.col("text").str.join(" "))
    return rows.filter(~is_continuation).with_cells(joined.drop("row"))


def _split_columns(rows: Table, dialect: Dialect) -> Table:
    text = rows.cells["text"]
    names = unescape_formulas(pl.Series(dialect.names, dtype=pl.String)).to_list()
    fields = tokenize_lines(text, dialect.separator, len(names))
    if dialect.separator == "\t" and (fields.counts != len(names)).any():
        # Hand-edited tables mix tabs with spaces, or align columns with several tabs.
        words = tokenize_lines(text, WHITESPACE, len(names))
        fields = words if (words.counts == len(names)).all() else fields
    if not dialect.ragged:
        # R omits the column of row names from the header.
        has_extra_column = (fields.counts == len(names) + 1).all() and fields.has_excess.any()
        if has_extra_column and fields.columns[0].is_unique().all():
            names.insert(0, "")
        else:
            is_short = (fields.counts < len(names)) & (dialect.separator == WHITESPACE)
            rows.raise_on_invalid_row(
                is_short | fields.has_excess,
                f"{{}} fields where the table has {len(names)}. Correct or remove the line: {{}}",
                fields.counts,
                text,
            )
    cells: dict[str, pl.Series] = {}
    for index, name in enumerate(names):
        values = clean_cells(fields.columns[index])
        if name in cells and not values.equals(cells[name]):
            raise InputError(f"{rows.paths[0]} has two columns named {name!r}. Rename one.")
        if name or values.count():
            cells[name or f"column {index + 1}"] = values
    table = rows.with_cells(pl.DataFrame(cells))
    # Concatenated files repeat their header.
    header = [pl.nth(i).eq_missing(name) for i, name in enumerate(cells) if name in names][:3]
    return table.filter(~table.cells.select(pl.all_horizontal(header)).to_series())
