"""Public files of every format produce independently computed counts."""

import gzip

import polars as pl
import pytest

import cnvstat
from cnvstat.io.calls.files import read_call_files
from cnvstat.io.samples.sheets import read_sheets
from cnvstat.options.inputs import ReadOptions

# File, format, samples, losses, gains, summed length, and the file's first call.
EXPECTED = """
autism/agp.cnv plink 4227 5481 5185 1835603142 4:34802932-35676439 gain
autism/cnv_AGP_demo.txt table 4227 5481 5185 1835603142 4:34802932-35676439 gain
formats/plink/* plink 4227 5481 5185 1835603142 4:34802932-35676439 gain
ccret/mycnv1.cnv plink 2000 2654 2532 547055076 6:162660066-162733752 gain
ccret/mycnv2.cnv plink 2000 2541 2378 525546475 7:149556518-149630727 gain
concur/cnv.tsv table 300 401 402 83648794 6:162660066-162733752 gain
ovarian/OV.snp6.hg19.seg.gz seg 1168 88383 63389 709257323093 1:62391060-62391234 loss
trio/ex1.rawcnv penncnv 3 9 1 562388 3:37957465-37961253 loss
trio/ex1.tabcnv penncnv 3 9 1 562388 3:37957465-37961253 loss
trio/ex2.triocnv penncnv 3 10 2 638260 3:3974670-4071644 loss
trio/ex6.jointcnv penncnv 3 10 2 622427 3:37957465-37961253 loss
trio/ex15.rawcnv penncnv 40 31 19 890288 1:8128717-8131908 gain
formats/penncnv/Cases.rawcnv penncnv 5 5 6 36 1:1-3 loss
formats/penncnv/ARS_* penncnv 382 2592 2629 1120108057 27:23072165-23099177 gain
formats/quantisnp/* quantisnp 132 26 106 4981317 1:25598276-25638253 gain
formats/birdsuite_canary/* birdsuite 1 4 1 195978 1:17067742-17134834 gain
formats/xhmm/* xhmm 5 16 12 1766834 1:104114630-104297593 gain
formats/cnvnator/* cnvnator 1 157 65 3036000 chr05:104101-110700 loss
formats/cnvkit/p2-9_2.call.cns cnvkit 1 24 68 517547651 1:464424-3003530 loss
formats/cnvkit/amplicon.cns cnvkit 1 47 20 571366568 1:160786624-160786747 loss
formats/seg/SM-74NF5.called.seg seg 1 79 134 1073673123 1:6525392-6537970 loss
formats/seg/TCGA.AB.3009.* seg 1 194 204 82355002 1:61735-86341 loss
formats/seg/cw-tr-log2.seg seg 41 399 452 7191000851 13:111225000-113925000 gain
formats/vcf_spec/vcf4.2.* vcf 1 3 2 21692 1:2827695-2827708 loss
formats/vcf_spec/sv44.vcf vcf 1 2 1 7 chrA:3-4 loss
formats/vcf_1000g/10k.chr22.* vcf 2504 328 661 12699219 22:16050655-16063474 gain
formats/vcf_1000g/HG00096.* vcf 1 2197 116 9533501 1:4204668-4204717 loss
formats/gatk_gcnv/segments_* vcf 1 2 4 165833 2:230925-231288 loss
formats/gatk_gcnv/intervals_* vcf 1 11 6 12349 2:230925-231288 loss
formats/gatk_gcnv/NA20533.* vcf 1 27 46 46732947 1:9322020-9331493 gain
formats/gatk_sv/* vcf 156 5816 6989 - 22:10510001-10694100 loss
formats/dragen/* vcf 1 0 0 0 - -
formats/canvas/* vcf 1 2 0 125135106 1:6-120530730 loss
formats/manta/* vcf 1 1 0 167 1:1598414-1598580 loss
formats/delly/* vcf 3 2 0 54 1:586413-586439 loss
"""
ROWS = [line.split() for line in EXPECTED.strip().splitlines()]


def find_single_path(data, pattern):
    [path] = data.glob(pattern)
    return path


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_expected_counts(data, row, caplog):
    pattern, format, samples, losses, gains, bases, first, kind = row
    cohort = cnvstat.read(find_single_path(data, pattern))
    assert f"({format})" in caplog.text
    assert len(cohort.samples) == int(samples)
    assert ((cohort.change < 0).sum(), (cohort.change > 0).sum()) == (int(losses), int(gains))
    assert bases == "-" or cohort.intervals.length.sum() == int(bases)
    matches = cohort.calls.filter(pl.format("{}:{}-{}", "chrom", "start", "end") == first)
    assert first == "-" or ((matches["change"] < 0) == (kind == "loss")).any()


