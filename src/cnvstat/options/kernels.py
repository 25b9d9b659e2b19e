"""The options of the kernel tests: `ccret`, `ckat` and `concur`."""

import math
from dataclasses import dataclass
from typing import Literal

from cnvstat.errors import InputError
from cnvstat.options.base import define_option
from cnvstat.options.execution import SeedOptions
from cnvstat.options.gene_sets import SetNullOptions
from cnvstat.options.model import BackgroundOptions, ModelOptions
from cnvstat.options.scan import RegionOptions
from cnvstat.options.sources import TableSource

CcretUnit = Literal["region", "cluster", "gene", "exon"]
RegionalUnit = Literal["genome", "chromosome", "region", "cluster", "gene"]

_CCRET_UNITS: dict[str, tuple[CcretUnit, ...]] = {
    "dosage": ("region", "cluster"),
    "genes": ("gene", "exon"),
    "length": ("region", "cluster"),
}
_BY_HELP = "The loci, each of which gets one test."


@dataclass(frozen=True, kw_only=True)
class CcretOptions(SetNullOptions, BackgroundOptions, ModelOptions, SeedOptions):
    """Test calls with mixed effects together, overall or by gene set (CCRET)."""

    feature: Literal["dosage", "genes", "length"] = define_option(
        "dosage",
        "Compare samples by the state of regions, the state of genes, or call length. For dosage "
        "and length, a gene set selects the regions that overlap its genes.",
    )
    by: CcretUnit | None = define_option(
        None, "The loci: region (the default) or cluster; for genes, gene (the default) or exon."
    )
    weights: TableSource = define_option(
        "flat", "flat, frequency, or a file of weights by gene or by region.", cli_type=str
    )
    degree: int = define_option(1, "The degree of the polynomial kernel.", minimum=1, maximum=10)

    @property
    def unit(self) -> CcretUnit:
        """`by`, or its default for the feature."""
        return self.by or _CCRET_UNITS[self.feature][0]

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.unit not in (units := _CCRET_UNITS[self.feature]):
            raise InputError(f"--feature {self.feature} requires --by {' or '.join(units)}.")
        if self.feature == "genes" and self.genes is None:
            raise InputError("--feature genes requires --genes.")
        if self.degree != int(self.degree):
            raise InputError(f"--degree is {self.degree}. Specify an integer.")


@dataclass(frozen=True, kw_only=True)
class RegionalOptions(RegionOptions, ModelOptions, SeedOptions):
    """One kernel test per locus."""

    by: RegionalUnit = define_option("genome", _BY_HELP)

    @property
    def missing_gene_requirement(self) -> str | None:
        return None if self.by == "gene" else "--by gene"


@dataclass(frozen=True, kw_only=True)
class CkatOptions(RegionalOptions):
    """Test the number, size and type of calls in each region (CKAT)."""

    by: RegionalUnit = define_option("chromosome", _BY_HELP)
    rho: float | None = define_option(
        None,
        "The squared scale on which call sizes are compared, as fractions of the region. The "
        "default follows the sizes of each region's calls. The paper's is 1.",
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.rho is not None and not 0 < self.rho < math.inf:
            raise InputError(f"--rho is {self.rho:g}. Specify a positive number.")


@dataclass(frozen=True, kw_only=True)
class ConcurOptions(RegionalOptions):
    """Test the bases that samples have lost or gained in common (CONCUR)."""
