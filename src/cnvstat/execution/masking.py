"""Masking of small counts in one trait's result tables, from which every output is made.

A masked test loses every number that is not a label, so a new column is masked unless it is listed
here. Its p-values become upper bounds: an exact p-value would identify the counts.
"""

import operator
import re
from collections.abc import Iterable, Mapping
from functools import reduce

import polars as pl
import polars.selectors as cs

from cnvstat.data.phenotypes import Phenotype
from cnvstat.execution.curve_masking import mask_survival_curves
from cnvstat.methods.base import Tables
from cnvstat.methods.burden_classes import ALL_CLASSES, CLASS_COLUMNS
from cnvstat.methods.finemap.association import TEST_KEYS
from cnvstat.methods.scan.signals import summarize_signals
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

_NUMERIC_LABELS = ("start", "end", "signal", "credible_set", "hits", "genes", "studies", "n")
_LOCUS_COLUMNS = ("trait", "stratum", "chrom", "start", "end", "gene", "name", "unit")
_P_COLUMNS = cs.float() & cs.matches("^[pq](_.*)?$")
_CALL_TYPES = {"del": "del", "dup": "dup", "recessive": "del", "homdel": "del", "amp": "dup"}
_CALL_TYPES |= {"whole_dup": "dup"}
_QC_COUNTS = ("people", "cases", "controls", "calls", "case_calls", "control_calls", "records")


def mask_small_counts(tables: Tables, phenotype: Phenotype, min_cell_count: int) -> Tables:
    """Return `tables` without the counts under `min_cell_count`, or what they follow from."""
    group_sizes = {f"{name}_carriers": int(mask.sum()) for name, mask in phenotype.groups.items()}
    masked = {
        name: mask_tests(table, min_cell_count, group_sizes | {"carriers": len(phenotype)})
        for name, table in tables.items()
    }
    if "signals" in tables:
        masked["signals"] = summarize_signals(masked["scan"])
    if "finemap" in tables:
        masked["finemap"] = _mask_fine_mapping(tables["finemap"], masked["scan"])
    if "signal_loci" in tables:
        # Each of its rows is one sample's call.
        masked["signal_loci"] = tables["signal_loci"].clear()
    if "frequency" in tables:
        # Adjacent bins differ by single samples.
        masked["frequency"] = tables["frequency"].clear()
    if (curves := tables.get("survival_curves")) is not None:
        masked["survival_curves"] = mask_survival_curves(curves, masked["signals"], min_cell_count)
    if "qc" in tables:
        masked |= _mask_cohort_tables(tables, min_cell_count)
    return masked


def mask_tests(
    table: pl.DataFrame, min_cell_count: int, totals: Mapping[str, int] | None = None
) -> pl.DataFrame:
    """Mask the tests with a small count. A table without tests is returned unchanged.

    Args:
        totals: The number of samples among which each column counts carriers, where known.
    """
    if not {"n", "carriers", "p"} <= set(table.columns):
        return table
    totals = totals or {}
    cells = [name for name in table.columns if re.fullmatch(r"(\w+_)?carriers", name)]
    n, carriers = pl.col("n"), pl.col("carriers")
    # A zero beside carriers is masked too, because it gives the trait value of all of them.
    is_sparse = (carriers > 0) & _combine_with_or(pl.col(name) < min_cell_count for name in cells)
    complements = [total - pl.col(name) for name, total in totals.items() if name in cells]
    has_small_difference = _has_small_count([n - carriers, *complements], min_cell_count)
    if "model" in table:
        is_derived, is_similar = _compare_models(table, cells, is_sparse, min_cell_count)
        is_sparse, has_small_difference = is_sparse | is_derived, has_small_difference | is_similar
    # The statistic of a carrier indicator is a function of the counts. That of a length is not.
    is_indicator = pl.col("measure") == "carrier" if "measure" in table else "model" in table
    is_masked = (is_sparse | has_small_difference & is_indicator).fill_null(False)
    has_masked_counts = is_masked | has_small_difference
    untested_count = totals.get("carriers", n) - n
    has_masked_n = _has_small_count([n, untested_count], min_cell_count) | (
        has_masked_counts & ((untested_count > 0) | (n == carriers))
    )
    flags = table.select(is_masked.alias("all"), counts=has_masked_counts, n=has_masked_n)
    table = _set_null(table, flags["counts"], cs.by_name(*cells, "p_fisher", require_all=False))
    if "events" in table:
        is_small = _has_small_count([pl.col("events"), n - pl.col("events")], min_cell_count)
        table = _set_null(table, is_small | flags["n"], cs.by_name("events"))
    table = _mask_numbers(_set_null(table, flags["n"], cs.by_name("n")), flags["all"])
    note: pl.Expr = pl.when(flags["counts"]).then(
        pl.lit(f"masked: a count is under {min_cell_count}")
    )
    if "note" in table:
        note = pl.coalesce(pl.when(pl.col("p").is_null()).then("note"), note, "note")
    return table.with_columns(note=note)


