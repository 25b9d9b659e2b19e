"""The handler of `family`."""

from collections.abc import Mapping

import polars as pl

from cnvstat.api.family import family
from cnvstat.cli.context import CommandContext
from cnvstat.cli.terminal import format_table
from cnvstat.io.writers.files import build_tsv_files
from cnvstat.methods.family.calls import DE_NOVO_THRESHOLD
from cnvstat.options.family import FamilyOptions


def run_family(context: CommandContext) -> None:
    tables = family(context.paths, **vars(context.get_options(FamilyOptions)))
    files = context.build_report_files(tables) | build_tsv_files(tables)
    context.write_output(files, _format_summary(tables))


def _format_summary(tables: Mapping[str, pl.DataFrame]) -> str:
    effects = tables["family"].select(
        *("marker", "test", "origin", "odds_ratio", "relative_risk", "ci_low", "ci_high"),
        *("p_positive", "case_de_novo", "control_de_novo", "rhat", "ess"),
        pl.col("note").fill_null(""),
    )
    events = tables["copies"].filter(pl.col("p_de_novo") > DE_NOVO_THRESHOLD)
    events = events.select("FID", "IID", "marker", "status", "measured", "copies", "p_de_novo")
    event_text = f"De novo events:\n{format_table(events)}" if len(events) else "No de novo event."
    return f"{format_table(effects)}\n\n{event_text}"
