import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from cnvstat.stats.convergence import compute_bulk_ess, compute_rhat

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import arviz


@given(
    seed=st.integers(0, 1000),
    chains=st.integers(2, 5),
    length=st.integers(20, 600),
    autocorrelation=st.sampled_from([-0.8, 0, 0.5, 0.95, 0.999]),
    chain_offset_sd=st.sampled_from([0, 0.3, 5]),
    decimals=st.sampled_from([0, 9]),
)
def test_diagnostics_agree_with_arviz(
    seed, chains, length, autocorrelation, chain_offset_sd, decimals
):
    rng = np.random.default_rng(seed)
    draws = lfilter([1], [1, -autocorrelation], rng.standard_t(3, (chains, length)))
    draws = (draws + chain_offset_sd * rng.normal(size=(chains, 1))).round(decimals)
    assert compute_rhat(draws) == pytest.approx(arviz.rhat(draws), rel=1e-9)
    assert compute_bulk_ess(draws) == pytest.approx(arviz.ess(draws), rel=1e-9)


def test_a_constant_has_no_diagnostics():
    assert np.isnan([compute_rhat(np.ones((4, 100))), compute_bulk_ess(np.ones((4, 100)))]).all()
