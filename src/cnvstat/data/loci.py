"""Construction of loci: the units in which calls are counted and compared."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, IntArray
from cnvstat.data.cohort import Cohort, CohortT
from cnvstat.errors import InputError
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.genes import Genes
from cnvstat.genome.intervals import (
    INTERVAL_COLUMNS,
    STRIDE,
    Intervals,
    compute_depth,
    compute_group_bounds,
    compute_overlap_length,
    count_covered_bases,
    expand_ranges,
    find_overlaps,
    merge_intervals,
)

Unit = Literal[
    "region",
    "cluster",
    "site",
    "gene",
    "exon",
    "window",
    "breakpoint",
    "arm",
    "chromosome",
    "genome",
]

# This many pairs of a call and a locus take about 8 GB.
MAX_PAIRS = 150_000_000


@dataclass(frozen=True, eq=False)
class LocusSpec:
    """A rule for building loci: those of the unit `by` or, if given, the rows of `regions`.

    | `by`               | A locus is                                                        |
    | region             | calls merged wherever they overlap                                |
    | cluster            | calls with 50% reciprocal overlap                                 |
    | site               | a site of a joint VCF or matrix, or calls with the same ends      |
    | gene, exon         | each one of `genes`                                               |
    | window             | a window with a call; `step_kb` is half of `window_kb` by default |
    | breakpoint         | a segment between consecutive call ends                           |
    | arm                | a site of the result of `build_arm_cohort`                        |
    | chromosome, genome | the span of the calls on one chromosome, or on all                |

    A sample's calls of one type count at a listed region if they cover `min_overlap` of it. If
    `regions` has a column `type`, only calls of that type count.
    """

    by: Unit = "region"
    genes: Genes | None = None
    regions: pl.DataFrame | None = None
    window_kb: float = 100
    step_kb: float | None = None
    min_overlap: float = 0

    @property
    def is_fixed(self) -> bool:
        """Whether the loci are the same whichever calls there are."""
        return self.regions is not None or self.by in ("gene", "exon", "site")


@dataclass(frozen=True)
class Loci:
    """Loci, and the distinct pairs of a call and a locus that it hits.

    Attributes:
        table: One row per locus: chrom, start, end and, where it applies, gene or name.
        parts: The intervals of all loci. A gene or the genome can have several.
        part_loci: The locus index of each part.
        call_indices: The call of each pair.
        locus_indices: The locus of each pair.
        is_sites: Whether a call hits a locus by having its exact position, and not by overlap.
        pair_masks: The pairs that count under a genetic model, for the models that select some.
    """

    table: pl.DataFrame
    parts: Intervals
    part_loci: IntArray
    call_indices: IntArray
    locus_indices: IntArray
    is_sites: bool = False
    pair_masks: Mapping[str, BoolArray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def length(self) -> IntArray:
        return np.bincount(self.part_loci, self.parts.length, len(self)).astype(np.int64)

    def select_calls(self, call_mask: BoolArray) -> Self:
        """Return the same loci for a cohort that has only the calls in `call_mask`."""
        loci = self.select_pairs(call_mask[self.call_indices])
        return replace(loci, call_indices=(np.cumsum(call_mask) - 1)[loci.call_indices])

    def select_pairs(self, pair_mask: BoolArray) -> Self:
        """Return the same loci with the pairs in `pair_mask` alone."""
        calls, loci = self.call_indices[pair_mask], self.locus_indices[pair_mask]
        masks = {model: mask[pair_mask] for model, mask in self.pair_masks.items()}
        return replace(self, call_indices=calls, locus_indices=loci, pair_masks=masks)

    def clip_calls(self, cohort: Cohort) -> tuple[IntArray, IntArray, Intervals]:
        """Return the call index, the locus index and the intersection of each pair's parts."""
        call_indices, part_indices = self.call_indices, self.locus_indices
        if len(self.parts) > len(self):
            call_indices, part_indices = find_overlaps(cohort.intervals, self.parts)
            is_hit = np.isin(
                call_indices * len(self) + self.part_loci[part_indices],
                self.call_indices * len(self) + self.locus_indices,
            )
            call_indices, part_indices = call_indices[is_hit], part_indices[is_hit]
        calls, parts = cohort.intervals[call_indices], self.parts[part_indices]
        clipped = Intervals(np.maximum(calls.start, parts.start), np.minimum(calls.end, parts.end))
        return call_indices, self.part_loci[part_indices], clipped

    def find_overlaps(
        self, chromosomes: Chromosomes, table: pl.DataFrame
    ) -> tuple[IntArray, IntArray]:
        """Return the locus index and the row index in `table` of each overlapping pair."""
        part_indices, rows = find_overlaps(self.parts, chromosomes.to_global_intervals(table))
        return self.part_loci[part_indices], rows


