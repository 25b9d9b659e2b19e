import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

import cnvstat
from tests.commands import read_tsv, run_cli
from tests.methods.studies import RandomStudy, make_cohort, make_genes
from validation.meta_rare import compute_inflation, simulate_studies


def run_scans(binary=True, **options):
    studies = (RandomStudy(seed, binary, sample_count=200) for seed in (2, 4, 6))
    return [cnvstat.scan(s.cohort, genes=s.genes, replicates=0, **options) for s in studies]


def test_effects_and_heterogeneity_match_statsmodels():
    beta, se = np.array([0.9, 0.1, -0.3, 0.5]), np.array([0.2, 0.15, 0.3, 0.25])
    p = 2 * stats.norm.sf(np.abs(beta / se))
    rows = (
        pl.DataFrame({"set": "s", "beta": b, "se": s, "p": v})
        for b, s, v in zip(beta, se, p, strict=True)
    )
    row, expected = cnvstat.meta(list(rows)).row(0, named=True), combine_effects(beta, se**2, "dl")
    actual = [row[name] for name in ("beta", "se", "beta_random", "se_random", "tau2", "i2")]
    fixed = expected.mean_effect_fe, expected.sd_eff_w_fe
    random = expected.mean_effect_re, expected.sd_eff_w_re, expected.tau2, expected.i2
    assert actual == pytest.approx([*fixed, *random])
    assert row["p_heterogeneity"] == pytest.approx(expected.test_homogeneity().pvalue)
    # With normal scores, Stouffer's weighted sum is the fixed-effect test.
    assert row["p"] == pytest.approx(row["p_asymptotic"])
    assert row["direction"] == "++-+"


def test_rare_events_are_not_overstated():
    """Five studies at 1:99 with five carriers each: P(cases among the 25 carriers) is binomial."""
    genes = make_genes({"G": [("1", 1, 100)]})

    def scan_study(cases, size):
        calls = [
            (sample_index, "1", 1, 100, -1)
            for sample_index in [*range(cases), *range(900, 905 - cases)]
        ]
        cohort = make_cohort(calls, phenotype=[1] * size + [0] * (99 * size))
        return cnvstat.scan(cohort, genes=genes, models=["del"], replicates=0)

    for cases in [1, 1, 1, 0, 0], [2, 1, 1, 0, 0], [1, 1, 1, 1, 1]:
        row = cnvstat.meta([scan_study(k, 50 + size) for size, k in enumerate(cases)]).row(
            0, named=True
        )
        strict_tail, inclusive_tail = stats.binom.sf([sum(cases), sum(cases) - 1], 25, 0.01)
        assert row["p"] == pytest.approx((strict_tail + inclusive_tail) / 2, rel=0.05)
        assert row["p_method"] == "convolution"


