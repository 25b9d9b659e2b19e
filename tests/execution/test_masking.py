"""--min-cell-count, and what outputs disclose about single samples."""

import json
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cnvstat
from cnvstat.execution.masking import mask_tests
from cnvstat.formatting import mask_counts
from tests.commands import read_tsv, run_cli

SAMPLE_COUNT = 400
# The numbers of case and control carriers, by chromosome and call type.
CARRIERS = {
    ("1", "del"): (37, 3),
    ("2", "del"): (20, 30),
    ("2", "dup"): (2, 1),
    ("3", "del"): (20, 30),
    **{(str(chrom), "del"): (5, 5) for chrom in range(5, 15)},
    ("4", "dup"): (1, 0),
}
ESTIMATES = ["statistic", "beta", "se", "odds_ratio", "ci_low", "z_calibrated", "information"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rng, directory = np.random.default_rng(1), tmp_path_factory.mktemp("study")
    ids = np.array([f"PRIV{index:04}" for index in range(SAMPLE_COUNT)])
    status = np.arange(SAMPLE_COUNT) % 2
    rows = [
        (sample, chrom, 1_000_000, 1_100_000, call_type)
        for (chrom, call_type), counts in CARRIERS.items()
        for value, count in zip((1, 0), counts, strict=True)
        for sample in rng.choice(ids[status == value], count, replace=False)
    ]
    calls = pl.DataFrame(rows, ["sample", "chrom", "start", "end", "type"], orient="row")
    level = rng.normal(size=SAMPLE_COUNT)
    level[ids == rows[-1][0]] = 3.14159
    samples = pl.DataFrame(
        {
            "sample": ids,
            "status": status,
            "level": level,
            "batch": ["tiny"] * 6 + ["a"] * 150 + ["b"] * 244,
            "load": ["<4711", *map(str, range(1000, 999 + SAMPLE_COUNT))],
            "surname": [f"Name{index}" for index in range(SAMPLE_COUNT)],
        }
    )
    samples = pl.concat([samples, pl.DataFrame({"sample": ["x1", "x2"]})], how="diagonal")
    calls.write_csv(directory / "calls.csv")
    samples.write_csv(directory / "samples.csv")
    return directory / "calls.csv", "--samples", directory / "samples.csv"


@pytest.fixture(scope="module")
def cohort(study):
    return cnvstat.read(study[0], study[2])


def test_small_cells_and_their_complements_are_masked(cohort):
    options = {"trait": "status", "covariates": "none", "by": "region", "replicates": 0}
    exact, table = (cnvstat.scan(cohort, **options, min_cell_count=n) for n in (None, 5))
    is_unmasked = table["carriers"].is_not_null()
    unmasked = table.filter(is_unmasked)
    assert unmasked.filter(model="del")["chrom"].to_list() == ["2", "3", *map(str, range(5, 15))]
    assert unmasked.filter(chrom="2")["model"].to_list() == ["del"]
    assert unmasked.equals(exact.filter(is_unmasked))
    masked = table.filter(~is_unmasked)
    assert not any(masked[name].count() for name in [*ESTIMATES, "case_carriers"])
    assert set(masked["p_method"]) == {"bound"}
    ratios = masked["p"] / exact.filter(~is_unmasked)["p"]
    assert ratios.is_between(1, 10).all()
    assert masked.filter(chrom="1")["p_fwer"].max() <= 0.05


@given(st.lists(st.integers(0, 14), min_size=6, max_size=6), st.integers(2, 8))
def test_no_small_count_follows_from_two_or_three_models(counts, minimum):
    # Cases and controls with deletions only, with duplications only, and with both.
    deleted, duplicated, both = np.reshape(counts, (3, 2))
    cells = np.array([deleted + both, duplicated + both, deleted + duplicated + both])
    table = pl.DataFrame({"model": ["del", "dup", "any"], "chrom": "1", "n": 90, "p": 0.3})
    table = table.with_columns(
        carriers=cells.sum(axis=1), case_carriers=cells[:, 0], control_carriers=cells[:, 1]
    )
    masked = mask_tests(table, minimum, {"case_carriers": 45, "control_carriers": 45})
    for name in "carriers", "case_carriers", "control_carriers":
        loss, gain, either = values = masked[name].to_numpy()
        derived = [*values, either - loss, either - gain, loss + gain - either]
        derived += list((90 if name == "carriers" else 45) - values)
        assert not [count for count in derived if 0 < count < minimum]


def test_messages_hide_small_counts_and_round_the_others():
    message = mask_counts("1,204 cases, of whom 3 cases have at most 10 carriers.", 5)
    assert message == "about 1,205 cases, of whom fewer than 5 cases have at most 10 carriers."
    assert mask_counts(message, 5) == message


def test_every_output_of_analyze_is_masked(study, tmp_path, capsys):
    options = "--trait", "status", "--replicates", 0, "--min-cell-count", 5
    run_cli("analyze", *study, *options, "--out", tmp_path)
    for path in tmp_path.glob("*.tsv"):
        counts = read_tsv(path).select(pl.col("^(n|people|cases|controls|.*carriers|.*calls)$"))
        assert not any(column.cast(pl.Int64).is_between(1, 4).any() for column in counts), path
    batches = read_tsv(tmp_path / "qc.tsv").filter(section="batch")
    assert batches.drop_nulls("people")["name"].to_list() == ["b"]
    assert set(read_tsv(tmp_path / "call_profile.tsv").drop_nulls("people")["batch"]) == {"b"}
    assert read_tsv(tmp_path / "signal_loci.tsv").is_empty()
    record = json.loads((tmp_path / "run.json").read_text())
    assert [step["people"] for step in record["dropped"] if "status" in step["step"]] == [None]
    report = re.sub(r'src="[^"]*"', "", (tmp_path / "report.html").read_text())
    assert "At 1:1,000,000–1,100,000" in report
    for text in "".join(capsys.readouterr()), " ".join(record["notes"]), report:
        assert not re.search(r"(?<![\d,.])([1-4]|37) (sample|case|control|carrier)", text)
    assert "del:p<=1e-0" in (tmp_path / "scan.bed").read_text()


def test_report_is_written_when_every_count_is_masked(cohort, tmp_path):
    tables = cnvstat.analyze(cohort, trait="status", replicates=0, min_cell_count=300)
    assert not tables["burden"]["beta"].count()
    cnvstat.write_report(tables, tmp_path)
    assert "logistic regression" in (tmp_path / "report.html").read_text()


def test_meta_masks_its_sums_and_skips_tests_that_a_study_masked(cohort):
    options = {
        "trait": "status",
        "regions": pl.DataFrame({"chrom": ["1", "3"], "start": 1, "end": 2_000_000}),
        "models": "del",
    }
    first = cnvstat.scan(cohort, covariates="none", replicates=0, **options)
    second, masked = (cnvstat.scan(cohort, min_cell_count=n, **options) for n in (None, 5))
    table = cnvstat.meta([first, second], min_cell_count=7)
    assert table["carriers"].to_list() == [None, 100]
    assert table["beta"].is_null().to_list() == [True, False]
    assert cnvstat.meta([first, masked])["chrom"].to_list() == ["3"]


def test_sample_values_appear_only_on_the_terminal(study, tmp_path, capsys, monkeypatch):
    reports = []
    monkeypatch.setattr(
        "cnvstat.report.write.render_report_files",
        lambda report, _: reports.append(report) or {"report.html": repr(report.sections[0].text)},
    )
    options = "--trait", "level,load,surname", "--replicates", 0
    run_cli("analyze", *study, *options, "--out", tmp_path)
    terminal = capsys.readouterr().err
    assert "PRIV0000 has '<4711'" in terminal
    assert "name0" in terminal
    tables = [item.table for r in reports for section in r.sections for item in section.tables]
    texts = [path.read_text() for path in tmp_path.glob("*.*")]
    texts += [table.write_csv() for table in tables]
    assert not [text for text in texts if re.search("PRIV|<4711|name0", text)]

    # The table has the estimate from the one carrier on chromosome 4, and the report does not.
    assert read_tsv(tmp_path / "scan.tsv").filter(carriers=1)["beta"].min() > 3
    single = [table.filter(carriers=1) for table in tables if "beta" in table]
    assert sum(map(len, single))
    assert not any(table["beta"].count() or table["ci_low"].count() for table in single)


def test_text_of_an_unexpected_exception_is_not_recorded(cohort, monkeypatch):
    def raise_key_error(*_):
        raise KeyError("PRIV0001")

    monkeypatch.setattr("cnvstat.methods.burden.BurdenTest.test_trait", raise_key_error)
    with pytest.raises(cnvstat.TraitFailureError, match="PRIV0001") as caught:
        cnvstat.burden(cohort, trait="status")
    assert caught.value.results.failures[0].reason == "KeyError."


def test_catalog_file_has_valid_distinct_rows_of_five_or_more_carriers(study, tmp_path, capsys):
    options = "--trait", "status", "--by", "breakpoint", "--replicates", 0, "--gwas-catalog"
    run_cli("scan", *study, *options, "--out", tmp_path)
    scan = read_tsv(tmp_path / "scan.tsv").drop_nulls("p")
    rows, rare = read_tsv(tmp_path / "scan.gwas_catalog.tsv"), scan.filter(pl.col("carriers") < 5)
    assert len(rows) == len(scan) - len(rare) > 0
    assert f"omits {len(rare)} tests with fewer than 5 carriers" in capsys.readouterr().err
    assert (rows["base_pair_end"] > rows["base_pair_start"]).all()
    assert not rows.select("locus", "cnv_model").is_duplicated().any()
