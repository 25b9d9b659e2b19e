"""Carriers, penetrance and exclusion of known loci."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cnvstat
from cnvstat.data.known_loci import KnownLoci
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.methods.known_loci import KnownLociTest
from cnvstat.stats.penetrance import apply_hazard_ratio, apply_odds_ratio, compute_penetrance
from tests.commands import get_input_arguments, read_tsv, run_cli
from tests.inputs import make_cohort, make_frame, make_vcf

DELETION = "16p11.2 proximal BP4-BP5 (TBX6)"


def list_carriers(cohort, loci):
    carriers = loci.find_carriers(cohort)
    names = carriers.labels.select(pl.format("{} {}", "name", "model")).to_series().to_list()
    samples = cohort.samples["sample"].to_list()
    return sorted((samples[i], names[j]) for i, j in zip(*carriers.matrix.nonzero(), strict=True))


@pytest.fixture(scope="module")
def cohort(simulated):
    return cnvstat.read(simulated / "calls.tsv", simulated / "samples.tsv", build="hg19")


def test_autism_carrier_counts(data, tmp_path):
    directory = data / "autism"
    regions = directory / "recurrent_loci_hg18.txt"
    run_cli("loci", directory / "agp.cnv", "--regions", regions, "--out", tmp_path)
    rows = read_tsv(tmp_path / "loci.tsv").select("name", "model", "^c.*_carriers$").rows()
    expected = {("15q13.3", "del", 4, 0), ("22q11.2", "dup", 5, 1), ("PWS_AS", "del", 0, 0)}
    assert expected <= set(rows)
    assert len(rows) == 16
    assert "15q13.3 del" in (tmp_path / "loci.svg").read_text()


@pytest.mark.parametrize(("build", "assembly"), [("hg19", "GRCh37"), ("hg38", "GRCh38")])
def test_built_in_positions_equal_those_of_clingen(data, build, assembly):
    regions = cnvstat.read_regions(data / f"loci/ClinGen_region_curation_list_{assembly}.tsv")
    recurrent = regions.filter(pl.col("name").str.contains("recurrent"))
    expected = recurrent.select(pl.col("chrom").str.strip_prefix("chr"), "start", "end")
    built_in = KnownLoci.from_build(Chromosomes(("1",), builds=(build,))).regions
    assert sorted(built_in.drop("name").rows()) == sorted(expected.rows())


def test_call_counts_at_its_best_built_in_locus():
    cohort = make_cohort(
        "whole 22 18900000 21470000 1",
        "split 22 18900000 20730000 1",
        "split 22 20731986 21465672 1",
        "central 22 20700000 21470000 3",
        "small 22 19000000 19200000 1",
        "mixed 22 18900000 19800000 1",
        "mixed 22 19800001 20700000 3",
        "class_1 15 22800000 28400000 1",
        "two 15 22800000 23100000 1",
        "two 15 32000000 32450000 1",
        build="hg19",
    )
    assert list_carriers(cohort, KnownLoci.from_build(cohort.chromosomes)) == [
        ("central", "22q11.2 B-D (CRKL) dup"),
        ("class_1", "15q11.2q13 Prader-Willi/Angelman del"),
        ("split", "22q11.2 A-D (TBX1) del"),
        ("two", "15q11.2 BP1-BP2 (NIPA1) del"),
        ("two", "15q13.3 CHRNA7 del"),
        ("whole", "22q11.2 A-D (TBX1) del"),
    ]


INTERVALS = st.tuples(st.integers(1, 40), st.integers(0, 25)).map(lambda x: (x[0], sum(x)))


@given(st.lists(INTERVALS, min_size=1, max_size=4), st.lists(INTERVALS, min_size=1, max_size=5))
def test_listed_loci_match_enumeration_of_bases(regions, calls):
    def compute_jaccard(a, b):
        return len(a & b) / len(a | b)

    loci, expected = [set(range(start, end + 1)) for start, end in regions], []
    for index, (start, end) in enumerate(calls):
        call = set(range(start, end + 1))
        covered = [locus for locus in loci if 2 * len(locus & call) >= len(locus)]
        for number, locus in enumerate(loci):
            nested = [x for x in covered if 2 * len(x & locus) >= min(len(x), len(locus))]
            if locus in covered and all(
                compute_jaccard(x, call) <= compute_jaccard(locus, call) for x in nested
            ):
                expected.append((f"s{index}", f"{number} del"))
    cohort = make_cohort(*(f"s{i} 1 {start} {end} 1" for i, (start, end) in enumerate(calls)))
    table = pl.DataFrame(regions, ["start", "end"], orient="row")
    table = table.with_columns(chrom=pl.lit("1"), name=pl.row_index().cast(pl.String))
    assert list_carriers(cohort, KnownLoci(table)) == sorted(expected)


def test_type_column_restricts_tests_and_exclusion():
    cohort = make_cohort("a 1 100 200 1", "b 1 100 200 3", "c 1 100 120 1")
    regions = cnvstat.read_regions(make_frame("chrom start end name type", "1 100 200 x loss"))
    assert KnownLoci(regions).find_carriers(cohort).labels["model"].to_list() == ["del"]
    remaining = cohort.filter(exclude=regions, min_locus_overlap=0.5)
    assert sorted(remaining.calls["person"]) == [1, 2]


def test_penetrance_of_the_crude_odds_ratio_is_bayes_rule():
    cases, controls, prevalence = np.array([0.01, 0.3]), np.array([0.0005, 0.4]), 0.02
    frequency = prevalence * cases + (1 - prevalence) * controls
    ratio = cases / (1 - cases) * (1 - controls) / controls
    penetrance = compute_penetrance(apply_odds_ratio, ratio, frequency, prevalence)
    assert penetrance == pytest.approx(prevalence * cases / frequency)


def test_penetrance_of_a_hazard_ratio_is_the_cumulative_incidence():
    baseline, carriers = 1 - np.exp(-0.1), 1 - np.exp(-0.4)
    prevalence, ratio, frequency = 0.8 * baseline + 0.2 * carriers, np.array([4]), np.array([0.2])
    penetrance = compute_penetrance(apply_hazard_ratio, ratio, frequency, prevalence)
    assert penetrance == pytest.approx(carriers)


@pytest.mark.parametrize("trait", ["phenotype", "measurement"])
def test_results_equal_those_of_the_scan(cohort, trait):
    options = {"regions": "16:29500000-30100000", "trait": trait, "min_locus_overlap": 0.5}
    table = cnvstat.loci(cohort, prevalence=0.01, **options)
    scan = cnvstat.scan(cohort, models="del,dup", replicates=0, **options)
    for column in "carriers", "beta", "ci_low", "p":
        assert table[column][0] == pytest.approx(scan[column][0])
    assert ("penetrance" in table) == (trait == "phenotype")


def test_analyze_reports_known_loci_only_with_a_build(simulated, tmp_path):
    arguments = *get_input_arguments(simulated)[:3], "--replicates", 0, "--out", tmp_path
    run_cli("analyze", *arguments, "--build", "hg19", "--prevalence", 0.01)
    row = read_tsv(tmp_path / "loci.tsv").filter(name=DELETION, model="del").row(0, named=True)
    assert row["carriers"] == 5
    assert 0 < row["penetrance_low"] < row["penetrance"] < row["penetrance_high"] < 1
    assert "Known loci" in (tmp_path / "report.html").read_text()
    unknown = cnvstat.read(simulated / "calls.tsv", simulated / "samples.tsv")
    assert "loci" not in cnvstat.analyze(unknown, replicates=0)
    with pytest.raises(cnvstat.InputError, match="State the build with `build`"):
        cnvstat.loci(unknown)


def test_exclusion_removes_the_calls_that_loci_counts(cohort):
    remaining = cohort.filter(exclude="known")
    assert len(cohort.calls) - len(remaining.calls) == cnvstat.loci(cohort)["carriers"].sum() > 0
    assert cnvstat.loci(remaining)["carriers"].sum() == 0


def test_min_locus_overlap_applies_to_exclude_without_tested_regions(simulated, tmp_path):
    arguments = *get_input_arguments(simulated)[:3], "--out", tmp_path
    run_cli("scan", *arguments, "--exclude", "16:1-90000000", "--min-locus-overlap", 0.5)
    assert 16 in read_tsv(tmp_path / "scan.tsv")["chrom"]
    run_cli("loci", *arguments, "--exclude", "16:1-90000000", "--build", "hg19")
    assert read_tsv(tmp_path / "loci.tsv").filter(name=DELETION)["carriers"].sum() == 0


def test_small_counts_mask_frequency_and_penetrance(cohort):
    table = cnvstat.loci(cohort, prevalence=0.01, min_cell_count=10)
    row = table.filter(name=DELETION, model="del").select("^.*(carriers|frequency|penetrance).*$")
    assert row.row(0) == (None,) * 9


def test_x_is_adjusted_for_sex():
    # Only males are carriers, at the same rate in cases and controls.
    groups = [("male", 1, 300), ("male", 0, 100), ("female", 1, 100), ("female", 0, 300)]
    rows = [(sex, status) for sex, status, count in groups for _ in range(count)]
    sheet = make_frame("sample sex y", *(f"s{i} {sex} {y}" for i, (sex, y) in enumerate(rows)))
    calls = [f"s{i} {chrom} 10000000 11000000 3" for i in range(0, 400, 10) for chrom in "1X"]
    regions = "1:10000000-11000000 X:10000000-11000000"
    cohort = make_cohort(*calls, sheet=sheet)
    table = cnvstat.loci(cohort, regions=regions, trait="y", covariates="none")
    autosome_p, x_p = table.filter(model="dup")["p"]
    assert autosome_p < 0.01 < 0.5 < x_p


def test_locus_with_trait_dependent_no_calls_is_withheld(tmp_path):
    names = [f"s{index}" for index in range(200)]
    genotypes = ["0/1" if index % 10 == 0 else "0/0" for index in range(200)]
    records = [
        f"1 {start} <DEL> SVTYPE=DEL;END={start + 900} GT {' '.join(values)}"
        for start, values in [(1000, genotypes), (5000, ["./."] * 30 + genotypes[30:])]
    ]
    (tmp_path / "calls.vcf").write_text(make_vcf(" ".join(names), *records))
    sheet = pl.DataFrame({"sample": names, "phenotype": ["case"] * 100 + ["control"] * 100})
    cohort = cnvstat.read(tmp_path / "calls.vcf", sheet)
    table = cnvstat.loci(cohort, regions="1:1000-1900 1:5000-5900").filter(model="del")
    assert table["p"].is_null().to_list() == [False, True]
    assert "no-calls" in table["note"][1]


def test_time_to_event_has_a_hazard_ratio_and_a_penetrance():
    cohort = cnvstat.simulate(people=600, event_fraction=0.3).cohort
    options = {"regions": "16:29500000-30100000", "trait": "time", "event": "event"}
    row = cnvstat.loci(cohort, prevalence=0.001, **options).row(0, named=True)
    assert row["event_frequency"] == row["event_carriers"] / row["events"]
    # At a low risk, the hazard ratio is the ratio of risks.
    baseline = 0.001 / (1 + row["frequency"] * (row["hazard_ratio"] - 1))
    assert row["penetrance"] == pytest.approx(baseline * row["hazard_ratio"], rel=0.02)


def test_build_of_the_genes_selects_among_those_that_the_calls_fit():
    cohort = make_cohort("a 22 18924718 21111383 1")
    assert {"hg19", "hg38"} <= set(cohort.chromosomes.builds)
    carriers = KnownLociTest(build="hg38").build_features(cohort)
    assert carriers.labels[carriers.matrix.nonzero()[1]]["end"].to_list() == [21_111_383]
