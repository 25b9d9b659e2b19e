"""The handler of `dptest`."""

import polars as pl

from cnvstat.api.dptest import dptest
from cnvstat.cli.context import CommandContext
from cnvstat.cli.terminal import format_table
from cnvstat.io.writers.bedgraph import format_bedgraph
from cnvstat.io.writers.files import build_tsv_files
from cnvstat.options.dptest import DptestOptions
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

_SUMMARY_COLUMNS = ("chrom", "start", "end", "probes", "z", "difference", "p", "q", "genes")


def run_dptest(context: CommandContext) -> None:
    tables = dptest(context.paths, **vars(context.get_options(DptestOptions)))
    track = format_bedgraph(tables["dptest_track"], "difference", "cnvstat dptest")
    files = (
        context.build_report_files(tables) | build_tsv_files(tables) | {"dptest.bedgraph": track}
    )
    context.write_output(files, _format_summary(tables["dptest"]))


def _format_summary(regions: pl.DataFrame) -> str:
    if regions.is_empty():
        return "DPtest: no candidate region."
    count = int((regions["q"] <= SIGNIFICANCE_LEVEL).sum())
    displayed = regions.select(name for name in _SUMMARY_COLUMNS if name in regions).head(
        count or 3
    )
    heading = (
        f"DPtest: {count:,} of {len(regions):,} candidate regions at q <= {SIGNIFICANCE_LEVEL}."
    )
    return f"{heading}{'' if count else ' The strongest:'}\n{format_table(displayed)}"
