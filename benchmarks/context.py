"""The directories, sizes and timers that every benchmark job uses."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from benchmarks.cohorts import SMOKE_SAMPLE_COUNT, write_cohort
from benchmarks.timing import time_call, time_process
from cnvstat.cli.app import main


@dataclass(frozen=True)
class BenchmarkContext:
    """The environment of one job.

    Attributes:
        cohort_directory: A cache of simulated cohorts, common to all jobs.
        output_directory: An empty directory for this job alone.
        smoke: Whether the job runs once at a tiny size, only to show that its code works.
    """

    cohort_directory: Path
    output_directory: Path
    smoke: bool = False

    def select_size(self, full, smoke):
        """Return `smoke` in a smoke run, and `full` otherwise."""
        return smoke if self.smoke else full

    def prepare_cohort(self, sample_count):
        """Return the prefix of a cohort's files, which are simulated unless they exist."""
        sample_count = self.select_size(sample_count, SMOKE_SAMPLE_COUNT)
        prefix = self.cohort_directory / str(sample_count)
        if not Path(f"{prefix}.cnv").exists():
            write_cohort(prefix, sample_count)
        return prefix

    def time_call(self, function, repeats=3):
        """Return the cost of the fastest call of `function`, and its result."""
        return time_call(function, self.select_size(repeats, 1))

    def time_process(self, *command, repeats=3):
        """Return the cost of the fastest run of `command`."""
        return time_process(*command, repeats=self.select_size(repeats, 1))

    def time_cnvstat(self, *arguments, repeats=3):
        """Time a cnvstat command. A smoke run stays in this process, which saves the imports."""
        if not self.smoke:
            return time_process(sys.executable, "-m", "cnvstat", *arguments, repeats=repeats)
        with redirect_stdout(StringIO()):
            cost, status = time_call(lambda: main(list(map(str, arguments))), 1)
        if status:
            raise RuntimeError(f"cnvstat {arguments[0]} exited with status {status}.")
        return cost._replace(megabytes=1)
