"""Pedigrees: a .fam file, or any sample sheet with father and mother columns."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cnvstat.data.columns import has_family_ids
from cnvstat.data.pedigree import Pedigree
from cnvstat.data.relatives import PARENT_COLUMNS
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count, format_values
from cnvstat.io.samples.identifiers import find_individuals
from cnvstat.io.samples.parents import FAMILY_ALIASES, find_parent_columns
from cnvstat.io.samples.sheet_files import SAMPLE_ALIASES, read_sheet_table
from cnvstat.io.samples.sheets import (
    DEFAULT_OPTIONS,
    SampleTable,
    SheetSource,
    list_sheet_sources,
    read_sheets,
)
from cnvstat.io.table.header import Header
from cnvstat.io.table.table import Table
from cnvstat.options.inputs import SampleSheetOptions


def read_pedigree(
    samples: SheetSource | Sequence[SheetSource] | None,
    options: SampleSheetOptions = DEFAULT_OPTIONS,
) -> tuple[SampleTable, Pedigree]:
    """Return the joined sample sheets and their pedigree, which is sorted by FID and IID."""
    sources = list_sheet_sources(samples)
    if not sources:
        raise InputError("The family model requires a pedigree. Pass one with --samples.")
    for source in sources:
        _reject_duplicate_ids(read_sheet_table(source, options.id), options.id)
    sheet = read_sheets(sources, options)
    family = Header(sheet.samples.columns).find_column(*FAMILY_ALIASES)
    columns = {role: role in sheet.samples for role in PARENT_COLUMNS}
    if not any(columns.values()):
        record_note(
            f"{sheet.label} has no father and mother columns: all individuals are treated as "
            "unrelated."
        )
    elif not all(columns.values()):
        raise InputError(
            f"{sheet.label} has a column for only one parent. Add columns father and mother."
        )
    individuals = sheet.samples.select(
        FID=pl.col(family).fill_null("0") if family else pl.lit("0"),
        IID="IID" if has_family_ids(sheet.samples) else "sample",
        **{
            role: pl.col(role) if exists else pl.lit(None, pl.String)
            for role, exists in columns.items()
        },
    )
    pedigree = _build_pedigree(individuals.with_row_index("row").sort("FID", "IID"), sheet.label)
    pedigree.validate(sheet.label)
    singletons = pedigree.individuals.filter(
        pedigree.is_singleton & (pedigree.individuals["FID"] != "0").to_numpy()
    )
    if count := int(singletons["FID"].is_duplicated().sum()):
        record_note(
            f"{count:,} individuals share a family ID but have no parent or child, and are "
            "treated as unrelated."
        )
    return sheet, pedigree


def _reject_duplicate_ids(table: Table, id_column: str | None) -> None:
    """Reject even an exact duplicate row, which may be a sibling with the wrong ID."""
    individual_column, family = (
        table.find_column(id_column or SAMPLE_ALIASES[0], *SAMPLE_ALIASES),
        table.find_column(*FAMILY_ALIASES),
    )
    if individual_column and find_parent_columns(table.cells.columns):
        ids = table.cells.select(
            pl.concat_str(filter(None, [family, individual_column]), separator=" ")
        )
        is_duplicate = ~ids.to_series().is_first_distinct() & ids.to_series().is_not_null()
        template = "the ID {} is duplicated. Each individual requires one row and a unique ID."
        table.raise_on_invalid_row(is_duplicate, template, ids.to_series())


def _build_pedigree(individuals: pl.DataFrame, label: str) -> Pedigree:
    """Convert parent IDs to indices, adding a row for each parent that has none."""
    parent_ids = pl.concat(individuals.select("FID", IID=role) for role in PARENT_COLUMNS)
    rows = find_individuals(parent_ids, individuals)
    absent = parent_ids.filter(rows.is_null()).drop_nulls().unique().sort("FID", "IID")
    if len(absent):
        count = format_count(len(absent), "parent")
        record_note(
            f"{label}: {count} without a row ({format_values(absent['IID'], 3)}), treated as "
            "unmeasured."
        )
        rows = rows.fill_null(len(individuals) + find_individuals(parent_ids, absent))
    all_individuals = pl.concat([individuals.select("FID", "IID", "row"), absent], how="diagonal")
    parents = rows.fill_null(-1).to_numpy(writable=True).reshape(2, -1)
    # Children with the same single known parent are assumed to share the unknown parent.
    role, child = np.nonzero((parents < 0) & (parents[::-1] >= 0))
    single_parents, partner_indices = np.unique(parents[1 - role, child], return_inverse=True)
    parents[role, child] = len(all_individuals) + partner_indices
    partners = all_individuals[single_parents].select("FID", IID="the partner of " + pl.col("IID"))
    all_individuals = pl.concat([all_individuals, partners], how="diagonal")
    fathers, mothers = np.pad(
        parents, ((0, 0), (0, len(all_individuals) - len(individuals))), constant_values=-1
    )
    return Pedigree(all_individuals, fathers, mothers)
