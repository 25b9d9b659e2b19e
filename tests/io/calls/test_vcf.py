import gzip

import cyvcf2
import pytest

import cnvstat
from tests.inputs import format_calls, make_frame, make_vcf

LARGE_VCF = make_vcf(
    "ann bo", *(f"1 {k}000 <DEL> END={k}500 GT:CN 0/1:1 0/0:2" for k in range(1, 3000))
)


def convert_vcf(source, target, mode):
    reader = cyvcf2.VCF(source)
    reader.add_to_header("##contig=<ID=1>")
    writer = cyvcf2.Writer(target, reader, mode)
    for record in reader:
        writer.write_record(record)
    writer.close()
    return target.read_bytes()


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ("1 99 <DEL> END=200 GT 1/1", (-2, 0)),
        ("1 99 <DEL> SVLEN=-101 GT 0|1", (-1, 1)),
        ("1 99 <DUP:TANDEM> SVLEN=101 GT 0/1", (1, 3)),
        ("1 99 <DUP> END=200 GT ./1", (1, None)),
        ("1 99 <DUP> END=200 GT:CN ./.:5", (3, 5)),
        ("1 99 <CN0>,<CN3> END=200 GT 1/2", (1, 3)),
        ("1 99 <CN0> END=200 GT:CN 0/1:1", (-1, 1)),
        ("1 99 <CNV>,<CNV> END=200;CN=0,4 GT 0/2", (3, 5)),
        ("1 99 <CN0>,<CN2> END=200 GT 1/2", None),
        ("1 99 <DEL>,<DUP> END=200 GT:CN 1/2:2", None),
        ("1 99 <LOH> END=200 GT:CN 1/1:2", None),
        ("1 99 <DEL> END=200 GT:FT 0/1:LowQual", "no-call"),
        ("1 99 <DEL> END=200 GT ./.", "no-call"),
        ("1 99 <DEL> END=200 GT 0/.", "no-call"),
        ("1 99 <DEL> END=2e+02 GT /0/1", (-1, 1)),
        ("1 99 <DEL> END=200 DV 7", (-1, None)),
        ("1 99 <CNV> SVTYPE=DUP;END=200 GT 0/1", (1, 3)),
        ("1 99 N[1:201[ SVTYPE=BND;SVTYPE2=DEL GT 1|0", (-1, 1)),
        ("1 100 ]1:200]N SVTYPE=BND;SVTYPE2=DUP GT 1|0", (1, 3)),
        ("1 201 ]1:99]N SVTYPE=BND;SVTYPE2=DEL GT 1|0", None),
        ("1 99 N[2:201[ SVTYPE=DEL GT 0/1", None),
        ("1 99 <DEL/INV> SVTYPE=DEL/INV;END=200 GT 0/1", None),
    ],
)
def test_genotypes(write, record, expected):
    cohort = cnvstat.read(write("a.vcf", make_vcf("ann", "2 1 . END=9 GT 0/0", record)))
    assert len(cohort.no_calls) == (expected == "no-call")
    expected_rows = [(100, 200, *expected)] if isinstance(expected, tuple) else []
    assert cohort.calls["start", "end", "change", "copies"].rows() == expected_rows


def test_haploid_gt_on_x_without_sex(write):
    path = write("a.vcf", make_vcf("ann", "X 9999999 <CN0> END=20000000 GT 1"))
    assert cnvstat.read(path).calls["change", "copies"].rows() == [(-1, 0)]


def test_copies_on_x_follow_the_sheet(write):
    path = write("a.vcf", make_vcf("ann bo cy", "X 9999999 <CNV> END=20000000 CN 1 1 2"))
    sheet = make_frame("sample sex", "ann 2", "bo 1", "cy 1")
    assert cnvstat.read(path, sheet).calls["person", "change"].rows() == [(0, -1), (2, 1)]
    assert format_calls(cnvstat.read(path)) == []


def test_cohort_is_intersection_of_vcfs_and_sheet(write):
    paths = [write(f"{n}.vcf", make_vcf(n, "1 1 <DEL> END=9 GT 0/0")) for n in ("ann", "bo", "zed")]
    cohort = cnvstat.read(paths, make_frame("sample asd", "ann 1", "bo 0", "cy 1"))
    assert cohort.samples["sample"].to_list() == ["ann", "bo"]
    counts = [(exclusion.record_count, exclusion.sample_count) for exclusion in cohort.exclusions]
    assert counts == [(3, 0), (0, 1), (0, 1)]


@pytest.mark.parametrize("mode", ["w", "gzip", "wz", "wb"])
def test_truncated_file_raises(write, tmp_path, mode):
    content = gzip.compress(LARGE_VCF.encode()) if mode == "gzip" else LARGE_VCF.encode()
    if mode in ("wz", "wb"):
        content = convert_vcf(write("plain.vcf", LARGE_VCF), tmp_path / "packed", mode)
    assert len(cnvstat.read(write("whole", content)).calls) == 2999
    for byte_count in 2, 5, 28, 30, len(content) // 3 + 1, len(content) // 2:
        with pytest.raises(cnvstat.InputError, match="truncated"):
            cnvstat.read(write("cut", content[:-byte_count]))


@pytest.mark.parametrize("mode", ["wz", "wb"])
def test_corrupt_block_raises(write, tmp_path, mode):
    content = convert_vcf(write("plain.vcf", LARGE_VCF), tmp_path / "packed", mode)
    with pytest.raises(cnvstat.InputError, match=r"malformed|corrupt"):
        cnvstat.read(write("corrupt", content[:-200] + b"oops" + content[-196:]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (make_vcf("ann bo", "1 99 <DEL> END=200 GT 0/1"), "line 10: .*malformed"),
        (make_vcf("ann", "1 99 <DEL> END=50 GT 0/1"), "line 10: .*end 50 is before"),
        (make_vcf("ann", "1 99 <DEL> END=200 GT 0/2"), "allele that ALT lacks"),
        (make_vcf("ann", f"1 9 {'<DEL>,' * 1000}<DUP> END=20 GT 0/1"), "limit of 1,000 alleles"),
        (make_vcf("ann", "1 x <DEL> END=200 GT 0/1"), "line 10: .*POS"),
        (make_vcf("ann", "1 99 <CNV> END=200 CN one"), "line 10: .*CN 'one'"),
        (make_vcf("ann bo", "1 99 <DEL> END=200 DV 1 0"), "neither GT nor CN"),
        (make_vcf("ann bo", "1 99 <DEL> END=200 GT ./. ./."), "All genotypes .* are missing"),
        (make_vcf("", "1 99 <DEL> END=200;AC=3 .").replace("\t.\n", "\n"), "no samples"),
        (make_vcf("ann", "1 99 A . GT 0/1"), "no deletion or duplication"),
        (make_vcf("ann ann"), "each sample once"),
        (make_vcf("").replace("\tFORMAT\t", ""), "no samples"),
    ],
)
def test_invalid_records_raise(write, text, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.read(write("a.vcf", text))


def test_files_on_different_builds(write):
    paths = [
        write(name, make_vcf(name).replace("##INFO", f"##contig=<ID=1,length={length}>\n##INFO", 1))
        for name, length in [("ann", 249250621), ("bo", 248956422)]
    ]
    assert cnvstat.read(paths[0]).chromosomes.builds == ("hg19",)
    with pytest.raises(cnvstat.InputError, match="different builds"):
        cnvstat.read(paths)
