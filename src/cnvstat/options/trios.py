"""The options of `trios`."""

from collections.abc import Sequence
from dataclasses import dataclass

from cnvstat.options.execution import MaskingOptions
from cnvstat.options.gene_sets import SetNullOptions
from cnvstat.options.model import define_model_option


@dataclass(frozen=True, kw_only=True)
class TrioOptions(SetNullOptions, MaskingOptions):
    """Find de novo calls, and test the transmission of calls from parents to children."""

    trait: str | Sequence[str] | None = define_model_option(
        None,
        "The sample sheet's columns that mark the affected children: one, several such as a,b,c, "
        "or a pattern. The default is phenotype or, without it, all children.",
        cli_type=str,
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.sets is None:
            self.require_defaults("set_null", reason="requires --sets")
