"""The plot of gain and loss frequency along the genome."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from cnvstat.report.plots.genome import compute_chromosome_offsets
from cnvstat.report.plots.style import (
    CASE,
    DARK,
    LIGHT,
    add_top_legend,
    ensure_axes,
    format_label,
    with_plot_style,
)


@with_plot_style
def plot_frequency(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot each group's frequency of gains above the axis, and that of losses below it.

    Args:
        table: The table `frequency`, which `analyze` returns for tumours.
        ax: The axes to draw on. None creates a new figure.

    Returns:
        The axes of the plot.

    Raises:
        polars.exceptions.ColumnNotFoundError: If `table` lacks a required column.

    Example:
        >>> import cnvstat
        >>> import polars as pl
        >>> table = pl.DataFrame({
        ...     "group": ["cases", "controls"],
        ...     "chrom": "7",
        ...     "start": 1,
        ...     "end": 1_000_000,
        ...     "n": 100,
        ...     "gain_frequency": [0.6, 0.2],
        ...     "loss_frequency": 0.05,
        ... })
        >>> cnvstat.plot_frequency(table).get_xlabel()
        'chromosome 7, Mb'
    """
    ax = ensure_axes(ax, 3)
    bins = compute_chromosome_offsets(table, ax).with_columns(
        x=pl.col("origin") + (pl.col("start") + pl.col("end")) / 2e6
    )
    for origin in bins["origin"].unique().sort()[1:]:
        ax.axvline(origin, color="#e8e8e8", linewidth=0.5, zorder=0)
    ax.axhline(0, color=LIGHT, linewidth=0.8)
    for index, rows in enumerate(bins.partition_by("group")):
        # NaN interrupts the line between chromosomes.
        breaks = np.flatnonzero(np.diff(rows["origin"].to_numpy())) + 1
        points = rows.select("x", "gain_frequency", -pl.col("loss_frequency")).to_numpy()
        x, gains, losses = np.insert(points, breaks, np.nan, axis=0).T
        label = f"{format_label(rows['group'][0])} (n = {rows['n'][0]:,})"
        color = (CASE, DARK)[index] if index < 2 else f"C{index}"
        ax.plot(x, gains, color=color, linewidth=0.8, label=label)
        ax.plot(x, losses, color=color, linewidth=0.8)
    limit = max(0.1, *map(abs, ax.get_ylim()))
    ax.set(ylabel="← loss      tumours      gain →", ylim=(-limit, limit))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):.0%}"))
    add_top_legend(ax)
    return ax
