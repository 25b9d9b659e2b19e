"""The mixed models against literal dense fits, for each form of the relationship matrix."""

import numpy as np
import pytest
from scipy import optimize, sparse, stats
from scipy.special import expit

from cnvstat.data.relatedness.blocks import BlockRelatedness
from cnvstat.data.relatedness.dense import DenseRelatedness
from cnvstat.data.relatedness.pedigrees import build_from_parents
from cnvstat.errors import InputError
from cnvstat.models import mixed_tails, variance_component
from cnvstat.models.linear import LinearModel
from cnvstat.models.logistic import LogisticModel
from cnvstat.models.related import add_random_effect
from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.mixture import Mixture

FORMS = ["blocks", "dense", "latent"]


class Study:
    """Inbred families of 10 and one of 90, of which a tenth of the individuals are unsampled."""

    def __init__(self):
        rng, parents = np.random.default_rng(3), []
        for size in [90, *[10] * 25, *[1] * 20]:
            first = len(parents)
            parents += [
                first + rng.choice(k, 2, replace=False) if k > 2 else (-1, -1) for k in range(size)
            ]
        parents = np.array(parents).T
        parents[1, 95] = -1
        full = np.zeros((parents.shape[1] + 1,) * 2)
        for k, (father, mother) in enumerate(parents.T):
            full[k, :k] = full[:k, k] = (full[father, :k] + full[mother, :k]) / 2
            full[k, k] = 1 + full[father, mother] / 2
        sampled = rng.permutation(parents.shape[1])[:324]
        self.kinship = full[np.ix_(sampled, sampled)]
        latent = build_from_parents(parents, sampled)
        blocks = BlockRelatedness.from_labels(latent.families, latent.to_sparse())
        self.forms = {"blocks": blocks, "dense": DenseRelatedness(self.kinship), "latent": latent}
        root = np.linalg.cholesky(self.kinship)
        self.covariates = rng.normal(size=(324, 2))
        self.design = np.column_stack([np.ones(324), self.covariates])
        self.continuous = root @ rng.normal(size=324) + rng.normal(size=324) + self.covariates[:, 0]
        self.binary = (self.continuous > 0.8).astype(float)
        self.genotypes = (root @ rng.normal(size=(324, 30)) > 1.3).astype(float)
        self.matrix = sparse.csc_array(self.genotypes)

    def build_projection(self, noise, ratio):
        inverse = np.linalg.inv(np.diag(noise) + ratio * self.kinship)
        solved = inverse @ self.design
        return inverse - solved @ np.linalg.solve(self.design.T @ solved, solved.T)

    def fit_dense_linear(self):
        y, df = self.continuous, 324 - 3

        def compute_deviance(ratio):
            covariance = np.eye(324) + ratio * self.kinship
            information = self.design.T @ np.linalg.solve(covariance, self.design)
            square = y @ self.build_projection(np.ones(324), ratio) @ y
            return sum(np.linalg.slogdet(m)[1] for m in (covariance, information)) + df * np.log(
                square
            )

        ratio = optimize.minimize_scalar(compute_deviance, bounds=(0, 10), method="bounded").x
        projection = self.build_projection(np.ones(324), ratio)
        return ratio, projection @ y, projection * (y @ projection @ y / df)

    def fit_dense_logistic(self):
        predictor, ratio = np.zeros(324), 0.5
        for _ in range(30):
            mean = expit(predictor)
            noise = 1 / (mean * (1 - mean))
            working = predictor + (self.binary - mean) * noise
            projection = self.build_projection(noise, ratio)
            residual = projection @ working
            product, predictor = self.kinship @ residual, working - residual * noise
            ratio += (residual @ product - np.vdot(projection, self.kinship)) / (
                product @ projection @ product
            )
        return ratio, self.binary - mean, projection

    def fit_model(self, trait, form):
        model_type = LinearModel if trait == "continuous" else LogisticModel
        independent = model_type.fit(getattr(self, trait), self.covariates)
        return add_random_effect(independent, self.forms[form])


@pytest.fixture(scope="module")
def study():
    return Study()


@pytest.fixture(scope="module", params=["continuous", "binary"])
def reference(request, study):
    fit = study.fit_dense_linear if request.param == "continuous" else study.fit_dense_logistic
    return request.param, *fit()


@pytest.mark.parametrize("form", FORMS)
def test_forms_equal_the_tabular_relationship_matrix(study, form):
    np.testing.assert_allclose(
        study.forms[form].multiply_values(np.eye(324)), study.kinship, atol=1e-9
    )
    indices = np.array([5, 3, 3, 100])
    subset = study.forms[form].select_samples(indices).multiply_values(np.eye(4))
    np.testing.assert_allclose(subset, study.kinship[np.ix_(indices, indices)], atol=1e-9)


