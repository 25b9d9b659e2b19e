"""The Cox model against statsmodels' PHReg and a dense partial likelihood."""

import numpy as np
import pytest
from scipy import optimize, sparse, stats
from statsmodels.duration.hazard_regression import PHReg

from cnvstat.models.cox import CoxModel
from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.risk_sets import RiskSets


def simulate_study(seed, sample_count=400, has_ties=True, has_entry=True):
    """Return time, event, entry, covariates and regressors. No entry equals an exit time."""
    rng = np.random.default_rng(seed)
    covariates = rng.normal(size=(sample_count, 2))
    regressors = np.column_stack(
        [
            rng.random(sample_count) < 0.05,
            rng.random(sample_count) < 0.4,
            (rng.random(sample_count) < 0.3) & (covariates[:, 0] > 0),
            rng.normal(size=sample_count) + covariates[:, 1],
            rng.choice([-1, 0, 1, 2], sample_count, p=[0.05, 0.85, 0.07, 0.03]),
        ]
    )
    onset = 10 * rng.exponential(np.exp(-covariates @ [0.6, -0.3] - 0.7 * regressors[:, 0]))
    censoring = rng.uniform(0, 20, sample_count)
    entry = rng.integers(8, size=sample_count) * has_entry
    duration = np.minimum(onset, censoring)
    time = entry + (np.ceil(duration) if has_ties else duration + 1e-3)
    return time, onset < censoring, (entry + 1e-4) * has_entry, covariates, regressors


def make_reference(time, event, entry, *columns):
    return PHReg(time, np.column_stack(columns), event, entry=entry, ties="efron")


@pytest.mark.parametrize(("has_ties", "has_entry"), [(False, False), (True, False), (True, True)])
def test_scores_and_estimates_match_statsmodels(has_ties, has_entry):
    time, event, entry, covariates, regressors = simulate_study(1, 300, has_ties, has_entry)
    model = CoxModel.fit(RiskSets.from_times(time, event, entry), covariates)
    matrix = sparse.csc_array(regressors)
    scores = model.compute_scores(matrix)
    null = np.append(make_reference(time, event, entry, covariates).fit().params, np.zeros(5))
    joint = make_reference(time, event, entry, covariates, regressors)
    covariance = np.linalg.inv(np.linalg.inv(-joint.hessian(null))[2:, 2:])
    assert scores.value == pytest.approx(joint.score(null)[2:], abs=1e-5)
    assert scores.variance == pytest.approx(np.diag(covariance), rel=1e-6)
    assert model.compute_score_covariance(matrix) == pytest.approx(covariance, abs=1e-5)

    effects = model.estimate_effects(matrix, scores)
    assert effects.method.to_list() == ["ml"] * 5
    for index, regressor in enumerate(regressors.T):
        fit = make_reference(time, event, entry, covariates, regressor).fit()
        assert effects.beta[index] == pytest.approx(fit.params[-1], abs=0.02 * fit.bse[-1])
        limits = [limit[index] for limit in effects.interval]
        assert limits == pytest.approx(fit.conf_int()[-1], abs=0.05 * fit.bse[-1])


@pytest.mark.parametrize("event_count", [0, 1, 6])
def test_penalized_interval_matches_profile_likelihood(event_count):
    time, event, entry, covariates, _ = simulate_study(2, 200)
    regressor = np.zeros(200)
    regressor[np.flatnonzero(event)[:event_count]] = 1
    regressor[np.flatnonzero(~event)[: 6 - event_count]] = 1
    model = CoxModel.fit(RiskSets.from_times(time, event, entry), covariates)
    matrix = sparse.csc_array(regressor[:, None])
    effects = model.estimate_effects(matrix, model.compute_scores(matrix), penalize=True)

    def compute_profile(beta):
        reference = PHReg(time, covariates, event, entry, offset=beta * regressor, ties="efron")
        return reference.loglike(reference.fit().params) + beta / 2 - np.logaddexp(0, beta)

    beta = effects.beta[0]
    maximum = compute_profile(beta)
    slope = (compute_profile(beta + 0.01) - compute_profile(beta - 0.01)) / 0.02
    assert abs(slope * effects.se[0]) < 0.02
    for limit in effects.interval:
        assert np.sqrt(2 * (maximum - compute_profile(limit[0]))) == pytest.approx(1.96, abs=0.05)


