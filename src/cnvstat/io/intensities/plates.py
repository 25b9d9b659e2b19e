"""Estimation of copy numbers from Ct values by the ΔΔCt method."""

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_values
from cnvstat.io.table.table import Table

_RUN_COLUMNS = ("marker", "plate")
_MIN_MEDIAN_SAMPLES = 5
# Half the distance from two copies to three, in cycles.
_CT_TOLERANCE = 0.29
# A plate's median is more precise than its calibrator if enough samples agree with it.
_MIN_POOLING_SAMPLES = 20
_MIN_POOLING_FRACTION = 0.7
# With fewer samples, the fraction that agrees with the median is too imprecise to reject it.
_MIN_CHECKED_SAMPLES = 30


def with_references(wells: Table, reference: str | None) -> Table:
    """Pair target rows with the `reference` assay's rows by well, or else by sample and plate."""
    cells = wells.cells
    assays = format_values(cells["marker"].drop_nulls().unique().sort(), 10)
    if reference is None:
        if cells["ct"].count() and not cells["reference"].count():
            raise InputError(
                f"{wells.paths[0]} has Ct values but no reference. Add a column ct_reference, or "
                f"specify the reference assay with --reference, one of: {assays}."
            )
        return wells
    is_reference = cells["marker"].str.to_lowercase().eq_missing(reference.lower())
    if not is_reference.any():
        raise InputError(f"--reference is {reference!r}, but the assays are: {assays}.")
    ct, sample_keys = pl.col("ct"), ("plate", "family", "name")
    ct = ct.filter(pl.col("marker").str.to_lowercase() == reference.lower())
    same_well = pl.when(pl.col("well").is_not_null()).then(ct.median().over(*sample_keys, "well"))
    paired = pl.coalesce(
        "reference", same_well, ct.filter(ct.is_finite()).median().over(sample_keys)
    )
    return wells.with_cells(cells.with_columns(reference=paired)).filter(~is_reference)


def is_calibrator(wells: Table, calibrator: str | None) -> pl.Series:
    return wells.cells["name"].str.to_lowercase() == (calibrator or "").lower()


def estimate_copies_from_ct(wells: Table, calibrator: str | None, copies: float) -> pl.Series:
    """Return the estimated copies for each well with Ct values. No signal means zero copies."""
    if not 0 < copies <= 6:
        raise InputError(f"--calibrator-copies is {copies:g}. Specify a number above 0, up to 6.")
    if calibrator is None and copies != 2:
        raise InputError(
            "--calibrator-copies requires --calibrator. Specify the calibrator sample."
        )
    cells = wells.cells.with_columns(
        delta=pl.col("ct") - pl.col("reference"),
        is_calibrator=is_calibrator(wells, calibrator),
    )
    has_ct = cells["delta"].is_not_null()
    if not has_ct.any():
        if calibrator is not None:
            raise InputError("--calibrator applies to Ct values, and the measurements have none.")
        return cells["delta"]
    sample_delta = pl.col("delta").median().over(*_RUN_COLUMNS, "person")
    sample_delta = pl.when(pl.col("person").is_first_distinct().over(_RUN_COLUMNS)).then(
        sample_delta
    )
    cells = cells.with_columns(sample_delta=sample_delta).with_columns(
        plate_median=pl.median("sample_delta").over(_RUN_COLUMNS),
        sample_count=pl.count("sample_delta").over(_RUN_COLUMNS),
    )
    if calibrator is None:
        _require_normal_medians(cells)
        record_note(
            "No --calibrator: the median sample on each plate is assumed to have two copies."
        )
        anchor = cells.select(
            pl.when(pl.col("sample_count") >= _MIN_MEDIAN_SAMPLES).then("plate_median")
        )[:, 0]
        cause, copies = "has too few samples with a signal for a median. Specify --calibrator.", 2
    else:
        anchor = _compute_calibrator_anchors(cells, calibrator)
        cause = f"has no well of the calibrator {calibrator} with a signal. Check --calibrator."
    unanchored = has_ct & ~anchor.is_finite().fill_null(False)
    wells.raise_on_invalid_row(
        unanchored, f"the marker {{}} on plate {{}} {cause}", *cells.select(_RUN_COLUMNS)
    )
    return cells.select(copies * 2 ** (anchor - pl.col("delta"))).to_series()


