"""CKAT's region kernel as a signed factor over the carriers. The kernel is often indefinite."""

import numpy as np
from scipy import sparse

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.cohort import Cohort
from cnvstat.data.loci import Loci
from cnvstat.methods.ckat.similarity import compute_similarities
from cnvstat.methods.kernels import KernelBuilder
from cnvstat.stats.factor import KernelFactor, compute_signed_root, find_distinct_columns

MAX_EXACT_CARRIERS, MAX_EXACT_CALLS = 2_000, 50_000
LANDMARK_COUNT = 500
MAX_RANK = 64
SIZE_QUANTILE = 0.95
_PROFILE_CHUNK_SIZE = 4096


def make_region_kernels(cohort: Cohort, loci: Loci, rho: float | None) -> KernelBuilder:
    """Return each locus's kernel. A call's size is the fraction of the locus that it covers.

    Args:
        rho: The squared scale of the size term. None takes it from each locus's calls.
    """
    calls, locus_indices, clipped = loci.clip_calls(cohort)
    # The calls are sorted by position, so this order lists each profile's calls consecutively.
    order = np.lexsort((calls, cohort.sample_indices[calls], locus_indices))
    calls, locus_indices = calls[order], locus_indices[order]
    pair_starts = np.flatnonzero(np.diff(calls, prepend=-1) | np.diff(locus_indices, prepend=-1))
    covered = np.add.reduceat(clipped.length[order], pair_starts)
    calls, locus_indices = calls[pair_starts], locus_indices[pair_starts]
    sizes = np.sign(cohort.change[calls]) * covered / loci.length[locus_indices]
    sample_indices = cohort.sample_indices[calls]
    bounds = locus_indices.searchsorted(np.arange(len(loci) + 1))

    def build_kernel(index: int) -> KernelFactor:
        pairs = slice(bounds[index], bounds[index + 1])
        carriers, profile_starts = np.unique(sample_indices[pairs], return_index=True)
        profile_starts = np.append(profile_starts, pairs.stop - pairs.start)
        scale = estimate_rho(sizes[pairs]) if rho is None else rho
        return KernelFactor.from_dense(
            carriers, *factorize_kernel(sizes[pairs], profile_starts, scale)
        )

    return build_kernel


def estimate_rho(sizes: FloatArray) -> float:
    """Return the square of half an upper quantile of the calls' sizes.

    On this scale large calls differ from small ones. A smaller scale, such as the median
    difference, would also separate the calls of one CNV by the noise in their breakpoints.
    """
    return float(np.quantile(np.abs(sizes), SIZE_QUANTILE) / 2) ** 2 if sizes.size else 1.0


def uses_landmarks(carrier_counts: IntArray | int, call_counts: IntArray | int) -> BoolArray:
    """Return whether the kernels of loci with these counts are approximated."""
    has_many_calls = (call_counts > MAX_EXACT_CALLS) & (carrier_counts > LANDMARK_COUNT)
    return np.asarray((carrier_counts > MAX_EXACT_CARRIERS) | has_many_calls)


def factorize_kernel(
    sizes: FloatArray, starts: IntArray, rho: float
) -> tuple[FloatArray, FloatArray]:
    """Return Z and the signs s of K = Z diag(s) Z', for profiles that begin at `starts`."""
    call_counts = np.diff(starts)
    ranks = np.arange(sizes.size) - np.repeat(starts[:-1], call_counts)
    shape = call_counts.max(initial=1), call_counts.size
    profiles, inverse_index = find_distinct_columns(sparse.csc_array((sizes, ranks, starts), shape))
    sizes, starts = profiles.data, profiles.indptr.astype(np.int64)
    indices = np.arange(profiles.shape[1])
    if not uses_landmarks(call_counts.size, call_counts.sum()):
        root, signs = compute_signed_root(
            compute_similarities(sizes, starts, indices, indices, rho)
        )
        return root[inverse_index], signs

    # Nyström's method: extend the leading eigenvectors of landmarks that span counts and sizes.
    by_shape = inverse_index[np.lexsort((profiles.sum(axis=0)[inverse_index], call_counts))]
    landmarks = by_shape[np.linspace(0, by_shape.size - 1, LANDMARK_COUNT).astype(np.int64)]
    values, vectors = np.linalg.eigh(compute_similarities(sizes, starts, landmarks, landmarks, rho))
    leading = np.argsort(-np.abs(values))[:MAX_RANK]
    leading = leading[np.abs(values[leading]) > 1e-6 * np.abs(values).max()]
    extension = vectors[:, leading] / np.sqrt(np.abs(values[leading]))
    root = np.vstack(
        [
            compute_similarities(sizes, starts, chunk, landmarks, rho) @ extension
            for chunk in np.array_split(indices, 1 + indices.size // _PROFILE_CHUNK_SIZE)
        ]
    )
    return root[inverse_index], np.sign(values[leading])
