"""Forward selection of a scan's independent signals."""

from collections import defaultdict

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.genotype_columns import GenotypeColumns
from cnvstat.events import record_choice
from cnvstat.formatting import format_count
from cnvstat.methods.scan.conditional import (
    BLOCK_INDEX,
    COLUMN_INDEX,
    FLANK_LENGTH,
    fit_conditional_model,
    index_tests,
    select_chromosome_data,
    select_regressors,
)
from cnvstat.methods.scan.features import ScanFeatures
from cnvstat.methods.scan.labels import LOCUS_INDEX
from cnvstat.methods.tables import get_floats
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL
from cnvstat.stats.sparse_rows import select_rows

# A selected test is also conditioned on at other chromosomes where a regressor has this correlation
# with it. A smaller one moves no z by more than a tenth of the selected test's z.
_MIN_CORRELATION = 0.1


def select_independent_signals(
    features: ScanFeatures, tests: pl.DataFrame, data: AnalysisData, thread_count: int | None
) -> pl.DataFrame:
    """Add `p_conditional` and `independent` to the tests of each signal.

    A selected test that did not lead a signal becomes one, and the signals are renumbered.

    Args:
        tests: The rows of all blocks, in order, with `signal`.
    """
    added = {"p_conditional": pl.lit(None, pl.Float64), "independent": pl.lit(None, pl.Boolean)}
    if not tests["signal"].count():
        return tests.with_columns(**added)
    table = tests.hstack(index_tests(features).select(BLOCK_INDEX, COLUMN_INDEX)).with_row_index()
    regressor_count = table.drop_nulls("p").n_unique([BLOCK_INDEX, COLUMN_INDEX])
    # Both are lower bounds of the p-value at which p_fwer is significant.
    hit_p = get_floats(table.drop_nulls("signal"))
    threshold = max(float(hit_p.max()), SIGNIFICANCE_LEVEL / regressor_count)
    candidates = _select_candidates(table)
    p, steps = _run_selection(features, candidates, data, threshold, thread_count)
    candidates = candidates.with_columns(p_conditional=p, independent=steps > 0, step=steps)
    candidates = _assign_signal_numbers(candidates)
    signals = format_count(int(steps.max()), "independent signal")
    message = f"Stepwise: {signals} at p_conditional <= {threshold:.2g}."
    record_choice("stepwise_threshold", threshold, message)
    results = candidates.select("index", "signal", *added)
    results = table.select("index").join(results, on="index", how="left", maintain_order="left")
    return tests.with_columns(results.drop("index"))


def _select_candidates(table: pl.DataFrame) -> pl.DataFrame:
    """Return the tests in or near a signal, strongest first, with the number of each regressor."""
    spans = table.drop_nulls("signal").group_by("signal", "chrom")
    is_near = pl.any_horizontal(
        (pl.col("chrom") == chrom)
        & (pl.col("end") >= start - FLANK_LENGTH)
        & (pl.col("start") <= end + FLANK_LENGTH)
        for _, chrom, start, end in spans.agg(pl.min("start"), pl.max("end")).rows()
    )
    candidates = table.filter(is_near, pl.col("p").is_not_null())
    regressor = pl.struct(BLOCK_INDEX, COLUMN_INDEX).rank("dense").cast(pl.Int64) - 1
    candidates = candidates.with_columns(regressor=regressor)
    return candidates.sort("p", "p_asymptotic", maintain_order=True)


