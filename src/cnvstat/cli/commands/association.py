"""The handlers of the tests of a cohort, and of `demo`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import polars as pl

from cnvstat.api.analyze import demo
from cnvstat.api.dispatch import run_cohort_test
from cnvstat.api.inputs import load_genes, load_sets
from cnvstat.cli.commands.loading import load_cohort
from cnvstat.cli.context import CommandContext
from cnvstat.cli.summaries import (
    format_analysis,
    format_credible_sets,
    format_scan,
    format_top_rows,
    format_trios,
)
from cnvstat.cli.terminal import format_table
from cnvstat.errors import InputError
from cnvstat.execution.results import Results, TraitFailureError
from cnvstat.execution.sinks import FileSink, build_table_files
from cnvstat.io.writers.files import Content, build_tsv_files
from cnvstat.io.writers.scan_exports import format_scan_bed
from cnvstat.methods.burden_classes import CLASS_COLUMNS
from cnvstat.methods.scan.signals import summarize_signals
from cnvstat.options.analyze import DemoOptions
from cnvstat.options.execution import TableFormatOptions
from cnvstat.options.filters import FilterOptions, QcOptions
from cnvstat.options.gene_sets import EnrichOptions
from cnvstat.options.inputs import GeneSetOptions
from cnvstat.options.model import ModelOptions

# The files by name, and the terminal summary.
Output = tuple[dict[str, Content], str]

_CASE_ONLY_COLUMNS = (
    *("set", "genes_hit", "odds_ratio_confounded", "p_fisher_confounded"),
    *("p_size", "p_random", "p_cnvprop", "p", "q"),
)


def run_table_test(context: CommandContext) -> None:
    _run_test(context, _format_table_output)


def run_burden(context: CommandContext) -> None:
    _run_test(context, _format_burden_output)


def run_loci(context: CommandContext) -> None:
    _run_test(context, _format_loci_output)


def run_scan(context: CommandContext) -> None:
    _run_test(context, _format_scan_output)


def run_finemap(context: CommandContext) -> None:
    _run_test(context, _format_finemap_output)


def run_enrich(context: CommandContext) -> None:
    if context.get_options(EnrichOptions).case_only:
        filters = context.get_options(FilterOptions)
        # Other calls remain at the loci whose carriers are excluded, so random segments may too.
        exclude = None if filters.excludes_carriers else filters.exclude
        _run_test(context, _format_case_only_output, exclude=exclude)
    else:
        _run_test(context, _format_table_output)


def run_analyze(context: CommandContext) -> None:
    filters, qc = context.get_options(FilterOptions), context.get_options(QcOptions)
    qc = replace(qc, drop_duplicates=True, outliers=qc.outliers or "auto")
    rare_only = filters.max_freq is None and filters.max_carriers is None
    _run_test(context, _format_analysis_output, qc, qc=False, rare_only=rare_only)


def run_demo(context: CommandContext) -> None:
    results = demo(**vars(context.get_options(DemoOptions)))
    files, summary = _format_analysis_output(context, results)
    effects = format_table(results["planted"].drop("frequency"))
    context.write_output(
        files | build_tsv_files(results), f"{summary}\n\nSimulated effects:\n{effects}"
    )


def _run_test(
    context: CommandContext,
    format_output: Callable[[CommandContext, Results], Output],
    qc_options: QcOptions | None = None,
    **overrides: Any,
) -> None:
    """Run the command's test and write its output, even if some traits fail unexpectedly."""
    options_class = cast(type[ModelOptions], context.options_class)
    extra_files: dict[str, Content] = {}
    if issubclass(options_class, GeneSetOptions):
        annotations = context.get_options(GeneSetOptions)
        genes, sets = load_genes(annotations), load_sets(annotations)
        overrides |= {"genes": genes, "sets": sets}
        if genes is not None and sets is not None:
            extra_files["genes_not_found.tsv"] = sets.find_missing_genes(genes)
    keep_in = context.output.out / "checkpoints"
    # `load_cohort` applies --where, before the filters.
    options = context.get_options(options_class, keep_in=keep_in, where=None, **overrides)

    table_format = context.get_options(TableFormatOptions).output_format
    if table_format != "tsv" and isinstance(options, EnrichOptions) and options.case_only:
        raise InputError("--output-format is incompatible with --case-only.")

    def write_results(results: Results) -> None:
        files, summary = format_output(context, results) if results else ({}, "No trait finished.")
        tables = build_table_files(results, table_format, options.max_p, options.threads)
        context.write_output(tables | files | extra_files, summary)

    sink = FileSink(options.max_p, context.values.get("gwas_catalog", False))
    try:
        write_results(run_cohort_test(load_cohort(context, qc_options), options, sink))
    except TraitFailureError as error:
        write_results(error.results)
        raise


def _format_table_output(context: CommandContext, results: Results) -> Output:
    return {}, format_top_rows(results[context.name])


def _format_burden_output(context: CommandContext, results: Results) -> Output:
    table = results["burden"]
    if set(CLASS_COLUMNS).isdisjoint(table.columns):
        return _format_table_output(context, results)
    from cnvstat.cli.commands.forest import build_figure_files  # Imports matplotlib.
    from cnvstat.report.plots.forest import plot_burden_classes

    return build_figure_files("burden", table, plot_burden_classes), format_top_rows(table)


def _format_loci_output(context: CommandContext, results: Results) -> Output:
    from cnvstat.cli.commands.forest import build_figure_files  # Imports matplotlib.
    from cnvstat.report.plots.forest import plot_loci

    table = results["loci"]
    return build_figure_files("loci", table, plot_loci), format_top_rows(table)


def _format_case_only_output(context: CommandContext, results: Results) -> Output:
    ranked = results["enrich"].sort("p", nulls_last=True, maintain_order=True)
    return {}, format_table(ranked.select(_CASE_ONLY_COLUMNS), 15)


def _format_scan_output(context: CommandContext, results: Results) -> Output:
    table = results["scan"]
    signals = summarize_signals(table)
    files = (
        context.build_report_files(results | {"signals": signals}) if "traits" in results else {}
    )
    files |= {"signals.tsv": signals, "scan.bed": _format_bed(context, table)}
    return files, format_scan(table, signals, results.get("traits"))


def _format_finemap_output(context: CommandContext, results: Results) -> Output:
    files, summary = _format_scan_output(context, results)
    return files, f"{summary}\n\n{format_credible_sets(results['finemap'])}"


def _format_analysis_output(context: CommandContext, results: Results) -> Output:
    if "study" not in results and "trios" in results:
        return context.build_report_files(results), format_trios(results)
    files = context.build_report_files(results) | {
        "scan.bed": _format_bed(context, results["scan"])
    }
    return files, format_analysis(results)


def _format_bed(context: CommandContext, scan: pl.DataFrame) -> str:
    max_p = context.values.get("max_p")
    return format_scan_bed(scan if max_p is None else scan.filter(pl.col("p") <= max_p))