def build_loci(cohort: Cohort, spec: LocusSpec) -> Loci:
    """Build the loci of `spec`, and find the calls of `cohort` that hit each.

    Raises:
        InputError: If the genes or regions do not match the calls, or there are too many pairs.
    """
    if spec.regions is not None:
        cohort.chromosomes.require_shared(spec.regions, "the regions")
        return _build_region_loci(cohort, spec.regions, spec.min_overlap)
    if spec.by in ("site", "arm"):
        return _build_site_loci(cohort)
    if spec.by in ("gene", "exon"):
        if (genes := spec.genes) is None:
            raise InputError(f"--by {spec.by} requires --genes.")
        cohort.check_genes(genes)
        if spec.by == "gene":
            return _build_gene_loci(cohort, genes)
        names = genes.names.gather(genes.exons["gene"])
        return _build_listed_loci(cohort, genes.exons.select(*INTERVAL_COLUMNS, gene=names))
    if spec.by in ("window", "breakpoint"):
        calls = cohort.intervals
        parts = _build_windows(calls, spec) if spec.by == "window" else compute_depth(calls)[0]
        table = cohort.chromosomes.to_frame(parts)
        return Loci(table, parts, np.arange(len(parts)), *find_pairs(calls, parts))
    return _group_calls(cohort, spec.by)


def _group_calls(cohort: Cohort, by: Unit) -> Loci:
    """Build loci that partition the calls."""
    calls = cohort.intervals
    if by == "region":
        labels = merge_intervals(calls)[1]
    elif by == "cluster":
        from cnvstat.genome.clusters import cluster_intervals  # Imports numba.

        labels = cluster_intervals(calls, cohort.call_weights)
    else:
        labels = np.unique(calls.chromosome, return_inverse=True)[1]
    parts = compute_group_bounds(calls, labels, int(labels.max(initial=-1)) + 1)
    table, part_loci = cohort.chromosomes.to_frame(parts), np.arange(len(parts))
    if by == "genome":
        table, part_loci, labels = table.clear(1), 0 * part_loci, 0 * labels
    return Loci(table, parts, part_loci, np.arange(len(calls)), labels)


def find_pairs(calls: Intervals, parts: Intervals) -> tuple[IntArray, IntArray]:
    """Return the indices of the overlapping pairs, unless there are more than `MAX_PAIRS`."""
    started_counts = np.sort(parts.start).searchsorted(calls.end, "right")
    pair_count = np.sum(started_counts - np.sort(parts.end).searchsorted(calls.start))
    if pair_count > MAX_PAIRS:
        raise InputError(
            f"The calls and loci overlap {pair_count:,} times, and the limit is {MAX_PAIRS:,}. "
            "Use coarser loci, or keep rarer calls with --max-freq."
        )
    return find_overlaps(calls, parts)


def _build_listed_loci(cohort: Cohort, table: pl.DataFrame) -> Loci:
    parts = cohort.chromosomes.to_global_intervals(table)
    table = _rename_chromosomes(table, cohort.chromosomes)
    return Loci(table, parts, np.arange(len(parts)), *find_pairs(cohort.intervals, parts))


def _build_region_loci(cohort: Cohort, regions: pl.DataFrame, min_overlap: float) -> Loci:
    loci = _build_listed_loci(cohort, regions.select(*INTERVAL_COLUMNS, "name"))
    if "type" in regions:
        signs = regions["type"].replace_strict({"del": -1, "dup": 1}, default=0).to_numpy()
        loci = loci.select_pairs(signs[loci.locus_indices] * cohort.change[loci.call_indices] >= 0)
    if min_overlap == 0 or not loci.call_indices.size:
        return loci
    # A caller may split one event, so a sample's calls of one type are measured together.
    calls, locus_indices, clipped = loci.clip_calls(cohort)
    keys = (cohort.members[calls] * len(loci) + locus_indices) * 2 + (cohort.change[calls] > 0)
    groups = np.unique(keys, return_inverse=True)[1]
    merged, merged_indices = merge_intervals(clipped.offset_by_group(groups))
    merged_groups = np.empty(len(merged), dtype=np.int64)
    merged_groups[merged_indices] = groups
    covered = np.bincount(merged_groups, merged.length)[groups]
    return loci.select_pairs(covered >= min_overlap * loci.length[locus_indices])


