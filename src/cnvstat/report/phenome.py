"""The signals of a scan of several traits."""

from collections.abc import Iterator, Mapping

import polars as pl

from cnvstat.execution.sinks import MAX_DETAILED_TRAITS, RETAINED_P
from cnvstat.execution.study_wide import compute_study_wide_threshold
from cnvstat.formatting import format_count
from cnvstat.report.bounds import sort_by_p
from cnvstat.report.page import Report, ReportFigure, ReportTable, Section, format_cell
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

MAX_PLOTTED_LOCI = 12
_SIGNAL_COLUMNS = (
    "stratum",
    *("chrom", "start", "end", "genes", "name", "model", "p", "p_fwer", "study_wide"),
    *("carriers", "case_carriers", "beta", "odds_ratio", "hazard_ratio", "ci_low", "ci_high"),
)


def build_phenome_section(
    tables: Mapping[str, pl.DataFrame], is_significant: pl.Expr, threshold: float
) -> Section:
    """Return the table of all traits' signals, and a plot of each study-wide one across traits.

    Args:
        is_significant: Whether a signal is significant over the whole study.
        threshold: The value of `p` to which that corresponds.
    """
    traits = tables["traits"]
    signals = sort_by_p(tables["signals"]).with_columns(study_wide=is_significant)
    columns = [name for name in _SIGNAL_COLUMNS if name in signals]
    # The page omits a column called "trait", which is constant in other reports.
    listed = signals.select(pl.col("trait").alias("phenotype"), *columns)
    return Section(
        "Signals",
        f"A signal has a family-wise p-value of at most {SIGNIFICANCE_LEVEL} within its trait. "
        f"Significance over the whole study requires a p-value of about {threshold:.2g}.",
        list(_iter_locus_figures(signals.filter("study_wide"), tables["scan"], traits, threshold)),
        [ReportTable("Signals of all traits", listed, "signals.tsv", is_open=True)],
    )


def build_scan_report(tables: Mapping[str, pl.DataFrame]) -> Report:
    """Return the report of `scan` on several traits."""
    traits, threshold = tables["traits"], compute_study_wide_threshold(tables["traits"])
    significant = tables["signals"].filter(pl.col("p") <= threshold)
    finding = "No signal is significant after correction for all loci and traits."
    if len(significant):
        finding = (
            f"Significant after correction for all loci and traits: "
            f"{format_count(len(significant), 'signal')}, in "
            f"{format_count(significant['trait'].n_unique(), 'trait')}."
        )
    methods = (
        "Each locus was tested for association with each trait by a score test. The study-wide "
        f"threshold, p ≤ {format_cell(threshold)}, is {SIGNIFICANCE_LEVEL} divided by the number "
        "of distinct tests per trait and by the effective number of traits, "
        f"{traits['weight'].sum():,.1f} of {len(traits):,} (Hunter 1976)."
    )
    return Report(
        f"A genome scan of {format_count(len(traits), 'trait')}",
        f"About {round(traits['tests'].to_numpy().mean()):,} distinct tests per trait",
        [finding],
        [build_phenome_section(tables, pl.col("p") <= threshold, threshold)],
        methods,
        ["Hunter D (1976). J Appl Probab 13:597."],
    )


def _iter_locus_figures(
    signals: pl.DataFrame, scan: pl.DataFrame, traits: pl.DataFrame, threshold: float
) -> Iterator[ReportFigure]:
    """Yield one figure per locus, strongest first. Overlapping signals are one locus."""
    for number in range(1, MAX_PLOTTED_LOCI + 1):
        if signals.is_empty():
            return
        from cnvstat.report.plots.phenome import plot_phenome

        lead = signals.row(0, named=True)
        if lead["chrom"] is None:
            is_at_locus, label = pl.col("name").eq_missing(lead["name"]), lead["name"]
        else:
            is_at_locus = (pl.col("start") <= lead["end"]) & (pl.col("end") >= lead["start"])
            is_at_locus = (is_at_locus & (pl.col("chrom") == lead["chrom"])).fill_null(False)
            label = f"{lead['chrom']}:{lead['start']:,}–{lead['end']:,}"
        tests, caption = scan.filter(is_at_locus), f"Each trait's strongest test at {label}."
        if len(traits) > MAX_DETAILED_TRAITS:
            tests = tests.filter(pl.col("p") <= RETAINED_P)
            caption += f" Traits with p above {RETAINED_P} are not shown."
        caption += " The dashed line is the study-wide threshold."
        yield ReportFigure(
            f"locus_{number}", plot_phenome(tests, traits["trait"], threshold), caption
        )
        signals = signals.filter(~is_at_locus)
