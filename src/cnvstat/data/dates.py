"""Parsing of the sample sheet's calendar dates."""

import polars as pl

from cnvstat.errors import InputError
from cnvstat.formatting import format_values

_FORMATS = (
    *("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%Y%m%d"),
    *("%d-%B-%Y", "%B-%d-%Y", "%d%B%Y", "%d-%B-%y"),
)
_DATE_PATTERN = (
    r"(?i)^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|(19|20)\d\d[01]\d[0-3]\d$"
    r"|\d{1,2}[- ]?[a-z]{3,9}[- ]?\d{2,4}|[a-z]{3,9} \d{1,2},? \d{4})"
)
_MIN_YEAR = 1800


def has_dates(values: pl.Series) -> bool:
    """Return whether most of the first values of a column are written like dates."""
    text = values.drop_nulls().head(100).cast(pl.String).str.strip_suffix(".0")
    return 2 * text.str.contains(_DATE_PATTERN).sum() > len(text)


def parse_dates(columns: pl.DataFrame) -> pl.DataFrame:
    """Return each column as days since 1970, with null for a value that is not a date.

    The columns together determine whether the day or the month comes first.

    Raises:
        InputError: If both orders fit all values and give different dates.
    """
    text = columns.cast(pl.String)
    distinct = pl.concat(text.get_columns()).drop_nulls().unique()
    normalized = (
        distinct.str.replace(r"([T ]\d\d?:\d\d.*|\.0)$", "")
        .str.replace_all(r"[-/., ]+", "-")
        .alias("date")
    )
    parsed = []
    for date_format in _FORMATS:
        dates = normalized.str.to_date(date_format, strict=False)
        parsed.append(pl.select(pl.when(dates.dt.year() >= _MIN_YEAR).then(dates)).to_series())
    day_first, month_first = parsed[1:3]
    if day_first.count() == month_first.count() and not day_first.equals(month_first):
        raise InputError(
            f"The dates in {format_values(columns.columns)} could be day/month/year or "
            "month/day/year. Write them as year-month-day."
        )
    del parsed[2 if day_first.count() > month_first.count() else 1]
    days = pl.select(pl.coalesce(parsed)).to_series().to_physical().cast(pl.Float64)
    return text.select(
        pl.all().replace_strict(distinct, days, default=None, return_dtype=pl.Float64)
    )
