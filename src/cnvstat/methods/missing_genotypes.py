"""Detection of the sites whose missing genotypes would bias a test."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from cnvstat.array_types import BoolArray, FloatArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.no_calls import NoCallSites
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import format_count
from cnvstat.models.base import NullModel
from cnvstat.models.fitting import fit_null_model
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL
from cnvstat.stats.sparse_rows import select_rows

# No-calls are associated with the trait if their two-sided p-value is below this level. A test
# that imputes them is biased only if they also depend on the genotype, so its level is lower.
_MISSINGNESS_LEVEL, IMPUTED_MISSINGNESS_LEVEL = 0.01, 1e-5


def find_unreliable_sites(
    missing: sparse.csc_array, model: NullModel, max_missing: float, level: float
) -> dict[str, BoolArray]:
    """Return a mask of the sites for each reason not to test them.

    Args:
        missing: Indicator matrix of the no-calls, with shape (samples of `model`, sites).
        level: The p-value below which a site's no-calls are associated with the trait.
    """
    is_sparse = np.diff(missing.indptr) > max_missing * missing.shape[0]
    # The score test is adjusted for the covariates, so a batch with more no-calls is harmless.
    p = _test_columns(model, missing)
    return {
        f"over {max_missing * 100:g}% of samples have no genotype (--max-missing)": is_sparse,
        "no-calls are associated with the trait": ~is_sparse & (p < level),
    }


def exclude_unreliable_sites(data: AnalysisData) -> AnalysisData:
    """Exclude the calls at unreliable sites, for a test that counts no-calls as non-carriers."""
    if data.source.no_call_rows.is_empty():
        return data
    sites = NoCallSites.from_cohort(data.source.grouped)
    missing = select_rows(sites.matrix, data.sample_indices)
    model = fit_null_model(data)
    reasons = find_unreliable_sites(missing, model, data.source.max_missing, _MISSINGNESS_LEVEL)
    is_reliable, call_sites = np.ones(len(sites), dtype=bool), sites.call_sites
    for reason, site_mask in reasons.items():
        # The appended entry is for the calls at no such site, whose index is -1.
        if not (call_mask := ~np.append(site_mask, False)[call_sites]).all():
            count = format_count(int(site_mask.sum()), "site")
            data = data.keep_calls(call_mask, f"at {count} where {reason}")
            call_sites = call_sites[call_mask]
        is_reliable &= ~site_mask
    if remaining_count := int(np.diff(missing.indptr)[is_reliable].sum()):
        no_calls = format_count(remaining_count, "no-call")
        record_note(f"Counted as non-carriers, except in the scan: {no_calls} at reliable sites.")
    call_counts = np.bincount(call_sites + 1, data.source.grouped.call_weights, len(sites) + 1)
    frequencies = call_counts[1:] / len(data.source.samples)
    return _adjust_for_excluded_calls(data, model, missing @ frequencies)


def _adjust_for_excluded_calls(
    data: AnalysisData, model: NullModel, counts: FloatArray
) -> AnalysisData:
    """Add the expected number of calls hidden by no-calls as a covariate, if it matters.

    A difference in the no-call rate can be too small to detect at any site, and still bias a sum.
    """
    if not _test_columns(model, sparse.csc_array(counts[:, None]))[0] < SIGNIFICANCE_LEVEL:
        return data
    message = (
        f"No-calls are associated with {data.phenotype.name}, so tests other than the scan are "
        "adjusted for them."
    )
    record_choice("no_call_covariate", "expected hidden calls", message)
    return replace(data, covariates=np.column_stack([data.covariates, counts]))


def _test_columns(model: NullModel, matrix: sparse.csc_array) -> FloatArray:
    return model.compute_tail(matrix, model.compute_scores(matrix), 1).p
