import pytest
from hypothesis import given
from hypothesis import strategies as st

import cnvstat
from tests.inputs import format_calls, make_cohort, make_frame

SAMPLES = make_frame("sample x", *(f"p{k} 1" for k in range(10)))
CALLS = st.lists(
    st.tuples(st.integers(0, 5), st.integers(1, 30), st.integers(0, 12), st.sampled_from([1, 3])),
    max_size=15,
)
SCORED_COHORT = cnvstat.read(
    make_frame(
        "sample chrom start end type score probes",
        "ann 1 1 1000 del 5 30",
        "bo 1 1 2000 dup 10 20",
        "cy 2 1 3000 del NA 10",
    )
)


def build_cohort(calls):
    rows = (
        f"p{sample_index} 1 {start} {start + extra} {copies}"
        for sample_index, start, extra, copies in calls
    )
    return make_cohort("p9 2 1 9 1", *rows, sheet=SAMPLES)


def count_carriers_by_base(call, calls):
    _, start, extra, copies = call
    return [
        len({p for p, s, e, c in calls if c == copies and s <= base <= s + e})
        for base in range(start, start + extra + 1)
    ]


@given(CALLS, st.integers(1, 3))
def test_frequency_matches_a_count_at_every_base(calls, maximum):
    def is_rare(call):
        depths = count_carriers_by_base(call, calls)
        return 2 * sum(depth > maximum for depth in depths) < len(depths)

    expected = format_calls(build_cohort(filter(is_rare, calls)))
    assert format_calls(build_cohort(calls).filter(max_carriers=maximum)) == expected
    assert format_calls(build_cohort(calls).filter(max_freq=maximum / 10)) == expected


@given(CALLS)
def test_single_events_match_a_count_at_every_base(calls):
    single_events = [call for call in calls if max(count_carriers_by_base(call, calls)) == 1]
    assert format_calls(build_cohort(calls).qc(single_events=True)) == format_calls(
        build_cohort(single_events)
    )


@given(CALLS, st.randoms())
def test_row_order_has_no_effect(calls, random):
    assert build_cohort(random.sample(calls, len(calls))).calls.equals(build_cohort(calls).calls)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"type": "del"}, [0, 2]),
        ({"min_kb": 2}, [1, 2]),
        ({"max_kb": 2}, [0, 1]),
        ({"min_score": 10}, [1]),
        ({"min_probes": 20}, [0, 1]),
        ({"regions": "chr1:2000-2500"}, [1]),
        ({"exclude": "1:1000-1000"}, [2]),
        ({"exclude": "chrY"}, [0, 1, 2]),
        ({"exclude": "1:1-500", "min_overlap": 0.5}, [1, 2]),
    ],
)
def test_filter_bounds_are_inclusive_and_exclusions_are_recorded(options, expected):
    cohort = SCORED_COHORT.filter(**options)
    assert cohort.sample_indices.tolist() == expected
    assert sum(step.call_count for step in cohort.exclusions) == 3 - len(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_kb": 4}, "No call is left .* `min_kb` 4"),
        ({"max_freq": 5}, "from 0 to 1"),
        ({"min_kb": float("nan")}, "`min_kb` is nan"),
        ({"type": "loss"}, "one of del, dup, all"),
    ],
)
def test_invalid_filters_are_rejected(options, message):
    with pytest.raises(cnvstat.InputError, match=message):
        SCORED_COHORT.filter(**options)
