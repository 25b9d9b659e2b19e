"""Grouping of the significant tests of tumours into broad and focal signals.

Tumours' segments are long, and their breakpoints differ, so shared calls do not identify a signal
as they do for germline CNVs. Stepwise conditioning does.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.methods.scan.labels import LOCUS_INDEX
from cnvstat.methods.scan.regressors import RegressorBlock
from cnvstat.methods.tables import get_floats
from cnvstat.methods.tumours.features import (
    TumourScanFeatures,
    build_test_matrix,
    compute_conditional_p,
    select_chromosome_model,
)
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

# A hit near the threshold can cross it by chance when anything is added to the model, so it joins
# a signal only if it is also correlated with it.
_MIN_CORRELATION = 0.2


def assign_tumour_signals(
    features: TumourScanFeatures, tests: pl.DataFrame, data: AnalysisData, thread_count: int | None
) -> list[pl.Series]:
    """Return each test's `signal`, 1 for the strongest, and its `scope`: arm or focal.

    Args:
        tests: The rows of all blocks, in order. The results are null for those not significant.
    """
    p, is_hit = get_floats(tests), get_floats(tests, "p_fwer") <= SIGNIFICANCE_LEVEL
    numbers = pl.repeat(None, len(tests), dtype=pl.Int64, eager=True).alias("signal")
    scopes = pl.repeat(None, len(tests), dtype=pl.String, eager=True).alias("scope")
    if not is_hit.any():
        return [numbers, scopes]
    # Both are lower bounds of the p-value at which p_fwer is significant.
    threshold = max(p[is_hit].max(), SIGNIFICANCE_LEVEL / tests["p"].drop_nulls().n_unique())
    is_broad = np.ones(len(tests), dtype=bool)
    if "p_given_arm" in tests:
        conditional_p = np.nan_to_num(get_floats(tests, "p_given_arm"), nan=1)
        is_broad = (conditional_p > threshold) & (get_floats(tests, "p_arm") < conditional_p)
    hits = np.flatnonzero(is_hit)
    hits = hits[np.lexsort([get_floats(tests, "p_asymptotic")[hits], p[hits]])]
    is_adjusted, signals, first = features.instability.is_adjustment_required(data), [], 0
    for block in features.blocks:
        stop = first + len(block.labels)
        if (rows := hits[(first <= hits) & (hits < stop)]).size:
            adjusted = data
            if is_adjusted:
                adjusted = features.instability.add_covariates(data, block.chromosomes[0])
            adjusted = select_chromosome_model(adjusted, block)
            groups = _iter_signals(
                features, block, rows - first, is_broad[rows], adjusted, threshold, thread_count
            )
            signals += [rows[group] for group in groups]
        first = stop
    ranks = dict(zip(hits.tolist(), range(hits.size), strict=True))
    for number, rows in enumerate(sorted(signals, key=lambda rows: ranks[rows[0]]), start=1):
        numbers.scatter(np.sort(rows), number)
        scopes.scatter(np.sort(rows), "arm" if is_broad[rows[0]] else "focal")
    return [numbers, scopes]


def _iter_signals(
    features: TumourScanFeatures,
    block: RegressorBlock,
    rows: IntArray,
    is_broad: BoolArray,
    data: AnalysisData,
    threshold: float,
    thread_count: int | None,
) -> Iterator[IntArray]:
    """Yield each signal's indices in `rows`, one chromosome's hits in ascending order of p.

    The strongest remaining hit leads a signal, and it or its arm is added to the model. The hits
    that are then no longer significant join it, as do the other models of its locus, or the broad
    hits of its arm. Focal hits are always tested given the arms.
    """
    arm_indices = features.find_arm_indices(block)[rows]
    matrix = build_test_matrix(block, block.inverse_index[rows], data)
    locus_indices = block.labels[LOCUS_INDEX].to_numpy()[rows]
    arm_terms = [t for index in np.unique(arm_indices) for t in features.get_arm_terms(index, data)]
    remaining, terms = np.arange(rows.size), list[FloatArray]()
    while remaining.size:
        lead, candidates = remaining[0], matrix[:, remaining]
        lead_terms = features.get_arm_terms(arm_indices[lead], data) if is_broad[lead] else []
        lead_terms.append(candidates[:, [0]].toarray()[:, 0])
        terms += lead_terms
        broad_p, focal_p = (
            compute_conditional_p(candidates, data, terms + added, thread_count)
            for added in ([], arm_terms)
        )
        is_member = ~(np.where(is_broad[remaining], broad_p, focal_p) <= threshold)
        is_member &= _compute_max_correlations(candidates, lead_terms) >= _MIN_CORRELATION
        if is_broad[lead]:
            is_member |= is_broad[remaining] & (arm_indices[remaining] == arm_indices[lead])
        else:
            is_member |= locus_indices[remaining] == locus_indices[lead]
        yield remaining[is_member]
        remaining = remaining[~is_member]


def _compute_max_correlations(matrix: sparse.csc_array, terms: list[FloatArray]) -> FloatArray:
    """Return each column's largest absolute correlation with one of `terms`."""
    centred = np.column_stack(terms) - np.mean(terms, axis=1)
    square_sums = matrix.power(2).sum(axis=0) - matrix.sum(axis=0) ** 2 / matrix.shape[0]
    norms = np.sqrt(np.outer(square_sums, np.sum(centred**2, axis=0)).clip(1e-300))
    return np.asarray(np.abs(matrix.T @ centred / norms).max(axis=1))
