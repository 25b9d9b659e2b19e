import pytest

pytest.register_assert_rewrite("tests.plink_compat.oracle")


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
