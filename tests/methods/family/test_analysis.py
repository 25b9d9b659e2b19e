from unittest import mock

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import cnvstat
from cnvstat.methods.family import fitting


def get_called_events(tables):
    return tables["copies"].filter(pl.col("p_de_novo") > 0.5).select("IID", "marker").sort(pl.all())


def get_simulated_events(study):
    return study.truth.filter(pl.col("de_novo") != 0).select("IID", "marker").sort(pl.all())


def simulate_low_noise_study(**options):
    return cnvstat.simulate_families(**{"families": 30, "sd": 0.08, "scale": "log2"} | options)


def test_results_depend_on_neither_threads_nor_row_order():
    study = simulate_low_noise_study(markers=2, gain_frequency=0.1, sd=0.2)
    options = {"covariates": ["sex"], "max_sweeps": 500}
    expected = cnvstat.family(study.measurements, study.samples, threads=1, **options)
    shuffled = (
        table.sample(fraction=1, shuffle=True, seed=1)
        for table in (study.measurements, study.samples)
    )
    for name, table in cnvstat.family(*shuffled, threads=3, **options).items():
        assert_frame_equal(table, expected[name], check_exact=True)
    assert (
        expected["family"]["marker"].to_list() == np.repeat(["cnv1", "cnv2", "pooled"], 2).tolist()
    )


@pytest.mark.parametrize("slope", [0.6, 1])
def test_calls_are_correct_for_any_log2_compression(slope):
    study = simulate_low_noise_study(gain_frequency=0.1, de_novo_rate=0)
    wells = study.measurements.select("IID", "marker", lrr=slope * (pl.col("cn") / 2).log(2))
    assert cnvstat.family(wells, study.samples)["copies"]["copies"].equals(study.truth["copies"])


def test_only_robust_noise_tolerates_outliers_and_offset():
    study = simulate_low_noise_study(
        families=60, de_novo_rate=0.02, offset=0.25, outliers=0.03, replicates=3
    )
    assert len(get_simulated_events(study)) > 2
    assert get_called_events(cnvstat.family(study.measurements, study.samples)).equals(
        get_simulated_events(study)
    )
    paper_tables = cnvstat.family(study.measurements, study.samples, noise="paper", max_sweeps=500)
    assert not get_called_events(paper_tables).equals(get_simulated_events(study))


def test_noise_free_integers_are_called_exactly():
    study = simulate_low_noise_study(
        sd=0, loss_frequency=0.2, gain_frequency=0.1, de_novo_rate=0.03
    )
    tables = cnvstat.family(study.measurements, study.samples)
    assert tables["copies"]["copies"].equals(study.truth["copies"])


def test_a_child_with_many_events_is_flagged_as_swapped(caplog):
    study = simulate_low_noise_study(families=12, markers=5, de_novo_rate=0, gain_frequency=0)
    is_swapped = pl.col("IID") == "F03_4"
    has_single_event = (pl.col("IID") == "F05_3") & (pl.col("marker") == "cnv1")
    wells = study.measurements.with_columns(pl.col("cn") / (1 + (is_swapped | has_single_event)))
    copies = cnvstat.family(wells, study.samples, noise="paper")["copies"]
    assert copies.filter("likely_swap")["IID"].unique().to_list() == ["F03_4"]
    assert copies.filter("retype").equals(copies.filter(is_swapped | has_single_event))
    assert "F03 F03_4" in caplog.text


def test_unmeasured_individuals_are_inferred_or_excluded(caplog):
    study = simulate_low_noise_study(gain_frequency=0, de_novo_rate=0)
    wells = study.measurements.filter(pl.col("IID") != "F01_1", pl.col("FID") != "F02")
    wells = wells.with_columns(pl.col("cn") * (1 + 0.5 * pl.col("IID").is_in(["F01_3", "F01_4"])))
    copies = cnvstat.family(wells, study.samples)["copies"]
    assert copies.select("replicates", "copies").head(3).rows() == [(0, 3), (2, 2), (2, 3)]
    assert copies["parents_measured"][2] == 1
    assert "F02" not in copies["FID"]
    assert "4 samples: no member of their family is measured" in caplog.text


