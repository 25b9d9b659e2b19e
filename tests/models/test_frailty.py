"""Times to event of relatives."""

import numpy as np
import polars as pl

import cnvstat


def test_frailty_calibrates_loci_that_siblings_share():
    rng, families = np.random.default_rng(1), np.arange(1200) // 4
    onset = rng.exponential(np.exp(-rng.normal(size=300)[families]))
    samples = pl.DataFrame({"sample": [f"S{k:04}" for k in range(1200)], "family": families})
    samples = samples.with_columns(time=np.minimum(onset, 0.4), event=(onset < 0.4) * 1)
    rows, loci = np.nonzero((rng.random((300, 1000)) < 0.05)[families])
    calls = pl.DataFrame({"sample": samples["sample"][rows], "start": 1 + 10_000 * loci})
    calls = calls.with_columns(chrom=pl.lit("1"), end=pl.col("start") + 5000, type=pl.lit("del"))
    cohort, options = cnvstat.read(calls, samples), {"trait": "time", "models": ["del"]}
    modelled = cnvstat.scan(cohort, random_effect="family", **options)
    ignored = cnvstat.scan(cohort, relatives="ignore", replicates=0, **options)
    assert 0.03 < (modelled["p"] < 0.05).mean() < 0.07
    assert (ignored["p"] < 0.05).mean() > 0.12
    assert modelled["p_fwer"].min() > 0.05
    assert modelled["hazard_ratio"].is_finite().all()
    assert cnvstat.concur(cohort, trait="time", random_effect="family")["p"][0] > 0.01
