"""Groups of samples that the sample sheet shows: patients, donors and family IDs."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from cnvstat.array_types import IntArray
from cnvstat.events import record_note

# A larger FID is a breed or a cohort.
MAX_FAMILY_ID_SIZE = 20
_INDIVIDUAL_COLUMN = re.compile(
    r"(bcr)?(patient|donor|subject|participant|individual|person|case(?=.))"
    r"(?P<suffix>(submitter)?id|identifier|barcode|number|no|code|name)?"
)
_FAMILY_COLUMN = re.compile(r"fid|fam(ily)?(id)?|pedigree(id)?")
# A column called only "patient" or "donor" with fewer levels is a status, such as yes or no.
_MIN_INDIVIDUAL_COUNT = 5


def renumber_labels(labels: IntArray) -> IntArray:
    """Number the distinct `labels` from 0, in order of first occurrence."""
    _, first_indices, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_indices))[inverse]


def label_groups(values: pl.Series) -> IntArray:
    """Number the distinct `values` from 0. Each null is a group of its own."""
    codes = values.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return renumber_labels(np.where(codes > 0, codes, -np.arange(codes.size)))


def is_group_column(name: str) -> bool:
    """Return whether a column with this `name` may identify a patient, a donor or a family."""
    key = _normalize_name(name)
    return bool(_INDIVIDUAL_COLUMN.fullmatch(key) or _FAMILY_COLUMN.fullmatch(key))


def find_individual_column(samples: pl.DataFrame, traits: Sequence[str]) -> str | None:
    """Return the patient or donor column in which most samples repeat a value, if any does."""
    repeat_counts = {}
    for name in samples.columns[1:]:
        if (match := _INDIVIDUAL_COLUMN.fullmatch(_normalize_name(name))) and name not in traits:
            values = samples[name].drop_nulls()
            if values.n_unique() >= (2 if match["suffix"] else _MIN_INDIVIDUAL_COUNT):
                repeat_counts[name] = len(values) - values.n_unique()
    column = max(repeat_counts, key=repeat_counts.__getitem__, default=None)
    return column if column and repeat_counts[column] else None


def find_family_groups(samples: pl.DataFrame) -> tuple[str, IntArray] | None:
    """Return the family ID column and its groups, unless none is shared or one is too large."""
    names = (name for name in samples.columns if _FAMILY_COLUMN.fullmatch(_normalize_name(name)))
    if (column := next(names, None)) is None:
        return None
    values = samples[column].cast(pl.String).replace(["0", "-9"], None)
    if values.drop_nulls().n_unique() in (1, values.count()):
        return None
    groups = label_groups(values)
    if (size := int(np.bincount(groups).max())) > MAX_FAMILY_ID_SIZE:
        record_note(
            f"Samples that share a value of {column} are treated as unrelated, because one value "
            f"has {size:,} samples, more than a family's {MAX_FAMILY_ID_SIZE}. To model these "
            f"groups, pass --random-effect {column}."
        )
        return None
    return column, groups


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
