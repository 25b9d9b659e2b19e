"""Family-wise p-values from the maximum statistic, under a null that preserves the covariates."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import sparse

from cnvstat.array_types import FloatArray
from cnvstat.models.base import NullModel
from cnvstat.parallel import get_cpu_count, parallel_map
from cnvstat.stats.deviance_transform import transform_to_deviance_root
from cnvstat.stats.resampling import BLOCK_WIDTH, LinearTests, ResamplingResult, draw_block

# Regressors may be rebuilt on each pass, so a pass uses this many drawn values (256 MB).
_MAX_HELD_VALUES = 2**26

# Applies a function to the column slice and the matrix of each block of regressors.
BlockMapper = Callable[[Callable[[slice, sparse.csc_array], FloatArray]], Iterator[FloatArray]]


def compute_standard_statistics(
    model: NullModel, matrix: sparse.csc_array, z: FloatArray
) -> FloatArray:
    """Put the `z` of rare and common regressors on one scale.

    Returns:
        A row per regressor: the statistic, and the scale and two cumulants that standardize it.
    """
    scale = np.nan_to_num(model.compute_scores(matrix).variance ** -0.5)
    cumulants = model.compute_score_cumulants(matrix, scale)
    statistics = transform_to_deviance_root(np.nan_to_num(z)[:, None], cumulants)[:, 0]
    return np.column_stack([statistics, scale, cumulants])


def draw_null_maxima(
    model: NullModel,
    map_blocks: BlockMapper,
    standardized: FloatArray,
    replicates: int,
    seed: int,
    thread_count: int | None,
) -> FloatArray:
    """Return the largest standardized statistic of all regressors for each simulated null trait.

    Args:
        standardized: The result of `compute_standard_statistics` for all regressors.
    """
    scale, cumulants = standardized[:, 1].copy(), standardized[:, 2:].copy()

    draw = partial(draw_block, model.draw_residuals, replicates, seed)

    def compute_maxima(firsts: range) -> FloatArray:
        draws = list(parallel_map(draw, firsts, thread_count, "Drawing null traits"))

        def compute_block_maxima(columns: slice, matrix: sparse.csc_array) -> FloatArray:
            zeros = np.zeros(matrix.shape[1])
            tests = LinearTests(matrix.T, zeros, scale[columns], cumulants=cumulants[columns])
            count = partial(tests.count_exceedances, zeros)
            results = parallel_map(count, draws, thread_count, "Resampling")
            return np.concatenate([maxima for _, maxima in results])

        return np.asarray(np.max(list(map_blocks(compute_block_maxima)), axis=0))

    firsts = range(0, replicates, BLOCK_WIDTH)
    step = max(
        _MAX_HELD_VALUES // (BLOCK_WIDTH * model.residual.size), thread_count or get_cpu_count()
    )
    return np.concatenate(
        [compute_maxima(firsts[k : k + step]) for k in range(0, len(firsts), step)]
    )


def compute_family_wise_p(statistics: FloatArray, null_maxima: FloatArray) -> FloatArray:
    """Return the fraction of `null_maxima` that are at least each of `statistics`."""
    return ResamplingResult(statistics, np.empty(0, dtype=np.int64), null_maxima).p_family_wise
