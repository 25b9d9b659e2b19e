"""Each sample's fitted segments."""

import numpy as np
import polars as pl

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.events import record_choice
from cnvstat.genome.intervals import compute_group_bounds
from cnvstat.methods.dptest.ratios import PreparedRatios
from cnvstat.methods.dptest.solver import Matrix, compute_fitted_values, solve_fused_lasso
from cnvstat.methods.dptest.tuning import choose_penalty
from cnvstat.options.dptest import DptestModelOptions

# The convergence tolerance, as a fraction of σ.
_TOLERANCE = 1e-3


def build_segment_table(
    ratios: PreparedRatios,
    data: AnalysisData,
    y: Matrix,
    is_segmented: bool,
    options: DptestModelOptions,
) -> pl.DataFrame:
    """Return each sample's fitted log2 ratio between the breakpoints that the samples share.

    The test's default penalty suits the mean of all samples, and leaves a jump at almost every
    probe. Single samples need the cross-validated one, unless the input is already segmented.
    """
    size = options.penalty or (None if is_segmented else "cv")
    penalty = choose_penalty(ratios.readers, y, ratios.sigma, size, options.alpha, options.threads)
    message = f"Segments: lambda {penalty.size:.3g}, alpha {penalty.alpha:g}."
    record_choice("segment_penalty", penalty.size, message)
    probe_counts, levels = [], []
    for read_values in ratios.readers:
        values = read_values()
        jumps = solve_fused_lasso(values, None, penalty, _TOLERANCE * ratios.sigma)
        probe_counts.append(np.diff([0, *np.flatnonzero(jumps.size) + 1, len(values)]))
        # A zero trait leaves the fit independent of it, as the breakpoints are.
        fitted = compute_fitted_values(values, np.zeros_like(y), penalty, jumps)
        levels.append(fitted[np.cumsum(probe_counts[-1]) - 1])
    counts, log2 = np.concatenate(probe_counts), np.concatenate(levels).T.astype(float).round(4)
    labels = np.repeat(np.arange(counts.size), counts)
    bounds = compute_group_bounds(ratios.sites, labels, counts.size)
    segments = data.cohort.chromosomes.to_frame(bounds).with_columns(probes=counts)
    table = data.cohort.samples.select("sample").join(
        segments, how="cross", maintain_order="left_right"
    )
    return table.with_columns(log2=log2.ravel())
