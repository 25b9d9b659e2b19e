"""Long tables of diagnoses, with a row for each sample and code."""

import numpy as np
import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_choice
from cnvstat.formatting import format_count

CODE_ALIASES = (
    *("code", "phecode", "icd", "icd10", "icd9", "icd_code", "icd10_code", "icd9_code"),
    *("diag_icd10", "diag_icd9", "diagnosis_code", "dx_code", "condition_concept_id"),
    *("concept_id", "endpoint", "diagnosis", "dx", "condition"),
)
DEFAULT_MIN_CASES = 20
MAX_CELLS = 8 * 10**9


def has_several_codes(ids: pl.Series, codes: pl.Series) -> bool:
    """Return whether a sample has different codes, which an ordinary sample sheet cannot have."""
    pairs = pl.DataFrame({"id": ids, "code": codes}).drop_nulls().unique()
    return pairs["id"].is_duplicated().any()


def build_diagnosis_traits(
    sample_indices: pl.Series,
    codes: pl.Series,
    sample_count: int,
    min_cases: int | None,
    label: str,
) -> pl.DataFrame:
    """Return a column for each code with at least `min_cases` cases: 1 for these, and else 0.

    Raises:
        InputError: If no code has enough cases, or the traits would have over `MAX_CELLS` values.
    """
    min_cases = DEFAULT_MIN_CASES if min_cases is None else min_cases
    cases = pl.DataFrame({"sample": sample_indices, "code": codes}).drop_nulls().unique()
    code_count = cases["code"].n_unique()
    cases = cases.filter(pl.len().over("code") >= min_cases)
    names = cases["code"].unique().sort()
    if names.is_empty():
        raise InputError(f"No code in {label} has {min_cases:,} cases. Lower --min-cases.")
    if len(names) * sample_count > MAX_CELLS:
        raise InputError(
            f"The {len(names):,} codes of {label} in {sample_count:,} samples exceed the limit of "
            f"{MAX_CELLS:,} values. Raise --min-cases, or split the table by code."
        )
    record_choice(
        "min_cases",
        min_cases,
        f"{label} is a table of diagnoses: {format_count(len(names), 'code')} with at least "
        f"{format_count(min_cases, 'case')} (--min-cases) became binary traits, and "
        f"{code_count - len(names):,} with fewer were excluded. Samples without a code are its "
        "controls.",
    )
    status = np.zeros((len(names), sample_count), dtype=np.int8)
    status[names.search_sorted(cases["code"]).to_numpy(), cases["sample"].to_numpy()] = 1
    return pl.DataFrame(dict(zip(names, status, strict=True)))
