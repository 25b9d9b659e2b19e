import numpy as np
import pytest
from scipy import optimize, sparse, stats
from scipy.special import expit

from cnvstat.models.logistic import LogisticModel


def compute_dense_profile(y, design, beta):
    """Return the negative penalized log-likelihood, minimized with the last coefficient `beta`."""

    def compute_loss(others):
        predictor = design @ np.r_[others, beta]
        mean = expit(predictor)
        weighted = design.T * (mean * (1 - mean))
        leverage = np.sum(np.linalg.solve(weighted @ design, weighted) * design.T, axis=0)
        value = np.logaddexp(0, (1 - 2 * y) * predictor).sum()
        slope = design.T @ (mean - y + leverage * (mean - 0.5))
        return value - np.linalg.slogdet(weighted @ design)[1] / 2, slope[:-1]

    return optimize.minimize(compute_loss, np.zeros(design.shape[1] - 1), jac=True).fun


@pytest.mark.parametrize(
    ("baseline", "regressor", "cases"),
    [
        (-5, [1], 0),
        (-5, [1], 1),
        (-5, [1] * 20, 0),
        (-5, [1] * 20, 3),
        (-5, [1] * 300, 1),
        (-5, [1, -1, -1], 0),
        (-5, [1, -1, -2, 1] * 5, 2),
        (0, [1] * 7, 7),
        (0, [1, 4, 8] * 6, 18),
        (0, [1] * 2500, 1300),
    ],
)
def test_limits_match_the_dense_profile_likelihood(baseline, regressor, cases):
    rng, sample_count = np.random.default_rng(1), 5000
    x, g = (
        rng.normal(size=(sample_count, 2)),
        np.pad(regressor, (0, sample_count - len(regressor))) * 1.0,
    )
    y = 1.0 * (rng.random(sample_count) < expit(baseline + x[:, 0]))
    y[: len(regressor)] = np.arange(len(regressor)) < cases
    model, matrix = LogisticModel.fit(y, x, estimator="firth"), sparse.csc_array(g[:, None])
    fit = model.estimate_effects(matrix, model.compute_scores(matrix), penalize=True)
    design = np.column_stack([np.ones(sample_count), x, g])
    best, low, high = (compute_dense_profile(y, design, b[0]) for b in (fit.beta, *fit.interval))
    assert fit.interval[0] < fit.beta < fit.interval[1]
    assert stats.chi2.sf(2 * (np.array([low, high]) - best), 1) == pytest.approx(0.05, abs=0.004)
