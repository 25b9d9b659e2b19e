"""Construction of sparse matrices from lists of entries."""

import numpy as np
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray


def build_incidence_matrix(
    rows: IntArray, columns: IntArray, shape: tuple[int, int]
) -> sparse.csc_array:
    """Return a matrix with 1 at each pair of indices, however often the pair is listed."""
    return build_reduced_matrix(rows, columns, np.ones(rows.size), shape, np.maximum)


def build_reduced_matrix(
    rows: IntArray, columns: IntArray, values: FloatArray, shape: tuple[int, int], reduce: np.ufunc
) -> sparse.csc_array:
    """Return a matrix in which `reduce` combines the values that have the same indices."""
    cells = columns * shape[0] + rows
    if np.any(cells[1:] < cells[:-1]):
        order = np.argsort(cells)
        cells, values = cells[order], values[order]
    first_entries = np.flatnonzero(np.diff(cells, prepend=-1))
    cells = cells[first_entries]
    column_starts = cells.searchsorted(np.arange(shape[1] + 1) * shape[0]).astype(np.int32)
    data = reduce.reduceat(values, first_entries)
    return sparse.csc_array((data, (cells % shape[0]).astype(np.int32), column_starts), shape)
