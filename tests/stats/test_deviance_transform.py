import numpy as np
import pytest
from scipy import optimize, sparse

import cnvstat
from cnvstat.models.logistic import LogisticModel
from cnvstat.stats.deviance_transform import compute_deviance_root
from tests.methods.studies import make_cohort


@pytest.mark.parametrize(("up", "down", "count"), [(0.3, 0, 4), (0.1, 0.1, 2), (2, 0.5, -3)])
def test_transform_is_the_root_deviance_of_a_difference_of_counts(up, down, count):
    def compute_exponent(t):
        return up * np.expm1(t) + down * np.expm1(-t) - t * count

    variance = up + down
    z, skewness = (count - up + down) / variance**0.5, (up - down) / variance**1.5
    expected = min(np.sqrt(-2 * optimize.minimize_scalar(compute_exponent).fun), abs(z))
    assert compute_deviance_root(z, skewness, 1 / variance) == pytest.approx(expected)


def test_cumulants_are_those_of_the_centered_regressor():
    y, g = np.repeat([1.0, 0], [20, 180]), np.repeat([-2.0, 1, 0], [3, 30, 167])
    null, column = LogisticModel.fit(y, np.zeros((200, 0))), sparse.csc_array(g[:, None])
    scale = null.compute_scores(column).variance ** -0.5
    standard = (g - g.mean()) * scale
    expected = 0.09 * 0.8 * np.sum(standard**3), 0.09 * (1 - 6 * 0.09) * np.sum(standard**4)
    assert null.compute_score_cumulants(column, scale)[0] == pytest.approx(expected)


def test_loci_with_one_loss_and_one_gain_do_not_mask_a_signal():
    calls = [(sample_index, "1", 1, 100, -1) for sample_index in [*range(6), *range(1000, 1034)]]
    for locus in range(1, 300):
        calls += [
            (2000 + 2 * locus + k, "2", 1000 * locus, 1000 * locus + 9, 2 * k - 1) for k in (0, 1)
        ]
    table = cnvstat.scan(make_cohort(calls, phenotype=[1] * 50 + [0] * 4950))
    assert table.filter(chrom="1", model="del")["p_fwer"].item() < 0.01
