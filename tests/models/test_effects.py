import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, sparse
from scipy.special import expit

from cnvstat.models.linear import LinearModel
from cnvstat.models.logistic import LogisticModel


def simulate_study(sample_count, frequency, seed=1):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(size=sample_count), rng.lognormal(5, 1, sample_count)])
    g = rng.poisson(frequency * np.exp(x[:, 0] / 2)).astype(float)
    return (rng.random(sample_count) < expit(x[:, 0] + 0.7 * g - 1.5)).astype(float), x, g


def estimate_effect(y, x, g, model_class=LogisticModel, penalize=False):
    options = {"estimator": "firth"} if model_class is LogisticModel else {}
    model, matrix = model_class.fit(y, x, **options), sparse.csc_array(g[:, None])
    return model.estimate_effects(matrix, model.compute_scores(matrix), penalize=penalize)


@pytest.mark.parametrize(("model_class", "method"), [(LogisticModel, "ml"), (LinearModel, "ols")])
@pytest.mark.parametrize(("sample_count", "frequency"), [(200, 0.1), (200, 1), (30_000, 0.001)])
def test_estimates_match_statsmodels(sample_count, frequency, model_class, method):
    y, x, g = simulate_study(sample_count, frequency)
    design = sm.add_constant(np.column_stack([x, g]))
    peer = sm.Logit(y, design).fit(disp=False) if method == "ml" else sm.OLS(y, design).fit()
    effects = estimate_effect(y, x, g, model_class)
    assert effects.method.to_list() == [method]
    actual = [effects.beta, effects.se, effects.p, *effects.interval]
    expected = [peer.params[-1], peer.bse[-1], peer.pvalues[-1], *peer.conf_int()[-1]]
    assert np.ravel(actual) == pytest.approx(expected, rel=1e-5, abs=0)


@pytest.mark.parametrize(("sample_count", "carriers"), [(60, 1), (60, 25), (5000, 1), (5000, 12)])
def test_separation_maximizes_the_penalized_likelihood(sample_count, carriers):
    y, x, _ = simulate_study(sample_count, 0)
    g = (np.arange(sample_count) < carriers).astype(float)
    y[:carriers] = 1
    design = np.column_stack([np.ones(sample_count), x / x.std(axis=0), g])

    def compute_information(beta):
        mean = expit(design @ beta)
        return (design.T * (mean * (1 - mean))) @ design

    def compute_loss(beta):
        fit_term = np.logaddexp(0, (1 - 2 * y) * (design @ beta)).sum()
        return fit_term - np.linalg.slogdet(compute_information(beta))[1] / 2

    best = optimize.minimize(compute_loss, np.zeros(4), jac="3-point", tol=1e-9).x
    effects = estimate_effect(y, x, g)
    assert effects.method.to_list() == ["firth"]
    assert effects.beta[0] == pytest.approx(best[-1], abs=1e-4)
    assert effects.se[0] == pytest.approx(
        np.sqrt(np.linalg.inv(compute_information(best))[-1, -1]), rel=1e-4
    )


def test_firth_without_covariates_adds_a_half_to_each_cell():
    y, g = np.repeat([1.0, 0, 1, 0], [7, 2, 90, 900]), np.repeat([1.0, 0], [9, 990])
    beta = estimate_effect(y, np.zeros((999, 0)), g, penalize=True).beta[0]
    assert beta == pytest.approx(np.log(7.5 * 900.5 / (2.5 * 90.5)), rel=1e-5)


@pytest.mark.parametrize("penalize", [False, True])
def test_control_only_batch_does_not_change_estimates(penalize):
    y, x, g = simulate_study(1000, 0.05)
    batch = np.arange(1000) < 100
    y[batch] = 0
    with_batch = estimate_effect(y, np.column_stack([x, batch]), g, penalize=penalize)
    without = estimate_effect(y[~batch], x[~batch], g[~batch], penalize=penalize)
    assert [*with_batch.beta, *with_batch.se] == pytest.approx(
        [*without.beta, *without.se], rel=1e-5
    )


@pytest.mark.parametrize("losses", range(18, 32))
def test_flat_penalized_likelihood_is_maximized(losses):
    """Losses and gains occur only in controls, and about 0.5 cases are expected among carriers."""
    g = np.repeat([-1.0, 1, 0], [losses, 25, 19_975 - losses])
    y = (np.arange(20_000) >= 19_800).astype(float)
    design = np.column_stack([np.ones(20_000), g])

    def compute_score(beta):
        mean = expit(design @ beta)
        weighted = design.T * (mean * (1 - mean))
        leverage = np.sum(np.linalg.solve(weighted @ design, weighted) * design.T, axis=0)
        return design.T @ (y - mean + leverage * (0.5 - mean))

    beta = estimate_effect(y, np.zeros((20_000, 0)), g, penalize=True).beta[0]
    intercept = optimize.brentq(lambda a: compute_score([a, beta])[0], -6, -3)
    assert compute_score([intercept, beta])[1] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(("cases", "covariates"), [(30, 3), (100, 12), (500, 3)])
def test_rare_cases_in_a_large_cohort_match_a_dense_firth_fit(cases, covariates):
    rng, sample_count = np.random.default_rng(cases), 30_000
    x = rng.normal(size=(sample_count, covariates))
    y = np.zeros(sample_count)
    y[np.argsort(-x[:, 0] / 2 - rng.gumbel(size=sample_count))[:cases]] = 1
    for carriers, carrier_cases in [(1, 0), (1, 1), (20, 0), (20, 3), (400, 1)]:
        g = np.zeros(sample_count)
        g[np.flatnonzero(y)[:carrier_cases]] = 1
        g[np.flatnonzero(1 - y)[: carriers - carrier_cases]] = 1
        design = np.column_stack([np.ones(sample_count), x, g])
        beta = np.r_[np.log(cases / sample_count), np.zeros(covariates + 1)]
        step = np.ones(1)
        while np.abs(step).max() > 1e-7:
            mean = expit(design @ beta)
            weighted = design.T * (mean * (1 - mean))
            covariance = np.linalg.inv(weighted @ design)
            leverage = np.sum(covariance @ weighted * design.T, axis=0)
            step = covariance @ design.T @ (y - mean + leverage * (0.5 - mean))
            beta += step / max(2, np.abs(step).max())
        effects = estimate_effect(y, x, g, penalize=True)
        assert effects.beta[0] == pytest.approx(beta[-1], abs=2e-3)
        assert effects.se[0] == pytest.approx(np.sqrt(covariance[-1, -1]), rel=2e-3)
