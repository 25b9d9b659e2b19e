"""The command and Python references, generated from the option classes and the docstrings."""

import inspect
import re
import textwrap
from dataclasses import MISSING
from itertools import groupby
from typing import Literal, get_args, get_origin

import cnvstat
from cnvstat.cli.catalog import COMMAND_GROUPS
from cnvstat.cli.parameters import list_cli_options
from cnvstat.options.execution import OutputOptions


def format_command_reference():
    parts = ["# Commands", "`cnvstat plink` has [its own page](plink.md)."]
    for command in (command for group in COMMAND_GROUPS.values() for command in group):
        parts += [f"## {command.name}", inspect.getdoc(command.options_class)]
        parts.append(f"```text\ncnvstat {command.name} {command.example}\n```")
        if command.inputs is not None:
            parts.append(f"`{command.inputs[0].upper()}`: {command.inputs[1]}")
        options = list_cli_options([command.options_class, *command.extra_classes, OutputOptions])
        groups = list(dict.fromkeys(option.spec.group for option in options))
        options.sort(key=lambda option: groups.index(option.spec.group))
        for group, members in groupby(options, lambda option: option.spec.group):
            header = f"| {group or 'Option'} | Default | Meaning |\n|---|---|---|"
            parts.append("\n".join([header, *map(_format_option_row, members)]))
    return "\n\n".join(parts)


def format_python_reference():
    parts = ["# Python API", "[Python](python.md) introduces these functions."]
    for name in sorted(cnvstat.__all__, key=str.lower):
        if callable(member := getattr(cnvstat, name)):
            parts += _iter_member_parts(name, member, "##")
    return "\n\n".join(parts)


def _format_option_row(option):
    flags = ["--" + option.cli_name.replace("_", "-"), option.spec.alias, option.spec.negative]
    default = "required" if option.default is MISSING else f"`{option.default}`"
    if option.default is None or option.default is False or option.default == ():
        default = ""
    meaning = option.spec.help
    if choices := _list_choices(option.annotation):
        meaning += " Values: " + ", ".join(f"`{choice}`" for choice in choices) + "."
    cells = ", ".join(f"`{flag}`" for flag in flags if flag), default, meaning.replace("|", r"\|")
    return f"| {' | '.join(cells)} |"


def _list_choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for argument in get_args(annotation) for choice in _list_choices(argument)]


def _iter_member_parts(name, member, heading):
    yield f"{heading} {name}"
    if not inspect.isclass(member):
        parameters = inspect.signature(member).parameters.values()
        plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
        call = textwrap.fill(f"{name}{inspect.Signature(plain)}", 90, subsequent_indent="    ")
        yield f"```python\n{call}\n```"
    yield _convert_docstring(inspect.getdoc(member) or "")
    if inspect.isclass(member):
        for method_name, method in vars(member).items():
            if inspect.isfunction(method) and not method_name.startswith("_"):
                yield from _iter_member_parts(f"{name}.{method_name}", method, "###")


def _convert_docstring(docstring):
    """Convert the sections of a Google-style docstring to Markdown."""
    description, *sections = re.split(r"\n\n(?=\w+:\n)", docstring)
    parts = [description]
    for title, _, body in (section.partition(":\n") for section in sections):
        body = textwrap.dedent(body)
        if title == "Example":
            body = f"```pycon\n{body}\n```"
        elif title != "Returns":
            body = re.sub(r"^([\w.]+): ", r"- `\1`: ", body, flags=re.MULTILINE)
        parts += [f"**{title}**", body]
    return "\n\n".join(parts)
