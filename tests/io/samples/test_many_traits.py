"""Wide sample sheets, tables of diagnoses, and tables with traits as rows."""

import gzip

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import cnvstat
from cnvstat.io.samples.sheets import read_sheets
from tests.commands import run_cli
from tests.inputs import make_cohort, make_frame

RNG = np.random.default_rng(1)
WIDE = pl.DataFrame(
    {
        "sample": [f"{k:03}" for k in range(60)],
        "status": RNG.choice([1, 2, -9], 60, p=[0.5, 0.4, 0.1]),
        "site": RNG.integers(1, 4, 60),
        "note": RNG.choice(["a", "b", "NA"], 60),
        **{f"q{k}": RNG.normal(size=60).round(3) for k in range(110)},
    }
).with_columns(pl.when(pl.col("q0") > -1).then("q0"))
CALLS = [f"{k:03} 1 1 9 1" for k in range(0, 60, 3)]
SHEET = make_frame("sample sex", "ann F", "bo M", "cy F", "di M")
DIAGNOSES = make_frame("eid code", "ann E11", "ann I10", "bo I10", "bo I10", "cy J45", "zed J45")


@pytest.mark.parametrize("separator", ["\t", " ", ","])
def test_numeric_columns_give_the_results_of_text(write, separator):
    results = []
    for table, dtype in (WIDE, pl.Float64), (WIDE[:, :6], pl.String):
        text = table.write_csv(separator=separator, null_value="NA")
        cohort = make_cohort(*CALLS, sheet=write("a.txt", text))
        assert cohort.samples["q0"].dtype == dtype
        results.append(cnvstat.burden(cohort, trait="status,q0", covariates="site,q1,note"))
    assert_frame_equal(*results, check_exact=True)


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: "Traits\n\n" + text.replace("\n", "\r\n"),
        lambda text: text + "\n\n",
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text + text.splitlines()[0],
    ],
)
def test_irregular_wide_sheets_have_the_same_values(write, transform):
    samples = read_sheets([write("a.csv", transform(WIDE.write_csv()))]).samples
    assert samples["sample"].equals(WIDE["sample"])
    assert samples["q0"].cast(pl.Float64).equals(WIDE["q0"])


def test_command_parses_only_the_columns_that_it_uses(write, tmp_path):
    calls = write("calls.txt", "\n".join(["sample chrom start end copies", *CALLS]))
    sheet = write("a.csv", WIDE.rename({"q9": "PC1"}).write_csv())
    options = "--trait", "q10?,q0", "--covariates", "auto,q2"
    run_cli("burden", calls, "--samples", sheet, *options, "--out", tmp_path / "out")
    assert "skipped 99 columns" in (tmp_path / "out/run.json").read_text()
    expected = cnvstat.burden(cnvstat.read(calls, sheet), trait="q10?,q0", covariates="auto,q2")
    table = pl.read_csv(tmp_path / "out/burden.tsv", separator="\t", null_values="NA")
    np.testing.assert_allclose(table["beta"], expected["beta"], rtol=1e-4)


def test_excess_cell_is_rejected_if_columns_are_skipped(write):
    text = WIDE.write_csv().replace("\n059,", "\n059,1,")
    with pytest.raises(cnvstat.InputError, match="line 61: 115 fields"):
        make_cohort(*CALLS, sheet=write("a.csv", text), sheet_columns="q0")


def test_late_text_in_a_numeric_column_is_kept(write, monkeypatch):
    monkeypatch.setattr("cnvstat.io.table.wide._SAMPLED_CELL_COUNT", 500)
    text = WIDE.write_csv().rstrip().rpartition(",")[0] + ",<0.1\n"
    samples = read_sheets([write("a.csv", text)]).samples
    assert (samples["q109"][-1], samples["q108"].dtype) == ("<0.1", pl.Float64)


def test_short_row_between_spaces_is_rejected(write):
    text = WIDE.write_csv(separator=" ", null_value="NA").rstrip().rpartition(" ")[0]
    with pytest.raises(cnvstat.InputError, match="line 61: 113 fields"):
        read_sheets([write("a.txt", text)])


def test_diagnoses_become_binary_traits():
    samples = make_cohort("ann 1 1 9 1", sheet=[DIAGNOSES, SHEET], min_cases=2).samples
    assert samples.columns == ["sample", "sex", "I10"]
    assert samples["I10"].to_list() == ["1", "1", "0", "0"]
    with pytest.raises(cnvstat.InputError, match="has 20 cases"):
        make_cohort("ann 1 1 9 1", sheet=[SHEET, DIAGNOSES])


@pytest.mark.parametrize("first_name", ["gene_id", "", "ID"])
def test_traits_as_rows(write, first_name):
    path = write("a.csv", f"{first_name},description,bo,ann\nA,one,1.5,NA\nB,two,3,4.5\n")
    samples = make_cohort("ann 1 1 9 1", "bo 1 1 9 1", sheet=path).samples
    assert samples.cast({"A": float, "B": float}).rows() == [("ann", None, 4.5), ("bo", 1.5, 3)]
