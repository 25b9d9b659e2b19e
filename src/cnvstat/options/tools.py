"""The options of `convert`, `plot` and `meta`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from cnvstat.options.base import define_option, describe_option
from cnvstat.options.execution import MaskingOptions
from cnvstat.options.inputs import GeneOptions
from cnvstat.options.model import TraitOptions

ExportFormat = Literal["table", "parquet", "plink", "bed", "matrices"]


@dataclass(frozen=True, kw_only=True)
class ExportOptions(GeneOptions, TraitOptions):
    """Read calls in any format, filter them, and write them in another."""

    to: ExportFormat = define_option(
        "table", "The output format. matrices are CCRET's DS, Len and, with --genes, GI."
    )
    liftover: str | Path | None = define_option(
        None, "A chain file, by which the positions are converted to another build.", cli_type=Path
    )
    max_length_change: float = define_option(
        0.1,
        "--liftover excludes a call whose length changes by more than this fraction.",
        minimum=0,
        maximum=1,
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.liftover is None:
            self.require_defaults("max_length_change", reason="requires --liftover")

    @property
    def missing_gene_requirement(self) -> str | None:
        return None if self.to == "matrices" else "--to matrices"


@dataclass(frozen=True, kw_only=True)
class ConvertOptions(ExportOptions):
    """The options of `cnvstat.convert`."""

    out: str | Path = field(kw_only=False, metadata=describe_option("The output directory."))

    def check_combinations(self) -> None:
        super().check_combinations()
        # The command line also uses the trait for qc.tsv, which this function does not write.
        if self.to != "plink":
            self.require_defaults("trait", reason="requires --to plink")


@dataclass(frozen=True, kw_only=True)
class MetaOptions(MaskingOptions):
    """Combine several studies' results."""


@dataclass(frozen=True, kw_only=True)
class PlotOptions(GeneOptions, TraitOptions):
    """Draw the calls of cases and controls at one locus, above its genes."""

    region: str = field(
        kw_only=False,
        metadata=describe_option(
            "Text such as chr16:29,500,000-30,200,000, or the name of a gene in --genes."
        ),
    )
    ax: Any = define_option(None, "The matplotlib axes to draw on.", is_python_only=True)
