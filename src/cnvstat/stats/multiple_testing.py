"""Adjusting and combining p-values. NaN marks a skipped test, which is not counted."""

import numpy as np

from cnvstat.array_types import FloatArray

SIGNIFICANCE_LEVEL = 0.05
# The Cauchy transform maps p = 1 to minus infinity, which would dominate the sum.
_MAX_COMBINED_P = 0.9


def adjust_bonferroni(p: FloatArray) -> FloatArray:
    return np.minimum(p * np.count_nonzero(~np.isnan(p)), 1)


def adjust_benjamini_hochberg(p: FloatArray) -> FloatArray:
    test_count = np.count_nonzero(~np.isnan(p))
    descending = np.argsort(p)[:test_count][::-1]
    q = np.full(p.size, np.nan)
    q[descending] = np.minimum.accumulate(p[descending] * test_count / np.arange(test_count, 0, -1))
    return q


def combine_cauchy(p: FloatArray, weights: FloatArray) -> FloatArray:
    """Combine each row of dependent p-values (Liu and Xie 2020), weighting its columns."""
    total = ~np.isnan(p) @ weights
    statistic = np.nansum(weights / np.tan(np.pi * np.minimum(p, _MAX_COMBINED_P)), axis=1)
    return np.asarray(np.where(total > 0, np.arctan2(total, statistic) / np.pi, np.nan))
