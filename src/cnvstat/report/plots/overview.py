"""Plots of the cohort's calls, of burden, and of gene sets."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from cnvstat.methods.burden_classes import ALL_CLASSES, CLASS_COLUMNS
from cnvstat.report.bounds import sort_by_p
from cnvstat.report.effect_scale import find_effect_scale
from cnvstat.report.plots.genome import P_AXIS
from cnvstat.report.plots.style import (
    CASE,
    DARK,
    GAIN,
    LIGHT,
    LOSS,
    TYPE_COLORS,
    TYPE_NAMES,
    add_top_legend,
    ensure_axes,
    format_label,
    with_plot_style,
)

# Each measure's label, and the increment to which its effect is scaled.
BURDEN_INCREMENTS = {
    "calls": ("per call", 1),
    "carrier": ("carrying any call", 1),
    "total_kb": ("per 500 kb of total length", 500),
    "mean_kb": ("per 200 kb of mean length", 200),
    "genes": ("per 5 affected genes", 5),
    "fraction_altered": ("per 10% of the genome", 0.1),
}
_SET_COMPONENTS = {
    "p_enrich": ("enrichment", "o", LIGHT),
    "p_enrich_del": ("deletions", "v", LOSS),
    "p_enrich_dup": ("duplications", "^", GAIN),
    "p_ccret": ("CCRET", "s", CASE),
}
MAX_BATCHES, MAX_SETS = 20, 15


@with_plot_style
def plot_call_rates(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the mean call count per sample, with 95% intervals, by batch and status.

    Args:
        table: The table `call_profile` of `analyze`.
        ax: The axes to draw on. None creates a new figure.

    Returns:
        The axes of the plot.

    Raises:
        polars.exceptions.ColumnNotFoundError: If `table` lacks a required column.

    Example:
        >>> import cnvstat
        >>> import polars as pl
        >>> table = pl.DataFrame({
        ...     "batch": "A",
        ...     "status": ["cases", "controls"],
        ...     "people": 100,
        ...     "calls_per_person": [2.6, 2.4],
        ...     "calls_per_person_se": 0.1,
        ... })
        >>> cnvstat.plot_call_rates(table).get_xlabel()
        'calls per sample'
    """
    rate, half_width = pl.col("calls_per_person"), 1.96 * pl.col("calls_per_person_se").fill_null(0)
    bars = table.with_columns(middle=rate, low=rate - half_width, high=rate + half_width)
    return _plot_by_batch(bars, "calls per sample", ax)


