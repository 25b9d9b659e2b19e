"""The defaults that concern call sizes and skewed traits."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import cnvstat
from validation import adjustment


def test_mean_length_is_a_regression_in_carriers_adjusted_for_their_call_count():
    cohort = cnvstat.simulate(people=300).cohort
    calls = cohort.calls.filter(pl.col("change") < 0).group_by("person")
    carriers = calls.agg(count=pl.len(), kb=(pl.col("end") - pl.col("start") + 1).mean() / 1000)
    y = cohort.samples["measurement"].cast(float).gather(carriers["person"]).to_numpy()
    fit = sm.OLS(y, sm.add_constant(carriers.select("count", "kb").to_numpy())).fit()
    table = cnvstat.burden(cohort, trait="measurement", covariates="none")
    row = table.filter(model="del", measure="mean_kb").row(0, named=True)
    assert (row["n"], row["beta"]) == (len(carriers), pytest.approx(fit.params[-1]))


def test_call_rate_alone_does_not_make_mean_length_significant():
    p = adjustment.compute_mean_length_p(40, 0.2, (1, 3), sample_count=500)
    assert np.mean(p < 0.05) <= 0.1


def test_ckat_distinguishes_call_sizes_on_a_whole_chromosome():
    default, paper = (adjustment.compute_ckat_p(2000, rho, chromosome_count=4) for rho in (None, 1))
    assert default.max() < 0.05 / 12 < paper.min()


def test_analyze_has_the_power_of_the_transformed_trait():
    cohort = adjustment.simulate_log_normal_cohort(0, 1500)
    scan = cnvstat.analyze(cohort, replicates=0)["scan"]
    transformed, raw = (cnvstat.scan(cohort, rank_normal=v, replicates=0) for v in (True, None))
    counts = list(map(adjustment.count_causal_loci, (scan, transformed, raw)))
    assert counts[0] == counts[1] > counts[2]
