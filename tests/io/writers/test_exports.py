import csv

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cnvstat
from cnvstat.io.writers.files import write_files
from tests.inputs import make_cohort, make_frame, make_vcf

FILES = {"table": "calls.tsv", "parquet": "calls.parquet", "bed": "calls.bed", "plink": "calls.cnv"}
PLAIN_NAMES = ["007", "7", "NA", "ann", "José", "1e5", "a,b", "-x", "=1+1"]
SPECIAL_NAMES = ["a b", 'say "hi"', "#1", "'=x", "@b", "a;b", "sample"]


@st.composite
def cohorts(draw, names):
    sample_ids = draw(st.lists(st.sampled_from(names), min_size=1, unique=True))
    call = st.fixed_dictionaries(
        {
            "sample": st.sampled_from(sample_ids),
            "chrom": st.sampled_from(["1", "chr2", "X", "Y", "chrUn_1"]),
            "start": st.integers(1, 10**8),
            "length": st.integers(0, 10**6),
            "copies": st.sampled_from([0, 1, 2, 3, 7]),
            "score": st.floats(0.001, 1e9),
            "probes": st.integers(1, 10**6),
        }
    )
    fixed_call = {"sample": sample_ids[0], "chrom": "1", "start": 1, "length": 9, "copies": 1}
    calls = pl.DataFrame(
        [*draw(st.lists(call, max_size=8)), fixed_call | {"score": 1.0, "probes": 1}]
    )
    sex = [draw(st.sampled_from(["M", "F", None])) for _ in sample_ids]
    sheet = pl.DataFrame({"sample": sample_ids, "sex": sex}, dict.fromkeys(["sample", "sex"], str))
    return cnvstat.read(calls.with_columns(end=pl.col("start") + pl.col("length")), sheet)


@pytest.mark.parametrize("to", ["table", "parquet", "bed"])
@settings(max_examples=25)
@given(cohorts(PLAIN_NAMES + SPECIAL_NAMES))
def test_tables_round_trip(tmp_path_factory, to, cohort):
    out = tmp_path_factory.mktemp("out")
    cnvstat.convert(cohort, out, to=to)
    reloaded = cnvstat.read(out / FILES[to], out / "samples.tsv")
    assert reloaded.calls.equals(cohort.calls)
    assert reloaded.samples.equals(cohort.samples)
    assert cnvstat.read(out / FILES[to]).calls.drop("person").equals(cohort.calls.drop("person"))


@settings(max_examples=25)
@given(cohorts(PLAIN_NAMES))
def test_plink_files_round_trip(tmp_path_factory, cohort):
    out = tmp_path_factory.mktemp("out")
    cnvstat.convert(cohort, out, to="plink")
    reloaded = cnvstat.read(out / "calls.cnv")
    assert reloaded.calls.drop("copies").equals(cohort.calls.drop("copies"))
    assert reloaded.samples["sample"].equals(cohort.samples["sample"])


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+x", "-2+3", '=F("a","b")', "'=x"])
def test_formulas_are_escaped_and_round_trip(tmp_path, text):
    sheet = pl.DataFrame({"sample": [text], text: [text]})
    cohort = make_cohort(f"{text} {text} 1 9 1", sheet=sheet)
    cnvstat.convert(cohort, tmp_path)
    calls, samples = (
        list(csv.reader((tmp_path / name).read_text().splitlines(), delimiter="\t"))
        for name in ("calls.tsv", "samples.tsv")
    )
    assert {*calls[1][:2], *samples[1], samples[0][1]} == {f"'{text}"}
    reloaded = cnvstat.read(tmp_path / "calls.tsv", tmp_path / "samples.tsv")
    assert reloaded.calls.equals(cohort.calls)
    assert reloaded.samples.equals(sheet)


def test_fam_contains_trait(tmp_path):
    sheet = make_frame("sample sex asd", "ann F yes", "bo M no", "cy NA NA")
    cnvstat.convert(make_cohort("ann 1 1 9 1", sheet=sheet), tmp_path, to="plink", trait="asd")
    lines = (tmp_path / "calls.fam").read_text().splitlines()
    assert lines == ["ann ann 0 0 2 2", "bo bo 0 0 1 1", "cy cy 0 0 0 -9"]


