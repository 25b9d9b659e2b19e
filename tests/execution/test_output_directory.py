"""Runs that share an output directory, and failures of the disk."""

import errno
import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnvstat.cli.app import main
from cnvstat.errors import InputError
from cnvstat.events import Note
from cnvstat.execution.checkpoints import CheckpointStore
from cnvstat.execution.output_directory import write_run
from cnvstat.execution.results import TraitResult
from cnvstat.io.writers.files import write_files
from tests.commands import run_cli


def write_names(directory, command, names, inputs=(), remove_stale=True):
    files = {name: f"contents of {name}" for name in names}
    return write_run(directory, files, {"command": command}, inputs, remove_stale=remove_stale)


def list_files(directory):
    return {path.relative_to(directory).as_posix() for path in directory.rglob("*")}


def read_record(path):
    return json.loads(path.read_text())


def test_only_unmodified_results_of_the_same_command_are_removed(tmp_path):
    write_names(tmp_path, "analyze", ["a", "figures/b", "edited", "input", "shared"])
    write_names(tmp_path, "enrich", ["shared", "c"])
    (tmp_path / "edited").write_text("the user's")
    assert write_names(tmp_path, "analyze", ["a"], [tmp_path / "input"]) == ["figures/b"]
    expected = {"a", "edited", "input", "shared", "c", "run.json", "enrich.run.json"}
    assert list_files(tmp_path) == expected


def test_results_that_a_failed_run_leaves_are_removed_by_the_next(tmp_path):
    write_names(tmp_path, "scan", ["a", "b"])
    assert write_names(tmp_path, "scan", ["a"], remove_stale=False) == []
    assert write_names(tmp_path, "scan", ["a"]) == ["b"]


def test_recorded_paths_outside_the_directory_are_not_removed(tmp_path):
    directory, outside = tmp_path / "out", tmp_path / "a"
    write_names(directory, "scan", ["a"])
    (directory / "a").rename(outside)
    (directory / "link").symlink_to(tmp_path)
    record = read_record(directory / "run.json")
    record["sha256"] = dict.fromkeys(["../a", str(outside), "link/a"], record["sha256"]["a"])
    (directory / "run.json").write_text(json.dumps(record))
    assert write_names(directory, "scan", ["b"]) == []
    assert outside.exists()


@pytest.mark.parametrize("text", ["", "[]", '{"command": "../x"}', '{"command": "scan"}'])
def test_foreign_run_file_removes_nothing(tmp_path, text):
    (tmp_path / "run.json").write_text(text)
    (tmp_path / "scan.bed").touch()
    assert write_names(tmp_path, "scan", ["a"]) == []
    assert list_files(tmp_path) == {"a", "run.json", "scan.bed"}


def test_commands_keep_their_records_and_convert_removes_nothing(simulated, tmp_path):
    arguments = simulated / "calls.tsv", "--samples", simulated / "samples.tsv", "--out", tmp_path
    run_cli("scan", *arguments, "--replicates", 0, "--gwas-catalog")
    scan_record = read_record(tmp_path / "run.json")
    run_cli("convert", *arguments, "--to", "plink")
    run_cli("convert", *arguments, "--to", "bed")
    assert read_record(tmp_path / "run.json")["command"] == "convert"
    assert read_record(tmp_path / "scan.run.json") == scan_record
    before = list_files(tmp_path)
    assert {"calls.cnv", "calls.bed"} <= before
    run_cli("scan", *arguments, "--replicates", 0)
    assert before - list_files(tmp_path) == {"scan.gwas_catalog.tsv", "scan.run.json"}


def test_unwritable_directory_fails_before_the_input_is_read(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["burden", "absent.tsv", "--out", str(tmp_path / "file" / "results")]) == 2
    assert "Cannot write to" in capsys.readouterr().err
    assert main(["burden", "absent.tsv", "--out", str(tmp_path / "new" / "results")]) == 2
    assert list_files(tmp_path) == {"file"}


def test_full_disk_advises_freeing_space_and_writes_nothing(tmp_path):
    def iter_chunks():
        yield b"text"
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(InputError, match=r"Free disk space.*resumes"):
        write_files(tmp_path, {"a": "text", "b": iter_chunks()})
    assert not list_files(tmp_path)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    store = CheckpointStore(tmp_path_factory.mktemp("checkpoints"), "scan", "key")
    result = TraitResult("bmi", {"scan": pl.DataFrame({"p": [0.25, 0.5]})}, [Note("text", "bmi")])
    store.save_result(result)
    (path,) = store.directory.iterdir()
    assert store.load_result("bmi").events == result.events
    return store, result, path, path.read_bytes()


@settings(max_examples=500)
@given(st.data())
def test_corrupt_checkpoint_is_rejected_or_intact(checkpoint, data):
    store, result, path, original = checkpoint
    offsets = st.integers(0, len(original) - 1) | st.integers(-150, -1)
    corrupt = bytearray(original)
    for offset, bit in data.draw(st.lists(st.tuples(offsets, st.integers(0, 7)), max_size=3)):
        corrupt[offset] ^= 1 << bit
    path.write_bytes(corrupt[: data.draw(st.none() | offsets)])
    if (loaded := store.load_result("bmi")) is not None:
        assert loaded.tables["scan"].equals(result.tables["scan"])
        assert loaded.events == result.events
