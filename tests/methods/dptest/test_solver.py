import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from cnvstat.methods.dptest.solver import (
    Penalty,
    compute_fitted_score,
    compute_fitted_values,
    solve_fused_lasso,
)
from cnvstat.methods.dptest.tracks import fit_tracks
from cnvstat.methods.dptest.tuning import choose_penalty
from cnvstat.simulation.probes import add_cnv_effects, simulate_noise
from validation.dptest_peers import compute_objective, run_cyclic_descent, update_block


def simulate_problem(seed, probe_count=60, sample_count=12, shift=2):
    rng = np.random.default_rng(seed)
    y = rng.standard_normal(sample_count)
    y = (y - y.mean()) / y.std()
    values = simulate_noise(rng, probe_count, sample_count)
    add_cnv_effects(
        rng, values, probe_count // 3, np.where(y > 0, 0.9, 0.1), shift, probe_count // 4
    )
    return values.astype(float), y


def fit_jumps(values, y, penalty, tolerance):
    return np.diff(
        compute_fitted_values(values, y, penalty, solve_fused_lasso(values, y, penalty, tolerance)),
        axis=0,
    )


def test_block_update_is_the_minimum_over_one_row():
    rng = np.random.default_rng(1)
    y = np.array([1.0, 1, -1, -1])
    for _ in range(20):
        b, (lambda_trait, lambda_group) = rng.normal(size=4), rng.uniform(0, 1, 2)

        def compute_cost(row, b=b, lambda_trait=lambda_trait, lambda_group=lambda_group):
            size = np.sqrt(np.mean(row**2))
            penalties = lambda_trait * abs(row @ y) + lambda_group * 4 * np.log1p(size)
            return np.sum((row - b) ** 2) / 2 + penalties

        row = b.copy()
        update_block(row, y, lambda_trait, lambda_group)
        assert compute_cost(row) <= minimize(compute_cost, b, method="Nelder-Mead").fun + 1e-9


def test_cumulative_sums_give_the_iterates_of_a_dense_design():
    values, y = simulate_problem(2, probe_count=15)
    penalty, design = Penalty(1, 0.4), np.tril(np.ones((15, 15)))[:, 1:]
    design -= design.mean(axis=0)
    jumps = np.zeros((14, y.size))
    for j in [*range(14)] * 3:
        jumps[j], x = 0, design[:, j]
        jumps[j] = (values - design @ jumps).T @ x / (x @ x)
        update_block(jumps[j], y, penalty.lambda_trait / (x @ x), penalty.lambda_group / (x @ x))
    assert np.abs(jumps).max() > 0.1
    np.testing.assert_allclose(run_cyclic_descent(values, y, penalty, 3), jumps, atol=1e-10)


@given(st.integers(0, 999), st.integers(2, 80), st.floats(0.05, 8), st.floats(0.1, 0.9))
def test_no_exact_update_of_a_row_improves_the_fit(seed, probe_count, size, alpha):
    (values, y), penalty = simulate_problem(seed, probe_count), Penalty(size, alpha)
    jumps = fit_jumps(values, y, penalty, 1e-9)
    assert np.abs(run_cyclic_descent(values, y, penalty, 1, jumps) - jumps).max() < 1e-6


@pytest.mark.parametrize("size", [0.4, 3, 6])
def test_single_precision_reaches_the_objective_of_cyclic_descent(size):
    (values, y), penalty = (
        simulate_problem(3, probe_count=300, sample_count=100, shift=1),
        Penalty(size, 0.4),
    )
    fast = fit_jumps(np.float32(values), np.float32(y), penalty, 1e-4)
    reference = run_cyclic_descent(values, y, penalty, 4000)
    assert np.count_nonzero(reference.any(axis=1)) > 2
    # The objective is not convex, and cyclic descent can stop in a higher local minimum.
    assert compute_objective(values, y, fast, penalty) <= compute_objective(
        values, y, reference, penalty
    ) * (1 + 1e-6)


@pytest.mark.parametrize("size", [0.5, 3])
def test_tracks_match_the_full_fit_conditional_on_its_residual_jumps(size):
    (values, y), penalty = simulate_problem(4, probe_count=200, sample_count=50), Penalty(size, 0.4)
    jumps = solve_fused_lasso(values, y, penalty, 1e-9)
    delta = np.sqrt((jumps.size**2 - jumps.abs_eta**2).clip(0))
    track = fit_tracks((values @ y / y.size)[:, None], delta, penalty, 1e-7)[:, 0]
    assert np.ptp(track) > 0.2
    np.testing.assert_allclose(track, compute_fitted_score(values, y, penalty, jumps), atol=1e-4)


@given(st.integers(0, 999), st.integers(1, 50), st.floats(0.05, 3))
def test_tracks_satisfy_the_optimality_conditions(seed, probe_count, size):
    rng, penalty = np.random.default_rng(seed), Penalty(size, 0.4)
    scores = rng.normal(size=(probe_count, 3))
    delta = rng.uniform(0.1, 1, probe_count - 1) * (rng.random(probe_count - 1) < 0.5)
    for score, track in zip(scores.T, fit_tracks(scores, delta, penalty, 1e-7).T, strict=True):
        gradient, eta = np.cumsum(track - score), np.diff(track)
        d = np.hypot(eta, delta)
        eta_fraction = np.where(delta > 0, np.abs(eta) / d.clip(1e-30), 1)
        slope = penalty.lambda_trait + penalty.lambda_group * eta_fraction / (1 + d)
        assert abs(gradient[-1]) < 1e-3
        assert np.all(np.abs(gradient[:-1]) <= slope + 1e-3)
        np.testing.assert_allclose(
            (gradient[:-1] * np.sign(eta))[eta != 0], slope[eta != 0], atol=1e-3
        )


def test_a_track_is_independent_of_the_other_columns():
    scores, delta = np.random.default_rng(5).normal(size=(500, 64)), np.full(499, 0.3)
    batch_fit = fit_tracks(scores, delta, Penalty(3, 0.4), 1e-2)
    single_fit = fit_tracks(scores[:, 7:8], delta, Penalty(3, 0.4), 1e-2)
    np.testing.assert_allclose(batch_fit[:, 7:8], single_fit, atol=1e-5)


def test_cross_validation_picks_a_penalty_that_recovers_the_signal():
    rng = np.random.default_rng(6)
    signal = np.repeat(rng.normal(size=(10, 40)), 30, axis=0)
    values, y = np.float32(signal + rng.normal(size=signal.shape)), np.float32([1, -1] * 20)
    selected = choose_penalty([lambda: values], y, 1, "cv", "cv")

    def compute_error(size):
        penalty = Penalty(size, selected.alpha)
        return np.mean(
            (
                compute_fitted_values(
                    values, y, penalty, solve_fused_lasso(values, y, penalty, 1e-3)
                )
                - signal
            )
            ** 2
        )

    assert compute_error(selected.size) < min(
        0.1, compute_error(selected.size / 4), compute_error(selected.size * 4)
    )
