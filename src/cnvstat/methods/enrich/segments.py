"""Random segments: the calls moved to random positions with a similar number of probes.

Overlapping calls move together, as one block, so that recurrent calls hit no more genes at random
than they do at their own positions.
"""

import numpy as np

from cnvstat.array_types import IntArray
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.genome.intervals import (
    Intervals,
    compute_depth,
    compute_group_bounds,
    merge_intervals,
)
from cnvstat.jit import jit
from cnvstat.methods.enrich.case_only_data import CaseOnlyData
from cnvstat.stats.null_sampling import DrawMatrix

PROBE_TOLERANCE = 0.1
# After this many rejected positions a block is not moved, which is conservative.
_MAX_ATTEMPTS = 1000
_MAX_COVERED_FRACTION = 0.5


class RandomSegments:
    """A sampler of positions for the distinct calls of `data`."""

    def __init__(self, data: CaseOnlyData, probes: IntArray | None) -> None:
        self.data = data
        self.probes = np.empty(0, dtype=np.int64) if probes is None else probes
        self.calls = Intervals(*np.unique([data.calls.start, data.calls.end], axis=1))
        self.blocks, self.block_indices = merge_intervals(self.calls)
        self.allowed = _find_allowed_intervals(data, self.probes)
        fraction = self.blocks.length.sum() / self.allowed.length.sum()
        if fraction > _MAX_COVERED_FRACTION:
            raise InputError(
                f"The calls cover {fraction:.0%} of the genome, which is too much to position them "
                "at random. Keep fewer with --max-freq or --type, or test them against controls."
            )

    def draw_shifts(self, rng: np.random.Generator, draw_count: int) -> IntArray:
        """Return the displacement of each call (column) in each draw (row)."""
        blocks, allowed = self.blocks, self.allowed
        longest_first = np.argsort(-blocks.length, kind="stable")
        arrays = blocks.start, blocks.length, longest_first, allowed.start, allowed.length
        starts = [_draw_block_starts(*arrays, self.probes, rng) for _ in range(draw_count)]
        return np.asarray(np.array(starts) - blocks.start)[:, self.block_indices]

    def draw_gene_hits(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        """Return whether each gene of the universe (row) is hit in each draw (column)."""
        genes, calls, shifts = self.data.genes, self.calls, self.draw_shifts(rng, draw_count)
        moved = Intervals((calls.start + shifts).ravel(), (calls.end + shifts).ravel())
        call_indices, gene_indices = genes.find_hits(self.data.chromosomes, moved)
        is_hit = np.zeros((len(genes), draw_count), dtype=np.float32)
        is_hit[gene_indices, call_indices // len(calls)] = 1
        return is_hit[self.data.universe]

    def report_unmatched_calls(self) -> None:
        """Record the fraction of calls for which a draw finds no position, if there are any."""
        if fraction := np.mean(self.draw_shifts(np.random.default_rng(0), 8) == 0):
            record_note(
                f"About {fraction:.2%} of calls have no matching position, and do not move."
            )


def _find_allowed_intervals(data: CaseOnlyData, probes: IntArray) -> Intervals:
    """Return the span of genes, calls and probes on each chromosome, minus the excluded regions."""
    parts, gene_indices = data.gene_parts
    parts, calls, excluded = parts[np.isin(gene_indices, data.universe)], data.calls, data.excluded
    probes = probes[np.isin(Intervals(probes, probes).chromosome, parts.chromosome)]
    known = Intervals(
        np.concatenate([parts.start, calls.start, probes]),
        np.concatenate([parts.end, calls.end, probes]),
    )
    chromosomes, chromosome_indices = np.unique(known.chromosome, return_inverse=True)
    spans = compute_group_bounds(known, chromosome_indices, chromosomes.size)
    # Counted twice, an excluded region has a depth above 1 whether or not it lies in a span.
    segments, depths = compute_depth(
        Intervals(
            np.concatenate([spans.start, excluded.start, excluded.start]),
            np.concatenate([spans.end, excluded.end, excluded.end]),
        )
    )
    return segments[depths == 1]


@jit
def _draw_block_starts(
    starts: IntArray,
    lengths: IntArray,
    order: IntArray,
    allowed_starts: IntArray,
    allowed_lengths: IntArray,
    probes: IntArray,
    rng: np.random.Generator,
) -> IntArray:
    """Draw a start for each block, so that none overlaps another or leaves an allowed interval.

    `order` is by decreasing length, so a block overlaps an earlier one only if an end lies in it.
    """
    cumulative = np.cumsum(allowed_lengths)
    new_starts = starts.copy()
    # The allowed bases are divided into bins, each with a linked list of the blocks over it.
    width = cumulative[-1] // starts.size + 1
    heads, links = np.full(starts.size, -1), np.empty((3 * starts.size, 3), np.int64)
    link_count = 0
    for block in order:
        length = lengths[block]
        expected = _count_probes(probes, starts[block], length)
        for _ in range(_MAX_ATTEMPTS):
            first = int(rng.random() * cumulative[-1])
            last, index = first + length - 1, np.searchsorted(cumulative, first, side="right")
            start = allowed_starts[index] + allowed_lengths[index] - (cumulative[index] - first)
            if (
                last >= cumulative[index]
                or _is_occupied(first, heads[first // width], links)
                or _is_occupied(last, heads[last // width], links)
                or abs(_count_probes(probes, start, length) - expected) > PROBE_TOLERANCE * expected
            ):
                continue
            for bin_index in range(first // width, last // width + 1):
                links[link_count, 0], links[link_count, 1] = first, last
                links[link_count, 2] = heads[bin_index]
                heads[bin_index], link_count = link_count, link_count + 1
            new_starts[block] = start
            break
    return new_starts


@jit
def _is_occupied(base: int, link: int, links: IntArray) -> bool:
    while link >= 0 and not links[link, 0] <= base <= links[link, 1]:
        link = links[link, 2]
    return link >= 0


@jit
def _count_probes(probes: IntArray, start: int, length: int) -> int:
    return int(np.searchsorted(probes, start + length) - np.searchsorted(probes, start))
