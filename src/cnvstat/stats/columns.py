"""Compiled passes over the columns of a sparse matrix, and their division into batches."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit
from cnvstat.parallel import parallel_map

RowIndices = NDArray[np.uint32]

# The fixed cost of processing one column, in units of one nonzero entry.
_COLUMN_COST = 200
_BATCH_ENTRY_COUNT = 200_000
_CACHED_VALUE_COUNT, _MIN_PART_SIZE = 2**15, 32


class SparseColumns(NamedTuple):
    """The arrays of a CSC matrix, with the one set of types for which the loops are compiled."""

    starts: IntArray
    rows: RowIndices
    values: FloatArray

    @staticmethod
    def from_matrix(matrix: sparse.csc_array) -> "SparseColumns":
        rows = np.ascontiguousarray(matrix.indices, dtype=np.int32).view(np.uint32)
        values = np.ascontiguousarray(matrix.data, dtype=np.float64)
        return SparseColumns(matrix.indptr.astype(np.int64), rows, values)


def split_column_batches(starts: IntArray, entry_count: int = 20_000) -> Iterator[slice]:
    """Split the columns with index pointer `starts` into slices of about `entry_count` entries."""
    cost = starts + _COLUMN_COST * np.arange(starts.size)
    boundaries = np.flatnonzero(np.diff(cost[:-1] // entry_count, prepend=-1)).tolist()
    return map(slice, boundaries, [*boundaries[1:], starts.size - 1])


def map_columns(
    function: Callable[[IntArray], FloatArray],
    columns: SparseColumns,
    column_indices: IntArray,
    thread_count: int | None,
    label: str,
) -> FloatArray:
    """Apply `function` to batches of `column_indices` in parallel, and stack the resulting rows."""
    sizes = columns.starts[column_indices + 1] - columns.starts[column_indices]
    slices = split_column_batches(np.append(0, np.cumsum(sizes)), _BATCH_ENTRY_COUNT)
    batches = [column_indices[batch] for batch in slices] or [column_indices]
    return np.concatenate(list(parallel_map(function, batches, thread_count, label)))


@jit
def multiply_columns(columns: SparseColumns, vector: FloatArray) -> FloatArray:
    """Return G'`vector`."""
    starts, rows, values = columns
    sums = np.empty(starts.size - 1)
    for column in range(sums.size):
        total = 0.0
        for entry in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
            total += values[entry] * vector[rows[entry]]
        sums[column] = total
    return sums


@jit
def project_columns(
    columns: SparseColumns, weight: FloatArray, basis: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return G'WX and the diagonal of G'WG, where W = diag(`weight`) and X = `basis`."""
    starts, rows, values = columns
    projection = np.zeros((starts.size - 1, basis.shape[1]))
    square_sums = np.zeros(starts.size - 1)
    # Large columns are summed in parts, so that they share the rows of X that are in the cache.
    part_count = max(basis.size // _CACHED_VALUE_COUNT, 1)
    is_large = starts[1:] - starts[:-1] >= _MIN_PART_SIZE * part_count
    small, large = np.flatnonzero(~is_large), np.flatnonzero(is_large)
    for task in range(small.size + large.size * part_count):
        if task < small.size:
            column = small[task]
            entry, stop = starts[column], starts[column + 1]
        else:
            part, index = divmod(task - small.size, large.size)
            column = large[index]
            size = starts[column + 1] - starts[column]
            entry = starts[column] + size * part // part_count
            stop = starts[column] + size * (part + 1) // part_count
        total, sums = 0.0, projection[column]
        # Four rows per step let the processor overlap their random memory reads.
        while entry + 4 <= stop:
            i0, i1, i2, i3 = rows[entry], rows[entry + 1], rows[entry + 2], rows[entry + 3]
            g0, g1, g2, g3 = values[entry], values[entry + 1], values[entry + 2], values[entry + 3]
            a0, a1, a2, a3 = g0 * weight[i0], g1 * weight[i1], g2 * weight[i2], g3 * weight[i3]
            total += a0 * g0 + a1 * g1 + a2 * g2 + a3 * g3
            for j in range(sums.size):
                sums[j] += (
                    a0 * basis[i0, j] + a1 * basis[i1, j] + a2 * basis[i2, j] + a3 * basis[i3, j]
                )
            entry += 4
        for k in range(entry, stop):
            term = values[k] * weight[rows[k]]
            total += term * values[k]
            for j in range(sums.size):
                sums[j] += term * basis[rows[k], j]
        square_sums[column] += total
    return projection, square_sums


@jit
def is_constant(values: FloatArray) -> bool:
    difference_count = 0
    for k in range(values.size):
        difference_count += values[k] != values[0]
    return difference_count == 0
