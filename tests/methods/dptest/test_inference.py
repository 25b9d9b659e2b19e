from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import cnvstat
from cnvstat.methods.dptest.noise import compute_variance_fractions, scale_scores
from cnvstat.methods.dptest.regions import compute_genome_wide_p, compute_q_values, find_runs
from validation.dptest_error import TENTH_OF_PROBES, estimate_error_rate


@pytest.fixture(scope="module")
def study():
    return cnvstat.simulate_probes(cases=60, controls=80, probes=600, regions=2, shift=2.5, seed=3)


def select_significant(table):
    return table.filter(pl.col("p") <= 0.05).sort("start")


@given(
    st.lists(st.sampled_from([-3.0, -2, -1, 0, 2, 2.5]), min_size=12, max_size=12), st.booleans()
)
def test_runs_match_a_sequential_scan(values, segments):
    expected, last = [], 0
    for index, z in enumerate(values):
        label = z if segments else np.sign(z) * (abs(z) >= 2)
        if label and label == last and index % 4:
            expected[-1] = (expected[-1][0], index, max(expected[-1][2], abs(z)))
        elif label:
            expected.append((index, index, abs(z)))
        last = label
    runs = find_runs(np.reshape(values, (3, 4)), segments=segments)
    assert list(zip(*runs, strict=True)) == expected


def test_p_and_q_match_manual_calculation():
    scores, null_scores = np.array([3.0, 5, 4]), np.array([2.5, 3, 3.5, 4.5])
    assert compute_genome_wide_p(scores, np.array([3, 4.5, 1])).tolist() == [0.75, 0.25, 0.5]
    assert compute_q_values(scores, null_scores, 3, plus_one=True) == pytest.approx(
        [1 / 3, 1 / 4, 1 / 4]
    )
    assert compute_q_values(scores, null_scores, 3, plus_one=False) == pytest.approx(
        [1 / 3, 0, 1 / 6]
    )


def test_kappa_is_the_ratio_of_true_to_permutation_sd():
    values = np.random.default_rng(1).standard_normal((2000, 1000), np.float32)
    values[1000:, :200] *= 2
    y = np.float32([2] * 200 + [-0.5] * 800)[:, None]
    kappa = 1 / scale_scores(np.ones((2000, 1)), compute_variance_fractions(values), y)[:, 0]
    assert kappa[:800].mean() == pytest.approx(1, abs=0.03)
    assert kappa[1200:].mean() == pytest.approx(np.sqrt(3.4 / 1.6), abs=0.04)


def test_kappa_controls_false_positives_from_local_case_noise():
    setting = {
        "cases": 20,
        "controls": 180,
        "white_factor": 3,
        "wave_factor": 3,
        "noisy_probes": TENTH_OF_PROBES,
    }
    assert estimate_error_rate(150, 1, **setting) <= 0.08
    with mock.patch("cnvstat.methods.dptest.search.scale_scores", lambda scores, *_: scores):
        assert estimate_error_rate(50, 1, **setting) > 0.2


@pytest.mark.parametrize(
    "options", [{}, {"scale": "pooled"}, {"centre": True}, {"recipe": "paper", "penalty": 1}]
)
def test_simulated_regions_are_detected(study, options):
    table = select_significant(
        cnvstat.dptest(study.ratios, study.samples, replicates=99, **options)["dptest"]
    )
    inside = table.join_where(
        study.planted, pl.col("peak").is_between(pl.col("start_right"), pl.col("end_right"))
    )
    assert inside["start_right"].n_unique() == 2
    assert (inside["z"] > 0).all()


def test_difference_is_the_regression_slope_of_the_regions_mean(study):
    rng = np.random.default_rng(2)
    dose = 10 * (study.samples["phenotype"] == "case").to_numpy() + rng.normal(size=140)
    age = dose / 10 + rng.normal(size=140)
    sheet = study.samples.with_columns(dose=dose, age=age)
    top = cnvstat.dptest(study.ratios, sheet, trait="dose", covariates=["age"])["dptest"].row(
        0, named=True
    )
    probes = study.ratios.filter(pl.col("position").is_between(top["start"], top["end"]))
    mean = probes.drop("chrom", "position").to_numpy().mean(axis=0)
    slope = np.linalg.lstsq(np.column_stack([dose, age, np.ones(140)]), mean)[0][0]
    assert top["difference"] == pytest.approx(slope, rel=1e-4)
    assert top["probes"] == len(probes)


