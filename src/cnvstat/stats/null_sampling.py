"""Null draws of a trait, as matrices with one row per sample and one column per draw."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit

DrawMatrix = NDArray[np.float32]
DrawFunction = Callable[[np.random.Generator, int], DrawMatrix]


def make_permutation_sampler(values: FloatArray, strata: IntArray | None = None) -> DrawFunction:
    """Return a function that draws uniform permutations of `values` within `strata`."""
    strata = np.zeros(values.size, dtype=np.int64) if strata is None else strata
    # Only the values that differ from the mode need a random index.
    levels, counts = np.unique(values, return_counts=True)
    mode = levels[counts.argmax()]
    order = np.lexsort((values == mode, strata))
    _, stratum_starts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    slots = np.flatnonzero(values[order] != mode)
    stops = np.repeat(stratum_starts + sizes, sizes)[slots]
    scattered_values = values[order][slots].astype(np.float32)

    def draw_permutations(rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        draws = np.full((values.size, draw_count), mode, dtype=np.float32)
        _scatter_values(order.astype(np.uint32), slots, stops, scattered_values, draws, rng)
        return draws

    return draw_permutations


@jit
def _scatter_values(
    sample_indices: NDArray[np.uint32],
    slots: IntArray,
    stops: IntArray,
    values: DrawMatrix,
    draws: DrawMatrix,
    rng: np.random.Generator,
) -> None:
    """Run a partial Fisher-Yates shuffle per column, starting from the previous permutation."""
    for column in range(draws.shape[1]):
        uniform = rng.random(slots.size)
        for k, slot in enumerate(slots):
            swap_index = slot + int(uniform[k] * (stops[k] - slot))
            sample_indices[slot], sample_indices[swap_index] = (
                sample_indices[swap_index],
                sample_indices[slot],
            )
        # A separate loop lets the processor overlap these random memory writes.
        for k, slot in enumerate(slots):
            draws[sample_indices[slot], column] = values[k]