def _require_normal_medians(cells: pl.DataFrame) -> None:
    """Raise `InputError` where the median sample of a plate need not have two copies.

    Under Hardy-Weinberg equilibrium at most half the samples are heterozygous, so a median that
    more than half agree with is a homozygote.
    """
    samples = cells.drop_nulls("sample_delta").filter(
        pl.col("sample_count") >= _MIN_MEDIAN_SAMPLES, pl.col("plate_median").is_finite()
    )
    samples = samples.with_columns(shift=pl.col("sample_delta") - pl.col("plate_median"))
    is_typical = (pl.col("shift").abs() < _CT_TOLERANCE).mean() > 0.5
    markers = samples.group_by("marker").agg(is_typical.alias("is_typical"), pl.len())
    common = markers.filter(~pl.col("is_typical"), pl.col("len") >= _MIN_CHECKED_SAMPLES)
    if len(common):
        raise InputError(
            f"At {format_values(common['marker'].sort())}, at most half the samples are near their "
            "plate's median, so it need not be two copies. Specify a sample with a known copy "
            "number as --calibrator."
        )
    # Each sample's shift on the largest other plate shows whether a plate retypes carriers.
    largest = samples.sort("sample_count", "plate").unique(["marker", "person"], keep="last")
    retyped = samples.join(largest, on=["marker", "person"], suffix="_first").filter(
        pl.col("sample_count") < pl.col("sample_count_first"),
        pl.col("shift_first").abs() >= _CT_TOLERANCE,
    )
    carriers = retyped.filter(2 * pl.len().over(_RUN_COLUMNS) >= pl.col("sample_count"))
    for marker, plate in carriers.select(_RUN_COLUMNS).sort(_RUN_COLUMNS).head(1).iter_rows():
        raise InputError(
            f"Plate {plate} mostly retypes carriers at {marker}, so its median need not be two "
            "copies. Specify a sample with a known copy number as --calibrator."
        )


def _compute_calibrator_anchors(cells: pl.DataFrame, calibrator: str) -> pl.Series:
    """Return the calibrator's ΔCt on each well's plate.

    The measurement error of a few calibrator wells would bias an entire plate. Plates on which
    most samples have similar values therefore pool their calibrators, unless none of a plate's
    calibrator wells agrees with the pooled value.
    """
    if cells.filter("is_calibrator")["person"].n_unique() > 1:
        raise InputError(
            f"Several individuals are named {calibrator}. Assign the calibrator a unique ID."
        )
    delta, plate_median, sample_count = (
        pl.col("delta"),
        pl.col("plate_median"),
        pl.col("sample_count"),
    )
    readings = delta.filter("is_calibrator", delta.is_finite())
    agreeing_count = (
        ((pl.col("sample_delta") - plate_median).abs() < _CT_TOLERANCE).sum().over(_RUN_COLUMNS)
    )
    cells = cells.with_columns(
        anchor=readings.median().over(_RUN_COLUMNS),
        uniform=(sample_count >= _MIN_POOLING_SAMPLES)
        & (agreeing_count >= _MIN_POOLING_FRACTION * sample_count),
    )
    pooled = plate_median + (pl.col("anchor") - plate_median).filter("uniform").median().over(
        "marker"
    )
    deviation = (delta - pl.col("pooled")).abs()
    min_deviation = deviation.filter("is_calibrator").min().over(_RUN_COLUMNS)
    cells = cells.with_columns(pooled=pooled).with_columns(agrees=min_deviation < _CT_TOLERANCE)
    outliers = cells.filter("uniform", ~pl.col("agrees"), pl.col("anchor").is_not_null())
    for marker, plate in outliers.select(_RUN_COLUMNS).unique().sort(_RUN_COLUMNS).iter_rows():
        record_note(
            f"{marker}: plate {plate} differs from the other plates. Check its calibrator's wells."
        )
    return cells.select(pl.when("uniform", "agrees").then("pooled").otherwise("anchor"))[:, 0]
