"""Plots of the family model's calls and draws."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from cnvstat.report.plots.style import (
    CASE,
    DARK,
    GAIN,
    LIGHT,
    LOSS,
    MID,
    add_top_legend,
    ensure_axes,
    format_label,
    with_plot_style,
)

MAX_MARKERS = 30


@with_plot_style
def plot_measurements(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot each individual's measurement by marker, coloured by the called copy number.

    Args:
        table: The table `copies` of `family`. The first 30 markers are displayed.
        ax: The axes to draw on. None creates a new figure.

    Returns:
        The axes of the plot.

    Raises:
        polars.exceptions.ColumnNotFoundError: If `table` lacks a required column.

    Example:
        >>> import cnvstat
        >>> import polars as pl
        >>> table = pl.DataFrame({
        ...     "marker": "cnv1",
        ...     "measured": [2.1, 2.9],
        ...     "copies": [2, 3],
        ...     "p_de_novo": [0.0, 0.9],
        ... })
        >>> cnvstat.plot_measurements(table).get_xlabel()
        'measured copies'
    """
    markers = table["marker"].unique(maintain_order=True).head(MAX_MARKERS).to_list()
    ax = ensure_axes(ax, 1.1 + (0.6 if len(markers) < 6 else 0.3) * len(markers))
    displayed = table.drop_nulls("measured").filter(pl.col("marker").is_in(markers))
    row = pl.col("marker").replace_strict(markers, range(len(markers)), return_dtype=pl.Float64)
    displayed = displayed.with_columns(
        y=row + np.random.default_rng(0).uniform(-0.33, 0.33, len(displayed))
    )
    call_styles = (0, LIGHT, "2 copies"), (-1, LOSS, "fewer"), (1, GAIN, "more")
    for sign, color, name in call_styles:
        subset = displayed.filter((pl.col("copies").cast(pl.Int64) - 2).sign() == sign)
        ax.plot(
            subset["measured"], subset["y"], ".", color=color, ms=3.5, label=name, rasterized=True
        )
    de_novo = displayed.filter(pl.col("p_de_novo") > 0.5)
    ax.plot(
        de_novo["measured"],
        de_novo["y"],
        "o",
        mfc="none",
        mec=DARK,
        label="de novo",
        rasterized=True,
    )
    ax.set_yticks(range(len(markers)), [format_label(marker, 20) for marker in markers])
    ax.set(xlabel="measured copies", ylim=(len(markers) - 0.5, -0.5))
    add_top_legend(ax)
    return ax


@with_plot_style
def plot_posterior(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the posterior distribution of one parameter.

    Args:
        table: One parameter's rows of the table `draws` of `family`.
        ax: The axes to draw on. None creates a new figure.

    Returns:
        The axes of the plot.

    Raises:
        polars.exceptions.ColumnNotFoundError: If `table` lacks a required column.

    Example:
        >>> import cnvstat
        >>> import polars as pl
        >>> table = pl.DataFrame({
        ...     "parameter": "beta",
        ...     "chain": 1,
        ...     "sweep": [1, 2, 3],
        ...     "value": [0.2, 0.5, 0.4],
        ... })
        >>> cnvstat.plot_posterior(table).get_ylabel()
        'posterior density'
    """
    ax = ensure_axes(ax, 2.2, 3.7)
    ax.hist(table["value"].to_numpy(), 25, density=True, color=MID)
    ax.axvline(0, color=DARK, linewidth=1)
    ax.set(xlabel=format_label(table["parameter"][0]), ylabel="posterior density")
    return ax


@with_plot_style
def plot_trace(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the Markov chains of one parameter.

    Args:
        table: One parameter's rows of the table `draws` of `family`.
        ax: The axes to draw on. None creates a new figure.

    Returns:
        The axes of the plot.

    Raises:
        polars.exceptions.ColumnNotFoundError: If `table` lacks a required column.

    Example:
        >>> import cnvstat
        >>> import polars as pl
        >>> table = pl.DataFrame({
        ...     "parameter": "beta",
        ...     "chain": 1,
        ...     "sweep": [1, 2, 3],
        ...     "value": [0.2, 0.5, 0.4],
        ... })
        >>> cnvstat.plot_trace(table).get_xlabel()
        'sweep'
    """
    ax = ensure_axes(ax, 2.2, 3.7)
    ax.set_prop_cycle(color=[DARK, CASE, MID, "#009e73"])
    for chain in table.partition_by("chain"):
        ax.plot(chain["sweep"], chain["value"], linewidth=0.7)
    ax.set(xlabel="sweep", ylabel=format_label(table["parameter"][0]))
    return ax
