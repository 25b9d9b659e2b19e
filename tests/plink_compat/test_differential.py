"""Differential tests against the PLINK 1.07 binary."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.plink_compat.cohorts import make_map, write_random_cohort
from tests.plink_compat.oracle import (
    assert_matches_plink,
    assert_p_values_agree,
    parse_rows,
    run_cnvstat,
    run_plink,
)

ENRICH = "--cnv-count c.genes --cnv-subset c.set --cnv-enrichment-test"
HIT_RULES = [
    "",
    "--cnv-overlap 0.5",
    "--cnv-region-overlap 0.5",
    "--cnv-union-overlap 0.25",
    "--cnv-disrupt",
    "--cnv-border 2",
]
FREQUENCY = [
    "--cnv-freq-exclude-above 3",
    "--cnv-freq-exclude-below 2",
    "--cnv-freq-include-exact 1",
    "--cnv-freq-exclude-exact 1",
    "--cnv-unique",
    "--cnv-unique --cnv-freq-exclude-above 2",
    "--cnv-unique --cnv-freq-exclude-exact 1",
]
SAMPLE_FLAGS = [
    "--allow-no-sex",
    "--cnv-missing-phenotypes",
    "--keep c.keep --remove c.remove",
    "--filter-males",
    "--filter-females --filter-cases",
    "--filter-controls",
    "--pheno c.pheno --mpheno 2",
    "--pheno c.pheno --pheno-name flag --1",
    "--cnv-drop-no-segment",
]
CALL_FLAGS = [
    "--cnv-del",
    "--cnv-dup",
    "--cnv-kb 3 --cnv-max-kb 6",
    "--cnv-score 2.5 --cnv-max-score 300",
    "--cnv-sites 5 --cnv-max-sites 20",
    "--cnv-kb 0 --cnv-max-sites -1",
    "--chr X",
    "--chr 1 --from-kb 3 --to-kb 25.5",
    "--chr 2 --from-bp 2001 --to-bp 30000",
    "--chr 1 --from-mb 0.002 --to-mb 1",
]
RANGES = [
    "--cnv-intersect c.genes --cnv-report-regions",
    "--cnv-intersect c.genes --cnv-subset c.set --cnv-verbose-report-regions",
    "--cnv-intersect c.unnamed --cnv-test-region",
    "--cnv-exclude c.genes --cnv-report-regions",
    "--cnv-count c.genes",
    "--cnv-count c.genes --cnv-subset c.set --cnv-test-region",
]
OUTPUTS = [
    "--cnv-write --with-phenotype",
    "--cnv-track --segment-group",
    "--segment-group --pool-size 4",
    "--segment-group --pool-size 1",
]
TESTS = [
    "--mperm 2000",
    "--mperm 2000 --cnv-test-2sided",
    "--mperm 2000 --cnv-test-window 1.5",
    "--mperm 2000 --within c.within",
    "--mperm 2000 --family",
    "--mperm 2000 --cnv-intersect c.genes --cnv-test-region",
    "--mperm 2000 --cnv-count c.genes --cnv-test-region --cnv-test-2sided --within c.within",
    "--mperm 2000 --cnv-indiv-perm",
    "--mperm 2000 --cnv-indiv-perm --cnv-count c.genes --cnv-test-2sided",
    "--mperm 2000 --cnv-indiv-perm --cnv-count c.genes --within c.within",
    "--mperm 2000 --cnv-indiv-perm --family --cnv-test-window 2",
    "--mperm 2000 --cnv-indiv-perm --cnv-count c.genes --cnv-count-baseline c.unnamed",
    f"--mperm 2000 --cnv-indiv-perm {ENRICH.rsplit(' ', 1)[0]} --cnv-count-baseline c.genes"
    " --cnv-border 1",
    "--mperm 2000 --pheno c.pheno --cnv-test-1sided",
    "--mperm 2000 --pheno c.pheno --cnv-test-1sided --within c.within --segment-group --cnv-track",
    f"{ENRICH} --mperm 1000",
    f"{ENRICH} --mperm 1000 --pheno c.pheno",
    f"{ENRICH} --cnv-disrupt --cnv-drop-no-segment",
    *(f"{ENRICH} --cnv-model {model}" for model in range(4)),
]


@pytest.mark.parametrize(
    "flags",
    [
        "",
        *SAMPLE_FLAGS,
        *(f"{samples} --cnv-write --with-phenotype" for samples in SAMPLE_FLAGS),
        *CALL_FLAGS,
        *(f"{ranges} {rule}" for ranges in RANGES for rule in HIT_RULES),
        *(f"{limit} {rule} --cnv-write" for limit in FREQUENCY for rule in HIT_RULES[:5]),
        *OUTPUTS,
        *TESTS,
        "--cnv-freq-method2 0.5 --cnv-write-freq --cnv-write",
        "--cnv-freq-method2 0 --cnv-freq-exclude-below 3 --cnv-write-freq --cnv-write",
        "--cnv-freq-method2 0.25 --cnv-freq-include-exact 2",
        "--pheno c.pheno --cnv-write --with-phenotype",
        "--cnv-kb 100",
        "--cnv-kb 100 --cnv-write",
    ],
)
def test_flags_on_a_simulated_cohort(flags):
    write_random_cohort(1, sample_count=200, call_count=260, site_count=150)
    assert_matches_plink(f"--cfile c {flags}")


@pytest.mark.parametrize("seed", range(80))
def test_random_flags_on_small_cohorts_with_touching_and_nested_calls(seed):
    write_random_cohort(seed, sample_count=30, call_count=45, site_count=40)
    rng = np.random.default_rng(seed)
    flags = [
        rng.choice(group) for group in (SAMPLE_FLAGS, FREQUENCY, OUTPUTS) if rng.random() < 0.5
    ]
    flags += [rng.choice(group) for group in (CALL_FLAGS[:6], RANGES) if rng.random() < 0.7]
    if "--cnv-missing-phenotypes" in flags:  # With it, PLINK's region test never ends.
        flags = [flag.removesuffix("--cnv-test-region") for flag in flags]
    markers = rng.choice(["c.cnv.map", "sparse.map"])
    assert_matches_plink(
        f"--cnv-list c.cnv --fam c.fam --map {markers} {rng.choice(HIT_RULES)} {' '.join(flags)}"
    )


@pytest.mark.parametrize(
    "flags", ["", "--cnv-del --cnv-kb 3", RANGES[0], RANGES[3], "--cnv-count c.genes --chr 1"]
)
def test_make_map_matches_plink(flags):
    write_random_cohort(2, sample_count=30, call_count=45, site_count=40)
    assert_matches_plink(f"--cnv-list c.cnv --cnv-make-map {flags}")


@pytest.mark.parametrize("flags", ["", "--covar-number 2", "--pheno c.pheno"])
def test_enrichment_with_covariates(flags):
    write_random_cohort(3, sample_count=200, call_count=260, site_count=150)
    line = f"--cfile c {ENRICH} --covar c.covar {flags}"
    # PLINK overruns a buffer here, and may abort once the file is written.
    assert run_cnvstat(line)[".cnv.burden"] == run_plink(line, may_abort=True)[".cnv.burden"]


def test_the_dumps_start_with_plinks_observed_statistics():
    write_random_cohort(4, sample_count=60, call_count=80, site_count=40)
    for flags in "", "--cnv-test-2sided", "--cnv-indiv-perm --cnv-count c.genes":
        for dump, suffix in ("--mperm-save", "best"), ("--mperm-save-all", "all"):
            line, name = f"--cfile c --mperm 1500 {flags} {dump}", f".mperm.dump.{suffix}"
            assert run_cnvstat(line)[name].split("\n")[0] == run_plink(line)[name].split("\n")[0]


def test_the_comparison_of_p_values_can_fail():
    write_random_cohort(1, sample_count=200, call_count=260, site_count=150)
    one, two = (
        run_cnvstat(f"--cfile c --seed 1 {flags}")[".cnv.summary.mperm"] for flags in TESTS[:2]
    )
    with pytest.raises(AssertionError):
        assert_p_values_agree(one, two, 2000)


@pytest.fixture
def autism(data):
    for name, source in [("cnv", "agp.cnv"), ("fam", "agp.fam"), ("set", "fmrp.txt")]:
        shutil.copyfile(data / "autism" / source, f"c.{name}")
    shutil.copyfile(data / "autism/glist-hg18", "c.genes")
    make_map()


@pytest.mark.usefixtures("autism")
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--cnv-del --cnv-kb 100 --filter-males",
        "--cnv-dup --cnv-max-kb 500 --cnv-drop-no-segment",
        "--chr 16 --from-mb 25 --to-mb 35",
        "--cnv-track --segment-group",
        "--cnv-write --with-phenotype",
        *(f"{limit} --cnv-write" for limit in FREQUENCY[1:5]),
        *(f"--cnv-freq-exclude-above 10 {rule} --cnv-write" for rule in HIT_RULES[:5]),
        "--cnv-freq-method2 0.5 --cnv-write-freq --cnv-write",
        *(f"{ranges} --chr 15" for ranges in RANGES if "unnamed" not in ranges),
        # Under a hit rule PLINK tries every pair of a call and a range, so it gets few ranges.
        "--cnv-count c.genes",
        *(f"--cnv-count c.genes --cnv-subset c.set --chr 16 {rule}" for rule in HIT_RULES[1:]),
        "--mperm 300",
        "--mperm 300 --cnv-test-window 50 --cnv-test-2sided",
        "--mperm 300 --cnv-indiv-perm --cnv-count c.genes",
        "--mperm 300 --cnv-intersect c.genes --cnv-subset c.set --cnv-test-region",
        f"{ENRICH} --mperm 300",
        f"{ENRICH} --cnv-del --cnv-border 20",
        *(f"{ENRICH} --cnv-model {model}" for model in range(4)),
    ],
)
def test_flags_on_the_autism_calls(flags):
    assert_matches_plink(f"--cfile c {flags}")


@pytest.mark.usefixtures("autism")
def test_the_papers_three_examples():
    assert_matches_plink("--cfile c --cnv-count c.genes --cnv-enrichment-test")
    actual = assert_matches_plink(f"--cfile c {ENRICH}")
    assert parse_rows(actual[".cnv.burden"])[0] == ["GCNT", "0.368195", "1.10422e-06"]
    for suffix, text in assert_matches_plink(
        "--cfile c --cnv-intersect c.genes --cnv-write"
    ).items():
        Path(f"my-genic-cnv{suffix}").write_text(text)
    made = assert_matches_plink("--cnv-list my-genic-cnv.cnv --cnv-make-map")
    Path("my-genic-cnv.cnv.map").write_text(made[".cnv.map"])
    assert (
        assert_matches_plink(f"--cfile my-genic-cnv {ENRICH}")[".cnv.burden"]
        != actual[".cnv.burden"]
    )
