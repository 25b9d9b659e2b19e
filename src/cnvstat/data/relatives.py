"""Selection of samples that are unrelated according to the pedigree columns."""

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray
from cnvstat.data.columns import has_family_ids

# Reading a sample sheet derives these columns from those with any usual name.
PARENT_COLUMNS = ("father", "mother")
# A more distant common ancestor makes two samples no closer than any two in a population.
_MAX_GENERATIONS = 4


def select_unrelated(
    sheet: pl.DataFrame, sample_ids: pl.Series, is_preferred: BoolArray
) -> BoolArray:
    """Return a mask of `sample_ids` in which no two have a common ancestor or line of descent.

    Preferred samples are taken first, then those with the fewest known ancestors, then in order.
    """
    mask = np.ones(len(sample_ids), dtype=bool)
    ancestors = _list_ancestors(sheet)
    if ancestors is None:
        return mask
    candidates = pl.DataFrame({"sample": sample_ids, "later": ~is_preferred}).with_row_index("row")
    pending = candidates.join(ancestors, on="sample").with_columns(
        rank=pl.struct("later", pl.len().over("row"), "row").rank("dense")
    )
    mask[pending["row"].to_numpy()] = False
    while len(pending):
        is_first = pl.col("rank") == pl.min("rank").over("ancestor")
        selected = pending.with_columns(first=is_first).filter(pl.col("first").all().over("row"))
        mask[selected["row"].to_numpy()] = True
        resolved = pending.join(selected, on="ancestor", how="semi")
        pending = pending.join(resolved, on="row", how="anti")
    return mask


def list_parent_links(sheet: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """Return each `sample`'s key as `ancestor`, and the links; None if no parent is listed.

    A link has an `ancestor`, its `parent`, and that parent's index in `PARENT_COLUMNS` as `role`.
    """
    columns = (sheet.get_column(name, default=None) for name in PARENT_COLUMNS)
    parent_columns = [column.name for column in columns if column is not None and column.count()]
    if not parent_columns:
        return None
    # A parent is identified by the IID within the family, unless FID only repeats the IID.
    has_families = has_family_ids(sheet) and (sheet["FID"] != sheet["IID"]).any()
    prefix = pl.col("FID") + "\t" if has_families else pl.lit("")
    key = prefix + pl.col("IID" if has_family_ids(sheet) else "sample")
    links = pl.concat(
        sheet.filter(pl.col(column) != "0").select(
            ancestor=key, parent=prefix + pl.col(column), role=PARENT_COLUMNS.index(column)
        )
        for column in parent_columns
    )
    return None if links.is_empty() else (sheet.select("sample", ancestor=key), links)


def _list_ancestors(sheet: pl.DataFrame) -> pl.DataFrame | None:
    """Pair each sample with itself and its ancestors. Return None if no parent is listed."""
    if (pedigree := list_parent_links(sheet)) is None:
        return None
    generations, links = [pedigree[0]], pedigree[1]
    for _ in range(_MAX_GENERATIONS):
        parents = generations[-1].join(links, on="ancestor")
        generations.append(parents.select("sample", ancestor="parent").unique())
    return pl.concat(generations).unique()
