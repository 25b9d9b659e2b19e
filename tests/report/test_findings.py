"""The error budget of the report, and the display of bounds."""

import polars as pl
import pytest

from cnvstat.cli.summaries import format_analysis, format_top_rows
from cnvstat.report.findings import classify_results, count_findings_by_trait
from cnvstat.report.findings_text import describe_findings
from validation.error_budget import analyze_null_traits, find_traits_with_findings


@pytest.fixture(scope="module")
def tables():
    return dict(analyze_null_traits(seed=0, sample_count=300, trait_count=2))


def test_levels_add_up_to_one_budget(tables):
    without_sets = {name: table for name, table in tables.items() if name != "omnibus"}
    for subset in tables, without_sets:
        levels = [result.level for result in classify_results(subset, 7).values()]
        assert 7 * sum(levels) == pytest.approx(0.05)


def test_null_run_has_no_finding(tables):
    assert not find_traits_with_findings(tables, 2)
    assert count_findings_by_trait(tables)["signals"].to_list() == [0, 0]


@pytest.mark.parametrize(("trait_count", "is_finding"), [(1, True), (10, False)])
def test_result_is_suggestive_among_many_traits(tables, trait_count, is_finding):
    subset = {name: table.filter(trait="t0") for name, table in tables.items()}
    subset["burden"] = subset["burden"].head(1).with_columns(p=0.005, q=0.005)
    sentences = describe_findings(subset, classify_results(subset, trait_count))
    (sentence,) = (text for text in sentences if "wide burden" in text)
    assert sentence.startswith("Only suggestive") != is_finding
    assert sentences[0].startswith("No association") != is_finding
    assert "1 finding at q <= 0.01" in format_analysis(subset)


def test_bounds_are_marked_and_ranked_by_asymptotic_p():
    table = pl.DataFrame({"set": ["second", "first", "third"], "p": [1e-10, 1e-10, 0.5]})
    table = table.with_columns(
        p_asymptotic=pl.Series([1e-20, 1e-30, 0.5]), p_method=pl.Series(["bound", "bound", "draws"])
    )
    rows = [line.split() for line in format_top_rows(table).splitlines()[1:]]
    assert rows == [["first", "≤1e-10"], ["second", "≤1e-10"], ["third", "0.5"]]
