"""Callers' conventions, missing genotypes, sample names and sites of VCF files."""

import gzip

import numpy as np
import pytest

import cnvstat
from tests.inputs import format_calls, make_vcf

SAMPLES = " ".join(f"s{index:02}" for index in range(30))


def test_xhmm_states_are_not_haplotypes(write):
    text = make_vcf("ann bo cy di", "1 100 <DEL>,<DUP> END=200;NUMT=8 GT:NDQ 1:99 2:80 0:0 .:3")
    cohort = cnvstat.read(write("a.vcf", text.replace("\tN\t", "\t<DIP>\t")))
    assert cohort.calls["start", "change", "copies", "score", "probes"].rows() == [
        (100, -1, None, 99, 8),
        (100, 1, None, 80, 8),
    ]
    assert cohort.no_calls["person"].to_list() == [3]


@pytest.mark.parametrize(
    "record",
    [
        "END=200 GT:SU:PE:SR ./.:4:0:4 ./.:0:0:0 ./.:1:1:0",
        "END=200;SVMETHOD=SURVIVOR1.0.7 GT:PSV:LN ./.:NA:101 ./.:NaN:0 0/1:NA:99",
        "END=200;SVMETHOD=SURVIVOR1.0.7;SUPP_VEC=101 GT ./. ./. ./.",
    ],
)
def test_support_identifies_ungenotyped_carriers(write, record):
    cohort = cnvstat.read(write("a.vcf", make_vcf("ann bo cy", "1 99 <DEL> " + record)))
    assert format_calls(cohort) == ["ann 1:100-200 -1", "cy 1:100-200 -1"]
    assert cohort.no_calls.is_empty()


def test_regenotyped_merge_keeps_its_no_calls(write):
    record = "1 99 <DEL> END=200;SVMETHOD=SURVIVOR1.0.7;SUPP_VEC=101 GT:GQ 0/1:9 0/0:9 ./.:0"
    cohort = cnvstat.read(write("a.vcf", make_vcf("ann bo cy", record)))
    assert (format_calls(cohort), len(cohort.no_calls)) == (["ann 1:100-200 -1"], 1)


def test_facets_fields(write):
    text = make_vcf("", "1 100 <CNV> SVTYPE=DUP-LOH;END=200;NUM_MARK=9;CNLR_MEDIAN=0.8;TCN_EM=5 .")
    cohort = cnvstat.read(write("ann.vcf", text.replace("\t.\n", "\n")))
    assert cohort.calls["start", "change", "copies", "log2", "probes"].rows() == [
        (100, 3, 5, 0.8, 9)
    ]
    assert cohort.is_tumour_segments


@pytest.mark.parametrize(
    ("format", "carrier", "missing", "reference"),
    [("GT", "0/1", "./.", "0/0"), ("GT:CN", "./.:1", "./.:.", "./.:2"), ("CN", "1.1", ".", "2.04")],
)
@pytest.mark.parametrize("reference_count", [0, 1, 29])
def test_missing_genotype_depends_on_the_whole_file(
    write, monkeypatch, format, carrier, missing, reference, reference_count
):
    """The file is read in two batches, and only the second has reference genotypes."""
    monkeypatch.setattr("cnvstat.io.calls.vcf_text._BATCH_BYTES", 1)
    last = [reference] * reference_count + [carrier] * (30 - reference_count)
    text = make_vcf(
        SAMPLES,
        f"1 99 <DEL> END=200 {format} {carrier} " + " ".join([missing] * 29),
        f"2 99 <DEL> END=200;PAD={'x' * 2**18} {format} " + " ".join(last),
    )
    cohort = cnvstat.read(write("a.vcf", text))
    assert len(cohort.calls) == 31 - reference_count
    assert len(cohort.no_calls) == (29 if reference_count == 29 else 0)


def test_file_without_version_line_counts_its_reference_records(write):
    text = make_vcf("ann", "1 9 <DEL> END=20 GT 0/0", "1 99 <DEL> END=200 GT 0/1")
    cohort = cnvstat.read(write("a.txt", text.split("\n", 1)[1]))
    assert format_calls(cohort) == ["ann 1:100-200 -1"]
    assert [(e.reason, e.record_count) for e in cohort.exclusions] == [("normal copy number", 1)]


def test_copies_are_compared_with_the_stated_ploidy(write):
    path = write("a.vcf", make_vcf("ann bo", "1 99 <CNV> END=200 CN 2 4"))
    assert format_calls(cnvstat.read(path, ploidy=4)) == ["ann 1:100-200 -2"]


@pytest.mark.parametrize(
    ("samples", "chromosomes", "expected"),
    [
        ("ann", "11", ["ann"]),
        ("ann", "1234567", ["ann"]),
        ("library1", "1111111", [f"f{index}" for index in range(7)]),
        ("NORMAL TUMOR", "11", ["f0_NORMAL", "f0_TUMOR", "f1_NORMAL", "f1_TUMOR"]),
    ],
)
def test_repeated_sample_names(write, samples, chromosomes, expected):
    genotypes = " 0/1" * len(samples.split())
    paths = [
        write(f"f{index}.vcf.gz", make_vcf(samples, f"{chrom} 9 <DEL> END=99 GT{genotypes}"))
        for index, chrom in enumerate(chromosomes)
    ]
    assert cnvstat.read(paths).samples["sample"].to_list() == expected


def test_only_jointly_genotyped_files_have_sites(write):
    first = write("a.vcf", make_vcf("ann bo", "1 99 <CN0>,<CN2>,<CN3> END=200 GT 0/1 2/3"))
    second = write("b.vcf", make_vcf("bo ann", "2 99 <DEL> END=200 GT 0/0 0/0"))
    other = write("c.vcf", make_vcf("cy di", "2 99 <DEL> END=200 GT 0/0 0/1"))
    expected = [("1", 100, 200, None), ("2", 100, 200, None)]
    assert cnvstat.read([first, second]).sites.rows() == expected
    assert cnvstat.read([second, other]).sites.rows() == expected[1:]
    assert cnvstat.read([first, other]).sites is None


@pytest.mark.parametrize("seed", range(3))
def test_random_genotypes_equal_the_allele_sums(write, seed):
    rng = np.random.default_rng(seed)
    alleles = rng.choice(4, (40, 30, 2), p=[0.7, 0.1, 0.1, 0.1])
    records = [
        f"1 {index + 1}000 <CN0>,<CN2>,<CN4> END={index + 1}500 GT:GQ "
        + " ".join(f"{first}{rng.choice(list('/|'))}{second}:9" for first, second in site)
        for index, site in enumerate(alleles)
    ]
    text = "\ufeff" + make_vcf(SAMPLES, *records).replace("\n", "\r\n")
    calls = cnvstat.read(write("a.vcf.gz", gzip.compress(text.encode()))).calls
    changes = np.zeros((40, 30))
    changes[calls["start"] // 1000 - 1, calls["person"]] = calls["change"]
    assert (changes == np.array([0, -1, 1, 3])[alleles].sum(axis=2)).all()


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("table.text.MAX_LINE_BYTES", "line 10: longer than the limit"),
        ("calls.vcf.MAX_LISTED_CALLS", "limit of 1 calls and no-calls"),
    ],
)
def test_limits(write, monkeypatch, limit, message):
    monkeypatch.setattr(f"cnvstat.io.{limit}", 1)
    path = write("a.vcf", make_vcf("ann bo", f"1 99 <DEL> END=200;PAD={'x' * 2**18} GT 0/1 0/1"))
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.read(path)
