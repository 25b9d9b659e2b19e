"""Running one command line through PLINK 1.07 and through cnvstat, and comparing the files."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

from cnvstat.cli.app import main

_COUNTS = r"\d+ (?:mapped to|did not map|of \d+ mapped).*|Will remove.*|(?m:^ +\d+ +\d+ / \d+$)"


def run_cnvstat(line):
    return _collect_outputs(lambda out: main(["plink", "--silent", *line.split(), "--out", out]))


def run_plink(line, may_abort=False):
    if not shutil.which("plink1"):
        pytest.skip("PLINK 1.07 (plink1) is not installed")
    command = ["plink1", "--noweb", "--silent", *line.split(), "--out"]

    def run_binary(out):
        status = subprocess.run([*command, out], timeout=60).returncode
        return max(status, 0) if may_abort else status

    return _collect_outputs(run_binary)


def parse_rows(text):
    """Return the fields of each line below the header."""
    return [line.split() for line in text.splitlines()[1:]]


def assert_matches_plink(line, cnvstat_line=None):
    """Require identical bytes, except for tied rows' order and empirical p-values."""
    expected, actual = (
        run_plink(f"{line} --seed 1"),
        run_cnvstat(f"{cnvstat_line or line} --seed 1"),
    )
    assert sorted(actual) == sorted(expected)
    for suffix, text in expected.items():
        if suffix == ".log":
            assert set(re.findall(_COUNTS, text)) <= set(re.findall(_COUNTS, actual[suffix]))
        elif suffix.endswith(".mperm"):
            assert_p_values_agree(actual[suffix], text, int(re.search(r"--mperm (\d+)", line)[1]))
        elif suffix == ".cnv.overlap" or (suffix == ".reg" and "verbose" in line):
            assert _sort_blocks(actual[suffix]) == _sort_blocks(text), suffix
        else:
            _assert_lines_equal(actual[suffix], text, suffix)
    return actual


def assert_p_values_agree(actual, expected, permutations):
    tests = expected.split("\n", 1)[0].count("EMP")
    # Each p-value is right-aligned in 12 characters after a space.
    labels = f"(?m)(?: [ .0-9e-]{{12}}){{{tests}}}( ?)$"
    _assert_lines_equal(re.sub(labels, r"\1", actual), re.sub(labels, r"\1", expected), "labels")
    a, b = (
        np.array([row[-tests:] for row in parse_rows(text)], float) for text in (actual, expected)
    )
    # On this scale the difference has a standard deviation of 1, whatever the p-value.
    z = (np.arcsin(a**0.5) - np.arcsin(b**0.5)) * np.sqrt(2 * permutations)
    worst = np.unravel_index(np.abs(z).argmax(), z.shape)
    assert abs(z[worst]) < 5.5, (parse_rows(actual)[worst[0]], parse_rows(expected)[worst[0]])


def _assert_lines_equal(actual, expected, description):
    # One pair at a time, because pytest takes minutes to show how two long texts differ.
    for pair in zip(actual.split("\n"), expected.split("\n"), strict=False):
        assert pair[0] == pair[1], description
    assert len(actual) == len(expected), description


def _sort_blocks(text):
    return [sorted(block.splitlines()) for block in text.split("\n\n")]


def _collect_outputs(run):
    with tempfile.TemporaryDirectory() as directory:
        assert run(f"{directory}/o") == 0
        return {path.name[1:]: path.read_text() for path in Path(directory).iterdir()}