def test_the_command_reads_written_tables(tmp_path):
    tables = run_scans()
    for number, scan in enumerate(tables):
        scan.write_csv(tmp_path / f"{number}.tsv", separator="\t", null_value="NA")
    run_cli("meta", *tmp_path.glob("?.tsv"), "--out", tmp_path)
    written, expected = read_tsv(tmp_path / "meta.tsv"), cnvstat.meta(tables)
    assert written["p"].to_numpy() == pytest.approx(expected["p"].to_numpy(), rel=1e-5, nan_ok=True)
    assert written["n"].max() == 600


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: run_scans(by="window", window_kb=0.2)[1], "unit of test"),
        (lambda: cnvstat.burden(RandomStudy(2, True).cohort), "unit of test"),
        (lambda: run_scans(binary=False)[1], "unit of effect"),
        (lambda: run_scans()[1].with_columns(pl.col("gene") + "x"), "Only 0% of the tests"),
        (lambda: run_scans()[0], "the same results"),
    ],
)
def test_mismatched_tables_are_rejected(other, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.meta([run_scans()[0], other()])


def analyze_rare_studies(case_carriers, cases=50, controls=4950):
    """Combine studies of five carriers each; and scan them as one, adjusting for the study."""
    genes, sample_count = make_genes({"G": [("1", 1, 100)]}), cases + controls
    traits, calls = [], []
    for number, count in enumerate(case_carriers):
        traits.append([1] * (cases + number) + [0] * (controls - number))
        carriers = [*range(count), *range(sample_count - 5 + count, sample_count)]
        calls.append([(sample_index, "1", 1, 100, -1) for sample_index in carriers])
    options = {"genes": genes, "models": ["del", "mirror"], "replicates": 0}
    tables = [
        cnvstat.scan(make_cohort(study_calls, phenotype=trait), **options)
        for study_calls, trait in zip(calls, traits, strict=True)
    ]
    pooled_cohort = make_cohort(
        [
            (number * sample_count + call[0], *call[1:])
            for number, study_calls in enumerate(calls)
            for call in study_calls
        ],
        phenotype=np.concatenate(traits),
        site=[f"site{number}" for number in range(len(traits)) for _ in range(sample_count)],
    )
    return cnvstat.meta(tables), cnvstat.scan(pooled_cohort, covariates=["site"], **options)


@pytest.mark.parametrize(("cases", "controls"), [(50, 4950), (500, 500), (4950, 50)])
@pytest.mark.parametrize("case_carriers", [[0, 0, 0, 0], [2, 1, 0, 0], [1, 1, 1, 1], [5, 5, 4, 5]])
def test_few_carriers_give_the_pooled_estimate(case_carriers, cases, controls):
    combined, pooled = (
        t.row(0, named=True) for t in analyze_rare_studies(case_carriers, cases, controls)
    )
    assert combined["beta"] == pytest.approx(pooled["beta"], abs=0.02)
    assert combined["se"] == pytest.approx(pooled["se"], rel=0.02)
    assert combined["note"].startswith("no random effects:")


def test_mirror_of_deletions_is_their_negative():
    deletions, mirror = analyze_rare_studies([2, 1, 0, 0])[0].rows(named=True)
    assert mirror["p"] == pytest.approx(deletions["p"])
    assert (mirror["beta"], mirror["se"]) == pytest.approx((-deletions["beta"], deletions["se"]))
    assert mirror["statistic"] == pytest.approx(-deletions["statistic"])


def test_estimate_determined_by_the_penalty_is_omitted():
    row = {"gene": "G", "model": "mirror", "case_carriers": 0, "control_carriers": 2, "p": 1.0}
    row |= {"beta_method": "firth", "se": 1.5, "z_calibrated": -0.01, "information": 0.02}
    combined = cnvstat.meta([pl.DataFrame(row | {"beta": b}) for b in (3.0, 3.1)]).row(
        0, named=True
    )
    assert (combined["beta"], combined["p_asymptotic"], combined["p_random"]) == (None, None, None)
    assert combined["note"].startswith("no estimate")


@pytest.mark.parametrize("estimator", ["log-f", "firth"])
def test_null_rare_carriers_give_no_false_effect(estimator):
    table = simulate_studies([(20, 9980)] * 5, np.geomspace(1e-4, 5e-3, 1000), 1, estimator)[0]
    assert 0.8 < np.exp(table["beta"].median()) < 1.1
    for column in "p", "p_random", "p_heterogeneity":
        assert compute_inflation(table, column, 0.05) < 1.3


def test_summed_scores_have_the_power_of_a_pooled_scan():
    tables = simulate_studies([(50, 4950)] * 10, np.full(300, 4e-4), 20, pool=True)
    combined, pooled = ((table["p"] < 1e-5).mean() for table in tables)
    assert combined > 0.8 * pooled > 0.2


def make_table(p, **columns):
    return pl.DataFrame({"beta": 1.0, "se": 0.5, "p": p, **columns})


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"set_null": "competitive"}, {"set_null": "paper"}, "set_null"),
        ({"set_null": "competitive"}, {}, "set_null"),
        ({"transform": "none"}, {"transform": "rank_normal"}, "transform"),
        ({"set_null": "paper"}, {}, None),
        ({"transform": "rank_normal"}, {}, None),
    ],
)
def test_settings_must_agree_where_they_are_known(first, second, message):
    tables = [make_table(0.1, set="s", **first), make_table(0.2, set="s", **second)]
    if message is None:
        assert cnvstat.meta(tables)["studies"].to_list() == [2]
    else:
        with pytest.raises(cnvstat.InputError, match=f"differ in their {message}"):
            cnvstat.meta(tables)


def test_units_that_match_are_combined_and_the_others_counted(caplog):
    def make_scan(p, cluster_start):
        positions = [1, cluster_start, 500, 500, None]
        return make_table(
            p,
            unit=["gene", "cluster", "site", "site", "site"],
            chrom=["1", "1", "chr1" if p < 0.15 else "1", "1", None],
            start=positions,
            end=[900] * 4 + [None],
            gene=["G", "G", "G", "G", None],
            name=[None, None, "a", "b", "c"],
            model="del",
        ).with_columns(beta=pl.int_range(5) + 1.0)

    table = cnvstat.meta([make_scan(0.1, 10), make_scan(0.2, 20)])
    assert table.select("unit", "name", "studies", "beta").rows() == [
        ("gene", None, 2, 1),
        *(("site", name, 2, beta) for name, beta in zip("abc", (3, 4, 5), strict=True)),
    ]
    assert "Not combined: 2 rows of clusters" in caplog.text


@pytest.mark.parametrize(("unit", "expected"), [(1.5, 1.0), (2.54, None)])
def test_slopes_in_different_units_are_not_averaged(unit, expected):
    columns = {"gene": "G", "beta_method": "ols", "information": 4.0, "z_calibrated": 2.0}
    table = make_table(0.0455, **columns)
    row = cnvstat.meta([table, table.with_columns(pl.col("se") * unit)]).row(0, named=True)
    assert row["beta"] == pytest.approx(expected)
    assert row["statistic"] == pytest.approx(2 * 2**0.5)


def test_masked_study_is_allowed_for():
    masked = make_table(1.0, gene="G").with_columns(beta=None, se=None)
    row = cnvstat.meta([make_table(0.01, gene="G"), masked]).row(0, named=True)
    assert (row["p"], row["beta"], row["direction"]) == (pytest.approx(0.02), None, "+?")
    assert "masked" in row["note"]
