"""The storage of sets of samples, which `SampleSets` and its compiled loops have in common."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cnvstat.array_types import IntArray

SampleIndices = NDArray[np.uint32]
Bitmaps = NDArray[np.uint64]
WORD_BITS = 64


class SetArrays(NamedTuple):
    """Sets of sample indices. A small set is a list, and a large one is a bitmap.

    Attributes:
        sizes: The number of samples in each set.
        offsets: The start of each set's list in `indices`; if negative, `~` its row in `bitmaps`.
        bitmaps: One bit per sample, from the least significant, with shape (sets, words).
    """

    sample_count: int
    sizes: IntArray
    offsets: IntArray
    indices: SampleIndices
    bitmaps: Bitmaps


def count_words(sample_count: int) -> int:
    """Return the number of words in a bitmap of `sample_count` samples."""
    return -(-sample_count // WORD_BITS)
