"""Runs of several traits: equivalence with single runs, checkpoints and resumption."""

import json
import resource
import subprocess
import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import cnvstat
from tests.commands import build_command_line, read_tsv, run_cli


@pytest.mark.parametrize("command", ["burden", "enrich", "scan"])
def test_each_trait_matches_its_single_run(multi_trait_arguments, tmp_path, command):
    calls_path, _, sheet_path, _, genes_path, _, traits_path = multi_trait_arguments
    options = {"covariates": "sex"}
    if command == "scan":
        # The rare_ models count frequencies in the whole cohort, so they would differ.
        options["models"] = "del,dup,any,mirror"
    flags = [f"--{name}={value}" for name, value in options.items()]
    run_cli(command, *multi_trait_arguments, "--trait", "t0,T1,flat,t2", *flags, "--out", tmp_path)
    together = read_tsv(tmp_path / f"{command}.tsv")
    assert together["trait"].unique(maintain_order=True).to_list() == ["t0", "t1", "flat", "t2"]
    assert "constant" in together.filter(trait="flat")["note"].item()
    for trait in "t1", "t2":
        # Without the others in the sheet, nothing can be shared with a larger cohort.
        sheet = read_tsv(sheet_path).join(pl.read_csv(traits_path), on="sample").drop_nulls(trait)
        calls = read_tsv(calls_path).join(sheet, on="sample", how="semi")
        alone = getattr(cnvstat, command)(
            cnvstat.read(calls, sheet), trait=trait, genes=genes_path, **options
        )
        trait_rows = together.filter(trait=trait).select(alone.columns)
        trait_rows = trait_rows.cast(alone.schema)
        # A scan corrects for the number of regressors that are distinct in the whole cohort.
        adjusted = ["q", "p_fwer", "signal"] if command == "scan" else []
        assert_frame_equal(trait_rows.drop(adjusted), alone.drop(adjusted), rel_tol=1e-5)

        cohort = cnvstat.read(calls_path, [sheet_path, traits_path])
        single = getattr(cnvstat, command)(cohort, trait=trait, genes=genes_path, **options)
        assert_frame_equal(trait_rows, single, rel_tol=1e-5)


def test_pattern_skips_covariates(multi_trait_arguments):
    cohort = cnvstat.read(
        multi_trait_arguments[0], [multi_trait_arguments[2], multi_trait_arguments[-1]]
    )
    result = cnvstat.burden(cohort, trait="t[0-3]", covariates=["t1"])
    assert result["trait"].unique(maintain_order=True).to_list() == ["t0", "t2", "t3"]
    with pytest.raises(cnvstat.InputError, match="matches none of"):
        cnvstat.burden(cohort, trait="icd_*")


def test_finished_traits_are_reused_only_for_the_same_run(multi_trait_arguments, tmp_path, capsys):
    def is_reused(*options):
        run_cli("burden", *options, "--out", tmp_path)
        return "Reusing 2 finished traits" in capsys.readouterr().err

    assert not is_reused(*multi_trait_arguments, "--trait", "t0,t1")
    first = json.loads((tmp_path / "run.json").read_text())
    assert is_reused(*multi_trait_arguments, "--trait", "t0,t1", "--threads", 1)
    assert json.loads((tmp_path / "run.json").read_text())["dropped"] == first["dropped"]
    assert is_reused(*multi_trait_arguments, "--trait", "t0,t1,t2")

    edited = tmp_path / "edited.csv"
    pl.read_csv(multi_trait_arguments[-1]).with_columns(pl.col("t1").reverse()).write_csv(edited)
    for change in ["--covariates", "sex"], ["--min-kb", 50], ["--rank-normal"], ["--border-kb", 5]:
        assert not is_reused(*multi_trait_arguments, "--trait", "t0,t1", *change)
        assert not is_reused(*multi_trait_arguments, "--trait", "t0,t1")
    assert not is_reused(*multi_trait_arguments[:-1], edited, "--trait", "t0,t1")


def test_corrupt_checkpoint_is_recomputed(multi_trait_arguments, tmp_path):
    arguments = "burden", *multi_trait_arguments, "--trait", "t0,t1", "--out", tmp_path
    run_cli(*arguments)
    expected = (tmp_path / "burden.tsv").read_text()
    truncated, flipped = (tmp_path / "checkpoints").iterdir()
    truncated.write_bytes(truncated.read_bytes()[:-200])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    run_cli(*arguments)
    assert (tmp_path / "burden.tsv").read_text() == expected


@pytest.mark.slow
def test_run_resumes_after_sigkill(multi_trait_arguments, tmp_path, capsys):
    arguments = "scan", *multi_trait_arguments, "--trait", "t?", "--replicates", 10_000, "--quiet"
    with subprocess.Popen(
        build_command_line(*arguments, "--threads", 1, "--out", tmp_path)
    ) as process:
        while not list(tmp_path.glob("checkpoints/*.zip")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "scan.tsv").exists()
    run_cli(*arguments, "--out", tmp_path)
    assert "Reusing" in (tmp_path / "run.json").read_text()
    run_cli(*arguments, "--out", tmp_path / "uninterrupted")
    assert (tmp_path / "scan.tsv").read_text() == (tmp_path / "uninterrupted/scan.tsv").read_text()


@pytest.mark.slow
def test_write_failure_preserves_old_results_and_checkpoints(multi_trait_arguments, tmp_path):
    arguments = "scan", *multi_trait_arguments, "--replicates", 0, "--out", tmp_path
    run_cli(*arguments, "--trait", "t0")
    before = (tmp_path / "scan.tsv").read_bytes()

    def set_file_size_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 * len(before),) * 2)

    failed = subprocess.run(
        build_command_line(*arguments, "--trait", "t?"),
        preexec_fn=set_file_size_limit,
        capture_output=True,
        text=True,
    )
    assert failed.returncode == 2
    assert failed.stderr.splitlines()[-1].startswith(f"Error: Cannot write to {tmp_path}")
    assert (tmp_path / "scan.tsv").read_bytes() == before
    assert len(list(tmp_path.glob("checkpoints/*.zip"))) == 10
    assert not list(tmp_path.glob(".partial*"))


@pytest.mark.slow
def test_analyze_reports_each_trait(multi_trait_arguments, tmp_path, capsys):
    run_cli(
        "analyze",
        *multi_trait_arguments,
        "--trait",
        "flat,t0,t1",
        "--replicates",
        64,
        "--out",
        tmp_path,
    )
    assert "Significant results by trait" in capsys.readouterr().out
    assert read_tsv(tmp_path / "study.tsv")["note"].is_null().to_list() == [False, True, True]
    assert 'href="reports/2_t1/report.html"' in (tmp_path / "report.html").read_text()
    assert "logistic regression" in (tmp_path / "reports/1_t0/report.html").read_text()
    assert "linear regression" in (tmp_path / "reports/2_t1/report.html").read_text()