def _run_selection(
    features: ScanFeatures,
    candidates: pl.DataFrame,
    data: AnalysisData,
    threshold: float,
    thread_count: int | None,
) -> tuple[FloatArray, IntArray]:
    """Return each candidate's last p-value, and the step that selected it, or 0 if none did."""
    regressors, chromosomes = candidates["regressor"].to_numpy(), candidates["chrom"].to_numpy()
    first_rows = np.unique(regressors, return_index=True)[1]
    columns = select_regressors(features, candidates[first_rows])
    moments = np.concatenate(list(columns.map_blocks(_compute_moments, thread_count)))
    p, steps = get_floats(candidates).copy(), np.zeros(len(candidates), dtype=np.int64)
    signals = candidates["signal"].fill_null(0).to_numpy()
    conditions: dict[str, list[sparse.csc_array]] = defaultdict(list)
    while (rows := np.flatnonzero((steps == 0) & (p <= threshold))).size:
        lead = int(rows[p[rows].argmin()])
        steps[(regressors == regressors[lead]) & (signals == signals[lead])] = steps.max() + 1
        genotypes = columns.select_columns(_find_locus_regressors(candidates, lead)).build_matrix()
        is_linked = _find_correlated(columns, moments, regressors[lead], thread_count)[regressors]
        for chromosome in np.unique(chromosomes[is_linked]):
            conditions[chromosome].append(genotypes)
            if (mask := (chromosomes == chromosome) & (steps == 0)).any():
                indices, inverse_index = np.unique(regressors[mask], return_inverse=True)
                stratum = select_chromosome_data(features, data, chromosome)
                tested = columns.select_columns(indices)
                distinct_p = _test_columns(tested, stratum, conditions[chromosome], thread_count)
                p[mask] = distinct_p[inverse_index]
    return p, steps


def _find_locus_regressors(candidates: pl.DataFrame, lead: int) -> IntArray:
    """Return the regressors of the lead's signal at its locus.

    Given the lead's model alone, a misfit of that model would pass for a second signal.
    """
    row = candidates.row(lead, named=True)
    same_locus = candidates.filter(
        pl.col("signal") == pl.lit(row["signal"], pl.Int64),
        pl.col("model").str.starts_with("rare_") == row["model"].startswith("rare_"),
        **{name: row[name] for name in ("unit", LOCUS_INDEX)},
    )
    return np.union1d(same_locus["regressor"].to_numpy(), [row["regressor"]])


def _compute_moments(_: slice, matrix: sparse.csc_array) -> FloatArray:
    """Return each column's mean and standard deviation."""
    means = matrix.sum(axis=0) / matrix.shape[0]
    variances = matrix.power(2).sum(axis=0) / matrix.shape[0] - means**2
    return np.column_stack([means, np.sqrt(variances.clip(0))])


def _find_correlated(
    columns: GenotypeColumns, moments: FloatArray, index: int, thread_count: int | None
) -> BoolArray:
    values = columns.select_columns(np.array([index])).build_matrix().toarray()[:, 0]
    weights = (values - moments[index, 0]) / values.size
    covariances = np.concatenate(list(columns.map_blocks(lambda _, m: m.T @ weights, thread_count)))
    return np.asarray(np.abs(covariances) >= _MIN_CORRELATION * moments[:, 1] * moments[index, 1])


def _test_columns(
    columns: GenotypeColumns,
    data: AnalysisData,
    genotypes: list[sparse.csc_array],
    thread_count: int | None,
) -> FloatArray:
    """Return the p-values given `genotypes`; 1 for a column that they explain."""
    if (model := fit_conditional_model(data, genotypes)) is None:
        return np.ones(len(columns))

    def compute_p(_: slice, matrix: sparse.csc_array) -> FloatArray:
        matrix = select_rows(matrix, data.sample_indices)
        return model.compute_tail(matrix, model.compute_scores(matrix), thread_count).p

    p = np.concatenate(list(columns.map_blocks(compute_p, thread_count)))
    return np.where(np.isnan(p), 1.0, p)


def _assign_signal_numbers(candidates: pl.DataFrame) -> pl.DataFrame:
    """Return the `candidates` in signals, after giving each selected regressor its own."""
    signal, regressor = pl.col("signal"), pl.col("regressor")
    is_lead = signal.is_not_null() & (regressor == regressor.first().over("signal"))
    labelled = candidates.with_row_index("rank").with_columns(is_lead=is_lead)
    is_new = pl.col("independent") & ~pl.col("is_lead").any().over("step")
    labelled = labelled.with_columns(signal=pl.when(is_new).then(-pl.col("step")).otherwise(signal))
    number = pl.min("rank").over("signal").rank("dense").cast(pl.Int64)
    return labelled.drop_nulls("signal").with_columns(signal=number)
