"""Grouping of a scan's significant tests into signals."""

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.genotype_columns import GenotypeColumns
from cnvstat.data.genotypes import encode_calls
from cnvstat.data.matrices import build_incidence_matrix
from cnvstat.methods.scan.features import ScanFeatures, get_coding, select_model_pairs
from cnvstat.methods.scan.labels import LOCUS_INDEX
from cnvstat.methods.tables import get_floats
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

# Two sites have no call in common, so they are compared by the correlation of their carriers.
_MIN_SITE_CORRELATION = 0.7


def assign_signals(features: ScanFeatures, tests: pl.DataFrame) -> pl.Series:
    """Return each test's signal number, 1 for the strongest; null if it is not significant.

    The strongest unassigned hit leads a signal. Another hit joins it if they have in common half
    the calls of whichever has fewer, or if both are sites on one chromosome with similar carriers.
    """
    rows = np.flatnonzero(get_floats(tests, "p_fwer") <= SIGNIFICANCE_LEVEL)
    numbers = pl.repeat(None, len(tests), dtype=pl.Int64, eager=True)
    if not rows.size:
        return numbers
    rows = rows[np.lexsort([get_floats(tests[rows], name) for name in ("p_asymptotic", "p")])]
    hits, cohort = tests[rows], features.cohort
    calls = _build_call_matrix(features, hits)
    is_site, chromosomes = (
        (hits["unit"] == "site").to_numpy(),
        hits["chrom"].rank("dense").to_numpy(),
    )
    entries = sparse.coo_array(calls * is_site)
    shape = len(cohort.samples), rows.size
    mask = entries.data != 0
    terms = cohort.members[entries.row[mask]], entries.col[mask], entries.data[mask]
    carriers = GenotypeColumns.from_terms(cohort.sets, *terms, rows.size).build_matrix()
    by_call = sparse.csr_array(calls * cohort.call_weights[:, None])
    call_counts, by_sample = by_call.sum(axis=0), carriers.tocsr()
    frequencies = np.diff(carriers.indptr) / shape[0]
    deviations = np.sqrt(frequencies * (1 - frequencies))

    signals, signal_count = np.zeros(rows.size, dtype=np.int64), 0
    for lead in range(rows.size):
        if signals[lead]:
            continue
        common_counts = _sum_common_rows(calls, by_call, lead)
        is_member = 2 * common_counts >= np.maximum(np.minimum(call_counts, call_counts[lead]), 1)
        if is_site[lead]:
            joint = _sum_common_rows(carriers, by_sample, lead) / shape[0]
            covariance = np.abs(joint - frequencies * frequencies[lead])
            is_similar = covariance > _MIN_SITE_CORRELATION * deviations * deviations[lead] + 1e-12
            is_member |= is_similar & (chromosomes == chromosomes[lead])
        signal_count += 1
        is_member[lead] = True
        signals[(signals == 0) & is_member] = signal_count
    return numbers.scatter(rows, signals)


def list_lead_calls(features: ScanFeatures, tests: pl.DataFrame) -> list[IntArray]:
    """Return the call indices of each signal's strongest test, in the order of the signals."""
    leads = tests.drop_nulls("signal").sort("signal", "p", "p_asymptotic", maintain_order=True)
    if leads.is_empty():
        return []
    calls = _build_call_matrix(features, leads.filter(pl.col("signal").is_first_distinct()))
    return np.split(calls.indices.astype(np.int64), calls.indptr[1:-1])


def _build_call_matrix(features: ScanFeatures, hits: pl.DataFrame) -> sparse.csc_array:
    """Return 1 where a call (row) enters the regressor of a hit (column)."""
    call_indices, hit_indices = [], []
    for (unit, model), group in hits.with_row_index().group_by("unit", "model"):
        loci = features.units[unit]
        loci = loci.select_pairs(np.isin(loci.locus_indices, group[LOCUS_INDEX].to_numpy()))
        loci = select_model_pairs(loci, model, features.rare_mask)
        loci = loci.select_pairs(
            encode_calls(features.cohort, get_coding(model))[loci.call_indices] != 0
        )
        hit_of_locus = np.zeros(len(loci), dtype=np.int64)
        hit_of_locus[group[LOCUS_INDEX].to_numpy()] = group["index"].to_numpy()
        call_indices.append(loci.call_indices)
        hit_indices.append(hit_of_locus[loci.locus_indices])
    shape = len(features.cohort.calls), len(hits)
    return build_incidence_matrix(np.concatenate(call_indices), np.concatenate(hit_indices), shape)


def _sum_common_rows(matrix: sparse.csc_array, by_row: sparse.csr_array, column: int) -> FloatArray:
    """Sum each column of `by_row` over the rows in which `column` of `matrix` has an entry."""
    rows = matrix.indices[matrix.indptr[column] : matrix.indptr[column + 1]]
    return np.asarray(by_row[rows].sum(axis=0))


def summarize_signals(table: pl.DataFrame) -> pl.DataFrame:
    """Return one row per signal of a scan's `table`: its span, genes and strongest test."""
    # Masking ties the p-values, and the test that --stepwise selected then stays the lead.
    ties = [~pl.col("independent")] if "independent" in table else []
    hits = table.drop_nulls("signal").sort(
        "trait", "signal", "p", *ties, "p_asymptotic", maintain_order=True
    )
    is_lead_chromosome = pl.col("chrom").eq_missing(pl.first("chrom"))
    summary = [
        pl.first("chrom"),
        pl.col("start").filter(is_lead_chromosome).min(),
        pl.col("end").filter(is_lead_chromosome).max(),
    ]
    if "gene" in table:
        names = pl.col("gene").drop_nulls().str.join(",").str.split(",").list.unique().list.sort()
        summary.append(names.list.join(",").replace("", None).alias("genes"))
    others = pl.exclude("trait", "signal", "chrom", "start", "end", "gene", "note")
    return hits.group_by("trait", "signal", maintain_order=True).agg(
        *summary, pl.len().alias("hits"), others.first()
    )
