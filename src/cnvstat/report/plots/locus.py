"""The calls at one locus, stacked above its inclusion probabilities, genes and cytobands."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from cnvstat.report.plots.style import (
    CASE,
    DARK,
    MID,
    TYPE_COLORS,
    TYPE_NAMES,
    add_top_legend,
    ensure_axes,
    format_label,
    with_plot_style,
)

# Heights in inches, which are also the units of the y axis.
_CALL_HEIGHT, _MAX_STACK_HEIGHT, _HEADING_HEIGHT, _LANE_HEIGHT = 0.07, 1.7, 0.3, 0.24
_PROBABILITY_HEIGHT, _BAND_HEIGHT = 0.7, 0.18
_LANE_COUNT = 4
_ANNOTATION_TRACKS = ["region", "genes", "exons", "cytobands", "pip"]
# The credible sets take these colours in turn: Okabe and Ito's orange, green and purple.
_SET_COLORS = CASE, "#009e73", "#cc79a7"


@with_plot_style
def plot_locus(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the calls at one locus, with its inclusion probabilities, genes and cytobands.

    Args:
        table: One signal's rows of the table `signal_loci` of `analyze`.
        ax: The axes to draw on. None creates a new figure.

    Returns:
        The axes of the plot.

    Raises:
        polars.exceptions.ColumnNotFoundError: If `table` lacks a required column.

    Example:
        >>> import cnvstat
        >>> import polars as pl
        >>> table = pl.DataFrame({
        ...     "track": ["region", "cases"],
        ...     "chrom": "1",
        ...     "start": [1000, 1200],
        ...     "end": [2000, 1800],
        ...     "type": [None, "del"],
        ...     "gene": "",
        ...     "carriers": [None, 1],
        ...     "people": [None, 50],
        ... })
        >>> cnvstat.plot_locus(table).get_xlabel()
        'chromosome 1, Mb'
    """
    table = table.with_columns(left=(pl.col("start") - 1) / 1e6, right=pl.col("end") / 1e6)
    region = table.filter(track="region").row(0, named=True)
    groups = table.filter(~pl.col("track").is_in(_ANNOTATION_TRACKS))
    width = region["right"] - region["left"]
    left = max(min([region["left"], *groups["left"].drop_nulls()]), region["left"] - width)
    right = min(max([region["right"], *groups["right"].drop_nulls()]), region["right"] + width)
    if "credible_set" in table:
        members = table.drop_nulls("credible_set")
        left, right = min([left, *members["left"]]), max([right, *members["right"]])
    left, right = left - 0.03 * (right - left), right + 0.03 * (right - left)
    stacks = groups.partition_by("track")
    heights = [min(_CALL_HEIGHT * len(stack), _MAX_STACK_HEIGHT) for stack in stacks]
    visible = table.filter(pl.col("left") < right, pl.col("right") > left)
    genes = _assign_gene_lanes(visible.filter(track="genes"), left, right)
    probabilities, bands = visible.filter(track="pip"), visible.filter(track="cytobands")
    bottom = sum(heights) + _HEADING_HEIGHT * len(stacks) + 0.1
    bottom += (_HEADING_HEIGHT + _PROBABILITY_HEIGHT + 0.05) * (len(probabilities) > 0)
    total = bottom + _LANE_HEIGHT * (max(genes["lane"], default=-1) + 1)
    total += _BAND_HEIGHT * (len(bands) > 0)

    ax, y = ensure_axes(ax, total + 0.75), 0.0
    ax.axvspan(region["left"], region["right"], color="#f1f1f1", linewidth=0)
    for stack, height in zip(stacks, heights, strict=True):
        name, carriers, sample_count = stack.select("track", "carriers", "people").row(0)
        heading = f"{name.capitalize()}: {carriers:,} of {sample_count:,} have a call here"
        ax.text(0.005, y + 0.7 * _HEADING_HEIGHT, heading, transform=ax.get_yaxis_transform())
        step = height / len(stack)
        rows = stack.with_columns(y=y + _HEADING_HEIGHT + step * (np.arange(len(stack)) + 0.5))
        for call_type, color in TYPE_COLORS.items():
            subset = rows.filter(type=call_type)
            ax.hlines(subset["y"], subset["left"], subset["right"], color, linewidth=55 * step)
        y += _HEADING_HEIGHT + height
    ax.set(xlim=(left, right), ylim=(total, 0), yticks=[])
    _draw_genes(ax, genes, visible.filter(track="exons"), bottom)
    _draw_cytobands(ax, bands, total - _BAND_HEIGHT)
    for call_type, color in TYPE_COLORS.items():
        ax.plot([], [], color=color, linewidth=3, label=TYPE_NAMES[call_type])
    if len(probabilities):
        _draw_probabilities(ax, probabilities, y)
    add_top_legend(ax)
    ax.spines["left"].set_visible(False)
    ax.set_xlabel(f"chromosome {format_label(region['chrom'])}, Mb")
    return ax


