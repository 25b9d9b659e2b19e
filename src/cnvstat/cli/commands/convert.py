"""The handler of `convert`."""

from cnvstat.api.convert import apply_liftover, qc_table
from cnvstat.api.inputs import check_gene_use, load_genes
from cnvstat.cli.commands.loading import load_cohort
from cnvstat.cli.context import CommandContext
from cnvstat.cli.terminal import format_table
from cnvstat.data.qc_table import count_calls_by_chromosome
from cnvstat.io.writers.cohort_exports import build_export_files
from cnvstat.options.tools import ExportOptions


def run_convert(context: CommandContext) -> None:
    options = context.get_options(ExportOptions)
    cohort = apply_liftover(load_cohort(context), options)
    check_gene_use(options, cohort)
    files = build_export_files(cohort, options.to, genes=load_genes(options), trait=options.trait)
    summary = format_table(count_calls_by_chromosome(cohort), max_rows=40)
    context.write_output({**files, "qc.tsv": qc_table(cohort, options.trait)}, summary)
