"""Detection of the parent-child pairs whose calls contradict the pedigree."""

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.cohort import Cohort

# The index is the status that `classify_pairs` returns.
PAIR_PROBLEMS = ("", "unrelated", "duplicate", "without_calls")

# Excluding pairs for their sharing biases the transmission test, so the evidence must be strong.
_MIN_LIKELIHOOD_RATIO = 1e4
_PRIOR_SHARING, _PRIOR_CALL_COUNT, _DUPLICATE_SHARING = 0.4, 20, 0.9
# A parent without calls was not assayed if the median child has this many.
_MIN_MEDIAN_CALL_COUNT = 10


def classify_pairs(cohort: Cohort, parents: IntArray, pairs: pl.DataFrame) -> IntArray:
    """Return an index into `PAIR_PROBLEMS` for each entry of `parents`.

    A child has a parent's call of frequency f with probability f + (1 - f) s. The sharing s is 0
    for an unrelated sample, at most a half for a child, and near 1 for a duplicate.
    """
    # Beyond a half, a frequency leaves little information and a child can share nearly all calls.
    pairs = pairs.filter(pl.col("frequency") < 0.5)
    is_shared = pairs["is_shared"].to_numpy()
    frequency = np.maximum(pairs["frequency"].to_numpy(), 1e-3)
    keys = (pairs["role"] * parents.shape[1] + pairs["child"]).to_numpy()

    def compute_log_likelihood(sharing: float | FloatArray) -> FloatArray:
        probability = frequency + (1 - frequency) * sharing
        terms = np.log(np.where(is_shared, probability, 1 - probability))
        return np.bincount(keys, terms, parents.size).astype(float).reshape(parents.shape)

    excess = np.sum(is_shared - frequency) + _PRIOR_SHARING * _PRIOR_CALL_COUNT
    sharing = float(np.clip(excess / (np.sum(1 - frequency) + _PRIOR_CALL_COUNT), 0.01, 0.5))
    # A homozygous parent always transmits.
    is_multiple = np.abs(cohort.change[pairs["call"].to_numpy()]) > 1
    max_sharing = np.where(is_multiple, _DUPLICATE_SHARING, 0.5)
    threshold = np.log(_MIN_LIKELIHOOD_RATIO)
    median_count = np.median(cohort.call_counts[(parents >= 0).any(axis=0)])
    conditions = [
        compute_log_likelihood(0) - compute_log_likelihood(sharing) > threshold,
        compute_log_likelihood(_DUPLICATE_SHARING) - compute_log_likelihood(max_sharing)
        > threshold,
        (parents >= 0)
        & (cohort.call_counts[parents] == 0)
        & (median_count >= _MIN_MEDIAN_CALL_COUNT),
    ]
    return np.select(conditions, range(1, len(PAIR_PROBLEMS)))
