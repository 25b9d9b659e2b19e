"""The handler of `meta`."""

from cnvstat.api.meta import meta
from cnvstat.cli.context import CommandContext
from cnvstat.cli.summaries import format_top_rows
from cnvstat.options.tools import MetaOptions


def run_meta(context: CommandContext) -> None:
    table = meta(context.paths, **vars(context.get_options(MetaOptions)))
    context.write_output({"meta.tsv": table}, format_top_rows(table))
