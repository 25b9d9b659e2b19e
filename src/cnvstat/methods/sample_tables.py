"""The sample-level tables of --write-carriers."""

import numpy as np
import polars as pl

from cnvstat.array_types import IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.known_loci import LocusCarriers
from cnvstat.events import collect_events
from cnvstat.methods.call_summaries import CARRIER_CODINGS, BurdenSummary
from cnvstat.methods.missing_genotypes import exclude_unreliable_sites

_EXCLUSION_SCHEMA = pl.Schema({"sample": str, "reason": str, "is_excluded": bool, "calls": int})


def list_signal_carriers(
    cohort: Cohort, signal_calls: list[IntArray], data: AnalysisData
) -> pl.DataFrame:
    """Return the tested samples' calls in each signal's strongest test. `cohort` is grouped."""
    indices = np.concatenate([np.zeros(0, np.int64), *signal_calls])
    numbers = np.repeat(np.arange(len(signal_calls)) + 1, list(map(len, signal_calls)))
    calls = cohort.expand_groups(cohort.calls[indices].with_columns(signal=numbers))
    calls = calls.filter(data.sample_mask[calls["person"].to_numpy()]).sort("signal", "person")
    return calls.select(
        "signal",
        cohort.samples["sample"].gather(calls["person"]),
        *("chrom", "start", "end", "change", "copies", "score", "probes"),
    )


def list_locus_carriers(carriers: LocusCarriers, data: AnalysisData) -> pl.DataFrame:
    """Return a row for each known locus, call type and tested carrier."""
    entries = carriers.matrix.tocoo()
    is_tested = data.sample_mask[entries.row]
    samples = data.source.samples["sample"].gather(entries.row[is_tested])
    return carriers.labels[entries.col[is_tested]].with_columns(samples)


def build_burden_table(data: AnalysisData) -> pl.DataFrame:
    """Return the number and total length of each tested sample's calls, by type."""
    with collect_events(defer=True):  # The test itself has reported these sites.
        data = exclude_unreliable_sites(data)
    table = data.cohort.samples.select("sample")
    for call_type in CARRIER_CODINGS:
        summary = BurdenSummary.from_cohort(data.cohort, call_type)
        prefix = "" if call_type == "all" else f"{call_type}_"
        table = table.with_columns(
            pl.Series(f"{prefix}calls", summary.call_counts).cast(pl.Int64),
            pl.Series(f"{prefix}total_kb", summary.total_kb),
        )
    return table


def list_exclusions(data: AnalysisData) -> pl.DataFrame:
    """Return a row for each sample and step that excluded the sample or some of its calls."""
    parts = [
        step.by_sample.select(
            "sample", pl.lit(step.reason).alias("reason"), is_excluded=pl.col("people") > 0
        ).with_columns(step.by_sample["calls"].cast(pl.Int64))
        for step in data.exclusions
        if step.by_sample is not None
    ]
    return pl.concat([_EXCLUSION_SCHEMA.to_frame(), *parts])
