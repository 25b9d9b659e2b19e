"""The weights of CCRET's loci."""

from typing import Literal

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.matrices import build_incidence_matrix
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.genome.genes import Genes

# A table has the column weight, and either gene or chrom, start and end.
Weights = Literal["flat", "frequency"] | pl.DataFrame


def compute_locus_weights(
    weights: Weights, genotypes: LocusGenotypes, genes: Genes | None
) -> FloatArray:
    """Return one weight per locus. A locus that a table does not list gets the mean weight."""
    carrier_counts = np.diff(genotypes.get_matrix("any").indptr)
    if not isinstance(weights, pl.DataFrame):
        if weights == "flat":
            return np.ones(carrier_counts.size)
        frequency = (carrier_counts + 1) / (len(genotypes.cohort.samples) + 2)
        return np.asarray(1 / (frequency * (1 - frequency)))
    matches = _match_weight_rows(weights, genotypes, genes)
    match_counts = matches.sum(axis=1)
    if not match_counts.any():
        raise InputError("No locus is in the weights. Check their gene names or positions.")
    values = matches @ weights["weight"].to_numpy() / np.maximum(match_counts, 1)
    values[match_counts == 0] = mean = values[match_counts > 0].mean()
    if unlisted_count := int(np.count_nonzero((match_counts == 0) & (carrier_counts > 0))):
        unlisted = format_count(unlisted_count, "locus", "loci")
        record_note(f"{unlisted} without a weight got the mean, {mean:.3g}.")
    return np.asarray(values)


def build_locus_gene_matrix(genotypes: LocusGenotypes, genes: Genes) -> sparse.csc_array:
    """Return 1 where a locus (row) is a gene (column), is one of its exons, or overlaps it."""
    loci = genotypes.loci
    if "gene" in loci.table:
        locus_indices = np.arange(len(loci))
        gene_indices = genes.names.search_sorted(loci.table["gene"]).cast(pl.Int64).to_numpy()
    else:
        locus_indices, rows = loci.find_overlaps(genotypes.cohort.chromosomes, genes.table)
        gene_indices = genes.table["gene"].to_numpy()[rows]
    return build_incidence_matrix(locus_indices, gene_indices, (len(loci), len(genes)))


def _match_weight_rows(
    weights: pl.DataFrame, genotypes: LocusGenotypes, genes: Genes | None
) -> sparse.csc_array:
    """Return the number of times that each locus (row) matches each row of `weights` (column)."""
    loci = genotypes.loci
    if "gene" not in weights:
        pairs = loci.find_overlaps(genotypes.cohort.chromosomes, weights)
        return build_incidence_matrix(*pairs, (len(loci), len(weights)))
    if genes is None:
        raise InputError("The weights are given by gene, so they require --genes.")
    name = pl.col("gene").str.to_uppercase()
    known = genes.names.to_frame("gene").select(name).with_row_index("gene_index")
    matches = weights.select(name).with_row_index("row").join(known, on="gene")
    gene_indices, rows = (matches[c].cast(pl.Int64).to_numpy() for c in ("gene_index", "row"))
    by_gene = build_incidence_matrix(gene_indices, rows, (len(genes), len(weights)))
    return sparse.csc_array(build_locus_gene_matrix(genotypes, genes) @ by_gene)
