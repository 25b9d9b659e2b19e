"""Detection of the separator, header and first row of the table in a text file."""

import csv
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.io.table.text import read_text

WHITESPACE = " "
WHOLE_LINE = "\n"
SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)
MAX_COLUMNS = 50_000

_HEAD_LINE_COUNT = 60
# Lines that cannot be a table header: empty rows, and VCF, SAM and BED metadata.
_PREAMBLE = re.compile(r'[\s,;"`]*$|##|@[A-Z]{2}\t|(track|browser) \S+[=: ]|"?sep=.')
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")
_INTERVAL = re.compile(r":\d+-\d")


class Line(NamedTuple):
    """A line with its 1-based `number` and its `start` offset in the file's text."""

    number: int
    start: int
    text: str

    @property
    def is_comment(self) -> bool:
        return self.text.startswith("#")


@dataclass(frozen=True)
class Dialect:
    """The separator and column names of a table. If `ragged`, the field count may vary."""

    separator: str
    names: tuple[str, ...]
    ragged: bool = False


@dataclass(frozen=True)
class TableText:
    """The unparsed rows of one file's table. `body` begins on line number `first_line`."""

    path: Path
    dialect: Dialect
    first_line: int
    body: str = field(repr=False)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def split_line(line: str, separator: str) -> list[str]:
    """Split one line into fields without surrounding whitespace or quotes."""
    if '"' not in line:
        return (
            line.split() if separator == WHITESPACE else [f.strip() for f in line.split(separator)]
        )
    if separator == WHITESPACE:
        line = line.replace("\t", " ").strip()
    try:
        return [
            f.strip() for f in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error:
        return [line]


@dataclass(frozen=True)
class TextFile:
    """A decoded text file that may contain a table."""

    path: Path
    content: str = field(repr=False)

    @classmethod
    def read(cls, path: str | Path) -> "TextFile":
        return cls(Path(path), read_text(Path(path)))

    @cached_property
    def head(self) -> list[Line]:
        """The first lines, excluding empty rows and metadata."""
        return list(islice(self._iter_lines(), _HEAD_LINE_COUNT))

    def find_table_by_header(
        self, is_header: Callable[[list[str]], bool], exact: bool = False, note_titles: bool = True
    ) -> TableText | None:
        """Return the table below the most probable header, or None if there is no candidate.

        Args:
            is_header: Returns whether a line's fields can be the column names.
            exact: Require a header as wide as the rows, or lacking only the first name.
            note_titles: Call `check_titles`. Pass False if the table may yet be rejected.
        """
        for separator in SEPARATORS:
            lines = [
                line for line in self.head if separator == WHITESPACE or separator in line.text
            ]
            if separator != "\t" and 3 * len(lines) < len(self._uncommented):
                continue
            rows = {line: split_line(line.text.lstrip("# "), separator) for line in lines}
            widths = [len(names) for line, names in rows.items() if not line.is_comment]
            width = statistics.mode(widths[::-1] or [0])
            candidates = [
                (len(names) != width, names.count("") * 2 > len(names), line.is_comment, line)
                for line, names in rows.items()
                if names and (not exact or width - len(names) in (0, 1)) and is_header(names)
            ]
            if candidates:
                line = min(candidates)[-1]
                body = self.content[line.start + len(line.text) + 1 :]
                dialect = Dialect(separator, tuple(rows[line]))
                block = TableText(self.path, dialect, line.number + 1, body)
                if note_titles:
                    self.check_titles(block)
                return block
        return None

    def find_headerless_table(
        self, infer_dialect: Callable[[list[str], str], Dialect | None]
    ) -> TableText | None:
        """Return the table that starts at the first line for which `infer_dialect` succeeds."""
        for line in self._uncommented:
            for separator in SEPARATORS:
                if separator != WHITESPACE and separator not in line.text:
                    continue
                fields = split_line(line.text.rstrip(separator), separator)
                if dialect := infer_dialect(fields, separator):
                    # A malformed first row must be reported as an error, not skipped as a title.
                    rows = (r for r in self._uncommented if _has_data(r.text, separator))
                    first = min(line, next(rows, line))
                    self._skip_titles(first, separator, len(fields))
                    return TableText(self.path, dialect, first.number, self.content[first.start :])
        return None

    def check_titles(self, block: TableText) -> None:
        """Record the lines above the header of `block`. Raise `InputError` if one is a row."""
        header = next(line for line in self.head if line.number == block.first_line - 1)
        self._skip_titles(header, block.dialect.separator, len(block.dialect.names))

    def make_format_error(self, expected_format: str) -> InputError:
        """Return the error for a file that contains no table in `expected_format`."""
        if not self.head:
            return InputError(f"{self.path} is empty. Expected {expected_format}.")
        line = (self._uncommented or self.head)[0]
        return InputError(
            f"{self.path}, line {line.number}: cannot parse {line.text[:100]!r}. "
            f"Expected {expected_format}."
        )

    @cached_property
    def _uncommented(self) -> Sequence[Line]:
        return [line for line in self.head if not line.is_comment]

    def _iter_lines(self) -> Iterator[Line]:
        number = 1
        previous_offset = 0
        for match in re.finditer(r"[^\n]+", self.content):
            if not _PREAMBLE.match(match[0]):
                number += self.content.count("\n", previous_offset, match.start())
                previous_offset = match.start()
                yield Line(number, match.start(), match[0])

    def _skip_titles(self, table_start: Line, separator: str, width: int) -> None:
        titles = [line for line in self._uncommented if line < table_start]
        for line in titles:
            if len(split_line(line.text, separator)) == width and _has_data(line.text, separator):
                raise InputError(
                    f"{self.path}, line {line.number}: a row precedes the header on line "
                    f"{table_start.number}. Move the header to the top."
                )
        if titles:
            record_note(
                f"{self.path}: the table starts on line {table_start.number}, below a title."
            )


def _has_data(line: str, separator: str) -> bool:
    fields = split_line(line, separator)
    number_count = sum(map(is_number, fields))
    return (number_count >= 2 and 3 * number_count >= len(fields)) or bool(_INTERVAL.search(line))
