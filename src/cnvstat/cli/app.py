"""The `cnvstat` program."""

import io
import os
import sys
from collections.abc import Sequence
from typing import Literal

from cyclopts import App, CycloptsError, Group, Parameter

from cnvstat.cli.catalog import COMMAND_GROUPS
from cnvstat.cli.context import command_arguments
from cnvstat.cli.plink import build_plink_function
from cnvstat.cli.terminal import sanitize_control_characters
from cnvstat.errors import CnvstatError
from cnvstat.formatting import is_command_line


def build_app(command_name: str | None = None) -> App:
    """Return the program. Building only the command `command_name`, if it exists, saves time."""
    app = App(
        name="cnvstat",
        help="Test copy-number variants for association with a trait.",
        help_epilogue="Start with `cnvstat demo`. `cnvstat COMMAND --help` lists its options.",
        version=_get_version,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
        group_commands=Group("Help", sort_key=len(COMMAND_GROUPS)),
    )
    names = {command.name for commands in COMMAND_GROUPS.values() for command in commands}
    groups = {title: Group(title, sort_key=index) for index, title in enumerate(COMMAND_GROUPS)}
    for title, commands in COMMAND_GROUPS.items():
        for index, command in enumerate(commands):
            name, _, subcommand = command.name.partition(" ")
            if command_name in names and name != command_name:
                continue
            (app[name] if subcommand else app).command(
                command.build_function(),
                name=subcommand or name,
                group=() if subcommand else groups[title],
                sort_key=index,
                help_epilogue=f"Example: `cnvstat {command.name} {command.example}`",
            )
    if command_name in names:
        return app

    def print_completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
        """Print a script that completes commands and options in your shell."""
        print(app.generate_completion(shell=shell))

    for name, function, example in [
        ("plink", build_plink_function(), "--cfile study --cnv-indiv-perm --mperm 10000"),
        ("completion", print_completion, "bash"),
    ]:
        epilogue = f"Example: `cnvstat {name} {example}`"
        app.command(function, name=name, group=groups["Tools"], help_epilogue=epilogue)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status.

    The status is 2 for a condition that the user can correct, and 1 if a trait failed unexpectedly.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    command_arguments.set(arguments)
    token = is_command_line.set(True)
    try:
        build_app(next(iter(arguments), None))(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CnvstatError as error:
        return _report_error(str(error), error.exit_status)
    except CycloptsError as error:
        return _report_error(str(error))
    except MemoryError:
        return _report_error("out of memory. Filter the calls, or use a larger machine.")
    except BrokenPipeError:
        # The reader of the summary has exited, as `head` does. The files are already written.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        # The libraries' own caches need a disk too.
        return _report_error(f"{error}. Check the disk, and run the command again.")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr, flush=True)
        # A normal exit would wait for the worker threads.
        os._exit(130)
    finally:
        is_command_line.reset(token)
    return 0


def _report_error(message: str, exit_status: int = 2) -> int:
    print(sanitize_control_characters(f"Error: {message}"), file=sys.stderr)
    return exit_status


def _get_version() -> str:
    from cnvstat.version import __version__

    return __version__