def mask_single_carriers(tables: Mapping[str, pl.DataFrame]) -> Tables:
    """Mask the tests that compare one sample with the others, and so disclose its trait value."""
    masked = dict(tables)
    for name, table in tables.items():
        if {"n", "carriers", "p"} <= set(table.columns):
            is_single = pl.col("carriers") == 1
            if "model" in table:
                is_indicator = pl.col("measure") == "carrier" if "measure" in table else True
                is_single |= (pl.col("n") - pl.col("carriers") == 1) & is_indicator
            flags = table.select(is_single.fill_null(False)).to_series()
            masked[name] = _mask_numbers(table, flags).with_columns(table["carriers"])
    if "signal_loci" in tables:
        signals = masked["signals"].filter(pl.col("carriers").ne_missing(1))
        masked["signal_loci"] = tables["signal_loci"].join(signals, on="signal", how="semi")
    return masked


def mask_trio_tables(tables: Tables, min_cell_count: int) -> Tables:
    """Return the tables of the trio analysis without small counts, and without samples' calls."""
    masked = tables | {"de_novo": tables["de_novo"].clear()}
    if "trios" not in tables:
        return masked
    counts = [
        *(pl.col(f"{prefix}transmitted") for prefix in ("", "un", "control_", "control_un")),
        *(pl.col(f"{group}_carriers") for group in ("case", "control")),
        *(pl.col(f"{group}s") - pl.col(f"{group}_carriers") for group in ("case", "control")),
    ]
    is_small = _has_small_count(counts, min_cell_count)
    # The model "any" is the sum of the others, except for the children who have both types.
    unit = "trait", "test", "unit", "name", "chrom", "start", "end"
    is_any = pl.col("model") == "any"
    differences = [(count.filter(is_any).max() - count).over(unit) for count in counts]
    overlaps = [(count.sum() - 2 * count).over(unit) for count in counts[4:6]]
    is_derived = is_small | _has_small_count(differences, min_cell_count)
    tests = tables["trios"].with_columns(is_derived=is_derived)
    is_derived = pl.col("is_derived").any().over(unit) | _has_small_count(overlaps, min_cell_count)
    flags = tests.select(is_small | is_any & is_derived).to_series()
    note = pl.when(flags).then(pl.lit(f"masked: a count is under {min_cell_count}"))
    masked["trios"] = _mask_numbers(tables["trios"], flags).with_columns(
        note=pl.coalesce("note", note)
    )
    # The counts of calls are sums of those that the tests mask.
    children = cs.by_name("trios", "duos", "tested_children", "control_children")
    summary = tables["trio_summary"].with_columns(
        pl.when(~cs.integer().is_between(1, min_cell_count - 1)).then(cs.integer())
    )
    summary = _set_null(summary, pl.any_horizontal(children.is_null()), children)
    origins = cs.by_name("de_novo", "paternal", "maternal", "either", "unknown")
    return masked | {"trio_summary": _set_null(summary, pl.lit(flags.any()), origins)}


def _compare_models(
    table: pl.DataFrame, cells: list[str], is_sparse: pl.Expr, min_cell_count: int
) -> tuple[pl.Series, pl.Series]:
    """Find the tests from which subtracting another model of the same locus gives a small count.

    Returns:
        Whether each test combines call types or classes of which one is sparse, and whether its
        carriers differ by a small count from those of a model that it contains, or their sum.
    """
    model = pl.col("model").cast(pl.String)
    measure = pl.col("measure") if "measure" in table else pl.lit("")
    keys = [name for name in _LOCUS_COLUMNS if name in table]
    classes = [name for name in CLASS_COLUMNS if name in table]
    tests = table.with_row_index().select(
        *("index", *keys, *cells, *classes),
        measure=measure,
        is_sparse=is_sparse,
        type=model.str.strip_prefix("rare_").replace_strict(_CALL_TYPES, default="any"),
        subset=pl.when(measure.str.contains("^genes$|^score_"))
        .then(pl.lit("genic"))
        .otherwise(model.str.extract("^(rare|recessive|homdel|amp|lof|whole)").fill_null("all")),
    )
    pairs = tests.join(tests, on=keys, suffix="_inner", nulls_equal=True)
    is_same = {
        name: pl.col(name) == pl.col(f"{name}_inner") for name in ("type", "subset", *classes)
    }
    is_nested = (is_same["type"] | (pl.col("type") == "any")) & (
        is_same["subset"] | (pl.col("subset") == "all")
    )
    is_same_class = pl.all_horizontal(True, *(is_same[name] for name in classes))
    for name in classes:
        is_nested &= is_same[name] | (pl.col(name) == ALL_CLASSES)
    is_part = is_nested & ~(is_same["type"] & is_same_class) & is_same["subset"]
    is_part &= pl.col("measure") == pl.col("measure_inner")
    is_type_part = is_part & is_same_class
    differences = [pl.col(name) - pl.col(f"{name}_inner") for name in cells]
    overlaps = [(pl.col(f"{name}_inner") * is_type_part).sum() - pl.first(name) for name in cells]
    flags = pairs.group_by("index").agg(
        is_derived=(is_part & pl.col("is_sparse_inner")).any(),
        is_similar=(is_nested & _has_small_count(differences, min_cell_count)).any()
        | _has_small_count(overlaps, min_cell_count),
    )
    flags = flags.sort("index")
    return flags["is_derived"], flags["is_similar"]


