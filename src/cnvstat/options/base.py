"""Declaration and validation of options."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal, Self, get_args, get_origin

from cnvstat.errors import InputError


@dataclass(frozen=True)
class OptionSpec:
    """The documentation, limits and command-line form of one option.

    Attributes:
        help: One or more sentences, shown by `--help` and `help()`.
        group: The heading under which `--help` lists the option.
        minimum: The smallest valid number.
        maximum: The largest valid number.
        is_list: Whether the value is a sequence of names, or one comma-separated string.
        cli_type: The type of the flag's value, if Python accepts more types, such as data frames.
        cli_name: The flag's name, with underscores, if it differs from the keyword.
        alias: A second flag for the option.
        negative: The flag that sets the option to False.
        is_python_only: Whether the command line omits the option.
    """

    help: str
    group: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    is_list: bool = False
    cli_type: Any = None
    cli_name: str | None = None
    alias: str | None = None
    negative: str | None = None
    is_python_only: bool = False


@dataclass(frozen=True)
class Option:
    """A field of an `Options` class. `default` is `dataclasses.MISSING` if it is required."""

    name: str
    annotation: Any
    default: Any
    is_keyword_only: bool
    spec: OptionSpec

    @property
    def cli_name(self) -> str:
        return self.spec.cli_name or self.name

    @property
    def flag(self) -> str:
        """The flag that gives the option a value other than its default."""
        if self.default is True and self.spec.negative:
            return self.spec.negative
        return "--" + self.cli_name.replace("_", "-")


def define_option(default: Any, help: str, **spec: Any) -> Any:
    """Return a dataclass field for an option. `spec` takes the attributes of `OptionSpec`."""
    return field(default=default, metadata=describe_option(help, **spec))


def describe_option(help: str, **spec: Any) -> dict[str, OptionSpec]:
    """Return the `metadata` of a field that is required, or may be passed by position."""
    return {"spec": OptionSpec(help, **spec)}


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base class of option groups. Instances are validated when they are created.

    A group is reused by inheritance. The docstring of a command's class is its `--help` text.
    """

    def __post_init__(self) -> None:
        for option in self.get_options():
            value = getattr(self, option.name)
            if value is not None and option.spec.is_list:
                object.__setattr__(self, option.name, _split_list(value))
            elif value is not None:
                _check_choices(option, value)
                _check_range(option, value)
        self.check_combinations()

    def check_combinations(self) -> None:
        """Raise `InputError` for options that conflict or have no effect. Overrides call super."""

    @classmethod
    def get_options(cls) -> list[Option]:
        """Return the options, those of the most specific class first."""
        owners = [vars(owner).get("__annotations__", {}) for owner in cls.__mro__]
        order = list(dict.fromkeys(name for annotations in owners for name in annotations))
        return [
            Option(item.name, item.type, item.default, bool(item.kw_only), item.metadata["spec"])
            for item in sorted(fields(cls), key=lambda item: order.index(item.name))
        ]

    @classmethod
    def from_options(cls, other: "Options", **overrides: Any) -> Self:
        """Return an instance with the values of `other`'s common options, and `overrides`."""
        names = {option.name for option in cls.get_options()}
        values = {name: value for name, value in vars(other).items() if name in names}
        return cls(**values | overrides)

    def iter_changed_flags(self, *names: str) -> Iterator[str]:
        """Yield the flag of each option in `names` whose value is not its default."""
        for option in self.get_options():
            if option.name not in names:
                continue
            value = getattr(self, option.name)
            if option.default in (None, MISSING):
                is_changed = value is not None
            else:
                is_changed = not isinstance(value, int | float | str | tuple)
                is_changed = is_changed or value != option.default
            if is_changed:
                yield (value is False and option.spec.negative) or option.flag

    def require_defaults(self, *names: str, reason: str) -> None:
        """Raise `InputError` if an option in `names` was changed. `reason` follows its flag."""
        for flag in self.iter_changed_flags(*names):
            raise InputError(f"{flag} {reason}.")


def _split_list(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(filter(None, map(str.strip, value.split(","))))
    items = value if isinstance(value, Sequence) or hasattr(value, "__iter__") else [value]
    return tuple(map(str, items))


def _check_choices(option: Option, value: object) -> None:
    members = [option.annotation]
    if get_origin(option.annotation) is not Literal:
        members = [member for member in get_args(option.annotation) if member is not type(None)]
    if members and all(get_origin(member) is Literal for member in members):
        choices = [choice for member in members for choice in get_args(member)]
        if value not in choices:
            raise InputError(f"{option.flag} is {value!r}. Use one of {', '.join(choices)}.")


def _check_range(option: Option, value: Any) -> None:
    minimum, maximum = option.spec.minimum, option.spec.maximum
    if minimum is None or isinstance(value, str):
        return
    if not minimum <= value <= (math.inf if maximum is None else maximum):
        expected = f"of {minimum:,} or more"
        if maximum is not None:
            expected = f"from {minimum:,} to {maximum:,}"
        raise InputError(f"{option.flag} is {value:,}. Specify a number {expected}.")
