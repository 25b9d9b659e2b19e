"""Row selection in compressed sparse column matrices, which is slow in scipy."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit

Indices = NDArray[np.integer]


def select_rows(matrix: sparse.csc_array, row_indices: IntArray) -> sparse.csc_array:
    """Return the rows with the ascending `row_indices`; `matrix` itself if that is all of them."""
    if row_indices.size == matrix.shape[0]:
        return matrix
    new_indices = np.full(matrix.shape[0], -1, dtype=matrix.indices.dtype)
    new_indices[row_indices] = np.arange(row_indices.size)
    parts = _filter_entries(matrix.data, matrix.indices, matrix.indptr, new_indices)
    return sparse.csc_array(parts, (row_indices.size, matrix.shape[1]))


@jit
def _filter_entries(
    values: FloatArray, rows: Indices, starts: Indices, new_indices: Indices
) -> tuple[FloatArray, Indices, Indices]:
    new_values, new_rows = np.empty_like(values), np.empty_like(rows)
    new_starts, count = np.zeros_like(starts), 0
    for column in range(starts.size - 1):
        for entry in range(starts[column], starts[column + 1]):
            # Writing every entry and advancing conditionally avoids an unpredictable branch.
            new_values[count], new_rows[count] = values[entry], new_indices[rows[entry]]
            count += new_rows[count] >= 0
        new_starts[column + 1] = count
    return new_values[:count], new_rows[:count], new_starts
