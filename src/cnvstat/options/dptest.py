"""The options of `dptest`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cnvstat.errors import InputError
from cnvstat.options.base import define_option
from cnvstat.options.execution import CarrierOutputOptions, SeedOptions, ThreadOptions
from cnvstat.options.filters import WhereOptions
from cnvstat.options.inputs import GeneOptions, NormalOptions, define_input_option
from cnvstat.options.model import CovariateOptions, SurvivalOptions, TraitOptions

Recipe = Literal["default", "paper"]
Scale = Literal["probe", "pooled"]
Tunable = float | Literal["cv"]

# With fewer permutations, no p-value can be 0.05 or less.
MIN_REPLICATES = 19


@dataclass(frozen=True, kw_only=True)
class ProbeInputOptions(NormalOptions):
    """How files of log2 ratios are read."""

    chrom_column: str | None = define_input_option(
        None, "The chromosome column, if its name is not recognised."
    )
    position_column: str | None = define_input_option(
        None, "The position column, if its name is not recognised."
    )
    probe_map: str | Path | None = define_input_option(
        None,
        "A table of probe names, chromosomes and positions, such as PennCNV's PFB file.",
        cli_type=Path,
    )
    bin_kb: float = define_input_option(
        250, "The length of the bins into which segments are averaged.", minimum=1, maximum=10**6
    )


@dataclass(frozen=True, kw_only=True)
class DptestModelOptions(
    TraitOptions, CovariateOptions, CarrierOutputOptions, SeedOptions, ThreadOptions
):
    """The trait, the objective and the permutation test."""

    recipe: Recipe = define_option(
        "default",
        "paper cross-validates the penalty, and uses the paper's statistic and FDR estimate.",
    )
    penalty: Tunable | None = define_option(
        None,
        "The paper's lambda, or cv to cross-validate it. The default is 8 standard errors of the "
        "score, or cv for the paper's recipe.",
        minimum=1e-6,
        maximum=10**6,
    )
    alpha: Tunable = define_option(
        0.4,
        "The fraction of the penalty that makes samples share breakpoints, or cv.",
        minimum=0.001,
        maximum=0.999,
    )
    scale: Scale | None = define_option(
        None,
        "Standardise the fit by its permutation standard deviation at each probe (the default), "
        "or by one that is pooled over all probes.",
    )
    centre: bool = define_option(False, "Subtract each sample's mean on each chromosome first.")
    replicates: int | None = define_option(
        None,
        "The number of permutations. The default is 999, or 100 for the paper's recipe.",
        minimum=MIN_REPLICATES,
        maximum=100_000,
        alias="--permutations",
    )

    @property
    def resolved_penalty(self) -> Tunable | None:
        """`penalty` with the recipe's default. None means that the noise level determines it."""
        return "cv" if self.penalty is None and self.recipe == "paper" else self.penalty

    def check_combinations(self) -> None:
        super().check_combinations()
        for flag, value in ("--penalty", self.penalty), ("--alpha", self.alpha):
            if isinstance(value, str) and value != "cv":
                raise InputError(f"{flag} is {value!r}. Specify a number, or cv.")
        if self.recipe == "paper":
            reason = "is incompatible with --recipe paper, which always uses a pooled scale"
            self.require_defaults("scale", reason=reason)


@dataclass(frozen=True, kw_only=True)
class DptestOptions(
    WhereOptions, SurvivalOptions, DptestModelOptions, ProbeInputOptions, GeneOptions
):
    """Find associated regions directly from probe intensities."""
