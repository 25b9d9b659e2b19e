"""Everything in PLINK's behaviour that depends on the trait type."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.errors import InputError
from cnvstat.genome.coverage import Coverage
from cnvstat.plink_compat.flags import Flags, format_flag
from cnvstat.plink_compat.formatting import Widths
from cnvstat.plink_compat.log import log_info, log_warning

MISSING_VALUE = -9

_CASE_CONTROL_FLAGS = ("filter_cases", "filter_controls", "cnv_unique")
_NATIVE_COMMANDS = {"cnv_indiv_perm": "burden", "cnv_test_region": "scan --regions"}


@dataclass(frozen=True)
class MarkerLayout:
    """The layout of the marker summary, and of its .mperm file after the columns CHR and SNP."""

    suffix: str
    digits: int
    summary_widths: Widths
    mperm_widths: Widths
    mperm_header_end: str


class TraitType(ABC):
    """The conventions of one trait type. `detect_trait_type` selects it once, on loading.

    Attributes:
        value_column: The column of the samples that contains the values to test.
        is_logistic: Whether the enrichment model is logistic, and not linear.
        statistic_power: The power of the linear statistic that PLINK reports.
        pool_digits: The significant digits in the output of --segment-group.
    """

    value_column: str
    is_logistic: bool
    statistic_power: int
    pool_digits: int
    marker_layout: MarkerLayout

    @abstractmethod
    def classify_phenotypes(self, values: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Return the masks of missing values and of cases."""

    @abstractmethod
    def log_phenotypes(self, is_missing: pl.Series, is_case: pl.Series) -> None:
        """Log the trait type or the sizes of its groups."""

    @abstractmethod
    def validate_flags(self, flags: Flags, has_missing: bool) -> None:
        """Raise `InputError` for unsupported flags. `has_missing` refers to retained samples."""

    @abstractmethod
    def summarize_markers(
        self, coverage: Coverage, values: FloatArray, sample_indices: IntArray
    ) -> pl.DataFrame:
        """Return the summary columns of each marker. `sample_indices` has one entry per call."""

    @abstractmethod
    def center_values(self, values: FloatArray) -> FloatArray:
        """Return the values to permute."""

    @abstractmethod
    def scale_difference(self, scale: FloatArray, total: float, sample_count: int) -> FloatArray:
        """Convert the `scale` of a difference in means to that of the test statistic."""

    @abstractmethod
    def resolve_two_sided(self, flags: Flags) -> bool:
        """Return whether the marker and range tests are two-sided."""

    @abstractmethod
    def find_informative_samples(self, samples: pl.DataFrame, is_complete: BoolArray) -> BoolArray:
        """Return the mask of complete samples whose cluster informs the enrichment model."""


class CaseControlType(TraitType):
    """Phenotypes 1 (control) and 2 (case), with 0 and -9 for missing values."""

    value_column = "case"
    is_logistic = True
    statistic_power = 2
    pool_digits = 6
    marker_layout = MarkerLayout(".cnv.summary", 6, {"BP": 12, "AFF": 8, "UNAFF": 8}, {}, " ")

    def classify_phenotypes(self, values: pl.Series) -> tuple[pl.Series, pl.Series]:
        return (values == MISSING_VALUE) | (values == 0), values == 2

    def log_phenotypes(self, is_missing: pl.Series, is_case: pl.Series) -> None:
        control_count = (~is_case & ~is_missing).sum()
        log_info(f"{is_case.sum()} cases, {control_count} controls and {is_missing.sum()} missing")

    def validate_flags(self, flags: Flags, has_missing: bool) -> None:
        """Accept every flag. Retained samples with missing phenotypes are controls."""

    def summarize_markers(
        self, coverage: Coverage, values: FloatArray, sample_indices: IntArray
    ) -> pl.DataFrame:
        case_depth = coverage.compute_depth(values[sample_indices] == 1)
        return pl.DataFrame({"AFF": case_depth, "UNAFF": coverage.compute_depth() - case_depth})

    def center_values(self, values: FloatArray) -> FloatArray:
        return values

    def scale_difference(self, scale: FloatArray, total: float, sample_count: int) -> FloatArray:
        """Return the scale of the signed root of Pearson's χ²."""
        return np.sqrt(scale * sample_count**2 / (total * (sample_count - total)))

    def resolve_two_sided(self, flags: Flags) -> bool:
        return flags.cnv_test_2sided

    def find_informative_samples(self, samples: pl.DataFrame, is_complete: BoolArray) -> BoolArray:
        if samples["cluster"].n_unique() < 2:
            return is_complete
        status_count = pl.col("case").filter(pl.col("is_complete")).n_unique().over("cluster")
        is_mixed = samples.with_columns(is_complete=is_complete).select(status_count > 1)
        return np.asarray(is_complete & is_mixed.to_series().to_numpy())


