"""Fisher's exact test of many 2 × 2 tables."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit
from cnvstat.stats.mixture import MIN_P_VALUE


def compute_fisher_p(
    both: ArrayLike,
    first: ArrayLike,
    second: ArrayLike,
    total: ArrayLike,
    *,
    alternative: Literal["two-sided", "greater", "doubled"] = "two-sided",
) -> FloatArray:
    """Test the independence of two properties. The four counts are broadcast together.

    Args:
        both: Number of items with both properties.
        first: Number of items with the first property.
        second: Number of items with the second property.
        total: Number of items.
        alternative: "two-sided" sums the tables that are no more probable than the observed one,
            "greater" is the upper tail of `both`, and "doubled" is twice the smaller tail.
    """
    counts = np.stack(np.broadcast_arrays(both, first, second, total), axis=-1).astype(np.int64)
    tails = _sum_tails(counts.reshape(-1, 4))
    lower, upper, two_sided = tails.T
    p = {"two-sided": two_sided, "greater": upper, "doubled": 2 * np.minimum(lower, upper)}
    return np.asarray(p[alternative].clip(MIN_P_VALUE, 1)).reshape(counts.shape[:-1])


@jit
def _sum_tails(tables: IntArray) -> FloatArray:
    """Return the lower, upper and two-sided tail of each row (both, first, second, total).

    Probabilities are computed relative to the mode's, by recurrence outward until negligible.
    """
    tails = np.empty((len(tables), 3))
    for row in range(len(tables)):
        both, first, second = tables[row, 0], tables[row, 1], tables[row, 2]
        offset = tables[row, 3] - first - second
        mode = (first + 1) * (second + 1) // (tables[row, 3] + 2)
        observed = math.exp(
            _sum_log_factorials(mode, first, second, offset)
            - _sum_log_factorials(both, first, second, offset)
        )
        lower = upper = two_sided = mass = 0.0
        for direction in (1, -1):
            k, probability = mode, 1.0
            while probability > max(1e-18 * observed, 1e-320):
                if direction > 0 or k != mode:
                    mass += probability
                    lower += probability if k <= both else 0.0
                    upper += probability if k >= both else 0.0
                    two_sided += probability if probability <= observed * (1 + 1e-7) else 0.0
                if direction > 0:
                    probability *= (first - k) * (second - k) / ((k + 1) * (offset + k + 1))
                else:
                    probability *= k * (offset + k) / ((first - k + 1) * (second - k + 1))
                k += direction
        tails[row, 0], tails[row, 1], tails[row, 2] = lower / mass, upper / mass, two_sided / mass
    return tails


@jit
def _sum_log_factorials(both: int, first: int, second: int, offset: int) -> float:
    """Return Σ log(n!) over the four cells. The cell with neither property is `offset` + `both`."""
    diagonal = math.lgamma(both + 1) + math.lgamma(offset + both + 1)
    return diagonal + math.lgamma(first - both + 1) + math.lgamma(second - both + 1)
