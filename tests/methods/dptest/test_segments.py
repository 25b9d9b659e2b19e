"""Each sample's fitted segments."""

import numpy as np
import polars as pl
import pytest

import cnvstat


def test_segments_recover_a_shared_event():
    rng, names = np.random.default_rng(1), [f"s{i:02}" for i in range(40)]
    truth = np.zeros((300, 40))
    truth[100:150, ::3] = 1
    values = truth + rng.normal(0, 0.3, truth.shape)
    ratios = pl.DataFrame(values, names).with_columns(
        chrom=pl.lit("1"), position=1000 * np.arange(1, 301)
    )
    samples = pl.DataFrame({"sample": names, "phenotype": [0, 1] * 20})
    assert "dptest_segments" not in cnvstat.dptest(ratios, samples, replicates=19)
    table = cnvstat.dptest(ratios, samples, replicates=19, write_carriers=True)["dptest_segments"]
    assert {101_000, 151_000} <= set(table["start"])
    assert table["probes"].mean() > 5
    fitted = np.repeat(table["log2"].to_numpy(), table["probes"]).reshape(40, 300).T
    assert np.sqrt(np.mean((fitted - truth) ** 2)) < 0.06
    assert fitted.mean(axis=0) == pytest.approx(values.mean(axis=0), abs=1e-4)


def test_segments_are_incompatible_with_masking():
    with pytest.raises(cnvstat.InputError, match="incompatible"):
        cnvstat.dptest("ratios.tsv", "samples.tsv", write_carriers=True, min_cell_count=5)