def split_partial_groups(cohort: CohortT, spec: LocusSpec) -> CohortT:
    """Split the groups of calls whose samples `spec.min_overlap` may treat differently."""
    if not cohort.is_grouped or spec.regions is None or spec.min_overlap == 0:
        return cohort
    regions = cohort.chromosomes.to_global_intervals(spec.regions)
    calls, parts = find_pairs(cohort.intervals, regions)
    overlaps = compute_overlap_length(cohort.intervals[calls], regions[parts])
    # A region that all its calls together cannot cover has no carrier either way.
    is_reachable = (
        count_covered_bases(regions, cohort.intervals) >= spec.min_overlap * regions.length
    )
    is_partial = is_reachable[parts] & (overlaps < spec.min_overlap * regions.length[parts])
    is_split = np.isin(parts, parts[is_partial])
    return cohort.split_groups(np.isin(np.arange(len(cohort.calls)), calls[is_split]))


def _build_site_loci(cohort: Cohort) -> Loci:
    tables = [cohort.calls, cohort.neutral_segments]
    positions = pl.concat(table.select(INTERVAL_COLUMNS).unique() for table in tables)
    if cohort.sites is not None:
        names = pl.col("name").drop_nulls().unique(maintain_order=True).str.join(",")
        positions = pl.concat([cohort.sites, positions], how="diagonal")
        positions = positions.group_by(INTERVAL_COLUMNS).agg(names.replace("", None))
    table = positions.unique(INTERVAL_COLUMNS)
    table = table.sort(cohort.chromosomes.get_indices(table["chrom"]), "start", "end")
    parts, calls = cohort.chromosomes.to_global_intervals(table), np.arange(len(cohort.calls))
    site_indices = match_sites(parts, cohort.intervals)
    return Loci(table, parts, np.arange(len(parts)), calls, site_indices, is_sites=True)


def match_sites(sites: Intervals, intervals: Intervals) -> IntArray:
    """Return the index of each interval's equal among `sites`, which are sorted and distinct."""
    starts = np.unique(sites.start)
    site_keys, keys = (
        starts.searchsorted(each.start) * STRIDE + each.length for each in (sites, intervals)
    )
    return site_keys.searchsorted(keys)


def _build_gene_loci(cohort: Cohort, genes: Genes) -> Loci:
    by_gene = np.argsort(genes.table["gene"].to_numpy(), kind="stable")
    parts = cohort.chromosomes.to_global_intervals(genes.table)[by_gene]
    part_loci = genes.table["gene"].to_numpy()[by_gene]
    # A gene with several intervals is reported at the one that the most calls hit.
    calls, weights = cohort.intervals, cohort.call_weights
    by_end = np.argsort(calls.end)
    hit_counts = np.append(0, np.cumsum(weights))[calls.start.searchsorted(parts.end, "right")]
    ended_counts = np.append(0, np.cumsum(weights[by_end]))
    hit_counts -= ended_counts[calls.end[by_end].searchsorted(parts.start)]
    order = np.lexsort((parts.start, -hit_counts, part_loci))
    reported = genes.table[by_gene[order[np.diff(part_loci[order], prepend=-1) > 0]]]
    table = reported.select(INTERVAL_COLUMNS).with_columns(gene=genes.names)
    table = _rename_chromosomes(table, cohort.chromosomes)
    return Loci(table, parts, part_loci, *cohort.find_gene_hits(genes))


def _rename_chromosomes(table: pl.DataFrame, chromosomes: Chromosomes) -> pl.DataFrame:
    """Spell the chromosomes of `table` as the calls do."""
    known = chromosomes.get_indices(table["chrom"]).replace_strict(
        dict(enumerate(chromosomes.names)), default=None, return_dtype=pl.String
    )
    return table.with_columns(chrom=pl.coalesce(known, pl.col("chrom").str.strip_prefix("chr")))


def _build_windows(calls: Intervals, spec: LocusSpec) -> Intervals:
    width = round(1000 * spec.window_kb)
    step = width // 2 if spec.step_kb is None else round(1000 * spec.step_kb)
    if not 100 <= step <= width <= 10**9:
        raise InputError(
            f"Windows of {spec.window_kb:g} kb cannot be {step / 1000:g} kb apart. "
            "Specify --step-kb from 0.1 up to --window-kb, and --window-kb up to 1,000,000."
        )
    covered = merge_intervals(calls)[0]
    origin = covered.chromosome * STRIDE
    first = np.maximum((covered.start - origin - width - 1) // step + 1, 0)
    interval_indices, numbers = expand_ranges(first, (covered.end - origin - 1) // step + 1)
    start = np.unique(origin[interval_indices] + numbers * step + 1)
    return Intervals(start, start + width - 1)
