"""Determination of each row's sample, from a column or from the name of its file."""

import re
from collections.abc import Sequence

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_values
from cnvstat.io.calls.columns import COLUMN_ALIASES, FILE_NAME, find_unused_columns
from cnvstat.io.calls.formats import Format
from cnvstat.io.table.header import normalize_column_name
from cnvstat.io.table.table import Table

# From this many single-sample files, one file per sample is assumed regardless of file names.
_MIN_SINGLE_SAMPLE_FILES = 10
_PREVIEW_ROW_COUNT = 1000
# Columns with these names may identify the call instead of the sample.
_AMBIGUOUS_ALIASES = ("id", "name")
_SAMPLE_COLUMN = re.compile(
    r"(gdc|tumou?r|dna|lab)?(aliquot|sample|tumou?r|specimen|donor|case|proband|strain|animal|"
    r"cellline|model|depmap)(id|name|barcode|uuid|no)?"
)
_ANNOTATION_COLUMN = re.compile(
    "gene|band|strand|filter|caller|method|source|state|status|genotype|^gt$|exon|note|comment|"
    "annot|class|inherit|size|length|sex|gender"
)
_PLACEHOLDER_NAME = re.compile(r"(?i)sample([._ -]?(name|id)|\.1)?|tumou?r|normal|unknown|default")
# More files than this with one name and chromosome are distinct samples, not distinct callers.
_MAX_FILES_PER_SAMPLE = 6
_GENERIC_FORMATS = ("table", "bed", "seg")


def find_sample_column(
    table: Table, format: Format, id_column: str | None, intervals: pl.DataFrame
) -> str | None:
    """Return the column that contains the samples, or None if it may be absent.

    Raises:
        InputError: If a column with an unknown name is probably the samples.
    """
    if id_column and (column := table.find_column(id_column)):
        return column
    ambiguous = []
    for alias in COLUMN_ALIASES["sample"]:
        if (column := table.find_column(alias)) and alias not in _AMBIGUOUS_ALIASES:
            return column
        ambiguous += [column] if column else []
    unused = find_unused_columns(table.cells.columns)
    for column in unused:
        if _SAMPLE_COLUMN.fullmatch(normalize_column_name(column)):
            record_note(f"{table.paths[0]}: the samples are in column {column!r}.")
            return column
    for column in ambiguous:
        if not _is_call_identifier(table, column, intervals):
            return column
    if format.name in _GENERIC_FORMATS and (len(table.paths) > 1 or format.is_named_by_file):
        for column in unused:
            _check_ignored_column(table, column, intervals)
    return None


def has_placeholder_names(names: pl.Series, rows: pl.DataFrame, file_names: Sequence[str]) -> bool:
    """Return whether several files give their one sample a default name, such as SAMPLE.

    `rows` has the `file` index and `chrom` of each of `names`.
    """
    # The files of `convert` are parts of one cohort.
    if len(file_names) < 2 or "neutral_segments" in file_names or names.is_empty():
        return False
    if (names != names[0]).any():
        return False
    is_repeated = rows.unique()["chrom"].value_counts()["count"].gt(_MAX_FILES_PER_SAMPLE).any()
    is_in_file_names = all(names[0] in file_name for file_name in file_names)
    return bool(_PLACEHOLDER_NAME.fullmatch(names[0])) or (is_repeated and not is_in_file_names)


def get_file_samples(table: Table, file_names: Sequence[str]) -> pl.Series:
    """Return the sample of each file of `table`."""
    names = pl.Series(file_names, dtype=pl.String)
    if len(duplicates := names.is_duplicated().arg_true()):
        paths = [str(table.paths[index]) for index in (names == names[duplicates[0]]).arg_true()]
        raise InputError(f"{format_values(paths)} contain the same sample. Pass only one of them.")
    return names


def infer_file_samples(
    names: pl.Series, files: pl.Series, file_names: Sequence[str]
) -> pl.Series | None:
    """Return each file's sample name, or None unless there is evidently one file per sample."""
    if len(file_names) < 2:
        return None
    pairs = pl.DataFrame({"name": names, "file": files}).unique()
    if any(column.is_duplicated().any() for column in pairs):
        return None
    default_names = pl.Series(file_names)
    samples = default_names.clone().scatter(pairs["file"], pairs["name"])
    is_named_after_files = all(
        a in b or b in a for a, b in zip(samples, default_names, strict=True)
    )
    return (
        samples if is_named_after_files or len(default_names) >= _MIN_SINGLE_SAMPLE_FILES else None
    )


def _is_call_identifier(table: Table, column: str, intervals: pl.DataFrame) -> bool:
    """Return whether the values contain their row's position, or number the rows of each file."""
    values = table.get_text(column, required=False)
    preview = intervals.with_columns(value=values).head(_PREVIEW_ROW_COUNT)
    end = pl.format(r"\d[-_:]{}(\D|$)", "end")
    if len(preview) and preview.select(pl.col("value").str.contains(end).all()).item():
        return True
    if len(table.paths) < 2 or len(table) <= len(table.paths):
        return False
    pairs = table.origin.select("file", value=values)
    first_values = pairs.group_by("file").agg(pl.first("value"))["value"]
    restarts = len(first_values) > 1 and first_values.n_unique() == 1
    return restarts and not pairs.is_duplicated().any()


def _check_ignored_column(table: Table, column: str, intervals: pl.DataFrame) -> None:
    """Reject or log the naming of samples by file if `column` could distinguish samples in one."""
    values = table.get_text(column, required=False)
    is_first = column == table.cells.columns[0] and not column.startswith("column ")
    is_text = values.head(_PREVIEW_ROW_COUNT).str.contains(r"^[-+]?[\d.,]+([eE].*)?$|^NA$").not_()
    if values.has_nulls() or not (is_text.any() or is_first):
        return
    rows = intervals.with_columns(table.origin["file"], value=values)
    varies = rows.select((pl.col("value") != pl.first("value").over("file")).any()).item()
    if not varies or _ANNOTATION_COLUMN.search(column.lower()):
        return
    previous_end = pl.col("end").cum_max().shift().over("file", "chrom")
    has_overlaps = rows.sort("start").select((pl.col("start") < previous_end).any()).item()
    remedy = f"Pass --columns sample={column} if it does, or --columns sample={FILE_NAME} if not."
    if is_first or has_overlaps or len(table.paths) == 1:
        raise InputError(
            f"{table.paths[0]} has no column of samples, but column {column!r} could contain "
            f"them. {remedy}"
        )
    record_note(
        f"Each file is read as one sample, but column {column!r} could contain samples. {remedy}"
    )