def test_tail_of_carriers_who_all_have_events_is_the_gamma_tail():
    time = np.arange(1.0, 20_001)
    model = CoxModel.fit(RiskSets.from_times(time, time > 0), np.empty((time.size, 0)))
    rows = np.array([100, 500, 900, 2000])
    matrix = sparse.csc_array((np.ones(4), rows, [0, 4]), (time.size, 1))
    tail = model.compute_tail(matrix, model.compute_scores(matrix))
    expected = stats.gamma.cdf(-np.log1p(-(rows + 1) / time.size).sum(), 4)
    assert tail.p[0] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("event_fraction", [0.01, 0.5])
def test_rare_regressors_are_calibrated(event_fraction):
    rng = np.random.default_rng(3)
    covariate = rng.normal(size=20_000)
    onset = rng.exponential(np.exp(-0.5 * covariate))
    censoring = rng.exponential(np.exp(0.5 * covariate))
    scale = optimize.brentq(lambda s: np.mean(onset < s * censoring) - event_fraction, 1e-4, 10)
    sets = RiskSets.from_times(np.minimum(onset, scale * censoring), onset < scale * censoring)
    model = CoxModel.fit(sets, covariate[:, None])
    matrix = sparse.random_array((20_000, 40_000), density=1e-3, rng=rng, format="csc").sign()
    scores = model.compute_scores(matrix)
    assert 15 < np.sum(model.compute_tail(matrix, scores).p < 1e-3) < 55
    assert np.sum(2 * stats.norm.sf(abs(scores.z)) < 1e-3) > 70


def test_kernel_of_one_column_agrees_with_its_poisson_tail():
    time = np.arange(1.0, 20_001)
    event = time % 20 == 0
    model = CoxModel.fit(RiskSets.from_times(time, event), np.empty((time.size, 0)))
    rows = np.append(np.flatnonzero(event)[100:800:100], np.arange(0, 15_000, 500))
    matrix = sparse.csc_array((np.ones(37), np.sort(rows), [0, 37]), (time.size, 1))
    mean = model.weight[rows].sum()
    expected = stats.poisson.sf(7, mean) + stats.poisson.pmf(7, mean) / 2
    test = model.test_kernel(KernelFactor.from_columns(matrix, np.ones(1)), seed=1)
    assert test.p_method == "splitting"
    assert 0.6 < test.p / expected < 1.7


def test_null_draws_have_the_scores_variance():
    time, event, entry, covariates, regressors = simulate_study(4, 1000)
    model = CoxModel.fit(RiskSets.from_times(time, event, entry), covariates)
    draws = regressors.T @ model.draw_residuals(np.random.default_rng(1), 4000)
    variance = model.compute_scores(sparse.csc_array(regressors)).variance
    assert np.mean(draws**2, axis=1) == pytest.approx(variance, rel=0.1)


def test_level_without_events_adds_nothing():
    time, event, entry, covariates, regressors = simulate_study(5)
    level = np.arange(400) < 40
    event &= ~level
    sets = RiskSets.from_times(time, event, entry)
    model = CoxModel.fit(sets, np.column_stack([covariates, level]))
    subset = RiskSets.from_times(time[40:], event[40:], entry[40:])
    reference = CoxModel.fit(subset, covariates[40:])
    matrix, reference_matrix = sparse.csc_array(regressors), sparse.csc_array(regressors[40:])
    scores, expected = model.compute_scores(matrix), reference.compute_scores(reference_matrix)
    assert scores.z == pytest.approx(expected.z, abs=1e-4)
    assert model.uninformative_count == 40
    assert model.estimate_effects(matrix, scores).beta == pytest.approx(
        reference.estimate_effects(reference_matrix, expected).beta, abs=0.003
    )


def test_covariates_and_traits_without_events_are_untestable():
    time, event, entry, covariates, _ = simulate_study(6)
    matrix = sparse.csc_array(np.column_stack([np.ones(400), covariates]))
    for has_event in (event, np.zeros(400, dtype=bool)):
        model = CoxModel.fit(RiskSets.from_times(time, has_event, entry), covariates)
        scores = model.compute_scores(matrix)
        assert np.isnan(model.compute_tail(matrix, scores).p).all()
        assert np.isnan(model.estimate_effects(matrix, scores).beta).all()
