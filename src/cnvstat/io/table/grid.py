"""Tables of a few label columns and any number of numeric columns, parsed into one array."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from cnvstat.errors import InputError
from cnvstat.io.table.numbers import MISSING_MARKERS, mask_missing_values
from cnvstat.io.table.sniffer import TableText
from cnvstat.io.table.table import Table, read_rows
from cnvstat.io.table.tokenizer import clean_cells, normalize_separators

GRID_MISSING_MARKERS = [*MISSING_MARKERS, "?", "-", "nc", "nocall", "./.", "missing", "none"]

_CHUNK_CELL_COUNT = 2**21


@dataclass(frozen=True, eq=False)
class Grid:
    """A table whose numeric columns are one array, so that their number is not limited.

    Attributes:
        labels: The other columns, with the origin of each row.
        names: The name of each column of `values`.
        values: The numbers, with NaN where they are missing.
    """

    labels: Table
    names: pl.Series
    values: NDArray[np.float32]

    @classmethod
    def from_text(cls, block: TableText, label_indices: Sequence[int]) -> Self:
        """Parse the rows in chunks. Columns outside `label_indices` must be numeric."""
        names, rows = pl.Series(block.dialect.names, dtype=pl.String), read_rows(block)
        if not len(rows):
            raise InputError(f"{block.path} has a header but no rows. Check that it is complete.")
        is_value = (names != "").to_numpy(writable=True)
        is_value[list(label_indices)] = False
        value_indices = np.flatnonzero(is_value)
        values = np.empty((len(rows), value_indices.size), dtype=np.float32)
        labels, step = [], max(1, _CHUNK_CELL_COUNT // len(names))
        for first in range(0, len(rows), step):
            chunk = rows.slice(first, step)
            cells = _split_cells(chunk, block.dialect.separator, len(names))
            offsets = np.arange(len(chunk))[:, None] * len(names)
            labels.append(
                pl.DataFrame(
                    clean_cells(cells[offsets[:, 0] + k]).alias(names[k] or f"column {k + 1}")
                    for k in label_indices
                )
            )
            numeric_cells = cells[(offsets + value_indices).ravel()]
            values[first : first + step] = _parse_cells(chunk, numeric_cells, names[value_indices])
        return cls(rows.with_cells(pl.concat(labels)), clean_cells(names[value_indices]), values)

    @classmethod
    def from_table(cls, table: Table, label_indices: Sequence[int]) -> Self:
        """Convert the columns of a data frame that are outside `label_indices`."""
        labels = table.cells[:, list(label_indices)]
        cells = table.cells.drop(labels.columns)
        cells = cells.with_columns(map(table.parse_numbers, cells.select(~cs.numeric()).columns))
        values = cells.cast(pl.Float32).to_numpy(order="c", writable=True)
        return cls(table.with_cells(labels), pl.Series(cells.columns, dtype=pl.String), values)


def _split_cells(rows: Table, separator: str, column_count: int) -> pl.Series:
    """Return the `column_count` cells of each row, as one series."""
    lines, separator = normalize_separators(rows.cells["text"], separator)
    counts = lines.str.count_matches(separator, literal=True) + 1
    if (counts != column_count).any():
        trimmed = lines.str.strip_chars_end(f"{separator} ")
        rows.raise_on_invalid_row(
            (counts < column_count)
            | (trimmed.str.count_matches(separator, literal=True) >= column_count),
            f"{{}} fields where the table has {column_count:,}. Correct or remove the line.",
            counts,
        )
        return lines.str.split(separator).list.head(column_count).explode()
    return lines.str.split(separator).explode()


def _parse_cells(rows: Table, cells: pl.Series, names: pl.Series) -> NDArray[np.float32]:
    """Parse `cells`, which has a cell for each row and name, into an array of that shape."""
    numbers = cells.cast(pl.Float32, strict=False)
    if len(indices := numbers.is_null().arg_true()):
        text = mask_missing_values(clean_cells(cells[indices]), GRID_MISSING_MARKERS)
        # No copy number or log2 ratio has thousands separators, so a comma is a decimal mark.
        repaired = text.str.replace(",", ".", literal=True).str.replace("^−", "-")
        repaired = repaired.cast(pl.Float32, strict=False)
        if len(invalid := indices.filter(repaired.is_null() & text.is_not_null())):
            row, column = divmod(invalid[0], len(names))
            raise InputError(
                f"{rows.format_location(row)}: {names[column]} is {cells[invalid[0]][:100]!r}. "
                "Write a plain number, or NA if it is unknown."
            )
        numbers = numbers.scatter(indices, repaired)
    return numbers.to_numpy().reshape(len(rows), len(names))