class QuantitativeType(TraitType):
    """Any other numbers, with -9 for missing values."""

    value_column = "PHE"
    is_logistic = False
    statistic_power = 1
    # Printing a quantitative phenotype leaves PLINK's output stream at a precision of 8.
    pool_digits = 8
    marker_layout = MarkerLayout(
        ".cnv.qt.summary", 4, {"BP": 12, "NCNV": 8, "M1": 12, "M0": 12}, {"BP": 12}, ""
    )

    def classify_phenotypes(self, values: pl.Series) -> tuple[pl.Series, pl.Series]:
        return values == MISSING_VALUE, pl.repeat(False, len(values), eager=True)

    def log_phenotypes(self, is_missing: pl.Series, is_case: pl.Series) -> None:
        log_info("Assuming a quantitative trait")

    def validate_flags(self, flags: Flags, has_missing: bool) -> None:
        for name in flags.select_specified(*_CASE_CONTROL_FLAGS, *_NATIVE_COMMANDS):
            command = _NATIVE_COMMANDS.get(name)
            raise InputError(
                f"{format_flag(name)} requires cases and controls, but the trait is quantitative. "
                + (f"Use `cnvstat {command}`." if command else "Remove the option.")
            )
        if has_missing and not flags.cnv_write:
            raise InputError(
                "--cnv-missing-phenotypes would analyse missing values of a quantitative trait as "
                "numbers. Remove the option."
            )

    def summarize_markers(
        self, coverage: Coverage, values: FloatArray, sample_indices: IntArray
    ) -> pl.DataFrame:
        """Return the call count, the mean over those calls, and the mean of the other samples."""
        depth = coverage.compute_depth()
        carrier_mean = coverage.compute_sums(values[sample_indices]) / np.maximum(depth, 1)
        other_count = values.size - depth
        other_mean = (values.sum() - depth * carrier_mean) / np.maximum(other_count, 1)
        return pl.DataFrame(
            {
                "NCNV": depth.astype(float),
                "M1": np.where(depth > 0, carrier_mean, np.nan),
                "M0": other_mean * (other_count > 0),
            }
        )

    def center_values(self, values: FloatArray) -> FloatArray:
        """Subtract the lower median, which limits float32 rounding and preserves integers."""
        return np.asarray(values - np.quantile(values, 0.5, method="lower"))

    def scale_difference(self, scale: FloatArray, total: float, sample_count: int) -> FloatArray:
        return scale

    def resolve_two_sided(self, flags: Flags) -> bool:
        is_two_sided = not flags.cnv_test_1sided
        log_info(
            f"Testing the {'absolute' if is_two_sided else 'positive'} difference of M1 and M0"
        )
        log_warning(
            "single carriers dominate EMP2, as M1 - M0 is not standardised. See `cnvstat scan`."
        )
        return is_two_sided

    def find_informative_samples(self, samples: pl.DataFrame, is_complete: BoolArray) -> BoolArray:
        return is_complete


def detect_trait_type(values: pl.Series) -> TraitType:
    """Return the case-control type if all `values` are 0, 1, 2 or -9."""
    is_case_control = values.is_in([0.0, 1.0, 2.0, float(MISSING_VALUE)]).all()
    return CaseControlType() if is_case_control else QuantitativeType()
