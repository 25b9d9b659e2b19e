"""Markdown tables and figures for the docs."""

from io import BytesIO
from pathlib import Path

FIGURE_DIRECTORY = Path(__file__).parent.parent / "docs" / "figures"


def print_table(rows):
    """Print dictionaries with the same keys as a Markdown table."""
    rows = list(rows)
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print(*(f"| {' | '.join(map(str, cells))} |" for cells in lines), "", sep="\n", flush=True)


def make_panels(count, columns):
    """Return a figure and `count` axes."""
    from matplotlib.figure import Figure

    rows = -(-count // columns)
    figure = Figure(figsize=(2.4 * columns, 2.1 * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False).ravel()
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def save_figure(figure, name, smoke):
    """Write `figure` to docs/figures/`name`. A smoke run renders it in memory instead."""
    figure.savefig(BytesIO() if smoke else FIGURE_DIRECTORY / name, dpi=90)


def plot_power(curves, effect_label, columns):
    """Return a figure with one panel per scenario from {scenario: {effect: {test: power}}}."""
    figure, axes = make_panels(len(curves), columns)
    lines = {}
    for ax, (scenario, points) in zip(axes, curves.items(), strict=True):
        for test in next(iter(points.values())):
            style = lines[test].get_color() if test in lines else f"C{len(lines)}"
            power = [point[test] for point in points.values()]
            (lines[test],) = ax.plot(list(points), power, ".-", color=style)
        ax.set(ylim=(0, 1.03), xlabel=effect_label, ylabel="power")
        ax.set_title(scenario, fontsize=9)
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines), fontsize=9)
    return figure
