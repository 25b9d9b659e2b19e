"""Log-F(1,1) estimates, compared with a dense fit to data augmented by the prior's record."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, stats
from scipy.special import expit

from cnvstat.models.logistic import LogisticModel


def estimate_effect(y, x, g, penalize=True):
    model, matrix = LogisticModel.fit(y, x), sparse.csc_array(g[:, None] * 1.0)
    scores = model.compute_scores(matrix)
    return model.estimate_effects(matrix, scores, penalize=penalize), scores


def fit_augmented(y, x, g, beta=None):
    """Return the estimate, its standard error and the deviance. `beta` fixes the estimate."""
    design = np.vstack([np.column_stack([np.ones(y.size), x, g]), [0] * (x.shape[1] + 1) + [1]])
    y, offset = np.append(y, 0.5), (beta or 0) * design[:, -1]
    design = design if beta is None else design[:, :-1]

    def compute_loss(coefficients):
        predictor = offset + design @ coefficients
        return np.sum(np.logaddexp(0, predictor) - y * predictor), (expit(predictor) - y) @ design

    fit = optimize.minimize(compute_loss, np.zeros(design.shape[1]), jac=True, tol=1e-9)
    mean = expit(offset + design @ fit.x)
    variance = np.linalg.inv((design.T * (mean * (1 - mean))) @ design)[-1, -1]
    return fit.x[-1], np.sqrt(variance), 2 * fit.fun


@pytest.mark.parametrize(
    ("sample_count", "baseline", "regressor", "cases"),
    [
        (5000, -5, [1], 0),
        (5000, -5, [1], 1),
        (5000, -5, [1] * 20, 3),
        (5000, -5, [1] * 300, 1),
        (5000, -5, [1] * 2000, 30),
        (5000, -5, [1] * 4990, 40),
        (5000, -2, [1], 1),
        (5000, -2, [1] * 40, 20),
        (5000, -2, [1] * 1500, 260),
        (5000, -2, [1, -1, -2, 1] * 5, 2),
        (5000, -2, [1, 0.02, 0.02, 0.7] * 9, 9),
        (5000, 0, [1] * 7, 7),
        (5000, 0, [1] * 400, 300),
        (5000, 0, [1, 4, 8] * 6, 18),
        (5000, 0, [1, 2] * 1200, 1250),
        (5000, 5, [1] * 9, 7),
        (40, 0, [1] * 12, 12),
    ],
)
def test_estimate_and_limits_match_the_augmented_fit(sample_count, baseline, regressor, cases):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(sample_count, 2))
    g = np.pad(regressor, (0, sample_count - len(regressor)))
    y = 1.0 * (rng.random(sample_count) < expit(baseline + x[:, 0]))
    y[: len(regressor)] = np.arange(len(regressor)) < cases
    effects, (beta, se, minimum) = estimate_effect(y, x, g)[0], fit_augmented(y, x, g)
    assert effects.method.to_list() == ["log_f"]
    assert effects.beta[0] == pytest.approx(beta, abs=0.005 * se)
    assert effects.se[0] == pytest.approx(se, rel=0.005)
    deviances = [fit_augmented(y, x, g, b[0])[2] - minimum for b in effects.interval]
    assert stats.chi2.sf(deviances, 1) == pytest.approx(0.05, abs=0.004)


@given(st.integers(0, 10**6), st.floats(-5, 5), st.floats(0.002, 0.9))
def test_estimate_has_the_sign_of_the_score(seed, baseline, frequency):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(600, 2))
    g = (rng.random(600) < frequency) * rng.choice([-2, -1, 1, 0.4], 600)
    y = 1.0 * (rng.random(600) < expit(baseline + x[:, 0]))
    g[0], y[1:9] = 1, np.arange(8) % 2
    effects, scores = estimate_effect(y, x, g)
    assert effects.beta[0] * scores.value[0] > 0
    assert effects.interval[0] < effects.beta < effects.interval[1]


def test_one_control_carrier_gives_an_odds_ratio_near_1():
    y, g = 1.0 * (np.arange(50_000) >= 49_900), np.arange(50_000) < 1
    effects = estimate_effect(y, np.zeros((y.size, 0)), g)[0]
    actual = np.exp([effects.beta, *effects.interval]).ravel()
    assert actual == pytest.approx([0.99, 0.0053, 120], rel=0.06)


@pytest.mark.parametrize(("cases", "method"), [(0, "log_f"), (4, "log_f"), (5, "ml")])
def test_prior_applies_to_sparse_lengths_in_any_unit(cases, method):
    rng = np.random.default_rng(1)
    y, x = 1.0 * (rng.random(2000) < 0.1), rng.normal(size=(2000, 1))
    y[:30], lengths = np.arange(30) < cases, np.pad(rng.lognormal(5, 1, 30), (0, 1970))
    in_kb, in_mb = (estimate_effect(y, x, lengths / k, penalize=False)[0] for k in (1, 1000))
    assert in_kb.method.to_list() == [method]
    assert in_mb.beta == pytest.approx(1000 * in_kb.beta, rel=1e-4)
