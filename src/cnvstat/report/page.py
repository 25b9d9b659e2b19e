"""The parts of a report, and their rendering as one offline HTML file with its figures."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

import jinja2
import polars as pl
from matplotlib.axes import Axes

from cnvstat.report.bounds import UpperBound, mark_bounds
from cnvstat.report.plots.style import render_figure

MAX_ROWS = 500


@dataclass(frozen=True)
class ReportFigure:
    """A figure, which is also written to `figures/{name}.svg` and `.png`."""

    name: str
    ax: Axes
    caption: str


@dataclass(frozen=True)
class ReportTable:
    """A result table. The page displays its first `MAX_ROWS` rows and its non-empty columns."""

    title: str
    table: pl.DataFrame
    file: str
    is_open: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    figures: Sequence[ReportFigure] = ()
    tables: Sequence[ReportTable] = ()
    link: str | None = None


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    findings: list[str]
    sections: list[Section]
    methods: str
    references: list[str] = field(default_factory=list)


def render_report_files(report: Report, command: str | None) -> dict[str, str | bytes]:
    """Return report.html, and each figure as SVG and PNG."""
    files: dict[str, str | bytes] = {}
    images = {}
    for figure in (figure for section in report.sections for figure in section.figures):
        svg, png = render_figure(figure.ax)
        files |= {f"figures/{figure.name}.svg": svg, f"figures/{figure.name}.png": png}
        is_wide = figure.ax.figure.bbox.width > 5 * figure.ax.figure.dpi
        images[figure.name] = {"data": base64.b64encode(svg).decode(), "wide": is_wide}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cnvstat.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "truncate_table": _truncate_table,
        "format_cell": format_cell,
        "mark_bounds": mark_bounds,
    }
    html = environment.get_template("report.html").render(
        report=report, images=images, command=command, version=version("cnvstat")
    )
    return {"report.html": html, **files}


def format_cell(value: object) -> str:
    """Format `value` with three significant digits, or with thousands separators."""
    if value is None or value != value:
        return "NA"
    if isinstance(value, UpperBound):
        return "≤" + format_cell(float(value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) or (isinstance(value, float) and 1000 <= abs(value) < 1e12):
        return f"{value:,.0f}"
    if isinstance(value, float):
        return f"{value:.1e}" if 0 < abs(value) < 1e-3 else f"{value:.3g}"
    return text if len(text := str(value)) <= 200 else text[:199] + "…"


def _truncate_table(table: pl.DataFrame) -> pl.DataFrame:
    head = table.head(MAX_ROWS)
    return head.select(column for column in head if column.count() and column.name != "trait")
