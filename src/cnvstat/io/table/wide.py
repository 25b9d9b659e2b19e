"""Reading of a large, regular table's numeric columns as numbers, without a copy as text."""

import gzip
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

from cnvstat.data.columns import is_large
from cnvstat.events import collect_events, record_event, record_input
from cnvstat.io.table.sniffer import MAX_COLUMNS, WHITESPACE, TableText, TextFile
from cnvstat.io.table.table import TOTAL_ROW, Table
from cnvstat.io.table.text import iter_chunks, normalize_unicode, open_input, read_prefix
from cnvstat.io.table.tokenizer import clean_cells

_PREFIX_BYTES = 2**21
_HEAD_LENGTH = 2**15
_SAMPLED_CELL_COUNT = 200_000
# Leading zeros and integers beyond a float's precision indicate identifiers.
_PLAIN_NUMBER = r"^[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
_FAILED_COLUMN = re.compile(r"as dtype `f64` at column '(.*)' \(column number")
_MAX_ATTEMPTS = 6


def read_large_table(
    path: Path,
    find_table: Callable[[TextFile], TableText | None],
    select_columns: Callable[[Sequence[str]], Sequence[str]],
    select_text_columns: Callable[[Sequence[str]], Collection[str]],
    missing_markers: Sequence[str],
) -> Table | None:
    """Return a large table with Float64 for its columns of plain numbers, and text for the others.

    Return None for a table that is small, or that needs the repairs or messages of
    `Table.from_text`.

    Args:
        find_table: Locates the table in the first lines of the file.
        select_columns: Returns those of the column names that are parsed, with the first.
        select_text_columns: Returns those of the column names that stay text in any case.
        missing_markers: The lowercase text that is null in a numeric column.
    """
    prefix = read_prefix(path, _PREFIX_BYTES)
    is_complete = len(prefix) < _PREFIX_BYTES
    try:
        content = (prefix if is_complete else prefix[: prefix.rfind(b"\n") + 1]).decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    content = normalize_unicode(content.replace("\r\n", "\n"))
    if "\r" in content or "\0" in content:
        return None
    with collect_events(defer=True) as log:
        # Locating the header splits every line in Python, so it gets only a few long lines.
        last_lines = content[_HEAD_LENGTH:].split("\n", 4)[:4]
        block = find_table(TextFile(path, content[:_HEAD_LENGTH] + "\n".join(last_lines)))
    if block is None:
        return None
    block = replace(block, body=content.split("\n", block.first_line - 1)[-1])
    names, separator = block.dialect.names, block.dialect.separator
    row_count = block.body.count("\n") * max(1, path.stat().st_size / len(prefix))
    if not is_large(row_count, len(names)) or len(names) > MAX_COLUMNS:
        return None
    names = tuple(name or f"column {index + 1}" for index, name in enumerate(names))
    schema = _infer_schema(block, names, select_text_columns(names), missing_markers)
    if schema is None:
        return None
    with open_input(path) as file:
        source = b"".join(iter_chunks(path)) if isinstance(file, gzip.GzipFile) else path
    spellings = {spell(m) for m in missing_markers for spell in (str, str.upper, str.title)}
    selected = set(select_columns(names))
    indices = [index for index, name in enumerate(names) if name in selected]
    cells = _parse_cells(source, block, schema, indices, sorted((spellings | {"NaN"}) - {""}))
    if cells is None or not _is_regular(cells := _strip_empty_rows(cells), path, block):
        return None
    record_input(path)
    for event in log.events:
        record_event(event)
    text = cells.select(cs.string()).select(pl.all().str.normalize().str.replace_all("\xa0", " "))
    origin = pl.DataFrame({"line": np.arange(len(cells)) + block.first_line}).with_columns(file=0)
    return Table(cells.with_columns(map(clean_cells, text)), origin, [path], separator == ";")


def _infer_schema(
    block: TableText,
    names: Sequence[str],
    text_columns: Collection[str],
    missing_markers: Sequence[str],
) -> dict[str, type[pl.DataType]] | None:
    """Infer the column types from the first rows. Return None if those are irregular."""
    line_count = max(2, _SAMPLED_CELL_COUNT // len(names))
    lines = pl.Series(block.body.rstrip("\n").split("\n", line_count)[:line_count])
    fields = lines.str.split(block.dialect.separator)
    if len(set(names)) < len(names) or (fields.list.len() != len(names)).any():
        return None
    cells = fields.explode()
    # A decimal comma in one column changes the meaning of 1.234 in the others.
    if cells.str.contains(r"^[-+−]?[\d.]*,\d+$").any():
        return None
    is_plain = cells.str.contains(_PLAIN_NUMBER) | cells.str.to_lowercase().is_in(missing_markers)
    is_numeric = is_plain.to_numpy().reshape(-1, len(names)).min(axis=0)
    return {
        name: pl.Float64 if numeric and name not in text_columns else pl.String
        for name, numeric in zip(names, is_numeric, strict=True)
    }


def _parse_cells(
    source: Path | bytes,
    block: TableText,
    schema: dict[str, type[pl.DataType]],
    column_indices: list[int],
    null_values: list[str],
) -> pl.DataFrame | None:
    """Parse the rows. A column in which text first occurs in a late row is read again as text."""
    # Each null value is compared with every cell, so the first attempt has only the evident ones.
    fields = block.body.replace("\n", block.dialect.separator).split(block.dialect.separator)
    evident_values = sorted(set(null_values).intersection(fields))
    for attempt in range(_MAX_ATTEMPTS):
        try:
            return pl.read_csv(
                source,
                has_header=False,
                separator=block.dialect.separator,
                skip_lines=block.first_line - 1,
                schema=schema,
                columns=column_indices if len(column_indices) < len(schema) else None,
                null_values=(null_values if attempt else evident_values) or None,
                glob=False,
            )
        except pl.exceptions.PolarsError as error:
            match = _FAILED_COLUMN.search(str(error))
            if match is None or match[1] not in schema:
                break
            if attempt:
                schema = schema | {match[1]: pl.String}
    return None


def _strip_empty_rows(cells: pl.DataFrame) -> pl.DataFrame:
    """Remove the empty rows at the end."""
    is_leading = cells.to_series().fill_null(strategy="backward").is_not_null()
    tail = cells.slice(int(is_leading.sum()))
    is_empty = len(tail) and min(tail.null_count().row(0)) == len(tail)
    return cells.head(-len(tail)) if is_empty else cells


def _is_regular(cells: pl.DataFrame, path: Path, block: TableText) -> bool:
    """Return whether no row is empty, short, a comment, a repeated header or a total."""
    first = cells.to_series().cast(pl.String)
    if first.is_empty() or first.has_nulls() or TOTAL_ROW.match(first[-1] + " "):
        return False
    if (first.str.starts_with("#") | (first == first.name)).any():
        return False
    separator, column_count = block.dialect.separator, len(block.dialect.names)
    if separator != WHITESPACE and cells.width == column_count:
        return True
    # polars does not notice excess cells beyond the selected columns. It also pads a short row
    # with nulls, but between spaces any of its cells may be the absent one.
    separator_count = sum(
        int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(separator)))
        for chunk in iter_chunks(path)
    )
    preamble = read_prefix(path, _PREFIX_BYTES).split(b"\n", block.first_line - 1)[:-1]
    separator_count -= b"".join(preamble).count(separator.encode())
    return separator_count == len(cells) * (column_count - 1)
