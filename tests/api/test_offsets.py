"""Offsets and the rank-normal transform, against statsmodels."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import special, stats

import cnvstat
from tests.methods.studies import RandomStudy


def make_study_with_predictions(binary):
    study = RandomStudy(2, binary, sample_count=300)
    predicted = (study.y / 2 + np.random.default_rng(1).normal(size=300)).round(4)
    cohort = study.cohort.with_columns([pl.Series("phenotype_prs", predicted)])
    return study, cohort, predicted


def estimate_slope(cohort, **options):
    table = cnvstat.burden(cohort, covariates=["age"], **options)
    return table.filter(model="all", measure="calls").select("beta", "se").row(0)


def fit_reference_slope(study, y, offset=None):
    family = sm.families.Binomial() if study.binary else sm.families.Gaussian()
    design = sm.add_constant(np.column_stack([study.age, study.compute_burden()[0]]))
    fit = sm.GLM(y, design, family, offset=offset).fit()
    return pytest.approx((fit.params[-1], fit.bse[-1]), rel=1e-4)


@pytest.mark.parametrize("binary", [True, False])
def test_an_offset_from_a_column_or_a_table(binary, tmp_path):
    study, cohort, predicted = make_study_with_predictions(binary)
    cohort.samples.select("sample", Phenotype=predicted, other=0).reverse().write_csv(
        tmp_path / "t"
    )
    for offset in "phenotype_prs", "{trait}_prs", tmp_path / "t":
        assert estimate_slope(cohort, offset=offset) == fit_reference_slope(
            study, study.y, predicted
        )


def test_risks_become_log_odds():
    study, cohort, predicted = make_study_with_predictions(True)
    cohort = cohort.with_columns([pl.Series("risk", special.expit(predicted))])
    assert estimate_slope(cohort, offset="risk") == fit_reference_slope(study, study.y, predicted)


@pytest.mark.parametrize("binary", [True, False])
def test_regenies_files(binary, tmp_path):
    study, cohort, predicted = make_study_with_predictions(binary)
    # Each chromosome's contribution is normal and tags no CNV.
    noise = np.random.default_rng(1).normal(scale=0.1, size=(23, 300))
    parts = predicted / 23 + noise - noise.mean(axis=0)
    header = " ".join(["FID_IID", *(f"{name}_{name}" for name in cohort.samples["sample"][::-1])])
    for name, rows in {"s_1.prs": [predicted], "s_1.loco": predicted - parts}.items():
        lines = (" ".join(map(str, [k + 1, *row[::-1]])) for k, row in enumerate(rows))
        (tmp_path / name).write_text("\n".join([header, *lines]) + "\n")
    (tmp_path / "s_pred.list").write_text("bmi /absent/s_2.loco\nphenotype /absent/s_1.loco\n")
    scale = 1 if binary else sm.OLS(study.y, sm.add_constant(study.age)).fit().scale ** 0.5
    for name in "s_1.prs", "s_1.loco", "s_pred.list":
        assert estimate_slope(cohort, offset=tmp_path / name) == fit_reference_slope(
            study, study.y, scale * predicted
        )


def test_samples_without_a_prediction_are_excluded_and_reported(caplog):
    _, cohort, predicted = make_study_with_predictions(True)
    cohort = cohort.with_columns([pl.Series("prs", [None] * 7 + predicted[7:].tolist())])
    assert cnvstat.burden(cohort, offset="prs")["n"][0] == 293
    assert "Excluded 7 samples" in caplog.text
    with pytest.raises(cnvstat.InputError, match="neither a file nor"):
        cnvstat.burden(cohort, offset="pgs")


def test_rank_normal_transforms_only_continuous_traits():
    study = RandomStudy(2, False, sample_count=300)
    quantiles = stats.norm.ppf((stats.rankdata(study.y) - 0.375) / 300.25)
    assert estimate_slope(study.cohort, rank_normal=True) == fit_reference_slope(study, quantiles)
    binary = RandomStudy(2, True, sample_count=300).cohort
    assert estimate_slope(binary, rank_normal=True) == estimate_slope(binary)
