"""Resampling tests. Null draws are processed in blocks, keeping only counts and maxima."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.errors import InputError
from cnvstat.jit import jit
from cnvstat.parallel import parallel_map
from cnvstat.stats.columns import RowIndices, SparseColumns
from cnvstat.stats.deviance_transform import compute_deviance_root, transform_to_deviance_root
from cnvstat.stats.null_sampling import DrawFunction, DrawMatrix

Result = TypeVar("Result")

BLOCK_WIDTH = 64
# Statistics that differ only by the rounding of single-precision draws are ties, and a tie counts
# as an exceedance.
_TIE_TOLERANCE = 1e-5


@dataclass(frozen=True)
class LinearTests:
    """Statistics that are linear in the trait: (`matrix` @ trait - `center`) × `scale`.

    Attributes:
        matrix: Coefficients, shape (tests, samples).
        two_sided: Whether statistics are compared in absolute value.
        cumulative: Whether each row stores only its difference from the previous row, which is
            sparser for adjacent positions.
        cumulants: Skewness and excess kurtosis, shape (tests, 2). If present, two-sided statistics
            enter the family-wise maximum as deviance roots.
    """

    matrix: sparse.csr_array
    center: FloatArray
    scale: FloatArray
    two_sided: bool = True
    cumulative: bool = False
    cumulants: FloatArray | None = None

    def compute_statistics(self, block: DrawMatrix) -> FloatArray:
        """Return the signed statistic of each test (row) and trait (column)."""
        sums = self.matrix @ block.astype(np.float64)
        sums = np.cumsum(sums, axis=0) if self.cumulative else sums
        return np.asarray((sums - self.center[:, None]) * self.scale[:, None])

    def count_exceedances(
        self, threshold: FloatArray, block: DrawMatrix
    ) -> tuple[IntArray, FloatArray]:
        """Return each test's count of draws that reach `threshold`, and each draw's maximum."""
        cumulants = np.zeros((self.scale.size, 2)) if self.cumulants is None else self.cumulants
        return _count_linear_exceedances(
            *SparseColumns.from_matrix(self.matrix.T),
            self.center,
            self.scale,
            cumulants,
            self.two_sided,
            self.cumulative,
            threshold,
            block,
        )


@dataclass(frozen=True)
class ResamplingResult:
    """The null distribution of a family of tests.

    Attributes:
        observed: Each test's observed statistic, on the scale of `maxima`.
        counts: For each test, the number of draws with a statistic at least as large.
        maxima: For each draw, the largest statistic of any test, or 0 if that is larger.
    """

    observed: FloatArray
    counts: IntArray
    maxima: FloatArray

    @property
    def p(self) -> FloatArray:
        return (self.counts + 1) / (self.maxima.size + 1)

    @property
    def p_family_wise(self) -> FloatArray:
        below = np.sort(self.maxima).searchsorted(_subtract_tolerance(self.observed))
        return np.asarray((self.maxima.size - below + 1) / (self.maxima.size + 1))


def draw_block(draws: DrawFunction, replicates: int, seed: int, first: int) -> DrawMatrix:
    """Return the block of draws that begins at `first`, a multiple of `BLOCK_WIDTH`."""
    rng = np.random.Generator(np.random.SFC64([seed, first]))
    return draws(rng, min(BLOCK_WIDTH, replicates - first))


def map_draws(
    function: Callable[[DrawMatrix], Result],
    draws: DrawFunction,
    replicates: int,
    seed: int,
    thread_count: int | None,
) -> Iterator[Result]:
    """Yield `function(block)` for each block of draws. Draws do not depend on `thread_count`.

    Raises:
        InputError: If `replicates` < 1.
    """
    if replicates < 1:
        raise InputError(f"The number of replicates is {replicates}. Specify 1 or more.")

    def process_block(first: int) -> Result:
        return function(draw_block(draws, replicates, seed, first))

    return parallel_map(
        process_block, range(0, replicates, BLOCK_WIDTH), thread_count, "Resampling"
    )


def count_exceedances(
    tests: LinearTests,
    trait: FloatArray,
    draws: DrawFunction,
    *,
    replicates: int,
    seed: int,
    thread_count: int | None = None,
) -> ResamplingResult:
    """Compare each statistic of `trait` with its null distribution and that of the maximum."""
    cumulants = np.zeros((tests.scale.size, 2)) if tests.cumulants is None else tests.cumulants
    z = tests.compute_statistics(to_draw_matrix(trait))[:, 0]
    untransformed = np.abs(z) if tests.two_sided else z
    threshold = (
        _subtract_tolerance(untransformed) - _TIE_TOLERANCE * np.abs(tests.scale) * trait.std()
    )
    multiply = partial(tests.count_exceedances, threshold)
    observed = transform_to_deviance_root(z[:, None], cumulants)[:, 0] if tests.two_sided else z
    return _merge_blocks(observed, map_draws(multiply, draws, replicates, seed, thread_count))


def count_statistic_exceedances(
    statistics: Callable[[DrawMatrix], FloatArray],
    trait: FloatArray,
    draws: DrawFunction,
    *,
    replicates: int,
    seed: int,
    thread_count: int | None = None,
    transform: Callable[[FloatArray], FloatArray] = np.asarray,
) -> ResamplingResult:
    """Like `count_exceedances`, for any function `statistics` from draws to (tests × draws).

    `transform` is applied before taking the maximum. A NaN statistic counts as an exceedance.
    """
    observed = statistics(to_draw_matrix(trait))
    threshold = _subtract_tolerance(observed) - _TIE_TOLERANCE**2

    def count_block(block: DrawMatrix) -> tuple[IntArray, FloatArray]:
        values = statistics(block)
        return np.sum(~(values < threshold), axis=1), np.fmax.reduce(
            transform(values), axis=0, initial=0
        )

    return _merge_blocks(
        transform(observed)[:, 0], map_draws(count_block, draws, replicates, seed, thread_count)
    )


def to_draw_matrix(trait: FloatArray) -> DrawMatrix:
    """Return `trait` as one single-precision column, so that ties with its draws are exact."""
    return trait.astype(np.float32)[:, None]


@jit
def compute_weighted_sums(weights: FloatArray, block: DrawMatrix) -> FloatArray:
    """Return `weights.T @ block` in double precision, without a converted copy of `block`."""
    sums = np.zeros((weights.shape[1], block.shape[1]))
    for sample_index in range(block.shape[0]):
        for row in range(weights.shape[1]):
            weight = weights[sample_index, row]
            if weight != 0:
                for draw in range(block.shape[1]):
                    sums[row, draw] += weight * block[sample_index, draw]
    return sums


def _subtract_tolerance(observed: FloatArray) -> FloatArray:
    return np.asarray(observed * (1 - _TIE_TOLERANCE * np.sign(observed)))


def _merge_blocks(
    observed: FloatArray, blocks: Iterator[tuple[IntArray, FloatArray]]
) -> ResamplingResult:
    counts, maxima = np.zeros(observed.size, dtype=np.int64), []
    for exceedance_count, block_maxima in blocks:
        counts += exceedance_count
        maxima.append(block_maxima)
    return ResamplingResult(observed, counts, np.concatenate(maxima))


@jit
def _count_linear_exceedances(
    starts: IntArray,
    sample_indices: RowIndices,
    values: FloatArray,
    center: FloatArray,
    scale: FloatArray,
    cumulants: FloatArray,
    two_sided: bool,
    cumulative: bool,
    threshold: FloatArray,
    block: DrawMatrix,
) -> tuple[IntArray, FloatArray]:
    width = block.shape[1]
    counts, maxima, sums = (
        np.zeros(threshold.size, dtype=np.int64),
        np.zeros(width),
        np.zeros(width),
    )
    mirror = -1.0 if two_sided else 1.0
    for test in range(threshold.size):
        if not cumulative:
            sums[:] = 0
        for entry in range(starts[test], starts[test + 1]):
            value, sample_index = values[entry], sample_indices[entry]
            for draw in range(width):
                sums[draw] += value * block[sample_index, draw]
        test_center, test_scale, observed = center[test], scale[test], threshold[test]
        exceedance_count = new_maximum_count = 0
        for draw in range(width):
            z = (sums[draw] - test_center) * test_scale
            size = max(z, mirror * z)
            exceedance_count += 1 if size >= observed else 0
            new_maximum_count += 1 if size > maxima[draw] else 0
        counts[test] = exceedance_count
        for draw in range(width if new_maximum_count else 0):
            z = (sums[draw] - test_center) * test_scale
            size = max(z, mirror * z)
            if size > maxima[draw]:
                size = compute_deviance_root(z, cumulants[test, 0], cumulants[test, 1])
                maxima[draw] = max(maxima[draw], size)
    return counts, maxima
