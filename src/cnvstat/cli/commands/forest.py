"""The forest plots that single tests write beside their tables."""

import re
from collections.abc import Callable

import polars as pl
from matplotlib.axes import Axes

from cnvstat.events import record_note
from cnvstat.execution.masking import mask_single_carriers
from cnvstat.execution.sinks import MAX_DETAILED_TRAITS
from cnvstat.io.writers.files import Content
from cnvstat.report.plots.style import render_figure


def build_figure_files(
    name: str, table: pl.DataFrame, plot: Callable[[pl.DataFrame], Axes]
) -> dict[str, Content]:
    """Return the figure of each trait with an estimate, as SVG and PNG files by name."""
    keys = [key for key in ("trait", "stratum") if key in table]
    traits = mask_single_carriers({name: table})[name].partition_by(keys)
    if len(traits) > MAX_DETAILED_TRAITS:
        record_note(f"No figure is drawn for more than {MAX_DETAILED_TRAITS} traits or strata.")
        return {}
    files: dict[str, Content] = {}
    for number, rows in enumerate(traits, start=1):
        if "beta" in rows and rows["beta"].count():
            label = re.sub("[^A-Za-z0-9]+", "_", "_".join(rows[key][0][:40] for key in keys))
            stem = name if len(traits) == 1 else f"{name}_{number}_{label}"
            files[f"{stem}.svg"], files[f"{stem}.png"] = render_figure(plot(rows))
    return files
