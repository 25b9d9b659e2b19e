"""The compiled loops over `SampleSets`, whose methods document them."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.set_arrays import Bitmaps, SampleIndices, SetArrays
from cnvstat.jit import jit

_ONE, _WORD_SHIFT, _BIT_MASK = np.uint64(1), np.uint64(6), np.uint64(63)


@jit
def unpack_bitmap(bitmap: Bitmaps, output: SampleIndices) -> int:
    """Write the indices of the set bits to `output`, ascending, and return their number."""
    count = np.uint64(0)
    for index in range(bitmap.size):
        word, first = bitmap[index], np.uint64(index) << _WORD_SHIFT
        while word:
            output[count] = first + trailing_zeros(word)
            word &= word - _ONE
            count += _ONE
    return np.int64(count)  # type: ignore[return-value]


@jit
def set_bits(bitmap: Bitmaps, samples: SampleIndices, count: int) -> None:
    for k in range(count):
        sample = samples[k]
        bitmap[sample >> _WORD_SHIFT] |= _ONE << (sample & _BIT_MASK)


@jit
def write_members(sets: SetArrays, member: int, output: SampleIndices) -> int:
    """Write the samples of a member code to `output`, and return their number."""
    if member >= 0:
        output[0] = member
        return 1
    offset, size = sets.offsets[~member], sets.sizes[~member]
    if offset < 0:
        return unpack_bitmap(sets.bitmaps[~offset], output)
    for k in range(size):
        output[k] = sets.indices[offset + k]
    return size  # type: ignore[no-any-return]


@jit
def list_members(sets: SetArrays, members: IntArray, output: SampleIndices) -> None:
    count = 0
    for member in members:
        count += write_members(sets, member, output[count:])


@jit
def map_samples(sets: SetArrays, new_indices: NDArray[np.int32], result: SetArrays) -> None:
    samples = np.empty(sets.sample_count, np.uint32)
    for index, offset in enumerate(result.offsets):
        count = 0
        for k in range(write_members(sets, ~index, samples)):
            new_index = new_indices[samples[k]]
            samples[np.uint64(count)] = new_index
            count += new_index >= 0
        result.sizes[index] = count
        if offset < 0:
            set_bits(result.bitmaps[~offset], samples, count)
        else:
            for k in range(count):
                result.indices[offset + k] = samples[k]


@jit
def sum_by_sample(sets: SetArrays, members: IntArray, values: FloatArray) -> FloatArray:
    sums, samples = np.zeros(sets.sample_count), np.empty(sets.sample_count, np.uint32)
    for index, member in enumerate(members):
        value = values[index]
        for k in range(write_members(sets, member, samples)):
            sums[samples[k]] += value
    return sums


@jit
def sweep_ranges(
    sets: SetArrays, members: IntArray, starts: NDArray[np.int32], stops: NDArray[np.int32]
) -> tuple[IntArray, IntArray]:
    last_stops = np.zeros(sets.sample_count, np.int32)
    samples = np.empty(sets.sample_count, np.uint32)
    overlap_counts = np.zeros(members.size, np.int64)
    changes = np.zeros(stops.max() + 1 if stops.size else 1, np.int64)
    for index, member in enumerate(members):
        start, stop, overlap_count = starts[index], stops[index], 0
        size = write_members(sets, member, samples)
        for k in range(size):
            last_stop = last_stops[samples[k]]
            if last_stop > start:
                # The sample is already counted up to `last_stop`.
                changes[min(last_stop, stop)] += 1
                overlap_count += 1
            last_stops[samples[k]] = max(last_stop, stop)
        overlap_counts[index] = overlap_count
        changes[start] += size - overlap_count
        changes[stop] -= size
    return overlap_counts, np.cumsum(changes)[:-1]
