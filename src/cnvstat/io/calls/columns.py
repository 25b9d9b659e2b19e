"""The columns of a call table: their usual names, `--columns`, and suggestions for it."""

import re
import shlex
from collections.abc import Iterable, Mapping

import polars as pl

from cnvstat.errors import InputError
from cnvstat.formatting import format_values
from cnvstat.io.samples.sheet_files import SAMPLE_ALIASES
from cnvstat.io.table.header import Header, normalize_column_name
from cnvstat.io.table.positions import (
    CHROM_ALIASES,
    END_ALIASES,
    INTERVAL_ALIASES,
    INTERVAL_PATTERN,
    START_ALIASES,
)
from cnvstat.io.table.table import Table

# Names of log2 ratios in SEG files, which some tools fill with copy numbers instead.
SEGMENT_MEAN_ALIASES = ("segmean", "segmentmean", "segcn")
# Normalized names of each column in any format, in order of precedence.
COLUMN_ALIASES = {
    "sample": (*SAMPLE_ALIASES, "name", "file"),
    "chrom": CHROM_ALIASES,
    "start": START_ALIASES,
    "end": END_ALIASES,
    "interval": INTERVAL_ALIASES,
    "type": ("type", "cnvtype", "svtype", "cnv", "call", "event", "direction"),
    "copies": ("copies", "cn", "copynumber", "copynum", "ncopies", "totalcn", "copy"),
    "normal_copies": ("normalcopies", "ecn"),
    "log2": ("log2", *SEGMENT_MEAN_ALIASES, "meanlog2copyratio", "log2ratio", "logratio"),
    "score": ("score", "conf", "confidence", "maxlogbf", "qsome", "quality", "qual", "qs", "lod"),
    "probes": (
        *("probes", "sites", "numsnp", "numsnps", "nummark", "numprobes", "noprobes", "nprobes"),
        *("markers", "nummarkers", "numtarg", "numpointscopyratio"),
    ),
}
LOSS_WORDS = ("del", "deletion", "loss", "hetdel", "homdel", "hetd", "homd", "-")
GAIN_WORDS = ("dup", "duplication", "gain", "amp", "amplification", "hlamp", "+")
CHROMOSOME_PATTERN = r"(?i:(?:chr)?(?:[1-9]\d?|0[1-9]|[XYZW]|XY|MT?)|chr\w+)"
ISCN_PATTERN = r"(?i)\b(?:arr|seq|ogm) ?(?:\[[^\]]*\]|\([\dXY]|[\dXY]+[pq])"

# Values of `--columns` that are not columns.
NO_COLUMN, FILE_NAME = "none", "@file"
_PREVIEW_ROW_COUNT = 200
_LISTED_COLUMN_COUNT = 40


def parse_column_map(value: str | Mapping[str, str] | None) -> dict[str, str]:
    """Return the value of `columns` as a dictionary from keys of `COLUMN_ALIASES` to columns."""
    if isinstance(value, str):
        # A column name may contain a comma.
        pairs = [item.partition("=")[::2] for item in re.split(r",(?=\s*\w+\s*=)", value)]
    else:
        pairs = list((value or {}).items())
    column_map: dict[str, str] = {}
    for name, source in pairs:
        key, column = name.strip().lower(), str(source).strip()
        if key not in COLUMN_ALIASES or not column or key in column_map:
            raise InputError(
                f"--columns has the entry '{name}={source}'. Write KEY=COLUMN pairs separated by "
                f"commas, with each of these keys at most once: {', '.join(COLUMN_ALIASES)}."
            )
        column_map[key] = column
    return column_map


def get_mapped_columns(column_map: Mapping[str, str]) -> list[str]:
    """Return the names and numbers of the columns that `column_map` refers to."""
    return [column for column in column_map.values() if column not in (NO_COLUMN, FILE_NAME)]


