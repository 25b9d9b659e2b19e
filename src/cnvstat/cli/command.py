"""The declaration of a command, and its execution."""

import inspect
import logging
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from cnvstat.cli.context import CommandContext
from cnvstat.cli.parameters import build_flag_parameters, list_cli_options, with_parameters
from cnvstat.cli.terminal import TerminalHandler
from cnvstat.events import collect_events, logger, record_note
from cnvstat.options.base import Options
from cnvstat.options.execution import OutputOptions, SeedOptions
from cnvstat.progress import progress_logger

# Each library reads its variable once, when it is first imported.
_THREAD_VARIABLES = ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


@dataclass(frozen=True)
class Command:
    """One command. Its description is the docstring of `options_class`.

    Attributes:
        handler: "module:function" in `cli.commands`. The function takes a `CommandContext`.
        example: The arguments of the example in `--help`.
        extra_classes: Further groups of options, such as those of reading and filtering.
        inputs: The name and description of the positional files, if it takes any.
    """

    name: str
    options_class: type[Options]
    handler: str
    example: str
    extra_classes: Sequence[type[Options]] = ()
    inputs: tuple[str, str] | None = None

    def build_function(self) -> Callable[..., None]:
        """Return the function from whose signature and docstring cyclopts builds the command."""
        classes = [self.options_class, *self.extra_classes, OutputOptions]
        parameters = build_flag_parameters(list_cli_options(classes))
        if self.inputs is not None:
            name, description = self.inputs
            annotation = Annotated[list[Path], Parameter(help=description)]
            kind = inspect.Parameter.POSITIONAL_ONLY
            parameters.insert(0, inspect.Parameter(name, kind, annotation=annotation))
        signature = inspect.Signature(parameters)

        def run_command(*args: Any, **kwargs: Any) -> None:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            self._run_handler(bound.arguments)

        run_command.__doc__ = inspect.getdoc(self.options_class)
        return with_parameters(run_command, parameters)

    def _run_handler(self, values: dict[str, Any]) -> None:
        with collect_events(min_cell_count=values.get("min_cell_count")) as log:
            paths = values[self.inputs[0]] if self.inputs else []
            context = CommandContext(self.name, self.options_class, values, paths, log)
            output = context.output
            # Invalid options are rejected before any file is read.
            for options_class in self.options_class, *self.extra_classes:
                context.get_options(options_class)
            if output.threads is not None and "numpy" not in sys.modules:
                os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(output.threads)))
            context.require_writable_output()
            with _display_messages(output.quiet):
                if not issubclass(self.options_class, SeedOptions):
                    for flag in output.iter_changed_flags("seed"):
                        record_note(f"{flag} has no effect: {self.name} draws no random numbers.")
                pkgutil.resolve_name(f"cnvstat.cli.commands.{self.handler}")(context)


@contextmanager
def _display_messages(quiet: bool) -> Iterator[None]:
    handler = logging.NullHandler() if quiet else TerminalHandler()
    progress_logger.setLevel(logging.ERROR if quiet else logging.NOTSET)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        progress_logger.setLevel(logging.NOTSET)
