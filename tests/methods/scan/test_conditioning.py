"""--condition and --stepwise."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import cnvstat
from validation.locus_studies import make_calls, make_cohort, make_loci
from validation.ragged_deletions import GENES, draw_deletions, draw_trait, simulate_study

CAUSAL_REGION = "chr1:3,180,001-3,190,000"


def scan_signals(cohort, **options):
    return cnvstat.signals(cnvstat.scan(cohort, replicates=0, stepwise=True, **options))


@pytest.mark.parametrize("name", ["burden", "ccret", "ckat", "concur", "enrich", "scan"])
def test_condition_equals_a_covariate_of_the_carriers(name):
    rng = np.random.default_rng(0)
    changes = -1 * (rng.random((800, 20)) < 0.05)
    trait = draw_trait(rng, -2.0 * changes[:, 9], 0.3)
    cohort = make_cohort(make_calls(changes, GENES[:, :3]), phenotype=trait, carrier=-changes[:, 9])
    function, options = getattr(cnvstat, name), {}
    if name == "enrich":
        options = {"genes": GENES, "sets": {"set": ["G8", "G9"]}, "set_null": "paper"}
    actual = function(cohort, condition=f"{CAUSAL_REGION}:del", **options)["p"]
    expected = function(cohort, covariates="carrier", **options)["p"]
    np.testing.assert_allclose(actual, expected, rtol=1e-6)
    assert not actual.equals(function(cohort, **options)["p"])


@pytest.mark.parametrize("case_fraction", [None, 0.01])
def test_neighbours_of_the_causal_gene_are_null_after_conditioning(case_fraction):
    rng, z = np.random.default_rng(1), []
    for _ in range(12):
        cohort = simulate_study(rng, 8000, 400, case_fraction, 3, [9])
        table = cnvstat.scan(
            cohort, genes=GENES, models="del", replicates=0, condition=f"{CAUSAL_REGION}:del"
        )
        assert table.filter(gene="G9")["p"].item() is None
        z += table.filter(pl.col("gene").is_in(["G7", "G11"]))["z_calibrated"].to_list()
    assert stats.kstest(z, "norm").pvalue > 0.01


def test_condition_removes_a_large_cnv_around_a_common_one_and_an_additive_effect():
    rng = np.random.default_rng(2)
    changes = -rng.binomial(2, [0.01, 0.3], (4000, 2))
    loci = pl.DataFrame({"chrom": "1", "start": [10**6, 1_200_000], "end": [2 * 10**6, 1_201_000]})
    trait = rng.normal(size=4000) + 2 * (changes[:, 0] < 0) + changes.min(axis=1)
    cohort = make_cohort(make_calls(changes, loci), phenotype=trait)
    table = cnvstat.scan(cohort, replicates=0, condition="1:1000000-2000000")
    assert (table["p"].drop_nulls() > 0.001).all()


def test_condition_reads_a_file_and_names_regions_without_calls(tmp_path):
    cohort = simulate_study(np.random.default_rng(3), 500, 100, None, 1, [9])
    path = tmp_path / "regions.tsv"
    path.write_text("chrom\tstart\tend\tname\ttype\n1\t3180001\t3190000\tA\tdel\n1\t1\t9\tB\tdup\n")
    results = cnvstat.run_test(cnvstat.burden, cohort, condition=path)
    assert results["burden"].equals(cnvstat.burden(cohort, condition=f"{CAUSAL_REGION}:DEL"))
    assert "have no call: B." in " ".join(note.message for note in results.notes)
    with pytest.raises(cnvstat.InputError, match="has no call in"):
        cnvstat.burden(cohort, condition=f"{CAUSAL_REGION}:dup")


def test_stepwise_splits_one_signal_into_its_causal_genes():
    cohort = simulate_study(np.random.default_rng(4), 4000, 400, None, 1.5, [8, 10])
    table = cnvstat.scan(cohort, genes=GENES, replicates=0)
    assert table.filter(pl.col("gene").is_in(["G8", "G10"]))["signal"].unique().to_list() == [1]
    signals = scan_signals(cohort, genes=GENES).filter("independent")
    assert signals["signal"].to_list() == [1, 2]
    assert signals["p_conditional"][0] == signals["p"][0]
    assert signals["genes"][1] in ("G8", "G10")


@pytest.mark.parametrize("chromosomes", [["1", "1", "1"], ["1", "2", "X"]])
def test_stepwise_rejects_a_passenger_and_equals_condition(chromosomes):
    rng = np.random.default_rng(5)
    changes = -1 * (rng.random((3000, 3)) < 0.05)
    changes[:2000, 1] = changes[:2000, 0]
    trait = rng.normal(size=3000) + changes @ [1.5, 0, 0.7]
    cohort = make_cohort(make_calls(changes, make_loci(3, chromosomes)), phenotype=trait)
    signals = scan_signals(cohort).sort("start")
    assert signals["independent"].to_list() == [True, False, True]
    condition = "1:3000001-3010000" + ",1:3040001-3050000" * (chromosomes[2] == "1")
    expected = cnvstat.scan(cohort, replicates=0, models="del", condition=condition)
    assert signals["p_conditional"][1] == pytest.approx(expected["p"][1])


def test_stepwise_without_a_signal_adds_empty_columns():
    rng = np.random.default_rng(6)
    cohort = make_cohort(draw_deletions(rng, 500, 50)[0], phenotype=rng.normal(size=500))
    assert scan_signals(cohort)["p_conditional"].is_empty()
