"""Forest plots with one row per test: known loci, and classes of burden."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator, LogLocator, NullFormatter, StrMethodFormatter

from cnvstat.array_types import FloatArray
from cnvstat.errors import InputError
from cnvstat.methods.burden_classes import ALL_CLASSES, CLASS_COLUMNS
from cnvstat.report.bounds import sort_by_p
from cnvstat.report.effect_scale import find_effect_scale
from cnvstat.report.plots.style import (
    DARK,
    LIGHT,
    TYPE_COLORS,
    TYPE_NAMES,
    add_top_legend,
    ensure_axes,
    format_label,
    with_plot_style,
)

MAX_LOCI = 50
_TYPE_SHIFTS = {"all": -0.24, "del": 0.0, "dup": 0.24}
_MEASURE_LABELS = {
    "calls": "per call",
    "carrier": "of carriers",
    "total_kb": "per kb",
    "genes": "per gene",
}
# A ratio's interval is cut at these limits, so that one sparse test does not set the axis.
_RATIO_LIMITS = 1e-3, 1e3


@with_plot_style
def plot_loci(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the effect of each known locus with carriers, or of the 50 most significant ones.

    Args:
        table: One trait's result of `loci`.
        ax: The axes to draw on. None creates a new figure.

    Returns:
        The axes of the plot.

    Raises:
        polars.exceptions.ColumnNotFoundError: If `table` lacks a required column.

    Example:
        >>> cohort = cnvstat.simulate(people=300).cohort
        >>> table = cnvstat.loci(cohort, regions="16:29500000-30100000")
        >>> cnvstat.plot_loci(table).get_xlabel()
        'odds ratio, with 95% interval'
    """
    rows = sort_by_p(table.with_row_index().drop_nulls("beta")).head(MAX_LOCI).sort("index")
    labels = [f"{format_label(name)} {model}" for name, model in rows["name", "model"].rows()]
    ax = _draw_intervals(table, rows, np.arange(len(rows), dtype=float), labels, ax)
    counts = find_effect_scale(table).group_counts
    header = " : ".join(f"{noun}s" for noun, _ in counts)
    _add_right_column(
        ax,
        header,
        [" : ".join(f"{row[column]:,}" for _, column in counts) for row in rows.to_dicts()],
    )
    return ax


@with_plot_style
def plot_burden_classes(
    table: pl.DataFrame, ax: Axes | None = None, measure: str = "calls"
) -> Axes:
    """Plot the effect of one burden measure in each class of size and frequency.

    Args:
        table: One trait's result of `burden` with `size_bins` or `frequency_bins`.
        ax: The axes to draw on. None creates a new figure.
        measure: The value of the column `measure` to plot.

    Returns:
        The axes of the plot.

    Raises:
        InputError: If `table` has no classes, or no row of `measure`.

    Example:
        >>> table = cnvstat.burden(cnvstat.simulate(people=300).cohort, size_bins=[100])
        >>> [label.get_text() for label in cnvstat.plot_burden_classes(table).get_yticklabels()]
        ['all calls', 'under 100 kb', '100 kb or more']
    """
    rows = table.filter(measure=measure)
    classes = [pl.col(name).replace(ALL_CLASSES, None) for name in CLASS_COLUMNS if name in table]
    if not classes or rows.is_empty():
        raise InputError(
            f"The table has no classes of the measure {measure!r}. Pass a result of burden with "
            "--size-bins or --frequency-bins."
        )
    if "frequency_class" in table:
        classes[-1] = "frequency " + classes[-1]
    label = pl.concat_str(classes, separator=", ", ignore_nulls=True).replace("", "all calls")
    rows = rows.with_columns(label=label).drop_nulls("beta")
    labels = rows["label"].unique(maintain_order=True).to_list()
    y = [labels.index(name) + _TYPE_SHIFTS[model] for name, model in rows["label", "model"].rows()]
    ax = _draw_intervals(table, rows, np.array(y), labels, ax)
    unit = _MEASURE_LABELS.get(measure, f"per unit of {format_label(measure)}")
    ax.set_xlabel(ax.get_xlabel().replace(", with 95%", f" {unit}, with 95%"))
    for model, name in TYPE_NAMES.items():
        ax.plot([], [], "s", color=TYPE_COLORS.get(model, DARK), markersize=4, label=name)
    add_top_legend(ax)
    return ax


def _draw_intervals(
    table: pl.DataFrame, rows: pl.DataFrame, y: FloatArray, labels: list[str], ax: Axes | None
) -> Axes:
    """Draw the estimates in `rows`, a subset of `table`, at the heights `y` among `labels`."""
    scale = find_effect_scale(table)
    ax = ensure_axes(ax, 1.1 + 0.21 * max(len(labels), len(rows) * 0.6))
    low, middle, high = (rows[name].to_numpy() for name in ("ci_low", "beta", "ci_high"))
    if scale.is_ratio:
        middle = np.exp(middle.clip(*np.log(_RATIO_LIMITS)))
        low, high = low.clip(*_RATIO_LIMITS), high.clip(*_RATIO_LIMITS)
        ax.set_xscale("log")
        decades = np.log10(np.nanmax(high, initial=1) / np.nanmin(low, initial=1))
        if decades < 1:
            ax.xaxis.set_major_locator(AutoLocator())
        else:
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
        ax.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    colors = [TYPE_COLORS.get(model, DARK) for model in rows["model"]]
    ax.axvline(int(scale.is_ratio), color=LIGHT, linewidth=1, zorder=0)
    ax.hlines(y, low, high, colors=colors or DARK)
    ax.scatter(middle, y, 16, colors or DARK, marker="s")
    ax.set_yticks(range(len(labels)), labels)
    effect = scale.axis_label.format(trait=format_label(table["trait"][0]))
    ax.set(xlabel=f"{effect}, with 95% interval", ylim=(max(len(labels), 1) - 0.4, -0.6))
    return ax


def _add_right_column(ax: Axes, header: str, cells: list[str]) -> None:
    column = ax.secondary_yaxis("right")
    column.set_ticks(range(len(cells)), cells)
    column.tick_params(length=0)
    column.spines["right"].set_visible(False)
    ax.annotate(header, (1, 1), (3, 3), xycoords="axes fraction", textcoords="offset points")
