"""The `NullModel` interface, compared with dense formulas."""

import numpy as np
import pytest
from scipy import sparse

from cnvstat.models.base import ODDS_RATIO, SLOPE
from cnvstat.models.linear import LinearModel
from cnvstat.models.logistic import LogisticModel

for_each_model = pytest.mark.parametrize("model_class", [LinearModel, LogisticModel])


def simulate_data():
    rng = np.random.default_rng(1)
    covariates = rng.normal(size=(500, 2))
    y = (rng.logistic(size=500) < covariates[:, 0] - 1) * 1.0
    genotypes = rng.poisson(np.exp(covariates[:, :1]) * [0.01, 0.05, 0.5]) * 1.0
    return y, covariates, sparse.csc_array(genotypes)


@for_each_model
def test_score_covariance_matches_the_dense_formula(model_class):
    y, covariates, matrix = simulate_data()
    model = model_class.fit(y, covariates)
    x, w, g = np.column_stack([np.ones(500), covariates]), np.diag(model.weight), matrix.toarray()
    expected = g.T @ (w - w @ x @ np.linalg.solve(x.T @ w @ x, x.T @ w)) @ g
    assert model.compute_score_covariance(matrix) == pytest.approx(expected)
    assert model.compute_scores(matrix).variance == pytest.approx(np.diag(expected))


@for_each_model
def test_draws_have_the_score_variance_and_are_orthogonal_to_covariates(model_class):
    y, covariates, _ = simulate_data()
    model, g = model_class.fit(y, covariates), (covariates[:, :1] > 1) * 1.0
    draws = model.draw_residuals(np.random.default_rng(2), 20_000)
    assert np.abs(covariates.T @ draws).max() < 1e-3
    variance = model.compute_scores(sparse.csc_array(g)).variance[0]
    assert np.var(g.T @ draws) == pytest.approx(variance, rel=0.05)


@for_each_model
def test_permutations_without_covariates_preserve_the_case_count(model_class):
    y, covariates, _ = simulate_data()
    draws = model_class.fit(y, covariates[:, :0]).permute_residuals(np.random.default_rng(2), 20)
    assert ((draws > 0).sum(axis=0) == y.sum()).all()
    assert np.unique(draws > 0, axis=1).shape[1] == 20


@for_each_model
def test_reversed_coding_negates_z_and_preserves_p(model_class):
    y, covariates, matrix = simulate_data()
    models = model_class.fit(y, covariates), model_class.fit(1 - y, covariates)
    first, second = (model.compute_tail(matrix, model.compute_scores(matrix)) for model in models)
    assert second.p == pytest.approx(first.p, rel=1e-4)
    assert second.calibrated_z == pytest.approx(-first.calibrated_z, rel=1e-4)


def test_information_does_not_depend_on_the_trait_unit():
    y, covariates, matrix = simulate_data()
    first, second = (LinearModel.fit(k * y, covariates).compute_scores(matrix) for k in (1, 100))
    assert second.information == pytest.approx(first.information)


def test_control_only_batch_is_uninformative():
    y, covariates, _ = simulate_data()
    batch = np.arange(500) < 40
    model = LogisticModel.fit(y * ~batch, np.column_stack([covariates, batch]))
    assert model.uninformative_count == 40


def test_effect_scales_convert_coefficients():
    beta = np.array([np.log(2), 1e4])
    assert ODDS_RATIO.to_reported(beta) == pytest.approx([2, np.inf])
    assert SLOPE.to_reported(beta) == pytest.approx(beta)
