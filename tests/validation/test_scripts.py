"""Every validation script runs at a tiny size. validation/__init__.py has the convention."""

from importlib import import_module

import pytest

from tests.smoke import check_smoke_run, find_imported_modules, list_modules

MODULES = list_modules("validation")
SCRIPTS = [name for name, path in MODULES.items() if "__main__" in path.read_text()]


@pytest.mark.parametrize("name", SCRIPTS)
def test_script_prints_results(name, capsys):
    with check_smoke_run():
        import_module(name).main(["--smoke"])
    assert capsys.readouterr().out.strip()


def test_every_module_is_a_script_or_is_imported():
    assert set(MODULES) - set(SCRIPTS) - find_imported_modules() == set()
