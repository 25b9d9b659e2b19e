"""Kernel p-values, compared with exact enumeration and with refitted null traits."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from cnvstat.models.linear import LinearModel
from cnvstat.models.logistic import LogisticModel
from cnvstat.stats import spectrum
from cnvstat.stats.factor import KernelFactor, find_distinct_columns
from cnvstat.stats.kernel import calibrate_tail
from cnvstat.stats.monte_carlo_tail import TailSampler
from cnvstat.stats.quadratic import build_quadratic_form


def make_factor(dense, weights):
    return KernelFactor.from_columns(
        sparse.csc_array(dense.astype(float)), np.array(weights, dtype=float)
    )


def make_two_loci(first, second):
    """Return 20,000 samples with 200 cases: `first` among 40 carriers, `second` among 25."""
    y, loci = np.zeros(20_000), np.zeros((20_000, 2))
    loci[:40, 0] = loci[40:65, 1] = 1
    y[:first] = y[40 : 40 + second] = y[100 : 300 - first - second] = 1
    return y, make_factor(loci, [2, 2])


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize(
    ("cases", "q", "published"),
    [((2, 1), 6.245, 0.0091), ((4, 1), 27.045, 8.3e-9), ((6, 2), 68.845, 1.7e-20)],
)
def test_p_lies_within_the_exact_range(cases, q, published, flip):
    y, factor = make_two_loci(*cases)
    result = LogisticModel.fit(1 - y if flip else y, y[:, None][:, :0]).test_kernel(factor, 1)
    a, b = np.mgrid[:41, :26]
    probability = stats.multivariate_hypergeom.pmf(
        np.dstack([a, b, 200 - a - b]), [40, 25, 19_935], 200
    )
    statistic = 2 * (a - 0.4) ** 2 + 2 * (b - 0.25) ** 2
    assert result.statistic == pytest.approx(q)
    assert result.compute_mixture_p() == pytest.approx(published, rel=0.01, abs=0)
    assert probability[statistic > q + 1e-6].sum() * 2 / 3 < result.p
    assert result.p < probability[statistic > q - 1e-6].sum() * 1.5


@pytest.mark.parametrize("top", [(0, 5, 30), (0, 1, 2)])
def test_continuous_p_matches_every_permutation(top):
    y = np.sort(np.random.default_rng(1).lognormal(size=150))[::-1].copy()
    loci = np.zeros((150, 2))
    loci[list(top[:2]), 0] = loci[top[2], 1] = 1
    result = LinearModel.fit(y, loci[:, :0]).test_kernel(make_factor(loci, [1, 1]), 1)
    a, b, c = np.indices((150,) * 3)
    r = y - y.mean()
    statistic = ((r[a] + r[b]) ** 2 + r[c] ** 2)[(a != b) & (a != c) & (b != c)]
    assert result.p == pytest.approx(np.mean(statistic >= result.statistic * (1 - 1e-9)), rel=0.3)


def test_sampling_reports_its_lower_bound():
    y, factor = make_two_loci(12, 3)
    result = LogisticModel.fit(y, np.zeros((y.size, 0))).test_kernel(factor, 1)
    assert (result.p, result.p_method) == (1e-10, "bound")


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("frequency", [0.01, 0.1])
def test_splitting_agrees_with_plain_draws(binary, frequency):
    rng = np.random.default_rng(3)
    x, loci = rng.normal(size=(600, 2)), rng.random((600, 8)) < frequency
    y = rng.random(600) < stats.logistic.cdf(x[:, 0] - 2) if binary else rng.lognormal(size=600)
    null = (LogisticModel if binary else LinearModel).fit(y.astype(float), x)
    form = build_quadratic_form(null, make_factor(loci, [3, 2, 1, 1, 1, 1, -1, -2]))
    sampler = TailSampler(form, 1, seed=1)
    sampler._observed = np.quantile(sampler._draw_particles(200_000).statistic, 1 - 1e-3)
    assert sampler.estimate_by_splitting(4000) == pytest.approx(1e-3, rel=0.3)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(("level", "expected_method"), [(0.2, "skewed mixture"), (0.02, "draws")])
def test_a_large_kernel_is_sampled_only_in_its_tail(binary, level, expected_method):
    rng = np.random.default_rng(4)
    loci = rng.random((20_000, 60)) < (0.1 if binary else 0.04) / np.arange(1, 61)
    y = rng.random(20_000) < 0.05 if binary else rng.gamma(0.5, size=20_000)
    null = (LogisticModel if binary else LinearModel).fit(
        y.astype(float), rng.normal(size=(20_000, 1))
    )
    form = build_quadratic_form(null, make_factor(loci, np.arange(1, 61) ** 2))
    draws = np.concatenate(
        [TailSampler(form, 1, k)._draw_particles(1000).statistic for k in range(20)]
    )
    form = replace(form, observed=np.quantile(draws, 1 - level))
    p, method = calibrate_tail(
        form, spectrum.compute_eigenvalues(form.factor, form.variance, form.projection), 1
    )
    assert method == expected_method
    assert 0.8 < p / level < 1.3


@pytest.mark.parametrize("trait", ["1:1", "1:19", "log-normal"])
@pytest.mark.parametrize("frequency", [0.004, 0.025])
def test_false_positives_with_a_refitted_confounder(trait, frequency):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(2000, 1))
    factors = [
        make_factor(rng.random((2000, 12)) < frequency * np.exp(x / 2), np.ones(12))
        for _ in range(20)
    ]
    p = []
    for _ in range(75):
        if trait == "log-normal":
            y = x[:, 0] + rng.lognormal(size=2000)
        else:
            y = rng.random(2000) < stats.logistic.cdf(x[:, 0] - (0 if trait == "1:1" else 3.3))
        null = (LogisticModel if trait != "log-normal" else LinearModel).fit(y.astype(float), x)
        p += [null.test_kernel(factor, len(p)).p for factor in factors]
    assert np.mean(np.array(p) < 0.05) == pytest.approx(0.05, abs=0.018)
    assert np.mean(np.array(p) < 0.5) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("disjoint", [False, True])
def test_lanczos_gives_the_tail_of_the_full_spectrum(monkeypatch, disjoint):
    rng = np.random.default_rng(2)
    loci = rng.random((4000, 1000)) < 0.03 / np.arange(1, 1001) ** 0.6
    if disjoint:
        loci = np.arange(4000)[:, None] // 2 == np.arange(1000)
    null = LinearModel.fit(rng.normal(size=4000), rng.normal(size=(4000, 2)))
    form = build_quadratic_form(null, make_factor(loci, np.ones(1000)))
    approximate = spectrum.compute_eigenvalues(form.factor, form.variance, form.projection)
    monkeypatch.setattr(spectrum, "MAX_EXACT_COLUMNS", 1000)
    exact = spectrum.compute_eigenvalues(form.factor, form.variance, form.projection)
    assert approximate.weights.size < exact.weights.size
    q = exact.sum_powers(1) + 5 * np.sqrt(2 * exact.sum_powers(2))
    assert approximate.compute_tail(q) == pytest.approx(exact.compute_tail(q), rel=1e-3)


@given(st.integers(1, 30), st.integers(1, 30), st.floats(0, 1), st.integers(0, 1000))
def test_the_exact_second_moment_matches_the_dense_product(rows, columns, density, seed):
    rng = np.random.default_rng(seed)
    dense = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < density)
    # Indexing columns leaves each row's indices unsorted.
    matrix = sparse.csr_array(dense)[:, rng.permutation(columns)]
    actual = spectrum._compute_squared_gram_norm(matrix, matrix.T.tocsr())
    assert actual == pytest.approx(np.sum((dense @ dense.T) ** 2))


def test_a_kernel_that_the_covariates_explain_is_untestable():
    carrier = np.arange(50)[:, None] < 10
    null = LogisticModel.fit(np.arange(50.0) % 2, carrier.astype(float))
    assert null.test_kernel(make_factor(carrier, [1]), 1) is None


def test_a_wide_factor_is_replaced_by_one_with_the_same_kernel():
    rng = np.random.default_rng(1)
    wide, weights = rng.random((20, 5000)) < 0.5, rng.random(5000)
    factor = make_factor(wide, weights)
    root = factor.matrix.toarray()
    assert root.shape == (20, 20)
    assert (root * factor.weights) @ root.T == pytest.approx((wide * weights) @ wide.T)


def test_distinct_columns_rebuild_the_matrix():
    dense = np.random.default_rng(1).integers(-1, 2, (3, 200)).astype(float)
    distinct, inverse_index = find_distinct_columns(sparse.csc_array(dense))
    assert distinct.shape[1] == np.unique(dense, axis=1).shape[1]
    assert (distinct.toarray()[:, inverse_index] == dense).all()
