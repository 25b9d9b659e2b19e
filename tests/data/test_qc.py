import cnvstat
from tests.inputs import format_calls, make_cohort, make_frame


def make_cohort_with_counts(counts, batches=None):
    """Return a cohort of alternating cases and controls with the call counts `counts`."""
    samples = [
        f"p{k:02} {1 - k % 2} {(batches or 'a' * len(counts))[k]}" for k in range(len(counts))
    ]
    calls = [f"p{k:02} 1 {j}001 {j}100 1" for k, n in enumerate(counts) for j in range(1, n + 1)]
    return make_cohort(*calls, sheet=make_frame("sample phenotype batch", *samples))


def test_duplicates_and_overlaps_are_reported_and_can_be_removed(caplog):
    cohort = make_cohort("a 1 1 50 1", "a 1 1 50 1", "a 1 50 200 0", "a 1 9 20 3", "b 1 1 50 1")
    assert "3 calls repeat or overlap" in caplog.text
    assert len(cohort.qc(drop_duplicates=True).calls) == 4
    assert format_calls(cohort.qc(merge_overlaps=True)) == [
        "b 1:1-50 -1",
        "a 1:1-200 -2",
        "a 1:9-20 +1",
    ]


def test_joining_requires_same_sample_same_copies_and_short_gap():
    cohort = make_cohort(
        "a 1 1 100 1", "a 1 1100 1200 1", "a 1 2201 2300 1", "a 1 2400 2500 0", "b 1 101 200 1"
    )
    assert format_calls(cohort.qc(join_gap_kb=1)) == [
        "a 1:1-1200 -1",
        "b 1:101-200 -1",
        "a 1:2201-2300 -1",
        "a 1:2400-2500 -2",
    ]


def test_extreme_outlier_exceeds_ten_and_the_batch_threshold():
    def list_excluded_counts(counts, batches=None):
        remaining = (
            make_cohort_with_counts(counts, batches).qc(outliers="extreme").call_counts.tolist()
        )
        return sorted(set(counts) - set(remaining))

    assert list_excluded_counts([1] * 9 + [10, 11]) == [11]
    # The carriers' quartiles are 10 and 14, so the threshold is 26. Non-carriers do not count.
    assert list_excluded_counts([0] * 20 + [10] * 5 + [14] * 5 + [26, 27]) == [27]
    assert list_excluded_counts([1] * 20 + [15] + [30] * 4, "a" * 21 + "b" * 4) == [15]


def test_strict_rule_uses_count_and_length():
    assert (
        make_cohort_with_counts([1, 1, 2, 2, 2, 3, 3, 5, 6]).qc(outliers="strict").call_counts.max()
        == 3
    )
    cohort = make_cohort(*(f"p{k} 1 1 {100 + k} 1" for k in range(8)), "long 1 1 900 1")
    assert cohort.qc(outliers="strict").intervals.length.max() == 107


def test_qc_table_splits_each_step_by_status_and_gives_rates_by_batch():
    cohort = make_cohort_with_counts([12, 1, 1, 1, 1, 1, 2, 0], "aaaaaabb").qc(outliers="extreme")
    table = cnvstat.qc_table(cohort.filter(exclude="1:2001-2100"))
    assert table.drop("name", "records", "calls_per_person").rows() == [
        ("removed", 1, 1, 0, 12, 12, 0, None, None),
        ("removed", 0, 0, 0, 1, 1, 0, None, None),
        ("kept", 7, 3, 4, 6, 3, 3, 1, 0.75),
        ("batch", 5, 2, 3, 5, 2, 3, 1, 1),
        ("batch", 2, 1, 1, 1, 1, 0, 1, 0),
    ]
