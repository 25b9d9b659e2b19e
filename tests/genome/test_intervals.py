"""Interval operations, compared with Python sets of positions."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cnvstat.genome.clusters import cluster_intervals
from cnvstat.genome.intervals import (
    STRIDE,
    Intervals,
    compute_depth,
    count_covered_bases,
    find_overlaps,
    merge_intervals,
)


def make_intervals(rows):
    start = np.array([chrom * STRIDE + start for chrom, start, _ in rows], dtype=np.int64)
    return Intervals(start, start + np.array([extra for *_, extra in rows], dtype=np.int64))


intervals = st.lists(
    st.tuples(st.integers(0, 1), st.integers(1, 30), st.integers(0, 9)), max_size=12
).map(make_intervals)


def to_position_sets(intervals):
    return [set(range(a, b + 1)) for a, b in zip(intervals.start, intervals.end, strict=True)]


@given(intervals, intervals)
def test_overlaps_lists_each_pair_once(a, b):
    expected = [
        (i, j)
        for i, x in enumerate(to_position_sets(a))
        for j, y in enumerate(to_position_sets(b))
        if x & y
    ]
    assert sorted(zip(*find_overlaps(a, b), strict=True)) == expected


@given(intervals)
def test_merge_gives_disjoint_unions(a):
    merged, row = merge_intervals(a)
    assert (merged.start[1:] > merged.end[:-1]).all()
    for k, region in enumerate(to_position_sets(merged)):
        assert region == set().union(*to_position_sets(a[row == k]))


def test_adjacent_intervals_are_not_merged():
    assert merge_intervals(make_intervals([(0, 1, 4), (0, 6, 4), (0, 10, 1)]))[1].tolist() == [
        0,
        1,
        1,
    ]


@given(intervals)
def test_depth_counts_every_base(a):
    segments, depths = compute_depth(a)
    actual = {
        base: n
        for segment, n in zip(to_position_sets(segments), depths, strict=True)
        for base in segment
    }
    assert actual == Counter(base for interval in to_position_sets(a) for base in interval)


@given(intervals, intervals)
def test_covered_counts_shared_bases(a, cover):
    union = set().union(*to_position_sets(cover))
    assert count_covered_bases(a, cover).tolist() == [len(x & union) for x in to_position_sets(a)]


@given(intervals)
def test_offset_groups_never_overlap(a):
    groups = np.arange(len(a)) % 3
    within = {(i, j) for i, j in zip(*find_overlaps(a, a), strict=True) if groups[i] == groups[j]}
    assert (
        set(zip(*find_overlaps(a.offset_by_group(groups), a.offset_by_group(groups)), strict=True))
        == within
    )


@given(intervals)
def test_each_cluster_has_a_representative_with_half_reciprocal_overlap(a):
    labels = cluster_intervals(a)
    for label in set(labels):
        members = to_position_sets(a[labels == label])
        assert any(all(2 * len(f & m) >= max(len(f), len(m)) for m in members) for f in members)


def test_clusters_do_not_chain():
    staggered = make_intervals([(0, 1 + 40 * k, 99) for k in range(6)])
    assert len(merge_intervals(staggered)[0]) == 1
    assert cluster_intervals(staggered).tolist() == [0, 0, 1, 1, 2, 2]
