"""Typed traits. Code outside `data` and `models` uses their common interface only."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.columns import normalize_levels
from cnvstat.errors import InputError
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import format_count


@dataclass(frozen=True, eq=False)
class Phenotype(ABC):
    """The parsed values of one trait.

    Attributes:
        name: The trait's column in the sample sheet.
        values: One float per sample, NaN where it is missing.
        encoding_description: How the column was read, such as "2 = case; 1 = control".
    """

    name: str
    values: FloatArray
    encoding_description: str

    def __len__(self) -> int:
        return self.values.size

    @property
    def is_observed(self) -> BoolArray:
        return ~np.isnan(self.values)

    @property
    def groups(self) -> dict[str, BoolArray]:
        """The outcome groups that tables count, by singular name, the affected one first."""
        return {}

    @property
    def transform(self) -> str | None:
        """The transform of a continuous trait, "none" or "rank_normal"; None for other types."""
        return None

    @property
    def totals(self) -> dict[str, int]:
        """The counts that result tables state beside `n`, by column name."""
        return {}

    @property
    def effective_size(self) -> int:
        """The count that limits how many coefficients can be estimated."""
        return int(min(map(np.count_nonzero, self.groups.values()), default=len(self)))

    @property
    def is_affected(self) -> BoolArray:
        """The samples that are the most informative, and are kept before their relatives."""
        return next(iter(self.groups.values()), np.zeros(len(self), dtype=bool))

    @property
    @abstractmethod
    def display_groups(self) -> dict[str, BoolArray]:
        """The two groups that figures compare, by label."""

    def select_samples(self, selection: BoolArray | IntArray) -> Self:
        """Return the trait of the samples in a mask or an index array."""
        return replace(self, values=self.values[selection])

    @abstractmethod
    def encode_samples(self, samples: pl.DataFrame) -> Self:
        """Return the same column of another table of samples, with this trait's encoding."""

    def describe_samples(self) -> str:
        """Count the samples that have a value, as in "12 cases and 30 controls"."""
        groups = self.groups or {"sample": self.is_observed}
        return " and ".join(format_count(int(mask.sum()), name) for name, mask in groups.items())

    def require_variation(self) -> None:
        """Raise `InputError` if these samples, which all have a value, cannot be compared."""
        if self.values.min() == self.values.max():
            raise InputError(
                f"The trait {self.name!r} is constant in the samples that can be tested: "
                f"{self.describe_samples()}. Check --trait and the sample sheet.",
                detail=f"Its encoding is: {self.encoding_description}.",
            )

    def is_separated_by(self, covariate: FloatArray) -> bool:
        """Return whether a threshold on `covariate` determines the trait."""
        return False

    def to_linear_trait(self) -> "Phenotype":
        """Return a trait whose `values` alone carry the outcome, for least squares."""
        return self

    def transform_to_normal(self) -> Self:
        """Apply `--rank-normal`, where the trait's type permits it."""
        record_note(f"--rank-normal has no effect on {self.name}, which is not continuous.")
        return self

    @abstractmethod
    def convert_offset(
        self, offset: FloatArray, covariates: FloatArray, is_standardized: bool
    ) -> FloatArray:
        """Return a prediction of the trait on the scale of the linear predictor."""

    @abstractmethod
    def format_fam_values(self, samples: pl.DataFrame) -> pl.Series:
        """Return the phenotype column of PLINK's .fam file, null where it is missing."""


@dataclass(frozen=True, eq=False)
class BinaryTrait(Phenotype):
    """Cases (1) and controls (0). `codes` maps the column's normalized levels to those values."""

    codes: dict[str, float]

    @property
    def groups(self) -> dict[str, BoolArray]:
        return {"case": self.values == 1, "control": self.values == 0}

    @property
    def display_groups(self) -> dict[str, BoolArray]:
        return {f"{name}s": mask for name, mask in self.groups.items()}

    def encode_samples(self, samples: pl.DataFrame) -> Self:
        column = samples[self.name]
        distinct = column.unique().drop_nulls()
        codes = pl.Series([self.codes.get(v) for v in normalize_levels(distinct)], dtype=pl.Float64)
        values = column.replace_strict(distinct, codes, default=None, return_dtype=pl.Float64)
        return replace(self, values=values.cast(pl.Float64).fill_null(np.nan).to_numpy())

    def is_separated_by(self, covariate: FloatArray) -> bool:
        cases, controls = (covariate[mask] for mask in self.groups.values())
        return bool(cases.min() > controls.max() or cases.max() < controls.min())

    def convert_offset(
        self, offset: FloatArray, covariates: FloatArray, is_standardized: bool
    ) -> FloatArray:
        if offset.min() > 0 and offset.max() < 1:
            message = "Offset: all its values lie between 0 and 1, so they are read as risks."
            record_choice("offset_scale", "risk", message)
            return np.asarray(np.log(offset / (1 - offset)))
        if np.ptp(offset) > 60:
            raise InputError(f"--offset spans {np.ptp(offset):g}, which is too wide for log odds.")
        return offset

    def format_fam_values(self, samples: pl.DataFrame) -> pl.Series:
        return pl.Series(self.values + 1, nan_to_null=True).cast(pl.Int64).cast(pl.String)


@dataclass(frozen=True, eq=False)
class QuantitativeTrait(Phenotype):
    """A continuous measurement or a count."""

    is_rank_normal: bool = False

    @property
    def transform(self) -> str:
        return "rank_normal" if self.is_rank_normal else "none"

    @property
    def display_groups(self) -> dict[str, BoolArray]:
        median = np.nanmedian(self.values)
        return {"above the median": self.values > median, "the rest": self.values <= median}

    def encode_samples(self, samples: pl.DataFrame) -> Self:
        values = samples[self.name].cast(pl.Float64, strict=False)
        return replace(self, values=values.fill_null(np.nan).to_numpy())

    def transform_to_normal(self) -> Self:
        """Return the normal quantiles of the ranks, with Blom's constant and mean ranks of ties."""
        from scipy.special import ndtri

        message = f"Trait {self.name}: replaced by the normal quantiles of its ranks."
        record_choice("transform", "rank_normal", message)
        ranks = pl.Series(self.values).rank().to_numpy()
        quantiles = ndtri((ranks - 3 / 8) / (len(self) + 1 / 4))
        return replace(self, values=quantiles, is_rank_normal=True)

    def convert_offset(
        self, offset: FloatArray, covariates: FloatArray, is_standardized: bool
    ) -> FloatArray:
        if not is_standardized:
            return offset
        design = np.column_stack([np.ones(len(self)), covariates])
        residual = self.values - design @ np.linalg.lstsq(design, self.values)[0]
        return np.asarray(offset * residual.std(ddof=design.shape[1]))

    def format_fam_values(self, samples: pl.DataFrame) -> pl.Series:
        return samples[self.name].cast(pl.String)


def require_binary(phenotype: Phenotype, remedy: str) -> BinaryTrait:
    """Return `phenotype` for a method that is defined for cases and controls only.

    Raises:
        InputError: If it is of another type. `remedy` ends the message.
    """
    if not isinstance(phenotype, BinaryTrait):
        raise InputError(f"The trait {phenotype.name!r} has no cases and controls. {remedy}")
    return phenotype
