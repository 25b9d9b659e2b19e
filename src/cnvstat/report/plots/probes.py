"""Plots of DPtest's fit and findings."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from cnvstat.report.plots.genome import compute_chromosome_offsets
from cnvstat.report.plots.style import (
    DARK,
    GAIN,
    LIGHT,
    LOSS,
    ensure_axes,
    format_label,
    with_plot_style,
)


@with_plot_style
def plot_track(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the fitted difference in log2 ratio along the genome.

    Args:
        table: The table `dptest_track` of `dptest`.
        ax: The axes to draw on. None creates a new figure.

    Returns:
        The axes of the plot.

    Raises:
        polars.exceptions.ColumnNotFoundError: If `table` lacks a required column.

    Example:
        >>> import cnvstat
        >>> import polars as pl
        >>> table = pl.DataFrame({
        ...     "chrom": "1",
        ...     "start": [1000, 5000],
        ...     "end": [4000, 9000],
        ...     "difference": [0.0, 0.3],
        ... })
        >>> cnvstat.plot_track(table).get_xlabel()
        'chromosome 1, Mb'
    """
    ax = ensure_axes(ax, 2.6)
    runs = compute_chromosome_offsets(table, ax)
    x = (runs.select("start", "end").to_numpy() / 1e6 + runs["origin"].to_numpy()[:, None]).ravel()
    y = np.repeat(runs["difference"].to_numpy(), 2)
    for part, color in (np.maximum(y, 0), GAIN), (np.minimum(y, 0), LOSS):
        ax.fill_between(x, part, color=color, linewidth=0, rasterized=True)
        ax.plot(x, np.where(part == 0, np.nan, part), color=color, linewidth=0.6, rasterized=True)
    for origin in runs["origin"].unique().sort()[1:60]:
        ax.axvline(origin, color="#ececec", linewidth=0.6, zorder=0)
    ax.axhline(0, color=LIGHT, linewidth=0.6)
    ax.set_ylabel("fitted difference in log₂ ratio")
    return ax


@with_plot_style
def plot_heatmap(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the log2 ratios in and around one region as a heat map.

    Args:
        table: One region's rows of the table `dptest_heatmap` of `dptest`.
        ax: The axes to draw on. None creates a new figure.

    Returns:
        The axes of the plot.

    Raises:
        polars.exceptions.ColumnNotFoundError: If `table` lacks a required column.

    Example:
        >>> import cnvstat
        >>> import polars as pl
        >>> table = pl.DataFrame({
        ...     "chrom": "1",
        ...     "rank": [1, 1, 2, 2],
        ...     "start": [1000, 2000, 1000, 2000],
        ...     "trait_value": [0, 0, 1, 1],
        ...     "log2": [0.0, 0.1, 0.5, 0.6],
        ... })
        >>> cnvstat.plot_heatmap(table).get_xlabel()
        'chromosome 1, Mb'
    """
    ax, cells = ensure_axes(ax, 2.9), table.sort("rank", "start")
    rows = cells.unique("rank", maintain_order=True)
    values = cells["log2"].to_numpy().reshape(len(rows), -1)
    limit = max(float(np.nanquantile(np.abs(values), 0.98)), 0.1)
    image = ax.imshow(values, "RdBu", vmin=-limit, vmax=limit, aspect="auto", interpolation="none")
    ax.figure.colorbar(image, ax=ax, label="log₂ ratio", pad=0.02)
    ticks = np.unique(np.linspace(0, values.shape[1] - 1, 5).round().astype(int))
    ax.set_xticks(ticks, [f"{start / 1e6:.3f}" for start in cells["start"].gather(ticks)])
    ax.set_xlabel(f"chromosome {format_label(cells['chrom'][0])}, Mb")
    trait = rows["trait_value"].to_numpy()
    if set(trait) == {0, 1}:
        controls = int(np.sum(trait == 0))
        ax.axhline(controls - 0.5, color=DARK, linewidth=1)
        ax.set_yticks([controls / 2, (controls + len(rows)) / 2], ["controls", "cases"])
    else:
        ax.set_yticks([0, len(rows) - 1], [f"{trait[0]:.3g}", f"{trait[-1]:.3g}"])
        ax.set_ylabel(format_label(cells["trait"][0], 30))
    return ax
