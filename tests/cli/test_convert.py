import hashlib
import json
import subprocess
import sys

import pytest

import cnvstat
from cnvstat.cli.app import main

CALLS = "sample chr start end cn\n[/b] chr1 1 5000 1\n=1+1 chr29 1 100 3\n=1+1 chr23 1 9000 4\n"


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "calls.txt").write_text(CALLS)
    return tmp_path


def test_convert_writes_its_table_record_and_summary(working_directory, capsys):
    assert main(["convert", "calls.txt", "--min-kb", "1", "--out", "out"]) == 0
    assert (working_directory / "out/calls.tsv").read_text().splitlines() == [
        "sample\tchrom\tstart\tend\ttype\tcopies",
        "[/b]\t1\t1\t5000\tdel\t1",
        "'=1+1\t23\t1\t9000\tdup\t4",
    ]
    record = json.loads((working_directory / "out/run.json").read_text())
    digest = hashlib.sha256(CALLS.encode()).hexdigest()
    assert record["inputs"] == [{"path": "calls.txt", "sha256": digest}]
    assert (record["options"]["min_kb"], record["version"]) == (1, cnvstat.__version__)
    assert [step["calls"] for step in record["dropped"]] == [1]
    printed = capsys.readouterr()
    assert printed.out.splitlines()[2].split() == ["23", "0", "1", "1"]
    assert "Excluded 1 call: shorter than --min-kb 1." in printed.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.txt", "Cannot read absent.txt"),
        ("calls.txt --min-kb many", "many"),
        ("calls.txt --minkb 1", "--min-kb"),
        ("calls.txt --min-kb 99", "No call is left"),
        ("calls.txt --format xml", "Use one of"),
        ("calls.txt --threads 0", "--threads"),
        ("calls.txt --out calls.txt", "is a file"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(working_directory, capsys, arguments, message):
    assert main(["convert", *arguments.split()]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("Error: ")) == ("", 1)
    assert message in printed.err
    assert [path.name for path in working_directory.iterdir()] == ["calls.txt"]


@pytest.mark.parametrize("to", ["table", "plink"])
def test_convert_needs_no_trait(working_directory, to):
    (working_directory / "a.cnv").write_text("f ann 1 1 9 1 0 0\n")
    (working_directory / "a.fam").write_text("f ann 0 0 1 -9\n")
    assert main(["convert", "a.cnv", "--to", to]) == 0
    assert main(["convert", "a.cnv", "--to", to, "--trait", "phenotype"]) == 2


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [(["--help"], {"numpy", "polars"}), (["convert", "calls.txt"], {"scipy", "numba", "cyvcf2"})],
)
def test_heavy_libraries_load_only_when_needed(working_directory, arguments, absent):
    code = f"import sys, cnvstat.cli.app as a; assert a.main({arguments}) == 0; print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not absent & set(printed.decode().split())
