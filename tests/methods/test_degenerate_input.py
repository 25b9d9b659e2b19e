"""Untestable input produces a row with a note, or an `InputError`."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cnvstat
from tests.methods.studies import RandomStudy, make_cohort, make_genes

GENES = make_genes({"A": [("1", 100, 200)], "B": [("1", 900, 950)], "C": [("1", 5000, 5100)]})


@pytest.fixture
def cohort():
    common_calls = [(sample_index, "1", 100, 200, -1) for sample_index in range(40)]
    cases_only = [(sample_index, "1", 900, 1000, 1) for sample_index in range(12)]
    return make_cohort(common_calls + cases_only, phenotype=[1] * 20 + [0] * 20)


@pytest.mark.parametrize("function", [cnvstat.ckat, cnvstat.concur, cnvstat.scan])
def test_loci_with_no_carriers_or_only_carriers_have_notes(cohort, function):
    table = function(cohort, by="gene", genes=GENES)
    table = table.filter(model="any") if "model" in table else table
    assert table["p"].is_null().to_list()[:2] == [True, False]
    assert table["note"][0].startswith("all samples are carriers")
    # A scan omits loci without carriers, unless they were listed in `regions`.
    expected = [] if function is cnvstat.scan else [(None, "no carrier")]
    assert table["p", "note"].rows()[2:] == expected
    regions = pl.DataFrame({"chrom": "1", "start": [900, 5000], "end": [950, 5100]})
    listed = function(cohort, regions=regions).filter(start=5000)
    assert set(listed["p", "note"].rows()) == {(None, "no carrier")}


@pytest.mark.parametrize("function", [cnvstat.ckat, cnvstat.concur, cnvstat.scan])
def test_regions_on_other_chromosomes_show_names_from_both(cohort, function):
    with pytest.raises(cnvstat.InputError, match=r"calls \(1\).*regions \(scaffold_9\)"):
        function(cohort, regions="scaffold_9:1-100")


def test_separation_gives_a_finite_estimate(cohort):
    row, firth = (
        cnvstat.scan(cohort, genes=GENES, **options)
        .filter(gene="B", model="dup")
        .row(0, named=True)
        for options in ({}, {"estimator": "firth"})
    )
    assert (row["case_carriers"], row["control_carriers"]) == (12, 0)
    assert firth["odds_ratio"] == pytest.approx(12.5 * 20.5 / (0.5 * 8.5), rel=1e-5)
    # The prior's score moves `shift` cases from the carriers to the non-carriers.
    shift = row["odds_ratio"] / (1 + row["odds_ratio"]) - 0.5
    expected = (12 - shift) / shift * (20 - shift) / (8 + shift)
    assert row["odds_ratio"] == pytest.approx(expected, rel=1e-5)
    # The exact two-sided mid-p is the probability of this table.
    assert row["p"] == pytest.approx(math.comb(20, 12) / math.comb(40, 12))
    sets = cnvstat.enrich(
        cohort, genes=GENES, sets={"b": ["B"]}, background=False, set_null="paper"
    )
    assert (sets["beta_method"].item(), sets["beta"].item()) == (
        "log_f",
        pytest.approx(row["beta"]),
    )


@pytest.mark.parametrize("function", [cnvstat.enrich, cnvstat.omnibus, cnvstat.ccret])
def test_a_set_without_known_genes_does_not_stop_the_others(cohort, function):
    sets = {"unknown": ["Z"], "missed": ["C"], "hit": ["B"]}
    table = function(cohort, genes=GENES, sets=sets, background=False, set_null="paper")
    assert table["note"].to_list() == [
        "none of the set's genes is in the gene file",
        "no carrier",
        None,
    ]
    assert table["q"].to_list() == [None, None, table["p"][2]]


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (cnvstat.ccret, {"feature": "genes"}, "requires `genes`"),
        (cnvstat.ccret, {"by": "gene"}, "requires `by` region or cluster"),
        (cnvstat.ccret, {"degree": 0}, "`degree` is 0"),
        (cnvstat.ccret, {"feature": "genes", "by": "exon", "genes": GENES}, "no exons"),
        (cnvstat.ckat, {"rho": 0}, "`rho` is 0"),
        (cnvstat.ckat, {"by": "gene"}, "requires `genes`"),
        (cnvstat.scan, {"models": ["dominant"]}, "Choose from del"),
        (cnvstat.scan, {"by": "window", "step_kb": 500}, "cannot be 500 kb apart"),
        (cnvstat.scan, {"replicates": -1}, "`replicates` is -1"),
        (cnvstat.analyze, {"sets": {"a": ["A"]}}, "requires `genes`"),
    ],
)
def test_invalid_options_are_rejected(cohort, function, options, message):
    with pytest.raises(cnvstat.InputError, match=message):
        function(cohort, **options)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([6, 8, 12, 30]))
def test_any_tiny_study_gives_p_values_or_notes(seed, binary, sample_count):
    study = RandomStudy(seed, binary, sample_count)
    if study.y.std() == 0:
        return
    tables = cnvstat.analyze(study.cohort, genes=study.genes, covariates=[], replicates=20)
    for table in (table for table in tables.values() if "note" in table):
        assert table.select((pl.col("p").is_between(1e-300, 1)).all()).item()
        assert table.filter(pl.col("p").is_null())["note"].null_count() == 0
        assert not np.isinf(table.select(pl.col("^(beta|se|statistic)$")).to_numpy()).any()
