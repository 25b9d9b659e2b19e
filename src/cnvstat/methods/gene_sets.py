"""The gene sets of a test, as a matrix over the genes of one gene file."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import BoolArray
from cnvstat.genome.gene_sets import GeneSets
from cnvstat.genome.genes import Genes
from cnvstat.options.gene_sets import SetNull


@dataclass(frozen=True)
class GeneSetMatrix:
    """Named gene sets. `members` is an indicator matrix of shape (sets, genes)."""

    names: list[str]
    members: sparse.csr_array

    @classmethod
    def from_sets(cls, genes: Genes, sets: GeneSets | None) -> Self:
        """Look up the members of `sets` in `genes`. Without sets, all genes form one set."""
        if sets is None:
            return cls(["all"], sparse.csr_array(np.ones((1, len(genes)))))
        return cls(sets.names, sets.build_membership_matrix(genes))

    def select_competitive(self, set_null: SetNull) -> BoolArray:
        """Return which sets get the competitive null. It is undefined for most of the genes."""
        has_complement = 2 * np.diff(self.members.indptr) <= self.members.shape[1]
        return np.asarray(has_complement & (set_null == "competitive"))

    def build_labels(self) -> pl.DataFrame:
        """Return each set's name, its number of known genes, and a note if it has none."""
        sizes = np.diff(self.members.indptr).astype(np.int64)
        note = pl.lit("none of the set's genes is in the gene file")
        table = pl.DataFrame({"set": self.names, "genes": sizes})
        return table.with_columns(note=pl.when(pl.col("genes") == 0).then(note))
