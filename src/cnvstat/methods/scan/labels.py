"""The columns that identify a scan's loci."""

import numpy as np
import polars as pl

from cnvstat.data.cohort import Cohort
from cnvstat.data.loci import Loci
from cnvstat.genome.genes import Genes

# The index of a row's locus among those of its unit. It is not written.
LOCUS_INDEX = "locus_index"


def build_locus_labels(cohort: Cohort, loci: Loci, genes: Genes | None) -> pl.DataFrame:
    """Return the table of `loci`, with their indices and the genes that each overlaps."""
    table = loci.table.with_columns(pl.Series(LOCUS_INDEX, np.arange(len(loci))))
    if genes is None or "gene" in table:
        return table
    indices, rows = loci.find_overlaps(cohort.chromosomes, genes.table)
    pairs = pl.DataFrame(
        {LOCUS_INDEX: indices, "gene": genes.names.gather(genes.table["gene"][rows])}
    )
    names = pairs.group_by(LOCUS_INDEX).agg(pl.col("gene").unique().sort().str.join(","))
    return table.join(names, on=LOCUS_INDEX, how="left", maintain_order="left")
