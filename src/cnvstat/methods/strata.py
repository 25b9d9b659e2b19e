"""The null models that differ between chromosomes.

X is always adjusted for sex, Y is tested in males, and a chromosome with its own offset uses it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.columns import SEX_COLUMNS, parse_sex
from cnvstat.events import record_choice, record_note

SEX_CHROMOSOMES = ("X", "Y")


def adjust_for_sex(data: AnalysisData) -> AnalysisData:
    """Return `data` with sex among its covariates, for tests on a sex chromosome."""
    if any(name.casefold() in SEX_COLUMNS for name in data.covariate_names):
        return data
    sex = parse_sex(data.source.samples, allow_unlabelled=True).gather(data.sample_indices)
    if sex.is_null().all():
        record_note("Tests on X and Y are not adjusted for sex: the sample sheet has none.")
        return data
    levels = sex.fill_null("unknown")
    indicators = [(levels == level).to_numpy() for level in levels.unique().sort()[1:]]
    if not indicators:
        return data
    record_choice("sex_chromosome_covariate", "sex", "Tests on X and Y are adjusted for sex.")
    return replace(
        data,
        covariates=np.column_stack([data.covariates, *indicators]),
        covariate_names=[*data.covariate_names, "sex"],
    )


def select_males(data: AnalysisData) -> AnalysisData:
    """Return the males of `data`, for tests on Y. If no sex is known, adjust as for X."""
    sex = parse_sex(data.source.samples).gather(data.sample_indices)
    if sex.is_null().all():
        return adjust_for_sex(data)
    is_male = sex.eq_missing("male").to_numpy()
    record_choice("y_samples", "males", f"Y is tested in the {is_male.sum():,} males.")
    return data.select_samples(is_male)


def select_chromosome_samples(data: AnalysisData, chromosome: str) -> AnalysisData:
    """Return the samples and covariates with which `chromosome` is tested."""
    if chromosome == "X":
        return adjust_for_sex(data)
    return select_males(data) if chromosome == "Y" else data


def iter_offset_strata(
    data: AnalysisData, chromosomes: pl.Series
) -> Iterator[tuple[BoolArray, AnalysisData]]:
    """Partition tests by their offset. Yield a mask of `chromosomes`, and the data to use there."""
    is_remaining = np.ones(len(chromosomes), dtype=bool)
    for name, offset in data.chromosome_offsets.items():
        if (mask := chromosomes.eq_missing(name).to_numpy()).any():
            is_remaining &= ~mask
            yield mask, replace(data, offset=offset)
    if is_remaining.any():
        yield is_remaining, data