def test_a_marker_without_carriers_has_no_odds_ratio():
    study = simulate_low_noise_study(gain_frequency=0, de_novo_rate=0)
    table = cnvstat.family(study.measurements, study.samples, noise="paper")["family"]
    assert table["beta"].is_null().all()
    assert table["note"][0] == "no sibship differs in both status and copies"


def test_loss_and_gain_codings_count_only_matching_carriers():
    study = simulate_low_noise_study(
        families=120, min_affected=1, loss_frequency=0.15, gain_frequency=0
    )
    loss, gain = (
        cnvstat.family(
            study.measurements.filter(pl.col("cn") < 2.6),
            study.samples,
            noise="paper",
            coding=coding,
        )["family"]
        for coding in ("loss", "gain")
    )
    assert (loss["informative"] > 10).all()
    assert gain["beta"].is_null().all()


def test_unconverged_chains_double_up_to_max_sweeps(caplog):
    study = simulate_low_noise_study(families=3)
    with mock.patch.object(fitting, "MIN_ESS", 8500), mock.patch.object(fitting, "MAX_RHAT", 0):
        tables = cnvstat.family(study.measurements, study.samples, max_sweeps=9000)
    assert tables["family"]["sweeps"][0] == tables["draws"]["sweep"].max() == 8000
    assert tables["family"]["note"][0].endswith("8,000 sweeps: increase --max-sweeps")
    assert "have not converged for cnv1" in caplog.text


def test_compare_adds_mendelian_and_nearest_integer_methods():
    study = simulate_low_noise_study(
        gain_frequency=0, de_novo_rate=0.04, scale="copies", replicates=1
    )
    tables = cnvstat.family(study.measurements, study.samples, noise="paper", compare=True)
    copies = tables["copies"]
    assert copies["nearest"].equals(study.truth["copies"])
    assert len(get_simulated_events(study)) > 0
    assert (
        copies.filter("mendelian_error").select("IID", "marker").equals(get_simulated_events(study))
    )
    assert tables["comparisons"]["method"].to_list() == [*["no de novo"] * 2, "nearest integer"]
    assert tables["comparisons"]["control_de_novo"][0] == 0


def test_simulation_has_the_requested_rates():
    study = cnvstat.simulate_families(families=20_000, replicates=1)
    copies, change = (study.truth[name].to_numpy().reshape(-1, 4) for name in ("copies", "de_novo"))
    assert (copies[:, :2] - 2).mean() == pytest.approx(0.02, rel=0.15)
    assert np.bincount(change[:, 2:].ravel() + 1)[::2] == pytest.approx([200, 200], rel=0.25)
    assert (study.measurements["cn"] - copies.ravel()).std() == pytest.approx(0.2, rel=0.02)
    recruited = cnvstat.simulate_families(children=3, min_affected=2).samples
    assert (recruited["phenotype"].to_numpy().reshape(200, 5)[:, 2:] == 2).sum(axis=1).min() == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calibrator_copies": 3}, "`calibrator_copies` requires `calibrator`"),
        ({"de_novo_rate": 0, "de_novo_apart": True}, "`de_novo_apart` is incompatible"),
        ({"de_novo_rate": 0.5}, "`de_novo_rate` is 0.5"),
        ({"noise": "normal"}, "`noise` is 'normal'"),
        ({"max_sweeps": 499}, "`max_sweeps` is 499"),
    ],
)
def test_invalid_options_are_rejected_before_reading(options, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.family("absent.tsv", "absent.fam", **options)


def test_options_without_effect_on_the_data_are_recorded():
    study = simulate_low_noise_study(families=3)
    samples = study.samples.drop("phenotype")
    results = cnvstat.family(study.measurements, samples, parents=True, covariates="sex")
    notes = [note.message for note in results.notes]
    assert "--parents has no effect on the estimates: there is no trait." in notes
    assert "--covariates, --case and --control have no effect: there is no trait." in notes
