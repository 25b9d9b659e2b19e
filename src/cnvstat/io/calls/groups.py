"""Rows that stand for sets of samples, from a reader's `RowGroups` to a cohort's member codes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, IntArray
from cnvstat.data.columns import parse_sex
from cnvstat.data.sample_sets import SampleSets
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.io.calls.ploidy import DEFAULT_PLOIDY, concat_rows
from cnvstat.io.calls.rows import CallRows, RowGroups

# Input with fewer calls and no-calls has a row for each.
MIN_GROUPED_CALLS = 500_000


def pack_lists(lists: pl.Series, sample_count: int) -> SampleSets:
    """Return the sets of a column of non-empty lists of distinct sample indices."""
    sizes, indices = lists.list.len().to_numpy(), lists.explode(empty_as_null=False).to_numpy()
    sets = SampleSets.from_lists(sample_count, sizes, indices)
    return sets.map_samples(np.arange(sample_count), sample_count)


def expand_small_input(parts: list[CallRows]) -> list[CallRows]:
    """Replace all groups by single rows, if there are fewer than `MIN_GROUPED_CALLS` in all."""
    count = sum(len(p.rows) + sum(int(g.sets.sizes.sum()) for g in p.groups) for p in parts)
    if count >= MIN_GROUPED_CALLS:
        return parts
    return [
        replace(part, rows=pl.concat([part.rows, *map(_expand_rows, part.groups)]), groups=[])
        if part.groups
        else part
        for part in parts
    ]


def match_groups(
    parts: Sequence[CallRows], indices: IntArray, samples: pl.DataFrame, chromosomes: Chromosomes
) -> tuple[pl.DataFrame, SampleSets]:
    """Return the rows of all groups, as `compute_copy_changes` requires, and the cohort's sets.

    Each row has the `member` code of its set, which is null if its samples are excluded.

    Args:
        indices: For the samples of each group in turn, an index in `samples` or an exclusion code.
    """
    sexes = parse_sex(samples).fill_null("").rank("dense").to_numpy().astype(np.int64)
    tables, collections, set_count = [], [SampleSets.make_empty(len(samples))], 0
    for part, group in [(each, group) for each in parts for group in each.groups]:
        group_indices, indices = np.split(indices, [len(group.samples)])
        # A sample's ploidy is inferred only from whole genomes of segments, which are not grouped.
        rows = concat_rows([replace(part, rows=group.rows, ploidy=part.ploidy or DEFAULT_PLOIDY)])
        rows = rows.with_columns(chromosomes.normalize_names(rows["chrom"]))
        is_sex_linked = rows["chrom"].is_in(["X", "Y"]).to_numpy()
        for row_mask, sample_mask in _iter_classes(is_sex_linked, group_indices, sexes):
            sample_index = int(group_indices[sample_mask][0])
            new_indices = np.where(sample_mask, group_indices.clip(0), -1)
            sets = group.sets.select_sets(np.flatnonzero(row_mask))
            sets = sets.map_samples(new_indices, len(samples))
            table = rows.filter(row_mask).with_columns(
                person=sample_index, weight=sets.sizes, member=None
            )
            if sample_index >= 0:
                table = table.with_columns(member=~np.arange(set_count, set_count + len(table)))
                set_count += len(table)
                collections.append(sets)
            tables.append(table.filter(sets.sizes > 0))
    return pl.concat(tables, how="vertical_relaxed"), SampleSets.concat_sets(
        collections[1:] or collections
    )


def _iter_classes(
    is_sex_linked: BoolArray, indices: IntArray, sexes: IntArray
) -> Iterator[tuple[BoolArray, BoolArray]]:
    """Yield masks of rows and samples in which the samples of a row are interpreted alike."""
    labels = np.where(indices < 0, indices, sexes[indices.clip(0)])
    for row_mask, classes in (~is_sex_linked, labels.clip(max=0)), (is_sex_linked, labels):
        if row_mask.any():
            yield from ((row_mask, classes == label) for label in np.unique(classes))


def _expand_rows(group: RowGroups) -> pl.DataFrame:
    rows, samples = group.sets.list_members(~np.arange(len(group.rows)))
    return group.rows[rows].with_columns(group.samples[samples])
