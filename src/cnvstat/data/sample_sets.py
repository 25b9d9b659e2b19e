"""Compact sets of samples, such as the carriers of one genotype at one site.

A *member code* identifies the samples of a row of calls: a code of 0 or more is one sample's index,
and a negative code is the set with index `~code`. The compiled loops are imported on first use, so
that reading a plain table of calls does not load numba.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.set_arrays import WORD_BITS, Bitmaps, SetArrays, count_words


class SampleSets(SetArrays):
    """Sets of samples, and the operations on member codes that refer to them."""

    __slots__ = ()

    @staticmethod
    def from_lists(
        sample_count: int, sizes: IntArray, indices: NDArray[np.integer]
    ) -> "SampleSets":
        """Return the sets whose distinct samples are consecutive in `indices`, all as lists."""
        sizes = sizes.astype(np.int64)
        bitmaps = np.empty((0, count_words(sample_count)), np.uint64)
        offsets = np.cumsum(sizes) - sizes
        return SampleSets(sample_count, sizes, offsets, indices.astype(np.uint32), bitmaps)

    @staticmethod
    def from_bitmaps(sample_count: int, sizes: IntArray, bitmaps: Bitmaps) -> "SampleSets":
        offsets = ~np.arange(len(bitmaps))
        return SampleSets(sample_count, sizes, offsets, np.empty(0, np.uint32), bitmaps)

    @staticmethod
    def make_empty(sample_count: int) -> "SampleSets":
        return SampleSets.from_lists(sample_count, *np.empty((2, 0), np.int64))

    @staticmethod
    def concat_sets(parts: Sequence["SampleSets"]) -> "SampleSets":
        """Concatenate one or more collections that have the same `sample_count`."""
        if len(parts) == 1:
            return parts[0]
        offsets, index_count, bitmap_count = [], 0, 0
        for part in parts:
            offsets.append(part.offsets + np.where(part.offsets < 0, -bitmap_count, index_count))
            index_count += part.indices.size
            bitmap_count += len(part.bitmaps)
        return SampleSets(
            parts[0].sample_count,
            np.concatenate([part.sizes for part in parts]),
            np.concatenate(offsets),
            np.concatenate([part.indices for part in parts]),
            np.concatenate([part.bitmaps for part in parts]),
        )

    def select_sets(self, indices: IntArray) -> "SampleSets":
        """Return the sets with `indices`, without copying their samples."""
        return self._replace(sizes=self.sizes[indices], offsets=self.offsets[indices])

    def map_samples(self, new_indices: IntArray, sample_count: int) -> "SampleSets":
        """Renumber the samples, omit those whose new index is negative, and compact each set."""
        if not self.sizes.size:
            return SampleSets.make_empty(sample_count)
        from cnvstat.data.sample_set_loops import map_samples

        word_count = count_words(sample_count)
        # A bitmap takes as many bytes as a list of twice as many samples as it has words.
        is_bitmap = self.sizes > 2 * word_count
        list_sizes = self.sizes * ~is_bitmap
        result = SampleSets(
            sample_count,
            np.empty_like(self.sizes),
            np.where(
                is_bitmap, -np.cumsum(is_bitmap, dtype=np.int64), np.cumsum(list_sizes) - list_sizes
            ),
            np.zeros(list_sizes.sum(), np.uint32),
            np.zeros((is_bitmap.sum(), word_count), np.uint64),
        )
        map_samples(self, new_indices.astype(np.int32), result)
        return result

    def count_members(self, members: IntArray) -> IntArray:
        """Return the number of samples of each member code."""
        counts, is_set = np.ones(members.size, np.int64), members < 0
        counts[is_set] = self.sizes[~members[is_set]]
        return counts

    def get_first_members(self, members: IntArray) -> IntArray:
        """Return one sample of each member code, none of whose sets may be empty."""
        samples, rows = np.array(members), np.flatnonzero(members < 0)
        offsets = self.offsets[~members[rows]]
        samples[rows[offsets >= 0]] = self.indices[offsets[offsets >= 0]]
        if (bitmap_rows := ~offsets[offsets < 0]).size:
            word_indices = (self.bitmaps != 0).argmax(axis=1)[bitmap_rows]
            words = self.bitmaps[bitmap_rows, word_indices]
            lowest_bits = np.log2(words & (~words + np.uint64(1))).round().astype(np.int64)
            samples[rows[offsets < 0]] = WORD_BITS * word_indices + lowest_bits
        return samples

    def list_members(self, members: IntArray) -> tuple[IntArray, IntArray]:
        """Return an index in `members` and a sample index for each sample of each member code."""
        if members.min(initial=0) >= 0:
            return np.arange(members.size), members
        from cnvstat.data.sample_set_loops import list_members

        counts = self.count_members(members)
        samples = np.empty(counts.sum(), np.uint32)
        list_members(self, np.array(members), samples)
        return np.repeat(np.arange(members.size), counts), samples.astype(np.int64)

    def sum_by_sample(self, members: IntArray, values: FloatArray) -> FloatArray:
        """Return each sample's sum of the `values` of the member codes that include it."""
        if members.min(initial=0) >= 0:
            return np.bincount(members, values, self.sample_count).astype(float)
        from cnvstat.data.sample_set_loops import sum_by_sample

        return sum_by_sample(self, np.array(members), np.array(values, dtype=float))

    def sweep_ranges(
        self, members: IntArray, starts: IntArray, stops: IntArray
    ) -> tuple[IntArray, IntArray]:
        """Give each member code a half-open range of small integers, with ascending `starts`.

        Returns:
            For each range, the number of its samples that have an earlier range that overlaps it;
            and for each integer, the number of distinct samples that have a range over it.
        """
        from cnvstat.data.sample_set_loops import sweep_ranges

        return sweep_ranges(
            self, np.array(members), starts.astype(np.int32), stops.astype(np.int32)
        )