def test_no_calls_round_trip(write, tmp_path):
    cohort = cnvstat.read(write("a.vcf", make_vcf("ann bo cy", "1 1 <DEL> END=9 GT 0/1 ./. 0/0")))
    cnvstat.convert(cohort, out := tmp_path / "out")
    reloaded = cnvstat.read([out / "calls.tsv", out / "no_calls.tsv"], out / "samples.tsv")
    assert reloaded.calls.equals(cohort.calls)
    assert reloaded.no_calls.equals(cohort.no_calls)
    assert reloaded.samples.equals(cohort.samples)


def test_matrices(write, tmp_path, monkeypatch):
    monkeypatch.setattr("cnvstat.io.writers.ccret_matrices._BLOCK_CELLS", 6)
    calls = ["ann 1 1 1000 1", "ann 1 900 1399 3", "bo 2 1 2000 7", "di 1 1 500 0", "di 3 1 500 3"]
    cohort = make_cohort(*calls, sheet=make_frame("id x", "ann 1", "bo 1", "cy 1", "di 1"))
    genes = write("genes", "1 1200 1300 B\n1 1 9 A\n2 1 9 C\n9 1 9 D\n")
    cnvstat.convert(cohort, tmp_path, to="matrices", genes=genes)
    ds, lengths, gi = (
        pl.read_csv(tmp_path / f"{m}.tsv", separator="\t") for m in ("DS", "Len", "GI")
    )
    assert ds.columns == lengths.columns == ["sample", "1:1-1399", "2:1-2000", "3:1-500"]
    assert ds.rows() == [("ann", 1, 2, 2), ("bo", 2, 4, 2), ("cy", 2, 2, 2), ("di", 0, 2, 3)]
    assert lengths.drop("sample").rows() == [(1.5, 0, 0), (0, 2, 0), (0, 0, 0), (0.5, 0, 0.5)]
    assert gi.columns == ["sample", "A", "B", "C"]
    assert gi.drop("sample").rows() == [(1, 2, 0), (0, 0, 2), (0, 0, 0), (1, 0, 0)]
    monkeypatch.setattr("cnvstat.io.writers.ccret_matrices.MAX_CELLS", 11)
    with pytest.raises(cnvstat.InputError, match="exceeds the limit"):
        cnvstat.convert(cohort, tmp_path, to="matrices")


def test_output_is_rounded_and_escaped(tmp_path):
    table = pl.DataFrame(
        {
            "set": ["=1+1", "-0.5", None],
            "p": [1.23456789e-300, 0.25, float("nan")],
            "statistic": [1234567.891234, 1e20, None],
        }
    )
    write_files(tmp_path, {"a.tsv": table, "empty.tsv": table.clear()})
    assert (tmp_path / "a.tsv").read_text().splitlines()[1:] == [
        "'=1+1\t1.23457e-300\t1234567.891",
        "-0.5\t0.25\t1e+20",
        "NA\tNA\tNA",
    ]
    assert (tmp_path / "empty.tsv").read_text() == "set\tp\tstatistic\n"


def test_write_is_atomic(write, tmp_path):
    def iter_until_error():
        yield b"half"
        raise OSError(28, "No space left on device")

    old = write("a.txt", "old")
    with pytest.raises(cnvstat.InputError, match="No space left"):
        write_files(tmp_path, {"a.txt": "new", "b.txt": iter_until_error()})
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "old")


def test_input_is_not_overwritten(write, tmp_path):
    cohort = cnvstat.read(write("calls.tsv", "sample chr start end cn\nann 1 1 9 1\n"))
    with pytest.raises(cnvstat.InputError, match="would replace the input"):
        cnvstat.convert(cohort, tmp_path)


def test_option_for_another_format_raises(tmp_path):
    cohort = make_cohort("ann 1 1 9 1")
    with pytest.raises(cnvstat.InputError, match="`genes` requires `to` matrices"):
        cnvstat.convert(cohort, tmp_path, genes=make_frame("gene chrom start end", "A 1 1 9"))
