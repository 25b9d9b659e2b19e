"""Sample maps, which link the names in genotype files to the sample sheet's IDs."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count, format_values
from cnvstat.io.samples.identifiers import find_sample_indices
from cnvstat.io.table.sniffer import Dialect, TableText, TextFile
from cnvstat.io.table.table import Table
from cnvstat.io.table.text import detect_container
from cnvstat.options.sources import Frame, TableSource

_EXPECTED_FORMAT = "two columns: the ID in the calls, and the ID in the sample sheet"


class MappedNames(NamedTuple):
    """The result of applying a sample map.

    Attributes:
        ids: The sample sheet's ID for each name, or null if the name is excluded.
        assayed: All IDs that the map links to a name; None if it only corrects some names.
    """

    ids: pl.Series
    assayed: pl.Series | None


@dataclass(frozen=True, eq=False)
class SampleMap:
    """A table of IDs. A header is kept as a row, because it matches no sample."""

    table: Table

    @classmethod
    def read(cls, source: TableSource) -> Self:
        if isinstance(source, Frame):
            table = Table.from_frame(source, "the sample map")
        elif detect_container(Path(source)) == "parquet":
            table = Table.from_parquet(Path(source))
        else:
            table = Table.from_text(_find_map_text(TextFile.read(source)))
        if table.cells.width < 2:
            raise InputError(f"{table.paths[0]} has one column. Expected {_EXPECTED_FORMAT}.")
        return cls(table)

    @property
    def columns(self) -> list[pl.Series]:
        return [self.table.get_text(name, required=False) for name in self.table.cells.columns]

    def map_names(self, names: pl.Series, sheet: pl.DataFrame | None) -> MappedNames:
        """Look up `names` in the column that has most of them, and return the linked IDs.

        Raises:
            InputError: If no name is listed, or one is linked to two IDs.
        """
        label, columns = self.table.paths[0], self.columns
        counts = [_find_ids(names, column.drop_nulls().unique()).count() for column in columns]
        if not max(counts):
            raise InputError(
                f"{label} lists none of the names in the calls ({format_values(names, 3)}). "
                f"Expected {_EXPECTED_FORMAT}."
            )
        sources = columns.pop(counts.index(max(counts)))
        targets = max(columns, key=lambda column: _count_in_sheet(column.drop_nulls(), sheet))
        links = pl.DataFrame({"source": sources, "target": targets})
        is_complete = sources.is_not_null() & targets.is_not_null()
        links, table = links.filter(is_complete), self.table.filter(is_complete)
        table.raise_on_invalid_row(
            links.select(pl.col("target") != pl.first("target").over("source")).to_series(),
            "{} is linked to another ID on an earlier line. Keep one row for each name.",
            links["source"],
        )
        links = links.unique(maintain_order=True)
        ids = links["target"].gather(_find_ids(names, links["source"]))
        if not ids.count():
            raise InputError(f"{label} has no ID beside the names. Expected {_EXPECTED_FORMAT}.")
        unlisted = names.filter(ids.is_null())
        if 2 * _count_in_sheet(unlisted, sheet) <= len(unlisted):
            return MappedNames(ids, links["target"])
        record_note(
            f"{label} does not list {format_count(len(unlisted), 'name')}, which are matched with "
            "the sample sheet as they are."
        )
        return MappedNames(ids.fill_null(names), None)


def _find_ids(names: pl.Series, ids: pl.Series) -> pl.Series:
    return find_sample_indices(names, ids.to_frame("sample"))


def _count_in_sheet(names: pl.Series, sheet: pl.DataFrame | None) -> int:
    return 0 if sheet is None else find_sample_indices(names, sheet).count()


def _find_map_text(text: TextFile) -> TableText:
    block = text.find_table_by_header(lambda fields: sum(map(bool, fields)) > 1, exact=True)
    if block is None:
        raise text.make_format_error(_EXPECTED_FORMAT)
    first = next(line for line in text.head if line.number == block.first_line - 1)
    names = tuple(f"column {index + 1}" for index in range(len(block.dialect.names)))
    dialect = Dialect(block.dialect.separator, names)
    return TableText(text.path, dialect, first.number, text.content[first.start :])
