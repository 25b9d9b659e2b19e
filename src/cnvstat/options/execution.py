"""Options that control how a run executes and where it writes."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from cnvstat.options.base import Options, define_option

TableFormat = Literal["tsv", "parquet"]

_define_run_option = partial(define_option, group="Execution and output")


@dataclass(frozen=True, kw_only=True)
class SeedOptions(Options):
    seed: int = _define_run_option(1, "The seed of all random draws.", minimum=0)


@dataclass(frozen=True, kw_only=True)
class ThreadOptions(Options):
    threads: int | None = _define_run_option(
        None, "The number of threads. The default is one for each CPU.", minimum=1, maximum=1024
    )


@dataclass(frozen=True, kw_only=True)
class MaskingOptions(Options):
    min_cell_count: int | None = _define_run_option(
        None,
        "Mask the counts under this number in every output, with the estimates and statistics "
        "that depend on them.",
        minimum=1,
    )


@dataclass(frozen=True, kw_only=True)
class CarrierOutputOptions(MaskingOptions):
    write_carriers: bool = _define_run_option(
        False, "Also write the sample-level tables, which contain sample IDs and genotypes."
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.min_cell_count is not None:
            self.require_defaults("write_carriers", reason="is incompatible with --min-cell-count")


@dataclass(frozen=True, kw_only=True)
class SelectionOptions(Options):
    max_p: float | None = _define_run_option(
        None,
        "Keep only the tests with p at most this. Corrections still count all tests, and meta "
        "rejects such tables.",
        minimum=0,
        maximum=1,
    )


@dataclass(frozen=True, kw_only=True)
class TableFormatOptions(Options):
    output_format: TableFormat = _define_run_option("tsv", "The format of the tables of tests.")


@dataclass(frozen=True, kw_only=True)
class RunnerOptions(ThreadOptions):
    """How traits are distributed and checkpointed. These options never change a result."""

    scheduler: str | None = _define_run_option(
        None, "Distribute the traits over the Dask cluster at this address."
    )
    keep_in: str | Path | None = _define_run_option(
        None,
        "A directory for the checkpoints of a run with several traits. A later call with the same "
        "inputs reuses them.",
        is_python_only=True,
    )


@dataclass(frozen=True, kw_only=True)
class OutputOptions(SeedOptions, ThreadOptions):
    """The options that every command has on the command line."""

    out: Path = _define_run_option(Path("results"), "The output directory.")
    quiet: bool = _define_run_option(False, "Print errors only. run.json still has the notes.")
