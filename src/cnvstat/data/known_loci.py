"""The carriers of known loci: samples whose calls cover a locus, each at its best match."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.cohort import Cohort, CohortT
from cnvstat.data.loci import Loci, LocusSpec, build_loci, find_pairs, split_partial_groups
from cnvstat.data.matrices import build_incidence_matrix
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.intervals import Intervals, compute_overlap_length, merge_intervals
from cnvstat.genome.recurrent_loci import get_recurrent_loci
from cnvstat.options.filters import KNOWN_LOCUS_OVERLAP

# Two loci are nested if they share at least this fraction of the shorter one.
_MIN_NESTED_FRACTION = 0.5


@dataclass(frozen=True)
class LocusCarriers:
    """The carriers of each locus and call type.

    Attributes:
        labels: chrom, start, end, name and model ("del" or "dup"), in the order of the regions.
        matrix: 1 for each carrier, with a row per sample of the cohort and a column per label.
    """

    labels: pl.DataFrame
    matrix: sparse.csc_array


@dataclass(frozen=True, eq=False)
class KnownLoci:
    """Loci, and the fraction of one that a sample's calls of one type must cover.

    Attributes:
        regions: chrom, start, end, name and optionally type, as `read_regions` returns them.
        is_exclusive: Whether adjacent loci also compete for a call, and not only nested ones.
    """

    regions: pl.DataFrame
    min_overlap: float = KNOWN_LOCUS_OVERLAP
    is_exclusive: bool = False

    @classmethod
    def from_build(
        cls,
        chromosomes: Chromosomes,
        min_overlap: float = KNOWN_LOCUS_OVERLAP,
        file_flag: str = "--regions",
    ) -> Self:
        """Return the built-in loci.

        They are exclusive because larger recurrent CNVs span several: a class I Prader-Willi
        deletion covers 15q11.2 BP1-BP2, to which it would otherwise pass its effect.
        """
        return cls(get_recurrent_loci(chromosomes, file_flag), min_overlap, is_exclusive=True)

    def find_calls(self, cohort: CohortT) -> tuple[CohortT, BoolArray]:
        """Return `cohort` in its grouped form, and a mask of its calls that make a carrier."""
        cohort = split_partial_groups(cohort.grouped, self._spec)
        mask = np.zeros(len(cohort.calls), dtype=bool)
        mask[build_loci(cohort, self._spec).call_indices] = True
        return cohort, mask

    def find_carriers(self, cohort: Cohort) -> LocusCarriers:
        """Return the deletion and duplication carriers of each locus, or those of its type."""
        cohort, mask = self.find_calls(cohort)
        cohort = cohort.select_calls(mask).to_ungrouped()
        loci = build_loci(cohort, self._spec)
        loci = loci.select_pairs(self._find_best_matches(cohort, loci))
        calls, shape = loci.call_indices, (len(cohort.samples), 2 * len(loci))
        columns = 2 * loci.locus_indices + (cohort.change[calls] > 0)
        matrix = build_incidence_matrix(cohort.sample_indices[calls], columns, shape)
        rows = np.arange(2 * len(loci)) // 2
        labels = loci.table[rows].with_columns(model=np.tile(["del", "dup"], len(loci)))
        if "type" not in self.regions:
            return LocusCarriers(labels, matrix)
        is_listed = (self.regions["type"][rows] == labels["model"]).fill_null(True)
        return LocusCarriers(labels.filter(is_listed), matrix[:, is_listed.to_numpy()])

    @property
    def _spec(self) -> LocusSpec:
        return LocusSpec(regions=self.regions, min_overlap=self.min_overlap)

    def _find_best_matches(self, cohort: Cohort, loci: Loci) -> BoolArray:
        """Mask out a sample's pairs at a locus if one of those calls fits a competitor better."""
        calls, locus_indices = loci.call_indices, loci.locus_indices
        if not calls.size:
            return np.zeros(0, dtype=bool)
        competitors, locus_groups = self._find_competitors(loci.parts)
        keys = (2 * cohort.sample_indices[calls] + (cohort.change[calls] > 0)) * len(loci)
        entries = keys + locus_indices
        covered = _count_group_bases(loci.clip_calls(cohort)[2], entries)
        total = _count_group_bases(cohort.intervals[calls], keys + locus_groups[locus_indices])
        jaccard = covered / (loci.length[locus_indices] + total - covered)
        pairs = pl.DataFrame({"call": calls, "locus": locus_indices, "jaccard": jaccard})
        outmatched = (
            pairs.with_columns(entry=entries)
            .join(competitors, on="locus")
            .join(pairs, left_on=["call", "competitor"], right_on=["call", "locus"])
            .filter(pl.col("jaccard") < pl.col("jaccard_right"))
        )
        return ~np.isin(entries, outmatched["entry"].to_numpy())

    def _find_competitors(self, parts: Intervals) -> tuple[pl.DataFrame, IntArray]:
        """Return the pairs of competing loci, and a group of each that contains its competitors."""
        if self.is_exclusive:
            groups = np.unique(parts.chromosome, return_inverse=True)[1]
            first, second = np.nonzero(groups[:, None] == groups)
        else:
            groups, (first, second) = merge_intervals(parts)[1], find_pairs(parts, parts)
            shorter = np.minimum(parts.length[first], parts.length[second])
            shared = compute_overlap_length(parts[first], parts[second])
            is_nested = shared >= _MIN_NESTED_FRACTION * shorter
            first, second = first[is_nested], second[is_nested]
        return pl.DataFrame({"locus": first, "competitor": second}).filter(first != second), groups


def _count_group_bases(intervals: Intervals, keys: IntArray) -> FloatArray:
    """Return, for each interval, the length of the union of the intervals with its key."""
    groups = np.unique(keys, return_inverse=True)[1]
    merged, merged_indices = merge_intervals(intervals.offset_by_group(groups))
    merged_groups = np.empty(len(merged), dtype=np.int64)
    merged_groups[merged_indices] = groups
    return np.asarray(np.bincount(merged_groups, merged.length)[groups], dtype=float)
