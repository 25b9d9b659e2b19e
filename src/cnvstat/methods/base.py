"""The interface between association tests and the runner."""

from collections.abc import Sequence
from typing import ClassVar, Protocol, TypeVar, runtime_checkable

import polars as pl

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort

Features = TypeVar("Features")
Tables = dict[str, pl.DataFrame]


class AssociationTest(Protocol[Features]):
    """A frozen dataclass of a test's options and annotations. Its fields key the checkpoints.

    Attributes:
        handles_no_calls: Whether the test is given the sites with many missing genotypes too.
    """

    handles_no_calls: ClassVar[bool] = False

    def build_features(self, cohort: Cohort) -> Features:
        """Compute what does not depend on a trait. The runner calls this once for all traits."""

    def test_trait(
        self, features: Features, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        """Return one trait's tables by name. `features` were built from `data.source`."""

    def build_sample_tables(self, features: Features, data: AnalysisData) -> Tables:
        """Return the tables of --write-carriers that do not depend on the test's results."""
        return {}


@runtime_checkable
class BlockedTest(AssociationTest[Features], Protocol[Features]):
    """A test whose blocks of the genome can run on different workers."""

    handles_no_calls: ClassVar[bool] = True

    def count_blocks(self, features: Features) -> int: ...

    def test_block(
        self, features: Features, index: int, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        """Return the intermediate tables of one block."""

    def combine_blocks(
        self,
        features: Features,
        blocks: Sequence[Tables],
        data: AnalysisData,
        thread_count: int | None,
    ) -> Tables:
        """Return one trait's tables, from those of all its blocks."""

    def test_trait(
        self, features: Features, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        indices = range(self.count_blocks(features))
        blocks = [self.test_block(features, index, data, thread_count) for index in indices]
        return self.combine_blocks(features, blocks, data, thread_count)
