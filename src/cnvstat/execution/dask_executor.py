"""Execution of work items on a running Dask cluster."""

import logging
import pickle
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from cnvstat.errors import CnvstatError, InputError
from cnvstat.events import Failure, logger
from cnvstat.execution.executors import ItemRunner
from cnvstat.execution.results import TraitResult
from cnvstat.execution.task import TraitTask, WorkItem
from cnvstat.progress import track_progress
from cnvstat.version import __version__

CONNECT_TIMEOUT_SECONDS = 10
_POLL_SECONDS, _WORKER_CHECK_SECONDS = 0.02, 2


@dataclass(frozen=True)
class DaskExecutor:
    """Runs one item per Dask task. Dask reschedules the items of a worker that terminates."""

    address: str

    distributes_blocks: ClassVar[bool] = True

    @contextmanager
    def open_runner(self, task: TraitTask) -> Iterator[ItemRunner]:
        client = self._connect_client()
        with _suppress_client_tracebacks(), client, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            with self._convert_cluster_errors():
                client.run(_require_version, __version__)
            payload = pickle.dumps(replace(task, defer_events=True))
            # As a task's result, unlike scattered data, the cohort survives a worker's loss.
            remote_task = client.submit(_load_task, payload, __version__, pure=False)
            yield partial(self._run_items, client, remote_task)

    def _run_items(
        self, client: Any, remote_task: Any, items: Sequence[WorkItem]
    ) -> Iterator[tuple[WorkItem, TraitResult]]:
        with self._convert_cluster_errors():
            futures = {
                # A bound method keeps Dask from searching the item's tables for other tasks.
                client.submit(_RemoteCall(item, __version__).run, remote_task, pure=False): item
                for item in items
            }
            for future in track_progress(
                self._iter_completed(client, futures), "Tasks", len(items)
            ):
                yield futures[future], _get_result(future, futures[future].trait)
                future.release()

    def _iter_completed(self, client: Any, futures: Iterable[Any]) -> Iterator[Any]:
        """Yield `futures` as they finish. Say so whenever the cluster is left without a worker."""
        import distributed

        completed, had_workers = distributed.as_completed(futures, loop=client.loop), True
        next_check = time.monotonic()
        while not completed.is_empty():
            yield from completed.next_batch(block=False)
            if time.monotonic() >= next_check:
                has_workers = bool(client.nthreads())
                if had_workers and not has_workers:
                    logger.warning(f"Waiting for a worker to join the scheduler at {self.address}.")
                had_workers, next_check = has_workers, time.monotonic() + _WORKER_CHECK_SECONDS
            time.sleep(_POLL_SECONDS)

    def _connect_client(self) -> Any:
        try:
            import distributed
        except ImportError as error:
            raise InputError(
                "--scheduler requires Dask. Install cnvstat with its cluster extra."
            ) from error
        try:
            return distributed.Client(
                self.address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler responds at {self.address}. Check --scheduler."
            ) from error

    @contextmanager
    def _convert_cluster_errors(self) -> Iterator[None]:
        try:
            yield
        except CnvstatError:
            raise
        except Exception as error:
            raise CnvstatError(
                f"The cluster at {self.address} failed ({type(error).__name__}: {error}). Check "
                "that it is running and has cnvstat, then run the same command to resume."
            ) from error


def _get_result(future: Any, trait: str) -> TraitResult:
    import distributed

    try:
        result: TraitResult = future.result()
    except distributed.KilledWorker:
        reason = "Dask workers terminated repeatedly (KilledWorker). Increase their memory limit."
        return TraitResult(trait, {}, [], Failure(trait, reason, is_unexpected=True))
    return result


@contextmanager
def _suppress_client_tracebacks() -> Iterator[None]:
    """Dask's client logs each failure that it also raises, and the executor reports those."""
    client_logger = logging.getLogger("distributed.client")
    level = client_logger.level
    client_logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        client_logger.setLevel(level)


def _require_version(client_version: str) -> None:
    if client_version != __version__:
        raise InputError(f"A worker has cnvstat {__version__}. Install {client_version} there.")


def _load_task(payload: bytes, client_version: str) -> Any:
    _require_version(client_version)
    return pickle.loads(payload)


@dataclass(frozen=True)
class _RemoteCall:
    item: WorkItem
    client_version: str

    def run(self, task: TraitTask) -> TraitResult:
        # The worker may have joined after the run began.
        _require_version(self.client_version)
        # An arbitrary exception may not be picklable, and its failure already describes it.
        return replace(task.run_item(self.item), exception=None)
