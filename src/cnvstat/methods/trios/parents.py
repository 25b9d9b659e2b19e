"""Each sample's assayed parents."""

import numpy as np
import polars as pl

from cnvstat.array_types import IntArray
from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import has_family_ids
from cnvstat.errors import InputError

ROLES = ("father", "mother")
FATHER, MOTHER = range(2)


def find_parents(cohort: Cohort) -> IntArray:
    """Return the row index of each sample's father and mother, or -1, with shape (2, samples).

    A parent is looked up in the child's family, and then among the IDs that are unique.

    Raises:
        InputError: If a sample is its own parent, or has one sample as both parents.
    """
    samples, sheet = cohort.samples, cohort.all_samples
    parents = np.full((2, len(samples)), -1)
    has_families = has_family_ids(samples)
    name, family = (pl.col("IID"), pl.col("FID")) if has_families else (pl.col("sample"), pl.lit(0))
    columns = {"family": family.cast(pl.String), "name": name.cast(pl.String)}
    for role, column in enumerate(ROLES):
        if samples.get_column(column, default=None) is None:
            continue
        rows = samples.select("sample", row=pl.int_range(pl.len()))
        members = sheet.select("sample", **columns).join(rows, on="sample", how="left")
        members = members.select("family", "name", pl.col("row").fill_null(-1))
        unique = members.unique("name", keep="none").select("name", unique_row="row")
        matches = (
            samples.select(family=columns["family"], name=pl.col(column).cast(pl.String))
            .join(members, on=["family", "name"], how="left", maintain_order="left")
            .join(unique, on="name", how="left", maintain_order="left")
        )
        parents[role] = matches.select(pl.coalesce("row", "unique_row", -1)).to_series()
    is_invalid = (parents == np.arange(len(samples))).any(axis=0)
    is_invalid |= (parents[FATHER] == parents[MOTHER]) & (parents[FATHER] >= 0)
    if is_invalid.any():
        raise InputError(
            "A sample is its own parent, or has the same father and mother. Correct the father "
            "and mother columns.",
            detail=f"The first is {samples['sample'][int(is_invalid.argmax())]}.",
        )
    return parents
