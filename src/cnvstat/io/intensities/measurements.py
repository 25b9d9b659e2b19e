"""Copy number measurements, one row per well: estimates, Ct values or log2 ratios."""

import math
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from cnvstat.data.pedigree import Pedigree
from cnvstat.errors import InputError
from cnvstat.events import Exclusion, record_exclusion, record_note
from cnvstat.formatting import format_count
from cnvstat.io.intensities.plates import estimate_copies_from_ct, is_calibrator, with_references
from cnvstat.io.samples.identifiers import find_individuals
from cnvstat.io.samples.parents import FAMILY_ALIASES
from cnvstat.io.samples.sheet_files import SAMPLE_ALIASES
from cnvstat.io.table.header import Header
from cnvstat.io.table.sniffer import TextFile
from cnvstat.io.table.table import Table
from cnvstat.options.sources import Frame

MeasurementSource = str | Path | Frame

MAX_MARKERS = 5000

_CT_ALIASES = ("ct", "cq", "cp", "cт")
_VALUE_ALIASES = {
    "cn": ("cn", "copy_number", "copies", "cn_calculated", "calculated_copy_number"),
    "log2ratio": ("log2ratio", "log2", "lrr", "log_r_ratio", "log_ratio"),
    "ct": (
        *(f"{ct}_target" for ct in _CT_ALIASES),
        *(f"target_{ct}" for ct in _CT_ALIASES),
        *_CT_ALIASES,
    ),
    "reference": tuple(
        name for ct in _CT_ALIASES for ref in ("reference", "ref") for name in (ct + ref, ref + ct)
    ),
}
_LABEL_ALIASES = {
    "family": FAMILY_ALIASES,
    "name": ("IID", *SAMPLE_ALIASES),
    "marker": ("marker", "assay", "assay_name", "target_name", "target", "detector", "locus"),
    "plate": ("plate", "plate_id", "plate_name"),
    "well": ("well", "well_position"),
    "chrom": ("chrom", "chr", "chromosome"),
}
_NO_SIGNAL = r"(?i)^(undet(ermined|ected|\.)?|no\s*(c[tq]|amp\w*))$"
_NOT_AUTOSOMAL = r"(?i)^(chr[XY]($|[^a-z])|[XY]($|:|[pq]\d))"
_EXPECTED_FORMAT = (
    "a row for each well, with IID, marker, and cn, log2ratio or ct_target and ct_reference"
)
# The model allows at most six copies. A marker is rejected if more than this fraction exceeds it.
_MAX_ESTIMATE, _MAX_EXCESS_FRACTION = 6.5, 0.1


def read_measurements(
    sources: MeasurementSource | Sequence[MeasurementSource],
    pedigree: Pedigree,
    calibrator: str | None = None,
    calibrator_copies: float = 2,
    reference: str | None = None,
) -> pl.DataFrame:
    """Return the columns marker, person (an index into `pedigree`), estimate and is_ratio."""
    sources = [sources] if isinstance(sources, str | Path | Frame) else sources
    tables = [_read_well_table(source) for source in sources]
    if not any(map(len, tables)):
        raise InputError(f"There are no measurements. Expected {_EXPECTED_FORMAT}.")
    wells = Table.from_tables(tables, map(_parse_well_columns, tables))
    canonical_marker = pl.col("marker").min().over(pl.col("marker").str.to_lowercase())
    wells = _filter_usable_wells(
        with_references(wells.with_cells(wells.cells.with_columns(canonical_marker)), reference)
    )
    if wells.cells["marker"].n_unique() > MAX_MARKERS:
        raise InputError(
            f"{wells.paths[0]} exceeds the limit of {MAX_MARKERS:,} markers. For an array, make "
            "each region of interest a marker, with its probes as the replicates."
        )
    _reject_non_autosomal_markers(wells)
    _reject_mixed_value_types(wells)
    wells = _with_pedigree_indices(wells, pedigree, calibrator)
    ratio, from_ct = (
        pl.col("log2ratio"),
        estimate_copies_from_ct(wells, calibrator, calibrator_copies),
    )
    cells = wells.cells.select(
        "marker",
        "person",
        estimate=pl.coalesce("cn", 2 * 2**ratio, from_ct),
        is_ratio=ratio.is_not_null(),
    ).drop_nulls("person")
    if cells.is_empty():
        raise InputError(f"{wells.paths[0]} has no wells but the calibrator's.")
    _check_range(cells)
    return cells


def _read_well_table(source: MeasurementSource) -> Table:
    if isinstance(source, Frame):
        return Table.from_frame(source, "the measurements")
    text = TextFile.read(source)
    value_aliases = [name for names in _VALUE_ALIASES.values() for name in names]

    def is_header(names: list[str]) -> bool:
        header = Header(names)
        return header.has_column(*_LABEL_ALIASES["name"]) and header.has_column(*value_aliases)

    if block := text.find_table_by_header(is_header):
        return Table.from_text(block)
    raise text.make_format_error(f"a header, then {_EXPECTED_FORMAT}")


