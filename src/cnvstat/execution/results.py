"""The results of a run: its tables, and what it excluded, chose and failed to test."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from cnvstat.array_types import FloatArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.errors import CnvstatError
from cnvstat.events import Choice, Event, Exclusion, Failure, Note
from cnvstat.methods.base import Tables


class Results(dict[str, pl.DataFrame]):
    """A dictionary of tables, named like their files, with the record of the run.

    Each record has a `message`, and a `trait` that is None if it applies to all traits.

    Attributes:
        exclusions: The samples, calls and input records that each step excluded.
        choices: The settings that were derived from the data, each with a `name` and a `value`.
        failures: The traits without results, each with a `reason`.
        notes: All other messages.
        by_trait: The result of each trait, in order.
    """

    def __init__(
        self,
        tables: Mapping[str, pl.DataFrame],
        events: Iterable[Event] = (),
        by_trait: Sequence["TraitResult"] = (),
    ) -> None:
        super().__init__(tables)
        self.by_trait = by_trait
        distinct = list(dict.fromkeys(events))
        self.exclusions = [event for event in distinct if isinstance(event, Exclusion)]
        self.choices = [event for event in distinct if isinstance(event, Choice)]
        self.failures = [event for event in distinct if isinstance(event, Failure)]
        self.notes = [event for event in distinct if isinstance(event, Note)]


class TraitFailureError(CnvstatError):
    """An unexpected exception occurred in at least one trait. The other traits have finished.

    Attributes:
        results: The tables of the other traits, and the `failures`.
    """

    exit_status = 1

    def __init__(self, message: str, results: Results, detail: str = "") -> None:
        super().__init__(message, detail=detail)
        self.results = results

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.message, self.results, self.detail)


@dataclass(frozen=True)
class TraitResult:
    """One trait's tables and events. `failure` is set if it was not tested.

    Attributes:
        parts: The tables to write, encoded by the `ResultSink`.
        sketch: A short vector that preserves the trait's correlation with other traits.
    """

    trait: str
    tables: Tables
    events: list[Event]
    failure: Failure | None = None
    exception: Exception | None = None
    parts: Mapping[str, bytes] = field(default_factory=dict)
    sketch: FloatArray | None = None


def add_model_columns(tables: Tables, data: AnalysisData) -> Tables:
    """Add `transform` and `caution`, where the trait has them, to `study` and tables of tests."""
    values = {"transform": data.phenotype.transform, "caution": data.caution}
    values = {name: value for name, value in values.items() if value is not None}
    labelled = dict(tables)
    for name, table in tables.items():
        if values and ("p" in table or name == "study"):
            index = table.columns.index("p") if "p" in table else table.width
            labelled[name] = table.with_columns(
                pl.lit(value).alias(column) for column, value in values.items()
            ).select(*table.columns[:index], *values, *table.columns[index:])
    return labelled


def concat_results(results: Sequence[TraitResult]) -> Tables:
    """Stack the traits' tables."""
    parts: dict[str, list[pl.DataFrame]] = {}
    for result in results:
        trait = pl.lit(result.trait).alias("trait")
        for name, table in result.tables.items():
            # Only a run of several traits labels the tables that have no trait column.
            if len(results) > 1 and "trait" not in table:
                table = table.with_columns(trait).select("trait", *table.columns)
            parts.setdefault(name, []).append(table)
    # Trait types differ in their columns, and the widest table determines the order.
    return {
        name: pl.concat(
            [max(tables, key=lambda table: table.width).clear(), *tables], how="diagonal_relaxed"
        )
        for name, tables in parts.items()
    }
