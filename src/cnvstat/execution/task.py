"""The units of work that a thread or a remote worker performs."""

from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.model_spec import ModelSpec
from cnvstat.data.preparation import prepare_analysis
from cnvstat.errors import InputError
from cnvstat.events import Failure, collect_events, record_event
from cnvstat.execution.masking import mask_small_counts
from cnvstat.execution.results import TraitResult, add_model_columns
from cnvstat.execution.sinks import ResultSink
from cnvstat.execution.strata import run_stratified_test
from cnvstat.execution.study_wide import sketch_trait
from cnvstat.formatting import mask_counts
from cnvstat.methods.base import AssociationTest, BlockedTest, Tables
from cnvstat.methods.missing_genotypes import exclude_unreliable_sites
from cnvstat.methods.sample_tables import list_exclusions


@dataclass(frozen=True)
class WorkItem:
    """A trait, or one block of the genome for a trait.

    Attributes:
        finished_blocks: The results of all the trait's blocks, if they only need to be combined.
    """

    trait: str
    block_index: int | None = None
    finished_blocks: tuple[TraitResult, ...] = ()


@dataclass(frozen=True)
class TraitTask:
    """Everything that is needed to run a `WorkItem`.

    Attributes:
        is_one_of_many: Whether the run has several traits.
        defer_events: Whether events are only returned, and not also displayed as they occur.
        min_cell_count: The number under which counts are masked.
        write_carriers: Whether the sample-level tables are added.
    """

    cohort: Cohort
    test: AssociationTest[Any]
    features: Any
    spec: ModelSpec
    sink: ResultSink
    is_one_of_many: bool
    defer_events: bool
    min_cell_count: int | None = None
    write_carriers: bool = False

    def run_item(self, item: WorkItem, thread_count: int | None = 1) -> TraitResult:
        """Run `item`. An exception is returned as a failure, so that other traits continue."""
        trait, minimum = item.trait, self.min_cell_count
        with collect_events(defer=self.defer_events, trait=trait, min_cell_count=minimum) as log:
            try:
                data = prepare_analysis(self.cohort, trait, self.spec)
                run_test = partial(self._test_item, item, thread_count=thread_count)
                if item.block_index is not None:
                    return TraitResult(trait, run_test(data), list(log.events))
                if (column := self.spec.stratify) is None:
                    tables = self._finish_tables(run_test(data), data)
                else:
                    tables = run_stratified_test(
                        data, column, run_test, self._finish_tables, minimum
                    )
                if self.write_carriers:
                    tables |= self.test.build_sample_tables(self.features, data)
                    tables["excluded"] = list_exclusions(data)
                tables, parts = self.sink.consume_tables(tables)
                sketch = sketch_trait(data) if self.is_one_of_many else None
            except InputError as error:
                reason = error.message if minimum is None else mask_counts(error.message, minimum)
                failure = Failure(trait, reason, detail=error.detail)
                return TraitResult(trait, {}, list(log.events), failure)
            except Exception as error:
                # The text of a library's exception may quote the data.
                reason = f"{type(error).__name__}."
                failure = Failure(trait, reason, is_unexpected=True, detail=str(error))
                return TraitResult(trait, {}, list(log.events), failure, error)
        return TraitResult(trait, tables, list(log.events), parts=parts, sketch=sketch)

    def _finish_tables(self, tables: Tables, data: AnalysisData) -> Tables:
        tables, minimum = add_model_columns(tables, data), self.min_cell_count
        return tables if minimum is None else mask_small_counts(tables, data.phenotype, minimum)

    def _test_item(self, item: WorkItem, data: AnalysisData, thread_count: int | None) -> Tables:
        blocked_test = cast(BlockedTest[Any], self.test)
        if item.block_index is not None:
            return blocked_test.test_block(self.features, item.block_index, data, thread_count)
        if item.finished_blocks:
            for event in (event for block in item.finished_blocks for event in block.events):
                record_event(event)
            blocks = [block.tables for block in item.finished_blocks]
            return blocked_test.combine_blocks(self.features, blocks, data, thread_count)
        if not self.test.handles_no_calls:
            data = exclude_unreliable_sites(data)
        # Sites that are unreliable for this trait alone invalidate the shared features.
        is_shared = data.source is self.cohort
        features = self.features if is_shared else self.test.build_features(data.source)
        return self.test.test_trait(features, data, thread_count)
