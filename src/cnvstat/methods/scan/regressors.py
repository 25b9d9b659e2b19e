"""A scan's regressors, with missing genotypes imputed and duplicates removed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotype_columns import GenotypeColumns
from cnvstat.data.genotypes import Coding, build_genotype_columns, encode_calls
from cnvstat.data.loci import Loci
from cnvstat.data.no_calls import NoCallSites
from cnvstat.stats.bernoulli_tails import MAX_EXACT_CARRIERS

# At a site with few carriers and at most this fraction of no-calls, the mean is practically 0.
# Imputing 0 keeps the regressor small enough for the exact test.
_NEGLIGIBLE_MISSING_FRACTION = 0.1


@dataclass(frozen=True)
class Regressors:
    """One column per test, and one row of `labels`.

    Attributes:
        values: The regressors.
        carriers: The samples that count as carriers, in the columns where they are not the entries
            of `values`. The other columns have no terms.
        site_fractions: The fraction of each test's calls (column) at each site with no-calls (row).
        known_summaries: `summaries`, if the columns were selected from others that had them.
    """

    values: GenotypeColumns
    carriers: GenotypeColumns
    site_fractions: sparse.csc_array
    labels: pl.DataFrame
    known_summaries: FloatArray | None = None

    @classmethod
    def from_loci(
        cls, cohort: Cohort, loci: Loci, coding: Coding, no_calls: NoCallSites | None
    ) -> Self:
        """Build the regressors of `loci`, with their table as the labels."""
        values = build_genotype_columns(cohort, loci, coding)
        fractions, is_imputed = sparse.csc_array((0, len(loci))), np.zeros(len(loci), dtype=bool)
        if no_calls is not None:
            call_values = encode_calls(cohort, coding)
            fractions, means = _summarize_sites(no_calls, loci, call_values, cohort.call_weights)
            is_indicator = (call_values >= 0).all() and call_values.max(initial=0) <= 1
            values = values.add_imputed_terms(no_calls.sets, means, 1.0 if is_indicator else np.inf)
            is_imputed = np.diff(means.indptr) > 0
        if coding == "dosage":
            # Every tumour has a log2 ratio, but only those with a call are carriers.
            carriers = build_genotype_columns(cohort, loci, "any")
        else:
            imputed_loci = loci.select_pairs(is_imputed[loci.locus_indices])
            carriers = build_genotype_columns(cohort, imputed_loci, coding)
        return cls(values, carriers, fractions, loci.table)

    @staticmethod
    def concat_columns(parts: Sequence["Regressors"]) -> "Regressors":
        if len(parts) == 1:
            return parts[0]
        known = [part.known_summaries for part in parts if part.known_summaries is not None]
        return Regressors(
            GenotypeColumns.concat_columns([part.values for part in parts]),
            GenotypeColumns.concat_columns([part.carriers for part in parts]),
            sparse.hstack([part.site_fractions for part in parts], format="csc"),
            pl.concat([part.labels for part in parts], how="diagonal_relaxed"),
            np.concatenate(known) if len(known) == len(parts) else None,
        )

    @cached_property
    def summaries(self) -> FloatArray:
        """The result of `values.compute_summaries`."""
        known = self.known_summaries
        return self.values.compute_summaries() if known is None else known

    @property
    def entry_counts(self) -> FloatArray:
        return self.summaries[:, 0]

    def with_labels(self, loci: pl.DataFrame, model: str) -> Self:
        return replace(self, labels=loci.with_columns(model=pl.lit(model)))

    def select_columns(self, indices: IntArray) -> "Regressors":
        return Regressors(
            self.values.select_columns(indices),
            self.carriers.select_columns(indices),
            self.site_fractions[:, indices],
            self.labels[indices],
            self.summaries[indices],
        )


@dataclass(frozen=True)
class RegressorBlock:
    """Consecutive tests. Those whose regressors differ at most in sign are computed once.

    Attributes:
        labels: One row per test.
        columns: The distinct regressors. Test k has column `inverse_index[k]`, negated if
            `is_negated[k]`.
        chromosomes: The chromosome of each distinct regressor's first test.
        carriers: A column for each test in `carrier_tests`, whose carriers are not its entries.
        no_calls: The no-calls at the sites that these tests use, with shape (samples, sites).
        site_fractions: As in `Regressors`, for those sites.
        missing: Further columns like those of `no_calls`, for the tests that have several sites.
        missing_indices: The column of `no_calls`, continued by `missing`, that has the samples
            without a genotype for each test; -1 if there are none.
    """

    labels: pl.DataFrame
    columns: GenotypeColumns
    inverse_index: IntArray
    is_negated: BoolArray
    chromosomes: pl.Series
    carriers: GenotypeColumns
    carrier_tests: IntArray
    no_calls: sparse.csc_array
    site_fractions: sparse.csc_array
    missing: sparse.csc_array
    missing_indices: IntArray

    @classmethod
    def from_regressors(cls, regressors: Regressors, no_calls: NoCallSites | None) -> Self:
        labels, summaries = regressors.labels, regressors.summaries
        signs = np.where(summaries[:, 1] < 0, -1.0, 1.0)
        fingerprints = signs * (summaries[:, 2:] @ [1, 1j])
        _, first, inverse_index = np.unique(fingerprints, return_index=True, return_inverse=True)
        order = np.argsort(first)
        first = first[order]
        has_carrier_terms = np.diff(regressors.carriers.terms.starts) > 0
        tests = np.flatnonzero(has_carrier_terms | (labels["model"] == "dosage").to_numpy())
        sites = np.unique(regressors.site_fractions.indices)
        fractions = regressors.site_fractions[sites]
        matrix = sparse.csc_array((regressors.values.sets.sample_count, 0))
        matrix = matrix if no_calls is None else no_calls.matrix[:, sites]
        return cls(
            labels,
            regressors.values.select_columns(first, signs[first]),
            np.argsort(order)[inverse_index],
            signs < 0,
            labels["chrom"].gather(first),
            regressors.carriers.select_columns(tests),
            tests,
            matrix,
            fractions,
            *_find_missing_samples(matrix, fractions),
        )


def _summarize_sites(
    no_calls: NoCallSites, loci: Loci, call_values: FloatArray, call_weights: IntArray
) -> tuple[sparse.csc_array, sparse.csc_array]:
    """Return `Regressors.site_fractions`, and the value to impute at each site in each locus.

    That value is the mean of the site's genotyped samples. A sample at the mean adds nothing to a
    score, so each site is tested in its genotyped samples, while all sites share one null model.
    """
    sample_count, missing_counts = no_calls.matrix.shape[0], np.diff(no_calls.matrix.indptr)
    counts = (call_values != 0) * call_weights.astype(float)
    locus_counts = np.bincount(loci.locus_indices, counts[loci.call_indices], len(loci))
    fractions = no_calls.sum_by_locus(loci, counts)
    fractions.data /= np.repeat(locus_counts, np.diff(fractions.indptr))
    site_counts = np.bincount(no_calls.call_sites + 1, counts, len(no_calls) + 1)[1:]
    is_imputed = site_counts > MAX_EXACT_CARRIERS
    is_imputed |= missing_counts > _NEGLIGIBLE_MISSING_FRACTION * sample_count
    means = no_calls.sum_by_locus(loci, call_values * call_weights)
    means.data *= (is_imputed / np.maximum(sample_count - missing_counts, 1))[means.indices]
    means.eliminate_zeros()
    return fractions, means


def _find_missing_samples(
    no_calls: sparse.csc_array, fractions: sparse.csc_array
) -> tuple[sparse.csc_array, IntArray]:
    """A sample is missing in a test if it has a no-call at the site of each of the test's calls."""
    threshold, site_counts = 1 - 1e-9, np.diff(fractions.indptr)
    is_covered = fractions.sum(axis=0) > threshold
    indices = np.where(is_covered, np.append(fractions.indices, -1)[fractions.indptr[:-1]], -1)
    tests = np.flatnonzero(is_covered & (site_counts > 1))
    indices[tests] = no_calls.shape[1] + np.arange(tests.size)
    missing = sparse.csc_array(no_calls @ fractions[:, tests])
    missing.data = (missing.data > threshold).astype(float)
    missing.eliminate_zeros()
    return missing, indices
