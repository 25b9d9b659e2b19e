"""The associations of one locus across traits."""

import polars as pl
from matplotlib.axes import Axes

from cnvstat.report.plots.genome import P_AXIS
from cnvstat.report.plots.style import DARK, MID, ensure_axes, format_label, with_plot_style

_LABELLED_TRAIT_COUNT = 5


@with_plot_style
def plot_phenome(
    tests: pl.DataFrame, traits: pl.Series, threshold: float, ax: Axes | None = None
) -> Axes:
    """Plot the smallest p-value of each trait in `tests`, the rows of a scan at one locus.

    Args:
        traits: All tested traits, in the order of the x axis.
        threshold: The study-wide threshold of `p`.
    """
    ax = ensure_axes(ax, 2.4)
    best = tests.drop_nulls("p").sort("p", maintain_order=True).unique("trait", maintain_order=True)
    best = best.join(traits.to_frame("trait").with_row_index("x", 1), on="trait")
    best = best.with_columns(y=-pl.col("p").log10()).sort("p")
    for marker, label, is_selected in [
        ("^", "positive effect", pl.col("z_calibrated") > 0),
        ("v", "negative effect", pl.col("z_calibrated") <= 0),
        ("o", "masked", pl.col("z_calibrated").is_null()),
    ]:
        if len(points := best.filter(is_selected)):
            ax.plot(points["x"], points["y"], marker, color=DARK, markersize=5, label=label)
    level = -pl.Series([threshold]).log10().item()
    ax.axhline(level, color=MID, linewidth=0.8, linestyle="--")
    for row in best.filter(pl.col("p") <= threshold).head(_LABELLED_TRAIT_COUNT).to_dicts():
        offset = 6 if row["x"] <= len(traits) / 2 else -6
        ax.annotate(
            format_label(row["trait"], 20),
            (row["x"], row["y"]),
            (offset, 0),
            textcoords="offset points",
            ha="left" if offset > 0 else "right",
            va="center",
            size=8,
        )
    if len(traits) <= _LABELLED_TRAIT_COUNT:
        ax.set_xticks(range(1, len(traits) + 1), [format_label(name, 14) for name in traits])
    top = 1.12 * max([level, *best["y"].head(1)])
    ax.set(xlabel="trait", ylabel=P_AXIS, xlim=(0.5, len(traits) + 0.5), ylim=(0, top))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=8)
    return ax