def _mask_fine_mapping(table: pl.DataFrame, masked_scan: pl.DataFrame) -> pl.DataFrame:
    """Take each test from `masked_scan`, where the other models of its locus were compared too."""
    keys = [name for name in TEST_KEYS if name in table]
    tests = masked_scan.drop("signal").unique(keys, keep="none")
    masked = table.select(*keys, "signal", "pip", "credible_set").join(
        tests, on=keys, how="left", nulls_equal=True, maintain_order="left"
    )
    masked = _set_null(masked, pl.col("z_calibrated").is_null(), cs.by_name("pip"))
    return masked.with_columns(table["trait"]).select(*table.columns, "note")


def _mask_cohort_tables(tables: Tables, min_cell_count: int) -> Tables:
    """Mask the small exclusions and batches. Batches add up to the row of all kept samples."""
    qc, profile, study = (tables[name] for name in ("qc", "call_profile", "study"))
    is_small = _has_small_count(map(pl.col, _QC_COUNTS), min_cell_count)
    batches = qc.filter(section="batch").with_columns(is_small=is_small)
    batches = batches.sort(~pl.col("is_small"), "people", maintain_order=True)
    count = int(batches["is_small"].sum())
    # Add the next smallest batches until the sum of the masked ones has no small count.
    while 0 < count < len(batches) and batches.head(count).sum().select(is_small).item():
        count += 1
    names = batches["name"].head(count).implode()
    is_masked_batch = (pl.col("section") == "batch") & pl.col("name").is_in(names)
    is_small_group = (pl.col("people") < min_cell_count).any().over("batch")
    for total, part, columns in (
        ("people", "cases", ["cases"]),
        *([("people", "events", ["events"])] if "events" in study else []),
        ("calls", "rare_calls", ["calls", "rare_calls"]),
    ):
        parts = pl.col(part), pl.col(total) - pl.col(part)
        study = _set_null(study, _has_small_count(parts, min_cell_count), cs.by_name(columns))
    return {
        "qc": _set_null(qc, is_small | is_masked_batch, cs.numeric()),
        "call_profile": _set_null(
            profile, is_small_group | pl.col("batch").is_in(names), cs.numeric()
        ),
        "study": study,
    }


def _mask_numbers(table: pl.DataFrame, mask: pl.Series) -> pl.DataFrame:
    """Remove the counts and estimates in the rows of `mask`, and round their p-values up."""
    numbers = cs.numeric() - cs.by_name(*_NUMERIC_LABELS, require_all=False) - _P_COLUMNS
    table = _set_null(table, mask, numbers)
    columns = [
        pl.when(mask).then(_round_up_p(pl.col(name))).otherwise(name).alias(name)
        for name in cs.expand_selector(table, _P_COLUMNS)
    ]
    if "p_method" in table:
        method = pl.when(mask & pl.col("p").is_not_null()).then(pl.lit("bound"))
        columns.append(method.otherwise("p_method").alias("p_method"))
    return table.with_columns(columns)


def _round_up_p(p: pl.Expr) -> pl.Expr:
    """Return the next power of ten, or the significance level if that comes first."""
    power = pl.format("1e{}", p.clip(1e-300).log10().ceil().cast(pl.Int64)).cast(pl.Float64)
    return pl.when(p <= SIGNIFICANCE_LEVEL).then(power.clip(0, SIGNIFICANCE_LEVEL)).otherwise(power)


def _set_null(table: pl.DataFrame, mask: pl.Expr | pl.Series, columns: cs.Selector) -> pl.DataFrame:
    return table.with_columns(
        pl.when(mask).then(None).otherwise(name).alias(name)
        for name in cs.expand_selector(table, columns)
    )


def _has_small_count(counts: Iterable[pl.Expr], min_cell_count: int) -> pl.Expr:
    return _combine_with_or(count.is_between(1, min_cell_count - 1) for count in counts)


def _combine_with_or(conditions: Iterable[pl.Expr]) -> pl.Expr:
    return reduce(operator.or_, conditions).fill_null(False)
