"""Small files, most of them modelled on public bug reports, with the result that each must give."""

from pathlib import Path

import polars as pl
import pytest

import cnvstat
from tests.inputs import format_calls

CASES = Path(__file__).parent / "vcf_cases"
EXPECTED_CALLS = {
    "allele-lengths": [
        *("A 1:1001-1100 -1", "B 1:1001-501000 -1", "A 2:1001-1100 -1"),
        *("A 3:1001-1100 -1", "A 3:1001-501000 +1", "B 4:1001-1060 -1", "A 4:1001-6000 -1"),
    ],
    "breakend-alt-deletion": ["ann 1:1001-3000 -1"],
    "chr05-renamed": ["plant1 chr05:1001-9000 -1", "plant1 10:1001-9000 -1"],
    "cnvnator-vcf-start": ["ann 1:1001-2000 -1"],
    "cnvpytor-vcf": ["ann 1:10001-30000 +1", "ann 1:50001-60000 -1"],
    "cnvpytor-vcf-old": ["ann 1:10001-30000 +1", "ann 1:50001-60000 -1"],
    "dragen-gainloh": [
        "A 1:1000001-2000000 +2",
        "A 2:1000001-2000000 +1",
        "A 3:1000001-2000000 +1",
    ],
    "dup-with-cn2": ["ann 1:1001-2000 +1", "ann 1:5001-6000 +1", "ann 1:9001-10000 +1"],
    "facets-vcf": ["ann 1:1001-10000 +1", "ann 1:20001-29000 -1"],
    "gcnv-male-x-as-deletion": [],
    "graphtyper-models": ["A 1:1000001-1050000 -1"],
    "gt-cn-conflict": ["ann 1:1001-2000 -1", "ann 1:5001-6000 -1", "ann 1:8001-9000 +1"],
    "haploid-gt": ["B X:10000001-10100000 +1", "B X:20000001-20100000 -2"],
    "mosaic-and-loh": ["ann 1:1001-9000 +1", "ann 1:21001-29000 -1", "ann 1:31001-39000 +1"],
    "negative-gt": ["ann 1:1000-2000 -1"],
    "no-final-newline": ["ann 1:1001-2000 -1"],
    "phase-prefix": ["A 1:1001-1500 -1"],
    "same-sample-name": ["ann 1:1001-1900 -1", "bo 1:5001-5900 -1"],
    "t2t-build": ["A X:900001-1000000 -1"],
    "ungenotyped-lumpy": ["ann 1:1001-2000 -1", "ann 1:5001-7000 +1"],
}


def read_case(name, **options):
    directory = CASES / name
    path = next(
        directory / n for n in ("a.vcf", "ann.vcf", "vcfs", "calls") if (directory / n).exists()
    )
    return cnvstat.read(path, next(directory.glob("sheet.tsv"), None), **options)


def count_excluded_records(cohort):
    return {item.reason: item.record_count for item in cohort.exclusions if item.record_count}


@pytest.mark.parametrize("name", EXPECTED_CALLS)
def test_expected_calls(name):
    cohort = read_case(name)
    assert format_calls(cohort) == EXPECTED_CALLS[name]
    assert len(cohort.no_calls) == (name == "chr05-renamed")


@pytest.mark.parametrize(
    ("name", "carrier_counts", "p_range"),
    [("survivor-missing-noncarriers", [2, 14], (5e-4, 4e-3)), ("manta-homref", [12], (1e-6, 1e-4))],
)
def test_noncarriers_are_not_no_calls(name, carrier_counts, p_range):
    cohort = read_case(name)
    phenotypes = cohort.samples["phenotype"].gather(cohort.calls["person"])
    assert sorted(phenotypes.unique_counts()) == carrier_counts
    assert cohort.no_calls.is_empty()
    assert p_range[0] < cnvstat.scan(cohort)["p"].min() < p_range[1]


def test_missing_genotype_option_overrides_the_file():
    assert (
        len(read_case("survivor-missing-noncarriers", missing_genotype="unknown").no_calls) == 184
    )
    assert read_case("chr05-renamed", missing_genotype="reference").no_calls.is_empty()
    lumpy = read_case("ungenotyped-lumpy", missing_genotype="unknown")
    assert (len(lumpy.calls), len(lumpy.no_calls)) == (0, 2)


def test_fractional_copies_are_kept_and_loh_is_neutral():
    cohort = read_case("mosaic-and-loh")
    assert cohort.calls["copies"].to_list() == [2.5, 1.5, 3]
    assert count_excluded_records(cohort) == {"normal copy number": 2}
    assert count_excluded_records(read_case("facets-vcf")) == {"normal copy number": 1}
    assert read_case("cnvpytor-vcf-old").calls["copies"].to_list() == [3.02, 0.98]


def test_conflicts_are_reported(caplog):
    read_case("gt-cn-conflict")
    assert "contradicts the stated type in 3 calls" in caplog.text


def test_each_extent_is_a_site():
    cohort, columns = read_case("allele-lengths"), ["chrom", "start", "end"]
    assert cohort.sites[columns].equals(cohort.calls[columns])
    assert cohort.sites["name"].to_list() == list("aabccdd")


def test_invalid_gt_error_names_line_and_value():
    with pytest.raises(cnvstat.InputError, match=r"line 18: .*GT '0/x'"):
        cnvstat.read(CASES / "phase-prefix/bad_gt.vcf")


def test_hg38_genes_are_rejected_for_chm13():
    cohort = read_case("t2t-build")
    assert cohort.chromosomes.builds == ("chm13",)
    with pytest.raises(cnvstat.InputError, match="calls fit chm13, and the genes hg38"):
        cohort.check_genes(cnvstat.read_genes(CASES / "t2t-build/genes_hg38.txt"))


def test_call_past_the_chromosome_end_is_hg19(data):
    cohort = read_case("past-chromosome-end-chr19")
    assert cohort.chromosomes.builds[-1] == "hg19"
    genes = cnvstat.read_genes(data / "annotation/glist-hg19")
    cohort.check_genes(genes)
    assert "CHMP2A" in genes.names.gather(cohort.find_gene_hits(genes)[1])


@pytest.mark.parametrize(
    ("pattern", "expected"), [("sniffles/*", (1, 1, 450)), ("longranger/*", (1, 0, 650_000))]
)
def test_public_file_counts(data, pattern, expected):
    cohort = cnvstat.read(list((data / "formats").glob(pattern)))
    change, length = pl.col("change"), pl.col("end") - pl.col("start") + 1
    counts = cohort.calls.select(
        losses=(change < 0).sum(), gains=(change > 0).sum(), bases=length.sum()
    )
    assert (len(cohort.samples), counts.row(0)) == (1, expected)
