"""The options of `loci`."""

from dataclasses import dataclass

from cnvstat.errors import InputError
from cnvstat.options.base import Options, define_option
from cnvstat.options.filters import KNOWN_LOCUS_OVERLAP
from cnvstat.options.model import EstimatorOptions
from cnvstat.options.sources import TableSource


@dataclass(frozen=True, kw_only=True)
class PrevalenceOptions(Options):
    prevalence: float | None = define_option(
        None,
        "The fraction of the population that has the disease, or its lifetime risk. It adds the "
        "penetrance of each known locus.",
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.prevalence is not None and not 0 < self.prevalence < 1:
            raise InputError(
                f"--prevalence is {self.prevalence:g}. Specify a fraction between 0 and 1, such "
                "as 0.01 for 1%."
            )
        if self.prevalence is not None:
            reason = "is incompatible with --prevalence, which differs between strata. Use --where"
            self.require_defaults("stratify", reason=reason)


@dataclass(frozen=True, kw_only=True)
class LociOptions(PrevalenceOptions, EstimatorOptions):
    """Count and test the carriers of known recurrent deletions and duplications."""

    regions: TableSource | None = define_option(
        None,
        "The loci: a file, or text such as chr1:100-200. The default is ClinGen's recurrent "
        "regions, for hg19 and hg38.",
        cli_type=str,
    )
    min_locus_overlap: float = define_option(
        KNOWN_LOCUS_OVERLAP,
        "A sample is a carrier if its calls of one type cover this fraction of a locus; 0 means "
        "one base.",
        minimum=0,
        maximum=1,
    )
