"""Genotypes as samples-by-loci matrices, whatever form the input had."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Literal

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.amplitude import IS_AMPLIFICATION, IS_HOMOZYGOUS_DELETION, compute_dosage
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import parse_sex
from cnvstat.data.genotype_columns import GenotypeColumns
from cnvstat.data.loci import (
    Loci,
    LocusSpec,
    build_loci,
    find_pairs,
    match_sites,
    split_partial_groups,
)

# del, dup, any: 1 for a sample with a deletion, a duplication, or either.
# mirror: the sample's largest gain of copies minus its largest loss.
# dosage: the same for the unrounded copy number or log2 ratio, including neutral segments.
# recessive: 1 for a sample with no copy.
# amp, homdel: 1 for a sample with a high-level amplification, or a homozygous deletion.
# length: the summed length of the sample's calls, in kb.
Coding = Literal["del", "dup", "any", "mirror", "dosage", "recessive", "amp", "homdel", "length"]


def build_genotype_columns(cohort: Cohort, loci: Loci, coding: Coding) -> GenotypeColumns:
    """Return a column for each of `loci`. A sample with the normal copy number has 0."""
    members, values = cohort.members, encode_calls(cohort, coding)
    rows, columns = loci.call_indices, loci.locus_indices
    if coding == "dosage" and len(neutral := cohort.neutral_segments):
        segments, segment_loci = _find_neutral_pairs(cohort, loci)
        rows, columns = np.append(rows, values.size + segments), np.append(columns, segment_loci)
        members = np.append(members, neutral["person"])
        values = np.append(values, compute_dosage(neutral, cohort.is_tumour_segments))
    return GenotypeColumns.from_terms(
        cohort.sets, members[rows], columns, values[rows], len(loci), is_summed=coding == "length"
    )


def _find_neutral_pairs(cohort: Cohort, loci: Loci) -> tuple[IntArray, IntArray]:
    segments = cohort.chromosomes.to_global_intervals(cohort.neutral_segments)
    if loci.is_sites:
        return np.arange(len(segments)), match_sites(loci.parts, segments)
    segment_indices, part_indices = find_pairs(segments, loci.parts)
    return segment_indices, loci.part_loci[part_indices]


def encode_calls(cohort: Cohort, coding: Coding) -> FloatArray:
    """Return each call's value under `coding`."""
    change = cohort.change
    match coding:
        case "del" | "dup" | "any":
            masks = {"del": change < 0, "dup": change > 0, "any": change != 0}
            return np.asarray(masks[coding], dtype=np.float64)
        case "mirror":
            return change.astype(float)
        case "dosage":
            return compute_dosage(cohort.calls, cohort.is_tumour_segments).to_numpy()
        case "amp" | "homdel":
            is_carrier = IS_AMPLIFICATION if coding == "amp" else IS_HOMOZYGOUS_DELETION
            return cohort.calls.select(is_carrier.cast(pl.Float64)).to_series().to_numpy()
        case "length":
            return cohort.intervals.length / 1000
        case "recessive":
            # The samples of a group on X or Y have one sex.
            is_male = parse_sex(cohort.samples).eq_missing("male").to_numpy()
            is_male = is_male[cohort.sets.get_first_members(cohort.members)]
            is_haploid = pl.lit(pl.Series(is_male)) & cohort.chromosomes.is_haploid_in_males()
            has_no_copy = (pl.col("copies") < 0.5).fill_null(pl.col("change") <= -2)
            is_null = has_no_copy | (is_haploid & (pl.col("change") < 0))
            return cohort.calls.select(is_null.cast(pl.Float64)).to_series().to_numpy()


@dataclass(frozen=True, eq=False)
class LocusGenotypes:
    """A cohort's genotypes at the loci of `spec`, built on first use and shared by all traits.

    The pairs of `loci` refer to the calls of `cohort`, which are groups unless `from_spec` is told
    otherwise.
    """

    cohort: Cohort
    spec: LocusSpec
    known_loci: Loci | None = None
    _matrix_cache: dict[Coding, sparse.csc_array] = field(default_factory=dict, init=False)
    _sum_cache: dict[Coding, FloatArray] = field(default_factory=dict, init=False)

    @classmethod
    def from_spec(
        cls, cohort: Cohort, spec: LocusSpec, *, is_grouped: bool = True
    ) -> "LocusGenotypes":
        """Build fixed loci immediately, so that invalid genes or regions fail before any trait."""
        cohort = split_partial_groups(cohort.grouped, spec) if is_grouped else cohort
        return cls(cohort, spec, build_loci(cohort, spec) if spec.is_fixed else None)

    @cached_property
    def loci(self) -> Loci:
        return build_loci(self.cohort, self.spec) if self.known_loci is None else self.known_loci

    def build_matrix(self, coding: Coding) -> sparse.csc_array:
        """Return a new samples-by-loci matrix."""
        return build_genotype_columns(self.cohort, self.loci, coding).build_matrix()

    def get_matrix(self, coding: Coding) -> sparse.csc_array:
        """Return the cached samples-by-loci matrix, which must not be modified."""
        if coding not in self._matrix_cache:
            self._matrix_cache[coding] = self.build_matrix(coding)
        return self._matrix_cache[coding]

    def sum_over_loci(self, coding: Coding) -> FloatArray:
        """Return each sample's sum of its values at all loci, which must not be modified."""
        if coding not in self._sum_cache:
            columns = build_genotype_columns(self.cohort, self.loci, coding)
            self._sum_cache[coding] = reduce(
                np.add, columns.map_blocks(lambda _, m: m.sum(axis=1), 1)
            )
        return self._sum_cache[coding]

    def select_samples(self, data: AnalysisData) -> "LocusGenotypes":
        """Return the genotypes of the samples of `data`, whose `source` must have these calls.

        Loci that are derived from calls, such as regions, follow the calls of those samples alone.
        """
        if data.has_all_samples:
            return self
        indexed = replace(self.cohort, call_rows=self.cohort.calls.with_row_index())
        indexed = indexed.select_samples(data.sample_mask)
        call_mask = np.zeros(len(self.cohort.calls), dtype=bool)
        call_mask[indexed.calls["index"].to_numpy()] = True
        loci = self.loci.select_calls(call_mask) if self.spec.is_fixed else None
        return LocusGenotypes(
            replace(indexed, call_rows=indexed.calls.drop("index")), self.spec, loci
        )