@with_plot_style
def plot_call_sizes(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the median and quartiles of call size, by batch and status.

    Args:
        table: The table `call_profile` of `analyze`.
        ax: The axes to draw on. None creates a new figure.

    Returns:
        The axes of the plot.

    Raises:
        polars.exceptions.ColumnNotFoundError: If `table` lacks a required column.

    Example:
        >>> import cnvstat
        >>> import polars as pl
        >>> table = pl.DataFrame({
        ...     "batch": "A",
        ...     "status": ["cases", "controls"],
        ...     "people": 100,
        ...     "lower_quartile_kb": 40,
        ...     "median_kb": [95, 90],
        ...     "upper_quartile_kb": 180,
        ... })
        >>> cnvstat.plot_call_sizes(table).get_xlabel()
        'call size, kb'
    """
    bars = table.with_columns(middle="median_kb", low="lower_quartile_kb", high="upper_quartile_kb")
    return _plot_by_batch(bars, "call size, kb", ax)


def _plot_by_batch(bars: pl.DataFrame, quantity: str, ax: Axes | None) -> Axes:
    sizes = bars.group_by("batch").agg(pl.sum("people")).sort("people", "batch", descending=True)
    batches = sizes["batch"].head(MAX_BATCHES).sort().to_list()
    ax = ensure_axes(ax, 1.3 + 0.25 * len(batches), 3.7)
    displayed = bars.filter(pl.col("batch").is_in(batches)).drop_nulls("middle")
    for (status,), subset in displayed.sort("status").group_by("status", maintain_order=True):
        shift, color = {"cases": (-0.15, CASE), "controls": (0.15, DARK)}.get(status, (0, DARK))
        y = np.array([batches.index(batch) for batch in subset["batch"]]) + shift
        ax.hlines(y, subset["low"], subset["high"], color=color)
        ax.plot(subset["middle"], y, "o", color=color, markersize=4, label=status)
    names = [""] if len(batches) == 1 else [format_label(batch, 14) for batch in batches]
    ax.set_yticks(range(len(batches)), names)
    ax.set(xlabel=quantity, ylabel="batch" * (len(batches) > 1), ylim=(len(batches) - 0.5, -0.5))
    ax.set_xlim(0, 1.1 * ax.get_xlim()[1])
    add_top_legend(ax)
    return ax


@with_plot_style
def plot_burden(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the effect of each burden measure as a forest plot.

    Args:
        table: One trait's result of `burden`.
        ax: The axes to draw on. None creates a new figure.

    Returns:
        The axes of the plot.

    Raises:
        polars.exceptions.ColumnNotFoundError: If `table` lacks a required column.

    Example:
        >>> import cnvstat
        >>> import polars as pl
        >>> table = pl.DataFrame({
        ...     "trait": "height",
        ...     "measure": "calls",
        ...     "model": ["all", "del", "dup"],
        ...     "beta": [-0.2, -0.4, 0.1],
        ...     "se": 0.1,
        ... })
        >>> cnvstat.plot_burden(table).get_xlabel()
        'change in height, with 95% interval'
    """
    is_overall = (pl.col(name) == ALL_CLASSES for name in CLASS_COLUMNS if name in table)
    tested, scale = table.drop_nulls("beta").filter(True, *is_overall), find_effect_scale(table)
    units = BURDEN_INCREMENTS | {
        name: (f"per unit of {format_label(name.removeprefix('score_'))}", 1)
        for name in tested["measure"]
        if name not in BURDEN_INCREMENTS
    }
    null_value = int(scale.is_ratio)
    measures = [measure for measure in units if measure in tested["measure"]]
    ax = ensure_axes(ax, 1 + 0.5 * len(measures))
    intervals: list[tuple[float, float]] = []
    for shift, (model, name) in zip((-0.24, 0, 0.24), TYPE_NAMES.items(), strict=True):
        subset = tested.filter(model=model)
        increments = np.array([units[measure][1] for measure in subset["measure"]])
        middle, half_width = (
            subset["beta"].to_numpy() * increments,
            1.96 * subset["se"].to_numpy() * increments,
        )
        points = np.array([middle - half_width, middle, middle + half_width])
        low, middle, high = np.exp(points.clip(-7, 7)) if scale.is_ratio else points
        y = np.array([measures.index(measure) for measure in subset["measure"]]) + shift
        intervals += zip(low, high, strict=True)
        color = TYPE_COLORS.get(model, DARK)
        ax.hlines(y, low, high, color=color)
        ax.plot(middle, y, "s", color=color, markersize=4, label=name)
    ax.axvline(null_value, color=LIGHT, linewidth=1, zorder=0)
    # A nearly constant measure has a very wide interval, which must not set the axis limits.
    typical = [
        ends for ends in intervals if np.ptp(ends) <= 8 * np.median(np.ptp(intervals, axis=1))
    ]
    low, high = np.min(typical, initial=null_value), np.max(typical, initial=null_value)
    ax.set_xlim(low - 0.05 * (high - low) - 1e-9, high + 0.05 * (high - low))
    ax.set_yticks(range(len(measures)), [units[measure][0] for measure in measures])
    effect = scale.axis_label.format(trait=format_label(table["trait"][0]))
    ax.set(xlabel=f"{effect}, with 95% interval", ylim=(max(len(measures), 1) - 0.5, -0.5))
    add_top_legend(ax)
    return ax


@with_plot_style
def plot_sets(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the p-values of the 15 most significant gene sets, with any component tests.

    Args:
        table: A result of `omnibus`, `enrich` or `ccret`.
        ax: The axes to draw on. None creates a new figure.

    Returns:
        The axes of the plot.

    Raises:
        polars.exceptions.ColumnNotFoundError: If `table` lacks a required column.

    Example:
        >>> import cnvstat
        >>> import polars as pl
        >>> table = pl.DataFrame({
        ...     "set": ["synapse", "chromatin"],
        ...     "p": [0.001, 0.2],
        ... })
        >>> cnvstat.plot_sets(table).get_xlabel()
        '−log₁₀ p'
    """
    top = sort_by_p(table.drop_nulls("p")).head(MAX_SETS)
    ax, y = ensure_axes(ax, 1 + 0.27 * len(top)), np.arange(len(top))
    components = {name: style for name, style in _SET_COMPONENTS.items() if name in table}
    ax.barh(y, -top["p"].log10(), 0.7, color="#e3e3e3", label="omnibus" if components else None)
    for column, (name, marker, color) in components.items():
        edge = DARK if color == LIGHT else color
        ax.plot(-top[column].log10(), y, marker, color=color, mec=edge, ms=4.5, label=name)
    ax.set_yticks(y, [format_label(name, 32) for name in top["set"]])
    ax.set(xlabel=P_AXIS, ylim=(max(len(top), 1) - 0.4, -0.6))
    if components:
        add_top_legend(ax)
    return ax
