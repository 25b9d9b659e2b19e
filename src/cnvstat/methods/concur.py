"""CONCUR, the copy-number curve kernel (Brucker et al. 2020, PLoS Comput Biol).

    Kᵢⱼ = Σ over bases of min(loss depthᵢ, loss depthⱼ) + min(gain depthᵢ, gain depthⱼ)

The smaller of two depths is the number of levels that both attain. So K has a sparse factor, with
one column for each level of each segment between breakpoints.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import Loci, LocusSpec
from cnvstat.data.matrices import build_reduced_matrix
from cnvstat.events import record_note
from cnvstat.genome.intervals import (
    Intervals,
    compute_depth,
    compute_group_bounds,
    compute_overlap_length,
    expand_ranges,
    find_overlaps,
    merge_intervals,
)
from cnvstat.methods.base import AssociationTest, Tables
from cnvstat.methods.kernels import KernelBuilder, make_sparse_kernel_builder
from cnvstat.methods.regional import run_regional_tests
from cnvstat.options.kernels import ConcurOptions

MAX_EXACT_ENTRIES = 15_000_000


@dataclass(frozen=True)
class ConcurTest(AssociationTest[LocusGenotypes]):
    options: ConcurOptions
    loci: LocusSpec

    def build_features(self, cohort: Cohort) -> LocusGenotypes:
        return LocusGenotypes.from_spec(cohort, self.loci, is_grouped=False)

    def test_trait(
        self, features: LocusGenotypes, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        seed = self.options.seed
        return {
            "concur": run_regional_tests(features, data, make_curve_kernels, seed, thread_count)
        }


def make_curve_kernels(cohort: Cohort, loci: Loci) -> KernelBuilder:
    """Return each locus's kernel, from the parts of the calls that lie in it."""
    call_indices, locus_indices, clipped = loci.clip_calls(cohort)
    depths, depth_ranks = np.unique(np.abs(cohort.change[call_indices]), return_inverse=True)
    # A layer is one level of one clipped call.
    pair_indices, levels = expand_ranges(0 * depth_ranks, depth_ranks + 1)
    call_indices, locus_indices = call_indices[pair_indices], locus_indices[pair_indices]
    is_gain, sample_indices = cohort.change[call_indices] > 0, cohort.sample_indices[call_indices]
    layers = clipped[pair_indices].offset_by_group(
        (2 * locus_indices + is_gain) * depths.size + levels
    )
    # A sample's overlapping calls attain a level only once.
    runs = merge_intervals(layers.offset_by_group(sample_indices))[1]
    first_layers = np.unique(runs, return_index=True)[1]
    layers = compute_group_bounds(layers, runs, first_layers.size)

    segments = _split_at_breakpoints(layers)
    layer_indices, segment_indices = find_overlaps(layers, segments)
    overlap = compute_overlap_length(layers[layer_indices], segments[segment_indices])
    matrix = build_reduced_matrix(
        sample_indices[first_layers[layer_indices]],
        segment_indices,
        overlap / segments.length[segment_indices],
        (len(cohort.samples), len(segments)),
        np.add,
    )
    segment_layers = np.empty(len(segments), dtype=np.int64)
    segment_layers[segment_indices] = first_layers[layer_indices]
    areas = segments.length * np.diff(depths, prepend=0.0)[levels[segment_layers]]
    indices = locus_indices[segment_layers], np.arange(len(segments))
    weights = sparse.csr_array((areas, indices), (len(loci), len(segments)))
    return make_sparse_kernel_builder(matrix, weights)


def _split_at_breakpoints(layers: Intervals) -> Intervals:
    """Split at every breakpoint, or at every n-th if the factor would exceed its size limit."""
    segments, depths = compute_depth(layers)
    stride = math.ceil(depths.sum() / MAX_EXACT_ENTRIES)
    if stride <= 1:
        return segments
    record_note(f"CONCUR: there are so many calls that curves are averaged over {stride} segments.")
    is_start = np.arange(depths.size) % stride == 0
    is_start[1:] |= segments.start[1:] > segments.end[:-1] + 1
    return compute_group_bounds(segments, np.cumsum(is_start) - 1, int(is_start.sum()))
