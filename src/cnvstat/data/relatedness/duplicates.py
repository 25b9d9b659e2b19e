"""Detection of germline samples of one individual, from the rare calls that they share."""

from itertools import combinations

import numpy as np
from scipy import sparse

from cnvstat.array_types import IntArray
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotype_columns import GenotypeColumns
from cnvstat.data.loci import LocusSpec, build_loci

MIN_SHARED_LOCI, MIN_CHROMOSOMES = 10, 3
DUPLICATE_FRACTION, RELATIVE_FRACTION = 0.9, 0.4
# A locus is rare with at most this carrier fraction, or this carrier count.
_MAX_FREQUENCY, _MAX_CARRIER_COUNT = 0.01, 5
# Samples are compared if they have two of their rarest loci in common. That finds every pair that
# agrees at 90% of up to 29 loci, and almost every pair with more.
_INDEXED_LOCUS_COUNT = 4
_NEIGHBOUR_COUNT = 3
_PAIR_CHUNK_ENTRIES = 5_000_000


def find_similar_pairs(cohort: Cohort) -> tuple[IntArray, IntArray]:
    """Return the duplicates, and the pairs that share less. Each has shape (2, pairs)."""
    no_pairs = np.empty((2, 0), np.int64)
    if np.count_nonzero(cohort.call_counts >= MIN_SHARED_LOCI) < 2:
        return no_pairs, no_pairs
    matrix, chromosomes = _build_rare_matrix(cohort)
    sizes = np.diff(matrix.indptr)
    pairs = _list_candidates(matrix)
    duplicates, relatives = [no_pairs], [no_pairs]
    for chunk in np.array_split(pairs, 1 + sizes[pairs].sum() // _PAIR_CHUNK_ENTRIES, axis=1):
        shared = sparse.csr_array(matrix[chunk[0]].multiply(matrix[chunk[1]]))
        counts, chromosome_counts = np.diff(shared.indptr), np.diff((shared @ chromosomes).indptr)
        is_informative = (counts >= MIN_SHARED_LOCI) & (chromosome_counts >= MIN_CHROMOSOMES)
        fractions = is_informative * counts / sizes[chunk].max(axis=0)
        is_duplicate = fractions >= DUPLICATE_FRACTION
        duplicates.append(chunk[:, is_duplicate])
        relatives.append(chunk[:, ~is_duplicate & (fractions >= RELATIVE_FRACTION)])
    return np.hstack(duplicates), np.hstack(relatives)


def _build_rare_matrix(cohort: Cohort) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return samples × rare loci, with the rarest first, and those loci × chromosomes."""
    cohort, max_count = (
        cohort.grouped,
        max(_MAX_FREQUENCY * len(cohort.samples), _MAX_CARRIER_COUNT),
    )
    loci = build_loci(cohort, LocusSpec("cluster"))
    columns = loci.locus_indices + len(loci) * (cohort.change[loci.call_indices] > 0)
    # One large group of calls makes its column common, so that column need not be built.
    is_rare = ~np.isin(columns, columns[cohort.call_weights[loci.call_indices] > max_count])
    terms = cohort.members[loci.call_indices], columns, is_rare.astype(float)
    matrix = GenotypeColumns.from_terms(cohort.sets, *terms, 2 * len(loci)).build_matrix()
    counts = np.diff(matrix.indptr)
    order = np.argsort(counts, kind="stable")
    order = order[(counts[order] > 0) & (counts[order] <= max_count)]
    chromosomes = np.tile(loci.parts.chromosome, 2)[order]
    parts = np.ones(order.size), chromosomes, np.arange(order.size + 1)
    shape = order.size, chromosomes.max(initial=0) + 1
    return sparse.csr_array(matrix[:, order]), sparse.csr_array(parts, shape)


def _list_candidates(matrix: sparse.csr_array) -> IntArray:
    """Pair the samples that have two of their rarest non-private loci in common."""
    shared = matrix[:, np.bincount(matrix.indices, minlength=matrix.shape[1]) > 1]
    shared.sort_indices()
    samples = np.flatnonzero(np.diff(shared.indptr) >= MIN_SHARED_LOCI)
    loci = shared.indices[shared.indptr[samples] + np.arange(_INDEXED_LOCUS_COUNT)[:, None]]
    locus_pairs = combinations(loci.astype(np.int64), 2)
    keys = np.column_stack([first * matrix.shape[1] + second for first, second in locus_pairs])
    order = np.argsort(keys.ravel(), kind="stable")
    owners, keys, sample_count = (
        samples[order // keys.shape[1]],
        keys.ravel()[order],
        matrix.shape[0],
    )
    codes = [
        (owners[:-step] * sample_count + owners[step:])[keys[:-step] == keys[step:]]
        for step in range(1, _NEIGHBOUR_COUNT + 1)
    ]
    return np.array(np.divmod(np.unique(np.concatenate(codes)), sample_count))
