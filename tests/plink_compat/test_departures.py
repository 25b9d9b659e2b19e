"""Deliberate differences from PLINK 1.07, on cohorts with known results."""

from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm

from cnvstat.cli.app import main
from tests.plink_compat.cohorts import make_map, write_lines, write_random_cohort
from tests.plink_compat.oracle import (
    assert_matches_plink,
    assert_p_values_agree,
    parse_rows,
    run_cnvstat,
)

ENRICH = "--cfile c --cnv-count c.genes --cnv-subset c.set --cnv-enrichment-test"
# By either method, the calls that start at 1000, 5000 and 9000 have the frequencies 1, 2 and 3.
STACKED = [(k, start, start + 500) for k, start in enumerate([1000, 5000, 5000, 9000, 9000, 9000])]


def write_small_cohort(calls=STACKED, phenotypes=(2, 2, 2, 1, 1, 1)):
    """Write deletions on chromosome 1, each given as a sample index, a start and an end."""
    write_lines("c.cnv", [f"F{k} I{k} 1 {start} {end} 1 0 0" for k, start, end in calls])
    write_lines("c.fam", [f"F{k} I{k} 0 0 1 {value}" for k, value in enumerate(phenotypes)])
    write_lines("c.genes", ["1 900 1600 A", "1 5400 9100 B"])
    write_lines("c.set", ["A"])
    make_map()


def get_written_starts(flags):
    return [
        int(row[3]) for row in parse_rows(run_cnvstat(f"--cfile c --cnv-write {flags}")[".cnv"])
    ]


def read_fields(path):
    return [line.split() for line in Path(path).read_text().splitlines()]


