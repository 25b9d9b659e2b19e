"""The messages of the .log file, which are also displayed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cnvstat.events import EventLog, collect_events, logger, record_note

_run_log: ContextVar[EventLog] = ContextVar("run_log")


@contextmanager
def collect_log() -> Iterator[EventLog]:
    """Collect the run's events. Their `messages` include those of `log_info`, in order."""
    previous_level = logger.level
    with collect_events() as events:
        token = _run_log.set(events)
        logger.setLevel(logging.INFO)
        try:
            yield events
        finally:
            logger.setLevel(previous_level)
            _run_log.reset(token)


def log_info(message: str) -> None:
    """Add a progress message to the log, without recording an event."""
    _run_log.get().messages[message] = None
    logger.info(message)


def log_warning(message: str) -> None:
    """Record `message` as a note, with PLINK's prefix."""
    record_note(f"Warning: {message}")