def _parse_well_columns(table: Table) -> pl.DataFrame:
    """Return all well columns, null if absent. The Ct of a well without signal is infinite."""
    column_names = {
        role: table.find_column(*names) for role, names in (_LABEL_ALIASES | _VALUE_ALIASES).items()
    }
    if not (
        column_names["name"]
        and column_names["marker"]
        and any(column_names[role] for role in _VALUE_ALIASES)
    ):
        raise InputError(f"{table.paths[0]} lacks a required column. Expected {_EXPECTED_FORMAT}.")
    columns = {
        role: pl.lit(None, pl.String if role in _LABEL_ALIASES else pl.Float64)
        for role in column_names
    }
    for role, column in column_names.items():
        if column and role in _LABEL_ALIASES:
            columns[role] = pl.lit(table.get_text(column, required=False))
        elif column:
            columns[role] = pl.lit(_parse_well_values(table, column, role))
    cells = table.origin.with_columns(**columns).select(list(columns))
    if cells["plate"].count():
        lacks_plate = cells["plate"].is_null() & cells["ct"].is_not_null()
        table.raise_on_invalid_row(lacks_plate, "the plate is missing. Enter it on every row.")
    # Without a plate column, each file is one plate.
    return cells.with_columns(pl.col("plate").fill_null(str(table.paths[0])))


def _parse_well_values(table: Table, column: str, role: str) -> pl.Series:
    text = table.get_text(column, required=False)
    is_zero_copies = text.str.contains(r"(?i)^-inf(inity)?$" if role == "log2ratio" else _NO_SIGNAL)
    has_no_signal = (is_zero_copies | text.str.contains(_NO_SIGNAL)).fill_null(False)
    with_signal = table.cells.select(pl.when(~has_no_signal).then(table.cells[column]))
    values = table.with_cells(with_signal).parse_numbers(column)
    if role == "cn":
        table.raise_on_invalid_row(
            values < 0, "the copy number is {}. It cannot be negative.", values
        )
    low, high = {"cn": (0, 1000), "log2ratio": (-100, 10)}.get(role, (1, 100))
    message = f"{column} is {{}}. Write a value from {low} to {high}, or leave it empty."
    table.raise_on_invalid_row(~values.is_between(low, high), message, values)
    # "Undetermined" implies zero copies only for a Ct value, whose reference serves as a control.
    limit = {"cn": None, "log2ratio": -math.inf}.get(role, math.inf)
    return values.set(is_zero_copies.fill_null(False), limit)


def _filter_usable_wells(wells: Table) -> Table:
    has_value = pl.any_horizontal(pl.col("cn", "log2ratio", "ct").is_not_null())
    has_reference = pl.col("ct").is_null() | pl.col("reference").is_finite().fill_null(False)
    for keep_mask, reason in (
        (has_value, "without a value"),
        (has_reference, "whose reference failed"),
    ):
        remaining = wells.filter(wells.cells.select(keep_mask).to_series())
        record_exclusion(Exclusion(f"wells {reason}", record_count=len(wells) - len(remaining)))
        wells = remaining
    if not len(wells):
        raise InputError(f"{wells.paths[0]} has no well with a value. Expected {_EXPECTED_FORMAT}.")
    for role, name in ("name", "the sample ID"), ("marker", "the marker"):
        wells.raise_on_invalid_row(wells.cells[role].is_null(), f"{name} is missing. Enter it.")
    return wells


def _reject_non_autosomal_markers(wells: Table) -> None:
    marker, chrom = wells.cells["marker"], wells.cells["chrom"]
    wells.raise_on_invalid_row(
        marker.str.contains(_NOT_AUTOSOMAL) | chrom.str.contains(r"(?i)^(chr)?([XY]|MT?|2[346])$"),
        "the marker {} is on X, Y or MT, and the model applies only to autosomes. Remove it.",
        marker,
    )


def _reject_mixed_value_types(wells: Table) -> None:
    presence = [pl.col(role).is_not_null() for role in ("cn", "log2ratio", "ct")]
    value_type = pl.concat_str(presence)
    mixed = (pl.sum_horizontal(presence) > 1) | (value_type != value_type.first().over("marker"))
    wells.raise_on_invalid_row(
        wells.cells.select(mixed).to_series(),
        "the marker {} mixes value types. Use only one of cn, log2ratio and Ct.",
        wells.cells["marker"],
    )


def _with_pedigree_indices(wells: Table, pedigree: Pedigree, calibrator: str | None) -> Table:
    """Add each well's pedigree index. Only the calibrator may be absent from the pedigree."""
    ids = wells.cells.select(FID="family", IID="name")
    indices = find_individuals(ids, pedigree.individuals.drop_nulls("row"))
    wells.raise_on_invalid_row(
        indices.is_null() & ~is_calibrator(wells, calibrator),
        "{} is measured, but is not in the pedigree. Add the individual or correct the ID; where "
        "families share IIDs, add a column FID.",
        ids.select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True)).to_series(),
    )
    return wells.with_cells(wells.cells.with_columns(person=indices))


def _check_range(cells: pl.DataFrame) -> None:
    by_sample = cells.group_by("marker", "person").agg(high=pl.median("estimate") > _MAX_ESTIMATE)
    by_marker = by_sample.group_by("marker").agg(pl.sum("high"), pl.len()).sort("marker")
    for marker, count, sample_count in by_marker.filter(pl.col("high") > 0).iter_rows():
        message = f"{marker}: {format_count(count, 'sample')} above the model's six copies"
        if count > _MAX_EXCESS_FRACTION * sample_count:
            raise InputError(f"{message}. Check the calibration, or remove the marker.")
        record_note(f"{message}; their copy numbers are underestimated.")
