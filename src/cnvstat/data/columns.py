"""Lookup of sample-sheet columns, and parsing of their text or numbers as floats or levels."""

import difflib
import weakref

import polars as pl
import polars.selectors as cs

from cnvstat.errors import InputError
from cnvstat.formatting import format_values

SEX_COLUMNS = ("sex", "gender")
_SEX_CODES = dict.fromkeys(["1", "m", "male"], "male")
_SEX_CODES |= dict.fromkeys(["2", "f", "female"], "female")
_MAX_TEXT_COLUMNS, _MAX_TEXT_CELLS = 100, 10**6
_column_indices: dict[tuple[int, int], dict[str, str]] = {}


def is_large(row_count: float, column_count: int) -> bool:
    """Return whether a sample sheet of this shape stores its numeric columns as numbers."""
    return column_count > _MAX_TEXT_COLUMNS or row_count * column_count > _MAX_TEXT_CELLS


def cast_sample_columns(samples: pl.DataFrame) -> pl.DataFrame:
    """Cast the columns to text, except for the numeric values of a large sheet."""
    retained = cs.string() | cs.numeric() if is_large(*samples.shape) else cs.string()
    return samples.with_columns((cs.by_name("sample") | ~retained).cast(pl.String))


def find_column(samples: pl.DataFrame, *names: str) -> str | None:
    """Return the column that has the first of `names` in any letter case, or None."""
    for name in names:
        if samples.get_column(name, default=None) is not None:
            return name
        if column := _index_columns(samples).get(name.strip().casefold()):
            return column
    return None


def _index_columns(samples: pl.DataFrame) -> dict[str, str]:
    """Map case-folded names to columns. The map is cached for as long as `samples` exists."""
    key = id(samples), samples.width
    if (index := _column_indices.get(key)) is None:
        index = _column_indices[key] = {n.casefold(): n for n in reversed(samples.columns)}
        weakref.finalize(samples, _column_indices.pop, key, None)
    return index


def has_family_ids(samples: pl.DataFrame) -> bool:
    """Return whether the samples have PLINK's two IDs, FID and IID."""
    return samples.width > 2 and [samples.to_series(k).name for k in (1, 2)] == ["FID", "IID"]


def require_column(samples: pl.DataFrame, name: str, flag: str) -> str:
    """Return the column called `name`, which the option `flag` specified.

    Raises:
        InputError: If there is no such column. The message lists the existing ones.
    """
    if column := find_column(samples, name):
        return column
    columns = samples.columns[1:]
    if not columns:
        raise InputError(f"{flag} {name} requires a sample sheet. Pass one with --samples.")
    suggestions = difflib.get_close_matches(name, columns, n=1)
    raise InputError(
        f"The sample sheet has no column {name!r} for {flag}. "
        + (f"Did you mean {suggestions[0]!r}? " if suggestions else "")
        + f"Its columns are: {format_values(columns, 30)}."
    )


def normalize_levels(values: pl.Series) -> pl.Series:
    """Map the spellings of one level (Case and case, 1 and 1.0) to one string."""
    return values.cast(pl.String).str.to_lowercase().str.replace(r"^(-?\d+)\.0+$", "$1")


def parse_numbers(samples: pl.DataFrame, column: str) -> pl.Series | None:
    """Return `column` as floats, or None if it contains categories.

    Raises:
        InputError: If most values are numbers and some are not.
    """
    text = samples[column]
    numbers = text.cast(pl.Float64, strict=False)
    is_invalid = text.is_not_null() & ~numbers.is_finite().fill_null(False)
    if not is_invalid.any():
        return numbers
    is_number_like = text.cast(pl.String).str.contains(r"^[<>]?[-+]?[\d.,]*\d\s*%?$")
    if 2 * is_number_like.sum() <= text.count():
        return None
    row = samples.filter(is_invalid).row(0, named=True)
    raise InputError(
        f"The column {column!r} contains numbers and other text. Write a plain number with a "
        "decimal point, or NA if it is unknown.",
        detail=f"For example, {row['sample']} has {row[column]!r}.",
    )


def parse_sex(samples: pl.DataFrame, *, allow_unlabelled: bool = False) -> pl.Series:
    """Return "male", "female" or null for each sample.

    A column of 0 and 1 does not determine which is which, so it gives null throughout. With
    `allow_unlabelled`, its values are returned as they are.
    """
    column = find_column(samples, *SEX_COLUMNS)
    if column is not None:
        values = normalize_levels(samples[column])
        if (values == "2").any() or not (values == "0").any():
            return values.replace_strict(_SEX_CODES, default=None, return_dtype=pl.String)
        if allow_unlabelled:
            return values
    return pl.repeat(None, len(samples), dtype=pl.String, eager=True)


def get_batch_labels(samples: pl.DataFrame) -> pl.Series:
    """Return each sample's batch, with "unknown" where the sample sheet has none."""
    column = find_column(samples, "batch")
    if column is None:
        return pl.repeat("unknown", len(samples), eager=True)
    return normalize_levels(samples[column]).fill_null("unknown")
