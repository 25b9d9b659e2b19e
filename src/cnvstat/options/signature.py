"""Public functions whose keyword arguments are the fields of an `Options` class."""

import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import MISSING
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast, overload

from cnvstat.formatting import convert_flags_to_keywords
from cnvstat.options.base import Option, Options

Fields = ParamSpec("Fields")
OptionsT = TypeVar("OptionsT", bound=Options)
Input = TypeVar("Input")
Result = TypeVar("Result")

_DOCSTRING_WIDTH = 96


class OptionsDecorator(Generic[Fields, OptionsT]):
    """The decorator that `takes_options` returns."""

    def __init__(self, options_class: Callable[Fields, OptionsT]) -> None:
        self._options_class = cast(type[OptionsT], options_class)

    @overload
    def __call__(self, function: Callable[[OptionsT], Result]) -> Callable[Fields, Result]: ...

    @overload
    def __call__(
        self, function: Callable[[Input, OptionsT], Result]
    ) -> Callable[Concatenate[Input, Fields], Result]: ...

    def __call__(self, function: Callable[..., Result]) -> Callable[..., Result]:
        options = self._options_class.get_options()
        original = inspect.signature(function)
        inputs = list(original.parameters.values())[:-1]
        parameters = sorted(map(_build_parameter, options), key=lambda parameter: parameter.kind)
        signature = original.replace(parameters=[*inputs, *parameters])

        @wraps(function)
        def call_with_options(*args: Any, **kwargs: Any) -> Result:
            try:
                arguments = signature.bind(*args, **kwargs).arguments
            except TypeError as error:
                raise TypeError(f"{function.__name__}() {error}") from None
            leading = [arguments.pop(parameter.name) for parameter in inputs]
            return function(*leading, self._options_class(**arguments))

        vars(call_with_options).update(__signature__=signature, options_class=self._options_class)
        call_with_options.__doc__ = _add_option_docs(function.__doc__ or "", options)
        return call_with_options


def takes_options(options_class: Callable[Fields, OptionsT]) -> OptionsDecorator[Fields, OptionsT]:
    """Replace a function's last parameter, an `options_class`, by that class's fields.

    The type checker, `inspect.signature` and `help()` all see the fields, and their descriptions
    are appended to the docstring's `Args` section.
    """
    return OptionsDecorator(options_class)


def get_options_class(function: Callable[..., Any]) -> type[Options] | None:
    """Return the class that was passed to `takes_options` for `function`, if any."""
    return getattr(function, "options_class", None)


def _build_parameter(option: Option) -> inspect.Parameter:
    kinds = inspect.Parameter
    return inspect.Parameter(
        option.name,
        kinds.KEYWORD_ONLY if option.is_keyword_only else kinds.POSITIONAL_OR_KEYWORD,
        default=kinds.empty if option.default is MISSING else option.default,
        annotation=option.annotation,
    )


def _add_option_docs(docstring: str, options: list[Option]) -> str:
    description, *sections = re.split(r"\n\n(?=\w+:\n)", inspect.cleandoc(docstring))
    if not sections or not sections[0].startswith("Args:"):
        sections.insert(0, "Args:")
    for option in options:
        entry = f"{option.name}: {convert_flags_to_keywords(option.spec.help)}"
        indents: dict[str, Any] = {"initial_indent": " " * 4, "subsequent_indent": " " * 8}
        sections[0] += "\n" + textwrap.fill(entry, _DOCSTRING_WIDTH, **indents)
    return "\n\n".join([description, *sections]) + "\n"
