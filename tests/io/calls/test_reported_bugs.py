"""Regression tests for bugs reported in other tools, each on a small synthetic input."""

import polars as pl
import pytest

import cnvstat
from tests.inputs import format_calls, make_cohort, make_frame, make_vcf

SEXES = make_frame("sample sex", "ann F", "bo M", "cy F")


def test_two_frequency_filters_differ():  # PLINK 189
    cohort = make_cohort(
        *(f"{name} 1 100 200 1" for name in ("ann", "bo", "cy")),
        *(f"{name} 2 100 200 1" for name in ("di", "ed")),
        "flo 3 100 200 1",
    )
    assert len(cohort.filter(max_carriers=2).calls) == 3
    assert len(cohort.filter(min_carriers=2, max_carriers=2).calls) == 2


def test_multi_allelic_vcf(write):  # PLINK 62
    text = make_vcf("ann bo cy", "1 99 <CN0>,<CN2> END=200 GT:CN 0/2:3 0/0:2 0/1:1")
    assert format_calls(cnvstat.read(write("a.vcf", text))) == [
        "ann 1:100-200 +1",
        "cy 1:100-200 -1",
    ]


def test_duplicate_region_does_not_change_fwer(caplog):  # PLINK 61
    sheet = make_frame("sample phenotype", *(f"p{k} {int(k < 20)}" for k in range(40)))

    def run_scan(*chromosomes):
        calls = [f"p{k} {chrom} 100 200 1" for k in (0, 1, 2, 3, 4, 39) for chrom in chromosomes]
        return cnvstat.scan(make_cohort(*calls, sheet=sheet), replicates=999)

    single, duplicated = run_scan(1), run_scan(1, 2)
    assert set(duplicated["p_fwer"].drop_nulls()) == set(single["p_fwer"].drop_nulls()) != set()
    assert duplicated["carriers"].max() == 6
    assert "maximum statistic" in caplog.text


def test_paths_match_sheet_or_error_lists_both_id_sets():  # ParseCNV2 6
    assert format_calls(make_cohort("run/ann.txt 1 1 9 1", sheet=SEXES)) == ["ann 1:1-9 -1"]
    with pytest.raises(cnvstat.InputError, match=r"do not match.*run/zed\.txt.*ann, bo"):
        make_cohort("run/zed.txt 1 1 9 1", sheet=SEXES)


def test_calls_without_markers(write):  # ParseCNV2 5
    cohort = cnvstat.read(write("a.txt", "sample chr start end cn\nann 2 500 900 1\n"))
    assert format_calls(cohort) == ["ann 2:500-900 -1"]
    with pytest.raises(cnvstat.InputError, match="no probes"):
        cohort.filter(min_probes=3)


def test_cattle_autosomes():  # PennCNV 86
    cohort = make_cohort("cow1 chr23 100 900 1", "cow1 chr29 100 900 1")
    assert format_calls(cohort) == ["cow1 23:100-900 -1", "cow1 29:100-900 -1"]


def test_copies_are_not_capped():  # regenie 36
    cohort = make_cohort("ann 1 1 9 1", "bo 1 1 9 2", "cy 1 1 9 4", "di 1 1 9 7")
    assert format_calls(cohort) == ["ann 1:1-9 -1", "cy 1:1-9 +2", "di 1:1-9 +5"]


@pytest.mark.parametrize("declared", ["String", "Integer"])
def test_both_alleles_on_every_record(write, declared):  # GATK 6167
    text = make_vcf(
        "ann",
        "1 100 <DEL>,<DUP> END=200 GT:CN:CNQ 0:2:50",
        "1 300 <DEL>,<DUP> END=400 GT:CN:CNQ 2:3:40",
    ).replace("GT,Number=1,Type=String", f"GT,Number=1,Type={declared}")
    calls = cnvstat.read(write("a.vcf", text)).calls
    assert calls["end", "change", "score"].rows() == [(400, 1, 40)]


def test_haploid_reference_record(write):  # GATK 8834
    cohort = cnvstat.read(write("a.vcf", make_vcf("bo", "X 5000 . END=9000 GT:CN 0:1")), SEXES)
    assert (format_calls(cohort), len(cohort.no_calls)) == ([], 0)


def test_reference_record_without_svtype(write):  # Mehari 557
    cohort = cnvstat.read(write("a.vcf", make_vcf("ann", "1 700 . END=9000 GT:CN ./.:2")))
    assert [(exclusion.reason, exclusion.record_count) for exclusion in cohort.exclusions] == [
        ("normal copy number", 1)
    ]


def test_svtype_and_alt_need_not_agree(write):  # Jannovar 558
    text = make_vcf("ann", "1 4000 <DUP> SVTYPE=CNV;END=6000 GT:CN ./1:3")
    assert format_calls(cnvstat.read(write("a.vcf", text))) == ["ann 1:4001-6000 +1"]


def test_copies_without_a_genotype(write):  # Delly 223
    text = make_vcf("ann bo cy", "1 99 <CNV> END=200 GT:CN ./.:1 ./.:2 ./.:.")
    cohort = cnvstat.read(write("a.vcf", text))
    assert format_calls(cohort) == ["ann 1:100-200 -1"]
    assert cohort.no_calls.rows() == [(2, "1", 100, 200)]


def test_a_male_has_one_x(caplog):  # CNVkit 49
    rows = "bo X 10000000 20000000 1", "bo X 30000000 31000000 2", "bo 1 1 9 1"
    assert format_calls(make_cohort(*rows, sheet=SEXES)) == [
        "bo 1:1-9 -1",
        "bo X:30000000-31000000 +1",
    ]
    assert format_calls(make_cohort(*rows)) == ["bo 1:1-9 -1"]
    assert "2 records: on X or Y in samples of unknown sex" in caplog.text


def test_cnvkit_segments_do_not_overlap(write):  # CNVkit 197
    text = "chromosome start end gene log2 probes\nchr1 0 500 - -1 9\nchr1 500 900 - 1 9\n"
    cohort = cnvstat.read(write("ann.cns", text.replace(" ", "\t")))
    assert format_calls(cohort) == ["ann 1:1-500 -1", "ann 1:501-900 +1"]


def test_x_has_one_name(write):  # GISTIC 16
    cohort = make_cohort("ann 23 5000000 6000000 1", "di X 5000000 6000000 1")
    genes = cnvstat.read_genes(write("genes", "chrX 5500000 5600000 GENEA\n"))
    assert cohort.chromosomes.names == ("X",)
    assert genes.find_hits(cohort.chromosomes, cohort.intervals)[0].tolist() == [0, 1]


def test_a_gene_on_two_chromosomes(write):  # PureCN 298
    genes = cnvstat.read_genes(write("genes", "1 100 200 GENEA\n5 9000 9100 GENEA\n"))
    cohort = make_cohort("ann 1 4000 5000 1")
    assert genes.table.select(pl.len(), pl.n_unique("gene")).row(0) == (2, 1)
    assert genes.find_hits(cohort.chromosomes, cohort.intervals)[0].size == 0
