"""The sites at which some samples have no genotype."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotype_columns import GenotypeColumns
from cnvstat.data.loci import Loci
from cnvstat.data.sample_sets import SampleSets
from cnvstat.genome.intervals import INTERVAL_COLUMNS


@dataclass(frozen=True)
class NoCallSites:
    """The distinct positions of a cohort's no-calls.

    Attributes:
        matrix: Indicator matrix of the no-calls, with shape (samples, sites).
        call_sites: The index of the site whose exact position each call has, or -1.
    """

    matrix: sparse.csc_array
    call_sites: IntArray

    @classmethod
    def from_cohort(cls, cohort: Cohort) -> Self:
        rows = cohort.no_call_rows
        sites = rows.select(INTERVAL_COLUMNS).unique(maintain_order=True)
        sites = sites.with_columns(site=pl.int_range(pl.len()))

        def find_sites(table: pl.DataFrame) -> IntArray:
            positions = table.select(INTERVAL_COLUMNS)
            joined = positions.join(sites, on=INTERVAL_COLUMNS, how="left", maintain_order="left")
            return joined["site"].fill_null(-1).to_numpy()

        terms = rows["person"].to_numpy(), find_sites(rows), np.ones(len(rows))
        columns = GenotypeColumns.from_terms(cohort.sets, *terms, len(sites))
        return cls(columns.build_matrix(), find_sites(cohort.calls))

    def __len__(self) -> int:
        return int(self.matrix.shape[1])

    @cached_property
    def sets(self) -> SampleSets:
        """The samples without a genotype at each site."""
        matrix = self.matrix
        return SampleSets.from_lists(matrix.shape[0], np.diff(matrix.indptr), matrix.indices)

    def sum_by_locus(self, loci: Loci, call_values: FloatArray) -> sparse.csc_array:
        """Sum `call_values` over the calls at each site (row) that hit each locus (column)."""
        sites, values = self.call_sites[loci.call_indices], call_values[loci.call_indices]
        mask = (sites >= 0) & (values != 0)
        entries = values[mask].astype(float), (sites[mask], loci.locus_indices[mask])
        return sparse.csc_array(entries, (len(self), len(loci)))