def test_gatk_sv_pass_sites_alone(data, write):
    lines = gzip.decompress(find_single_path(data, "formats/gatk_sv/*").read_bytes()).splitlines(
        keepends=True
    )
    passing = [line for line in lines if line[:1] == b"#" or line.split(b"\t")[6] == b"PASS"]
    cohort = cnvstat.read(write("pass.vcf", b"".join(passing)))
    assert ((cohort.change < 0).sum(), (cohort.change > 0).sum()) == (1922, 924)
    assert cohort.intervals.length.sum() == 71198873


def test_joined_gcnv_bins_equal_segments(data):
    bins = cnvstat.read(find_single_path(data, "formats/gatk_gcnv/intervals_*"))
    segments = cnvstat.read(find_single_path(data, "formats/gatk_gcnv/segments_*"))
    columns = ["chrom", "start", "end", "copies"]
    assert bins.qc(join_gap_kb=200).calls[columns].equals(segments.calls[columns])


def test_a_failed_genotype_is_unknown(data):
    cohort = cnvstat.read(find_single_path(data, "formats/delly/*"))
    assert cohort.samples["sample"].gather(cohort.no_calls["person"]).to_list() == ["mother"]


def test_primary_tumours(data):
    cohort = cnvstat.read(data / "ovarian/OV.snp6.hg19.seg.gz", id_pattern="^.{12}-01.*")
    assert (len(cohort.samples), (cohort.change < 0).sum()) == (579, 70145)
    assert (cohort.change > 0).sum() == 58185
    assert cohort.is_tumour_segments


def test_sheet_adds_samples_without_calls(data):
    sheets = [data / "concur/pheno.tsv", data / "concur/cov.tsv"]
    cohort = cnvstat.read(data / "concur/cnv.tsv", sheets)
    assert cohort.samples.columns == ["sample", "PHEB", "PHEC", "SEX"]
    assert (len(cohort.samples), (cohort.call_counts > 0).sum()) == (600, 300)


def test_reversed_cnvkit_rows_are_skipped(data):
    [part] = read_call_files([data / "formats/cnvkit/amplicon.cns"], ReadOptions())
    assert sum(part.skipped.values()) == 8


@pytest.mark.parametrize(
    "pattern",
    ["formats/cnvkit/*.cnr", "formats/genomestudio/*", "trio/father*", "breast/log2*", "mlpa/*"],
)
def test_measurements_are_not_calls(data, pattern):
    with pytest.raises(cnvstat.InputError, match="contains measurements"):
        cnvstat.read(find_single_path(data, pattern))


@pytest.mark.parametrize(
    ("name", "genes", "has_exons"),
    [
        ("autism/glist-hg18", 21471, False),
        ("autism/hg18_refGene.txt.gz", 21496, True),
        ("annotation/refFlat_hg19.txt.gz", 22480, True),
        ("annotation/gencode-v19.gtf", 1, True),
        ("annotation/GRCh37_BRAF.gff.gz", 4, True),
        ("ccret/mygeneset.bed", 668, False),
    ],
)
def test_gene_files(data, name, genes, has_exons):
    annotation = cnvstat.read_genes(data / name)
    assert (len(annotation), annotation.listed_exons is not None) == (genes, has_exons)


def test_genes_of_another_build_are_rejected(data):
    cohort = cnvstat.read(data / "autism/agp.cnv").filter(max_kb=50)
    cohort.check_genes(cnvstat.read_genes(data / "autism/glist-hg18"))
    with pytest.raises(cnvstat.InputError, match=r"different builds.*hg18.*hg19"):
        cohort.check_genes(cnvstat.read_genes(data / "annotation/glist-hg19"))


@pytest.mark.parametrize(
    ("name", "count"),
    [("autism/go.gmt.gz", 2789), ("annotation/ReactomePathways.gmt", 2546), ("autism/fmrp.txt", 1)],
)
def test_gene_set_files(data, name, count):
    assert len(cnvstat.read_sets(data / name)) == count


def test_workbook_matches_text_file(data):
    book, text = (
        read_sheets([find_single_path(data, f"ovarian/*.{kind}")]).samples
        for kind in ("xlsx", "tsv")
    )
    assert book["sample", "PlatinumStatus"].equals(text["sample", "PlatinumStatus"])
    assert (book["PlatinumStatus"] == "Resistant").sum() == 90


def test_outlier_rules_on_real_calls(data):
    cohort = cnvstat.read(data / "autism/agp.cnv")
    assert len(cohort.qc(outliers="extreme").samples) == (cohort.call_counts <= 10).sum() == 4226
    assert len(cohort.qc(outliers="strict").samples) / 4227 == pytest.approx(0.87, abs=0.005)
