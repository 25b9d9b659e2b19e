"""The tables that describe a cohort, so that a report needs no sample-level data."""

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import find_column, get_batch_labels
from cnvstat.data.genotype_columns import GenotypeColumns
from cnvstat.genome.genes import Genes
from cnvstat.methods.finemap.windows import select_signal_loci
from cnvstat.methods.locus_tracks import TRACK_SCHEMA, build_locus_tracks

MAX_PLOTTED_SIGNALS = 6
_QUARTILES = {"lower_quartile_kb": 0.25, "median_kb": 0.5, "upper_quartile_kb": 0.75}


def build_call_profile(data: AnalysisData) -> pl.DataFrame:
    """Return the call rate and the quartiles of call size, by batch and outcome group."""
    cohort, groups = data.cohort, data.phenotype.groups
    names = pl.Series([*(data.phenotype.display_groups if groups else ()), "everyone"])
    group_indices = np.argmax([*groups.values(), np.ones(data.sample_count, dtype=bool)], axis=0)
    has_batch = find_column(cohort.samples, "batch") is not None
    samples = pl.DataFrame({"calls": cohort.call_counts}).with_columns(
        batch=get_batch_labels(cohort.samples) if has_batch else pl.lit("all"),
        status=names.gather(group_indices),
    )
    rates = samples.group_by("batch", "status").agg(
        people=pl.len(),
        calls_per_person=pl.sum("calls") / pl.len(),
        calls_per_person_se=(pl.var("calls") / pl.len()).sqrt().round(6),
    )
    keys = rates.select("batch", "status").with_row_index("label")
    labels = samples.join(keys, on=["batch", "status"], maintain_order="left")["label"]
    sizes = _compute_size_quartiles(cohort.grouped, labels.to_numpy().astype(np.int64))
    table = rates.with_row_index("label").join(sizes, on="label", how="left")
    return table.drop("label").sort("batch", "status")


def _compute_size_quartiles(cohort: Cohort, labels: IntArray) -> pl.DataFrame:
    """Return the linearly interpolated quartiles of call size in the samples with each label."""
    lengths, columns = np.unique(cohort.intervals.length, return_inverse=True)
    terms = cohort.members, columns, np.ones(columns.size)
    by_length = GenotypeColumns.from_terms(cohort.sets, *terms, lengths.size, is_summed=True)
    indicators = sparse.csc_array((np.ones(labels.size), labels, np.arange(labels.size + 1)))
    blocks = by_length.map_blocks(lambda _, matrix: indicators @ matrix, 1)
    counts = sparse.hstack(list(blocks), format="csr").sorted_indices()
    kb, totals = lengths[counts.indices] / 1000, np.append(0, np.cumsum(counts.data))
    rows = np.flatnonzero(np.diff(counts.indptr))
    first, last = totals[counts.indptr[rows]], totals[counts.indptr[rows + 1]] - 1
    table = {"label": rows.astype(np.uint32)}
    for name, fraction in _QUARTILES.items():
        rank = first + fraction * (last - first)
        low, high = (kb[totals.searchsorted(f(rank), "right") - 1] for f in (np.floor, np.ceil))
        table[name] = low + rank % 1 * (high - low)
    return pl.DataFrame(table)


def build_signal_tracks(
    data: AnalysisData, signals: pl.DataFrame, genes: Genes | None, finemap: pl.DataFrame
) -> pl.DataFrame:
    """Return the calls, inclusion probabilities and genes at the strongest signals."""
    tables = [TRACK_SCHEMA.to_frame().with_columns(signal=pl.lit(0, pl.Int64))]
    for signal in signals.drop_nulls("chrom").head(MAX_PLOTTED_SIGNALS).iter_slices(1):
        loci = select_signal_loci(finemap, signal.row(0, named=True))
        tracks = build_locus_tracks(data.cohort, signal, genes, data.phenotype, loci)
        tables.append(tracks.with_columns(signal=pl.lit(signal["signal"][0], pl.Int64)))
    return pl.concat(tables).select("signal", *TRACK_SCHEMA.names())
