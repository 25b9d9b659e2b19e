"""Genome-wide summaries of each sample's calls, as burden measures and as background terms."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotypes import Coding, LocusGenotypes
from cnvstat.options.filters import CallType

CARRIER_CODINGS: dict[CallType, Coding] = {"all": "any", "del": "del", "dup": "dup"}


@dataclass(frozen=True)
class BurdenSummary:
    """The number and total length of each sample's calls of one type."""

    call_counts: FloatArray
    total_kb: FloatArray

    @classmethod
    def from_cohort(cls, cohort: Cohort, call_type: CallType = "all") -> Self:
        cohort = cohort.grouped
        change = cohort.change
        mask = change != 0 if call_type == "all" else (change < 0) == (call_type == "del")
        totals = cohort.sum_by_sample(cohort.intervals.length * mask) / 1000
        return cls(cohort.count_calls(mask).astype(float), totals)

    @property
    def mean_kb(self) -> FloatArray:
        """The mean call length. A sample without calls gets the mean of the carriers' means."""
        is_carrier = self.call_counts > 0
        means = self.total_kb / np.maximum(self.call_counts, 1)
        return np.where(is_carrier, means, means.sum() / max(is_carrier.sum(), 1))


def count_genes_hit(genes: LocusGenotypes, call_type: CallType = "all") -> FloatArray:
    """Return the number of distinct genes that each sample's calls of `call_type` hit."""
    return genes.sum_over_loci(CARRIER_CODINGS[call_type])
