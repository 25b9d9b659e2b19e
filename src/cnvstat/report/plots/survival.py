"""Kaplan-Meier curves above their numbers at risk."""

from typing import Literal

import polars as pl
from matplotlib.axes import Axes

from cnvstat.report.plots.style import (
    CASE,
    DARK,
    GAIN,
    LOSS,
    add_top_legend,
    ensure_axes,
    format_label,
    with_plot_style,
)

_COLORS = {"non-carriers": DARK, "loss": LOSS, "gain": GAIN}
# Distances below the axis, in points.
_HEADING_OFFSET, _ROW_HEIGHT = 40, 12


@with_plot_style
def plot_survival(table: pl.DataFrame, ax: Axes | None = None, *, label: str = "time") -> Axes:
    """Plot Kaplan-Meier curves, with 95% bands and the numbers at risk.

    Args:
        table: One signal's rows of the table `survival_curves` of `analyze`.
        ax: The axes to draw on. None creates a new figure.
        label: The label of the time axis.

    Returns:
        The axes of the plot.

    Raises:
        polars.exceptions.ColumnNotFoundError: If `table` lacks a required column.

    Example:
        >>> import polars as pl
        >>> curve = pl.DataFrame({"time": [0, 5], "survival": [1.0, 0.6], "at_risk": [20, 11]})
        >>> curve = curve.with_columns(group=pl.lit("carriers"), ci_low=0.4, ci_high=1)
        >>> cnvstat.plot_survival(curve).get_ylabel()
        'fraction without an event'
    """
    ax, ticks = ensure_axes(ax, 3.8), table.drop_nulls("at_risk")["time"].unique().sort()
    # A masked curve is known at its ticks only, so steps would misplace its events.
    is_masked = not table["at_risk"].has_nulls()

    def add_text(text: str, x: float, row: int, color: str, is_label: bool) -> None:
        ax.annotate(
            text,
            (x, 0),
            (-24 * is_label, -_HEADING_OFFSET - _ROW_HEIGHT * row),
            xycoords="axes fraction" if is_label else ("data", "axes fraction"),
            textcoords="offset points",
            ha="right" if is_label else "center",
            color=color,
            annotation_clip=False,
        )

    add_text("At risk", 0, 0, DARK, True)
    for row, ((name,), group) in enumerate(table.group_by("group", maintain_order=True), start=1):
        color, curve = _COLORS.get(name, CASE), group.drop_nulls("survival")
        drawstyle, marker = ("default", "o") if is_masked else ("steps-post", "")
        points = curve["time"], curve["survival"]
        ax.plot(*points, color=color, drawstyle=drawstyle, marker=marker, label=format_label(name))
        low, high = (curve[column].to_numpy() for column in ("ci_low", "ci_high"))
        step: Literal["post"] | None = None if is_masked else "post"
        ax.fill_between(curve["time"], low, high, step=step, color=color, alpha=0.15, linewidth=0)
        add_text(format_label(name), 0, row, color, True)
        for time, count in group.drop_nulls("at_risk").select("time", "at_risk").iter_rows():
            add_text(f"{count:,}", time, row, color, False)
    ax.set_xticks(ticks)
    ax.set(xlabel=format_label(label), ylabel="fraction without an event")
    ax.set_ylim(max(ax.get_ylim()[0], 0), min(ax.get_ylim()[1], 1.02))
    add_top_legend(ax)
    return ax
