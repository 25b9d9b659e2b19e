"""The options of `finemap`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cnvstat.options.base import Options, define_option
from cnvstat.options.inputs import GeneOptions
from cnvstat.options.model import EstimatorOptions
from cnvstat.options.scan import ReplicateOptions, ScanOptions
from cnvstat.options.sources import TableSource


@dataclass(frozen=True, kw_only=True)
class CredibleSetOptions(Options):
    coverage: float = define_option(
        0.95,
        "The probability that a credible set contains a causal locus.",
        minimum=0.5,
        maximum=0.999,
    )
    max_effects: int = define_option(
        10, "The largest number of causal loci at one signal.", minimum=1, maximum=100
    )


@dataclass(frozen=True, kw_only=True)
class FinemapOptions(CredibleSetOptions, GeneOptions, ReplicateOptions, EstimatorOptions):
    """Find the genes or segments that explain each signal of a scan."""

    by: Literal["gene", "exon", "breakpoint", "cluster", "site"] | None = define_option(
        None,
        "The loci that compete. The default is genes where --genes explain the signal; otherwise "
        "the sites of a joint VCF or a matrix, or the segments between breakpoints.",
    )
    models: Sequence[str] | None = define_option(
        None, "The scan's genetic models, as for scan.", is_list=True
    )
    regions: TableSource | None = define_option(
        None,
        "Fine-map these regions instead of the signals: a file, or text such as chr1:100-200:del.",
        cli_type=str,
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        self.to_scan_options()

    def to_scan_options(self) -> ScanOptions:
        """Return the options of the scan, which covers the genome even with `regions`."""
        return ScanOptions.from_options(self, regions=None)
