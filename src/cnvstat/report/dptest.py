"""The report of `dptest`."""

import polars as pl

from cnvstat.formatting import format_count
from cnvstat.report.findings import Tables
from cnvstat.report.findings_text import (
    Row,
    append_gene_names,
    format_p_value,
    format_position,
    list_cautions,
)
from cnvstat.report.page import Report, ReportFigure, ReportTable, Section, format_cell
from cnvstat.report.plots.probes import plot_heatmap, plot_track
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

_MAX_NAMED_FINDINGS = 5
_METHODS = (
    "Log2 ratios were segmented jointly over all samples and tested in the same step, by DPtest "
    "(Cheng et al. 2018), with the settings of the command. Candidate regions were ranked by their "
    "standardised group difference. Genome-wide p-values and false discovery rates are from "
    f"resampling, and regions at a false discovery rate of {SIGNIFICANCE_LEVEL:.0%} are reported."
)


def build_dptest_report(tables: Tables) -> Report:
    regions, track, heatmaps = (tables[f"dptest{part}"] for part in ("", "_track", "_heatmap"))
    significant = regions.filter(pl.col("q") <= SIGNIFICANCE_LEVEL)
    findings = [_describe_region(row) for row in significant.head(_MAX_NAMED_FINDINGS).to_dicts()]
    if len(significant) > _MAX_NAMED_FINDINGS:
        findings.append(f"In all, {len(significant):,} regions are significant.")
    findings += list_cautions(significant)
    caption = "The fitted difference. Blue: the trait is associated with gains. Red: losses."
    sections = [
        Section(
            "Along the genome",
            "All samples are segmented together, and each segment has one difference between cases "
            "and controls, or one slope on the trait.",
            [ReportFigure("track", plot_track(track), caption)],
            [
                ReportTable(
                    "Candidate regions",
                    regions.drop("caution", strict=False),
                    "dptest.tsv",
                    is_open=True,
                )
            ],
        )
    ]
    heatmap_figures = [
        ReportFigure(f"region_{row['region']}", plot_heatmap(cells), _describe_region(row))
        for row in significant.to_dicts()
        if len(cells := heatmaps.filter(region=row["region"]))
    ]
    if heatmap_figures:
        explanation = (
            "Log2 ratios in and around the strongest findings. Each row is the mean of adjacent "
            "samples, ranked by the trait and then by their mean log2 ratio in the region."
        )
        sections.append(Section("Regions", explanation, heatmap_figures))
    return Report(
        f"Probe intensities and {track['trait'][0]}",
        f"{format_count(int(track['probes'].sum()), 'probe')}, "
        f"{format_count(len(regions), 'candidate')}",
        findings or ["No association was found: no region is significant after correction."],
        sections,
        _METHODS,
        ["Cheng Y, Dai JY, Wang X, Kooperberg C (2018). Biometrics 74:1341."],
    )


def _describe_region(row: Row) -> str:
    return (
        f"At {append_gene_names(format_position(row), row.get('genes'))}, "
        f"{row['trait']} is associated with "
        f"{'more' if row['difference'] > 0 else 'fewer'} copies (a log2 difference of "
        f"{format_cell(row['difference'])}; "
        f"genome-wide p = {format_p_value(row['p'])}, q = {format_p_value(row['q'])})."
    )
