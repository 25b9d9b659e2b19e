"""The compiled loops that build the columns of a `GenotypeColumns`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.sample_set_loops import set_bits, unpack_bitmap, write_members
from cnvstat.data.set_arrays import Bitmaps, SampleIndices, SetArrays
from cnvstat.jit import jit

# Sorting a list is faster than scanning a bitmap that has this many times more words.
_WORDS_PER_SORTED_ENTRY = 16
# The rows of `_Workspace.layers`. Losses have their own only in a column that has gains too.
_VALUES, _LOSSES, _IMPUTED = range(3)


class ColumnTerms(NamedTuple):
    """Columns as lists of terms. A term gives one value to the samples of one member code.

    A sample's value is its largest positive term plus its most negative one or, if `is_summed`, the
    sum of its terms. If that is 0, it is the sum of its imputed terms, up to `imputed_limits`.

    Attributes:
        starts: The first term of each column. A column's imputed terms are its last.
        is_imputed: Whether each term is imputed. Its member code then refers to the no-call sets.
    """

    starts: IntArray
    members: IntArray
    values: FloatArray
    is_imputed: BoolArray
    is_summed: BoolArray
    imputed_limits: FloatArray


class _Workspace(NamedTuple):
    """Arrays with an element or a bit per sample. All but `samples` are 0 between columns."""

    samples: SampleIndices
    bitmap: Bitmaps
    layers: FloatArray


@jit
def build_columns(
    terms: ColumnTerms,
    sets: SetArrays,
    no_call_sets: SetArrays,
    rows: SampleIndices,
    values: FloatArray,
) -> NDArray[np.int32]:
    """Write the entries of a CSC matrix to `rows` and `values`, and return its index pointer."""
    workspace, starts = _make_workspace(sets), np.zeros(terms.starts.size, np.int32)
    for column in range(starts.size - 1):
        start = starts[column]
        starts[column + 1] = start + _build_column(
            terms, column, sets, no_call_sets, workspace, rows[start:], values[start:]
        )
    return starts


@jit
def summarize_columns(
    terms: ColumnTerms, sets: SetArrays, no_call_sets: SetArrays, probes: FloatArray
) -> FloatArray:
    """Return each column's entry count, first value, and products with the two columns `probes`."""
    workspace, summaries = _make_workspace(sets), np.zeros((terms.starts.size - 1, 4))
    rows, values = np.empty(sets.sample_count, np.uint32), np.empty(sets.sample_count)
    for column, summary in enumerate(summaries):
        size = _build_column(terms, column, sets, no_call_sets, workspace, rows, values)
        first = second = 0.0
        for k in range(size):
            first += values[k] * probes[rows[k], 0]
            second += values[k] * probes[rows[k], 1]
        if size:
            summary[0], summary[1], summary[2], summary[3] = size, values[0], first, second
    return summaries


@jit
def _make_workspace(sets: SetArrays) -> _Workspace:
    count, bitmap = sets.sample_count, np.zeros(sets.bitmaps.shape[1], np.uint64)
    samples = np.empty(count, np.uint32)
    return _Workspace(samples, bitmap, np.zeros((3, count)))


@jit
def _build_column(
    terms: ColumnTerms,
    column: int,
    sets: SetArrays,
    no_call_sets: SetArrays,
    workspace: _Workspace,
    rows: SampleIndices,
    output: FloatArray,
) -> int:
    """Write the nonzero entries of `column` in ascending order, and return their number."""
    samples, bitmap, layers = workspace
    starts, members, values, is_imputed, is_summed, limits = terms
    loss_layer, has_layers, count, uses_bitmap = _VALUES, is_summed[column], 0, False
    is_constant = not is_summed[column]
    for term in range(starts[column], starts[column + 1]):
        is_constant &= values[term] == values[starts[column]] and not is_imputed[term]
        if values[term] > 0 and not is_imputed[term]:
            loss_layer = _LOSSES
    for term in range(starts[column], starts[column + 1]):
        value, member, size, bitmap_row = values[term], members[term], 1, -1
        if member >= 0:
            samples[0] = member
        elif is_imputed[term]:
            size = write_members(no_call_sets, member, samples)
        else:
            bitmap_row = ~sets.offsets[~member]
            size = 0 if is_constant and bitmap_row >= 0 else write_members(sets, member, samples)
        if is_constant:
            pass
        elif is_imputed[term] or is_summed[column]:
            layer, has_layers = _IMPUTED if is_imputed[term] else _VALUES, True
            for k in range(size):
                layers[layer, samples[k]] += value
        elif value > 0:
            for k in range(size):
                layers[_VALUES, samples[k]] = max(layers[_VALUES, samples[k]], value)
        else:
            has_layers |= loss_layer == _LOSSES
            for k in range(size):
                layers[loss_layer, samples[k]] = min(layers[loss_layer, samples[k]], value)
        if (
            not uses_bitmap
            and bitmap_row < 0
            and (count + size) * _WORDS_PER_SORTED_ENTRY < bitmap.size
        ):
            for k in range(size):
                count = _insert_sorted(rows, count, samples[k])
            continue
        if not uses_bitmap:
            set_bits(bitmap, rows, count)
            uses_bitmap = True
        if bitmap_row >= 0:
            for k in range(bitmap.size):
                bitmap[k] |= sets.bitmaps[bitmap_row, k]
        else:
            set_bits(bitmap, samples, size)
    if uses_bitmap:
        count = unpack_bitmap(bitmap, rows)
        bitmap[:] = 0
    if is_constant:
        for k in range(count):
            output[k] = values[starts[column]]
        return count
    if has_layers:
        return _combine_layers(layers, limits[column], count, rows, output)
    for k in range(count):
        output[k] = layers[_VALUES, rows[k]]
        layers[_VALUES, rows[k]] = 0.0
    return count


@jit
def _combine_layers(
    layers: FloatArray, limit: float, count: int, rows: SampleIndices, output: FloatArray
) -> int:
    """Write the nonzero values among `rows[:count]`, clear `layers`, and return the new count."""
    nonzero_count = 0
    for k in range(count):
        row = rows[k]
        value = layers[_VALUES, row] + layers[_LOSSES, row]
        value += (value == 0) * min(layers[_IMPUTED, row], limit)
        layers[_VALUES, row] = layers[_LOSSES, row] = layers[_IMPUTED, row] = 0.0
        rows[np.uint64(nonzero_count)], output[np.uint64(nonzero_count)] = row, value
        nonzero_count += value != 0
    return nonzero_count


@jit
def _insert_sorted(rows: SampleIndices, count: int, row: int) -> int:
    """Insert `row` into the ascending `rows[:count]` unless it is there. Return the new count."""
    index = count
    while index and rows[index - 1] > row:
        index -= 1
    if index and rows[index - 1] == row:
        return count
    for k in range(count, index, -1):
        rows[k] = rows[k - 1]
    rows[index] = row
    return count + 1
