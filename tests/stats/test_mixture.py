import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cnvstat.stats.mixture import Mixture


def make_mixture(weights, counts):
    return Mixture(np.array(weights, dtype=float), np.array(counts, dtype=float))


@pytest.mark.parametrize("df", [1, 2, 5.5, 100, 1e5])
@pytest.mark.parametrize("p", [0.999999, 0.5, 0.3, 1e-3, 1e-20, 1e-299])
def test_one_weight_is_a_chi_square(df, p):
    q = 3 * stats.chi2.isf(p, df)
    assert make_mixture([3], [df]).compute_tail(q) == pytest.approx(p, rel=1e-9, abs=0)
    assert make_mixture([3], [df]).compute_moment_matched_tail(q) == pytest.approx(
        p, rel=1e-8, abs=0
    )


@pytest.mark.parametrize(("numerator_df", "residual_df"), [(1, 1), (5, 3), (1, 1000), (3, 500_000)])
@pytest.mark.parametrize("p", [0.9999, 0.5, 1e-3, 1e-6])
def test_ratio_with_equal_weights_is_a_beta(numerator_df, residual_df, p):
    ratio = stats.beta.isf(p, numerator_df / 2, residual_df / 2)
    expected = stats.beta.sf(ratio, numerator_df / 2, residual_df / 2)
    assert make_mixture([1], [numerator_df]).compute_ratio_tail(
        ratio, numerator_df + residual_df
    ) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("df", [1, 2, 50])
@pytest.mark.parametrize("q", [0, 5e-324, 1e-237, 1e-101, 1e-79, 1e-30])
def test_statistic_next_to_zero(df, q):
    assert make_mixture([1], [df]).compute_tail(q) == pytest.approx(1, abs=1e-12)
    assert make_mixture([-1], [df]).compute_tail(-q) == pytest.approx(0, abs=1e-12)


@given(
    st.lists(st.integers(-12, 12).filter(bool), min_size=1, max_size=5, unique=True),
    st.floats(-50, 2000),
)
def test_pairs_of_either_sign_match_the_closed_form(steps, q):
    weights = [np.sign(step) * 1.5 ** (abs(step) - 6) for step in steps]
    terms = [
        np.exp(-q / (2 * a)) * np.prod([a / (a - b) for b in weights if b != a])
        for a in weights
        if (a > 0) == (q >= 0)
    ]
    expected = max(sum(terms) if q >= 0 else 1 - sum(terms), 1e-300)
    actual = make_mixture(weights, [2] * len(weights)).compute_tail(q)
    assert actual == pytest.approx(expected, rel=1e-7, abs=0 if q >= 0 else 1e-11)
