"""Candidate regions in tracks of z, and their p-values and q-values."""

from typing import NamedTuple

import numpy as np

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.methods.dptest.solver import Matrix

Z_THRESHOLD = 2
_EXTENT_FRACTION = 0.75
# A permutation that equals the trait must tie with it despite single-precision rounding.
_TIE_FACTOR = 1 - 1e-4


class Runs(NamedTuple):
    """Runs of consecutive probes: the first and last index, and the maximum |z|."""

    first: IntArray
    last: IntArray
    score: FloatArray


def find_runs(z: Matrix, *, segments: bool) -> Runs:
    """Find the runs of one sign with |z| ≥ 2 or, if `segments`, of one non-zero value of z.

    `z` has shape (tracks, probes). The returned indices refer to the flattened array.
    """
    flat = z.ravel()
    indices = np.flatnonzero(flat != 0 if segments else np.abs(flat) >= Z_THRESHOLD)
    label = flat[indices] if segments else np.sign(flat[indices])
    is_run_start = (
        (np.diff(indices, prepend=-2) > 1)
        | (np.diff(label, prepend=0) != 0)
        | (indices % z.shape[1] == 0)
    )
    score = np.maximum.reduceat(np.abs(flat[indices]), np.flatnonzero(is_run_start))
    return Runs(indices[is_run_start], indices[np.roll(is_run_start, -1)], score.astype(float))


def find_extent(z: Matrix, first: int, last: int) -> tuple[int, int, int]:
    """Return the (first, peak, last) indices of the probes with |z| ≥ 0.75 · max |z| in a run."""
    magnitude = np.abs(z[first : last + 1])
    extent_indices = first + np.flatnonzero(magnitude >= _EXTENT_FRACTION * magnitude.max())
    peak_indices = first + np.flatnonzero(magnitude == magnitude.max())
    return (
        int(extent_indices[0]),
        int(peak_indices[peak_indices.size // 2]),
        int(extent_indices[-1]),
    )


def compute_genome_wide_p(scores: FloatArray, maxima: FloatArray) -> FloatArray:
    """Return (1 + #{maxima ≥ score}) / (1 + M), given the maximum |z| of M permutations."""
    return (1 + _count_exceedances(maxima, scores)) / (1 + maxima.size)


def compute_q_values(
    scores: FloatArray, null_scores: FloatArray, replicates: int, *, plus_one: bool
) -> FloatArray:
    """Return the minimum estimated false discovery rate over thresholds at or below each score.

    At threshold t the estimate is (c + #{null_scores ≥ t}) / (c + replicates) / #{scores ≥ t},
    where c is 1 if `plus_one` and otherwise 0.
    """
    expected_false_count = (plus_one + _count_exceedances(null_scores, scores)) / (
        plus_one + replicates
    )
    order = np.argsort(scores)
    q = np.empty(scores.size)
    q[order] = np.minimum.accumulate(
        (expected_false_count / _count_exceedances(scores, scores))[order]
    )
    return q.clip(max=1)


def _count_exceedances(values: FloatArray, scores: FloatArray) -> IntArray:
    """Count the `values` that are at least each score, within the tie tolerance."""
    return values.size - np.sort(values).searchsorted(scores * _TIE_FACTOR)
