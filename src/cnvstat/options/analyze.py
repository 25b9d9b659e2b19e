"""The options of `analyze` and `demo`."""

from dataclasses import dataclass

from cnvstat.options.base import define_option
from cnvstat.options.execution import SeedOptions, ThreadOptions
from cnvstat.options.gene_sets import SetNullOptions
from cnvstat.options.known_loci import PrevalenceOptions
from cnvstat.options.model import BackgroundOptions, EstimatorOptions
from cnvstat.options.scan import FlagOptions, ReplicateOptions


@dataclass(frozen=True, kw_only=True)
class AnalyzeOptions(
    ReplicateOptions,
    FlagOptions,
    SetNullOptions,
    PrevalenceOptions,
    BackgroundOptions,
    EstimatorOptions,
):
    """Run quality control and every test that the input permits.

    The burden, kernel and set tests use the rare calls unless a frequency filter is given.
    """

    qc: bool = define_option(
        True,
        "Exclude duplicate calls and extreme outliers. Disable it after your own `Cohort.qc`.",
        is_python_only=True,
    )
    rare_only: bool = define_option(
        True,
        "Use only the rare germline calls in the burden, kernel and set tests.",
        is_python_only=True,
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        self.require_defaults(
            "stratify",
            reason="applies to single tests, such as scan and burden. For the report of one "
            "stratum, use --where",
        )


@dataclass(frozen=True, kw_only=True)
class DemoOptions(SeedOptions, ThreadOptions):
    """Simulate a cohort with known effects, analyze it, and show which were found."""
