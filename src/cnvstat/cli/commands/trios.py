"""The handler of `trios`."""

from cnvstat.api.trios import trios
from cnvstat.cli.commands.loading import load_cohort
from cnvstat.cli.context import CommandContext
from cnvstat.cli.summaries import format_trios
from cnvstat.io.writers.files import build_tsv_files
from cnvstat.options.trios import TrioOptions


def run_trios(context: CommandContext) -> None:
    options = context.get_options(TrioOptions)
    results = trios(load_cohort(context), **vars(options))
    files = context.build_report_files(results) | build_tsv_files(results)
    context.write_output(files, format_trios(results))
