"""What a command's handler receives: its options, and the means to write its output."""

import shlex
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from cnvstat.cli.parameters import get_parameter_name
from cnvstat.cli.terminal import format_table, sanitize_control_characters
from cnvstat.events import Choice, EventLog, Failure, logger
from cnvstat.formatting import format_count, format_values
from cnvstat.options.base import Options
from cnvstat.options.execution import OutputOptions
from cnvstat.options.filters import FilterOptions

if TYPE_CHECKING:
    import polars as pl

    from cnvstat.io.writers.files import Content

OptionsT = TypeVar("OptionsT", bound=Options)

# With more input files than this, each is probably named after a sample.
_MAX_REPORTED_INPUTS = 3
_MAX_LISTED_OUTPUTS = 6
# These commands write data or figures that users accumulate, so they never remove a file.
_ACCUMULATING_COMMANDS = ("convert", "plot", "simulate")

command_arguments: ContextVar[list[str]] = ContextVar("command_arguments")


@dataclass(frozen=True)
class CommandContext:
    """One invocation of a command.

    Attributes:
        values: The value of each flag and positional parameter, by name.
        paths: The positional files.
        log: The events recorded so far.
    """

    name: str
    options_class: type[Options]
    values: dict[str, Any]
    paths: list[Path]
    log: EventLog

    @property
    def output(self) -> OutputOptions:
        return self.get_options(OutputOptions)

    def get_options(self, options_class: type[OptionsT], **overrides: Any) -> OptionsT:
        """Return an `options_class` with the values of its flags, and `overrides`."""
        values = {
            option.name: self.values[get_parameter_name(option)]
            for option in options_class.get_options()
            if not option.spec.is_python_only
        }
        is_filter = issubclass(options_class, FilterOptions)
        if "min_locus_overlap" in values and is_filter == self._has_overlap_of_tested_regions:
            values["min_locus_overlap"] = 0
        return options_class(**values | overrides)

    @property
    def _has_overlap_of_tested_regions(self) -> bool:
        """Whether --min-locus-overlap applies to the regions that are tested, or to --exclude."""
        if "regions" not in self.values:
            return False
        has_regions = self.name == "loci" or self.values["regions"] is not None
        return has_regions or self.values.get("exclude") is None

    def build_report_files(self, tables: Mapping[str, "pl.DataFrame"]) -> dict[str, "Content"]:
        """Return the report of `tables`, by file name."""
        from cnvstat.report.write import build_report_files

        command, choices = self._format_anonymous_command(), self.log.get_events(Choice)
        return {**build_report_files(tables, command, choices)}

    def require_writable_output(self) -> None:
        """Raise `InputError` if --out cannot be written."""
        from cnvstat.io.writers.files import require_writable

        require_writable(self.output.out)

    def write_output(self, files: Mapping[str, "Content"], summary: "pl.DataFrame | str") -> None:
        """Write `files` and run.json, all or none, remove stale results, and print `summary`."""
        from cnvstat.execution.output_directory import write_run
        from cnvstat.execution.provenance import RUN_FILE, build_run_record

        output = self.output
        has_failed = any(failure.is_unexpected for failure in self.log.get_events(Failure))
        removed = write_run(
            output.out,
            files,
            build_run_record(self.name, self.values, self.log),
            self.log.input_paths,
            remove_stale=not (has_failed or self.name.startswith(_ACCUMULATING_COMMANDS)),
        )
        if removed:
            count = format_count(len(removed), "result")
            logger.warning(f"Removed {count} of the previous run: {format_values(removed)}.")
        if output.quiet:
            return
        print(summary if isinstance(summary, str) else format_table(summary))
        written = ", ".join(names := [*files, RUN_FILE])
        if len(names) > _MAX_LISTED_OUTPUTS:
            first = "report.html" if "report.html" in names else names[0]
            written = f"{first} and {len(names) - 1:,} more files"
        print(sanitize_control_characters(f"Wrote {written} to {output.out}."), file=sys.stderr)

    def _format_anonymous_command(self) -> str:
        """Return the command line without the arguments that identify samples."""
        hidden = set(self.paths) if len(self.paths) > _MAX_REPORTED_INPUTS else set()
        calibrator, words = self.values.get("calibrator"), ["cnvstat"]
        for word in command_arguments.get():
            if calibrator and word in (calibrator, f"--calibrator={calibrator}"):
                word = word.removesuffix(calibrator) + "CALIBRATOR"
            if Path(word) not in hidden:
                words.append(word)
            elif "FILES..." not in words:
                words.append("FILES...")
        return shlex.join(words)