def test_a_covariate_removes_the_region_that_it_explains():
    study = cnvstat.simulate_probes(cases=60, controls=60, probes=300, regions=0)
    batch = np.repeat([1, 0, 1, 0], [48, 12, 12, 48])
    region_mask = pl.col("position").is_between(100_000, 130_000).cast(pl.Float32)
    names = study.samples["sample"].filter(batch == 1)
    ratios = study.ratios.with_columns(pl.col(name) + 2 * region_mask for name in names)
    sheet = study.samples.with_columns(batch=batch)
    assert len(select_significant(cnvstat.dptest(ratios, sheet, covariates="none")["dptest"])) == 1
    assert select_significant(cnvstat.dptest(ratios, sheet)["dptest"]).is_empty()


def test_permutations_that_repeat_the_trait_tie_with_it():
    design = {"case_frequency": 1, "control_frequency": 0, "shift": 20, "regions": 1}
    study = cnvstat.simulate_probes(cases=4, controls=4, probes=100, **design)
    table = cnvstat.dptest(study.ratios, study.samples, replicates=20_000)["dptest"]
    assert table["p"][0] >= 2 / 70 - 0.004


def test_results_are_invariant_to_threads_and_input_order(study):
    ratios = study.ratios.with_columns(
        chrom=pl.col("position") // 250_000 + 1, position=pl.col("position") // 3000 + 1
    )
    shuffled = ratios.sample(fraction=1, shuffle=True, seed=1).select(ratios.columns[::-1])
    expected = cnvstat.dptest(ratios, study.samples, threads=1)
    for name, table in cnvstat.dptest(shuffled, study.samples.reverse(), threads=3).items():
        assert_frame_equal(table, expected[name], check_exact=True)


def test_track_and_heatmap_are_consistent_with_the_top_region(study):
    tables = cnvstat.dptest(study.ratios, study.samples, replicates=99)
    top, track = tables["dptest"].row(0, named=True), tables["dptest_track"]
    assert track["probes"].sum() == 600
    at_peak = track.filter(pl.col("start") <= top["peak"], pl.col("end") >= top["peak"])
    assert top["difference"] / 2 < at_peak["difference"].item() < top["difference"] * 1.2

    cells = tables["dptest_heatmap"].filter(region=1)
    assert len(cells) <= 3600
    column = cells.filter(pl.col("start") == cells["start"][0], trait_value=1)
    probes = study.ratios.filter(
        pl.col("position").is_between(*column.select("start", "end").row(0))
    )
    assert column["people"].sum() == 60
    assert column["log2"].dot(column["people"]) / 60 == pytest.approx(
        probes[:, 2:62].to_numpy().mean(), abs=1e-5
    )


def test_results_record_the_default_penalty(study):
    results = cnvstat.dptest(study.ratios, study.samples, replicates=19)
    choices = {choice.name: choice.value for choice in results.choices}
    sigma = study.ratios.drop("chrom", "position").to_numpy().std(axis=1)
    assert choices["penalty"] == pytest.approx(8 * np.sqrt(np.mean(sigma**2) / 140), rel=1e-4)
    assert choices["alpha"] == 0.4


def test_breast_regions(data):
    table = cnvstat.dptest(
        data / "breast/log2ratio.tsv.gz", data / "breast/er_status.tsv", trait="ER"
    )["dptest"].filter(pl.col("q") <= 0.05)
    gains = [("12", 80), ("17", 50), ("11", 68), ("8", 38)]
    losses = [("17", 10), ("1", 40), ("11", 100), ("19", 20)]
    for sign, positions in [(1, gains), (-1, losses)]:
        for chrom, mb in positions:
            overlapping = table.filter(pl.lit(mb * 10**6).is_between("start", "end"), chrom=chrom)
            assert np.sign(overlapping["z"].item()) == sign


def test_ovarian_top_region(data):
    table = cnvstat.dptest(
        data / "ovarian/OV.snp6.hg19.seg.gz",
        data / "ovarian/TCGA-OV-Clinical-Table_S1.2.xlsx",
        trait="PlatinumStatus",
        case="Resistant",
        control="Sensitive",
        id_pattern="^(TCGA-..-....)-01",
    )["dptest"]
    top = table.row(0, named=True)
    assert (top["chrom"], top["n"]) == ("4", 283)
    assert top["start"] < 96_324_052 < 99_069_827 < top["end"]
    assert top["q"] > 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "paper", "scale": "probe"}, "`scale` is incompatible with `recipe` paper"),
        ({"border_kb": 20}, "`border_kb` requires `genes`"),
        ({"penalty": "auto"}, "`penalty` is 'auto'"),
        ({"replicates": 18}, "`replicates` is 18"),
    ],
)
def test_invalid_options_are_rejected_before_reading(options, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.dptest("absent.tsv", "absent.csv", **options)
