"""The options of `burden`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cnvstat.errors import InputError
from cnvstat.options.base import define_option
from cnvstat.options.inputs import GeneOptions
from cnvstat.options.model import EstimatorOptions
from cnvstat.options.sources import TableSource

MAX_BIN_LIMITS = 10


@dataclass(frozen=True, kw_only=True)
class BurdenOptions(GeneOptions, EstimatorOptions):
    """Test the genome-wide number, length and gene content of calls."""

    size_bins: str | Sequence[float | str] | None = define_option(
        None,
        "Also test classes of call size with these limits in kb, such as 100,500.",
        is_list=True,
    )
    frequency_bins: str | Sequence[float | str] | None = define_option(
        None,
        "Also test classes of call frequency with these limits, such as 0.001,0.01.",
        is_list=True,
    )
    gene_scores: TableSource | None = define_option(
        None,
        "A table of genes and scores, such as pHaplo, pTriplo or LOEUF. Each score is summed over "
        "the genes that a sample's calls hit.",
        cli_type=Path,
        group="Genes",
    )
    score_columns: Sequence[str] | None = define_option(
        None,
        "The columns of --gene-scores to use. The default is pHaplo, pTriplo, LOEUF and pLI if it "
        "has any of them, and otherwise every numeric column.",
        is_list=True,
        group="Genes",
    )

    @property
    def size_limits(self) -> tuple[float, ...]:
        return _parse_limits(self.size_bins, "--size-bins", math.inf, "lengths in kb above 0")

    @property
    def frequency_limits(self) -> tuple[float, ...]:
        return _parse_limits(self.frequency_bins, "--frequency-bins", 1, "fractions from 0 to 1")

    def check_combinations(self) -> None:
        super().check_combinations()
        _ = self.size_limits, self.frequency_limits
        if self.genes is None:
            self.require_defaults("gene_scores", reason="requires --genes")
        if self.gene_scores is None:
            self.require_defaults("score_columns", reason="requires --gene-scores")


def _parse_limits(
    values: Sequence[float | str] | None, flag: str, upper_bound: float, expected: str
) -> tuple[float, ...]:
    """Return the sorted, distinct limits, which must lie strictly between 0 and `upper_bound`."""
    if values is None:
        return ()
    try:
        limits = sorted(set(map(float, values)))
    except ValueError:
        limits = []
    if not 0 < len(limits) <= MAX_BIN_LIMITS or not all(0 < x < upper_bound for x in limits):
        raise InputError(
            f"{flag} is {','.join(map(str, values))!r}. Specify 1 to {MAX_BIN_LIMITS} {expected}, "
            "separated by commas."
        )
    return tuple(limits)
