"""Amplitudes, arms and instability in the tests of tumours."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import cnvstat
from cnvstat.data.aneuploidy import AlteredFractions, build_arm_cohort
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotypes import encode_calls
from cnvstat.genome.builds import LENGTHS
from cnvstat.genome.chromosomes import Chromosomes

CASE = Path(__file__).parents[1] / "io/cases/tumour-amplitude"
SEG_COLUMNS = ["ID", "chrom", "loc.start", "loc.end", "seg.mean"]
ARM_8Q = 45_600_001, 146_364_022


def read_study(study, chromosomes=None):
    segments = study.segments
    if chromosomes is not None:
        segments = segments.filter(pl.col("chrom").is_in(chromosomes))
    return cnvstat.read(segments, study.samples, build="hg19")


def get_log2(study, chrom, position):
    rows = study.segments.filter(
        pl.col("loc.start") <= position, pl.col("loc.end") >= position, chrom=chrom
    )
    return rows.sort("ID")["seg.mean"].to_numpy()


@pytest.fixture(scope="module")
def study():
    return cnvstat.simulate_tumours(tumours=400, effect=1.5)


@pytest.fixture(scope="module")
def cohort(study):
    return read_study(study, ["8", "9", "19"])


def test_amplitude_separates_groups_that_all_have_a_gain(tmp_path):
    cohort = cnvstat.read(CASE / "a.seg", CASE / "sheet.tsv", build="hg19")
    results = cnvstat.analyze(cohort, replicates=0)
    significant = results["scan"].filter(pl.col("p_fwer") < 1e-9)
    assert set(significant["model"]) == {"dosage", "amp"}
    assert results["signals"].select("arm", "scope").rows() == [("7p", "focal")]
    row = results["burden"].filter(model="dup", measure="fraction_altered").row(0, named=True)
    assert row["case_mean"] == pytest.approx(300_001 / 2_881_033_286)
    cnvstat.write_report(results, tmp_path)
    assert (tmp_path / "figures/frequency.svg").is_file()


def test_each_true_effect_is_one_signal(cohort):
    signals = cnvstat.signals(cnvstat.scan(cohort, replicates=0)).sort("arm")
    expected = [("19q", "focal"), ("8q", "arm"), ("9p", "focal")]
    assert signals.select("arm", "scope").rows() == expected
    assert signals["end"][1] - signals["start"][1] > 20_000_000


def test_arm_scan_finds_the_broad_effect_alone(cohort):
    table = cnvstat.scan(cohort, by="arm", replicates=0)
    assert set(table["name"]) == {"8p", "8q", "9p", "9q", "19p", "19q"}
    assert cnvstat.signals(table).select("name", "start", "end").rows() == [("8q", *ARM_8Q)]


def test_focal_effect_on_an_associated_arm_is_a_second_signal():
    rng, count = np.random.default_rng(1), 300
    is_gained, is_amplified = rng.random((2, count)) < 0.4
    rows = [
        (f"t{i}", "8", start, end, 0.5 * is_gained[i] + amplitude * is_amplified[i])
        for i in range(count)
        for start, end, amplitude in [
            (1, 120_000_000, 0),
            (120_000_001, 120_500_000, 2),
            (120_500_001, ARM_8Q[1], 0),
        ]
    ]
    trait = 1.5 * is_gained + 1.5 * is_amplified + rng.normal(size=count)
    samples = pl.DataFrame({"sample": [f"t{i}" for i in range(count)], "phenotype": trait})
    cohort = cnvstat.read(pl.DataFrame(rows, SEG_COLUMNS, orient="row"), samples, build="hg19")
    signals = cnvstat.signals(cnvstat.scan(cohort, replicates=0)).sort("scope")
    assert signals["scope"].to_list() == ["arm", "focal"]
    assert signals.select("start", "end").row(1) == (120_000_001, 120_500_000)


def test_conditional_p_equals_that_of_least_squares(study, cohort):
    position = 100_000_000
    options = {"trait": "measurement", "covariates": "none", "equal_variance": True}
    regions = f"8:{position}-{position}"
    row = cnvstat.scan(cohort, regions=regions, models="dosage", **options).row(0, named=True)
    grid = [get_log2(study, "8", int(point)) for point in np.linspace(*ARM_8Q, 501)]
    arm, locus = np.median(grid, axis=0), get_log2(study, "8", position)
    y = study.samples["measurement"].to_numpy()
    design = sm.add_constant(np.column_stack([locus, arm, arm <= -0.3, arm >= 0.3]))
    assert row["p_given_arm"] == pytest.approx(sm.OLS(y, design).fit().pvalues[1], rel=0.1)
    assert row["beta"] == pytest.approx(sm.OLS(y, design[:, :2]).fit().params[1])


def test_instability_does_not_make_every_arm_a_signal():
    cohort = read_study(cnvstat.simulate_tumours(tumours=600, effect=0, instability_effect=2))
    options = {"trait": "measurement", "by": "arm", "models": "del,dup", "replicates": 0}
    adjusted = cnvstat.scan(cohort, **options)
    unadjusted = cnvstat.scan(cohort, covariates="none", **options)
    assert "adjusted_for" in adjusted
    assert "adjusted_for" not in unadjusted
    assert (unadjusted["p"] < 0.05).mean() > 0.7
    assert (adjusted["p"] < 0.05).mean() < 0.12


def test_genome_doubling_changes_no_model():
    def encode_tumour(factor):
        rows = [("t", str(chrom), 1, 100_000_000, 0.0, 2 * factor) for chrom in range(1, 6)]
        rows += [("t", "6", k * 10**6, k * 10**6 + 9, 0.0, k * factor) for k in (1, 3, 4, 20)]
        rows += [("t", "7", 1, 10, 0.0, 0)]
        cohort = cnvstat.read(pl.DataFrame(rows, [*SEG_COLUMNS, "copies"], orient="row"))
        amp, homdel, dosage = (encode_calls(cohort, m) for m in ("amp", "homdel", "dosage"))
        return amp.tolist(), homdel.tolist(), dosage[:4].round(3).tolist()

    expected = [0, 0, 1, 1, 0], [0, 0, 0, 0, 1], [-1, 0.585, 1, 3.322]
    assert encode_tumour(1) == encode_tumour(2) == expected


def test_highly_segmented_tumour_is_kept():
    rows = [(f"t{i}", "1", 1, 10**6 * (i + 1), 0.5) for i in range(30)]
    rows += [("t0", "2", k * 10**6, k * 10**6 + 9999, 0.5) for k in range(1, 60)]
    rows += [(f"t{i}", "3", 1, 10**8, -0.01) for i in range(30)]
    samples = pl.DataFrame({"sample": [f"t{i}" for i in range(30)], "phenotype": [0, 1] * 15})
    cohort = cnvstat.read(pl.DataFrame(rows, SEG_COLUMNS, orient="row"), samples)
    assert len(cohort.qc(outliers="extreme").samples) == 29
    results = cnvstat.analyze(cohort, replicates=0)
    assert results["study"]["people"].item() == 30
    # Samples 10 to 29 have a gain at the middle of the eleventh megabase.
    frequencies = results["frequency"].filter(chrom="1", start=10_000_001)
    assert (
        frequencies.select("n", "gain_frequency", "loss_frequency").rows() == [(15, 2 / 3, 0)] * 2
    )
    assert cnvstat.analyze(cohort, replicates=0, min_cell_count=5)["frequency"].is_empty()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([-1, -0.5, -0.1, 0, 0.2, 0.4, 2]), min_size=9, max_size=9))
def test_arm_state_and_fraction_equal_dense_versions(values):
    values = np.array(values, dtype=float)
    change = np.sign(values) * (np.abs(values) >= 0.3)
    starts = np.arange(9) * 100 + 1
    calls = pl.DataFrame({"start": starts, "end": starts + 99, "change": change, "dosage": values})
    calls = pl.concat([calls, calls[-1:].with_columns(change=1.0, dosage=1.0)])
    calls = calls.with_columns(person=pl.Series([0] * 9 + [1]), chrom=pl.lit("scaffold"))
    samples = pl.DataFrame({"sample": ["a", "b"]})
    cohort = Cohort.from_frames(samples, calls, Chromosomes(("scaffold",), human=False))
    arms = build_arm_cohort(cohort)
    medians = pl.concat([arms.calls, arms.neutral_segments]).filter(person=0)
    assert medians["dosage"].sum() == np.median(values)
    fractions = AlteredFractions.from_cohort(cohort).sum_fractions()
    assert fractions == pytest.approx([np.mean(change != 0), 1 / 9])


def test_simulated_segments_tile_each_chromosome(study):
    length = pl.col("loc.end") - pl.col("loc.start") + 1
    totals = study.segments.filter(chrom="8").group_by("ID").agg(total=length.sum())
    assert totals["total"].to_list() == [LENGTHS["hg19"]["8"]] * 400


def test_hazard_ratio_of_dosage_equals_a_cox_fit(study, cohort):
    options = {"trait": "os_months", "event": "os_status", "covariates": "none"}
    table = cnvstat.scan(cohort, regions="19:30300000-30300000", models="dosage", **options)
    has_died = (study.samples["os_status"] == "DECEASED").to_numpy()
    dosage = get_log2(study, "19", 30_300_000)[:, None]
    fit = sm.PHReg(study.samples["os_months"].to_numpy(), dosage, has_died, ties="efron").fit()
    assert table["beta"].item() == pytest.approx(fit.params[0], rel=0.01)
    assert table["scope"].item() == "focal"


def test_germline_aneuploidy_is_tested_by_arm():
    names = [f"s{index:02}" for index in range(40)]
    calls = pl.DataFrame({"sample": names[:15], "chrom": "21", "start": 1, "end": 48_000_000})
    samples = pl.DataFrame({"sample": names, "phenotype": [1] * 20 + [0] * 20})
    cohort = cnvstat.read(calls.with_columns(copies=3), samples, build="hg19")
    signals = cnvstat.signals(cnvstat.scan(cohort, by="arm", models="dup"))
    assert signals.select("name", "unit", "case_carriers").rows() == [("21q", "arm", 15)]


def test_gene_matrix_of_levels_has_broad_and_focal_signals():
    rng, names = np.random.default_rng(1), [f"t{index}" for index in range(120)]
    genes = pl.DataFrame({"chrom": ["7"] * 30 + ["1"] * 30, "start": [*range(1, 31)] * 2})
    genes = genes.with_columns(
        start=pl.col("start") * 5_000_000,
        end=pl.col("start") * 5_000_000 + 9999,
        gene=pl.format("G{}", pl.int_range(60)),
    )
    is_gained, is_amplified = rng.random((2, 120)) < 0.4
    levels = rng.choice([-1, 0, 1], (60, 120), p=[0.05, 0.9, 0.05])
    levels[:30, is_gained], levels[40, is_amplified] = 1, 2
    matrix = pl.DataFrame(levels, names).insert_column(0, genes["gene"].alias("Hugo_Symbol"))
    trait = 2 * is_gained + 2 * is_amplified + rng.normal(size=120)
    samples = pl.DataFrame({"sample": names, "phenotype": trait})
    cohort = cnvstat.read(matrix, samples, genes=genes, build="hg19")
    signals = cnvstat.signals(cnvstat.scan(cohort, replicates=0)).sort("chrom")
    assert signals.select("chrom", "scope").rows() == [("1", "focal"), ("7", "arm")]
    row = cnvstat.burden(cohort).filter(model="all", measure="fraction_altered")
    assert row["mean"].item() == pytest.approx(np.mean(levels != 0))
