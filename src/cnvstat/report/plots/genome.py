"""Manhattan and QQ plots, and the genome axis."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from scipy.special import betaincinv, chdtri

from cnvstat.array_types import FloatArray
from cnvstat.genome.chromosomes import UNPLACED_CHROMOSOME
from cnvstat.methods.scan.inflation import estimate_inflation
from cnvstat.report.plots.style import (
    DARK,
    GAIN,
    LIGHT,
    LOSS,
    MID,
    TYPE_COLORS,
    add_top_legend,
    ensure_axes,
    format_label,
    with_plot_style,
)
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

P_AXIS = "−log₁₀ p"
MIN_QQ_CARRIERS = 10


def compute_chromosome_offsets(table: pl.DataFrame, ax: Axes) -> pl.DataFrame:
    """Label the axis with the chromosomes. Add `origin`, each row's offset in Mb, and `odd`."""
    chromosomes = table.group_by("chrom", maintain_order=True).agg(size=pl.max("end") / 1e6)
    chromosomes = chromosomes.with_columns(
        origin=pl.col("size").cum_sum() - pl.col("size"), odd=pl.int_range(pl.len()) % 2 == 1
    )
    total, ticks, previous_label_end = float(chromosomes["size"].sum()), {}, 0.0
    if len(chromosomes) == 1:
        ax.set_xlabel(f"chromosome {format_label(chromosomes['chrom'][0])}, Mb")
    elif len(chromosomes):
        for name, size, origin, _ in chromosomes.iter_rows():
            # Skip a label that would overlap the previous one.
            half_width = 0.007 * total * (len(format_label(name, 10)) + 0.3)
            if origin + size / 2 - half_width >= previous_label_end:
                ticks[origin + size / 2], previous_label_end = (
                    format_label(name, 10),
                    origin + size / 2 + half_width,
                )
        ax.set_xticks(list(ticks), list(ticks.values()), fontsize=8)
        ax.set(xlabel="chromosome", xlim=(-0.01 * total, 1.01 * total))
    return table.join(chromosomes.drop("size"), on="chrom", maintain_order="left")


