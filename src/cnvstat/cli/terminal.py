"""Text and tables for the terminal."""

import io
import logging
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_MAX_CELL_LENGTH = 60


class TerminalHandler(logging.Handler):
    """Prints warnings to standard error, and lower levels to standard output."""

    def emit(self, record: logging.LogRecord) -> None:
        stream = sys.stderr if record.levelno >= logging.WARNING else sys.stdout
        print(sanitize_control_characters(record.getMessage()), file=stream)


def sanitize_control_characters(text: str) -> str:
    """Replace the characters with which users' text could control a terminal."""
    return "".join(c if c.isprintable() or c in "\t\n" else "?" for c in text)


def format_table(table: "pl.DataFrame", max_rows: int = 20) -> str:
    """Return the first `max_rows` rows as aligned plain text."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False)
    for name, dtype in table.schema.items():
        # `Text` prevents brackets in users' names from being read as markup.
        grid.add_column(Text(_format_cell(name)), justify="right" if dtype.is_numeric() else "left")
    for row in table.head(max_rows).iter_rows():
        grid.add_row(*(Text(_format_cell(value)) for value in row))
    buffer = io.StringIO()
    Console(file=buffer, width=10_000, color_system=None, force_jupyter=False).print(grid)
    lines = [line.rstrip() for line in buffer.getvalue().splitlines()]
    if len(table) > max_rows:
        lines.append(f"... and {len(table) - max_rows:,} more rows")
    return "\n".join(lines)


def _format_cell(value: object) -> str:
    if value is None or value != value:
        return "NA"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
    text = sanitize_control_characters(str(value))
    return text if len(text) <= _MAX_CELL_LENGTH else text[: _MAX_CELL_LENGTH - 3] + "..."
