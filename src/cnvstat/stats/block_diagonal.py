"""Compiled operations on a block-diagonal matrix whose blocks need not be contiguous.

Each row of `blocks` stores an entry for every member of its block, in ascending order.
"""

import math

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit
from cnvstat.stats.columns import SparseColumns
from cnvstat.stats.null_sampling import DrawMatrix

# LAPACK is faster for larger blocks.
MAX_COMPILED_SIZE = 64


@jit
def invert_small_blocks(
    blocks: SparseColumns, weight: FloatArray, ratio: float
) -> tuple[FloatArray, FloatArray]:
    """Invert V = diag(1 / `weight`) + `ratio` `blocks`, in the blocks up to `MAX_COMPILED_SIZE`.

    Returns:
        The entries of an upper triangular R with R diag(`weight`) R' = V⁻¹, and those of V⁻¹.
    """
    starts, members, values = blocks
    root, inverse = np.zeros(values.size), np.empty(values.size)
    lower, upper = np.empty((2, MAX_COMPILED_SIZE, MAX_COMPILED_SIZE))
    scale, offsets = np.empty(MAX_COMPILED_SIZE), np.empty(MAX_COMPILED_SIZE, np.int64)
    for row in range(weight.size):
        first, size = starts[row], starts[row + 1] - starts[row]
        if size == 1:
            shrinkage = 1 / (1 + ratio * weight[row] * values[first])
            root[first], inverse[first] = math.sqrt(shrinkage), weight[row] * shrinkage
        elif members[first] == row and size <= MAX_COMPILED_SIZE:
            for i in range(size):
                offsets[i] = starts[members[first + i]]
                scale[i] = math.sqrt(weight[members[first + i]])
                for j in range(i + 1):
                    total = (i == j) + ratio * scale[i] * scale[j] * values[offsets[i] + j]
                    for k in range(j):
                        total -= lower[i, k] * lower[j, k]
                    lower[i, j] = math.sqrt(total) if i == j else total / lower[j, j]
            # `upper` becomes diag(scale) times the inverse of the transposed Cholesky factor.
            for i in range(size):
                for j in range(i, size):
                    total = scale[i] if i == j else 0.0
                    for k in range(i, j):
                        total -= lower[j, k] * upper[i, k]
                    upper[i, j] = total / lower[j, j]
                    root[offsets[i] + j] = upper[i, j] / scale[j] if scale[j] > 0 else 0.0
                for j in range(i + 1):
                    total = 0.0
                    for k in range(i, size):
                        total += upper[i, k] * upper[j, k]
                    inverse[offsets[i] + j] = inverse[offsets[j] + i] = total
    return root, inverse


@jit
def compute_quadratic_forms(blocks: SparseColumns, columns: SparseColumns) -> FloatArray:
    """Return g' `blocks` g for each of `columns`, in time proportional to the carriers' blocks."""
    starts, rows, values = columns
    forms, dense = np.zeros(starts.size - 1), np.zeros(blocks.starts.size - 1)
    for column in range(forms.size):
        for entry in range(starts[column], starts[column + 1]):
            dense[rows[entry]] += values[entry]
        for entry in range(starts[column], starts[column + 1]):
            total = 0.0
            for k in range(blocks.starts[rows[entry]], blocks.starts[rows[entry] + 1]):
                total += blocks.values[k] * dense[blocks.rows[k]]
            forms[column] += values[entry] * total
        for entry in range(starts[column], starts[column + 1]):
            dense[rows[entry]] = 0
    return forms


@jit
def multiply_blocks_in_place(upper_blocks: SparseColumns, draws: DrawMatrix) -> None:
    """Replace `draws` by its product with the upper triangular `upper_blocks`."""
    starts, members, values = upper_blocks
    for row in range(draws.shape[0]):
        for entry in range(starts[row], starts[row + 1]):
            other, value = members[entry], np.float32(values[entry])
            if other == row:
                for draw in range(draws.shape[1]):
                    draws[row, draw] *= value
            elif other > row:
                for draw in range(draws.shape[1]):
                    draws[row, draw] += value * draws[other, draw]
