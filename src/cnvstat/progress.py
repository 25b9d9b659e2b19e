"""Progress bars on standard error."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

from cnvstat.events import logger

Item = TypeVar("Item")

# Progress bars are displayed while this logger is enabled for warnings.
progress_logger = logger.getChild("progress")


def track_progress(items: Iterable[Item], label: str, total: int) -> Iterable[Item]:
    """Yield `items`, with a progress bar if standard error is a terminal."""
    if total < 2 or not sys.stderr.isatty() or not progress_logger.isEnabledFor(logging.WARNING):
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, label, total, console=Console(stderr=True), transient=True)
