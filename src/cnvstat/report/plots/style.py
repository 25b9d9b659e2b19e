"""The common style of all plots, and their rendering to files."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Parameters = ParamSpec("Parameters")

# Red and blue of ColorBrewer's RdBu, and Okabe and Ito's orange, which are colour-blind safe.
LOSS, GAIN, CASE = "#ca0020", "#0571b0", "#e69f00"
DARK, MID, LIGHT = "#222222", "#777777", "#bbbbbb"
TYPE_COLORS = {"del": LOSS, "dup": GAIN}
TYPE_NAMES = {"all": "all calls", "del": "deletions", "dup": "duplications"}
FIGURE_WIDTH = 7.5


_RC_PARAMS: dict[Any, Any] = {
    # Dollar signs in names from input files must not be parsed as mathtext.
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "cnvstat",
}


def with_plot_style(plot: Callable[Parameters, Axes]) -> Callable[Parameters, Axes]:
    """Decorate `plot` to use the common style without changing the caller's rcParams."""

    @wraps(plot)
    def draw_with_style(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Axes:
        with mpl.rc_context(_RC_PARAMS):
            return plot(*args, **kwargs)

    return draw_with_style


def ensure_axes(ax: Axes | None, height: float, width: float = FIGURE_WIDTH) -> Axes:
    """Return `ax`, or if it is None the axes of a new figure of `width` by `height` inches."""
    return Figure((width, height), layout="constrained").subplots() if ax is None else ax


def add_top_legend(ax: Axes) -> None:
    if not ax.get_legend_handles_labels()[0]:
        return
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=6, borderaxespad=0, handletextpad=0.5)


def format_label(text: object, max_length: int = 40) -> str:
    """Truncate `text` to `max_length` characters, and replace unprintable characters."""
    displayed = "".join(c if c.isprintable() else "?" for c in str(text))
    return displayed if len(displayed) <= max_length else displayed[: max_length - 1] + "…"


def render_figure(ax: Axes) -> tuple[bytes, bytes]:
    """Return the axes' figure as SVG and as PNG."""
    figure = ax.get_figure(root=True)
    assert figure is not None
    svg, png = io.BytesIO(), io.BytesIO()
    with mpl.rc_context(_RC_PARAMS), warnings.catch_warnings():
        # The SVG stores the character as text, which the viewer renders with its fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(png, format="png", dpi=200, pil_kwargs={"compress_level": 3})
        # The PNG has fixed the layout. Recomputing it would double the time.
        figure.set_layout_engine("none")
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return svg.getvalue(), png.getvalue()
