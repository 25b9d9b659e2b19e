"""Parallel execution of independent tasks on threads."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from threadpoolctl import threadpool_limits

from cnvstat.errors import InputError
from cnvstat.progress import track_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER_PREFIX = "cnvstat-worker"


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], thread_count: int | None, label: str
) -> Iterator[Result]:
    """Apply `function` to `items` on a thread pool, and yield the results in input order.

    A call from a worker thread runs serially. Workers inherit the caller's context variables.

    Args:
        thread_count: Number of workers; None uses all available CPUs.
        label: Caption of the progress bar.

    Raises:
        InputError: If `thread_count` < 1.
    """
    if thread_count is not None and thread_count < 1:
        raise InputError(f"--threads is {thread_count}. Specify 1 or more.")
    if len(items) < 2 or threading.current_thread().name.startswith(_WORKER_PREFIX):
        yield from map(function, items)
        return
    context = copy_context()
    pool = ThreadPoolExecutor(thread_count or get_cpu_count(), _WORKER_PREFIX)
    try:
        with threadpool_limits(1):
            results = pool.map(lambda item: context.copy().run(function, item), items)
            yield from track_progress(results, label, len(items))
    finally:
        # After Ctrl-C or an exception, the results of running tasks are not needed.
        pool.shutdown(wait=False, cancel_futures=True)


def get_cpu_count() -> int:
    """Return the number of CPUs that this process may use."""
    # A batch scheduler grants fewer CPUs than the machine has.
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
