"""Exclusions, choices and failures are data, in `Results` and in run.json."""

import json
import logging
import pickle

import pytest

import cnvstat
from cnvstat.cli.app import main
from cnvstat.execution import checkpoints
from cnvstat.methods.burden import BurdenTest
from tests.commands import read_tsv, run_cli


@pytest.fixture(scope="module")
def cohort(multi_trait_arguments):
    calls, _, sheet, *_, traits = multi_trait_arguments
    return cnvstat.read(calls, [sheet, traits])


@pytest.fixture
def _memory_error_in_t1(monkeypatch):
    original = BurdenTest.test_trait

    def raise_for_t1(self, features, data, thread_count):
        if data.phenotype.name == "t1":
            raise MemoryError("injected")
        return original(self, features, data, thread_count)

    monkeypatch.setattr(BurdenTest, "test_trait", raise_for_t1)


def read_run_record(directory):
    return json.loads((directory / "run.json").read_text())


@pytest.mark.parametrize("level", [logging.DEBUG, logging.CRITICAL])
def test_results_do_not_depend_on_the_logger_level(cohort, caplog, level):
    caplog.set_level(level, "cnvstat")
    filtered, options = cohort.filter(min_kb=50), {"trait": "t0,flat", "covariates": "sex"}
    results = cnvstat.run_test(cnvstat.burden, filtered, **options)
    assert bool(caplog.records) == (level == logging.DEBUG)
    assert results["burden"].equals(cnvstat.burden(filtered, **options))
    exclusions = {(item.reason, item.trait): item for item in results.exclusions}
    short_count = (cohort.intervals.length < 50_000).sum()
    assert exclusions["shorter than --min-kb 50", None].call_count == short_count > 0
    missing_count = cohort.samples["t0"].null_count()
    assert exclusions["without a value for t0", "t0"].sample_count == missing_count > 0
    choices = {item.name: item.value for item in results.choices if item.trait == "t0"}
    assert choices == {
        "covariates": ("sex",),
        "covariate_coding": ("sex: 2 categories",),
        "unused_covariates": ("batch",),
        "encoding": "1 = case; 0 = control",
    }
    [failure] = results.failures
    assert (failure.trait, failure.is_unexpected) == ("flat", False)
    assert "constant" in failure.reason


def test_run_record_does_not_depend_on_the_logger_level(
    multi_trait_arguments, cohort, tmp_path, caplog
):
    options = "--trait", "t0,flat", "--covariates", "sex"
    run_cli("burden", *multi_trait_arguments, *options, "--out", tmp_path / "default")
    caplog.set_level(logging.CRITICAL, "cnvstat")
    run_cli("burden", *multi_trait_arguments, *options, "--quiet", "--out", tmp_path / "quiet")
    default, quiet = (read_run_record(tmp_path / name) for name in ("default", "quiet"))
    for key in "choices", "dropped", "failures", "notes":
        assert quiet[key] == default[key]
    assert {"name": "covariates", "value": ["sex"], "trait": "t0"} in quiet["choices"]
    dropped = [(step["trait"], step["people"]) for step in quiet["dropped"]]
    assert dropped == [("t0", cohort.samples["t0"].null_count())]
    assert [(item["trait"], item["unexpected"]) for item in quiet["failures"]] == [("flat", False)]


@pytest.mark.usefixtures("_memory_error_in_t1")
def test_unexpected_exception_raises_after_the_other_traits_finish(cohort):
    with pytest.raises(cnvstat.TraitFailureError, match=r"failed \(t1\): MemoryError") as caught:
        cnvstat.burden(cohort, trait="t0,t1,t2")
    assert isinstance(caught.value.__cause__, MemoryError)
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert [(item.trait, item.is_unexpected) for item in error.results.failures] == [
            ("t1", True)
        ]
        table = error.results["burden"]
        assert table.filter(table["trait"] != "t1").equals(cnvstat.burden(cohort, trait="t0,t2"))


@pytest.mark.usefixtures("_memory_error_in_t1")
@pytest.mark.parametrize("traits", ["t0,t1,t2", "t1"])
def test_unexpected_exception_gives_exit_status_1(multi_trait_arguments, tmp_path, capsys, traits):
    arguments = "burden", *multi_trait_arguments, "--trait", traits, "--out", tmp_path
    assert main(list(map(str, arguments))) == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith("Error: 1 trait failed (t1)")
    assert read_run_record(tmp_path)["failures"] == [
        {"trait": "t1", "reason": "MemoryError.", "unexpected": True}
    ]
    if traits == "t1":
        assert not (tmp_path / "burden.tsv").exists()
    else:
        assert set(read_tsv(tmp_path / "burden.tsv").drop_nulls("p")["trait"]) == {"t0", "t2"}
        assert len(list(tmp_path.glob("checkpoints/*.zip"))) == 2


@pytest.mark.parametrize("change", ["nothing", "calls", "option", "seed", "version"])
def test_checkpoints_are_keyed_on_inputs_options_and_version(cohort, tmp_path, monkeypatch, change):
    options = {"trait": "t0,t1", "replicates": 20, "models": "del", "keep_in": tmp_path}
    first = cnvstat.run_test(cnvstat.scan, cohort, **options)
    if change == "version":
        monkeypatch.setattr(checkpoints, "get_code_version", lambda: "another version")
    if change == "calls":
        cohort = cohort.filter(min_kb=50)
    options |= {"option": {"models": "dup"}, "seed": {"seed": 2}}.get(change, {"threads": 1})
    second = cnvstat.run_test(cnvstat.scan, cohort, **options)
    is_reused = any("Reusing 2 finished traits" in note.message for note in second.notes)
    assert is_reused == (change == "nothing")
    if is_reused:
        assert second["scan"].equals(first["scan"])
        assert (second.choices, second.exclusions) == (first.choices, first.exclusions)
