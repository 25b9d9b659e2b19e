"""polars and pandas data frames as input, without importing pandas or pyarrow."""

from typing import Any

import numpy as np
import polars as pl

from cnvstat.errors import InputError
from cnvstat.options.sources import Frame


def extract_cells(frame: Frame, label: str) -> pl.DataFrame:
    """Return the scalar columns, with text stripped and empty text null, as in a file."""
    cells = frame if isinstance(frame, pl.DataFrame) else _from_pandas(frame, label)
    return pl.DataFrame([_strip_text(values) for values in cells if not values.dtype.is_nested()])


def cast_to_text(values: pl.Series) -> pl.Series:
    """Cast `values` to text, without the ".0" of integers that missing values made floats."""
    text = values.cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text


def _strip_text(values: pl.Series) -> pl.Series:
    if values.dtype != pl.String or not values.str.contains(r"^\s|\s$|^$").any():
        return values
    return values.str.strip_chars().replace("", None)


def _from_pandas(frame: Any, label: str) -> pl.DataFrame:
    columns = [(str(name).strip(), values) for name, values in frame.items()]
    names = [name for name, _ in columns]
    if len(set(names)) < len(names):
        duplicate = next(name for name in names if names.count(name) > 1)
        raise InputError(f"Two columns of {label} are named {duplicate!r}. Rename one.")
    # An index becomes a column unless it is an unnamed integer index or duplicates a column.
    index = [
        (f"column {k + 1}" if level.name is None else str(level.name), level)
        for k, level in enumerate(map(frame.index.get_level_values, range(frame.index.nlevels)))
        if level.name is not None or level.dtype.kind not in "iu"
    ]
    index = [(name, level) for name, level in index if name not in names]
    return pl.DataFrame([_convert_pandas_column(name, values) for name, values in index + columns])


def _convert_pandas_column(name: str, values: Any) -> pl.Series:
    array = np.asarray(values)
    if array.dtype.kind in "iuf":
        return pl.Series(name, array, nan_to_null=True)
    text = np.where(values.isna(), "", values.astype(str))
    return pl.Series(name, text.tolist(), pl.String)
