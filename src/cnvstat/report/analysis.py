"""The report of `analyze`."""

import polars as pl

from cnvstat.formatting import format_count
from cnvstat.report import analysis_text as text
from cnvstat.report.bounds import sort_by_p
from cnvstat.report.credible_sets import build_credible_set_tables
from cnvstat.report.findings import FamilyResult, Tables, classify_results, concat_genome_tests
from cnvstat.report.findings_text import describe_findings, describe_signal, find_study_scale
from cnvstat.report.page import Report, ReportFigure, ReportTable, Section
from cnvstat.report.plots.forest import plot_loci
from cnvstat.report.plots.frequency import plot_frequency
from cnvstat.report.plots.genome import plot_manhattan, plot_qq
from cnvstat.report.plots.locus import plot_locus
from cnvstat.report.plots.overview import plot_burden, plot_call_rates, plot_call_sizes, plot_sets
from cnvstat.report.survival import build_survival_figures
from cnvstat.report.trios import TRIO_METHODS, TRIO_REFERENCES, build_trio_section

_HIDDEN_COLUMNS = (
    "n",
    "statistic",
    "se",
    "beta_method",
    "p_asymptotic",
    "p_bonferroni",
    "unit",
    "z_calibrated",
    "information",
    "transform",
    "caution",
)


def build_analysis_report(tables: Tables, trait_count: float = 1) -> Report:
    """Build the report of one trait, in a run with `trait_count` effective traits."""
    study, results = tables["study"].row(0, named=True), classify_results(tables, trait_count)
    sections = [
        _build_cohort_section(tables),
        _build_burden_section(tables["burden"].with_columns(results["burden_measures"].evidence)),
        _build_scan_section(tables, results["signals"]),
    ]
    if "loci" in tables:
        loci = tables["loci"].with_columns(results["known_loci"].evidence)
        sections.insert(2, _build_loci_section(loci))
    if "omnibus" in tables:
        sets = tables["omnibus"].with_columns(results["gene_sets"].evidence)
        sections.append(_build_set_section(sets))
    methods, references = text.describe_methods(tables, results, trait_count)
    if len(tables.get("trios", ())):
        sections.append(build_trio_section(tables, results["trio_tests"]))
        methods, references = f"{methods} {TRIO_METHODS}", sorted(references + TRIO_REFERENCES)
    return Report(
        f"Copy-number variants and {study['trait']}",
        text.describe_cohort(study),
        describe_findings(tables, results),
        [*sections, _build_kernel_section(tables, results)],
        methods,
        references,
    )


def _build_ranked_table(
    title: str, table: pl.DataFrame, file: str, is_open: bool = False
) -> ReportTable:
    """Sort the completed tests by p-value, and move labels and p-values to the first columns."""
    table = sort_by_p(table.drop_nulls("p")).drop(_HIDDEN_COLUMNS, strict=False)
    labels = ["signal", "set", "test", "gene", "chrom", "start", "end", "model", "measure"]
    if "frequency" in table:
        labels.insert(0, "name")
    leading_columns = [name for name in (*labels, "p", "q", "p_fwer", "evidence") if name in table]
    return ReportTable(
        title, table.select(*leading_columns, pl.exclude(leading_columns)), file, is_open
    )


def _build_cohort_section(tables: Tables) -> Section:
    profile = tables["call_profile"]
    excluded = tables["qc"].filter(
        pl.col("calls").is_null() | (pl.sum_horizontal("people", "calls", "records") > 0),
        section="removed",
    )
    excluded = excluded.drop("section").rename({"name": "reason"})
    return Section(
        "Cohort",
        f"{'The table lists the' if len(excluded) else 'There were no'} exclusions. "
        + "Common calls were retained for the scan. " * tables["study"]["max_carriers"].count()
        + "Differences in call rate or size between batches, or between cases and controls, may "
        "be technical artefacts that mimic burden.",
        [
            ReportFigure(
                "call_rates", plot_call_rates(profile), "Calls per sample, with 95% intervals."
            ),
            ReportFigure(
                "call_sizes", plot_call_sizes(profile), "Call size: median and quartiles."
            ),
        ],
        [
            ReportTable("Exclusions", excluded, "qc.tsv", is_open=True),
            ReportTable("Groups", profile, "call_profile.tsv"),
        ],
    )


