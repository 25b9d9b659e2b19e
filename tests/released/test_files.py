"""The files of format version 1 remain readable.

aba6bbd/files contains what that commit wrote for simulated data. Never regenerate them.
"""

import json
from pathlib import Path

import polars as pl
import pytest

import cnvstat
from tests.commands import get_input_arguments, read_tsv, run_cli

FILES = Path(__file__).parent / "aba6bbd/files"
# Keys of `options` for flags that `scan` accepted and ignored.
REMOVED_OPTIONS = {"background"}


@pytest.mark.parametrize("suffix", ["tsv", "parquet", "bed", "cnv"])
def test_every_call_is_read(suffix):
    expected = read_tsv(FILES / "calls.tsv").cast({"chrom": pl.String})
    cohort = cnvstat.read(FILES / f"calls.{suffix}")
    actual = cohort.calls.with_columns(
        sample=cohort.samples["sample"].gather(cohort.calls["person"]),
        type=pl.when(pl.col("change") < 0).then(pl.lit("del")).otherwise(pl.lit("dup")),
    )
    assert len(expected) == 749
    assert sorted(actual[expected.columns].rows()) == sorted(expected.rows())


def test_every_sample_of_the_fam_file_is_read():
    rows = [line.split() for line in (FILES / "calls.fam").read_text().splitlines()]
    samples = cnvstat.read(FILES / "calls.cnv").samples
    assert samples["sample", "sex", "phenotype"].rows() == [(r[1], r[4], r[5]) for r in rows]


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("burden.tsv", ["model", "measure"]),
        ("enrich.tsv", ["set"]),
        ("scan.tsv.gz", ["gene", "model"]),
    ],
)
def test_result_tables_combine_in_meta(name, keys):
    paths = [FILES / f"{study}.{name}" for study in ("first", "second")]
    rows = pl.concat([read_tsv(path) for path in paths], how="vertical_relaxed")
    combined = cnvstat.meta(paths)
    tested = rows.drop_nulls("p")
    assert set(combined.drop_nulls("p")[keys].rows()) == set(tested[keys].rows())

    weight = pl.col("information")
    expected = tested.group_by(keys).agg(
        carriers=pl.sum("carriers"),
        z=(pl.col("z_calibrated") * weight.sqrt()).sum() / weight.sum().sqrt(),
    )
    matched = combined.join(expected, on=keys, suffix="_expected")
    assert matched["carriers"].to_list() == matched["carriers_expected"].to_list()
    weighted = matched.filter(p_method="weighted z")
    assert weighted["statistic"].to_numpy() == pytest.approx(weighted["z"].to_numpy(), abs=1e-4)
    # With as many cases as controls, the convolution is close to the weighted sum.
    summed = matched.filter(p_method="convolution")
    assert summed["statistic"].to_numpy() == pytest.approx(summed["z"].to_numpy(), abs=0.2)
    assert len(weighted) + len(summed) == len(matched)
    assert summed.is_empty() != name.startswith("scan")


def test_run_record_has_the_released_keys(simulated, tmp_path):
    released = json.loads((FILES / "second.scan.run.json").read_text())
    options = "--models", "del,mirror", "--covariates", "sex,batch", "--min-kb", 20
    run_cli("scan", *get_input_arguments(simulated), *options, "--quiet", "--out", tmp_path)
    current = json.loads((tmp_path / "run.json").read_text())
    assert {key: type(current[key]) for key in released} == {
        key: type(value) for key, value in released.items()
    }
    assert released["options"].keys() - current["options"].keys() == REMOVED_OPTIONS
    for key in "models", "covariates", "seed", "quiet":
        assert current["options"][key] == released["options"][key], key
    assert [entry.keys() for entry in current["inputs"]] == [{"path", "sha256"}] * 3
    assert current["dropped"][0].keys() >= {"step", "calls", "people", "records"}
    assert current["files"] == released["files"]
