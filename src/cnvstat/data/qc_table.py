"""The quality-control table: what each step excluded, and call rates by batch."""

import numpy as np
import polars as pl

from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import find_column, get_batch_labels
from cnvstat.data.phenotypes import Phenotype

_SCHEMA = dict.fromkeys(["section", "name"], str) | dict.fromkeys(
    ["people", "cases", "controls", "calls", "case_calls", "control_calls", "records"], int
)


def build_qc_table(cohort: Cohort, phenotype: Phenotype | None) -> pl.DataFrame:
    """Return a row for each exclusion, for what is kept, and for each batch of what is kept.

    `section` is "removed", "kept" or "batch". The counts by status are null unless `phenotype`
    has those groups.
    """
    sheet = cohort.all_samples
    groups = {} if phenotype is None else phenotype.encode_samples(sheet).groups
    membership = sheet.select("sample", **groups)

    def build_row(section: str, name: str, by_sample: pl.DataFrame) -> dict[str, object]:
        by_sample = by_sample.join(membership, on="sample", how="left")
        row = {"section": section, "name": name} | _sum_counts(by_sample, "people", "calls")
        for group in groups:
            row |= _sum_counts(by_sample.filter(group), f"{group}s", f"{group}_calls")
        return row

    rows = [
        build_row("removed", exclusion.reason, exclusion.by_sample)
        if exclusion.by_sample is not None
        else {
            "section": "removed",
            "name": exclusion.reason,
            "people": exclusion.sample_count,
            "calls": exclusion.call_count,
            "records": exclusion.record_count or None,
        }
        for exclusion in cohort.exclusions
    ]
    remaining = cohort.samples.select("sample", calls=cohort.call_counts, people=1)
    rows.append(build_row("kept", "everyone", remaining))
    if find_column(cohort.samples, "batch"):
        by_batch = remaining.with_columns(batch=get_batch_labels(cohort.samples)).sort("batch")
        batches = by_batch.group_by("batch", maintain_order=True)
        rows += [build_row("batch", batch, by_sample) for (batch,), by_sample in batches]
    return pl.from_dicts(rows, _SCHEMA).with_columns(
        calls_per_person=_compute_rate("calls", "people"),
        calls_per_case=_compute_rate("case_calls", "cases"),
        calls_per_control=_compute_rate("control_calls", "controls"),
    )


def count_calls_by_chromosome(cohort: Cohort) -> pl.DataFrame:
    """Count the losses, gains and carriers on each chromosome."""
    cohort, weight = cohort.grouped, pl.col("weight").cast(pl.UInt32)
    calls = cohort.calls.with_columns(weight=cohort.call_weights)
    table = calls.group_by("chrom", maintain_order=True).agg(
        losses=weight.filter(pl.col("change") < 0).sum(),
        gains=weight.filter(pl.col("change") > 0).sum(),
        carriers="person",
    )

    def count_carriers(members: pl.Series) -> int:
        counts = cohort.sets.sum_by_sample(members.to_numpy(), np.ones(len(members)))
        return int(np.count_nonzero(counts))

    return table.with_columns(
        carriers=pl.Series(map(count_carriers, table["carriers"]), dtype=pl.UInt32)
    )


def _sum_counts(table: pl.DataFrame, sample_column: str, call_column: str) -> dict[str, object]:
    return {sample_column: table["people"].sum(), call_column: table["calls"].sum()}


def _compute_rate(call_column: str, sample_column: str) -> pl.Expr:
    is_defined = (pl.col("section") != "removed") & (pl.col(sample_column) > 0)
    return pl.when(is_defined).then(pl.col(call_column) / pl.col(sample_column))