def replace_in_file(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


@pytest.fixture
def get_error_message(capsys):
    def run_failing_command(line):
        assert main(["plink", "--silent", *line.split()]) == 2
        assert not list(Path().glob("plink.*"))
        return capsys.readouterr().err

    return run_failing_command


def test_size_limits_take_fractions():
    write_small_cohort([(0, 1000, 1400), (1, 2000, 22500), (2, 3000, 23900)])
    assert get_written_starts("--cnv-kb 20.9") == [3000]
    assert get_written_starts("--cnv-max-kb 0.5") == [1000]


@pytest.mark.parametrize("method", ["", "--cnv-freq-method2 0.5"])
@pytest.mark.parametrize(
    ("limits", "kept"),
    [
        ("--cnv-freq-exclude-above 2", [1000, 5000, 5000]),
        ("--cnv-freq-exclude-exact 2", [1000, 9000, 9000, 9000]),
        ("--cnv-freq-exclude-above 2 --cnv-freq-exclude-below 2", [5000, 5000]),
        ("--cnv-freq-exclude-above 2 --cnv-freq-exclude-below 1", [1000, 5000, 5000]),
    ],
)
def test_frequency_limits_filter_calls(method, limits, kept):
    write_small_cohort()
    assert get_written_starts(f"{method} {limits}") == kept


@pytest.mark.parametrize("rule", ["--cnv-disrupt", "--cnv-overlap 0.5"])
def test_method_2_preserves_the_hit_rule(rule):
    write_random_cohort(1, sample_count=60, call_count=80, site_count=40)
    line = f"--cfile c --cnv-count c.genes --cnv-test-region {rule}"
    assert_matches_plink(line, f"{line} --cnv-freq-method2 0.5")


def test_chromosomes_may_start_with_chr(get_error_message):
    write_small_cohort()
    clean = run_cnvstat("--cfile c --cnv-count c.genes")
    replace_in_file("c.cnv", " 1 9000", " chr1 9000")
    replace_in_file("c.genes", "1 900", "Chr1 900")
    assert (
        run_cnvstat("--cfile c --cnv-count c.genes --chr chr1")[".cnv.indiv"] == clean[".cnv.indiv"]
    )
    replace_in_file("c.cnv", "chr1", "chrUn")
    assert "line 4: 'chrUn' is not a chromosome" in get_error_message("--cfile c")


def test_calls_written_with_further_columns_can_be_read_again():
    write_small_cohort()
    clean = run_cnvstat("--cfile c")
    wide = run_cnvstat(
        "--cfile c --cnv-write --with-phenotype --cnv-freq-method2 0.5 --cnv-write-freq"
    )
    Path("c.cnv").write_text(wide[".cnv"])
    assert run_cnvstat("--cfile c")[".cnv.summary"] == clean[".cnv.summary"]


def test_scientific_positions_parse_and_samples_match_on_both_ids():
    write_lines("c.cnv", ["A B_C 1 1e+05 2e+05 1 0 0"])
    write_lines("c.fam", ["A_B C 0 0 1 2", "A B_C 0 0 1 1"])
    make_map()
    actual = [row[3:5] for row in parse_rows(run_cnvstat("--cfile c")[".cnv.indiv"])]
    assert actual == [["0", "0"], ["1", "100"]]


def test_status_with_na_and_decimals_is_case_control():
    write_small_cohort()
    write_lines("c.pheno", [f"F{k} I{k} {v}" for k, v in enumerate(["2.0", "NA", 0, 1, "1.0", 2])])
    actual = run_cnvstat("--cfile c --pheno c.pheno")
    assert [row[2] for row in parse_rows(actual[".cnv.indiv"])] == ["2", "1", "1", "2"]
    assert ".cnv.summary" in actual


def test_a_quantitative_run_permutes_on_request_and_honours_the_window():
    write_small_cohort(phenotypes=[0.5, 1, 2, 3, 4, 5])
    actual = run_cnvstat("--cfile c --cnv-test-window 4")
    assert sorted(actual) == [".cnv.indiv", ".cnv.qt.summary", ".log"]
    assert parse_rows(actual[".cnv.qt.summary"])[0][2:] == ["1000", "3", "1.167", "4"]


def test_the_quantitative_test_is_two_sided():
    write_small_cohort(phenotypes=[-20, 1, 2, 3, 4, 5])
    both, upper = (
        run_cnvstat(f"--cfile c --mperm 4000 --seed 1 {flag}") for flag in ("", "--cnv-test-1sided")
    )
    assert float(parse_rows(both[".cnv.qt.summary.mperm"])[0][3]) == pytest.approx(1 / 6, abs=0.02)
    assert parse_rows(upper[".cnv.qt.summary.mperm"])[0][3] == "1"
    assert "absolute difference" in both[".log"]


def test_all_overlaps_within_a_sample_are_listed():
    nested, duplicated = [(0, 100, 900), (0, 200, 300), (0, 500, 600)], [(1, 100, 200)] * 2
    write_small_cohort([*nested, (0, 901, 950), *duplicated, (2, 100, 200)])
    overlaps = parse_rows(run_cnvstat("--cfile c --cnv-check-no-overlap")[".cnv.overlap"])
    assert [(int(row[1][1:]), int(row[3]), int(row[4])) for row in overlaps] == nested + duplicated


def test_zero_length_carrier_is_excluded_from_grich():
    write_small_cohort([(0, 1000, 1000), (1, 1000, 1500), (3, 1000, 3000)])
    actual = run_cnvstat("--cfile c --cnv-count c.genes --cnv-indiv-perm --mperm 100 --seed 1")
    assert parse_rows(actual[".cnv.grp.summary"])[-1] == ["GRICH", "ALL", "2", "0.5"]
    assert float(parse_rows(actual[".cnv.summary.mperm"])[-1][2]) < 1


@pytest.mark.parametrize(
    ("flags", "suffix"),
    [
        ("--segment-group", ".cnv.overlap"),
        ("--cnv-intersect c.genes --cnv-verbose-report-regions", ".reg"),
    ],
)
def test_tied_calls_follow_the_fam_file(flags, suffix):
    write_small_cohort([(k, 1000, 1500) for k in (4, 0, 5, 2)])
    samples = [
        word for word in run_cnvstat(f"--cfile c {flags}")[suffix].split() if word[1:].isdigit()
    ]
    assert [word for word in samples if word[0] == "I"] == ["I0", "I2", "I4", "I5"]


def test_the_dumps_are_complete_and_give_the_p_values():
    write_small_cohort()
    actual = run_cnvstat("--cfile c --mperm 2000 --seed 1 --mperm-save --mperm-save-all")
    all_rows, best = (np.loadtxt(actual[f".mperm.dump.{k}"].splitlines()) for k in ("all", "best"))
    assert all_rows[:, 0].tolist() == best[:, 0].tolist() == list(range(2001))
    statistics = all_rows[:, 1:]
    np.testing.assert_allclose(statistics.max(axis=1), best[:, 1])
    p = np.array([row[2:] for row in parse_rows(actual[".cnv.summary.mperm"])], float)
    np.testing.assert_allclose(p[:, 0], np.mean(statistics >= statistics[0], axis=0), rtol=1e-5)
    np.testing.assert_allclose(p[:, 1], np.mean(best[:, 1:] >= statistics[0], axis=0), rtol=1e-5)


def test_a_map_and_the_calls_can_be_written_at_once():
    write_small_cohort()
    actual = run_cnvstat("--cfile c --cnv-make-map --cnv-write")
    assert actual[".cnv.map"] == Path("c.cnv.map").read_text()
    assert parse_rows(actual[".cnv"]) == read_fields("c.cnv")
    assert actual[".fam"] == Path("c.fam").read_text()


def test_an_unused_covariate_changes_nothing():
    write_small_cohort()
    write_lines("c.covar", ["F0 I0 -9", "F1 I1 3"])
    line = "--cfile c --cnv-intersect c.genes --cnv-test-region"
    assert "ignoring --covar" in assert_matches_plink(line, f"{line} --covar c.covar")[".log"]


def assert_fits(flags, terms, unreported_terms=lambda sample_id: []):
    """Compare with statsmodels. `terms` gives a sample's terms, or None to exclude it."""
    actual = run_cnvstat(f"{ENRICH} --cnv-model 1 {flags}")
    samples = [row for row in parse_rows(actual[".cnv.indiv"]) if terms(row[1]) is not None]
    design = [
        [*terms(row[1]).values(), row[6], row[3], 1, *unreported_terms(row[1])] for row in samples
    ]
    fit = sm.Logit([int(row[2] == "2") for row in samples], np.array(design, float)).fit(disp=0)
    table = np.array(parse_rows(actual[".cnv.burden"]))
    assert table[:, 0].tolist() == [*terms(samples[0][1]), "GCNT", "NSEG"]
    expected = np.column_stack([fit.params, fit.pvalues])[: len(table)]
    np.testing.assert_allclose(table[:, 1:].astype(float), expected, rtol=1e-5)


def test_enrichment_adjusts_for_clusters():
    write_random_cohort(3, sample_count=200, call_count=260, site_count=150)
    cluster = {row[1]: row[2] for row in read_fields("c.within")}
    write_lines("c.keep", [" ".join(row[:2]) for row in read_fields("c.within")])
    assert_fits(
        "--within c.within --keep c.keep",
        lambda sample_id: {},
        lambda sample_id: [cluster[sample_id] == name for name in ("C1", "C2")],
    )


def test_enrichment_has_a_row_for_sex():
    write_random_cohort(3, sample_count=200, call_count=260, site_count=150)
    sex = {row[1]: row[4] for row in read_fields("c.fam")}
    assert_fits("--sex", lambda sample_id: {"SEX": int(sex[sample_id] == "1")})


@pytest.mark.parametrize("choice", ["--covar-name age", "--covar-number 2"])
def test_na_in_selected_covariate_is_missing(choice):
    write_random_cohort(3, sample_count=200, call_count=260, site_count=150)
    fam = read_fields("c.fam")
    age = {row[1]: k % 17 + 40 for k, row in enumerate(fam) if k % 5}
    write_lines(
        "c.covar", ["FID IID x age", *(f"{f} {i} 1 {age.get(i, 'NA')}" for f, i, *_ in fam)]
    )
    assert_fits(f"--covar c.covar {choice}", lambda i: {"age": age[i]} if i in age else None)


def test_enrichment_with_covariates_has_an_empirical_p_value_in_every_row():
    write_random_cohort(3, sample_count=400, call_count=500, site_count=150)
    actual = run_cnvstat(f"{ENRICH} --covar c.covar --mperm 2000 --seed 1")
    fit, empirical = parse_rows(actual[".cnv.burden"]), parse_rows(actual[".cnv.burden.mperm"])
    assert [row[0] for row in empirical] == ["COV1", "COV2", "GCNT", "NSEG", "AVGKB"]
    upper = [float(p) / 2 if float(beta) > 0 else 1 - float(p) / 2 for _, beta, p in fit]
    np.testing.assert_allclose([float(row[1]) for row in empirical], upper, atol=0.04)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--cnv-kb 100", "GCNT is constant"),
        ("--cnv-subset c.none", "GCNT is constant"),
        ("--cnv-model 1", "GCNT and NSEG correlate"),
        ("--cnv-model 0 --cnv-subset c.set", "separate the phenotypes"),
    ],
)
def test_an_enrichment_model_without_a_fit_gives_na_and_the_reason(flags, reason):
    write_small_cohort(STACKED[:4])
    write_lines("c.none", ["Z"])
    actual = run_cnvstat(f"--cfile c --cnv-count c.genes --cnv-enrichment-test {flags}")
    assert parse_rows(actual[".cnv.burden"])[0] == ["GCNT", "NA", "NA"]
    assert reason in actual[".log"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--mperm 10 --covar c.covar", "cnvstat scan --covariates"),
        ("--mperm 10 --cnv-indiv-perm --sex", "cnvstat burden --covariates"),
        ("--pheno c.pheno --cnv-unique", "--cnv-unique requires cases and controls"),
        ("--pheno c.pheno --cnv-count c.genes --cnv-test-region", "cnvstat scan --regions"),
        ("--cnv-count c.genes --cnv-enrichment-test --cnv-model 7", "--cnv-model is 7"),
        ("--cnv-exclude c.genes --cnv-test-region", "requires --cnv-intersect or --cnv-count"),
        ("--cnv-exclude c.genes --cnv-verbose-report-regions", "cannot be combined"),
        ("--cnv-count c.genes --cnv-test-region --cnv-indiv-perm", "cannot be combined"),
        ("--cnv-check-no-overlap --segment-group", "cannot be combined"),
        ("--filter-cases --cnv-indiv-perm --mperm 10", "requires both cases and controls"),
        *(
            (flag, f"{flag} is not supported")
            for flag in ("--perm", "--cnv-seglist", "--cnv-green", "--cnv-red", "--cnv-brown")
        ),
        ("--cnv-weighted-count", "--cnv-weighted-count is not a known flag"),
        ("--cnv-write my-genic-cnv", "Set the output prefix with --out"),
        ("--cnv-write --out c", "would replace the input"),
    ],
)
def test_invalid_flags_raise_specific_errors(flags, message, get_error_message):
    write_small_cohort()
    write_lines("c.pheno", [f"F{k} I{k} {k / 2}" for k in range(6)])
    assert message in get_error_message(f"--cfile c {flags}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--cnv-count c.twice", "1 range merged"),
        ("", "1 sample of unknown sex"),
        ("", "2 individuals removed because of missing phenotypes"),
        ("--chr 1 --from-bp 1 --to-bp 9100", "1 did not map to any marker"),
        ("", "1 sample is counted more than once at one marker"),
        (
            "--cnv-count c.genes --cnv-test-region",
            "1 sample is counted more than once at one range",
        ),
        ("--pheno c.pheno --mperm 10", "single carriers dominate EMP2"),
        ("--cnv-indiv-perm", "tests nothing without --mperm"),
        ("--cnv-write --mperm 10 --cnv-track", "skipping --cnv-track and --mperm"),
        ("--cnv-count c.genes --cnv-enrichment-test --cnv-track", "skipping --cnv-track"),
    ],
)
def test_unexpected_conventions_are_logged(flags, message):
    write_small_cohort([*STACKED, (0, 1100, 1200)], [2, 2, 2, 1, 1, 0])
    replace_in_file("c.fam", "I4 0 0 1", "I4 0 0 0")
    write_lines("c.twice", ["1 900 1600 A", "1 900 1600 B"])
    write_lines("c.pheno", [f"F{k} I{k} {k / 2}" for k in range(6)])
    assert message in run_cnvstat(f"--cfile c {flags}")[".log"]


def test_p_values_depend_on_seed_and_not_on_thread_count():
    write_random_cohort(1, sample_count=60, call_count=80, site_count=40)
    one, three, other = (
        run_cnvstat(f"--cfile c --mperm 500 {flags}")[".cnv.summary.mperm"]
        for flags in ("--seed 1 --threads 1", "--seed 1 --threads 3", "--seed 2")
    )
    assert one == three != other
    assert_p_values_agree(one, other, 500)
