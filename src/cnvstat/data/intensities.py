"""The interface through which methods access probe intensities."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cnvstat.array_types import IntArray
from cnvstat.data.cohort import Cohort
from cnvstat.genome.intervals import Intervals


class IntensitySource(Protocol):
    """A probe-by-sample matrix of log2 ratios, which is loaded one chromosome at a time."""

    @property
    def label(self) -> str:
        """The name of the input in messages."""

    @property
    def cohort(self) -> Cohort:
        """The samples and chromosomes, with no calls."""

    @property
    def sites(self) -> Intervals:
        """The probes, in genome order."""

    @property
    def segmented(self) -> bool:
        """Whether the values are binned segment means instead of measurements."""

    def read(
        self, chromosome: int, sample_indices: IntArray, /
    ) -> tuple[IntArray, NDArray[np.floating[Any]]]:
        """Return a chromosome's indices in `sites`, and its values for sorted `sample_indices`."""
