import numpy as np
import pytest
from scipy import sparse, stats

from cnvstat.stats.multiple_testing import (
    adjust_benjamini_hochberg,
    adjust_bonferroni,
    combine_cauchy,
)
from cnvstat.stats.null_sampling import make_permutation_sampler
from cnvstat.stats.resampling import LinearTests, count_exceedances, map_draws


def test_permutations_are_uniform_within_strata():
    values, strata = np.array([0.0, 5, 1, 0, 2, 0, 7]), np.array([1, 0, 1, 1, 0, 1, 2])
    block = make_permutation_sampler(values, strata)(np.random.default_rng(1), 24_000)
    for stratum in range(3):
        inside = strata == stratum
        assert (np.sort(block[inside], axis=0) == np.sort(values[inside])[:, None]).all()
    counts = np.unique(block, axis=1, return_counts=True)[1]
    assert counts.size == 4 * 2
    assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("two_sided", [True, False])
@pytest.mark.parametrize("cumulative", [True, False])
def test_exceedances_equal_a_dense_count_on_any_number_of_threads(two_sided, cumulative):
    rng = np.random.default_rng(1)
    dense, y = (rng.random((30, 80)) < 0.1) * 1.0, (rng.random(80) < 0.3) * 1.0
    center, scale = dense.sum(axis=1) * y.mean(), rng.random(30)
    matrix = sparse.csr_array(np.diff(dense, axis=0, prepend=0) if cumulative else dense)
    tests = LinearTests(matrix, center, scale, two_sided, cumulative)

    drawn = np.hstack(list(map_draws(lambda block: block, make_permutation_sampler(y), 150, 7, 1)))
    z = (dense @ np.column_stack([y, drawn]) - center[:, None]) * scale[:, None]
    z = np.abs(z) if two_sided else z
    maxima = z.max(axis=0).clip(0)
    for thread_count in 1, 2:
        result = count_exceedances(
            tests, y, make_permutation_sampler(y), replicates=150, seed=7, thread_count=thread_count
        )
        assert result.p == pytest.approx(np.mean(z >= z[:, :1] - 1e-9, axis=1))
        assert result.p_family_wise == pytest.approx(np.mean(maxima >= z[:, :1] - 1e-9, axis=1))


def test_adjustments_skip_missing_tests():
    p = np.array([0.04, np.nan, 0.001, 0.03, 0.5, 0.03])
    known = ~np.isnan(p)
    assert adjust_benjamini_hochberg(p)[known] == pytest.approx(
        stats.false_discovery_control(p[known])
    )
    assert adjust_bonferroni(p)[known] == pytest.approx([0.2, 0.005, 0.15, 1, 0.15])
    assert np.isnan(adjust_benjamini_hochberg(p)[1])


def test_cauchy_combination_handles_ones_and_nan():
    p = np.array([[0.02, 0.02], [1e-200, 0.5], [1e-4, 1], [0.3, np.nan], [np.nan, np.nan]])
    combined = combine_cauchy(p, np.array([0.5, 0.5]))
    assert combined == pytest.approx(
        [0.02, 2e-200, 2e-4, 0.3, np.nan], rel=2e-3, abs=0, nan_ok=True
    )


@pytest.mark.parametrize("level", [0.05, 0.001])
def test_cauchy_combination_controls_type_one_error(level):
    p = np.random.default_rng(1).random((1_000_000, 4))
    combined = combine_cauchy(p, np.array([1, 1, 1, 3]) / 6)
    assert np.mean(combined < level) == pytest.approx(level, rel=0.2)
