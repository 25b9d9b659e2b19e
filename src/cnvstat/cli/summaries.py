"""Summaries of result tables that fit in a terminal."""

from collections.abc import Mapping

import polars as pl

from cnvstat.cli.terminal import format_table
from cnvstat.execution.study_wide import compute_study_wide_threshold
from cnvstat.formatting import format_count
from cnvstat.report.bounds import UpperBound, mark_bounds, sort_by_p
from cnvstat.report.credible_sets import summarize_credible_sets
from cnvstat.report.findings import (
    FamilyResult,
    classify_results,
    concat_genome_tests,
    count_findings_by_trait,
    split_sets_by_locus,
)
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

_LABEL_COLUMNS = (
    "stratum",
    *("signal", "set", "feature", "chrom", "start", "end", "gene", "name", "model", "measure"),
    *("arm", "scope", "size_class", "frequency_class", "test", "direction"),
)
_P_COLUMNS = (
    "p_enrich",
    "p_ccret",
    "p",
    "q",
    "p_fwer",
    "p_interaction",
    "p_heterogeneity",
    "p_conditional",
    "evidence",
)
_TRIO_COLUMNS = (
    *("test", "unit", "name", "chrom", "start", "end", "model"),
    *("transmitted", "untransmitted", "case_carriers", "control_carriers"),
)
_LEADING_LOCUS_COLUMNS = "leading_locus", "p_without_leading_locus"


def format_top_rows(table: pl.DataFrame, max_rows: int = 15, *, show_trait: bool = False) -> str:
    """Format the rows with the smallest p-values, in their main columns."""
    if len(table) > max_rows or "set" in table:
        table = sort_by_p(table)
    if "signal" in table and "genes" in table:
        table = table.rename({"genes": "gene"})
    # An odds ratio per kb is too close to 1 for three digits, so burden shows beta.
    values = ["case_mean", "control_mean", "event_mean", "censored_mean", "beta"]
    if "measure" not in table:
        ratios = [name for name in ("odds_ratio", "hazard_ratio") if name in table]
        values = ["carriers", "case_carriers", "event_carriers", *(ratios or ["beta"])]
        values.append("penetrance")
    names = [*_LABEL_COLUMNS, *values, *_P_COLUMNS, *_LEADING_LOCUS_COLUMNS, "flags", "note"]
    if "transmitted" in table:
        names = [*_TRIO_COLUMNS, *_P_COLUMNS]
    if show_trait or ("trait" in table and table["trait"].n_unique() > 1):
        names.insert(0, "trait")
    head = table.head(max_rows)
    columns = [name for name in names if name in table and (name == "p" or head[name].count())]
    return format_table(_prefix_bounds(table, max_rows).select(columns), max_rows)


def format_analysis(tables: Mapping[str, pl.DataFrame]) -> str:
    """Summarize the findings of `analyze`, family by family."""
    if len(tables["study"]) > 1:
        counts = format_table(count_findings_by_trait(tables))
        return f"Significant results by trait, corrected across tests and traits:\n{counts}"
    results = classify_results(tables, 1)
    sections = [
        ("Burden (beta is per call, kb or gene)", "burden_measures", tables["burden"], 4),
        ("Kernel tests of the whole genome", "kernel_tests", concat_genome_tests(tables), 3),
        ("CKAT by chromosome", "chromosomes", tables["ckat"], 3),
    ]
    if "omnibus" in tables:
        sections.append(("Gene sets, by the omnibus test", "gene_sets", tables["omnibus"], 10))
    if "loci" in tables:
        sections.append(("Known loci", "known_loci", tables["loci"], 5))
    if "trios" in tables:
        sections.append(("Trios", "trio_tests", tables["trios"], 5))
    has_signal = len(tables["signals"]) > 0
    sections.append(
        ("Scan", "signals", *((tables["signals"], 10) if has_signal else (tables["scan"], 3)))
    )
    return "\n\n".join(
        f"{title}: {_describe_counts(results[key])}\n"
        + format_top_rows(sort_by_p(table).with_columns(results[key].evidence), max_rows)
        for title, key, table, max_rows in sections
    )


def format_trios(tables: Mapping[str, pl.DataFrame]) -> str:
    """Summarize a run that has the trio tests alone."""
    result = classify_results(tables, len(tables["trio_summary"]))["trio_tests"]
    tests = format_top_rows(sort_by_p(tables["trios"]).with_columns(result.evidence), 10)
    return f"{format_table(tables['trio_summary'])}\n\nTrios: {_describe_counts(result)}\n{tests}"


def format_scan(table: pl.DataFrame, signals: pl.DataFrame, traits: pl.DataFrame | None) -> str:
    """Format a scan's signals or, if it has none, its strongest tests.

    Args:
        traits: The table of that name, if the scan tested several traits.
    """
    threshold = f"at p_fwer <= {SIGNIFICANCE_LEVEL}"
    if signals.is_empty():
        return f"Scan: no signal {threshold}. The strongest tests:\n{format_top_rows(table, 3)}"
    count = format_count(len(signals), "signal")
    if traits is not None:
        level = compute_study_wide_threshold(traits)
        passed = (signals["p"] <= level).sum()
        threshold += f" within a trait; {passed:,} at the study-wide threshold of p <= {level:.2g}"
        signals = sort_by_p(signals)
    rows = format_top_rows(signals, 10, show_trait=traits is not None)
    return f"Scan: {count} {threshold}.\n{rows}"


def format_credible_sets(table: pl.DataFrame) -> str:
    """Format one row per credible set of the table `finemap`."""
    if (sets := summarize_credible_sets(table)).is_empty():
        return "Fine-mapping: no credible set."
    sets = sets if table["trait"].n_unique() > 1 else sets.drop("trait")
    return f"Fine-mapping: {format_count(len(sets), 'credible set')}.\n{format_table(sets, 15)}"


def _describe_counts(result: FamilyResult) -> str:
    text = (
        f"{format_count(len(result.findings), 'finding')} at {result.family.adjusted_column} <= "
        f"{result.level:.2g}, and {len(result.suggestive):,} suggestive."
    )
    if "leading_locus" in result.findings:
        pathways, loci = split_sets_by_locus(result.findings)
        if count := len(result.findings) - len(pathways):
            locus_count = format_count(len(loci), "locus", "loci")
            text += f" Of the findings, {count:,} are due to {locus_count} and not to a pathway."
    return text


def _prefix_bounds(table: pl.DataFrame, max_rows: int) -> pl.DataFrame:
    """Convert each column with a bound in its first `max_rows` rows to right-aligned text."""
    rows = [mark_bounds(row) for row in table.head(max_rows).to_dicts()]
    for name in {name for row in rows for name in row if isinstance(row[name], UpperBound)}:
        cells = [
            "NA" if (p := row[name]) is None else f"{'≤' * isinstance(p, UpperBound)}{p:.3g}"
            for row in rows
        ]
        column = pl.Series(name, cells).str.pad_start(max(map(len, cells)))
        table = table.with_columns(column.extend_constant(None, len(table) - len(rows)))
    return table
