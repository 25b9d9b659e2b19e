import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from cnvstat.models import linear
from cnvstat.models.linear import LinearModel
from cnvstat.models.logistic import LogisticModel
from cnvstat.stats.columns import SparseColumns, project_columns


def compute_p(y, g, model_class=LogisticModel, covariates=None):
    x = np.zeros((y.size, 0)) if covariates is None else covariates
    model, matrix = model_class.fit(y, x), sparse.csc_array(g[:, None] * 1.0)
    tail = model.compute_tail(matrix, model.compute_scores(matrix))
    return tail.p[0], tail.method[0]


def make_two_by_two_data(sample_count, cases, carriers, both):
    y, g = np.zeros(sample_count), np.arange(sample_count) < carriers
    y[:both] = y[carriers : carriers + cases - both] = 1
    k = np.arange(carriers + 1)
    distance = np.abs(k - carriers * cases / sample_count) - abs(
        both - carriers * cases / sample_count
    )
    probability = stats.hypergeom.pmf(k, sample_count, cases, carriers)
    return y, g, probability[distance > 1e-9].sum(), probability[distance > -1e-9].sum()


@given(st.integers(30, 3000), st.floats(0, 1), st.integers(1, 10), st.floats(0, 1))
def test_few_carriers_match_the_hypergeometric_tail(
    sample_count, case_fraction, carriers, overlap_fraction
):
    cases = int(np.clip(case_fraction * sample_count, 1, sample_count - 1))
    low, high = max(0, carriers + cases - sample_count), min(carriers, cases)
    y, g, _, inclusive_tail = make_two_by_two_data(
        sample_count, cases, carriers, round(low + overlap_fraction * (high - low))
    )
    assert compute_p(y, g) == (pytest.approx(inclusive_tail, rel=1e-6, abs=0), "exact")


@pytest.mark.parametrize(
    "counts",
    [
        (20_000, 200, 40, 3),
        (20_000, 200, 40, 8),
        (20_000, 200, 11, 4),
        (20_000, 19_800, 40, 34),
        (4000, 2000, 12, 12),
        (4000, 2000, 200, 140),
        (4000, 400, 3000, 250),
        (4000, 40, 3980, 36),
    ],
)
def test_saddlepoint_lies_within_the_exact_range(counts):
    y, g, strict_tail, inclusive_tail = make_two_by_two_data(*counts)
    p, method = compute_p(y, g)
    assert method == ("mid-p" if counts[1] == 40 or counts[2] == counts[3] else "saddlepoint")
    assert max(strict_tail * 2 / 3, inclusive_tail / 5) < p < inclusive_tail * 1.5


@given(st.integers(30, 200), st.floats(0.1, 0.9), st.floats(0, 1), st.floats(0, 1))
def test_small_samples_match_the_hypergeometric_mid_p(
    sample_count, case_fraction, carrier_fraction, overlap_fraction
):
    cases, carriers = int(case_fraction * sample_count), 11 + int(carrier_fraction * 18)
    low, high = max(0, carriers + cases - sample_count), min(carriers, cases)
    both = round(low + overlap_fraction * (high - low))
    y, g, strict_tail, inclusive_tail = make_two_by_two_data(sample_count, cases, carriers, both)
    mid_p = (strict_tail + inclusive_tail) / 2
    assert compute_p(y, g) == (pytest.approx(mid_p, rel=1e-5, abs=0), "mid-p")


def test_small_sample_with_losses_and_gains_matches_enumeration():
    g = np.repeat([-1, 1, 2, 0], [6, 5, 3, 26])
    y = np.concatenate([np.arange(n) < k for n, k in [(6, 0), (5, 5), (3, 3), (26, 12)]]) * 1.0
    a, b, c = np.mgrid[:7, :6, :4]
    counts = np.stack([a, b, c, 20 - a - b - c], axis=-1)
    probability = stats.multivariate_hypergeom.pmf(counts, [6, 5, 3, 26], 20)
    excess = np.abs(b + 2 * c - a - g.sum() / 2) - abs(g @ y - g.sum() / 2)
    assert compute_p(y, g)[0] == pytest.approx(np.sum(probability * (1 + np.sign(excess))) / 2)