def _build_burden_section(table: pl.DataFrame) -> Section:
    caption = "The effect of each measure of burden, tested separately."
    return Section(
        "Burden",
        "The number, length and gene content of calls were tested for association with the trait. "
        "The figure scales effects to the increments shown; the table is per call, kb or gene.",
        [ReportFigure("burden", plot_burden(table), caption)] if table["beta"].count() else [],
        [_build_ranked_table("Burden tests", table, "burden.tsv")],
    )


def _build_loci_section(table: pl.DataFrame) -> Section:
    caption = "The effect of each known CNV that has carriers."
    return Section(
        "Known loci",
        "A sample is a carrier if its calls of one type cover at least half of a recurrent region "
        "of ClinGen. A call that covers several counts at the one that it matches best.",
        [ReportFigure("loci", plot_loci(table), caption)] if table["beta"].count() else [],
        [_build_ranked_table("Known loci", table, "loci.tsv")],
    )


def _build_scan_section(tables: Tables, result: FamilyResult) -> Section:
    scan, signals, figures = tables["scan"], tables["signals"].with_columns(result.evidence), []
    scale = find_study_scale(tables)
    if scan["p"].count():
        caption = (
            "The smallest p-value at each locus. Coloured and black points have p_fwer ≤ 0.05."
        )
        figures.append(ReportFigure("manhattan", plot_manhattan(scan), caption))
    if len(frequency := tables.get("frequency", pl.DataFrame())):
        caption = "The fraction of each group's tumours with a gain (above) or a loss (below)."
        figures.append(ReportFigure("frequency", plot_frequency(frequency), caption))
    for (number,), locus in tables["signal_loci"].group_by("signal", maintain_order=True):
        row = signals.filter(signal=number).row(0, named=True)
        label = f"Signal {number}{' (suggestive)' * (row['evidence'] == 'suggestive')}"
        sentence = describe_signal(row, scale, scan)
        figures.append(ReportFigure(f"signal_{number}", plot_locus(locus), f"{label}. {sentence}"))
    figures += build_survival_figures(tables)
    if scan["p"].count() and "max_p" not in scan:
        caption = "Observed against expected p-values. Points above the band suggest association."
        caption += " λ is the median chi-square statistic divided by its null value."
        figures.append(ReportFigure("qq", plot_qq(scan), caption))
    return Section(
        "Genome scan",
        f"Each {tables['study']['scan_loci'][0]} was tested separately. Significant loci with the "
        f"same {'cause' if 'scope' in scan else 'calls'} form one signal; "
        f"this scan has {format_count(len(signals), 'signal')}"
        + f" ({len(result.suggestive):,} only suggestive)"
        * (len(result.suggestive) > 0)
        + ". p_fwer controls the probability of any false positive in the scan, and determines the "
        "signals. q controls the expected fraction of false positives among the tests selected, "
        "which is less strict: a test with a small q and a large p_fwer is not a finding.",
        figures,
        [
            _build_ranked_table("Signals", signals, "signals.tsv", is_open=True),
            *build_credible_set_tables(tables),
            _build_ranked_table("Tests", scan, "scan.tsv"),
        ],
    )


def _build_set_section(table: pl.DataFrame) -> Section:
    caption = "The most significant sets. Bars show the omnibus test, and points its components."
    return Section(
        "Gene sets",
        "The enrichment test detects effects of a consistent direction across a set's genes. CCRET "
        "also detects effects that differ between genes, or between deletions and duplications. "
        "The omnibus test combines them. A set that is not significant without its leading locus "
        "is evidence for that locus, and not for a pathway.",
        [ReportFigure("sets", plot_sets(table), caption)] if table["p"].count() else [],
        [_build_ranked_table("Sets", table, "omnibus.tsv", is_open=True)],
    )


def _build_kernel_section(tables: Tables, results: dict[str, FamilyResult]) -> Section:
    genome = concat_genome_tests(tables).with_columns(results["kernel_tests"].evidence)
    chromosomes = tables["ckat"].with_columns(results["chromosomes"].evidence)
    return Section(
        "Kernel tests",
        "Kernel tests assess whether samples with similar calls have similar trait values. CCRET "
        "compares the state or length of each region, CONCUR the overlapping bases, and CKAT the "
        "number, size and type of calls.",
        tables=[
            _build_ranked_table("Whole genome", genome, "ccret_genome.tsv, concur.tsv", True),
            _build_ranked_table("CKAT by chromosome", chromosomes, "ckat.tsv"),
        ],
    )
