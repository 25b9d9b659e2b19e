"""CNVprop: a gene's log odds of being hit, from its length, its neighbours and its structure.

The density and structure scores average over every segment that overlaps the gene and is as long
as one of the calls. Both have closed forms, because s - d segments of length s overlap two
intervals whose facing ends are d apart.
"""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import logit

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.events import record_note
from cnvstat.genome.intervals import Intervals, compute_group_bounds, find_overlaps, merge_intervals
from cnvstat.methods.enrich.case_only_data import CaseOnlyData
from cnvstat.methods.tables import run_regression_tests
from cnvstat.models.logistic import LogisticModel

_GENE_CHUNK_SIZE = 1000


def fit_propensity_model(data: CaseOnlyData) -> tuple[pl.DataFrame, LogisticModel]:
    """Return the table of each compared gene's features and CNVprop, and the fitted model."""
    (parts, gene_indices), gene_count = data.gene_parts, len(data.genes)
    sizes = np.sort(data.calls.length)
    overlapping = np.bincount(gene_indices, _sum_excess(sizes, 1 - parts.length), gene_count)
    neighbours = _count_neighbour_segments(parts, gene_indices, sizes)
    features = pl.DataFrame(
        {
            "length_mb": np.bincount(gene_indices, parts.length, gene_count) / 1e6,
            "density": np.bincount(gene_indices, neighbours, gene_count) / overlapping,
            "structure": _count_noncoding_segments(data, sizes) / overlapping,
        },
        nan_to_null=True,
    )[data.universe]
    model = LogisticModel.fit(data.is_hit.astype(float), features.fill_null(0).to_numpy())
    labels = {"gene": data.genes.names.gather(data.universe), "hit": data.is_hit.astype(np.int64)}
    return pl.DataFrame(labels).hstack(features).with_columns(cnvprop=logit(model.mean)), model


def run_feature_tests(propensities: pl.DataFrame) -> pl.DataFrame:
    """Test whether each feature predicts the hits given the others, as in the paper's Table 2."""
    features = propensities.drop("gene", "hit", "cnvprop").fill_null(0)
    is_hit, tests = propensities["hit"].cast(pl.Float64).to_numpy(), []
    for column in features:
        model = LogisticModel.fit(is_hit, features.drop(column.name).to_numpy())
        tests.append(run_regression_tests(model, sparse.csc_array(column.to_numpy()[:, None])))
    note = pl.when(pl.col("p").is_null()).then(pl.lit("constant, or explained by the others"))
    return pl.concat(tests, how="vertical_relaxed").select(
        pl.Series("feature", features.columns),
        *("beta", "se", "odds_ratio", "ci_low", "ci_high", "p", "p_asymptotic", "p_method"),
        note=note,
    )


def _sum_excess(sizes: IntArray, distances: IntArray) -> FloatArray:
    """Return Σ max(s - d, 0) over the sorted `sizes` s, for each of the `distances` d."""
    shorter_counts = sizes.searchsorted(distances)
    totals = np.append(np.cumsum(sizes[::-1])[::-1], 0)
    return np.asarray(totals[shorter_counts] - distances * (sizes.size - shorter_counts), float)


def _count_neighbour_segments(
    parts: Intervals, gene_indices: IntArray, sizes: IntArray
) -> FloatArray:
    """Count the segments over each part, once for each other gene that they also overlap."""
    padded, counts = parts.pad_ends(int(sizes[-1])), np.zeros(len(parts))
    for chunk in np.array_split(np.arange(len(parts)), len(parts) // _GENE_CHUNK_SIZE + 1):
        rows, others = find_overlaps(padded[chunk], parts)
        a, b = parts[chunk[rows]], parts[others]
        common = _sum_excess(sizes, np.maximum(a.start, b.start) - np.minimum(a.end, b.end))
        is_other_gene = gene_indices[chunk[rows]] != gene_indices[others]
        counts[chunk] = np.bincount(rows, common * is_other_gene, chunk.size)
    return counts


def _count_noncoding_segments(data: CaseOnlyData, sizes: IntArray) -> FloatArray:
    """Count the segments that overlap each gene but not its coding sequence."""
    genes, (parts, part_genes) = data.genes, data.gene_parts
    if genes.listed_exons is None:
        record_note("The gene file lists no exons, so CNVprop has no structure score.")
        return np.full(len(genes), np.nan)
    table = genes.coding_exons
    exons, exon_genes = data.chromosomes.to_global_intervals(table), table["gene"].to_numpy()
    both = Intervals(np.append(exons.start, parts.start), np.append(exons.end, parts.end))
    # A gene can have several copies, and the sequence between them is not an intron.
    copies = merge_intervals(both.offset_by_group(np.append(exon_genes, part_genes)))[1]
    spans = compute_group_bounds(both, copies, int(copies.max()) + 1)
    copies = copies[: len(exons)]
    # Of each size, one segment ends at each base before the first exon, or starts after the last.
    _, rows, indices = np.unique(copies, return_index=True, return_inverse=True)
    flanks = spans.length[copies[rows]] - compute_group_bounds(exons, indices, rows.size).length
    flank_counts = np.bincount(exon_genes[rows], flanks, len(genes)) * sizes.size
    order = np.lexsort((exons.start, copies))
    gaps = (exons.start[order][1:] - exons.end[order][:-1]) * (np.diff(copies[order]) == 0)
    # Negating sizes and gaps gives Σ max(gap - s, 0).
    counts = _sum_excess(-sizes[::-1], -gaps)
    return np.asarray(flank_counts + np.bincount(exon_genes[order][1:], counts, len(genes)), float)
