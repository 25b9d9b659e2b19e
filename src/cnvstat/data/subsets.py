"""The samples that `--where` selects."""

import numpy as np

from cnvstat.array_types import BoolArray
from cnvstat.data.cohort import Cohort, CohortT
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count


def filter_samples(cohort: CohortT, where: str | None) -> CohortT:
    """Exclude the samples for which `where` is false or unknown, and record their numbers."""
    is_remaining = np.ones(len(cohort.samples), dtype=bool)
    for reason, is_excluded in find_excluded_samples(cohort, where).items():
        cohort = cohort.keep_samples(~is_excluded[is_remaining], reason)
        is_remaining &= ~is_excluded
    return cohort


def build_subset_mask(cohort: Cohort, where: str | None) -> BoolArray:
    """Like `filter_samples`, but return a mask, for data that are aligned with all samples."""
    mask = np.ones(len(cohort.samples), dtype=bool)
    for reason, is_excluded in find_excluded_samples(cohort, where).items():
        cohort.record_exclusion(reason, cohort.call_counts * is_excluded, is_excluded)
        mask &= ~is_excluded
    return mask


def find_excluded_samples(cohort: Cohort, where: str | None) -> dict[str, BoolArray]:
    """Return a mask of the samples that `where` excludes, for each reason that occurs.

    Raises:
        InputError: If `where` is invalid, or no sample satisfies it.
    """
    if where is None:
        return {}
    # Importing the parser takes 0.1 s.
    from cnvstat.data.where import evaluate_condition

    if not isinstance(where, str):
        raise InputError(f'--where is a {type(where).__name__}. Pass text, such as "age >= 50".')
    is_selected = evaluate_condition(cohort.samples, where)
    if len(is_selected) != len(cohort.samples):
        raise InputError("--where refers to no column of the sample sheet.")
    if not is_selected.any():
        count = format_count(len(is_selected), "sample")
        raise InputError(f"None of the {count} satisfies --where. Check its values.")
    masks = {
        "not satisfying --where": is_selected.eq_missing(False).to_numpy(),
        "without a value that --where requires": is_selected.is_null().to_numpy(),
    }
    if not (excluded := {reason: mask for reason, mask in masks.items() if mask.any()}):
        record_note("--where excludes no sample.")
    return excluded
