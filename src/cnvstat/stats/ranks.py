"""The rank-sum test (Mann and Whitney 1947) of many groups, each against all other items."""

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from cnvstat.array_types import FloatArray
from cnvstat.stats.mixture import MIN_P_VALUE


def compute_rank_sum_p(
    members: sparse.csr_array, values: FloatArray, *, continuity: bool = True
) -> FloatArray:
    """Return two-sided p-values from the normal approximation, corrected for ties.

    Args:
        members: Indicator matrix of shape (groups, items), without stored zeros.
        values: One value per item.
        continuity: Whether to apply the continuity correction of half a rank.

    Returns:
        One p-value per group; NaN if the group is empty or complete, or all values are equal.
    """
    _, inverse_index, ties = np.unique(values, return_inverse=True, return_counts=True)
    centered_ranks = (np.cumsum(ties) - ties / 2 - values.size / 2)[inverse_index]
    size = np.diff(members.indptr).astype(float)
    variance = size * (values.size - size) * np.mean(centered_ranks**2) / max(values.size - 1, 1)
    deviation = np.maximum(np.abs(members @ centered_ranks) - 0.5 * continuity, 0)
    z = deviation / np.sqrt(np.where(variance > 0, variance, np.nan))
    return np.asarray(2 * ndtr(-z)).clip(MIN_P_VALUE)
