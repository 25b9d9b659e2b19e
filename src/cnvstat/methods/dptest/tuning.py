"""Selection of λ and α, from the noise level or by the paper's cross-validation."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from cnvstat.methods.dptest.solver import (
    Jumps,
    Matrix,
    Penalty,
    compute_fitted_values,
    solve_fused_lasso,
)
from cnvstat.options.dptest import Tunable
from cnvstat.parallel import parallel_map

# One function per chromosome, which returns its log2 ratios with shape (probes, samples).
ChromosomeReaders = Sequence[Callable[[], Matrix]]

_NOISE_MULTIPLE = 8
_ALPHAS = (0.2, 0.3, 0.4, 0.5)
_FOLD_COUNT = 5
_MIN_PENALTY = 0.001


def choose_penalty(
    readers: ChromosomeReaders,
    y: Matrix,
    sigma: float,
    size: Tunable | None,
    alpha: Tunable,
    threads: int | None = None,
) -> Penalty:
    """Return λ (`size`) and α, cross-validating each one that is "cv".

    If `size` is None, λ = 8σ/√n, where σ/√n is the standard deviation of the score.
    """
    size = _NOISE_MULTIPLE * sigma / math.sqrt(y.size) if size is None else size
    if size != "cv" and alpha != "cv":
        return Penalty(size, alpha)
    max_group_penalty = (
        max(_compute_max_group_penalty(read()) for read in readers) if size == "cv" else 0
    )
    errors: dict[Penalty, float] = {}
    for candidate_alpha in _ALPHAS if alpha == "cv" else [alpha]:
        halving_count = int(math.log2(max(max_group_penalty / candidate_alpha / _MIN_PENALTY, 1)))
        sizes = (
            [max_group_penalty / candidate_alpha / 2**k for k in range(halving_count + 1)]
            if size == "cv"
            else [size]
        )
        errors |= _iter_validation_errors(
            readers, y, [Penalty(s, candidate_alpha) for s in sizes], 1e-3 * sigma, threads
        )
    return min(errors, key=errors.__getitem__)


def _compute_max_group_penalty(values: Matrix) -> float:
    """Return the largest λα at which the fit has a non-zero jump."""
    gradients = np.cumsum(values - values.mean(axis=0), axis=0)
    return math.sqrt(np.einsum("ji,ji->j", gradients, gradients).max() / values.shape[1])


def _iter_validation_errors(
    readers: ChromosomeReaders,
    y: Matrix,
    grid: list[Penalty],
    tolerance: float,
    threads: int | None,
) -> Iterator[tuple[Penalty, float]]:
    """Yield each penalty of a decreasing `grid` and its error, until two consecutive increases."""
    warm_starts: dict[tuple[int, int], Jumps] = {}

    def compute_fold_error(chromosome: int, values: Matrix, penalty: Penalty, fold: int) -> float:
        # Each sample has its own coefficients, so the folds partition probes, not samples.
        held_out = np.arange(1 + fold, len(values) - 1, _FOLD_COUNT)
        training_values, key = np.delete(values, held_out, axis=0), (chromosome, fold)
        warm_starts[key] = solve_fused_lasso(
            training_values, y, penalty, tolerance, warm_starts.get(key)
        )
        fit, next_indices = (
            compute_fitted_values(training_values, y, penalty, warm_starts[key]),
            held_out - np.arange(held_out.size),
        )
        return float(
            np.sum(
                (values[held_out] - (fit[next_indices - 1] + fit[next_indices]) / 2) ** 2,
                dtype=float,
            )
        )

    errors: list[float] = []
    for penalty in grid:
        errors.append(0)
        for k, read in enumerate(readers):
            fold_errors = parallel_map(
                partial(compute_fold_error, k, read(), penalty),
                range(_FOLD_COUNT),
                threads,
                "Tuning",
            )
            errors[-1] += sum(fold_errors)
        yield penalty, errors[-1]
        if len(errors) > 2 and errors[-3] < errors[-2] < errors[-1]:
            return