@pytest.mark.parametrize("form", FORMS)
def test_scores_and_kernel_equal_a_dense_fit(study, reference, form):
    trait, expected_ratio, residual, projection = reference
    model, ratio = study.fit_model(trait, form)
    assert ratio == pytest.approx(expected_ratio, rel=1e-3)
    assert ratio > 0.2
    covariance = study.genotypes.T @ projection @ study.genotypes
    scores = model.compute_scores(study.matrix)
    np.testing.assert_allclose(scores.value, residual @ study.genotypes, atol=2e-3)
    np.testing.assert_allclose(scores.variance, covariance.diagonal(), rtol=1e-3)
    np.testing.assert_allclose(model.compute_score_covariance(study.matrix), covariance, atol=0.02)
    p = model.compute_tail(study.matrix, scores).p
    # A binary trait's tails are discrete, so they follow the normal ones only on average.
    assert abs(np.log(p / (2 * stats.norm.sf(np.abs(scores.z)))).mean()) < 0.05

    result = model.test_kernel(KernelFactor.from_columns(study.matrix, np.ones(30)), 0)
    expected = Mixture(np.linalg.eigvalsh(covariance), np.ones(30)).compute_tail(result.statistic)
    assert result.statistic == pytest.approx(scores.value @ scores.value)
    assert result.compute_mixture_p() == pytest.approx(expected, rel=0.01)
    assert result.p == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("form", FORMS)
def test_null_draws_have_the_covariance_of_the_scores(study, reference, form):
    trait, _, _, projection = reference
    model = study.fit_model(trait, form)[0]
    draws = model.draw_residuals(np.random.default_rng(0), 4000)
    # The leading eigenvectors of K are where independent draws have far too much variance.
    directions = np.column_stack([study.genotypes, np.linalg.eigh(study.kinship)[1][:, -5:]])
    expected = np.einsum("ij,ij->j", directions, projection @ directions)
    np.testing.assert_allclose((directions.T @ draws).var(axis=1), expected, rtol=0.1)


def test_slopes_equal_generalized_least_squares(study):
    import statsmodels.api as sm

    model, ratio = study.fit_model("continuous", "blocks")
    effects = model.estimate_effects(study.matrix, model.compute_scores(study.matrix))
    design = np.column_stack([study.design, study.genotypes[:, 0]])
    expected = sm.GLS(study.continuous, design, np.eye(324) + ratio * study.kinship).fit()
    actual = effects.beta[0], effects.se[0], effects.p[0]
    np.testing.assert_allclose(actual, (expected.params[3], expected.bse[3], expected.pvalues[3]))


def test_log_odds_ratios_are_close_to_a_refitted_mixed_model(study):
    model, ratio = study.fit_model("binary", "blocks")
    effects = model.estimate_effects(study.matrix, model.compute_scores(study.matrix))
    for column in np.flatnonzero(~effects.penalized)[:4]:
        design, predictor = (
            np.column_stack([study.design, study.genotypes[:, column]]),
            np.zeros(324),
        )
        for _ in range(8):
            mean = expit(predictor)
            noise = 1 / (mean * (1 - mean))
            working = predictor + (study.binary - mean) * noise
            inverse = np.linalg.inv(np.diag(noise) + ratio * study.kinship)
            covariance = np.linalg.inv(design.T @ inverse @ design)
            beta = covariance @ design.T @ inverse @ working
            predictor = working - noise * (inverse @ (working - design @ beta))
        assert effects.se[column] == pytest.approx(covariance[3, 3] ** 0.5, rel=0.05)
        assert effects.beta[column] == pytest.approx(beta[3], abs=0.1 * effects.se[column])


def test_large_kernel_approximation_is_close_to_the_exact_one(study, reference, monkeypatch):
    model = study.fit_model(reference[0], "blocks")[0]
    factor = KernelFactor.from_columns(study.matrix, np.ones(30))
    exact = model.test_kernel(factor, 0)
    monkeypatch.setattr(mixed_tails, "MAX_EXACT_COLUMNS", 0)
    assert model.test_kernel(factor, 0).p == pytest.approx(exact.p, rel=0.15)


def test_carriers_who_are_all_cases_get_a_finite_tail(study):
    model = study.fit_model("binary", "blocks")[0]
    cases = np.flatnonzero(study.binary)
    matrix = sparse.csc_array(
        np.column_stack([np.isin(np.arange(324), cases[:k]) for k in (1, 12)]) * 1.0
    )
    p = model.compute_tail(matrix, model.compute_scores(matrix)).p
    probabilities = [model.conditional.mean[cases[:k]].prod() for k in (1, 12)]
    assert (p > 0.05 * np.array(probabilities)).all()


def test_unconverged_fit_is_an_error(study, monkeypatch):
    monkeypatch.setattr(variance_component, "_MAX_STEPS", 1)
    with pytest.raises(InputError, match="did not converge"):
        study.fit_model("binary", "blocks")
