"""Detection of the format of a call table."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from cnvstat.errors import InputError
from cnvstat.io.calls.columns import (
    COLUMN_ALIASES,
    ISCN_PATTERN,
    SEGMENT_MEAN_ALIASES,
    describe_columns,
    get_mapped_columns,
)
from cnvstat.io.calls.formats import FORMATS, Format
from cnvstat.io.calls.headerless import find_headerless_calls
from cnvstat.io.calls.rows import make_measurements_error
from cnvstat.io.table.header import Header
from cnvstat.io.table.positions import has_interval_columns, is_bed
from cnvstat.io.table.sniffer import SEPARATORS, Dialect, TableText, TextFile, is_number, split_line
from cnvstat.io.table.table import Table

_MEASUREMENTS = re.compile(r"(?i)log ?r ?ratio|b ?allele ?freq|\blrr\b|\bbaf\b|^\[Header\]")
_INTERVAL_VALUE = re.compile(rf"{ISCN_PATTERN}|:\d[\d,]*-\d")
_PREVIEW_LINE_COUNT = 200
_MAX_CALLER_COLUMNS = 1000
_MAX_TITLE_LINES = 10
_EXPECTED_FORMAT = (
    "calls: a caller's output, or a header with the columns sample, chrom, start, end and type or "
    "copies"
)


def detect_format(columns: Iterable[str], is_bed_file: bool = False) -> Format:
    """Return the format of a table with these columns. `is_bed_file` is used if none matches."""
    names = tuple(columns)
    if matched := _match_signature(names):
        return matched
    if is_bed_file:
        return FORMATS["bed"]
    header = Header(names)
    # GATK's segments have a CALL column beside their log2 ratios.
    state_aliases = (
        name for name in COLUMN_ALIASES["copies"] + COLUMN_ALIASES["type"] if name != "call"
    )
    is_segments = header.has_column(*SEGMENT_MEAN_ALIASES) or (
        header.has_column(*COLUMN_ALIASES["log2"]) and not header.has_column(*state_aliases)
    )
    return FORMATS["seg" if is_segments else "table"]


def is_caller_header(names: Sequence[str]) -> bool:
    """Return whether the columns are a known caller's, which may resemble those of a matrix."""
    return len(names) <= _MAX_CALLER_COLUMNS and _match_signature(tuple(names)) is not None


def has_caller_header(text: TextFile) -> bool:
    """Return whether one of the first lines of `text` satisfies `is_caller_header`."""
    return any(
        is_caller_header(split_line(line.text, separator))
        for line in text.head[:_MAX_TITLE_LINES]
        for separator in SEPARATORS
        if 0 < line.text.count(separator) < _MAX_CALLER_COLUMNS
    )


def rename_columns(names: Sequence[str], format: Format, keep: Collection[str] = ()) -> list[str]:
    """Apply the renames of `format`, except to standard names that exist or are in `keep`."""
    header = Header(names)
    renames: dict[str, str] = {}
    for column, name in header.resolve_renames(format.renames).items():
        if not (name in keep or name in renames.values() or header.has_column(name)):
            renames[column] = name
    return [renames.get(name, name) for name in names]


def find_call_table(
    text: TextFile, requested: Format | None = None, column_map: Mapping[str, str] | None = None
) -> tuple[Format, TableText]:
    """Return the format, which is `requested` if specified, and the text of a file's calls."""
    is_bed_file = requested is FORMATS["bed"] or is_bed(text.path, text.content)
    markers = [entry.line_layout.marker for entry in FORMATS.values() if entry.line_layout]
    block = None
    head = "\n".join([line.text for line in text.head])
    if not any(marker in head for marker in markers):
        block = text.find_table_by_header(_is_call_header)
        if mapped := get_mapped_columns(column_map or {}):
            block = block or _find_mapped_table(text, mapped)
        elif block is None and re.search(ISCN_PATTERN, head):
            block = _find_any_table(text)
    if block:
        return requested or detect_format(block.dialect.names, is_bed_file), block
    found = find_headerless_calls(text, requested, is_bed_file)
    is_caller_layout = found and found[0].name not in ("bed", "table")
    if not (is_caller_layout or is_bed_file) and _contains_measurements(text):
        raise make_measurements_error(str(text.path), _describe_any_table(text))
    if found:
        return found
    if requested is None and (description := _describe_any_table(text)):
        raise InputError(f"The columns of {text.path} are not recognized; {description}")
    raise text.make_format_error(f"the format {requested.name}" if requested else _EXPECTED_FORMAT)


@lru_cache(maxsize=16)
def _match_signature(names: tuple[str, ...]) -> Format | None:
    header = Header(names)
    for entry in FORMATS.values():
        if entry.signature and all(header.has_column(*name.split("|")) for name in entry.signature):
            return entry
    return None


def _is_call_header(names: list[str]) -> bool:
    # Every first row of every file is tested, and most are data.
    if sum(map(str.isdecimal, names)) >= 2:
        return False
    if matched := _match_signature(tuple(names)):
        names = rename_columns(names, matched)
    return len(names) > 1 and has_interval_columns(names)


def _find_mapped_table(text: TextFile, columns: Sequence[str]) -> TableText | None:
    """Return the table whose header has the named `columns`, or else any table."""
    names = [column for column in columns if not column.isdecimal()]

    def is_header(fields: list[str]) -> bool:
        return bool(names) and all(map(Header(fields).has_column, names))

    return text.find_table_by_header(is_header) or _find_any_table(text)


def _find_any_table(text: TextFile) -> TableText | None:
    """Return a table with any header, or with its columns numbered from 1 if it has none."""

    def has_data(fields: list[str]) -> bool:
        return any(is_number(field) or _INTERVAL_VALUE.search(field) for field in fields)

    def infer_dialect(fields: list[str], separator: str) -> Dialect | None:
        names = tuple(map(str, range(1, len(fields) + 1)))
        is_row = has_data(fields) and (len(fields) > 3 or _INTERVAL_VALUE.search(" ".join(fields)))
        return Dialect(separator, names, ragged=True) if is_row and len(fields) > 1 else None

    if not any(re.search(r"\d", line.text) for line in text.head):
        return None
    return text.find_table_by_header(
        lambda names: sum(map(bool, names)) > 1 and not has_data(names), exact=True
    ) or text.find_headerless_table(infer_dialect)


def _describe_any_table(text: TextFile) -> str | None:
    """Describe the columns of an unrecognized table, or return None if there is no table."""
    with suppress(InputError):
        if block := _find_any_table(text):
            lines = block.body.split("\n", _PREVIEW_LINE_COUNT)[:_PREVIEW_LINE_COUNT]
            return describe_columns(Table.from_text(replace(block, body="\n".join(lines))), {})
    return None


def _contains_measurements(text: TextFile) -> bool:
    """Return whether a file has signal column names, or decimal rows without an interval."""
    lines = [line.text for line in text.head]
    first_words = Header(re.split(r"[\t,;|]| +", lines[0] if lines else ""))
    has_states = first_words.has_column(*COLUMN_ALIASES["type"], *COLUMN_ALIASES["copies"])
    if has_states or any(re.search(r":\d+-\d", line) for line in lines):
        return False
    decimal_counts = [
        len(re.findall(r"(?<![^\s,;])-?\d+\.0*[1-9]\d*(?![^\s,;])", line)) for line in lines
    ]
    return any(map(_MEASUREMENTS.search, lines)) or 2 * sum(n >= 3 for n in decimal_counts) > len(
        lines
    )
