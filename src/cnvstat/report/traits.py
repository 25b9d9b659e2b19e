"""The report of `analyze` on many traits: an index, and a report for each."""

import re
from collections.abc import Iterator

import polars as pl

from cnvstat.execution.sinks import MAX_DETAILED_TRAITS
from cnvstat.execution.study_wide import compute_study_wide_threshold
from cnvstat.formatting import format_count
from cnvstat.report.analysis_text import describe_error_budget
from cnvstat.report.effect_scale import EFFECT_SCALES, find_effect_scale
from cnvstat.report.findings import (
    Tables,
    classify_results,
    count_effective_traits,
    count_findings_by_trait,
)
from cnvstat.report.findings_text import describe_findings
from cnvstat.report.page import Report, ReportTable, Section
from cnvstat.report.phenome import build_phenome_section


def iter_trait_tables(tables: Tables) -> Iterator[tuple[str, Tables]]:
    """Yield each tested trait's report directory and tables, unless there are too many traits."""
    if len(tables["study"]) > MAX_DETAILED_TRAITS:
        return
    tested = tables["study"].drop_nulls("people")["trait"]
    for number, trait in enumerate(tested, start=1):
        trait_scale = find_effect_scale(tables["burden"].filter(trait=trait))
        unused = [name for scale in EFFECT_SCALES if scale != trait_scale for name in scale.columns]
        subset = {
            name: table.filter(trait=trait).drop(unused, strict=False)
            for name, table in tables.items()
        }
        yield f"reports/{number}_{re.sub('[^A-Za-z0-9]+', '_', trait)[:40]}", subset


def build_index_report(tables: Tables) -> Report:
    table = count_findings_by_trait(tables)
    tested, trait_count = table["people"].count(), count_effective_traits(tables)
    results = classify_results(tables, trait_count)
    has_finding = (
        pl.sum_horizontal(pl.exclude("trait", "people", "cases", "suggestive", "note")) > 0
    )
    significant = table.filter(has_finding)
    findings = [
        f"There are findings for {len(significant):,} of {format_count(tested, 'trait')}, after "
        "correction across all tests and traits."
    ]
    if count := len(table.filter(pl.col("suggestive") > 0, ~has_finding)):
        findings.append(f"Results are only suggestive for {format_count(count, 'other trait')}.")
    if tested < len(table):
        findings.append(f"{format_count(len(table) - tested, 'trait')} could not be tested.")
    sections = [
        Section(
            subset["study"]["trait"][0],
            " ".join(describe_findings(subset, classify_results(subset, trait_count))),
            link=f"{directory}/report.html",
        )
        for directory, subset in iter_trait_tables(tables)
    ]
    phenome, scan = [], results["signals"]
    if "traits" in tables:
        threshold = compute_study_wide_threshold(tables["traits"], scan.level * trait_count)
        phenome = [build_phenome_section(tables, pl.col("p_fwer") <= scan.level, threshold)]
    counts_table = ReportTable("Findings", table.rename({"trait": "name"}), "study.tsv", True)
    return Report(
        f"Copy-number variants and {format_count(len(table), 'trait')}",
        "Each trait has a full report in the directory reports."
        if sections
        else f"Run at most {MAX_DETAILED_TRAITS} traits for a full report of each.",
        findings,
        [
            Section(
                "Traits",
                "The findings by family of tests, and the suggestive results.",
                [],
                [counts_table],
            ),
            *phenome,
            *sections,
        ],
        f"{describe_error_budget(results, trait_count)} "
        "A trait's own report gives its other methods.",
    )
