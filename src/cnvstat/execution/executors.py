"""The interface between the runner and whatever performs its work, and the local executor."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Protocol

from cnvstat.execution.results import TraitResult
from cnvstat.execution.task import TraitTask, WorkItem
from cnvstat.parallel import get_cpu_count, parallel_map

# Yields each item with its result, in any order.
ItemRunner = Callable[[Sequence[WorkItem]], Iterator[tuple[WorkItem, TraitResult]]]


class Executor(Protocol):
    """Runs work items.

    Attributes:
        distributes_blocks: Whether one trait can use all workers only through its blocks.
    """

    distributes_blocks: ClassVar[bool]

    def open_runner(self, task: TraitTask) -> AbstractContextManager[ItemRunner]:
        """Make `task` available to the workers."""


@dataclass(frozen=True)
class ThreadExecutor:
    """Runs one item per thread. An item that would run alone uses all threads."""

    thread_count: int | None = None

    distributes_blocks: ClassVar[bool] = False

    def open_runner(self, task: TraitTask) -> AbstractContextManager[ItemRunner]:
        return nullcontext(partial(self._run_items, task))

    def _run_items(
        self, task: TraitTask, items: Sequence[WorkItem]
    ) -> Iterator[tuple[WorkItem, TraitResult]]:
        split = len(items) - (len(items) % (self.thread_count or get_cpu_count()) == 1)
        results = parallel_map(task.run_item, items[:split], self.thread_count, "Traits")
        yield from zip(items[:split], results, strict=True)
        yield from ((item, task.run_item(item, self.thread_count)) for item in items[split:])
