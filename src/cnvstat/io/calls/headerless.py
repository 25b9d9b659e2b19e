"""Inference of the columns of a call table without a header, checked against its first rows."""

import re
from collections.abc import Sequence

from cnvstat.errors import InputError
from cnvstat.genome.intervals import INTERVAL_COLUMNS
from cnvstat.io.calls.columns import CHROMOSOME_PATTERN, GAIN_WORDS, LOSS_WORDS
from cnvstat.io.calls.formats import FORMATS, Format
from cnvstat.io.table.positions import INTERVAL_PATTERN, has_leading_interval
from cnvstat.io.table.sniffer import (
    WHOLE_LINE,
    Dialect,
    TableText,
    TextFile,
    is_number,
    split_line,
)

# The column sequences that may follow the interval in a BED file.
_BED_TAILS = ("sample type copies", "sample type", "type sample", "sample copies")


def find_headerless_calls(
    text: TextFile, requested: Format | None, is_bed_file: bool
) -> tuple[Format, TableText] | None:
    """Return the format and text of the calls, or None if no layout fits or there is a header."""
    formats: list[Format] = []
    has_header = False

    def infer_dialect(fields: list[str], separator: str) -> Dialect | None:
        nonlocal has_header
        layout = _match_caller_layout(fields, separator, requested, is_bed_file)
        layout = layout or _infer_generic_layout(text, fields, separator, requested, is_bed_file)
        if layout is None:
            return None
        has_header = has_header or _has_header(text, layout[1].separator, fields)
        if has_header:
            return None
        formats.append(requested or layout[0])
        return layout[1]

    block = text.find_headerless_table(infer_dialect)
    return None if block is None else (formats[0], block)


def _has_header(text: TextFile, separator: str, fields: list[str]) -> bool:
    """Return whether a line above the rows has a name for each of `fields`, or all but one."""
    if separator == WHOLE_LINE:
        return False
    for line in text.head:
        names = [] if line.is_comment else split_line(line.text, separator)
        if any(is_number(name) or re.search(INTERVAL_PATTERN, name) for name in names):
            if names[: len(fields)] == fields:
                return False
        elif sum(map(bool, fields)) - sum(map(bool, names)) in (0, 1):
            return True
    return False


def _match_caller_layout(
    fields: list[str], separator: str, requested: Format | None, is_bed_file: bool
) -> tuple[Format, Dialect] | None:
    row = "\t".join(fields)
    candidates = [requested] if requested else list(FORMATS.values())
    for entry in candidates:
        if entry.line_layout and f"\t{entry.line_layout.marker}" in row:
            return entry, Dialect(WHOLE_LINE, entry.signature)
    for entry in reversed(candidates):
        layout = entry.headerless if entry.zero_based or not is_bed_file else None
        if layout and re.fullmatch(layout.pattern, row):
            return entry, Dialect(separator, tuple(layout.columns.split()), layout.ragged)
    return None


def _infer_generic_layout(
    text: TextFile, fields: list[str], separator: str, requested: Format | None, is_bed_file: bool
) -> tuple[Format, Dialect] | None:
    """Choose between the interval in columns 1 to 3, as in BED, and in columns 2 to 4."""
    if requested and requested.name not in ("bed", "table", "seg"):
        return None
    if not (has_leading_interval(fields) or has_leading_interval(fields[1:])):
        return None
    rows = [split_line(line.text.rstrip(separator), separator) for line in text.head]
    rows = [row for row in rows if len(row) == len(fields) and is_number(row[2])] or [fields]
    is_sample_first = _has_interval_at(rows, 1) and not fields[0].lower().startswith("chr")
    if is_sample_first and _has_interval_at(rows, 0) and not is_bed_file:
        raise InputError(
            f"{text.path} has no header, and its first column could be the sample or the "
            "chromosome. Pass --columns, such as --columns sample=1,chrom=2,start=3,end=4,type=5."
        )
    if is_sample_first and not _has_interval_at(rows, 0):
        tail = _infer_value_columns(rows, ".seg" in text.path.suffixes)
        name = "seg" if "seg.mean" in tail else "bed" if is_bed_file else "table"
        names = ("sample", *INTERVAL_COLUMNS, *tail)
        return (FORMATS[name], Dialect(separator, names, ragged=True)) if tail else None
    if not has_leading_interval(fields) or requested not in (None, FORMATS["bed"]):
        return None
    roles = " ".join(map(_infer_role, fields[3:6]))
    tails = [tail for tail in _BED_TAILS if roles.startswith(tail)]
    # Before a strand, columns 4 and 5 are the name and score of a feature.
    if tails == ["sample copies"] and fields[5:6] in (["+"], ["-"]):
        return None
    if tails or (is_bed_file and roles in ("type", "copies")):
        names = (*INTERVAL_COLUMNS, *(tails or [roles])[0].split())
        return FORMATS["bed"], Dialect(separator, names, ragged=True)
    return None


def _has_interval_at(rows: Sequence[list[str]], index: int) -> bool:
    """Return whether most rows have a chromosome, a start and an end from column `index`."""
    fit_count = sum(
        has_leading_interval(row[index:]) and bool(re.fullmatch(CHROMOSOME_PATTERN, row[index]))
        for row in rows
    )
    return 2 * fit_count > len(rows)


def _infer_value_columns(rows: Sequence[list[str]], is_seg_file: bool) -> list[str]:
    """Return the columns that follow the sample and the interval, or [] if they are ambiguous."""
    roles = [{_infer_role(row[index]) for row in rows} for index in range(4, len(rows[0]))]
    if roles and "type" in roles[0]:
        return ["type", "copies"] if roles[1:] == [{"copies"}] else ["type"]
    if roles == [{"copies"}]:
        return ["copies"]
    if len(roles) == 2 and roles[0] == {"copies"} and "type" in roles[1]:
        return ["copies", "type"]
    has_ratios = any(re.match(r"-\d*[.,]\d", row[-1]) for row in rows)
    if len(roles) in (1, 2) and (is_seg_file or has_ratios):
        return ["probes", "seg.mean"][-len(roles) :]
    return []


def _infer_role(field: str) -> str:
    """Infer the role of a column from one of its values."""
    if len(field) > 1 and field.lower().strip("<>") in LOSS_WORDS + GAIN_WORDS:
        return "type"
    if re.fullmatch(r"\d{1,2}", field):
        return "copies"
    return "other" if field == "." or (is_number(field) and not field.isdecimal()) else "sample"
