"""`case`, `control` and `quantitative` apply only to the traits that they fit."""

import numpy as np
import polars as pl
import pytest

import cnvstat
from tests.inputs import make_cohort

SAMPLE_COUNT = 60
TRAITS = {
    "response": ["resistant", "sensitive", "sensitive", "early"] * 15,
    "status": [2, 1, 1] * 20,
    "flag": [1, 0, 0, 0, 0] * 12,
    "count": [0, 1, 2, 2] * 15,
    "age": np.arange(SAMPLE_COUNT),
}


def run_burden(traits, **options):
    """Return the results of `traits`, and each one's encoding."""
    sheet = pl.DataFrame({"sample": [f"p{k}" for k in range(SAMPLE_COUNT)], **TRAITS})
    calls = (f"p{k} 1 1 {100 + k} 1" for k in range(0, SAMPLE_COUNT, 7))
    cohort = make_cohort(*calls, sheet=sheet, **options)
    results = cnvstat.run_test(cnvstat.burden, cohort, trait=traits)
    return results, {item.trait: item.value for item in results.choices if item.name == "encoding"}


def test_trait_types_mix_in_one_run():
    options = {"case": "resistant", "control": "sensitive", "quantitative": True}
    results, encodings = run_burden(list(TRAITS), **options)
    assert encodings == {
        "response": "resistant = case; sensitive = control; early = unknown",
        "status": "2 = case; 1 = control",
        "flag": "1 = case; 0 = control",
        "count": "quantitative",
        "age": "quantitative",
    }
    rows = results["burden"].filter(model="all", measure="calls")
    assert rows["n"].to_list() == [45, 60, 60, 60, 60]
    assert rows["odds_ratio"].is_null().to_list() == [False, False, False, True, True]


def test_numeric_codes_do_not_apply_to_a_measurement_that_contains_them():
    _, encodings = run_burden(["count", "flag", "age"], case="2", control="1")
    assert encodings == {
        "count": "2 = case; 1 = control; 0 = unknown",
        "flag": "1 = case; 0 = control",
        "age": "quantitative",
    }


def test_misspelt_control_value_is_rejected():
    with pytest.raises(cnvstat.InputError, match="but not sensitiv"):
        run_burden(["response", "age"], case="resistant", control="sensitiv")
