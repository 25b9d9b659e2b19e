"""The variance model of continuous traits, and the designs that traits have in common."""

import gc

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import sparse

from cnvstat.events import Choice, collect_events
from cnvstat.models.design import Design, get_design
from cnvstat.models.fitting import select_variance_model
from cnvstat.models.linear import LinearModel
from cnvstat.models.weighted import WeightedLinearModel
from cnvstat.stats.factor import KernelFactor

IS_NOISY = np.arange(4000) < 800
DESIGN = Design(IS_NOISY[:, None] * 1.0)


def fit_model(noise, ratio=1.5, design=DESIGN):
    y = noise * np.where(IS_NOISY, ratio, 1) + IS_NOISY
    return y, select_variance_model(LinearModel.fit(y, design), design, "y")


def test_effects_match_weighted_least_squares():
    rng = np.random.default_rng(1)
    g = 1.0 * (rng.random(4000) < np.where(IS_NOISY, 0.1, 0.01))
    with collect_events() as log:
        y, model = fit_model(rng.normal(size=4000) + 0.3 * g)
    assert [choice.name for choice in log.get_events(Choice)] == ["variance_model"]
    assert model.scale[-1] / model.scale[0] == pytest.approx(1.5, rel=0.06)
    matrix = sparse.csc_array(g[:, None])
    scores = model.compute_scores(matrix)
    effects = model.estimate_effects(matrix, scores)
    peer = sm.WLS(y, np.column_stack([np.ones(4000), IS_NOISY, g]), model.scale**2).fit()
    assert [*effects.beta, *effects.se] == pytest.approx([peer.params[-1], peer.bse[-1]])
    assert g @ model.residual == pytest.approx(scores.value[0])
    assert model.compute_score_covariance(matrix)[0] == pytest.approx(scores.variance)
    assert np.var(g @ model.draw_residuals(rng, 2000)) == pytest.approx(scores.variance[0], rel=0.1)
    kernel = model.test_kernel(KernelFactor.from_columns(matrix, np.ones(1)), 1)
    assert kernel.statistic == pytest.approx(scores.value[0] ** 2)
    assert kernel.p == pytest.approx(model.compute_tail(matrix, scores).p[0], rel=0.3)


@pytest.mark.parametrize("distribution", ["normal", "lognormal", "laplace"])
def test_loci_of_the_noisy_group_are_calibrated(distribution):
    rng = np.random.default_rng(2)
    matrix = sparse.csc_array((rng.random((4000, 500)) < 0.02 * IS_NOISY[:, None]) * 1.0)
    models = (fit_model(getattr(rng, distribution)(size=4000), 2)[1] for _ in range(40))
    p = np.array([model.compute_tail(matrix, model.compute_scores(matrix)).p for model in models])
    assert np.nanmean(p < 0.01) == pytest.approx(0.01, rel=0.3)


@pytest.mark.parametrize("distribution", ["normal", "lognormal", "standard_cauchy"])
def test_equal_variances_keep_the_ordinary_model(distribution):
    rng = np.random.default_rng(3)
    models = [fit_model(getattr(rng, distribution)(size=4000), 1)[1] for _ in range(200)]
    assert sum(isinstance(model, WeightedLinearModel) for model in models) <= 8


def test_batch_of_two_similar_values_gets_no_extreme_weight():
    noise = np.random.default_rng(4).normal(size=4000)
    noise[-2:] = 0.5, 0.5001
    design = Design(np.column_stack([IS_NOISY, np.arange(4000) >= 3998]) * 1.0)
    scale = fit_model(noise, design=design)[1].scale
    assert scale[-1] < 1.2 * scale[-3]


def test_shared_design_gives_the_results_of_a_separate_fit():
    rng = np.random.default_rng(5)
    x, matrix = rng.normal(size=(500, 3)), sparse.csc_array((rng.random((500, 9)) < 0.05) * 1.0)
    design = get_design(x)
    assert get_design(x.copy()) is design
    assert get_design(np.vstack([x[:-1], x[:1]])) is not design
    for y in rng.lognormal(size=(2, 500)):
        models = LinearModel.fit(y, design), LinearModel.fit(y, x)
        shared, alone = (m.compute_tail(matrix, m.compute_scores(matrix)).p for m in models)
        assert (shared == alone).all()
    assert design.get_products(matrix) is design.get_products(matrix)
    del matrix
    gc.collect()
    assert not design._products
