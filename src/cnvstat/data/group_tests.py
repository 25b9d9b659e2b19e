"""Unadjusted tests of whether a subset of the samples differs from the rest in a trait.

`subsets` is an indicator matrix with one row per sample and one column per subset.
"""

import numpy as np
from scipy import sparse

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.phenotypes import BinaryTrait, Phenotype
from cnvstat.stats.fisher import compute_fisher_p


def count_group_members(subsets: sparse.csc_array, group: BoolArray) -> IntArray:
    """Count the stored entries of each column whose sample is in `group`."""
    cumulative = np.concatenate([[0], np.cumsum(group[subsets.indices])])
    return np.diff(cumulative[subsets.indptr])


def compute_carrier_fisher_p(phenotype: Phenotype, subsets: sparse.csc_array) -> FloatArray:
    """Return Fisher's two-sided p-values. NaN for a trivial subset or a trait without cases."""
    sizes = np.diff(subsets.indptr)
    if not isinstance(phenotype, BinaryTrait):
        return np.full(sizes.size, np.nan)
    is_case = phenotype.is_affected
    p = compute_fisher_p(
        count_group_members(subsets, is_case), sizes, is_case.sum(), len(phenotype)
    )
    return np.where((sizes > 0) & (sizes < len(phenotype)), p, np.nan)
