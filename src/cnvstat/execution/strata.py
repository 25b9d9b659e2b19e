"""`--stratify`: one trait's tests in each stratum, and the test of their heterogeneity."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.automatic_covariates import MIN_CASES_PER_COEFFICIENT
from cnvstat.data.modifiers import Interaction, Strata, build_indicators
from cnvstat.data.preparation import prepare_analysis
from cnvstat.errors import InputError
from cnvstat.events import (
    Choice,
    Event,
    Exclusion,
    Note,
    collect_events,
    record_choice,
    record_event,
    record_note,
)
from cnvstat.execution.results import TraitResult, concat_results
from cnvstat.formatting import mask_counts
from cnvstat.methods.base import Tables

RunTest = Callable[[AnalysisData], Tables]

# Above this size of the design matrix, the strata share the covariates' coefficients.
_MAX_DESIGN_VALUES = 40_000_000


def run_stratified_test(
    data: AnalysisData,
    column: str,
    run_test: RunTest,
    finish_tables: Callable[[Tables, AnalysisData], Tables],
    min_cell_count: int | None,
) -> Tables:
    """Return the tables of all strata. One that cannot be tested has a row with a `note`.

    Args:
        data: The analysis of all strata together.
        finish_tables: Labels and masks the tables of one stratum.

    Raises:
        InputError: If no stratum can be tested.
    """
    strata, trait = Strata.from_column(data.source.samples, column), data.phenotype.name
    parts: dict[str, Tables] = {}
    failures: dict[str, str] = {}
    events: list[Event] = []
    for code, label in enumerate(strata.labels):
        with collect_events(defer=True) as log:
            try:
                stratum = prepare_analysis(data.source, trait, data.spec, strata.codes == code)
                parts[label] = finish_tables(run_test(stratum), stratum)
            except InputError as error:
                failures[label] = mask_counts(error.message, min_cell_count or 1)
                record_note(f"Not tested: {error.message}")
        events += log.events
        for event in log.events:
            if not event.message.startswith(f"Covariates: {column} is constant"):
                record_event(_label_event(event, label))
    if not parts:
        label, reason = next(iter(failures.items()))
        raise InputError(f"No stratum of {column} could be tested. In {label}: {reason}")
    _record_test_count(events)
    tables = _stack_strata(parts, trait)
    # These tables test one effect per row.
    names = [name for name, table in tables.items() if "information" in table]
    if names and len(parts) > 1:
        is_tested = np.isin(strata.codes, [strata.labels.index(label) for label in parts])
        joint = _adjust_for_strata(data.select_samples(is_tested[data.sample_indices]), strata)
        spec = replace(data.spec, interaction=Interaction(column, is_categorical=True))
        with collect_events(defer=True):
            joint_tables = run_test(replace(joint, spec=spec))
        tables |= {name: _add_heterogeneity(tables[name], joint_tables[name]) for name in names}
    else:
        record_note("There is no p_heterogeneity: it requires effect estimates in two strata.")
    rows = [{"trait": trait, "stratum": label, "note": note} for label, note in failures.items()]
    if rows:
        name = next(iter(tables))
        tables[name] = pl.concat([tables[name], pl.DataFrame(rows)], how="diagonal_relaxed")
    return tables


def _label_event(event: Event, label: str) -> Event:
    if isinstance(event, Exclusion):
        return replace(event, reason=f"{event.reason}, in stratum {label}")
    if isinstance(event, Choice):
        event = replace(event, name=f"{event.name}[{label}]")
    if isinstance(event, Note | Choice):
        return replace(event, message=f"Stratum {label}: {event.message}")
    return event


def _record_test_count(events: list[Event]) -> None:
    """Record a scan's number of tests in all strata, which the study-wide threshold uses."""
    counts = [e.value for e in events if isinstance(e, Choice) and e.name == "distinct_tests"]
    if total := sum(cast(list[int], counts)):
        message = f"Scan: {total:,} distinct tests in all strata; p_fwer and q are within each."
        record_choice("distinct_tests", total, message)


def _stack_strata(parts: dict[str, Tables], trait: str) -> Tables:
    """Add `stratum` after `trait`, and number the signals consecutively across the strata."""
    results, signal_count = [], 0
    for label, tables in parts.items():
        labelled, offset = {}, signal_count
        for name, table in tables.items():
            if "signal" in table:
                table = table.with_columns(pl.col("signal") + offset)
                signal_count = max([signal_count, *table["signal"].drop_nulls().top_k(1)])
            labels = pl.lit(trait).alias("trait"), pl.lit(label).alias("stratum")
            labelled[name] = table.with_columns(labels).select(
                "trait", "stratum", pl.exclude("trait", "stratum")
            )
        results.append(TraitResult(trait, labelled, []))
    return concat_results(results)


def _add_heterogeneity(table: pl.DataFrame, joint: pl.DataFrame) -> pl.DataFrame:
    """Add each test's interaction with the strata in their `joint` analysis to all its rows."""
    # The columns before `n` are a test's labels, and summaries that differ between the strata.
    leading = joint.select(joint.columns[: joint.columns.index("n")]).schema
    keys = [key for key, dtype in leading.items() if not dtype.is_numeric()]
    keys += [key for key in ("start", "end") if key in leading]
    p = pl.col("p_interaction")
    # Unnamed sites at one position have the same labels, and cannot be matched.
    tests = joint.group_by(keys).agg(p_heterogeneity=pl.when(p.n_unique() == 1).then(p.first()))
    columns, index = table.columns, table.columns.index("p")
    table = table.join(tests, on=keys, how="left", nulls_equal=True, maintain_order="left")
    # With the other strata's counts, the p-value would identify those that are masked.
    is_masked = pl.col("carriers").is_null().any().over(keys)
    table = table.with_columns(pl.when(~is_masked).then("p_heterogeneity"))
    return table.select(*columns[:index], "p_heterogeneity", *columns[index:])


def _adjust_for_strata(data: AnalysisData, strata: Strata) -> AnalysisData:
    """Give each stratum its own intercept and, if the data permit it, its own coefficients."""
    indicators = build_indicators(strata.codes[data.sample_indices])
    column_count = len(indicators) * data.covariates.shape[1]
    parts = [data.covariates]
    if (
        column_count * data.sample_count <= _MAX_DESIGN_VALUES
        and column_count * MIN_CASES_PER_COEFFICIENT <= data.phenotype.effective_size
    ):
        parts += [data.covariates * indicator[:, None] for indicator in indicators[1:]]
    else:
        record_note("For p_heterogeneity, the covariates have the same effects in all strata.")
    return replace(data, covariates=np.column_stack([*indicators[1:], *parts]))
