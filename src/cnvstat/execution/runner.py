"""The one runner: an association test applied to any number of traits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from cnvstat.data.cohort import Cohort
from cnvstat.data.model_spec import ModelSpec
from cnvstat.errors import InputError
from cnvstat.events import collect_events, mask_event, record_event, record_note
from cnvstat.execution.checkpoints import CheckpointStore
from cnvstat.execution.executors import Executor
from cnvstat.execution.results import Results, TraitFailureError, TraitResult, concat_results
from cnvstat.execution.scheduling import run_traits
from cnvstat.execution.sinks import MAX_DETAILED_TRAITS, ResultSink
from cnvstat.execution.study_wide import build_trait_table
from cnvstat.execution.task import TraitTask
from cnvstat.formatting import format_count, format_values
from cnvstat.methods.base import AssociationTest


def run_tests(
    cohort: Cohort,
    test: AssociationTest[Any],
    traits: Sequence[str],
    spec: ModelSpec,
    *,
    executor: Executor,
    sink: ResultSink,
    checkpoints: CheckpointStore | None = None,
    min_cell_count: int | None = None,
    write_carriers: bool = False,
) -> Results:
    """Build the features of `test` once, test each of the columns `traits`, and stack the tables.

    Raises:
        InputError: If no trait can be tested.
        TraitFailureError: If a trait raised an unexpected exception, after all have finished.
    """
    with collect_events(min_cell_count=min_cell_count) as log:
        features = test.build_features(cohort)
        has_many = len(traits) > 1
        task = TraitTask(
            cohort, test, features, spec, sink, has_many, has_many, min_cell_count, write_carriers
        )
        results = run_traits(task, traits, executor, checkpoints)
        failures = [result.failure for result in results if result.failure is not None]
        unexpected = [failure for failure in failures if failure.is_unexpected]
        if len(failures) == len(traits) and not unexpected:
            prefix = f"No trait could be tested. {traits[0]}: " if len(traits) > 1 else ""
            raise InputError(prefix + failures[0].reason, detail=failures[0].detail)
        _record_trait_events(results)
        results = _add_failure_rows(results, sink)
        tables = concat_results(results)
        if len(traits) - len(failures) > 1:
            tables["traits"] = build_trait_table(results)
    history = [
        mask_event(replace(step, by_sample=None), min_cell_count) for step in cohort.exclusions
    ]
    combined = Results(tables, [*history, *log.events], results)
    if unexpected:
        names = format_values(failure.trait for failure in unexpected)
        message = (
            f"{format_count(len(unexpected), 'trait')} failed ({names}): {unexpected[0].reason}"
        )
        cause = next((result.exception for result in results if result.exception), None)
        raise TraitFailureError(message, combined, unexpected[0].detail) from cause
    return combined


def _record_trait_events(results: Sequence[TraitResult]) -> None:
    """Record all events, but display only failures and the events of the first traits."""
    for index, result in enumerate(results):
        for event in result.events:
            record_event(event, is_displayed=index < MAX_DETAILED_TRAITS)
        if result.failure is not None:
            record_event(result.failure)
    if (hidden_count := len(results) - MAX_DETAILED_TRAITS) > 0:
        traits = format_count(hidden_count, "further trait")
        record_note(f"The exclusions and choices of {traits} are recorded, but not displayed.")


def _add_failure_rows(results: list[TraitResult], sink: ResultSink) -> list[TraitResult]:
    """Give each failed trait one row, with a `note`, in the other traits' first table."""
    name = next((name for result in results for name in result.tables), None)
    completed = []
    for result in results:
        if result.failure is not None and name is not None:
            row = pl.DataFrame({"trait": result.trait, "note": result.failure.reason})
            tables, parts = sink.consume_tables({name: row})
            result = replace(result, tables=tables, parts=parts)
        completed.append(result)
    return completed