@pytest.mark.parametrize("distribution", ["normal", "lognormal", "uniform", "poisson"])
def test_tabulated_tails_match_the_contour_integral(monkeypatch, distribution):
    rng = np.random.default_rng(1)
    y, x = getattr(rng, distribution)(size=20_000) * 1.0, rng.normal(size=(20_000, 3))
    counts = np.geomspace(1, 4000, 300).astype(int)
    # Carriers are sampled by their trait, so that the tails reach 1e-6.
    tilts = rng.uniform(-4, 4, counts.size) / np.sqrt(counts)
    keys = stats.zscore(stats.rankdata(y))[:, None] * tilts + rng.gumbel(size=(y.size, counts.size))
    thresholds = [np.partition(keys[:, k], -n)[-n] for k, n in enumerate(counts)]
    matrix, model = sparse.csc_array((keys >= thresholds) * 1.0), LinearModel.fit(y, x)
    tabulated = model.compute_tail(matrix, model.compute_scores(matrix))
    monkeypatch.setattr(linear, "look_up_tails", lambda *_: np.full((counts.size, 2), np.nan))
    integrated = model.compute_tail(matrix, model.compute_scores(matrix))
    assert np.mean(tabulated.p != integrated.p) > 0.9
    is_smooth = counts > (0 if distribution in ("normal", "lognormal") else 20)
    assert tabulated.p[is_smooth] == pytest.approx(integrated.p[is_smooth], rel=0.1, abs=0)


@pytest.mark.parametrize("shape", [1, 20, 10_000])
def test_tabulated_tails_of_losses_and_gains_match_the_contour_integral(monkeypatch, shape):
    rng = np.random.default_rng(2)
    y, x = rng.gamma(shape, size=10_000), rng.normal(size=(10_000, 3))
    mask = rng.random((y.size, 300)) < np.geomspace(3e-4, 0.02, 300)
    matrix = sparse.csc_array(
        mask * rng.choice([-1.0, 1, 1, -2], mask.shape, p=[0.3, 0.3, 0.38, 0.02])
    )
    model = LinearModel.fit(y, x)
    tabulated = model.compute_tail(matrix, model.compute_scores(matrix))
    monkeypatch.setattr(linear, "look_up_tails", lambda *_: np.full((300, 2), np.nan))
    integrated = model.compute_tail(matrix, model.compute_scores(matrix))
    assert np.mean(np.abs(tabulated.p - integrated.p) > 0) > 0.5
    assert tabulated.p == pytest.approx(integrated.p, rel=0.1, nan_ok=True)
    assert tabulated.calibrated_z == pytest.approx(integrated.calibrated_z, abs=0.1, nan_ok=True)


@pytest.mark.parametrize("model_class", [LinearModel, LogisticModel])
@pytest.mark.parametrize("effect", [0.02, 0.1, 0.25])
def test_common_dosage_matches_the_likelihood_ratio_test(model_class, effect):
    rng = np.random.default_rng(1)
    g, x = rng.binomial(2, 0.2, 10_000) * rng.uniform(0.9, 1, 10_000), rng.normal(size=(10_000, 2))
    y = 1.0 * (rng.logistic(size=g.size) < effect * g + x[:, 0])
    peer, design = sm.OLS if model_class is LinearModel else sm.Logit, sm.add_constant(x)
    full, null = (peer(y, terms).fit(disp=0) for terms in (np.column_stack([design, g]), design))
    expected = stats.chi2.sf(2 * (full.llf - null.llf), 1)
    assert compute_p(y, g, model_class, x)[0] == pytest.approx(expected, rel=0.1, abs=0)


@pytest.mark.parametrize("carriers", [1, 5, 40, 400])
@pytest.mark.parametrize("level", [0.05, 0.002])
def test_skewed_trait_matches_resampling(carriers, level):
    rng = np.random.default_rng(carriers)
    y, g = rng.lognormal(size=20_000), np.arange(20_000) < carriers
    # Shift the carriers so that their sum lies at the (1 - level) quantile of its distribution.
    sums = np.zeros(200_000)
    for _ in range(carriers):
        sums += rng.choice(y - y.mean(), sums.size)
    y[g] += (np.quantile(np.abs(sums), 1 - level) - np.sum(y[g] - y.mean())) / carriers
    assert compute_p(y, g, LinearModel)[0] == pytest.approx(level, rel=0.25)


def test_normal_trait_matches_the_t_test():
    rng = np.random.default_rng(1)
    g = rng.poisson(0.05, 20_000)
    y = rng.normal(size=g.size) + 0.12 * g
    assert compute_p(y, g, LinearModel)[0] == pytest.approx(stats.linregress(g, y).pvalue, rel=0.1)


def test_a_regressor_without_variance_has_no_p():
    y, x = np.arange(40.0) % 2, (np.arange(40.0) % 3)[:, None]
    for g in np.zeros(40), np.ones(40), 2 * x[:, 0] + 1:
        assert np.isnan(compute_p(y, g, covariates=x)[0])


def test_projection_in_parts_equals_dense_product():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(20_000, 4)) * (rng.random((20_000, 4)) < [0.5, 0.001, 0, 0.02])
    weight, basis = rng.random(20_000), rng.normal(size=(20_000, 7))
    columns = SparseColumns.from_matrix(sparse.csc_array(values))
    projection, square_sums = project_columns(columns, weight, basis)
    np.testing.assert_allclose(projection, (values.T * weight) @ basis, atol=1e-10)
    np.testing.assert_allclose(square_sums, weight @ values**2)
