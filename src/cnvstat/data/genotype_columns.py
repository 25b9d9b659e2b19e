"""Samples-by-columns matrices that are stored as references to calls, and built in blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.column_loops import ColumnTerms, build_columns, summarize_columns
from cnvstat.data.sample_sets import SampleSets
from cnvstat.errors import InputError
from cnvstat.genome.intervals import expand_ranges
from cnvstat.parallel import parallel_map

Result = TypeVar("Result")

# A matrix with up to this many entries (600 MB) is built once and kept for all traits.
MAX_CACHED_ENTRIES = 50_000_000
# A larger one is rebuilt on each use, in blocks of about this many entries.
BLOCK_ENTRY_COUNT = 2_000_000
# The most entries (3 GB) of a matrix that a test needs whole.
MAX_MATRIX_ENTRIES = 250_000_000
# The fixed cost of a column, in entries.
_COLUMN_COST = 50


@dataclass(frozen=True, eq=False)
class GenotypeColumns:
    """The `terms` of some columns, and the sets to which their member codes refer."""

    terms: ColumnTerms
    sets: SampleSets
    no_call_sets: SampleSets

    @classmethod
    def from_terms(
        cls,
        sets: SampleSets,
        members: IntArray,
        column_indices: IntArray,
        values: FloatArray,
        column_count: int,
        *,
        is_summed: bool = False,
    ) -> Self:
        """Build columns from terms in any order. `ColumnTerms` defines how terms combine."""
        order = np.flatnonzero(values)
        order = order[np.argsort(column_indices[order], kind="stable")]
        terms = ColumnTerms(
            column_indices[order].searchsorted(np.arange(column_count + 1)),
            members[order].astype(np.int64, copy=False),
            values[order].astype(float, copy=False),
            np.zeros(order.size, dtype=bool),
            np.full(column_count, is_summed),
            np.full(column_count, np.inf),
        )
        return cls(terms, sets, SampleSets.make_empty(sets.sample_count))

    @staticmethod
    def concat_columns(parts: Sequence["GenotypeColumns"]) -> "GenotypeColumns":
        """Concatenate `parts`, whose terms must all refer to the sets of the first."""
        counts = np.concatenate([[0], *(np.diff(part.terms.starts) for part in parts)])
        arrays = zip(*(part.terms[1:] for part in parts), strict=True)
        return replace(parts[0], terms=ColumnTerms(np.cumsum(counts), *map(np.concatenate, arrays)))

    def __len__(self) -> int:
        return self.terms.starts.size - 1

    def add_imputed_terms(
        self, no_call_sets: SampleSets, means: sparse.csc_array, limit: float
    ) -> Self:
        """Impute `means`, whose rows are `no_call_sets` and whose columns are these columns."""
        terms, positions = self.terms, np.repeat(self.terms.starts[1:], np.diff(means.indptr))
        terms = ColumnTerms(
            terms.starts + means.indptr,
            np.insert(terms.members, positions, ~means.indices),
            np.insert(terms.values, positions, means.data),
            np.insert(terms.is_imputed, positions, True),
            terms.is_summed,
            np.full(len(self), limit),
        )
        return replace(self, terms=terms, no_call_sets=no_call_sets)

    def select_columns(self, indices: IntArray, signs: FloatArray | None = None) -> Self:
        """Return the columns with `indices`, each multiplied by its element of `signs`, 1 or -1."""
        starts, members, values, is_imputed, is_summed, limits = self.terms
        columns, selected = expand_ranges(starts[indices], starts[indices + 1])
        terms = ColumnTerms(
            np.append(0, np.cumsum(starts[indices + 1] - starts[indices])),
            members[selected],
            values[selected] if signs is None else values[selected] * signs[columns],
            is_imputed[selected],
            is_summed[indices],
            limits[indices],
        )
        return replace(self, terms=terms)

    def build_matrix(self) -> sparse.csc_array:
        """Return all columns as a new matrix.

        Raises:
            InputError: If it could have more than `MAX_MATRIX_ENTRIES` entries.
        """
        if (capacity := int(self._max_sizes.sum())) > MAX_MATRIX_ENTRIES:
            raise InputError(
                f"The loci have up to {capacity:,} carriers in all, and this test's limit is "
                f"{MAX_MATRIX_ENTRIES:,}. Keep rarer calls with --max-freq."
            )
        rows, values = np.empty(capacity, np.uint32), np.empty(capacity)
        starts = build_columns(self.terms, self.sets, self.no_call_sets, rows, values)
        parts = values[: starts[-1]], rows[: starts[-1]].view(np.int32), starts
        return sparse.csc_array(parts, (self.sets.sample_count, len(self)))

    def compute_summaries(self) -> FloatArray:
        """Return each column's entry count, its first value and two random projections.

        Different columns agree in both projections with negligible probability.
        """
        probes = np.random.default_rng(0).random((self.sets.sample_count, 2))
        # Columns with the same terms, such as del and any at a deletion, are built once.
        _, first, inverse_index = np.unique(self._hash_terms(), True, True)
        terms = self.select_columns(np.sort(first)).terms
        summaries = summarize_columns(terms, self.sets, self.no_call_sets, probes)
        return summaries[np.argsort(np.argsort(first))[inverse_index]]

    def map_blocks(
        self, function: Callable[[slice, sparse.csc_array], Result], thread_count: int | None
    ) -> Iterator[Result]:
        """Yield `function(column_slice, matrix)` for each block, which it must not modify."""
        if self._cached_matrix is not None:
            return iter([function(slice(0, len(self)), self._cached_matrix)])

        def process_block(block: slice) -> Result:
            return function(block, self._select_block(block).build_matrix())

        return parallel_map(process_block, self._split_columns(), thread_count, "Genotype blocks")

    @cached_property
    def _cached_matrix(self) -> sparse.csc_array | None:
        return self.build_matrix() if self._max_sizes.sum() <= MAX_CACHED_ENTRIES else None

    @cached_property
    def _max_sizes(self) -> IntArray:
        """An upper bound of each column's entry count."""
        starts, members, _, is_imputed, *_ = self.terms
        sizes = self.sets.count_members(np.where(is_imputed, 0, members))
        sizes[is_imputed] = self.no_call_sets.count_members(members[is_imputed])
        return np.diff(np.append(0, np.cumsum(sizes))[starts]).clip(max=self.sets.sample_count)

    def _hash_terms(self) -> NDArray[np.uint64]:
        """Return a hash of each column's definition."""
        starts, members, values, is_imputed, is_summed, limits = self.terms
        column_limits = np.repeat(limits, np.diff(starts))
        fields = {
            "member": members,
            "value": values,
            "limit": np.where(is_imputed, column_limits, 0),
        }
        totals = np.append(np.uint64(0), np.cumsum(pl.DataFrame(fields).hash_rows().to_numpy()))
        return np.diff(totals[starts]) + is_summed

    def _split_columns(self) -> list[slice]:
        costs = np.cumsum(self._max_sizes + _COLUMN_COST)
        boundaries = np.flatnonzero(np.diff(costs // BLOCK_ENTRY_COUNT)) + 1
        return [slice(*pair) for pair in pairwise([0, *boundaries.tolist(), len(self)])]

    def _select_block(self, block: slice) -> Self:
        return self.select_columns(np.arange(block.start, block.stop))
