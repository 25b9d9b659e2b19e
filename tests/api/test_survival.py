"""Times to event through the public functions and the command line."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

import cnvstat
from cnvstat.models.proportional_hazards import compute_proportional_hazards_p
from cnvstat.stats.risk_sets import RiskSets

REGION = pl.DataFrame({"chrom": ["16"], "start": [29_700_000], "end": [29_900_000]})


@pytest.fixture(scope="module")
def cohort():
    return cnvstat.simulate(people=3000, calls_per_person=0.3, event_fraction=0.15).cohort


def get_carriers(cohort, chrom, start, end):
    calls = cohort.calls.filter(
        pl.col("start") <= end, pl.col("end") >= start, pl.col("change") < 0, chrom=chrom
    )
    return np.isin(np.arange(len(cohort.samples)), calls["person"])


def get_times(cohort):
    return cohort.samples.select("time", "event").cast(float).to_numpy().T


def scan_region(cohort, **options):
    return cnvstat.scan(cohort, regions=REGION, models=["del"], replicates=0, **options)


def test_follow_up_time_is_not_linear_by_default(cohort):
    table = scan_region(cohort, trait="time")
    assert table.equals(scan_region(cohort, trait="time", event="event"))
    assert table["ci_low"][0] < 12 < table["ci_high"][0] * 1.5
    assert table["events"][0] == 450
    assert scan_region(cohort, trait="time", event="none")["beta_method"][0] == "ols"


def test_patterns_pair_the_columns_of_a_batch(cohort):
    time, event = get_times(cohort)
    entry = np.random.default_rng(1).random(time.size) * time
    columns = {"t_a": time, "t_b": time, "e_a": event, "e_b": event * (time < 5)}
    columns |= {"t_a_from": entry, "t_b_from": 0 * entry}
    cohort = cohort.with_columns(pl.DataFrame(columns).get_columns())
    table = scan_region(cohort, trait="t_*", event="e_*", entry="{trait}_from", covariates=["none"])
    assert table["trait"].to_list() == ["t_a", "t_b"]
    assert table["events"].to_list() == [450, columns["e_b"].sum()]
    fit = PHReg(time, get_carriers(cohort, *REGION.row(0)) * 1.0, event, entry, ties="efron").fit()
    assert table["beta"][0] == pytest.approx(fit.params[0], abs=0.03)


def test_meta_recovers_the_pooled_hazard_ratio(cohort):
    odd = np.arange(3000) % 2 == 1
    halves = [
        cohort.with_columns(
            [pl.Series("t", np.where(mask, get_times(cohort)[0], np.nan)).fill_nan(None)]
        )
        for mask in (odd, ~odd)
    ]
    tables = [
        cnvstat.scan(half, trait="t", event="event", regions=REGION, replicates=0)
        for half in halves
    ]
    combined = cnvstat.meta(tables).filter(model="del").row(0, named=True)
    pooled = scan_region(cohort, trait="time").row(0, named=True)
    assert combined["hazard_ratio"] == pytest.approx(pooled["hazard_ratio"], rel=0.1)
    assert combined["event_carriers"] == pooled["event_carriers"]
    assert np.log(combined["p"]) == pytest.approx(np.log(pooled["p"]), rel=0.15)
    with pytest.raises(cnvstat.InputError, match=r"log hazard ratio.*log odds ratio"):
        cnvstat.meta([tables[0], scan_region(halves[1], trait="event")])


@pytest.fixture(scope="module")
def analysis(cohort):
    return cnvstat.analyze(cohort, trait="time", qc=False, replicates=0)


def test_curves_match_statsmodels(cohort, analysis):
    signal = analysis["signals"].filter(chrom="16").row(0, named=True)
    curves = analysis["survival_curves"].filter(signal=signal["signal"])
    assert curves.filter(time=0)["at_risk"].to_list() == [
        3000 - signal["carriers"],
        signal["carriers"],
    ]
    is_carrier = get_carriers(cohort, *REGION.row(0))
    assert is_carrier.sum() == signal["carriers"]
    reference = SurvfuncRight(*get_times(cohort)[:, is_carrier])
    steps = curves.filter(pl.col("time").is_in(reference.surv_times.tolist()), group="carriers")
    assert steps["survival"].to_numpy() == pytest.approx(reference.surv_prob)
    survival, se = reference.surv_prob[5], reference.surv_prob_se[5]
    low = survival ** np.exp(-1.96 * se / (survival * np.log(survival)))
    assert steps["ci_low"][5] == pytest.approx(low, rel=1e-4)


def test_report_has_curves_and_the_check(analysis, tmp_path):
    cnvstat.write_report(analysis, tmp_path)
    page = (tmp_path / "report.html").read_text()
    for text in ("Kaplan-Meier", "proportional", "Cox regression", "(450 events)"):
        assert text in page


def test_masked_curves_have_no_small_count_or_difference(cohort):
    tables = cnvstat.analyze(cohort, trait="time", qc=False, replicates=0, min_cell_count=5)
    curves = tables["survival_curves"]
    assert len(curves.filter(pl.col("time") > 0, group="carriers")) > 0
    counts = pl.col("at_risk", "events", "censored")
    for cells in (counts, counts.diff().abs().over("signal", "group")):
        assert not curves.select(cells.is_between(1, 4)).to_numpy().astype(bool).any()
    assert not curves["at_risk"].has_nulls()


def test_proportional_hazards_check_matches_a_time_varying_model():
    rng = np.random.default_rng(1)
    g, covariate = (rng.random(120) < 0.4) * 1.0, rng.normal(size=120)
    time = rng.weibull(1 + g) * np.exp(-covariate / 3)
    event = rng.random(120) < 0.8
    p = compute_proportional_hazards_p(RiskSets.from_times(time, event), covariate[:, None], g)
    # One stratum per event, in which the interaction is a fixed covariate.
    event_times = np.sort(time[event])
    ranks, rows = np.nonzero(time >= event_times[:, None])
    design = np.column_stack([covariate[rows], g[rows], g[rows] * ranks])
    reference = PHReg(np.ones(rows.size), design, time[rows] == event_times[ranks], strata=ranks)
    null = np.append(PHReg(time, np.column_stack([covariate, g]), event).fit().params, 0)
    score = reference.score(null)
    expected = stats.chi2.sf(score @ np.linalg.solve(-reference.hessian(null), score), 1)
    assert p == pytest.approx(expected, rel=1e-4)
    assert p < 0.05


def test_entry_requires_an_event(cohort):
    with pytest.raises(cnvstat.InputError, match="requires an `event` column"):
        cnvstat.burden(cohort, trait="time", entry="measurement")


def test_traits_with_one_follow_up_are_not_counted_as_one(cohort):
    rng = np.random.default_rng(2)
    follow_up, columns = rng.uniform(1, 15, 3000), {}
    for name in "abc":
        onset = rng.exponential(300, 3000)
        columns |= {f"t_{name}": np.minimum(onset, follow_up), f"e_{name}": onset < follow_up}
    cohort = cohort.with_columns(pl.DataFrame(columns).get_columns())
    results = cnvstat.run_test(cnvstat.scan, cohort, trait="t_*", event="e_*", regions=REGION)
    assert results["traits"]["weight"].sum() > 2.7


def test_dptest_finds_a_region_that_only_the_events_show():
    study = cnvstat.simulate_probes(cases=40, controls=40, probes=300, regions=1, case_frequency=1)
    time = np.random.default_rng(3).uniform(1, 5, 80)
    samples = study.samples.with_columns(span=time, outcome=pl.col("phenotype") == "case")
    tables = cnvstat.dptest(
        study.ratios, samples=samples, trait="span", event="outcome", replicates=99
    )
    assert tables["dptest"]["p"][0] == 0.01