def apply_column_map(table: Table, column_map: Mapping[str, str]) -> Table:
    """Name the mapped columns after their keys, and drop the columns that they replace."""
    if not column_map:
        return table
    names = table.cells.columns
    sources = {}
    for key, source in column_map.items():
        if source == NO_COLUMN or (key, source) == ("sample", FILE_NAME):
            continue
        column = source if source in names else table.find_column(source)
        if column is None and source.isdecimal() and 1 <= int(source) <= len(names):
            column = names[int(source) - 1]
        if column is None:
            raise InputError(
                f"--columns has {key}={source}, but {table.paths[0]} has no such column; it has "
                f"{format_values(names, _LISTED_COLUMN_COUNT)}."
            )
        sources[key] = column
    keys = [*column_map, *(["chrom", "start", "end"] if "interval" in column_map else [])]
    replaced = {alias for key in keys for alias in COLUMN_ALIASES[key]}
    kept = [
        table.cells[name]
        for name in names
        if name not in sources.values() and normalize_column_name(name) not in replaced
    ]
    mapped = [table.cells[column].alias(key) for key, column in sources.items()]
    return table.with_cells(pl.DataFrame([*mapped, *kept]))


def find_unused_columns(names: Iterable[str]) -> list[str]:
    """Return the names that are not an alias of any column."""
    aliases = {alias for group in COLUMN_ALIASES.values() for alias in group}
    return [name for name in names if normalize_column_name(name) not in aliases]


def describe_columns(table: Table, column_map: Mapping[str, str]) -> str:
    """Return the end of an error message: the table's columns, and the `--columns` to try."""
    suggestion = ",".join(
        f"{key}={name}" for key, name in _infer_column_map(table, column_map).items()
    )
    return (
        f"it has {format_values(table.cells.columns, _LISTED_COLUMN_COUNT)}. Check and try "
        f"--columns {shlex.quote(suggestion or 'sample=COLUMN,copies=COLUMN')}"
    )


def _infer_column_map(table: Table, column_map: Mapping[str, str]) -> dict[str, str]:
    """Extend `column_map` by the required columns that no alias covers, judging by their values."""
    header = Header(table.cells.columns)
    preview = table.cells.head(_PREVIEW_ROW_COUNT).cast(pl.String)
    candidates = {name: preview[name].drop_nulls() for name in find_unused_columns(preview.columns)}
    candidates = {
        name: values
        for name, values in candidates.items()
        if len(values) and name not in column_map.values()
    }
    suggested = dict(column_map)

    has_iscn = any(values.str.contains(ISCN_PATTERN).any() for values in candidates.values())

    def has_column(*keys: str) -> bool:
        if has_iscn and "sample" not in keys:
            return True
        return any(key in suggested or header.has_column(*COLUMN_ALIASES[key]) for key in keys)

    def match_column(key: str, pattern: str, marker: str = "") -> bool:
        """Assign the first column whose values all match `pattern`, one of them `marker` too."""
        for name, values in candidates.items():
            if values.str.contains(f"^(?:{pattern})$").all() and values.str.contains(marker).any():
                suggested[key] = name
                del candidates[name]
                return True
        return False

    if not has_column("start", "interval"):
        match_column("interval", INTERVAL_PATTERN)
    if has_column("start") or not has_column("interval"):
        for key, pattern, marker in [
            ("chrom", CHROMOSOME_PATTERN, ""),
            ("start", r"\d[\d,]*", r"\d.\d"),
            ("end", r"\d[\d,]*", r"\d.\d"),
        ]:
            if not has_column(key) and not match_column(key, pattern, marker):
                suggested[key] = "COLUMN"
    words = "|".join(word for word in LOSS_WORDS + GAIN_WORDS if word.isalpha())
    if not has_column("type", "copies", "log2") and not (
        match_column("type", r"\D+", f"(?i)^<?({words})")
        or match_column("copies", r"\d\d?(\.0)?", "^[013](\\.0)?$")
        or match_column("log2", r"-?\d[\d.eE-]*", r"^-\d*\.")
    ):
        suggested["copies"] = "COLUMN"
    if not has_column("sample") and not (
        match_column("sample", ".+", r"[^\d.eE-]") or match_column("sample", r"\d{3,}")
    ):
        suggested["sample"] = FILE_NAME
    return suggested
