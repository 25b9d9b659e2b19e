"""Discovery and execution of the validation and benchmark code's smoke runs."""

import ast
from contextlib import contextmanager
from pathlib import Path

import pytest

from validation.script import MissingRequirementError

ROOT = Path(__file__).parent.parent


def list_modules(package):
    """Return the path of each module of `package` by its dotted name."""
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in sorted((ROOT / package).rglob("*.py"))
        if not path.stem.startswith("__")
    }


def find_imported_modules():
    """Return the dotted names that the validation scripts, benchmarks and tests import."""
    names = set()
    for package in "validation", "benchmarks", "tests":
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom):
                    names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names


@contextmanager
def check_smoke_run():
    """Skip if a peer or the public data is missing, and fail if a file in docs/ is written."""

    def get_modification_times():
        return {path: path.stat().st_mtime_ns for path in (ROOT / "docs").rglob("*")}

    expected = get_modification_times()
    try:
        yield
    except MissingRequirementError as error:
        pytest.skip(str(error))
    assert get_modification_times() == expected
