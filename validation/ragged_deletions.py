"""Cohorts with rare deletions of varying extent over a row of genes, of which some are causal."""

import numpy as np
import polars as pl
from scipy.special import expit, logit

from validation.locus_studies import LOCUS_SPACING, make_cohort, make_loci

GENE_COUNT = 20
GENES = make_loci(GENE_COUNT).with_columns(gene=pl.format("G{}", pl.int_range(GENE_COUNT)))


def draw_deletions(rng, sample_count, carrier_count):
    """Return deletions of 2 to 14 genes' length, and the samples-by-genes carrier matrix."""
    middles = GENES["start"][0] + LOCUS_SPACING * rng.uniform(0, GENE_COUNT, carrier_count)
    half_widths = LOCUS_SPACING * rng.uniform(1, 7, carrier_count)
    starts, ends = (middles - half_widths).astype(int), (middles + half_widths).astype(int)
    carriers = rng.choice(sample_count, carrier_count, replace=False)
    is_hit = np.zeros((sample_count, GENE_COUNT), dtype=bool)
    is_hit[carriers] = (starts[:, None] <= GENES["end"].to_numpy()) & (
        ends[:, None] >= GENES["start"].to_numpy()
    )
    calls = pl.DataFrame({"person": carriers, "start": starts, "end": ends})
    return calls.with_columns(chrom=pl.lit("1"), change=pl.lit(-1, pl.Int64)), is_hit


def draw_trait(rng, predictor, case_fraction):
    """Return a continuous trait if `case_fraction` is None, and otherwise a binary one."""
    if case_fraction is None:
        return predictor + rng.normal(size=predictor.size)
    return (rng.random(predictor.size) < expit(logit(case_fraction) + predictor)).astype(int)


def simulate_study(rng, sample_count, carrier_count, case_fraction, effect, causal_indices):
    """Return a cohort whose trait depends on a covariate and on the genes `causal_indices`."""
    calls, is_hit = draw_deletions(rng, sample_count, carrier_count)
    covariate = rng.normal(size=sample_count)
    predictor = effect * is_hit[:, causal_indices].sum(axis=1) + 0.3 * covariate
    return make_cohort(calls, phenotype=draw_trait(rng, predictor, case_fraction), PC1=covariate)
