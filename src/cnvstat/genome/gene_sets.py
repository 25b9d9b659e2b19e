"""Named sets of genes, and their match with a gene list."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.genome.genes import Genes

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class GeneSets:
    """Gene sets in file order. `members` has the columns set (an index into `names`) and gene."""

    names: list[str]
    members: pl.DataFrame = field(repr=False)

    @classmethod
    def from_mapping(cls, sets: Mapping[str, Iterable[str]]) -> "GeneSets":
        """Build sets from a mapping of each set's name to its genes' names."""
        lists = [[names] if isinstance(names, str) else list(names) for names in sets.values()]
        genes = pl.Series("gene", lists, pl.List(pl.String))
        members = genes.to_frame().with_row_index("set").explode("gene").drop_nulls()
        return cls(list(sets), members)

    def __len__(self) -> int:
        return len(self.names)

    def build_membership_matrix(self, genes: Genes) -> "csr_array":
        """Return the 0/1 matrix of sets by genes, and log the members not in `genes`."""
        from scipy.sparse import csr_array

        members = self.match_genes(genes)
        unmatched = members.filter(pl.col("row").is_null())["gene"].unique().sort()
        if len(unmatched):
            record_note(
                f"Not in the gene file: {format_count(len(unmatched), 'gene')} of the sets, "
                f"such as {', '.join(unmatched.head(3))}."
            )
        matched = members.drop_nulls("row")
        cells = matched["set"].to_numpy(), matched["row"].to_numpy()
        matrix = csr_array((np.ones(len(matched)), cells), shape=(len(self), len(genes)))
        matrix.data[:] = 1  # A gene can be listed twice.
        return matrix

    def find_missing_genes(self, genes: Genes) -> pl.DataFrame:
        """Return the members that are not among the genes, as the columns set and gene."""
        unmatched = self.match_genes(genes).filter(pl.col("row").is_null())
        unmatched = unmatched.unique(["set", "gene"]).sort("set", "gene")
        return unmatched.select(
            pl.Series("set", self.names, pl.String).gather(unmatched["set"]), "gene"
        )

    def match_genes(self, genes: Genes) -> pl.DataFrame:
        """Add each member's row in `genes`. Matching ignores case unless that is ambiguous."""
        exact = genes.names.to_frame("gene").with_row_index("row")
        upper = pl.col("gene").str.to_uppercase()
        folded = exact.select(upper=upper, near="row").unique("upper", keep="none")
        rows = (
            self.members.select(pl.col("gene").unique())
            .join(exact, on="gene", how="left")
            .with_columns(upper=upper)
            .join(folded, on="upper", how="left")
            .select("gene", row=pl.coalesce("row", "near"))
        )
        return self.members.join(rows, on="gene", how="left", maintain_order="left")
