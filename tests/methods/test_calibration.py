"""A quick, seeded part of validation/calibration.py."""

import pytest

from validation.calibration import estimate_error_ratios


@pytest.mark.slow
def test_type_i_error_with_few_cases_and_a_confounder():
    ccret, enrich = estimate_error_ratios("1:99", True, ["ccret", "enrich"], (0.01,), 100, 40)
    for ratio, error in ccret["p"], enrich["p"]:
        assert error < 0.2
        assert 0.7 - 2 * error < ratio < 1.3
    assert ccret["published"][0] > 1.5
