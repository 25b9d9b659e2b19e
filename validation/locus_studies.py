"""Cohorts built from a genotype matrix, with one unlinked locus per column."""

from dataclasses import replace

import numpy as np
import polars as pl

import cnvstat

LOCUS_SPACING, LOCUS_LENGTH = 20_000, 10_000


def make_loci(count, chrom="1"):
    """Return `count` disjoint loci. On X they lie outside the pseudoautosomal regions."""
    start = 3_000_001 + LOCUS_SPACING * np.arange(count)
    table = pl.DataFrame({"start": start, "end": start + LOCUS_LENGTH - 1})
    return table.select(pl.lit(pl.Series("chrom", np.broadcast_to(chrom, count))), "start", "end")


def make_calls(changes, loci):
    """Return a call for each nonzero entry of `changes`, which has shape (samples, loci)."""
    sample_indices, locus_indices = np.nonzero(changes)
    change = changes[sample_indices, locus_indices].astype(np.int64)
    return loci[locus_indices].with_columns(person=sample_indices, change=change)


def make_cohort(calls, no_calls=None, **columns):
    """Return the cohort of `calls`, with `columns` as its sample sheet."""
    samples = pl.DataFrame(columns)
    samples = samples.select(pl.format("s{}", pl.int_range(pl.len()) + 10**7).alias("sample"), "*")
    cohort = cnvstat.Cohort.from_frames(samples, calls)
    if no_calls is None:
        return cohort
    return replace(cohort, no_call_rows=no_calls.select(cohort.no_calls.columns))


def compute_error_ratios(table, levels):
    """Return the rejection rate at each level as a multiple of it."""
    return {level: (table["p"].drop_nulls() < level).mean() / level for level in levels}


def count_significant_loci(table):
    return table.filter(pl.col("p_fwer") <= 0.05).select("chrom", "start").n_unique()
