"""Splitting of text of a known dialect into lines and fields.

polars' CSV parser builds the columns. It accepts only a single-byte separator, and it misreads or
rejects quotes that are padded (`a, "b,c"`) or inside a field (`5" disk`). Lines with quotes or
runs of whitespace are therefore first rewritten with an unambiguous separator.
"""

import io
import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.io.table.escaping import unescape_formulas
from cnvstat.io.table.sniffer import WHITESPACE, TableText

# `read_text` rejects files that contain this character.
_CANONICAL_SEPARATOR = "\0"


class Fields(NamedTuple):
    """The raw fields of some lines.

    Attributes:
        columns: The expected columns and one more. Absent and empty fields are null.
        counts: The number of fields in each line.
        has_excess: Whether each line has a non-empty field after the expected columns.
    """

    columns: list[pl.Series]
    counts: pl.Series
    has_excess: pl.Series


def split_lines(blocks: Sequence[TableText]) -> pl.DataFrame:
    """Return the columns file, line and text, without empty rows and comments."""
    # The leading empty line prevents polars from detecting the text as a compressed stream.
    bodies = ((b.body.encode(), b"" if b.body.endswith("\n") else b"\n") for b in blocks)
    text = pl.read_lines(b"".join(chain([b"\n"], *bodies))).to_series()[1:]
    counts = np.array([b.body.count("\n") + (not b.body.endswith("\n")) for b in blocks])
    offsets = np.array([block.first_line for block in blocks]) - (np.cumsum(counts) - counts)
    file = np.repeat(np.arange(len(blocks), dtype=np.int32), counts)
    lines = pl.DataFrame({"file": file, "line": np.arange(file.size) + offsets[file], "text": text})
    is_comment = text.str.starts_with("#")
    # If most lines start with "#", it is part of the first column's values.
    if 2 * is_comment.sum() > len(text):
        is_comment = is_comment.clear(len(text)).fill_null(False)
    if is_comment.any():
        path = blocks[file[is_comment.arg_true()[0]]].path
        skipped = format_count(int(is_comment.sum()), "line")
        record_note(f"{path}: skipped {skipped} starting with #.")
    return lines.filter(~is_comment & text.str.contains(r'[^\s,;"`]'))


def normalize_separators(lines: pl.Series, separator: str) -> tuple[pl.Series, str]:
    """Return `lines` with a separator that occurs exactly once between fields, and nowhere else."""
    line = pl.col(lines.name)
    if not lines.str.contains('"|^ | $|  |\t' if separator == WHITESPACE else '"').any():
        return lines, separator
    if separator == WHITESPACE:
        fields = line.str.extract_all(r'"(?:[^"]|"")*"|\S+')
    else:
        escaped = re.escape(separator)
        fields = (line + separator).str.extract_all(
            f' *"(?:[^"]|"")*" *{escaped}|[^{escaped}]*{escaped}'
        )
        fields = fields.list.eval(pl.element().str.strip_suffix(separator))
    query = lines.to_frame().lazy().select(fields.list.join(_CANONICAL_SEPARATOR))
    return query.collect(engine="streaming").to_series(), _CANONICAL_SEPARATOR


def tokenize_lines(lines: pl.Series, separator: str, column_count: int) -> Fields:
    """Split `lines` into fields, of which `column_count` are expected."""
    lines, separator = normalize_separators(lines, separator)
    buffer = io.BytesIO()
    header = separator.join(map(str, range(column_count + 1)))
    lines.to_frame(header).write_csv(buffer, quote_style="never")
    columns = pl.read_csv(
        buffer.getvalue(),
        separator=separator,
        quote_char=None,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    counts = lines.str.count_matches(separator, literal=True) + 1
    has_excess = counts > column_count
    if has_excess.any():
        trimmed = lines.str.strip_chars_end(f'{separator} "')
        has_excess = trimmed.str.count_matches(separator, literal=True) >= column_count
    return Fields(columns.get_columns(), counts, has_excess)


def clean_cells(cells: pl.Series) -> pl.Series:
    """Strip whitespace and quotes from `cells`, and replace empty cells with null."""
    if cells.str.contains("^[\\s\"'=\u200b\ufeff]|[\\s\u200b]$").any():
        cells = cells.str.strip_chars().str.strip_chars("\u200b\ufeff")
        # Exports for spreadsheets write ="007" to preserve leading zeros.
        unquoted = cells.str.strip_prefix("=").str.strip_prefix('"').str.strip_suffix('"')
        unquoted = unquoted.str.replace_all('""', '"', literal=True).str.strip_chars()
        cells = unescape_formulas(unquoted.zip_with(cells.str.contains('(?s)^=?".*"$'), cells))
    is_empty = cells == ""
    return cells.set(is_empty.fill_null(False), None) if is_empty.any() else cells
