"""Command-line parameters, generated from the option classes."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import MISSING
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter, Token

from cnvstat.options.base import Option, Options

_GROUP_ORDER = (
    *("Input", "Model", "Genes", "Without controls"),
    *("Filters", "Quality control", "Execution and output"),
)


def list_cli_options(option_classes: Iterable[type[Options]]) -> list[Option]:
    """Return the options that have a flag. One that several classes inherit is listed once."""
    options: dict[str, Option] = {}
    for options_class in option_classes:
        for option in options_class.get_options():
            if not option.spec.is_python_only:
                options.setdefault(get_parameter_name(option), option)
    return list(options.values())


def get_parameter_name(option: Option) -> str:
    """Return the key of the option's value among a command's arguments and in run.json."""
    return option.cli_name if option.cli_name.isidentifier() else option.name


def build_flag_parameters(options: Iterable[Option]) -> list[inspect.Parameter]:
    """Return the annotated keyword parameters from which cyclopts builds the flags."""
    groups: dict[str, Group] = {}
    parameters = []
    for option in options:
        spec = option.spec
        value_type = tuple[str, ...] if spec.is_list else spec.cli_type or option.annotation
        settings: dict[str, Any] = {
            "name": ["--" + option.cli_name.replace("_", "-"), *filter(None, [spec.alias])],
            "help": spec.help,
            "negative": spec.negative or (),
        }
        if value_type in _LIST_CONVERTERS:
            settings |= {"converter": _LIST_CONVERTERS[value_type], "show_default": False}
        if spec.group is not None:
            order = [*_GROUP_ORDER, spec.group].index(spec.group)
            settings["group"] = groups.setdefault(spec.group, Group(spec.group, sort_key=order))
        parameters.append(
            inspect.Parameter(
                get_parameter_name(option),
                inspect.Parameter.KEYWORD_ONLY,
                default=inspect.Parameter.empty if option.default is MISSING else option.default,
                annotation=Annotated[value_type, Parameter(**settings)],
            )
        )
    return parameters


def with_parameters(
    function: Callable[..., None], parameters: Sequence[inspect.Parameter]
) -> Callable[..., None]:
    """Make `function` present `parameters` as its signature, and return it."""
    vars(function)["__signature__"] = inspect.Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function


def _split_commas(_: object, tokens: Sequence[Token]) -> tuple[str, ...]:
    parts = (part.strip() for token in tokens for part in token.value.split(","))
    return tuple(filter(None, parts))


def _split_paths(value_type: object, tokens: Sequence[Token]) -> tuple[Path, ...]:
    """Split at commas, unless the whole value is the name of a file."""
    groups = (
        [token.value] if Path(token.value).exists() else _split_commas(value_type, [token])
        for token in tokens
    )
    return tuple(Path(name) for names in groups for name in names)


_LIST_CONVERTERS = {tuple[str, ...]: _split_commas, tuple[Path, ...]: _split_paths}
