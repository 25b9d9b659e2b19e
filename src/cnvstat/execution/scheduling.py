"""The division of a run into work items, and their resumption from checkpoints."""

from collections.abc import Sequence
from itertools import product

from cnvstat.events import record_note
from cnvstat.execution.checkpoints import CheckpointStore
from cnvstat.execution.executors import Executor, ItemRunner
from cnvstat.execution.results import TraitResult
from cnvstat.execution.task import TraitTask, WorkItem
from cnvstat.formatting import format_count
from cnvstat.methods.base import BlockedTest

# More traits occupy a cluster on their own, without preparing each trait once per block.
MAX_SPLIT_TRAITS = 10

_Key = tuple[str, int | None]


def run_traits(
    task: TraitTask, traits: Sequence[str], executor: Executor, checkpoints: CheckpointStore | None
) -> list[TraitResult]:
    """Return the results in the order of `traits`, reusing and saving checkpoints."""
    results = _load_results([(trait, None) for trait in traits], "trait", checkpoints)
    if pending := [trait for trait in traits if (trait, None) not in results]:
        block_count = 0
        is_split = executor.distributes_blocks and len(traits) <= MAX_SPLIT_TRAITS
        if is_split and task.spec.stratify is None and isinstance(task.test, BlockedTest):
            block_count = task.test.count_blocks(task.features)
        keys: list[_Key] = list(product(pending, range(block_count if block_count > 1 else 0)))
        # A block's counts are not masked yet, so --min-cell-count keeps them off the disk.
        block_store = checkpoints if task.min_cell_count is None else None
        blocks = _load_results(keys, "block", block_store)
        with executor.open_runner(task) as runner:
            items = [WorkItem(*key) for key in keys if key not in blocks]
            blocks |= _run_items(runner, items, block_store)
            items = []
            for trait in pending:
                finished = tuple(blocks[key] for key in keys if key[0] == trait)
                if failed := [block for block in finished if block.failure is not None]:
                    results[trait, None] = failed[0]
                else:
                    items.append(WorkItem(trait, finished_blocks=finished))
            results |= _run_items(runner, items, checkpoints)
    return [results[trait, None] for trait in traits]


def _load_results(
    keys: Sequence[_Key], noun: str, checkpoints: CheckpointStore | None
) -> dict[_Key, TraitResult]:
    if checkpoints is None:
        return {}
    results = {key: result for key in keys if (result := checkpoints.load_result(*key))}
    if results:
        finished = format_count(len(results), f"finished {noun}")
        record_note(f"Reusing {finished} from {checkpoints.directory}.")
    return results


def _run_items(
    runner: ItemRunner, items: Sequence[WorkItem], checkpoints: CheckpointStore | None
) -> dict[_Key, TraitResult]:
    results = {}
    for item, result in runner(items):
        if checkpoints is not None and result.failure is None:
            result = checkpoints.save_result(result, item.block_index)
            checkpoints.remove_blocks(item.trait, len(item.finished_blocks))
        results[item.trait, item.block_index] = result
    return results
