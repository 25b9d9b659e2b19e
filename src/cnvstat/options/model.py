"""Options that specify the trait and its null model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from cnvstat.errors import InputError
from cnvstat.options.base import Options, define_option
from cnvstat.options.execution import CarrierOutputOptions, RunnerOptions, SelectionOptions
from cnvstat.options.filters import WhereOptions
from cnvstat.options.sources import TableSource

Estimator = Literal["log-f", "firth"]
NO_EFFECT_ESTIMATE = "requires a test of one effect: burden, scan, loci or enrich. Use --stratify"

define_model_option = partial(define_option, group="Model")


@dataclass(frozen=True, kw_only=True)
class TraitOptions(Options):
    """One trait."""

    trait: str | None = define_model_option(
        None, "The sample sheet's trait column. The default is phenotype."
    )


@dataclass(frozen=True, kw_only=True)
class SurvivalOptions(Options):
    event: str | None = define_model_option(
        None,
        "Test --trait as a time to event: the column that says whether the event occurred, or "
        "COLUMN=VALUE to censor all other values. {trait} stands for the trait's name, and `*` for "
        "what it matched in --trait. With none, a follow-up time is a continuous trait.",
    )
    entry: str | None = define_model_option(
        None, "The column with the time or date from which each sample is at risk of --event."
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.event is None or self.event.casefold() == "none":
            self.require_defaults("entry", reason="requires an --event column")


@dataclass(frozen=True, kw_only=True)
class CovariateOptions(Options):
    covariates: Sequence[str] | None = define_model_option(
        None,
        "The sample sheet's columns to adjust for, as names or patterns such as `'PC*'`; or none. "
        "The default, auto, is sex, batch, site, centre, array, platform, ancestry, population "
        "and PC1 to PC20, where they exist. auto,age adds to them.",
        is_list=True,
    )
    categorical: Sequence[str] | None = define_model_option(
        None, "Covariates that are categories even if their values are numbers.", is_list=True
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if "none" in [name.casefold() for name in self.covariates or ()]:
            self.require_defaults("categorical", reason="is incompatible with --covariates none")
            if self.get_covariate_names():
                raise InputError("--covariates none cannot be combined with other covariates.")

    def get_covariate_names(self) -> tuple[str, ...] | None:
        """Return the listed names, which are none for "none"; or None for the default."""
        if self.covariates is None:
            return None
        names = ("auto" if name.casefold() == "auto" else name for name in self.covariates)
        return tuple(name for name in names if name.casefold() != "none")


@dataclass(frozen=True, kw_only=True)
class RelativeOptions(Options):
    kinship: str | Path | None = define_model_option(
        None,
        "The samples' relatedness, instead of the pedigree's: a table of pairs from KING, PLINK 2 "
        "or UK Biobank, GCTA's or SAIGE's matrix, or a square matrix with IDs.",
        cli_type=Path,
    )
    random_effect: str | None = define_model_option(
        None,
        "The column whose groups of samples are correlated, such as a patient, litter or herd. A "
        "patient or donor column is used by default.",
    )
    relatives: Literal["model", "exclude", "ignore"] = define_model_option(
        "model",
        "Fit a mixed model to related and repeated samples, exclude the relatives that the "
        "pedigree shows, or treat all samples as independent.",
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.relatives != "model":
            reason = f"is incompatible with --relatives {self.relatives}"
            self.require_defaults("kinship", "random_effect", reason=reason)
        if self.kinship is not None:
            reason = "is incompatible with --kinship, because the model has one random effect"
            self.require_defaults("random_effect", reason=reason)


@dataclass(frozen=True, kw_only=True)
class ModelOptions(
    SurvivalOptions,
    RelativeOptions,
    CovariateOptions,
    WhereOptions,
    CarrierOutputOptions,
    SelectionOptions,
    RunnerOptions,
):
    """The options that every test of a cohort has."""

    trait: str | Sequence[str] | None = define_model_option(
        None,
        "The sample sheet's columns to test: one, several such as a,b,c, or a pattern such as "
        "`'icd_*'`. The default is phenotype.",
        cli_type=str,
    )
    stratify: str | None = define_model_option(
        None, "Test each level of this column separately, and add p_heterogeneity to estimates."
    )
    interaction: str | None = define_model_option(
        None,
        "In burden, scan, loci, enrich and analyze, add p_interaction: the test of whether an "
        "effect depends on this column, such as sex or a polygenic score.",
    )
    offset: str | Path | None = define_model_option(
        None,
        "Each sample's predicted log odds or trait value: a column, in whose name {trait} stands "
        "for the trait's; a table with a column per trait; or regenie's .list, .prs or .loco file.",
        cli_type=str,
    )
    condition: TableSource | None = define_model_option(
        None,
        "Adjust for the CNVs in these regions: a file, or text such as chr16:29500000-30200000, "
        "which may end in :del or :dup.",
        cli_type=str,
    )
    rank_normal: bool | None = define_model_option(
        None,
        "Replace continuous traits by the normal quantiles of their ranks. By default only "
        "analyze does, for a trait that is clearly not normal.",
        negative="--no-rank-normal",
    )
    equal_variance: bool = define_model_option(
        False, "Do not model a continuous trait's variance on the covariates."
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if not isinstance(self, EstimatorOptions):
            self.require_defaults("interaction", reason=NO_EFFECT_ESTIMATE)
        if (self.event or "none").casefold() != "none" and (
            self.rank_normal or self.equal_variance
        ):
            self.require_defaults(
                "rank_normal", "equal_variance", reason="has no effect with --event"
            )


@dataclass(frozen=True, kw_only=True)
class EstimatorOptions(ModelOptions):
    """The options of the tests that estimate an effect."""

    estimator: Estimator = define_model_option(
        "log-f", "The penalty of odds ratios from sparse counts: a log-F(1,1) prior, or Firth's."
    )


@dataclass(frozen=True, kw_only=True)
class BackgroundOptions(Options):
    background: bool = define_model_option(
        True,
        "Adjust for the method's genome-wide background, such as call count and mean length.",
        negative="--no-background",
    )
