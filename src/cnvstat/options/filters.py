"""Options that select calls and samples."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from cnvstat.options.base import Options, define_option
from cnvstat.options.sources import TableSource

CallType = Literal["del", "dup", "all"]
OutlierRule = Literal["none", "auto", "extreme", "strict"]

# The value of --exclude that selects the built-in loci, and the default fraction of one to cover.
KNOWN_LOCI, KNOWN_LOCUS_OVERLAP = "known", 0.5

_define_filter = partial(define_option, group="Filters")
_define_qc_option = partial(define_option, group="Quality control")


@dataclass(frozen=True, kw_only=True)
class WhereOptions(Options):
    where: str | None = _define_filter(
        None,
        "Keep the samples that satisfy this condition on the sample sheet, such as "
        "\"age >= 50 AND sex = 'female'\". It applies before the other filters.",
    )


@dataclass(frozen=True, kw_only=True)
class FilterOptions(WhereOptions):
    """The options of `Cohort.filter`, in the order in which they apply after `where`."""

    type: CallType = _define_filter("all", "Keep deletions, duplications or both.")
    min_kb: float | None = _define_filter(None, "Keep calls at least this long.", minimum=0)
    max_kb: float | None = _define_filter(None, "Keep calls at most this long.", minimum=0)
    min_score: float | None = _define_filter(None, "Keep calls with at least this score.")
    min_probes: int | None = _define_filter(None, "Keep calls with at least this many probes.")
    max_freq: float | None = _define_filter(
        None,
        "Exclude a call if at least half of it lies where more than this fraction of samples has "
        "a call of its type.",
        minimum=0,
        maximum=1,
    )
    max_carriers: int | None = _define_filter(
        None, "The same limit as a number of samples. Given both, the stricter applies.", minimum=0
    )
    min_carriers: int | None = _define_filter(
        None,
        "Keep a call only if at least half of it lies where at least this many samples have a call "
        "of its type.",
        minimum=0,
    )
    # The flag is not --regions, which specifies the regions that a command tests.
    regions: TableSource | None = _define_filter(
        None,
        "Keep calls that overlap these regions: a file, or text such as chr1:100-200.",
        cli_type=str,
        cli_name="within",
    )
    exclude: TableSource | None = _define_filter(
        None,
        "Exclude calls that overlap these regions. The value known excludes the calls that "
        "cnvstat loci counts at its built-in loci. A list of segdups, centromeres and "
        "immunoglobulin excludes the calls that lie mostly in those.",
        cli_type=str,
    )
    min_overlap: float = _define_filter(
        0,
        "The fraction of a call that must lie in --within or --exclude; 0 means one base.",
        minimum=0,
        maximum=1,
    )

    min_locus_overlap: float = _define_filter(
        0,
        "Exclude a sample's calls at a region of --exclude only if they are of its type and cover "
        "this fraction of it. For --exclude known, 0 means 0.5.",
        minimum=0,
        maximum=1,
    )

    @property
    def excludes_known_loci(self) -> bool:
        """Whether `exclude` names the built-in loci."""
        return isinstance(self.exclude, str) and self.exclude.casefold() == KNOWN_LOCI

    @property
    def excludes_carriers(self) -> bool:
        """Whether `exclude` follows the rule of `loci`, instead of excluding every overlap."""
        return self.excludes_known_loci or self.min_locus_overlap > 0

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.exclude is None:
            self.require_defaults("min_locus_overlap", reason="requires --exclude")
        elif self.regions is None and self.excludes_carriers:
            reason = "is incompatible with --min-locus-overlap and --exclude known"
            self.require_defaults("min_overlap", reason=reason)
        if self.regions is None and self.exclude is None:
            self.require_defaults("min_overlap", reason="requires --within or --exclude")


@dataclass(frozen=True, kw_only=True)
class QcOptions(Options):
    """The options of `Cohort.qc`, in the order in which they apply."""

    sample_qc: TableSource | None = _define_qc_option(
        None,
        "PennCNV's table of sample quality (filter_cnv.pl --qcsumout). Samples above one of the "
        "next three limits are excluded.",
        cli_type=Path,
    )
    max_lrr_sd: float = _define_qc_option(0.3, "The limit of LRR_SD.", minimum=0)
    max_waviness: float = _define_qc_option(0.05, "The limit of the absolute WF.", minimum=0)
    max_baf_drift: float = _define_qc_option(0.01, "The limit of BAF_drift.", minimum=0)
    drop_duplicates: bool = _define_qc_option(False, "Keep one of a sample's identical calls.")
    merge_overlaps: bool = _define_qc_option(
        False, "Merge a sample's overlapping calls of one type."
    )
    join_gap_kb: float | None = _define_qc_option(
        None,
        "Join a sample's calls of one copy number across gaps shorter than this.",
        minimum=0,
        maximum=1_000_000,
    )
    outliers: OutlierRule | None = _define_qc_option(
        None,
        "Exclude samples with too many calls for their batch. auto (the default of analyze): "
        "extreme, but none for tumours. extreme: "
        "above both 10 and the carriers' upper quartile plus 3 IQR. strict: above the carriers' "
        "median plus 1.5 IQR in count or length.",
    )
    single_events: bool = _define_qc_option(
        False, "Keep only calls that overlap no other sample's call of their type."
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.sample_qc is None:
            limits = "max_lrr_sd", "max_waviness", "max_baf_drift"
            self.require_defaults(*limits, reason="requires --sample-qc")
