"""The main job, as a user runs it."""

import json
import random

import polars as pl
import pytest

import cnvstat
from tests.commands import get_input_arguments, read_tsv, run_cli


@pytest.mark.slow
def test_autism(data, tmp_path, capsys):
    calls, genes, sets = (data / "autism" / name for name in ("agp.cnv", "glist-hg18", "brain.gmt"))
    options = "--genes", genes, "--sets", sets, "--set-null", "paper"
    run_cli("analyze", calls, *options, "--out", tmp_path)
    printed = capsys.readouterr()
    assert "adjusting for sex" in printed.err
    assert printed.out.index("FMR1_Targets_Darnell") < printed.out.index("HematoImmune")
    for name in "enrich", "omnibus":
        rows = {row["set"]: row for row in read_tsv(tmp_path / f"{name}.tsv").iter_rows(named=True)}
        for enriched in "FMR1_Targets_Darnell", "PSD_BayesGrant_fullset":
            assert rows[enriched]["p"] < 1e-4
            assert rows[enriched]["beta"] > 0
        assert rows["PhMm_Aggr_HematoImmune_all"]["p"] > 0.01
    assert len(read_tsv(tmp_path / "ccret.tsv")) == 6


@pytest.mark.slow
def test_demo_finds_the_simulated_effects(tmp_path):
    run_cli("demo", "--out", tmp_path)
    assert read_tsv(tmp_path / "planted.tsv")["found"].to_list() == [True] * 4
    assert read_tsv(tmp_path / "omnibus.tsv").filter(pl.col("q") < 0.05)["set"].to_list() == [
        "risk_set",
        "mirror_set",
    ]


@pytest.mark.parametrize("trait", ["phenotype", "measurement"])
def test_results_ignore_threads_and_row_order(simulated, tmp_path, trait):
    for name in "calls.tsv", "samples.tsv", "genes.txt":
        header, *rows = (simulated / name).read_text().splitlines(keepends=True)
        random.Random(1).shuffle(rows)
        (tmp_path / name).write_text("".join([header, *rows]))
    for directory, threads in (simulated, 1), (tmp_path, 2):
        options = "--sets", simulated / "sets.gmt", "--trait", trait, "--threads", threads
        run_cli(
            "analyze", *get_input_arguments(directory), *options, "--out", tmp_path / str(threads)
        )
    names = json.loads((tmp_path / "1/run.json").read_text())["files"]
    assert {"burden.tsv", "ckat.tsv", "concur.tsv", "omnibus.tsv", "scan.tsv"} <= set(names)
    for name in (name for name in names if name.endswith(".tsv")):
        assert (tmp_path / "1" / name).read_text() == (tmp_path / "2" / name).read_text(), name


@pytest.mark.parametrize(
    "command", ["burden", "ccret", "ckat", "concur", "enrich", "omnibus", "scan"]
)
def test_each_command_writes_what_python_returns(simulated, tmp_path, command):
    calls, samples = simulated / "calls.tsv", simulated / "samples.tsv"
    options = {"covariates": "sex,batch"}
    if command not in ("ckat", "concur"):
        options["genes"] = simulated / "genes.txt"
    flags = [f"--{name}={value}" for name, value in options.items()]
    run_cli(command, calls, "--samples", samples, *flags, "--type", "del", "--out", tmp_path)
    cohort = cnvstat.read(calls, samples).filter(type="del")
    expected = getattr(cnvstat, command)(cohort, **options)
    written = read_tsv(tmp_path / f"{command}.tsv")
    assert written.columns == expected.columns
    assert written["p"].to_numpy() == pytest.approx(expected["p"].to_numpy(), rel=1e-5, nan_ok=True)
