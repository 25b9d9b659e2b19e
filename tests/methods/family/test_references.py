import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

import cnvstat
from validation import family_exact, family_public


@pytest.mark.parametrize("name", [n for n in family_exact.CASES if n != "three generations"])
def test_the_sampler_agrees_with_enumeration(name):
    probability_error, beta = family_exact.measure_sampler_errors(family_exact.CASES[name], 16_000)
    assert not probability_error > 0.025
    assert beta < 0.15


def test_the_transmission_test_is_binomial_when_copies_are_certain():
    study = cnvstat.simulate_families(
        families=150, children=1, min_affected=1, gain_frequency=0.1, odds_ratio=3, sd=0.05
    )
    truth = study.truth.select(pl.col("copies") - pl.col("de_novo")).to_numpy().reshape(-1, 3)
    # The number of the four transmissions that result in two copies.
    two_copy_counts = np.prod(4 - truth[:, :2], axis=1)
    beta = np.linspace(-2, 4, 601)[:, None]
    risk = np.exp(beta * (truth[:, 2] != 2)) / (
        two_copy_counts + (4 - two_copy_counts) * np.exp(beta)
    )
    posterior = np.prod(4 * risk, axis=1) * stats.norm.pdf(beta[:, 0], 0, 2.5)
    table = cnvstat.family(study.measurements, study.samples, noise="paper")["family"]
    sibs, trios = table.rows(named=True)
    assert sibs["odds_ratio"] is None
    assert sibs["note"] == "no sibship has both an affected and an unaffected child"
    assert trios["beta"] == pytest.approx(np.average(beta[:, 0], weights=posterior), abs=0.04)
    assert trios["case_de_novo"] == np.count_nonzero(study.truth["de_novo"])


def test_singletons_with_covariates_match_logistic_regression():
    rng = np.random.default_rng(1)
    copies = rng.choice([1, 2], 500, p=[0.3, 0.7])
    age = rng.normal(40 + 8 * (copies == 1), 10)
    y = (rng.logistic(size=500) < (age - 42) / 10 + 0.5 * (copies == 1)).astype(int)
    samples = pl.DataFrame({"id": np.arange(500), "phenotype": y, "age": age})
    wells = samples.select("id", marker=pl.lit("m"), cn=rng.normal(copies, 0.05))
    tables = cnvstat.family(wells, samples, covariates=["age"], noise="paper", compare=True)
    reference_fit = sm.Logit(y, np.column_stack([copies == 1, age, np.ones(500)])).fit(disp=0)
    row = tables["family"].row(0, named=True)
    assert row["test"] == "marginal"
    assert (row["beta"], row["se"]) == pytest.approx(
        (reference_fit.params[0], reference_fit.bse[0]), abs=0.03
    )
    assert tables["comparisons"]["beta"][-1] == pytest.approx(reference_fit.params[0], rel=1e-4)


def test_the_public_trio_has_one_de_novo_deletion(data):
    calls = family_public.call_trio(
        family_public.select_region_probes(family_public.read_trio_probes(data))
    )
    calls_by_marker = {marker: (copies, p) for marker, copies, p in calls.iter_rows()}
    de_novo, *inherited, _weak_signal = family_public.REGIONS
    for region in (de_novo, *inherited):
        copies, p = calls_by_marker[family_public.format_region(region)]
        assert copies == family_public.REGIONS[region]
        assert p > 0.95 if region == de_novo else p < 0.05


@pytest.mark.parametrize(
    ("gene", "noise", "min_concordant_count", "pcr"),
    [("Gene1", "paper", 651, 0.4), ("Gene2", "robust", 607, 1.69)],
)
def test_mlpa_calls_agree_with_pcr_as_well_as_rounding_does(
    data, gene, noise, min_concordant_count, pcr
):
    concordant_count, row = family_public.fit_mlpa(data, gene, noise=noise)
    assert concordant_count >= min_concordant_count
    assert row["odds_ratio"] == pytest.approx(pcr, rel=0.2)
