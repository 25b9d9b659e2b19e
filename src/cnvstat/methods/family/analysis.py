"""The family analysis: calls and tests at each marker, then the tests of all markers pooled."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_values
from cnvstat.methods.family.calls import build_call_table, flag_sample_swaps
from cnvstat.methods.family.comparisons import call_nearest_integers, fit_nearest_integer_regression
from cnvstat.methods.family.dataset import FamilyData
from cnvstat.methods.family.designs import build_designs, encode_exposure
from cnvstat.methods.family.fitting import fit_design
from cnvstat.methods.family.inheritance import COPY_NUMBER_COUNT
from cnvstat.methods.family.summaries import (
    build_draw_table,
    build_effect_table,
    build_parameter_table,
    count_by_status,
)
from cnvstat.options.family import FamilyModelOptions, GeneticModel
from cnvstat.parallel import parallel_map

POOLED = "pooled"
Tables = dict[str, pl.DataFrame]


def analyze_families(data: FamilyData, options: FamilyModelOptions) -> Tables:
    """Return the tables family, copies, parameters, draws and, with `compare`, comparisons."""
    if POOLED in data.markers and len(data.markers) > 1:
        raise InputError(f"A marker is named {POOLED!r}, like the row of all markers. Rename it.")
    _record_ineffective_options(data, options)
    marker_data = [
        data.select_wells(part) for part in data.wells.partition_by("marker", maintain_order=True)
    ]
    tables = _fit_markers(data, marker_data, options)
    tables["copies"] = flag_sample_swaps(tables["copies"])
    if options.compare:
        tables |= _run_comparisons(data, marker_data, tables["copies"], options)
    tables["copies"] = tables["copies"].filter("listed").drop("listed")
    unconverged = tables["family"].filter(~pl.col("converged"))["marker"].unique().sort()
    if len(unconverged):
        record_note(
            f"Chains have not converged for {format_values(unconverged)}. Increase --max-sweeps."
        )
    return tables


def _record_ineffective_options(data: FamilyData, options: FamilyModelOptions) -> None:
    """Record each specified option that cannot affect the fit to `data`."""
    reasons: dict[str, str] = {}
    if data.pedigree.is_founder.all():
        names = "de_novo_rate", "de_novo_apart", "likelihood", "parents"
        reasons |= dict.fromkeys(names, "no measured family has a child")
    if data.phenotype is None:
        names = "coding", "de_novo_apart", "likelihood", "parents"
        reasons |= dict.fromkeys(names, "there is no trait")
    for name, reason in reasons.items():
        for flag in options.iter_changed_flags(name):
            record_note(f"{flag} has no effect on the estimates: {reason}.")


def _fit_markers(
    data: FamilyData, marker_data: list[FamilyData], options: FamilyModelOptions
) -> Tables:
    """Fit each marker in parallel and, if there are several, the pooled model."""
    fit_marker = partial(_fit_designs, options=options)
    parts = list(parallel_map(fit_marker, marker_data, options.threads, "Fitting markers"))
    if len(marker_data) > 1:
        parts.append(_fit_designs(data, options, pl.concat(part["copies"] for part in parts)))
    return {name: pl.concat(part[name] for part in parts if name in part) for name in parts[0]}


def _fit_designs(
    data: FamilyData, options: FamilyModelOptions, copies: pl.DataFrame | None = None
) -> Tables:
    """Fit each design. If `copies` is None, the first fit also calls the copy numbers."""
    tables, tests = {}, build_designs(data, options)
    first, *other_designs = [design for design in tests if not design.is_empty] or tests[:1]
    fits = {first: fit_design(data, first, options, call_copies=copies is None)}
    fits |= {
        design: fit_design(data, design, options, call_copies=False) for design in other_designs
    }
    if copies is None:
        copies = tables["copies"] = build_call_table(data, fits[first])
    counts = count_by_status(copies, _encode_column("copies", options.coding) != 0)
    rows = pl.concat(build_effect_table(design, fits.get(design, fits[first])) for design in tests)
    tables["family"] = rows.join(counts, how="cross", maintain_order="left").select(
        pl.lit(data.trait, pl.String).alias("trait"),
        _build_marker_label(data),
        pl.lit(options.coding).alias("model"),
        pl.exclude("note"),
        "note",
    )
    for name, build_table in (("parameters", build_parameter_table), ("draws", build_draw_table)):
        if parts := [
            build_table(design_fit).select(
                _build_marker_label(data), pl.lit(design.test).alias("test"), pl.all()
            )
            for design, design_fit in fits.items()
            if design_fit.draws
        ]:
            tables[name] = pl.concat(parts)
    return tables


def _run_comparisons(
    data: FamilyData,
    marker_data: list[FamilyData],
    copies: pl.DataFrame,
    options: FamilyModelOptions,
) -> Tables:
    """Return `copies` with the comparison methods' calls, and the table of their effects."""
    mendelian = _fit_markers(
        data, marker_data, replace(options, de_novo_rate=0.0, de_novo_apart=False)
    )
    copies = copies.with_columns(copies_no_de_novo=mendelian["copies"]["copies"])
    copies = copies.hstack(pl.concat(map(call_nearest_integers, marker_data)))
    code = _encode_column("nearest", options.coding)
    exposure = code.sum() if options.coding == "additive" else code.max()
    rows = [mendelian["family"].select(pl.lit("no de novo").alias("method"), pl.all())]
    for part in marker_data if len(marker_data) == 1 else [*marker_data, data]:
        calls = copies.filter(pl.col("marker").is_in(part.markers))
        regression = fit_nearest_integer_regression(part, calls, exposure, options)
        rows.append(
            regression.with_columns(
                _build_marker_label(part),
                method=pl.lit("nearest integer"),
                trait=pl.lit(data.trait, pl.String),
                model=pl.lit(options.coding),
            )
        )
    return {"copies": copies, "comparisons": pl.concat(rows, how="diagonal")}


def _encode_column(column: str, coding: GeneticModel) -> pl.Expr:
    """Return the expression for the exposure of the copy numbers in `column`."""
    codes = dict(enumerate(encode_exposure(np.arange(COPY_NUMBER_COUNT), coding).tolist()))
    return pl.col(column).clip(upper_bound=COPY_NUMBER_COUNT - 1).replace_strict(codes)


def _build_marker_label(data: FamilyData) -> pl.Expr:
    return pl.lit(POOLED if len(data.markers) > 1 else data.markers[0]).alias("marker")
