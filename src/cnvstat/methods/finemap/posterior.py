"""The inclusion probabilities and credible sets of one window's candidates."""

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.methods.finemap.candidates import Candidates
from cnvstat.methods.scan.conditional import fit_conditional_model
from cnvstat.methods.tables import count_carriers
from cnvstat.models.base import NullModel
from cnvstat.options.finemap import CredibleSetOptions
from cnvstat.stats.sparse_rows import select_rows
from cnvstat.stats.susie import (
    compute_inclusion_probabilities,
    find_credible_set,
    fit_susie,
    refit_effects,
)

# The z-scores count as linear in the trait if calibration changes none by more than this.
_MAX_CALIBRATION_SHIFT = 0.5


def compute_posterior(
    candidates: Candidates,
    data: AnalysisData,
    model: NullModel,
    options: CredibleSetOptions,
    thread_count: int | None,
) -> pl.DataFrame:
    """Return the testable candidates with their counts, `p`, `pip` and `credible_set`.

    Sets are numbered from 1. A candidate in several sets has the number of the strongest.
    """
    genotypes = candidates.columns.build_matrix()
    matrix = select_rows(genotypes, data.sample_indices)
    scores = model.compute_scores(matrix)
    tail = model.compute_tail(matrix, scores, thread_count)
    is_testable = ~np.isnan(tail.calibrated_z)[candidates.inverse_index]
    table, indices = candidates.table.filter(is_testable), candidates.inverse_index[is_testable]
    if not indices.size:
        return pl.DataFrame()
    if "p" not in table:
        tests = count_carriers(data.phenotype, matrix).with_columns(
            z_calibrated=tail.calibrated_z, p=tail.p, p_method=tail.method
        )
        table = table.hstack(tests[indices])
    z, covariance = tail.calibrated_z[indices], model.compute_score_covariance(matrix)
    covariance = covariance[np.ix_(indices, indices)]
    deviations = np.sqrt(np.diag(covariance))
    correlation = covariance / deviations / deviations[:, None]

    def compute_conditional_z(leads: tuple[int, ...]) -> FloatArray:
        if not leads:
            return z
        refit = fit_conditional_model(data, [genotypes[:, indices[list(leads)]]])
        return 0 * z if refit is None else _compute_z(refit, matrix, thread_count)[indices]

    effects = fit_susie(z, correlation, options.max_effects)
    if len(effects) > 1 and np.abs(z - scores.z[indices]).max() > _MAX_CALIBRATION_SHIFT:
        localized = [
            effect
            for effect in effects[1:]
            if find_credible_set(effect, correlation, options.coverage) is not None
        ]
        effects = refit_effects([effects[0], *localized], compute_conditional_z)
    numbers = np.zeros(z.size, dtype=np.int64)
    for effect in effects:
        members = find_credible_set(effect, correlation, options.coverage)
        if members is not None:
            numbers[members[numbers[members] == 0]] = numbers.max() + 1
    return table.with_columns(
        pip=compute_inclusion_probabilities(effects, z.size),
        credible_set=pl.Series(numbers).replace(0, None),
    )


def _compute_z(model: NullModel, matrix: sparse.csc_array, thread_count: int | None) -> FloatArray:
    tail = model.compute_tail(matrix, model.compute_scores(matrix), thread_count)
    return np.nan_to_num(tail.calibrated_z)
