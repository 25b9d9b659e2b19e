import logging
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from tests.commands import run_cli

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The directory of public data files."""
    if "CNVSTAT_TEST_DATA" not in os.environ:
        pytest.skip("CNVSTAT_TEST_DATA is not set")
    return Path(os.environ["CNVSTAT_TEST_DATA"])


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A directory with the files of a small simulated study."""
    directory = tmp_path_factory.mktemp("simulated")
    run_cli("simulate", "--people", 400, "--out", directory)
    sets = (directory / "sets.gmt").read_text().splitlines(keepends=True)
    (directory / "sets.gmt").write_text("".join(sets[:10]))
    return directory


@pytest.fixture(scope="session")
def example_study(tmp_path_factory):
    """A directory with the simulated study that the manual's examples read."""
    directory = tmp_path_factory.mktemp("sim")
    run_cli("simulate", "--people", 600, "--out", directory)
    return directory


@pytest.fixture
def example_directory(example_study, tmp_path, monkeypatch, caplog):
    """A temporary working directory that contains `example_study` as sim."""
    # An example changes the logger's level, and caplog restores it.
    caplog.set_level(logging.WARNING, "cnvstat")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(example_study, "sim")
    return tmp_path
