"""The tests of one chromosome of tumours: each locus, its arm, and the locus given its arm."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.methods.scan.blocks import BlockResult, scan_block
from cnvstat.methods.scan.regressors import RegressorBlock
from cnvstat.methods.tables import get_floats
from cnvstat.methods.tumours.features import (
    TumourScanFeatures,
    build_test_matrix,
    compute_conditional_p,
    select_chromosome_model,
)
from cnvstat.options.scan import ScanOptions


def scan_tumour_block(
    features: TumourScanFeatures,
    block: RegressorBlock,
    data: AnalysisData,
    options: ScanOptions,
    thread_count: int | None,
) -> BlockResult:
    """Apply `scan_block`. Unless the loci are arms, add `arm`, `p_arm` and `p_given_arm`."""
    if is_adjusted := features.instability.is_adjustment_required(data):
        data = features.instability.add_covariates(data, block.chromosomes[0])
    result = scan_block(block, data, options, thread_count)
    if is_adjusted:
        table = result.table.with_columns(adjusted_for=pl.lit("fraction_altered"))
        result = replace(result, table=table)
    if options.by == "arm" or "p" not in result.table:
        return result
    data, arm_indices = select_chromosome_model(data, block), features.find_arm_indices(block)
    p = get_floats(result.table)
    state_indices = block.labels["model"].replace_strict({"del": 1, "dup": 2}, default=0).to_numpy()
    p_arm, conditional_p = np.full(p.size, np.nan), p.copy()
    for arm_index in np.unique(arm_indices):
        rows = np.flatnonzero((arm_indices == arm_index) & ~np.isnan(p))
        if not rows.size or not (terms := features.get_arm_terms(arm_index, data)):
            continue
        states = sparse.csc_array(features.arm_values[data.sample_indices, arm_index])
        state_p = compute_conditional_p(states, data, [], 1)
        p_arm[rows] = np.where(np.isnan(state_p), state_p[0], state_p)[state_indices[rows]]
        columns, inverse_index = np.unique(block.inverse_index[rows], return_inverse=True)
        matrix = build_test_matrix(block, columns, data)
        conditional_p[rows] = compute_conditional_p(matrix, data, terms, thread_count)[
            inverse_index
        ]
    table = result.table.with_columns(
        pl.Series("p_arm", p_arm, nan_to_null=True),
        pl.Series("p_given_arm", conditional_p, nan_to_null=True),
    )
    names = features.arms["name"].extend_constant(None, 1).gather(arm_indices).alias("arm")
    return replace(result, table=table.insert_column(table.columns.index("end") + 1, names))
