"""Every benchmark job runs at a tiny size. benchmarks/__init__.py has the convention."""

import pytest

from benchmarks.__main__ import HEADER, find_groups, main, replace_group, run_job
from tests.smoke import check_smoke_run, find_imported_modules, list_modules

GROUPS = find_groups()
JOBS = {f"{name}.{job.__name__}": job for name, jobs in GROUPS.items() for job in jobs}


@pytest.fixture(scope="module")
def cohort_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("cohorts")


@pytest.mark.parametrize("name", JOBS)
def test_job_yields_table_rows(name, cohort_directory):
    with check_smoke_run():
        lines = list(run_job(JOBS[name], cohort_directory, smoke=True))
    assert {line.count("|") for line in lines} == {8}


def test_every_module_has_jobs_or_is_imported():
    groups = {f"benchmarks.{name}" for name in GROUPS}
    assert set(list_modules("benchmarks")) - groups - find_imported_modules() == set()


def test_smoke_command_prints_rows_and_leaves_docs_unchanged(cohort_directory, capsys):
    with check_smoke_run():
        main(["--smoke", "--only", "regional_tests", "--cohorts", str(cohort_directory)])
    assert capsys.readouterr().out.startswith("| `concur`")


def test_replace_group_preserves_other_groups():
    page = replace_group("Text\n" + HEADER, "a", ["| old |\n"])
    page = replace_group(replace_group(page, "b", ["| other |\n"]), "a", ["| new |\n"])
    first_cells = [line.split("|")[1].strip() for line in page.splitlines()[3:]]
    assert first_cells == ["**a**", "new", "**b**", "other"]
