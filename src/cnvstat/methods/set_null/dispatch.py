"""The testing of each set under the null that applies to it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self, get_args

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.methods.set_null.leading_locus import LocusPositions, add_leading_loci
from cnvstat.methods.tables import get_floats
from cnvstat.options.gene_sets import SetNull


class SetTester(Protocol):
    """One test under one null, fitted to one trait."""

    @property
    def contributions(self) -> FloatArray:
        """Each locus's term in the statistic of a set that contains it."""

    def test_sets(self, members: sparse.csr_array) -> pl.DataFrame:
        """Return a row with `p` and `statistic` for each row of `members`, (sets, loci)."""


@dataclass(frozen=True)
class SetTestRun:
    """The results of one test on all sets, and the testers that can repeat it without a locus."""

    testers: dict[SetNull, SetTester]
    is_competitive: BoolArray
    members: sparse.csr_array
    tests: pl.DataFrame

    @classmethod
    def from_members(
        cls,
        fit_tester: Callable[[SetNull], SetTester],
        members: sparse.csr_array,
        is_competitive: BoolArray,
    ) -> Self:
        """Test each row of `members`, fitting only the nulls that some set requires."""
        testers = {
            null: fit_tester(null)
            for null in get_args(SetNull)
            if np.any(is_competitive == (null == "competitive"))
        }
        return cls(testers, is_competitive, members, _test_sets(testers, members, is_competitive))

    def get_contributions(self, set_index: int) -> FloatArray:
        """Return each locus's term in a set's statistic, signed so that the total is positive."""
        tester = self.testers["competitive" if self.is_competitive[set_index] else "paper"]
        return tester.contributions * (-1 if self.tests["statistic"][set_index] < 0 else 1)

    def retest_sets(self, members: sparse.csr_array, set_indices: IntArray) -> FloatArray:
        """Return the p-values of the sets `set_indices` if they had the given `members`."""
        return get_floats(_test_sets(self.testers, members, self.is_competitive[set_indices]))

    def add_leading_loci(self, table: pl.DataFrame, positions: LocusPositions) -> pl.DataFrame:
        """Add the leading loci to `table`, the result table that was built from `tests`."""
        return add_leading_loci(
            table, self.members, positions, self.get_contributions, self.retest_sets
        )


def _test_sets(
    testers: dict[SetNull, SetTester], members: sparse.csr_array, is_competitive: BoolArray
) -> pl.DataFrame:
    tables = [
        tester.test_sets(members[rows]).with_columns(set_null=pl.lit(null), row=rows)
        for null, tester in testers.items()
        if (rows := np.flatnonzero(is_competitive == (null == "competitive"))).size
    ]
    return pl.concat(tables, how="diagonal_relaxed").sort("row").drop("row")
