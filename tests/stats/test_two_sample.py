"""Fisher's exact test and the rank-sum test, compared with SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from cnvstat.stats.fisher import compute_fisher_p
from cnvstat.stats.ranks import compute_rank_sum_p


@given(st.lists(st.integers(0, 60), min_size=4, max_size=4))
def test_fisher_matches_scipy(cells):
    a, b, c, d = cells
    expected = {
        side: stats.fisher_exact([[a, b], [c, d]], side).pvalue
        for side in ("two-sided", "greater", "less")
    }
    expected["doubled"] = min(2 * min(expected.pop("less"), expected["greater"]), 1)
    for alternative, p in expected.items():
        actual = compute_fisher_p(a, a + b, a + c, sum(cells), alternative=alternative)
        assert float(actual) == pytest.approx(p, rel=1e-9, abs=0)


def test_fisher_broadcasts_over_large_tables():
    both, first = np.array([0, 2500, 2800, 3700, 25_000]), np.array([3, *[25_000] * 4])
    expected = stats.hypergeom.sf(both - 1, 500_000, 50_000, first).clip(1e-300)
    actual = compute_fisher_p(both, first, 50_000, 500_000, alternative="greater")
    assert actual == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("continuity", [True, False])
def test_rank_sum_matches_scipy(continuity):
    rng = np.random.default_rng(1)
    values, members = rng.poisson(5, 80) * 1.0, rng.random((4, 80)) < 0.3
    options = {"use_continuity": continuity, "method": "asymptotic"}
    expected = [stats.mannwhitneyu(values[m], values[~m], **options).pvalue for m in members]
    actual = compute_rank_sum_p(sparse.csr_array(members * 1.0), values, continuity=continuity)
    assert actual == pytest.approx(expected)
