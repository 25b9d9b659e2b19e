"""`--where` selects the samples that SQLite would, and evaluates nothing but conditions."""

import json
import sqlite3

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import cnvstat
from cnvstat.data.where import evaluate_condition
from cnvstat.events import Note, collect_events
from tests.commands import read_tsv, run_cli

SHEET = pl.DataFrame(
    {
        "sample": ["007", "7", "a", "A"],
        "age": ["9", "50.0", "100", None],
        "Sex": ["1", "2", "2", "0"],
        "site": ["Oslo", "oslo", "3", None],
        "age at onset": ["-1", "50", "1e1", "4"],
        "f.eid": ["1", "0", "TRUE", "no"],
        "visit": ["2019-12-31", "2020-01-01", "2021-05-05", None],
    }
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("age > 10", [False, True, True, None]),
        ("10 < AGE", [False, True, True, None]),
        ("age > '10'", [False, True, True, None]),
        ("age == 50", [False, True, False, None]),
        ("age is null", [False, False, False, True]),
        ("sex = 'F'", [False, True, True, None]),
        ('sex == "female"', [False, True, True, None]),
        ("sex != 2", [True, False, False, None]),
        ("site in ('OSLO', 4)", [True, True, False, None]),
        ("site = 3", [False, False, True, None]),
        ('"age at onset" = -1 or `age at onset` = 10', [True, False, True, False]),
        ('age = "age at onset"', [False, True, False, None]),
        ("f.eid = true", [True, False, True, False]),
        ("sample in ('7', 'a')", [False, True, True, False]),
        ("(age > 10) & (age < 60)", [False, True, False, None]),
        ("visit >= '2020-01-01'", [False, True, True, None]),
    ],
)
def test_condition_selects_expected_samples(text, expected):
    assert evaluate_condition(SHEET, text).to_list() == expected


def test_random_conditions_agree_with_sqlite():
    rng = np.random.default_rng(1)
    rows = [
        [None if value == 12 else int(value) for value in row]
        for row in rng.integers(-2, 13, (60, 2))
    ]
    numeric = pl.DataFrame(rows, ["a", "b"], orient="row")
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (a REAL, b REAL)")
    database.executemany("INSERT INTO t VALUES (?, ?)", rows)
    atoms = "a > 3", "b <= 10", "a = b", "a != -1", "a NOT IN (1, 10)", "b IS NOT NULL"
    atoms += "a NOT BETWEEN 2 AND 9", "2 * a - b / 4 >= 5", "a + b IN (4, 5)", "3 = b", "-a < b"
    for _ in range(100):
        template = rng.choice(["{} AND {} OR {}", "NOT ({} OR {}) AND {}", "{} OR NOT {} OR {}"])
        text = template.format(*rng.choice(atoms, 3))
        expected = [value for (value,) in database.execute(f"SELECT {text} FROM t")]
        for sheet in numeric, numeric.cast(pl.String):
            assert evaluate_condition(sheet, text).to_list() == expected, text
    database.close()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "one condition|cannot be parsed"),
        ("age > 1; age > 2", "one condition"),
        ("age > 1; DROP TABLE t", "cannot be parsed"),
        ("age IN (SELECT age FROM read_csv('sheet.csv'))", "does not support"),
        ("age > (SELECT 1)", "does not support"),
        ("length(site) > 1", "does not support"),
        ("age", "does not support"),
        ("1 < age < 60", "does not support"),
        ("age > 1 & age < 60", "does not support"),
        ("site = 'Oslo", "cannot be parsed"),
        ("1 = 1", "no column"),
        ("agee > 1", "Did you mean 'age'"),
        ('"agee" > 1', "not a column"),
        ("\"sitee\" = 'Oslo'", "no column|not a column"),
        ("site = Oslo", "single quotes"),
        ("site > 1", "contains text"),
        ("age = NULL", "IS NULL"),
        ("age > '2020-01-01'", "to be dates"),
        ("(" * 2000 + "age > 1" + ")" * 2000, "cannot be parsed"),
        ("age" + " + 1" * 2000 + " > 1", "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_condition_is_rejected(text, message):
    with pytest.raises(cnvstat.InputError, match=message):
        evaluate_condition(SHEET, text)


def test_absent_level_is_reported():
    with collect_events() as log:
        evaluate_condition(SHEET, "site != 'Olso' AND sex = 'm' AND age != 3")
    assert log.get_events(Note) == [Note("--where: no sample has site 'Olso'.")]


def test_where_equals_a_smaller_cohort_and_counts_exclusions(tmp_path):
    cohort = cnvstat.simulate(people=400).cohort
    ages = pl.Series("years old", [None, *range(1, 400)])
    cohort = cohort.with_columns([ages])
    where, subset = '"years old" >= 90', cohort.select_samples(np.arange(400) >= 90)
    results = cnvstat.run_test(cnvstat.burden, cohort, where=where)
    assert_frame_equal(results["burden"], cnvstat.burden(subset))
    assert [step.sample_count for step in results.exclusions if "--where" in step.reason] == [89, 1]
    with pytest.raises(cnvstat.InputError, match="None of the 400 samples satisfies `where`"):
        cnvstat.scan(cohort, where='"years old" > 400')

    # The sheet is wide, so only the columns that the options name are read.
    padding = [pl.lit(index).alias(f"x{index}") for index in range(120)]
    cohort.samples.with_columns(padding).write_csv(tmp_path / "sheet.csv")
    calls = cohort.calls.with_columns(sample=cohort.samples["sample"].gather(cohort.sample_indices))
    calls.select("sample", "chrom", "start", "end", "copies").write_csv(tmp_path / "calls.csv")
    run_cli(
        *("burden", tmp_path / "calls.csv", "--samples", tmp_path / "sheet.csv"),
        *("--trait", "phenotype", "--where", where, "--max-carriers", 2, "--out", tmp_path),
    )
    expected = cnvstat.burden(subset.filter(max_carriers=2))
    assert read_tsv(tmp_path / "burden.tsv")["carriers"].equals(expected["carriers"])
    record = json.dumps(json.loads((tmp_path / "run.json").read_text()))
    assert "not satisfying --where" in record
    assert "skipped 12" in record
    assert "excludes no sample" not in record
