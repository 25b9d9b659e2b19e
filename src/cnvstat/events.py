"""What a run reads, excludes and chooses, recorded as data.

Library code calls the `record_` functions. `collect_events` gathers the events for `Results` and
run.json. The logger `cnvstat` only displays them, so its level never changes what is recorded.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from cnvstat.formatting import format_count, format_option_names, join_with_and, mask_counts

if TYPE_CHECKING:
    import polars as pl

logger = logging.getLogger("cnvstat")


@dataclass(frozen=True)
class Note:
    """Information for the user. `trait` is None if it applies to the whole run."""

    message: str
    trait: str | None = None


@dataclass(frozen=True)
class Choice:
    """A setting that cnvstat derived from the data, such as the covariates."""

    name: str
    value: str | float | tuple[str, ...] | None
    message: str
    trait: str | None = None


@dataclass(frozen=True)
class Exclusion:
    """The samples, calls and input records that one step excluded.

    Attributes:
        reason: Completes the sentence "Excluded 3 calls: ...".
        sample_count: None if `--min-cell-count` masks it, as are the other counts.
        record_count: Input rows that never became calls, such as normal segments.
        by_sample: The columns sample, calls and people (0 or 1), from which the counts can be
            split by any trait. Only a cohort keeps it: recorded events contain no sample ID.
    """

    reason: str
    call_count: int | None = 0
    sample_count: int | None = 0
    record_count: int | None = 0
    by_sample: "pl.DataFrame | None" = field(default=None, repr=False, compare=False)
    trait: str | None = None

    @property
    def message(self) -> str:
        """The sentence to display, which is empty if nothing was excluded."""
        counts = {"sample": self.sample_count, "call": self.call_count, "record": self.record_count}
        parts = [
            f"a masked number of {noun}s" if count is None else format_count(count, noun)
            for noun, count in counts.items()
            if count != 0
        ]
        return f"Excluded {join_with_and(parts)}: {self.reason}." if parts else ""


@dataclass(frozen=True)
class Failure:
    """A trait that has no results.

    Attributes:
        is_unexpected: False if the trait's data do not permit the test. True for any other
            exception, such as `MemoryError`, which makes the whole run fail when it ends.
        detail: Sample IDs or values, which are displayed but never written to a file.
    """

    trait: str
    reason: str
    is_unexpected: bool = False
    detail: str = field(default="", repr=False, compare=False)

    @property
    def message(self) -> str:
        outcome = "failed" if self.is_unexpected else "was not tested"
        return f"The trait {self.trait} {outcome}: {self.reason}"


Event = Note | Choice | Exclusion | Failure
EventT = TypeVar("EventT", bound=Event)


@dataclass
class EventLog:
    """The distinct events and input files of a run, in order of occurrence."""

    parent: "EventLog | None" = None
    is_deferred: bool = False
    trait: str | None = None
    min_cell_count: int | None = None
    events: dict[Event, None] = field(default_factory=dict)
    input_paths: dict[Path, None] = field(default_factory=dict)
    messages: dict[str, None] = field(default_factory=dict)

    def get_events(self, event_type: type[EventT]) -> list[EventT]:
        """Return the events of one type."""
        return [event for event in self.events if isinstance(event, event_type)]

    def add_event(self, event: Event, is_displayed: bool = True) -> None:
        """Store `event`, and forward it to the parent log or display it once."""
        if event.trait is None and self.trait is not None:
            event = replace(event, trait=self.trait)
        event = mask_event(event, self.min_cell_count)
        is_new_message = event.message not in self.messages
        self.events[event] = None
        if event.message:
            self.messages[event.message] = None
        if self.is_deferred:
            return
        if self.parent is not None:
            self.parent.add_event(event, is_displayed)
        elif event.message and is_new_message and is_displayed:
            detail = event.detail if isinstance(event, Failure) else ""
            # Python displays warnings without any logging configuration.
            logger.warning(f"{format_option_names(event.message)} {detail}".rstrip())


def mask_event(event: Event, min_cell_count: int | None) -> Event:
    """Return `event` without its counts under `min_cell_count`."""
    if min_cell_count is None:
        return event
    if isinstance(event, Failure):
        return replace(event, reason=mask_counts(event.reason, min_cell_count))
    if not isinstance(event, Exclusion):
        return replace(event, message=mask_counts(event.message, min_cell_count))
    calls, samples, records = (
        None if count and count < min_cell_count else count
        for count in (event.call_count, event.sample_count, event.record_count)
    )
    # The calls of a few samples describe those samples.
    calls = None if calls and samples is None else calls
    return replace(event, call_count=calls, sample_count=samples, record_count=records)


_active_log: ContextVar[EventLog | None] = ContextVar("active_log", default=None)


@contextmanager
def collect_events(
    *, defer: bool = False, trait: str | None = None, min_cell_count: int | None = None
) -> Iterator[EventLog]:
    """Collect the events recorded in this context.

    Args:
        defer: Neither display the events nor forward them to an enclosing log. The caller passes
            them to `record_event` later, so that concurrent traits report in a fixed order.
        trait: The trait to which the events apply.
        min_cell_count: Mask the counts under this number.
    """
    log = EventLog(_active_log.get(), defer, trait, min_cell_count)
    token = _active_log.set(log)
    try:
        yield log
    finally:
        _active_log.reset(token)


def record_event(event: Event, *, is_displayed: bool = True) -> None:
    """Add `event` to the active log, or only display it if there is none."""
    (_active_log.get() or EventLog()).add_event(event, is_displayed)


def record_note(message: str) -> None:
    """Record information that is not an exclusion or a choice."""
    record_event(Note(message))


def record_choice(name: str, value: str | float | tuple[str, ...] | None, message: str) -> None:
    """Record that the setting `name` was given `value`, as `message` explains."""
    record_event(Choice(name, value, message))


def record_exclusion(exclusion: Exclusion) -> Exclusion:
    """Record `exclusion` without its sample IDs, and return it unchanged."""
    record_event(replace(exclusion, by_sample=None))
    return exclusion


def record_input(path: Path) -> None:
    """Record that the file at `path` was read."""
    log = _active_log.get()
    while log is not None:
        log.input_paths[path] = None
        log = log.parent
