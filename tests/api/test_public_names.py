"""The public names are ordinary, typed and documented functions."""

import inspect
import os
import pickle
import pkgutil
import pydoc
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import cnvstat
from cnvstat.options.signature import get_options_class

PUBLIC_OBJECTS = {name: getattr(cnvstat, name) for name in cnvstat.__all__ if name[0] != "_"}
FUNCTIONS = {name: value for name, value in PUBLIC_OBJECTS.items() if inspect.isfunction(value)}
FUNCTIONS |= {"Cohort.filter": cnvstat.Cohort.filter, "Cohort.qc": cnvstat.Cohort.qc}

TYPED_PROGRAM = """\
import polars as pl

import cnvstat

cohort = cnvstat.read("calls.cnv", "samples.tsv").filter(min_kb=50)
table: pl.DataFrame = cnvstat.scan(cohort, trait=["a", "b"], offset="{trait}_prs")
results: cnvstat.Results = cnvstat.run_test(cnvstat.scan, cohort, replicates=0)
cnvstat.scan(cohort, ofset="prs")
cnvstat.scan(cohort, replicates="many")
cnvstat.each_trait(cnvstat.scan, cohort, ofset="prs")
"""


def test_every_public_name_is_a_documented_function_or_class():
    assert {"scan", "read", "Cohort"} <= PUBLIC_OBJECTS.keys()
    for name, value in PUBLIC_OBJECTS.items():
        assert inspect.isfunction(value) or inspect.isclass(value), name
        assert value.__doc__, name


def test_no_public_name_shadows_a_submodule():
    submodules = {module.name for module in pkgutil.iter_modules(cnvstat.__path__)}
    assert "simulation" in submodules
    assert submodules & set(cnvstat.__all__) == set()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_is_picklable(name):
    assert pickle.loads(pickle.dumps(FUNCTIONS[name])) is FUNCTIONS[name]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_docstring_has_every_section_and_parameter(name):
    docstring, signature = inspect.getdoc(FUNCTIONS[name]), inspect.signature(FUNCTIONS[name])
    sections = dict(re.findall(r"^(\w+):\n(.*?)(?=^\w+:$|\Z)", docstring, re.MULTILINE | re.DOTALL))
    returns = [] if signature.return_annotation is None else ["Returns"]
    assert list(sections) == ["Args", *returns, "Raises", "Example"]
    assert ">>> " in sections["Example"]
    # `*args` exists only because a ParamSpec requires it.
    expected = signature.parameters.keys() - {"self", "args"}
    assert set(re.findall(r"^    \**(\w+):", sections["Args"], re.MULTILINE)) == expected


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if get_options_class(FUNCTIONS[name])])
def test_signature_and_help_show_every_option(name):
    function = FUNCTIONS[name]
    parameters = inspect.signature(function).parameters
    text = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values())
    for option in fields(get_options_class(function)):
        assert option.name in parameters
        # Once in the signature and once under Args.
        assert len(re.findall(rf"\b{option.name}: ", text)) >= 2, option.name


def test_misspelt_option_raises_type_error():
    with pytest.raises(TypeError, match=r"scan\(\) .*'ofset'"):
        cnvstat.scan(cnvstat.simulate(people=50).cohort, ofset="prs")


@pytest.mark.slow
def test_mypy_accepts_options_and_rejects_misspellings():
    source_directory = Path(cnvstat.__file__).parents[1]
    flags = "--config-file= --strict --follow-imports=silent --cache-dir=.mypy_cache/public_api"
    completed = subprocess.run(
        [sys.executable, "-m", "mypy", *flags.split(), "-c", TYPED_PROGRAM],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"MYPYPATH": str(source_directory)},
        capture_output=True,
        text=True,
    )
    errors = re.findall(r"^<string>:(\d+): error: .*\[([\w-]+)\]$", completed.stdout, re.MULTILINE)
    assert errors == [("8", "call-arg"), ("9", "arg-type"), ("10", "call-arg")], completed
