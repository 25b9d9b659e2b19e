"""The environment of the doctests."""

from pathlib import Path
from typing import Any

import polars as pl
import pytest

import cnvstat


@pytest.fixture(autouse=True)
def _doctest_environment(
    doctest_namespace: dict[str, Any], tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    doctest_namespace.update(cnvstat=cnvstat, pl=pl)
    monkeypatch.chdir(tmp_path)
