"""Covariates: their names in the options, and their parsed values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Self

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.columns import (
    SEX_COLUMNS,
    find_column,
    normalize_levels,
    parse_numbers,
    parse_sex,
    require_column,
)
from cnvstat.data.relatives import PARENT_COLUMNS
from cnvstat.errors import InputError
from cnvstat.events import record_choice
from cnvstat.formatting import format_values, join_with_and

# Columns with these names are categorical even if their values are numbers.
CATEGORY_COLUMNS = (
    *SEX_COLUMNS,
    *("batch", "site", "centre", "center", "array", "platform", "ancestry", "population"),
)
_ID_COLUMNS = ("sample", "fid", "iid", *PARENT_COLUMNS)
# With more distinct values between -1 and 1, such a column is numeric, like an ancestry fraction.
_MAX_FRACTIONAL_CODES = 20


@dataclass(frozen=True, eq=False)
class Covariate:
    """One parsed column.

    Attributes:
        values: A number, or an index in `levels`, for each sample. NaN is missing.
        levels: The categories that occur, in alphabetical order. None for a numeric column.
        is_automatic: Whether the user did not list it, so that it must not cause an error.
        component: The number of a principal component, or 0.
    """

    name: str
    values: FloatArray
    levels: tuple[str, ...] | None = None
    is_automatic: bool = False
    component: int = 0

    @classmethod
    def from_series(cls, values: pl.Series, *, is_automatic: bool = False) -> Self:
        """Encode a text series as categories, and any other as numbers."""
        name, levels = values.name, None
        if values.dtype == pl.String:
            levels = tuple(values.drop_nulls().unique().sort())
            values = values.cast(pl.Enum(levels)).to_physical()
        numbers = values.cast(pl.Float64).fill_null(np.nan).to_numpy()
        return cls(name, numbers, levels, is_automatic)

    @property
    def is_known(self) -> BoolArray:
        return ~np.isnan(self.values)

    @property
    def column_names(self) -> list[str]:
        """Its columns in the design matrix: for categories, one for each level but the first."""
        if self.levels is None:
            return [self.name]
        return [f"{self.name}={level}" for level in self.levels[1:]]

    @property
    def coding(self) -> str:
        return "numeric" if self.levels is None else f"{len(self.levels):,} categories"

    def select_samples(self, indices: IntArray) -> Self:
        """Return the covariate of samples that have a value, with only their levels."""
        values = self.values[indices]
        if self.levels is None:
            return replace(self, values=values)
        codes = values.astype(np.int64)
        is_present = np.bincount(codes, minlength=len(self.levels)) > 0
        levels = tuple(self.levels[index] for index in np.flatnonzero(is_present))
        new_codes = np.cumsum(is_present, dtype=np.float64) - 1
        return replace(self, values=np.asarray(new_codes[codes], dtype=np.float64), levels=levels)


def match_columns(samples: pl.DataFrame, name: str, flag: str) -> list[str]:
    """Return the column `name`, or the columns that match it as a pattern, apart from IDs.

    Raises:
        InputError: If there is none. The message names the option `flag`.
    """
    if find_column(samples, name) or not set(name) & set("*?["):
        return [require_column(samples, name, flag)]
    matches = [
        column
        for column in samples.columns
        if column.casefold() not in _ID_COLUMNS and fnmatchcase(column.casefold(), name.casefold())
    ]
    if not matches:
        raise InputError(f"{flag} {name} matches none of {format_values(samples.columns[1:], 30)}.")
    return matches


def resolve_covariates(
    samples: pl.DataFrame, names: Sequence[str], categorical: Sequence[str] = ()
) -> dict[str, bool]:
    """Return each column that the names and patterns specify, and whether it is `categorical`."""
    return {
        column: is_categorical
        for flag, items, is_categorical in (
            ("--covariates", names, False),
            ("--categorical", categorical, True),
        )
        for name in items
        for column in match_columns(samples, name, flag)
    }


def reject_trait_as_covariate(samples: pl.DataFrame, names: Sequence[str], trait: str) -> None:
    """Raise `InputError` if one of `names` is the trait. A pattern skips it instead."""
    for name in names:
        if name.strip().casefold() == trait.casefold() and find_column(samples, name) == trait:
            raise InputError(f"{trait!r} is the trait, so it cannot also be in --covariates.")


def parse_covariates(
    samples: pl.DataFrame, names: Sequence[str], trait: str | None, categorical: Sequence[str] = ()
) -> list[pl.Series]:
    """Return each distinct column as floats, or as text if it is categorical. Null is missing.

    Args:
        trait: The trait's column, which cannot be a covariate.
        categorical: Further columns, which are categorical even if their values are numbers.
    """
    if trait is not None:
        reject_trait_as_covariate(samples, [*names, *categorical], trait)
    return [
        parse_covariate(samples, column, is_categorical)
        for column, is_categorical in resolve_covariates(samples, names, categorical).items()
        if column != trait
    ]


def parse_covariate(samples: pl.DataFrame, column: str, is_categorical: bool = False) -> pl.Series:
    """Return `column` as floats, or as text if its name, its values or the caller require it."""
    text = samples[column]
    if column.casefold() in SEX_COLUMNS:
        sex, levels = parse_sex(samples.select(column)), normalize_levels(text)
        # Beside 1 and 2, 0 is PLINK's code for an unknown sex.
        values = levels if sex.is_null().all() else sex.fill_null(levels.replace("0", None))
        return values.alias(column)
    if is_categorical or (column.casefold() in CATEGORY_COLUMNS and not _is_measurement(text)):
        return normalize_levels(text)
    numbers = parse_numbers(samples, column)
    return normalize_levels(text) if numbers is None else numbers


def record_codings(covariates: Sequence[Covariate]) -> None:
    """Record whether each covariate is read as categories or as numbers."""
    parts = [f"{item.name} has {item.coding}" for item in covariates if item.levels is not None]
    if numeric := [item.name for item in covariates if item.levels is None]:
        parts.append(f"{join_with_and(numeric)} {'is' if len(numeric) == 1 else 'are'} numeric")
    if parts:
        codings = tuple(f"{item.name}: {item.coding}" for item in covariates)
        record_choice("covariate_coding", codings, f"Coding: {'; '.join(parts)}.")


def _is_measurement(text: pl.Series) -> bool:
    """Return whether `text` is all numbers, with many distinct fractions between -1 and 1."""
    numbers = text.drop_nulls().unique().cast(pl.Float64, strict=False)
    return not numbers.has_nulls() and (numbers.abs() < 1).sum() > _MAX_FRACTIONAL_CODES
