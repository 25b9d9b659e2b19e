"""Encoding of result tables as TSV or Parquet."""

import io
from collections.abc import Iterator

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from cnvstat.io.table.escaping import escape_formulas

# Significant digits by column. Scores come from the input and are written without rounding.
_DIGITS = {"statistic": 10, "score": 17}
_DEFAULT_DIGITS = 6
_ROW_CHUNK_SIZE = 250_000
# Up to 1e22, a power of ten is exact in double precision.
_POWERS_OF_TEN = 10.0 ** np.arange(23)


def iter_tsv_chunks(table: pl.DataFrame, *, include_header: bool = True) -> Iterator[bytes]:
    """Yield `table` as TSV, with rounded numbers and escaped formulas."""
    for offset in range(0, max(len(table), 1), _ROW_CHUNK_SIZE):
        rows, buffer = _prepare_for_output(table.slice(offset, _ROW_CHUNK_SIZE)), io.BytesIO()
        has_header = include_header and not offset
        rows.write_csv(buffer, separator="\t", null_value="NA", include_header=has_header)
        yield buffer.getvalue()


def encode_parquet(table: pl.DataFrame) -> bytes:
    """Return `table` as a Parquet file that is quick to write and to read."""
    table.write_parquet(buffer := io.BytesIO(), compression="lz4", statistics=False)
    return buffer.getvalue()


def stream_tables(tables: Iterator[pl.DataFrame], schema: pl.Schema) -> pl.LazyFrame:
    """Return the concatenation of `tables`, which can be written once without being held whole."""
    return register_io_source(lambda *_: tables, schema=schema)


def _prepare_for_output(table: pl.DataFrame) -> pl.DataFrame:
    names = escape_formulas(pl.Series(table.columns, dtype=pl.String))
    columns = {}
    for name, values in zip(names.str.replace("^'#chrom$", "#chrom"), table, strict=True):
        if values.dtype.is_float():
            values = _round_to_digits(values, _DIGITS.get(name, _DEFAULT_DIGITS))
        elif values.dtype in (pl.String, pl.Categorical, pl.Enum):
            values = escape_formulas(values.cast(pl.String))
        columns[name] = values
    return pl.DataFrame(columns)


def _round_to_digits(values: pl.Series, digits: int) -> pl.Series:
    """Round to the double whose shortest decimal form has at most `digits` significant digits."""
    numbers = values.cast(pl.Float64).to_numpy(writable=True)
    if digits < 17:
        with np.errstate(divide="ignore", invalid="ignore"):
            decimals = digits - 1 - np.floor(np.log10(np.abs(numbers)))
        is_scalable = (decimals >= 0) & (decimals < _POWERS_OF_TEN.size)
        scale = _POWERS_OF_TEN[np.where(is_scalable, decimals, 0).astype(np.int64)]
        extreme = np.flatnonzero(~is_scalable & np.isfinite(decimals))
        rounded_extreme = [float(f"{number:.{digits - 1}e}") for number in numbers[extreme]]
        numbers = np.rint(numbers * scale) / scale
        numbers[extreme] = rounded_extreme
    return pl.Series(values.name, numbers, nan_to_null=True)