def _draw_probabilities(ax: Axes, loci: pl.DataFrame, top: float) -> None:
    heading = "Posterior inclusion probability"
    ax.text(0.005, top + 0.7 * _HEADING_HEIGHT, heading, transform=ax.get_yaxis_transform())
    baseline = top + _HEADING_HEIGHT + _PROBABILITY_HEIGHT
    ticks = [baseline - _PROBABILITY_HEIGHT * value for value in (0, 0.5, 1)]
    ax.set_yticks(ticks, ["0", "0.5", "1"], size=7)
    ax.hlines(ticks, *ax.get_xlim(), "#dddddd", linewidth=0.5)
    loci = loci.with_columns(y=baseline - _PROBABILITY_HEIGHT * pl.col("pip")).sort("credible_set")
    for (number,), rows in loci.group_by("credible_set", maintain_order=True):
        color = MID if number is None else _SET_COLORS[(number - 1) % len(_SET_COLORS)]
        label = None if number is None else f"credible set {number}"
        ax.hlines(rows["y"], rows["left"], rows["right"], color, linewidth=1.5)
        middles = (rows["left"] + rows["right"]) / 2
        ax.plot(middles, rows["y"], "o", color=color, markersize=4 if label else 2, label=label)


def _draw_genes(ax: Axes, genes: pl.DataFrame, exons: pl.DataFrame, top: float) -> None:
    """Draw a gene as a bar or, if it has exons, as a line with a box for each."""
    genes = genes.with_columns(y=top + _LANE_HEIGHT * pl.col("lane") + 0.04)
    widths = np.where(genes["gene"].is_in(exons["gene"].implode()), 0.8, 3)
    ax.hlines(genes["y"], genes["left"], genes["right"], DARK, linewidth=widths)
    boxes = exons.join(genes, on="gene", suffix="_gene", maintain_order="left")
    boxes = boxes.filter(pl.col("left").is_between("left_gene", "right_gene"))
    # Most exons are narrower than a pixel.
    ends = np.maximum(boxes["right"], boxes["left"] + 0.001 * np.ptp(ax.get_xlim()))
    ax.hlines(boxes["y"], boxes["left"], ends, DARK, linewidth=5)
    for middle, y, label in genes.select("middle", "y", "label").rows():
        if label:
            ax.text(middle, y + 0.05, label, ha="center", va="top", size=7, style="italic")


def _draw_cytobands(ax: Axes, bands: pl.DataFrame, top: float) -> None:
    left, right = ax.get_xlim()
    for index, band in enumerate(bands.to_dicts()):
        start, end = max(band["left"], left), min(band["right"], right)
        color = "#cccccc" if index % 2 else "#e4e4e4"
        ax.fill_between([start, end], top, top + _BAND_HEIGHT, color=color, linewidth=0)
        name = format_label(band["chrom"] + band["name"], 12)
        if end - start > 0.01 * len(name) * (right - left):
            ax.text(
                (start + end) / 2, top + _BAND_HEIGHT / 2, name, ha="center", va="center", size=7
            )


def _assign_gene_lanes(genes: pl.DataFrame, left: float, right: float) -> pl.DataFrame:
    """Assign each gene to the first lane where it fits, or else to an extra, unlabelled lane."""
    occupied: list[list[tuple[float, float]]] = [[] for _ in range(_LANE_COUNT)]
    rows = []
    for start, end, gene in genes.select("left", "right", "gene").rows():
        name = format_label(gene, 16)
        half_width = 0.0052 * (right - left) * (len(name) + 1)
        middle = min(
            max((max(start, left) + min(end, right)) / 2, left + half_width), right - half_width
        )
        low, high = min(start, middle - half_width), max(end, middle + half_width)
        available_lanes = (
            k for k, lane in enumerate(occupied) if all(high < a or b < low for a, b in lane)
        )
        if (lane := next(available_lanes, _LANE_COUNT)) < _LANE_COUNT:
            occupied[lane].append((low, high))
        rows.append((start, end, middle, lane, gene, name if lane < _LANE_COUNT else ""))
    schema = {
        "left": float,
        "right": float,
        "middle": float,
        "lane": int,
        "gene": str,
        "label": str,
    }
    return pl.DataFrame(rows, schema, orient="row")
