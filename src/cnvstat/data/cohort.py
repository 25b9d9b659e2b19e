"""The samples of a study and their calls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.columns import cast_sample_columns
from cnvstat.data.sample_sets import SampleSets
from cnvstat.data.trait_encoding import TraitEncoding
from cnvstat.errors import InputError
from cnvstat.events import Exclusion, record_exclusion
from cnvstat.formatting import format_count
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.genes import Genes
from cnvstat.genome.intervals import INTERVAL_COLUMNS, STRIDE, Intervals

NOT_ASSAYED = "in the sample sheet but not in the call files"
NO_CALL_SCHEMA = pl.Schema({"person": int, "chrom": str, "start": int, "end": int})
CALL_SCHEMA = pl.Schema(
    NO_CALL_SCHEMA
    | pl.Schema({"change": int, "copies": float, "score": float, "probes": int})
    | pl.Schema({"log2": float, "dosage": float})
)
SITE_SCHEMA = pl.Schema({"chrom": str, "start": int, "end": int, "name": str})
# The most calls or no-calls that are held with a row each.
MAX_LISTED_CALLS = 50_000_000
_PART_ROW_COUNT = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Samples and their calls. A cohort is immutable: each step returns a new one.

    A large joint call set is stored in groups: a row stands for all samples with the same genotype
    at a site. `calls` and `no_calls` then list the samples on first use. Code that must scale to
    such input works on `grouped`, in which a "call" is a stored row with a weight.

    Attributes:
        samples: One row per sample, sorted by `sample`, with the sample sheet's columns as text.
            A large sheet's numeric columns are numbers.
        call_rows: `person` (a row index in `samples` or, if negative, `~` an index in
            `sample_sets`), `chrom`, `start`, `end` (closed, 1-based),
            `change` (copies minus the normal count, rounded, and never 0; -1 or +1 where only the
            direction is known), `copies`, `score`, `probes` and `log2` where known, and `dosage`
            (copies minus the normal count, or else `log2`, or else `change`). Sorted by position,
            sample and change.
        neutral_segments: Rows like `calls` whose `change` is 0 but whose `dosage` is not.
        sites: The `chrom`, `start`, `end` and `name` (which may be null) of the sites of a joint
            VCF or a matrix, sorted by position; otherwise None. A site's calls have its position.
        no_call_rows: The sites (`chrom`, `start`, `end`) at which a `person` has no genotype.
        exclusions: What reading, filters and quality control have excluded so far.
        sources: The files that were read.
        is_tumour_segments: Whether the calls are segments of a whole genome, as from tumours.
        encoding: How the sample sheet's traits are to be read.
        max_missing: The fraction of no-calls above which tests exclude a site.
        sheet: All samples of the sample sheet, including excluded ones; None if that is `samples`.
        sample_sets: The samples of the rows that are groups; None if there are no such rows.
        is_grouped: Whether `calls` and `no_calls` are the stored rows as they are.
    """

    samples: pl.DataFrame
    call_rows: pl.DataFrame
    chromosomes: Chromosomes
    no_call_rows: pl.DataFrame = field(default_factory=NO_CALL_SCHEMA.to_frame)
    exclusions: tuple[Exclusion, ...] = ()
    sources: tuple[Path, ...] = ()
    is_tumour_segments: bool = False
    encoding: TraitEncoding = field(default_factory=TraitEncoding)
    max_missing: float = 0.2
    sheet: pl.DataFrame | None = None
    neutral_segments: pl.DataFrame = field(default_factory=CALL_SCHEMA.to_frame)
    sites: pl.DataFrame | None = None
    sample_sets: SampleSets | None = None
    is_grouped: bool = False
    _gene_hit_cache: dict[Genes, tuple[IntArray, IntArray]] = field(
        default_factory=dict, init=False
    )

    @classmethod
    def from_frames(
        cls, samples: pl.DataFrame, calls: pl.DataFrame, chromosomes: Chromosomes | None = None
    ) -> Self:
        """Build a cohort from valid tables in any row order. `read` validates users' tables.

        `calls` needs the columns person (a row index in `samples`), chrom, start, end and change.
        `dosage` defaults to `change`. Rows whose `change` is 0 become `neutral_segments`.
        """
        order = samples["sample"].cast(pl.String).arg_sort()
        new_indices = order.arg_sort().cast(pl.Int64)
        calls = calls.with_columns(
            *(pl.lit(None).alias(name) for name in CALL_SCHEMA if name not in calls.columns),
            person=new_indices.gather(calls["person"]),
        )
        calls = calls.select(CALL_SCHEMA.names()).cast(CALL_SCHEMA)
        calls = calls.with_columns(pl.col("dosage").fill_null(pl.col("change")))
        samples = cast_sample_columns(samples if order.is_sorted() else samples[order])
        chromosomes = chromosomes or Chromosomes.from_frame(calls)
        calls, is_call = _sort_calls(calls, chromosomes), pl.col("change") != 0
        neutral_segments = calls.filter(~is_call, pl.col("dosage") != 0)
        return cls(
            samples,
            calls.filter(is_call),
            chromosomes,
            sheet=samples,
            neutral_segments=neutral_segments,
        )

    def __repr__(self) -> str:
        loss_count = int(self.grouped.call_weights[self.grouped.change < 0].sum())
        return (
            f"<Cohort of {format_count(len(self.samples), 'sample')} with "
            f"{format_count(loss_count, 'loss', 'losses')} and "
            f"{format_count(self.call_count - loss_count, 'gain')}; "
            f"columns: {', '.join(self.samples.columns)}>"
        )

    @cached_property
    def calls(self) -> pl.DataFrame:
        """One row per call, with the columns and order of `call_rows`."""
        if self.is_grouped or not _has_groups(self.call_rows):
            return self.call_rows
        self._require_listable(self.call_rows)
        return pl.concat(self.iter_calls(), rechunk=True)

    @cached_property
    def no_calls(self) -> pl.DataFrame:
        """One row per no-call, with the columns of `no_call_rows`."""
        if self.is_grouped or not _has_groups(self.no_call_rows):
            return self.no_call_rows
        return self.expand_groups(self.no_call_rows).unique().sort(*INTERVAL_COLUMNS, "person")

    @cached_property
    def grouped(self) -> Self:
        """The same cohort, whose `calls` are its stored rows. See `members` and `call_weights`."""
        is_same = self.is_grouped or self.sample_sets is None
        return self if is_same else replace(self, is_grouped=True)

    def to_ungrouped(self) -> Self:
        """Return the cohort whose `grouped` this is."""
        if not self.is_grouped:
            return self
        cohort = replace(self, is_grouped=False)
        vars(cohort)["grouped"] = self
        return cohort

    @cached_property
    def sets(self) -> SampleSets:
        """The sets to which `members` refer."""
        return self.sample_sets or SampleSets.make_empty(len(self.samples))

    @property
    def members(self) -> IntArray:
        """Each call's member code in `sets`, which is its sample's index unless it is a group."""
        return self.calls["person"].to_numpy()

    @cached_property
    def call_weights(self) -> IntArray:
        """The number of samples that each row of `calls` stands for."""
        return self.sets.count_members(self.members)

    @property
    def call_count(self) -> int:
        return int(self.grouped.call_weights.sum())

    @cached_property
    def intervals(self) -> Intervals:
        """The calls on the global coordinate axis."""
        return self.chromosomes.to_global_intervals(self.calls)

    @property
    def sample_indices(self) -> IntArray:
        """Each call's row index in `samples`."""
        assert not self.is_grouped, "A group has several samples. Use members."
        return self.members

    @property
    def change(self) -> IntArray:
        """Each call's copies minus the normal count."""
        return self.calls["change"].to_numpy()

    @cached_property
    def call_counts(self) -> IntArray:
        """Each sample's number of calls."""
        if self.grouped is not self:
            return self.grouped.call_counts
        return self.count_calls(np.ones(len(self.calls), dtype=bool))

    @property
    def all_samples(self) -> pl.DataFrame:
        """The whole sample sheet, including the samples that were excluded."""
        return self.samples if self.sheet is None else self.sheet

    def count_calls(self, mask: BoolArray) -> IntArray:
        """Return each sample's number of calls in `mask`."""
        members = self.members[mask]
        return self.sets.sum_by_sample(members, np.ones(members.size)).astype(np.int64)

    def sum_by_sample(self, values: FloatArray | IntArray) -> FloatArray:
        """Return each sample's sum of `values`, which has an element per call."""
        return self.sets.sum_by_sample(self.members, values.astype(float))

    def expand_groups(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Repeat each of `rows` for each of its samples, in no particular order within a group.

        Raises:
            InputError: If that gives more than `MAX_LISTED_CALLS` rows.
        """
        if not _has_groups(rows):
            return rows
        self._require_listable(rows)
        indices, samples = self.sets.list_members(rows["person"].to_numpy())
        return rows[indices].with_columns(person=samples)

    def iter_calls(self) -> Iterator[pl.DataFrame]:
        """Yield the table of all calls in one or more consecutive parts, however large it is."""
        if not _has_groups(self.call_rows):
            yield self.call_rows
            return
        rows = self.call_rows.with_columns(member="person", person=pl.lit(0, pl.Int64))
        rows = _sort_calls(rows, self.chromosomes)
        members = rows["member"].to_numpy()
        sites = rows.select(pl.struct(INTERVAL_COLUMNS).rle_id()).to_series().to_numpy().astype(int)
        totals = np.cumsum(np.bincount(sites, self.sets.count_members(members)))
        boundaries = np.flatnonzero(np.diff(totals[sites] // _PART_ROW_COUNT)) + 1
        for part in np.split(np.arange(len(rows)), boundaries):
            indices, samples = self.sets.list_members(members[part])
            order = np.argsort(sites[part][indices] * len(self.samples) + samples, kind="stable")
            yield rows.drop("member")[part[indices[order]]].with_columns(person=samples[order])

    def split_groups(self, mask: BoolArray) -> Self:
        """Give each sample its own row in the calls of `mask`."""
        rows = pl.concat([self.calls.filter(~mask), self.expand_groups(self.calls.filter(mask))])
        return replace(self, call_rows=_sort_calls(rows, self.chromosomes))

    def add_groups(self, calls: pl.DataFrame, no_calls: pl.DataFrame, sets: SampleSets) -> Self:
        """Add rows whose `person` refers to `sets` to a cohort that has no groups."""
        cohort = replace(self, sample_sets=sets)
        calls, is_call = calls.cast(CALL_SCHEMA), pl.col("change") != 0
        neutral = pl.concat([self.neutral_segments, cohort.expand_groups(calls.filter(~is_call))])
        calls = pl.concat([self.call_rows, calls.filter(is_call)])
        return replace(
            cohort,
            call_rows=_sort_calls(calls, self.chromosomes),
            no_call_rows=pl.concat([self.no_call_rows, no_calls]).sort(*INTERVAL_COLUMNS, "person"),
            neutral_segments=_sort_calls(neutral, self.chromosomes),
        )

    def select_calls(self, mask: BoolArray) -> Self:
        """Return the calls in `mask`, without recording an exclusion."""
        return replace(self, call_rows=self.calls.filter(mask))

    def find_gene_hits(self, genes: Genes) -> tuple[IntArray, IntArray]:
        """Return the call index and gene index of each hit, sorted by gene and sample."""
        if (hits := self._gene_hit_cache.get(genes)) is None:
            calls, gene_indices = genes.find_hits(self.chromosomes, self.intervals)
            order = np.argsort(gene_indices * len(self.samples) + self.members[calls].clip(0))
            self._gene_hit_cache.clear()
            hits = self._gene_hit_cache[genes] = calls[order], gene_indices[order]
        return hits

    def check_genes(self, genes: Genes) -> None:
        """Raise `InputError` if `genes` have other chromosomes or another build than the calls."""
        self.chromosomes.require_shared(genes.transcripts, "the genes")

    def keep_calls(self, mask: BoolArray, reason: str) -> Self:
        """Exclude the calls outside `mask`, and record that with `reason`."""
        return self._replace_sorted_calls(self.calls.filter(mask), self.count_calls(~mask), reason)

    def replace_calls(self, calls: pl.DataFrame, reason: str) -> Self:
        """Replace the calls by `calls`, in any order, and record the difference with `reason`."""
        calls = _sort_calls(calls.select(CALL_SCHEMA.names()), self.chromosomes)
        counts = self.sets.sum_by_sample(calls["person"].to_numpy(), np.ones(len(calls)))
        return self._replace_sorted_calls(calls, self.call_counts - counts.astype(np.int64), reason)

    def keep_samples(self, mask: BoolArray, reason: str) -> Self:
        """Exclude the samples outside `mask` and their calls, and record that with `reason`."""
        if not mask.any():
            raise InputError(f"All {format_count(mask.size, 'sample')} were excluded: {reason}.")
        exclusion = self.record_exclusion(reason, self.call_counts * ~mask, ~mask)
        return replace(self.select_samples(mask), exclusions=(*self.exclusions, exclusion))

    def select_samples(self, mask: BoolArray) -> Self:
        """Return the samples in `mask` and their calls, without recording an exclusion."""
        if mask.all():
            return replace(self, sheet=self.all_samples)
        new_indices, sets = np.cumsum(mask) - 1, self.sample_sets
        new_members, is_kept = new_indices, mask
        if sets is not None:
            is_used = np.zeros(sets.sizes.size, dtype=bool)
            for table in self.call_rows, self.no_call_rows:
                is_used[~table["person"].filter(table["person"] < 0).to_numpy()] = True
            sets = sets._replace(sizes=sets.sizes * is_used, offsets=sets.offsets * is_used)
            sets = sets.map_samples(np.where(mask, new_indices, -1), int(mask.sum()))
            # A negative member code indexes these arrays from their end.
            new_members = np.append(new_indices, np.arange(-is_used.size, 0))
            is_kept = np.append(mask, sets.sizes[::-1] > 0)

        def select_rows(table: pl.DataFrame) -> pl.DataFrame:
            members = table["person"].to_numpy()
            return table.with_columns(person=new_members[members]).filter(is_kept[members])

        return replace(
            self,
            samples=self.samples.filter(mask),
            call_rows=select_rows(self.call_rows),
            no_call_rows=select_rows(self.no_call_rows),
            sample_sets=sets,
            neutral_segments=select_rows(self.neutral_segments),
            sheet=self.all_samples,
        )

    def with_columns(self, columns: Sequence[pl.Series]) -> Self:
        """Add or replace columns of `samples`."""
        added = [column.cast(pl.String) for column in columns]
        samples, sheet = self.samples.with_columns(added), self.sheet
        if sheet is not None:
            names = [column.name for column in added if column.name != "sample"]
            sheet = sheet.drop(names, strict=False).join(
                samples.select("sample", *names), on="sample", how="left", maintain_order="left"
            )
        return replace(self, samples=samples, sheet=sheet)

    def _require_listable(self, rows: pl.DataFrame) -> None:
        count = int(self.sets.count_members(rows["person"].to_numpy()).sum())
        if count > MAX_LISTED_CALLS:
            raise InputError(
                f"This step needs a row for each of {count:,} calls, and the limit is "
                f"{MAX_LISTED_CALLS:,}. Keep rarer calls with --max-freq, or a part of the genome "
                "with --regions."
            )

    def _replace_sorted_calls(self, calls: pl.DataFrame, excluded: IntArray, reason: str) -> Self:
        if calls.is_empty() and not self.calls.is_empty():
            raise InputError(
                f"No call is left after excluding {format_count(self.call_count, 'call')}: "
                f"{reason}. Relax that option."
            )
        exclusion = self.record_exclusion(reason, excluded, np.zeros(excluded.size, dtype=bool))
        return replace(self, call_rows=calls, exclusions=(*self.exclusions, exclusion))

    def record_exclusion(
        self, reason: str, call_counts: IntArray, is_excluded: BoolArray
    ) -> Exclusion:
        """Record the exclusion of `call_counts` calls per sample, and of the masked samples."""
        by_sample = self.samples.select(
            "sample", calls=call_counts, people=is_excluded.astype(np.int64)
        ).filter((call_counts > 0) | is_excluded)
        exclusion = Exclusion(
            reason, int(call_counts.sum()), int(is_excluded.sum()), by_sample=by_sample
        )
        return record_exclusion(exclusion)


CohortT = TypeVar("CohortT", bound=Cohort)


def _has_groups(rows: pl.DataFrame) -> bool:
    return (rows["person"] < 0).any()


def _sort_calls(calls: pl.DataFrame, chromosomes: Chromosomes) -> pl.DataFrame:
    indices = chromosomes.get_indices(calls["chrom"])
    tie_breakers = "end", "person", "change", "copies", "score", "probes", "dosage"
    position = indices * STRIDE + pl.col("start")
    order = calls.select(pl.arg_sort_by(position, *tie_breakers)).to_series()
    chrom = pl.Series("chrom", chromosomes.names, pl.String).gather(indices.gather(order))
    return calls.drop("chrom")[order].insert_column(1, chrom)
