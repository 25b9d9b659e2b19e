"""The options of `family`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cnvstat.errors import InputError
from cnvstat.options.base import Options, define_option
from cnvstat.options.execution import SeedOptions, ThreadOptions
from cnvstat.options.inputs import SampleSheetOptions, define_input_option
from cnvstat.options.model import CovariateOptions, TraitOptions, define_model_option

GeneticModel = Literal["any", "loss", "gain", "additive"]

MIN_SWEEPS = 500


@dataclass(frozen=True, kw_only=True)
class PlateOptions(Options):
    """How Ct values are converted to copy numbers."""

    calibrator: str | None = define_input_option(
        None,
        "The sample that Ct values are measured against. The default is each plate's median, "
        "which is assumed to have two copies.",
    )
    calibrator_copies: float = define_input_option(
        2, "The calibrator's copy number.", minimum=0, maximum=6
    )
    reference: str | None = define_input_option(
        None, "The reference assay, if its Ct values are in separate rows."
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.calibrator is None:
            self.require_defaults("calibrator_copies", reason="requires --calibrator")


@dataclass(frozen=True, kw_only=True)
class FamilyModelOptions(SeedOptions, ThreadOptions):
    """The noise, inheritance and disease models, and the sampler."""

    noise: Literal["robust", "paper"] = define_model_option(
        "robust", "Student's t on the log scale with an offset, or the paper's normal distribution."
    )
    alleles: Literal["learned", "poisson"] = define_model_option(
        "learned", "Estimate the allele frequencies, or use the paper's Poisson distribution."
    )
    de_novo_rate: float | None = define_model_option(
        None,
        "Fix the probability of a de novo gain, and that of a loss. By default they are estimated.",
        minimum=0,
        maximum=0.5,
    )
    likelihood: Literal["conditional", "marginal"] = define_model_option(
        "conditional",
        "Condition on each sibship's number of cases, or integrate out a family effect.",
    )
    coding: GeneticModel = define_model_option(
        "any", "The exposure: any variant, a loss, a gain, or the change in copy number."
    )
    de_novo_apart: bool = define_model_option(
        False, "Estimate separate odds ratios for inherited and de novo variants."
    )
    parents: bool = define_model_option(
        False, "Include the parents' status, for families that were not ascertained by status."
    )
    compare: bool = define_option(
        False, "Add the paper's comparison methods: no de novo term, and the nearest integer."
    )
    max_sweeps: int = define_option(
        16_000, "The maximum length of a chain that has not converged.", minimum=MIN_SWEEPS
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.de_novo_rate == 0.5:
            raise InputError("--de-novo-rate is 0.5. Specify a number below 0.5.")
        if self.de_novo_rate == 0:
            self.require_defaults("de_novo_apart", reason="is incompatible with --de-novo-rate 0")


@dataclass(frozen=True, kw_only=True)
class FamilyOptions(
    SampleSheetOptions, PlateOptions, TraitOptions, CovariateOptions, FamilyModelOptions
):
    """Call copy numbers and de novo events in families, and test them for association."""

    covariates: Sequence[str] | None = define_model_option(
        None, "The sample sheet's columns to adjust for, as names or patterns.", is_list=True
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if "auto" in (self.get_covariate_names() or ()):
            raise InputError("family has no automatic covariates. List them in --covariates.")