@with_plot_style
def plot_manhattan(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the smallest p-value of each locus along the genome.

    Args:
        table: A result of `scan`, `ckat` or `concur`.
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
        ...     "end": [2000, 6000],
        ...     "carriers": [12, 30],
        ...     "p": [0.001, 0.4],
        ...     "q": [0.002, 0.4],
        ... })
        >>> cnvstat.plot_manhattan(table).get_xlabel()
        'chromosome 1, Mb'
    """
    ax = ensure_axes(ax, 3)
    table = table.drop_nulls("p")
    if table["chrom"].has_nulls():
        # Loci without a position are spaced evenly over the length of a typical chromosome.
        rank = pl.col("name" if "name" in table else "gene").rank("dense").cast(pl.Int64)
        table = table.with_columns(
            pl.col("chrom").cast(pl.String).fill_null(UNPLACED_CHROMOSOME),
            pl.col("start", "end").fill_null(rank * 10**8 // rank.max()),
        )
    points = compute_chromosome_offsets(table, ax).with_columns(
        x=pl.col("origin") + (pl.col("start") + pl.col("end")) / 2e6, y=-pl.col("p").log10()
    )
    # Colour a locus by call type if that type's p-value is within 100 times the smallest.
    model = pl.col("model") if "model" in table else pl.lit("any")
    penalty = pl.when(model.is_in(list(TYPE_COLORS))).then(1).otherwise(100)
    points = points.with_columns(type=model, cost=pl.col("p") * penalty)
    points = points.with_columns(pl.col("type").sort_by("cost").first().over("x"))
    points = points.sort("p", maintain_order=True).unique("x", keep="first", maintain_order=True)
    adjusted = "p_fwer" if "p_fwer" in table else "q"
    hits, top = (
        points.filter(pl.col(adjusted) <= SIGNIFICANCE_LEVEL),
        max([4, *points["y"].head(1)]),
    )
    for odd, color in (False, MID), (True, LIGHT):
        x, y = _downsample_points(*points.filter(odd=odd).select("x", "y").to_numpy().T)
        ax.plot(x, y, ".", color=color, markersize=4, rasterized=True)
    colors = pl.col("type").replace_strict(TYPE_COLORS, default=DARK, return_dtype=pl.String)
    for color, name in (DARK, "either type"), (LOSS, "deletions"), (GAIN, "duplications"):
        if len(subset := hits.filter(colors == color)):
            x, y = _downsample_points(*subset.select("x", "y").to_numpy().T)
            ax.plot(x, y, "o", color=color, markersize=4, label=name, rasterized=True)
    if len(hits):
        add_top_legend(ax)
    if "signal" in hits:
        _label_signals(ax, hits, top)
    ax.set(ylabel=P_AXIS, ylim=(0, 1.12 * top))
    return ax


def _label_signals(ax: Axes, hits: pl.DataFrame, top: float) -> None:
    left, right = ax.get_xlim()
    label_positions: list[tuple[float, float]] = []
    for hit in hits.unique("signal", keep="first", maintain_order=True).head(8).to_dicts():
        x, y = (hit["x"] - left) / (right - left), hit["y"] / top
        if all(abs(x - a) > 0.14 or abs(y - b) > 0.08 for a, b in label_positions):
            label_positions.append((x, y))
            name = (hit.get("gene") or f"signal {hit['signal']}").split(",")[0]
            alignment = "left" if x < 0.06 else "right" if x > 0.94 else "center"
            ax.text(hit["x"], hit["y"] + 0.03 * top, format_label(name, 12), ha=alignment, size=8)


@with_plot_style
def plot_qq(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the distinct p-values against uniform quantiles, with a 95% band.

    Tests with fewer than 10 carriers have very discrete p-values. They are excluded if at least
    20 other tests remain. λ is the scan's genomic inflation factor or, if the tests cover too few
    regions for that, the factor of the plotted tests with 10 or more carriers.

    Args:
        table: A result of `scan`, or another table with the columns `p` and `carriers`.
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
        ...     "end": [2000, 6000],
        ...     "carriers": [12, 30],
        ...     "p": [0.001, 0.4],
        ...     "q": [0.002, 0.4],
        ... })
        >>> cnvstat.plot_qq(table).get_xlabel()
        'expected −log₁₀ p'
    """
    ax = ensure_axes(ax, 3.3, 3.6)
    tests = table.drop_nulls("p").unique(["p", "carriers"])
    label = "λ: too few tests"
    if len(frequent := tests.filter(pl.col("carriers") >= MIN_QQ_CARRIERS)) >= 20:
        tests = frequent
        ax.set_title(f"{len(tests):,} tests with {MIN_QQ_CARRIERS} or more carriers", size=9)
        factor = chdtri(1, tests.select(pl.median("p")).item()) / chdtri(1, 0.5)
        label = f"λ = {factor:.2f}"
    if {"chrom", "start"} <= set(table.columns) and (inflation := estimate_inflation(table)):
        label = f"λ = {inflation.factor:.2f}"
    ax.text(0.04, 0.96, label, transform=ax.transAxes, va="top", size=9)
    count = max(len(tests), 1)
    ranks = np.unique(np.geomspace(1, count, 100).round())
    low, high = (-np.log10(betaincinv(ranks, count + 1 - ranks, q)) for q in (0.025, 0.975))
    ax.fill_between(-np.log10((ranks - 0.5) / count), low, high, color="#e8e8e8", linewidth=0)
    ax.axline((0, 0), slope=1, color=MID, linewidth=0.8)
    expected = -np.log10((np.arange(len(tests)) + 0.5) / count)
    x, y = _downsample_points(expected, -np.log10(tests["p"].sort().to_numpy()))
    ax.plot(x, y, ".", color=DARK, markersize=4, rasterized=True)
    ax.set(xlabel=f"expected {P_AXIS}", ylabel=f"observed {P_AXIS}", xlim=(0, None), ylim=(0, None))
    return ax


def _downsample_points(x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Keep one point per pixel, if there are at least 2,000 points."""
    if x.size < 2000:
        return x, y
    column, row = (np.round(600 * (v - v.min()) / max(np.ptp(v), 1e-9)) for v in (x, y))
    indices = np.unique(1000 * column + row, return_index=True)[1]
    return x[indices], y[indices]
