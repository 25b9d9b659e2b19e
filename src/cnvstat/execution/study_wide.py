"""The correction for testing several traits."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.events import Choice, record_choice
from cnvstat.execution.results import TraitResult
from cnvstat.stats.effective_traits import compute_sketch, compute_trait_weights
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

# Covariates are regressed out of a trait in at most this many samples.
_MAX_FITTED_SAMPLES = 2000


def sketch_trait(data: AnalysisData) -> FloatArray:
    """Return the sketch of the trait's least-squares residuals."""
    values = data.phenotype.to_linear_trait().values
    stride = 1 + data.sample_count // _MAX_FITTED_SAMPLES
    design = data.covariates[::stride] - data.covariates[::stride].mean(axis=0)
    slopes = np.linalg.lstsq(design.T @ design, design.T @ values[::stride])[0]
    residuals = values - data.covariates @ slopes
    return compute_sketch(
        residuals - residuals.mean(), data.sample_indices, len(data.source.samples)
    )


def build_trait_table(results: Sequence[TraitResult]) -> pl.DataFrame:
    """Return each tested trait's `weight` in the effective number of traits, and record the sum.

    For a scan, the table also has the number of distinct `tests`, and the study-wide threshold of
    `p` is recorded.
    """
    tested = [result for result in results if result.failure is None]
    weights = compute_trait_weights(np.array([result.sketch for result in tested], np.float32))
    table = pl.DataFrame({"trait": [result.trait for result in tested], "weight": weights})
    total = round(float(weights.sum()), 2)
    message = f"The {len(tested):,} tested traits are equivalent to {total:,.1f} independent ones."
    record_choice("effective_traits", total, message)
    test_counts = [
        event.value
        for result in tested
        for event in result.events
        if isinstance(event, Choice) and event.name == "distinct_tests"
    ]
    if len(test_counts) != len(tested):
        return table
    table = table.with_columns(tests=pl.Series(test_counts, dtype=pl.Int64))
    threshold = compute_study_wide_threshold(table)
    message = f"The study-wide threshold of the scan on its own is p <= {threshold:.2g}."
    record_choice("study_wide_threshold", threshold, message)
    return table


def compute_study_wide_threshold(traits: pl.DataFrame, level: float = SIGNIFICANCE_LEVEL) -> float:
    """Return `level` over the effective number of a scan's tests in all traits."""
    return level / float((traits["weight"] * traits["tests"]).sum())
