"""Each command's flags are the options of its Python function, with the same defaults."""

import inspect

import pytest

import cnvstat
from cnvstat.cli.catalog import COMMAND_GROUPS
from cnvstat.options.model import ModelOptions
from cnvstat.options.signature import get_options_class

COMMANDS = [command for commands in COMMAND_GROUPS.values() for command in commands]

FUNCTION_NAMES = {"simulate cohort": "simulate"}
COMMON_FLAGS = {"out", "quiet", "seed", "threads"}
COMMAND_LINE_ONLY = {"scan": {"gwas_catalog"}}


def collect_python_defaults(function):
    """Return the default of each option of `function` that has a flag, by the flag's name."""
    if (options_class := get_options_class(function)) is None:
        return {}
    parameters = inspect.signature(function).parameters
    return {
        option.cli_name if option.cli_name.isidentifier() else option.name: parameters[
            option.name
        ].default
        for option in options_class.get_options()
        if not option.spec.is_python_only
    }


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_flags_equal_python_options(command):
    functions = [getattr(cnvstat, FUNCTION_NAMES.get(command.name, command.name.replace(" ", "_")))]
    if "cohort" in inspect.signature(functions[0]).parameters:
        functions += [cnvstat.read, cnvstat.Cohort.filter, cnvstat.Cohort.qc]
    expected = {}
    # A command's own default takes precedence over that of a filter of the same name.
    for function in reversed(functions):
        expected |= collect_python_defaults(function)
    # `cnvstat.convert` has no default output directory.
    expected.pop("out", None)

    parameters = inspect.signature(command.build_function()).parameters.values()
    flags = {item.name: item.default for item in parameters if item.kind == item.KEYWORD_ONLY}
    if issubclass(command.options_class, ModelOptions):
        # Python returns the tables instead of writing them.
        expected["output_format"] = "tsv"
    assert flags.keys() == expected.keys() | COMMON_FLAGS | COMMAND_LINE_ONLY.get(
        command.name, set()
    )
    assert {name: flags[name] for name in expected} == expected
