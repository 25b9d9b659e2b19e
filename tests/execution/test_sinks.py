"""Selected, Parquet and many-trait output."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import cnvstat
from cnvstat.io.results import read_results
from cnvstat.io.writers.tables import iter_tsv_chunks
from cnvstat.stats.effective_traits import compute_sketch, compute_trait_weights
from tests.commands import get_input_arguments, read_tsv, run_cli

TRAITS = "--trait", "t0,flat,t1"


@pytest.fixture(scope="module")
def complete_run(multi_trait_arguments, tmp_path_factory):
    directory = tmp_path_factory.mktemp("complete")
    run_cli("scan", *multi_trait_arguments, *TRAITS, "--out", directory)
    return directory


def test_parquet_has_the_rows_of_tsv(multi_trait_arguments, complete_run, tmp_path):
    run_cli("scan", *multi_trait_arguments, *TRAITS, "--output-format=parquet", "--out", tmp_path)
    assert not (tmp_path / "scan.tsv").exists()
    table = pl.read_parquet(tmp_path / "scan.parquet")
    expected = read_tsv(complete_run / "scan.tsv").cast(table.schema)
    assert_frame_equal(table, expected, rel_tol=1e-5)
    paths = tmp_path / "scan.parquet", complete_run / "scan.tsv"
    assert_frame_equal(*(read_results(path, "scan") for path in paths), rel_tol=1e-5)


def test_max_p_selects_rows_after_correction(multi_trait_arguments, complete_run, tmp_path):
    run_cli("scan", *multi_trait_arguments, *TRAITS, "--max-p", 0.1, "--out", tmp_path)
    expected = read_tsv(complete_run / "scan.tsv")
    expected = expected.filter((pl.col("p") <= 0.1) | (pl.col("trait") == "flat"))
    table = read_tsv(tmp_path / "scan.tsv")
    assert_frame_equal(table.drop("max_p"), expected, check_dtypes=False)
    for selected in tmp_path / "scan.tsv", table:
        with pytest.raises(cnvstat.InputError, match="selected with"):
            cnvstat.meta([selected, complete_run / "scan.tsv"])


def test_many_traits_have_one_report_and_keep_every_row(simulated, tmp_path):
    sheet, rng = read_tsv(simulated / "samples.tsv"), np.random.default_rng(1)
    cohort = cnvstat.read(simulated / "calls.tsv", sheet)
    lead = cnvstat.scan(cohort, by="region").sort("carriers").row(-1, named=True)
    calls = cohort.calls.filter(
        pl.col("start").is_between(lead["start"], lead["end"]), chrom=lead["chrom"]
    )
    is_carrier = sheet["sample"].is_in(cohort.samples["sample"][calls["person"]].implode())
    values = rng.normal(size=(6, len(sheet)))
    values[0] += 3 * is_carrier.to_numpy()
    # Each trait occurs twice, so 12 traits are equivalent to 6.
    traits = sheet.select("sample", **{f"y{k}": values[k % 6] for k in range(12)})
    traits.write_csv(path := tmp_path / "traits.csv")
    arguments = *get_input_arguments(simulated), "--samples", path, "--by", "region"
    run_cli("scan", *arguments, "--trait", "y*", "--out", tmp_path)

    cohort = cnvstat.read(simulated / "calls.tsv", [sheet, traits])
    expected = cnvstat.scan(cohort, trait="y*", by="region")
    assert read_tsv(tmp_path / "scan.tsv")["p"].to_numpy() == pytest.approx(
        expected["p"].to_numpy(), rel=1e-5, nan_ok=True
    )
    choices = json.loads((tmp_path / "run.json").read_text())["choices"]
    choices = {choice["name"]: choice["value"] for choice in choices}
    assert choices["effective_traits"] == pytest.approx(6, abs=0.1)
    assert choices["study_wide_threshold"] == pytest.approx(
        0.05 / 6 / choices["distinct_tests"], rel=0.02
    )
    assert "in 2 traits" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "figures/locus_1.png").exists()


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9, 0.99])
def test_effective_number_controls_the_family_wise_error(correlation):
    rng, count = np.random.default_rng(2), 20
    covariance = correlation + (1 - correlation) * np.eye(count)
    traits = rng.multivariate_normal(np.zeros(count), covariance, 5000).T
    sketches = np.array([compute_sketch(trait, np.arange(5000), 5000) for trait in traits])
    effective_count = compute_trait_weights(sketches.astype(np.float32)).sum()
    # One test of each trait, at the level of one locus among 1,000.
    critical = stats.norm.isf(5e-5 / effective_count / 2)
    common = np.linspace(-9, 9, 20_001)
    shift, scale = np.sqrt(correlation) * common, np.sqrt(1 - correlation)
    inside = stats.norm.cdf(critical, shift, scale) - stats.norm.cdf(-critical, shift, scale)
    error_rate = np.trapezoid(stats.norm.pdf(common) * (1 - inside**count), common)
    assert 0.3 * 5e-5 < error_rate <= 1.01 * 5e-5


@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e300, max_value=1e300))
def test_written_numbers_have_six_digits(value):
    [content] = iter_tsv_chunks(pl.DataFrame({"p": [value]}), include_header=False)
    assert float(content) == float(f"{float(content):.5e}")
    assert float(content) == pytest.approx(value, rel=5.1e-6, abs=5e-324)
