"""The confounders that tests adjust for by default, recognized by their column names."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import SEX_COLUMNS, find_column
from cnvstat.data.covariates import CATEGORY_COLUMNS, Covariate, parse_covariate

MAX_COMPONENTS = 20
MAX_AUTOMATIC_LEVELS = 199
MIN_LEVEL_SIZE = 5
MIN_CASES_PER_COEFFICIENT = 10
# PC1, pc_01, "Principal component 1", PLINK 2's PC1_AVG, and UK Biobank's field 22009.
COMPONENT_PATTERN = re.compile(
    r"(?:(?:genetic[ _.]?)?(?:pca?|principal[ _.]?components?)|(?:f\.|p)?22009(?:[-.]0\.|_a))"
    r"[ _.-]?(\d+)(?:_avg)?"
)
# A call that changes the copy number by less than this is present in a fraction of the cells.
_MAX_MOSAIC_DOSAGE = 0.7


def find_automatic_columns(cohort: Cohort) -> dict[str, int]:
    """Return each automatic covariate's column, with its number if it is a principal component."""
    samples = cohort.samples
    columns = [find_column(samples, *SEX_COLUMNS)]
    columns += [find_column(samples, name) for name in CATEGORY_COLUMNS if name not in SEX_COLUMNS]
    if (age := find_column(samples, "age")) and _has_mosaic_calls(cohort):
        columns.append(age)
    components = sorted(
        (int(match[1]), column)
        for column in samples.columns
        if (match := COMPONENT_PATTERN.fullmatch(column.casefold()))
    )
    return dict.fromkeys(filter(None, columns), 0) | {
        column: number for number, column in components if 1 <= number <= MAX_COMPONENTS
    }


def parse_automatic_covariates(samples: pl.DataFrame, columns: dict[str, int]) -> list[Covariate]:
    """Parse `columns` so that no value is missing. Columns that do not vary are omitted.

    Unknown is a level of a category. A number that is missing or invalid is replaced by the mean,
    and each distinct pattern of missing numbers gets an indicator.
    """
    covariates, missing_patterns = [], set()
    for column, component in columns.items():
        if column.casefold() in CATEGORY_COLUMNS:
            values = parse_covariate(samples, column)
        else:
            values = samples[column].cast(pl.Float64, strict=False)
        if values.dtype == pl.String:
            parts = [values.fill_null("unknown")]
        else:
            is_known = values.is_finite().fill_null(False)
            parts = [values.set(~is_known, None).fill_null(strategy="mean")]
            if (pattern := is_known.to_numpy().tobytes()) not in missing_patterns:
                missing_patterns.add(pattern)
                parts.append((~is_known).cast(pl.String).alias(f"missing {column}"))
        covariates += [
            replace(Covariate.from_series(part, is_automatic=True), component=component)
            for part in parts
            if part.n_unique() > 1
        ]
    return covariates


def pool_small_levels(covariate: Covariate) -> Covariate:
    """Merge the levels of under `MIN_LEVEL_SIZE` samples, if there are more than three levels."""
    if covariate.levels is None or len(covariate.levels) <= 3:
        return covariate
    codes = covariate.values.astype(np.int64)
    is_large = np.bincount(codes) >= MIN_LEVEL_SIZE
    if np.sum(~is_large) < 2:
        return covariate
    levels = (*(covariate.levels[index] for index in np.flatnonzero(is_large)), "(pooled)")
    new_codes = np.where(is_large, np.cumsum(is_large) - 1.0, len(levels) - 1)
    return replace(covariate, values=new_codes[codes], levels=levels)


def select_leading_components(covariates: Sequence[Covariate], case_count: int) -> list[Covariate]:
    """Omit the last automatic principal components until each coefficient has enough cases."""
    coefficient_limit = case_count // MIN_CASES_PER_COEFFICIENT
    other_count = sum(len(item.column_names) for item in covariates if not item.component)
    # The leading components are worth more than the last indicators of a long list of batches.
    count = max(coefficient_limit - other_count, min(2, coefficient_limit // 2))
    numbers = sorted({item.component for item in covariates} - {0})[:count]
    return [item for item in covariates if not item.component or item.component in numbers]


def _has_mosaic_calls(cohort: Cohort) -> bool:
    """Return whether most calls are mosaic. Unlike germline calls, those increase with age."""
    is_mosaic = pl.col("copies").is_not_null() & (pl.col("dosage").abs() < _MAX_MOSAIC_DOSAGE)
    mask = cohort.call_rows.select(is_mosaic).to_series().to_numpy()
    mosaic_count = int(cohort.grouped.call_weights[mask].sum())
    return not cohort.is_tumour_segments and 2 * mosaic_count > cohort.call_count
