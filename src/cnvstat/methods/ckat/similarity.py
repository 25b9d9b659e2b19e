"""The kernels of the CKAT paper, compiled.

A profile is one sample's calls in a region, in order of position. Each call is stored as its size
relative to the region, negative for a loss.
"""

import numpy as np

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit, jit_inline


@jit
def compute_similarities(
    sizes: FloatArray, starts: IntArray, rows: IntArray, columns: IntArray, rho: float
) -> FloatArray:
    """Equation 2 for two lists of profiles: the largest sum over shifts of the shorter profile."""
    kernel = np.zeros((rows.size, columns.size))
    is_symmetric = np.array_equal(rows, columns)
    for i, a in enumerate(rows):
        for j in range(i + 1 if is_symmetric else columns.size):
            b = columns[j]
            is_a_shorter = starts[a + 1] - starts[a] < starts[b + 1] - starts[b]
            short, long = (a, b) if is_a_shorter else (b, a)
            call_count, largest = starts[short + 1] - starts[short], 0.0
            for first in range(starts[long], starts[long + 1] - call_count + 1):
                # Unsigned indices need no check for wraparound, so the loop is vectorized.
                total, left, right = 0.0, np.uint64(starts[short]), np.uint64(first)
                for k in range(np.uint64(call_count)):
                    total += _compare_calls(sizes[left + k], sizes[right + k], 1 / rho)
                largest = max(largest, total)
            kernel[i, j] = largest
            if is_symmetric:
                kernel[j, i] = largest
    return kernel


@jit_inline
def _compare_calls(a: float, b: float, precision: float) -> float:
    """Equation 1: a Gaussian kernel in size, halved if the types differ."""
    return _compute_decay((abs(a) - abs(b)) ** 2 * precision) * (1.0 if a * b > 0 else 0.5)


@jit_inline
def _compute_decay(t: float) -> float:
    """Return exp(-`t`) for `t` ≥ 0, within 1e-13. Unlike `math.exp`, this can be vectorized."""
    x = (t if t < 40 else 40.0) * (-1 / 64)
    value = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))
    value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * value)))
    for _ in range(6):
        value *= value
    return value
