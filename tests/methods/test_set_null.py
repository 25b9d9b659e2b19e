"""The competitive null of the gene-set tests, and the leading locus."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.special import ndtr

import cnvstat
from cnvstat.methods.set_null.rotation import RotationNull
from cnvstat.report.findings import split_sets_by_locus
from validation.set_null import (
    compute_hard_log_odds,
    draw_case_status,
    draw_hard_sets,
    draw_sets,
    read_autism_study,
    simulate_null_study,
)


@pytest.fixture(scope="module")
def study():
    return simulate_null_study(4000)


@pytest.mark.parametrize("set_size", [3, 40])
def test_rotation_tail_matches_enumerated_rotations(set_size):
    rng, size = np.random.default_rng(1), 20_000
    values = rng.chisquare(1, size).clip(0, 16)
    null = RotationNull.from_statistics(values, sparse.eye_array(size).tocsc(), np.arange(size), 2)
    indices = (rng.choice(size, set_size, replace=False) + np.arange(size)[:, None]) % size
    rows = np.repeat(np.arange(size), set_size)
    members = sparse.csr_array((np.ones(rows.size), (rows, indices.ravel())), (size, size))
    p = np.sort(ndtr(-null.compute_z(members)))
    ranks = np.array([60, 200, 1000, 10_000])
    assert p[ranks] == pytest.approx(ranks / size, rel=0.3)


def test_no_set_is_significant_when_every_gene_adds_risk(study):
    (cohort, genes, genotypes), rng = study, np.random.default_rng(2)
    log_odds = 3 * compute_hard_log_odds(rng, cohort, genotypes)["every gene"]
    cohort = cohort.with_columns([draw_case_status(rng, "t", log_odds, 0.5)])
    options = {"trait": "t", "genes": genes, "sets": draw_hard_sets(rng, genes, 60)}
    table = cnvstat.enrich(cohort, **options)
    assert (table["p"] < 0.05).mean() <= 0.08
    assert (table["q"] <= 0.05).sum() == 0
    assert (cnvstat.enrich(cohort, set_null="paper", **options)["q"] <= 0.05).sum() >= 10
    tested = table.drop_nulls("p")
    assert (tested["p"] >= tested.select(pl.max_horizontal("p_adjusted", "p_rotation"))[:, 0]).all()
    rotated = tested.filter(p_method="rotation")
    assert 2 * ndtr(-rotated["z_calibrated"].abs().to_numpy()) == pytest.approx(rotated["p"])
    assert rotated.filter(
        pl.col("p") > 0.05, (pl.col("ci_low") > 1) | (pl.col("ci_high") < 1)
    ).is_empty()


def test_causal_set_ranks_first_among_overlapping_sets():
    study = cnvstat.simulate(people=8000)
    sets = draw_sets(np.random.default_rng(1), study.genes.names, 200, 15, 1000)
    sets = {"causal": study.sets["risk_set"], "most": study.genes.names[:10_000].to_list()} | sets
    table = cnvstat.enrich(study.cohort, genes=study.genes, sets=sets)
    assert table["p"].arg_min() == 0
    assert table["p_without_leading_locus"][0] < 1e-3
    assert (table["q"][2:] <= 0.05).sum() <= 1
    assert table["set_null"].to_list() == ["competitive", "paper"] + ["competitive"] * 200


@pytest.mark.parametrize("set_null", ["competitive", "paper"])
def test_set_at_one_deletion_is_reported_as_the_locus(study, set_null):
    (cohort, genes, _), rng = study, np.random.default_rng(3)
    cases = np.flatnonzero(cohort.samples["phenotype"] == "case")[:25]
    position = {"chrom": "3", "start": 50_000_000, "end": 53_000_000}
    added = pl.DataFrame({"person": cases}).with_columns(
        **{name: pl.lit(value) for name, value in position.items()}, change=-1
    )
    calls = pl.concat([cohort.calls.select(added.columns), added], how="vertical_relaxed")
    cohort = cnvstat.Cohort.from_frames(cohort.samples, calls)
    inside = genes.table.filter(pl.col("start").is_between(50e6, 53e6), chrom="3")["gene"]
    members = genes.names.gather(inside).to_list() + genes.names.sample(20, seed=1).to_list()
    sets = {"locus": members} | draw_sets(rng, genes.names, 5, 20, 50)
    table = cnvstat.enrich(cohort, genes=genes, sets=sets, set_null=set_null)
    pathways, loci = split_sets_by_locus(table.filter(pl.col("q") <= 0.05))
    assert table["p_without_leading_locus"][0] > 0.05
    assert pathways.is_empty()
    assert loci["sets"].to_list() == [["locus"]]
    assert loci["start"][0] <= position["start"] < position["end"] <= loci["end"][0] < 55e6


def test_screened_kernel_tests_agree_with_precise_ones(study, monkeypatch):
    (cohort, genes, _), rng = study, np.random.default_rng(4)
    options = {"feature": "genes", "genes": genes, "sets": draw_sets(rng, genes.names, 12, 50, 300)}
    screened = cnvstat.ccret(cohort, **options)
    monkeypatch.setattr("cnvstat.methods.ccret.testers.SCREENING_LEVEL", 1)
    precise = cnvstat.ccret(cohort, **options)
    assert screened["p_asymptotic"].null_count() > precise["p_asymptotic"].null_count() == 0
    assert screened["statistic"].to_numpy() == pytest.approx(precise["statistic"])
    assert screened["p_adjusted"].to_numpy() == pytest.approx(precise["p_adjusted"], abs=0.12)


def test_random_sets_are_null_in_autism_data(data):
    cohort, genes, directory = read_autism_study()
    sets = draw_sets(np.random.default_rng(1), genes.names, 200, 20, 2000)
    table = cnvstat.enrich(cohort, genes=genes, sets=sets)
    assert (table["p"] < 0.05).mean() <= 0.08
    assert (table["q"] <= 0.05).mean() <= 0.01
    p = dict(cnvstat.enrich(cohort, genes=genes, sets=directory / "brain.gmt")["set", "p"].rows())
    assert p["FMR1_Targets_Darnell"] <= 0.02
    assert p["PhMm_Aggr_HematoImmune_all"] > 0.05
