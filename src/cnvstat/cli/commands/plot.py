"""The handler of `plot`."""

from cnvstat.api.figures import build_plot_tracks
from cnvstat.cli.commands.loading import load_cohort
from cnvstat.cli.context import CommandContext
from cnvstat.options.tools import PlotOptions
from cnvstat.report.plots.locus import plot_locus
from cnvstat.report.plots.style import render_figure


def run_plot(context: CommandContext) -> None:
    tracks = build_plot_tracks(load_cohort(context), context.get_options(PlotOptions))
    svg, png = render_figure(plot_locus(tracks))
    groups = tracks.drop_nulls("people").select("track", "carriers", "people")
    context.write_output({"plot.svg": svg, "plot.png": png}, groups.unique(maintain_order=True))
