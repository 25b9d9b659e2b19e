"""The sample-sheet columns of `--stratify` and `--interaction`, along which an effect may vary."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.covariates import Covariate, parse_covariate
from cnvstat.errors import InputError

MAX_LEVELS = 50


@dataclass(frozen=True)
class Interaction:
    """The column with which each regressor is multiplied.

    Attributes:
        is_categorical: Whether its values are categories even if they are numbers.
        min_cell_count: A test is withheld if it depends on a smaller count of carriers.
    """

    column: str
    is_categorical: bool = False
    min_cell_count: int | None = None

    def parse_modifier(self, samples: pl.DataFrame) -> Covariate:
        return Covariate.from_series(parse_covariate(samples, self.column, self.is_categorical))


@dataclass(frozen=True, eq=False)
class Strata:
    """The levels of one column.

    Attributes:
        labels: Each level as the sample sheet spells it, in numeric or else alphabetical order.
        codes: Each sample's index in `labels`, or -1 if it has no value.
    """

    labels: list[str]
    codes: IntArray

    @classmethod
    def from_column(cls, samples: pl.DataFrame, column: str) -> Self:
        table = pl.DataFrame(
            {
                "level": parse_covariate(samples, column, is_categorical=True),
                "label": samples[column].cast(pl.String).str.replace(r"^(-?\d+)\.0+$", "$1"),
            }
        )
        levels = table.drop_nulls().group_by("level").agg(pl.col("label").min())
        levels = levels.sort(pl.col("label").cast(pl.Float64, strict=False), "level")
        codes = table["level"].replace_strict(
            levels["level"], range(len(levels)), default=-1, return_dtype=pl.Int64
        )
        return cls(levels["label"].to_list(), codes.to_numpy())


def build_indicators(codes: FloatArray | IntArray) -> list[FloatArray]:
    """Return an indicator of each distinct value of `codes`."""
    return [(codes == code).astype(np.float64) for code in np.unique(codes)]


def require_level_count(count: int, column: str, flag: str) -> None:
    """Raise `InputError` unless `column` has from 2 to `MAX_LEVELS` distinct values."""
    if count < 2:
        raise InputError(f"{flag} requires a column that varies, but {column!r} is constant.")
    if count > MAX_LEVELS:
        raise InputError(
            f"{flag} accepts at most {MAX_LEVELS} categories, but {column!r} has {count:,}. Group "
            "its values in a new column."
        )
