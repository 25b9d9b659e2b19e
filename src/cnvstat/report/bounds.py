"""The ranking and display of p-values that are only upper bounds."""

from typing import Any

import polars as pl

from cnvstat.stats.mixture import MIN_P_VALUE

# The columns that are bounds wherever `p` is.
_BOUNDED_COLUMNS = ("p", "q", "p_fwer")


class UpperBound(float):
    """A number that is displayed with ≤."""


def sort_by_p(table: pl.DataFrame) -> pl.DataFrame:
    """Sort by `p`, with missing values last. Ties, as at a bound, rank by `p_asymptotic`."""
    keys = [name for name in ("p", "p_asymptotic") if name in table]
    return table.sort(keys, nulls_last=True, maintain_order=True)


def mark_bounds(row: dict[str, Any]) -> dict[str, Any]:
    """Return `row` with each p-value that is a bound as an `UpperBound`."""
    p = row.get("p")
    if p is None or not (row.get("p_method") == "bound" or p <= MIN_P_VALUE):
        return row
    names = [name for name in _BOUNDED_COLUMNS if row.get(name) is not None]
    return row | {name: UpperBound(row[name]) for name in names}
