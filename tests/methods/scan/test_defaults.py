"""The default scan neither finds false signals nor loses true ones."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.stats import hypergeom

import cnvstat
from validation import scan_confounding, scan_power
from validation.locus_studies import compute_error_ratios, make_calls, make_cohort, make_loci


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.mark.parametrize("chrom", ["X", "Y"])
def test_sex_chromosomes_are_calibrated_without_covariates(rng, chrom):
    table = scan_confounding.scan_sex_chromosome(rng, chrom, 1500, 1500)
    assert table["p"].count() == 1500
    assert compute_error_ratios(table, [0.05])[0.05] < 1.3


def test_y_is_tested_in_males():
    status, is_male = np.arange(200) % 2, np.arange(200) % 5 < 2
    changes = -1 * (is_male & (np.arange(200) < 100))[:, None]
    sex = np.where(is_male, "M", "F")
    cohort = make_cohort(make_calls(changes, make_loci(1, "Y")), phenotype=status, sex=sex)
    row = cnvstat.scan(cohort, models="del", covariates="none").row(0, named=True)
    # Half of the carriers are cases, which is the null expectation.
    mid_p = 1 - hypergeom.pmf(20, 80, 40, 40) / 2
    assert (row["n"], row["carriers"], row["p"]) == (80, 40, pytest.approx(mid_p))


def test_y_without_variation_in_males_is_noted():
    is_male = np.arange(100) < 30
    changes = -1 * np.column_stack([np.arange(100) % 7 == 0, np.arange(100) < 9])
    calls = make_calls(changes, make_loci(2, ["1", "Y"]))
    status, sex = 1 * (np.arange(100) < 60), np.where(is_male, "M", "F")
    table = cnvstat.scan(
        make_cohort(calls, phenotype=status, sex=sex), covariates="none", models="del"
    )
    assert table["p"].is_null().to_list() == [False, True]
    assert "males" in table["note"][1]


def test_kernel_tests_adjust_x_for_sex(rng):
    status = np.arange(1500) % 2
    is_male = rng.random(1500) < np.where(status, 0.8, 0.3)
    changes = -1 * (rng.random((1500, 10)) < 0.05 * is_male[:, None])
    sex = np.where(is_male, "M", "F")
    cohort = make_cohort(make_calls(changes, make_loci(10, "X")), phenotype=status, sex=sex)
    default, adjusted = (
        cnvstat.concur(cohort, by="chromosome", covariates=c) for c in ("none", "sex")
    )
    assert default["statistic"].item() == pytest.approx(adjusted["statistic"].item())
    assert default["p"].item() > 0.01


def test_differential_no_calls_do_not_inflate_the_scan(rng):
    table = scan_confounding.scan_with_no_calls(rng, 1500, 1500)
    assert table["p"].count() > 1400
    assert compute_error_ratios(table, [0.05])[0.05] < 1.3


def test_differential_no_calls_do_not_appear_as_burden(rng):
    table = cnvstat.burden(scan_confounding.simulate_no_calls(rng, 1000, 100))
    assert table.filter(model="del", measure="calls")["p"].item() > 0.01


def test_site_matches_regression_in_genotyped_samples(rng):
    is_missing, changes = rng.random((3000, 1)) < 0.1, -rng.binomial(2, 0.3, (3000, 1))
    y, loci = (0.2 * changes[:, 0] + rng.normal(size=3000)).round(4), make_loci(1)
    cohort = make_cohort(
        make_calls(changes * ~is_missing, loci), make_calls(is_missing, loci), phenotype=y
    )
    row = cnvstat.scan(cohort, models="mirror", replicates=0).row(0, named=True)
    is_known = ~is_missing[:, 0]
    fit = sm.OLS(y[is_known], sm.add_constant(changes[is_known])).fit()
    assert (row["n"], row["carriers"]) == (is_known.sum(), np.count_nonzero(changes[is_known]))
    assert row["beta"] == pytest.approx(fit.params[1], rel=1e-6)
    assert row["se"] == pytest.approx(fit.bse[1], rel=0.02)


def test_unreliable_sites_keep_their_rows_with_the_reason(rng):
    status, loci = np.arange(1000) % 2, make_loci(3)
    is_missing = rng.random((1000, 3)) < np.column_stack(
        [0.5 + 0 * status, 0.2 * status, 0.05 + 0 * status]
    )
    changes = -1 * (rng.random((1000, 3)) < 0.2) * ~is_missing
    cohort = make_cohort(make_calls(changes, loci), make_calls(is_missing, loci), phenotype=status)
    table = cnvstat.scan(cohort, models="del")
    assert table["p"].is_null().to_list() == [True, True, False]
    assert "--max-missing" in table["note"][0]
    assert "associated with the trait" in table["note"][1]


def test_missingness_test_is_adjusted_for_covariates(rng):
    batch = np.arange(2000) % 2
    status, loci = 1 * (rng.random(2000) < 0.2 + 0.6 * batch), make_loci(1)
    is_missing = rng.random((2000, 1)) < 0.3 * batch[:, None]
    changes = -1 * (rng.random((2000, 1)) < 0.2) * ~is_missing
    cohort = make_cohort(
        make_calls(changes, loci), make_calls(is_missing, loci), phenotype=status, batch=batch
    )
    assert cnvstat.scan(cohort, covariates="batch", models="del")["p"].count() == 1
    with pytest.raises(cnvstat.InputError, match="No locus can be tested: no-calls are associated"):
        cnvstat.scan(cohort, covariates="none", models="del")


def test_sites_with_random_no_calls_are_found(rng):
    assert scan_power.find_sites_with_missing_genotypes(rng, 40) >= 38


def test_rare_calls_are_found_beside_a_common_cnv(rng):
    default, four_models = scan_power.find_genes_beside_common_cnvs(rng, 20, 0.1)
    assert default == 20
    assert four_models < 10


def test_recessive_model_has_the_power_of_a_test_in_males(rng):
    default, males_alone, four_models = scan_power.find_recessive_loci(rng, 60)
    assert default >= 0.85 * males_alone > 2 * four_models


def test_loco_predictions_do_not_absorb_tagged_cnvs(rng, tmp_path):
    tables = scan_power.scan_with_loco_predictions(rng, 8000, tmp_path)
    assert tables["scan"]["beta"].mean() == pytest.approx(0.28, rel=0.1)
    assert tables["scan"]["statistic"].mean() > tables["plain_scan"]["statistic"].mean()
    assert tables["burden"]["beta"].item() == pytest.approx(0.28, rel=0.1)


def test_loci_do_not_chain_by_default(rng):
    status = np.arange(2000) % 2
    causal = make_calls(scan_power.draw_rare_deletions(rng, status, 1, 30, 1), make_loci(1))
    long_calls = make_loci(1).with_columns(pl.col("start") - 10**6, pl.col("end") + 10**6)
    neutral = make_calls(-1 * (np.arange(2000) < 1000)[:, None], long_calls)
    cohort = make_cohort(pl.concat([causal, neutral]), phenotype=status)
    assert cnvstat.signals(cnvstat.scan(cohort))["start"].to_list() == [3_000_001]
    assert cnvstat.signals(cnvstat.scan(cohort, by="region")).is_empty()


def test_analyze_reports_a_locus_without_genes(rng):
    status, loci = np.arange(1000) % 2, make_loci(30)
    changes = -1 * (rng.random((1000, 30)) < 0.005)
    changes[:, 0] = scan_power.draw_rare_deletions(rng, status, 1, 30, 1)[:, 0]
    genes = loci[1:].with_columns(gene=pl.format("G{}", "start"))
    tables = cnvstat.analyze(make_cohort(make_calls(changes, loci), phenotype=status), genes=genes)
    assert tables["signals"].select("start", "unit").rows() == [(3_000_001, "cluster")]


def test_family_wise_p_is_at_most_bonferroni(rng):
    status = np.arange(1000) % 2
    changes = scan_power.draw_rare_deletions(rng, status, 5, 40, 1)
    table = cnvstat.scan(
        make_cohort(make_calls(changes, make_loci(5)), phenotype=status), models="del"
    )
    assert table["p_fwer"].to_list() == pytest.approx((5 * table["p"]).to_list())


def test_sites_that_overlap_are_tested_separately(rng):
    sites = pl.DataFrame(
        {"chrom": ["1", "1"], "start": [100, 100], "end": [900, 1000], "name": ["a", "b"]}
    )
    changes = rng.integers(-2, 5, (500, 2))
    y = (changes[:, 0] + rng.normal(size=500)).round(3)
    cohort = replace(make_cohort(make_calls(changes, sites.drop("name")), phenotype=y), sites=sites)
    table = cnvstat.scan(cohort, models="dosage")
    assert table.select("name", "unit", "signal").rows() == [("a", "site", 1), ("b", "site", None)]
    assert table["beta"][0] == pytest.approx(np.polyfit(changes[:, 0], y, 1)[0])


def test_dosage_uses_log2_ratios_on_both_sides_of_the_threshold(rng):
    log2 = rng.normal(0.3, 0.3, 200).round(3)
    y = (2 * log2 + rng.normal(size=200)).round(3)
    ids = [f"t{index}" for index in range(200)]
    segments = pl.DataFrame(
        {"ID": ids, "chrom": "7", "loc.start": 100, "loc.end": 900, "seg.mean": log2}
    )
    cohort = cnvstat.read(segments, pl.DataFrame({"sample": ids, "phenotype": y}))
    genes = pl.DataFrame({"chrom": ["7"], "start": [200], "end": [300], "gene": ["EGFR"]})
    row = cnvstat.scan(cohort, genes=genes).filter(model="dosage").row(0, named=True)
    assert row["beta"] == pytest.approx(np.polyfit(log2, y, 1)[0])
    assert row["carriers"] == np.sum(np.abs(log2) >= 0.3)


def test_listed_regions_honour_overlap_and_type():
    rows = [
        (0, 100, 199, -1),
        (1, 100, 129, -1),
        (1, 170, 199, -1),
        (2, 100, 139, -1),
        (2, 110, 139, -1),
        (3, 100, 199, 1),
    ]
    calls = pl.DataFrame(rows, ["person", "start", "end", "change"], orient="row").with_columns(
        chrom=pl.lit("1")
    )
    cohort = make_cohort(calls, phenotype=np.arange(20) % 2)
    region = pl.DataFrame({"chrom": ["1"], "start": [100], "end": [199]})

    def count_carriers(regions, **options):
        return dict(
            cnvstat.scan(cohort, regions=regions, **options).select("model", "carriers").rows()
        )

    assert count_carriers(region, models="del,dup") == {"del": 3, "dup": 1}
    assert count_carriers(region, models="del,dup", min_locus_overlap=0.5) == {"del": 2, "dup": 1}
    assert count_carriers(region.with_columns(type=pl.lit("Loss"))) == {"del": 3}


def test_autism_recurrent_loci_have_the_published_counts(data):
    directory = data / "autism"
    table = cnvstat.scan(
        cnvstat.read(directory / "agp.cnv"),
        regions=directory / "recurrent_loci_hg18.txt",
        min_locus_overlap=0.5,
        replicates=0,
    )
    row = table.filter(pl.col("name").str.starts_with("22q11"), model="dup")
    assert row.select("case_carriers", "control_carriers").rows() == [(5, 1)]
