"""The options of the gene-set tests: `enrich`, `cnvprop` and `omnibus`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from cnvstat.errors import InputError
from cnvstat.options.base import define_option
from cnvstat.options.execution import SeedOptions
from cnvstat.options.inputs import GeneOptions, GeneSetOptions
from cnvstat.options.model import (
    NO_EFFECT_ESTIMATE,
    BackgroundOptions,
    EstimatorOptions,
    TraitOptions,
    define_model_option,
)
from cnvstat.options.sources import TableSource

BackgroundModel = Literal["full", "m0", "m1", "m2", "m3"]
SetNull = Literal["competitive", "paper"]
SampleGroup = Literal["cases", "controls", "all"]

_define_case_only_option = partial(define_option, group="Without controls")
_CASE_ONLY = "people", "universe", "exclude", "segments", "probes"
_CASE_CONTROL = (
    *("covariates", "categorical", "offset", "rank_normal", "background", "scheduler"),
    *("condition", "equal_variance", "estimator", "max_p", "stratify", "interaction"),
    *("model", "against", "adjust_genes", "by", "dataset", "permutations", "set_null"),
    "write_carriers",
)


@dataclass(frozen=True, kw_only=True)
class SetNullOptions(GeneSetOptions):
    """The gene sets and their null hypothesis."""

    set_null: SetNull = define_model_option(
        "competitive",
        "Test whether a set matters more than other genes (competitive), or whether any of its "
        "genes is associated (paper), which is true of most large sets once CNVs affect the trait.",
    )


@dataclass(frozen=True, kw_only=True)
class RequiredGeneOptions(GeneOptions):
    def check_combinations(self) -> None:
        if self.genes is None:
            raise InputError("--genes is required. Pass a gene file, or hg18, hg19 or hg38.")
        super().check_combinations()


@dataclass(frozen=True, kw_only=True)
class CaseOnlyOptions(RequiredGeneOptions):
    """The calls and genes that a case-only analysis compares."""

    people: SampleGroup = _define_case_only_option("cases", "The samples whose calls are used.")
    universe: str | Path | Sequence[str] | None = _define_case_only_option(
        None, "A list of the genes to compare. The default is all of --genes.", cli_type=Path
    )
    # On the command line, the filter of the same name supplies it.
    exclude: TableSource | None = _define_case_only_option(
        None, "Regions that random segments avoid. Calls in them are excluded.", is_python_only=True
    )


@dataclass(frozen=True, kw_only=True)
class CnvpropOptions(CaseOnlyOptions, TraitOptions):
    """The options of `cnvstat.cnvprop`."""


@dataclass(frozen=True, kw_only=True)
class SetTestOptions(
    RequiredGeneOptions, SetNullOptions, BackgroundOptions, EstimatorOptions, SeedOptions
):
    """The options that `enrich` and `omnibus` share."""


@dataclass(frozen=True, kw_only=True)
class EnrichOptions(CaseOnlyOptions, SetTestOptions):
    """Test whether calls hit a gene set more often in cases, given their number and length."""

    model: BackgroundModel = define_option(
        "full",
        "Adjust for nothing (m0), the number of calls (m1), their mean length (m2), their total "
        "length (m3), or their number and mean length (full). Only full is robust to confounding.",
    )
    against: Literal["all", "genic"] = define_option(
        "all", "Compare with all calls, or only with those that hit a gene."
    )
    adjust_genes: bool = define_option(
        False, "Also adjust for the number of all genes hit, as the competitive null always does."
    )
    by: Literal["set", "gene"] = define_option(
        "set", "Test each set, or each gene (of the sets, if given) as a set of its own."
    )
    dataset: str | None = define_option(
        None, "The column that distinguishes pooled data sets. Each gets an indicator."
    )
    permutations: int = define_option(
        0,
        "Add a one-sided p_permutation, and a p_fwer over all sets, from this many permutations.",
        minimum=0,
        maximum=10**8,
    )
    case_only: bool = _define_case_only_option(
        False, "Compare genes with genes in one group's calls. This test is confounded."
    )
    segments: int = _define_case_only_option(
        1000,
        "How many times to move the calls to random positions outside the regions of --exclude.",
        minimum=1,
        maximum=100_000,
    )
    probes: TableSource | None = _define_case_only_option(
        None,
        "The array's probes (.map, .bim or .pfb), whose number a random segment must match.",
        cli_type=Path,
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.case_only:
            self.require_defaults(*_CASE_CONTROL, reason="is incompatible with --case-only")
        else:
            self.require_defaults(*_CASE_ONLY, reason="requires --case-only")
        if not self.background and self.model not in ("full", "m0"):
            raise InputError(f"--no-background is the model m0. Remove it to fit {self.model}.")
        if self.sets is None and self.by == "set":
            self.require_defaults("case_only", "adjust_genes", reason="requires --sets")


@dataclass(frozen=True, kw_only=True)
class OmnibusOptions(SetTestOptions):
    """Give each gene set one p-value, from enrichment and CCRET."""

    def check_combinations(self) -> None:
        super().check_combinations()
        self.require_defaults("interaction", reason=NO_EFFECT_ESTIMATE)
