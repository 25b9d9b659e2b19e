"""The values of a sample sheet that mean missing."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl
import polars.selectors as cs

from cnvstat.array_types import FloatArray
from cnvstat.events import record_note
from cnvstat.formatting import format_values
from cnvstat.io.table.numbers import MISSING_MARKERS

SHEET_MISSING_MARKERS = [*MISSING_MARKERS, "missing", "unknown", "?", "-", "[not available]"]
PLINK_MISSING_CODE = -9.0

_CODES = (PLINK_MISSING_CODE, -99.0, -999.0, -9999.0)


def mask_missing_codes(
    values: pl.DataFrame, label: str, fixed_codes: Sequence[str], infer: bool
) -> pl.DataFrame:
    """Replace codes for missing values with null, and record in which columns.

    Args:
        values: Text and numeric columns.
        fixed_codes: Text or numbers that are missing in every column.
        infer: Also decide for each column whether -9, -99, -999 and -9999 are missing.
    """
    fixed = pl.Series(fixed_codes, dtype=pl.String)
    fixed_numbers = fixed.cast(pl.Float64, strict=False).drop_nulls().to_list()
    words = fixed.filter(fixed.cast(pl.Float64, strict=False).is_null()).str.to_lowercase()
    codes = list(dict.fromkeys([*fixed_numbers, *(_CODES if infer else ())]))
    columns: dict[tuple[str, bool], list[str]] = defaultdict(list)
    replacements = []
    for cells in _select_candidates(values, codes):
        numbers = cells.cast(pl.Float64, strict=False).to_numpy()
        is_missing = np.zeros(len(cells), dtype=bool)
        for code in codes:
            if (is_code := numbers == code).any():
                is_masked = code in fixed_numbers or _is_missing_code(numbers, code)
                columns[f"{code:g}", is_masked].append(cells.name)
                is_missing |= is_code & is_masked
        for word in words if cells.dtype == pl.String else ():
            if (is_word := (cells.str.to_lowercase() == word).fill_null(False)).any():
                columns[repr(word), True].append(cells.name)
                is_missing |= is_word.to_numpy()
        if is_missing.any():
            replacements.append(cells.clone().scatter(np.flatnonzero(is_missing), None))
    for (code_text, is_masked), names in columns.items():
        meaning = "missing" if is_masked else "a value, because it lies among the others,"
        remedy = " Override this with --missing-values." if infer else ""
        record_note(f"{label}: {code_text} is read as {meaning} in {format_values(names)}.{remedy}")
    if not (infer or columns):
        record_note(f"--missing-values has no effect on {label}, which has none of them.")
    return values.with_columns(replacements) if replacements else values


def _select_candidates(values: pl.DataFrame, codes: list[float]) -> list[pl.Series]:
    """Return the text columns, and the numeric columns whose minimum permits one of `codes`."""
    numeric, text = values.select(cs.numeric()), values.select(cs.string()).get_columns()
    if not (codes and numeric.width):
        return text
    minima = np.array(numeric.min().row(0), dtype=float)
    return text + [numeric.to_series(int(index)) for index in np.flatnonzero(minima <= max(codes))]


def _is_missing_code(numbers: FloatArray, code: float) -> bool:
    """Return whether `code` lies outside the other values, or is a spike among decimals."""
    others = numbers[np.isfinite(numbers) & ~np.isin(numbers, _CODES)]
    if not others.size or not others.min() - 1 <= code <= others.max() + 1:
        return True
    if 2 * np.count_nonzero(others % 1) <= others.size:
        return False
    decimals = next((k for k in (1, 2) if np.allclose(others, others.round(k), 0, 1e-9)), 3)
    nearby = others[np.abs(others - code) <= 2]
    # The second estimate allows for measurements that are often rounded to integers.
    expected_count = max(nearby.size / 10**decimals, np.count_nonzero(nearby % 1 == 0)) / 4
    count = np.count_nonzero(numbers == code)
    return bool(count > expected_count + 4 * np.sqrt(expected_count) + 1)
