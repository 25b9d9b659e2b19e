"""The options of `scan`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cnvstat.errors import InputError
from cnvstat.options.base import Options, define_option
from cnvstat.options.execution import SeedOptions
from cnvstat.options.inputs import GeneOptions
from cnvstat.options.model import EstimatorOptions
from cnvstat.options.sources import TableSource

ScanUnit = Literal["region", "cluster", "site", "gene", "exon", "window", "breakpoint", "arm"]
MODELS = (
    *("del", "dup", "any", "mirror", "dosage", "recessive", "amp", "homdel"),
    *("rare_del", "rare_dup", "rare_any", "lof", "whole_dup"),
)


@dataclass(frozen=True, kw_only=True)
class RegionOptions(GeneOptions):
    """Listed regions as an alternative to a subclass's option `by`."""

    regions: TableSource | None = define_option(
        None,
        "Test these regions instead of --by: a file, or text such as chr1:100-200.",
        cli_type=str,
    )
    min_locus_overlap: float = define_option(
        0,
        "A sample is a carrier at one of --regions only if its calls of one type cover this "
        "fraction of the region; 0 means one base. Without --regions, it applies to --exclude.",
        minimum=0,
        maximum=1,
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.regions is not None:
            self.require_defaults("by", reason="is incompatible with --regions")
        else:
            self.require_defaults("min_locus_overlap", reason="requires --regions")


@dataclass(frozen=True, kw_only=True)
class ReplicateOptions(SeedOptions):
    replicates: int = define_option(
        1000,
        "The number of null draws for the scan's p_fwer. With 0 it is Bonferroni's.",
        minimum=0,
    )


@dataclass(frozen=True, kw_only=True)
class FlagOptions(Options):
    segdups: TableSource | None = define_option(
        None,
        "Flag the signals in these segmental duplications: a file, or a build such as hg38 to "
        "download UCSC's.",
        cli_type=str,
    )


@dataclass(frozen=True, kw_only=True)
class ScanOptions(RegionOptions, ReplicateOptions, FlagOptions, EstimatorOptions):
    """Test each cluster, site, gene, window, breakpoint or chromosome arm."""

    by: ScanUnit | None = define_option(
        None,
        "The loci. The default is gene with --genes; otherwise site for a joint VCF or a matrix, "
        "windows of 250 kb for tumours, and cluster for other calls.",
    )
    models: Sequence[str] | None = define_option(
        None,
        "del, dup, any: carrying such a call. mirror: the change in copies. dosage: the unrounded "
        "copy number or log2 ratio. recessive: having no copy. amp, homdel: a high-level "
        "amplification or a homozygous deletion. rare_del, rare_dup, rare_any: a gene's rare calls "
        "alone. lof, whole_dup: an exon deletion or a partial duplication of a gene, or a "
        "duplication of all of it. The default is del, dup, dosage, amp and homdel for tumours; "
        "otherwise the first four, and dosage, recessive and the rare models where they add a "
        "test.",
        is_list=True,
    )
    window_kb: float = define_option(100, "The length of a window.")
    step_kb: float | None = define_option(
        None, "The distance between windows. The default is half their length."
    )
    stepwise: bool = define_option(
        False, "Select independent signals, each conditional on the stronger ones."
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.models is not None and not set() < set(self.models) <= set(MODELS):
            raise InputError(
                f"--models is {','.join(self.models)!r}. Choose from {', '.join(MODELS)}."
            )
        if self.by != "window":
            self.require_defaults("window_kb", "step_kb", reason="requires --by window")


@dataclass(frozen=True, kw_only=True)
class ScanOutputOptions(Options):
    gwas_catalog: bool = define_option(
        False, "Also write the results in the GWAS Catalog's CNV format."
    )
