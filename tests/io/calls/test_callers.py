"""Each caller's table is read as it is written."""

from pathlib import Path

import pytest

import cnvstat
from tests.inputs import format_calls

CASES = Path(__file__).parent / "table_cases"
LOSS_AND_GAIN = ["ann 1:1000-9000 -1", "ann 2:1000-9000 +1"]
BINNED = ["ann 1:1000001-9000000 -1", "ann 2:1000001-9000000 +1"]
EXPECTED_CASES = {
    "headerless-sample-first/a.txt": ("table", ["ann 1:1000-9000 -1", "bo 2:5000-20000 +1"]),
    "exomedepth-id-column/calls": (
        "exomedepth",
        ["ann 1:1001-9000 -1", "bo 1:1001-9000 -1", "ann 2:5001-7000 +1", "bo 3:7001-8000 -1"],
    ),
    "gdc-seg-two-samples/cohort.seg.txt": ("seg", ["ann 1:1000-9000 -1", "bo 1:1000-9000 +1"]),
    "cnvkit-batch-directory/results": ("cnvkit", ["ann 1:1001-9000 -1"]),
    "seg-absolute-copies/a.seg": ("seg", ["ann 6:1000-900000 -1", "bo 7:1000-900000 +1"]),
    "segments-with-logr/a.tsv": (
        "battenberg",
        ["ann 1:1000000-9000000 -1", "ann 2:1000000-9000000 +1"],
    ),
    "clamms/ann.cnv.bed": ("clamms", ["ann 1:1001-9000 -1", "ann 2:1001-9000 +1"]),
    "freec-cnvs/ann.bam_CNVs": ("freec", ["ann 1:10001-60000 -1", "ann 2:50001-150000 +1"]),
    "cnvpytor-tsv/calls.tsv": ("cnvpytor", ["ann 1:10001-30000 -1", "bo 2:50001-60000 +1"]),
    "ichorcna/ann.seg.txt": ("ichorcna", BINNED),
    "qdnaseq/ann.seg": ("qdnaseq", BINNED),
    "gdc-ascat/a.seg.txt": ("ascat", LOSS_AND_GAIN),
    "mocha/a.calls.tsv": ("mocha", LOSS_AND_GAIN),
    "iscn/a.tsv": ("iscn", ["ann 16:29600000-30200000 -1", "bo 22:18900000-21400000 +1"]),
}
# File names and contents, with spaces for tabs, that each have the calls LOSS_AND_GAIN.
LAYOUTS = {
    "conifer": ("a.txt", "sampleID chromosome start stop state\nann chr1 1000 9000 del\n"
                "ann chr2 1000 9000 dup\n"),
    "cnmops": ("a.csv", "seqnames start end sampleName median CN\n1 1000 9000 ann -1 CN1\n"
               "2 1000 9000 ann 0.6 CN3\n3 1 9 ann 0 CN2\n"),
    "clincnv": ("ann.tsv", "##ANALYSISTYPE=x\n#chr start end CN_change loglikelihood\n"
                "chr1 999 9000 1 20\nchr2 999 9000 3 30\n"),
    "chas": ("a.txt", "File CN_State Type Chromosome Min Max Call\nann 1 Loss 1 1000 9000 x\n"
             "ann 2.4 GainMosaic 2 1000 9000 y\nann NA LOH 3 1 9 z\n"),
    "annotsv": ("a.tsv", "AnnotSV_ID SV_chrom SV_start SV_end SV_type Samples_ID ID FILTER\n"
                + "a 1 1000 9000 DEL ann v1 PASS\n" * 2 + "b 2 1000 9000 <CN2> ann v2 .\n"
                "c 3 1 9 INV ann v3 PASS\nd 4 1 9 DEL ann v4 LowQual\n"),
    "ascat": ("a.txt", "sample chr startpos endpos nMajor nMinor\nann 1 1000 9000 1 0\n"
              "ann 2 1000 9000 2 1\nann 3 1 9 2 0\n"),
    "battenberg": ("ann_subclones.txt", "chr startpos endpos ntot nMaj1_A nMin1_A frac1_A nMaj2_A "
                   "nMin2_A frac2_A\n1 1000 9000 1.4 1 1 0.3 1 0 0.7\n"
                   "2 1000 9000 3.9 2 1 1 NA NA NA\n"),
    "facets": ("ann.txt", "chrom cnlr.median start end tcn tcn.em lcn.em\n1 -0.1 1000 9000 2 1 0\n"
               "2 0.1 1000 9000 2 3 NA\n"),
    "purple": ("ann.purple.cnv.somatic.tsv", "chromosome start end copyNumber bafCount method\n"
               "1 1000 9000 1.2 5 A\n2 1000 9000 2.8 5 B\n3 1 9 2.1 5 A\n"),
    "absolute": ("a.txt", "sample Chromosome Start.bp End.bp copy_ratio modal_cn\n"
                 "ann 1 1000 9000 0.3 1\nann 2 1000 9000 0.7 3\n"),
    "seg": ("a.txt", "ann 1 1000 9000 12 -0.8\nann 2 1000 9000 150 0.5\nann 3 1 9 7 0.01\n"),
    "cnvnator": ("ann.tsv", "deletion 1:1000-9000 8001 0.5 0 0 0 0 0.01 0 9000\n"
                 "duplication 2:1000-9000 8001 1.5 0 0 0 0 0.01 0 9000\n"),
}  # fmt: skip
# File, format, samples, losses, gains and summed length. Battenberg's file also has two segments
# without a solution, which are no-calls.
PUBLIC_COUNTS = """
dnacopy seg 191 795 295 2670429088
absolute absolute 1 18 96 979272793
ascat ascat 34 1825 4797 46217665690
battenberg battenberg 108 180 1216 33011437233
cnmops cnmops 40 103 14 13300000
chas chas 1 5 5 66331910
purple purple 1 17 156 2373550926
clincnv clincnv 1 37 30 1378206
annotsv annotsv 14 14 22 42901607
"""


def read_iscn(write, *results, sheet=None):
    lines = [f"s{index}\t{result}\n" for index, result in enumerate(results)]
    return cnvstat.read(write("a.tsv", "sample\tresult\n" + "".join(lines)), sheet)


@pytest.mark.parametrize("name", EXPECTED_CASES)
def test_case(name, caplog):
    format, expected = EXPECTED_CASES[name]
    cohort = cnvstat.read(CASES / name)
    assert format_calls(cohort) == expected
    assert set(cohort.samples["sample"]) == {call.split()[0] for call in expected}
    assert f"({format})" in caplog.text


@pytest.mark.parametrize("format", LAYOUTS)
def test_layout_is_detected_and_can_be_requested(write, format, caplog):
    name, text = LAYOUTS[format]
    path = write(name, text.replace(" ", "\t"))
    assert format_calls(cnvstat.read(path)) == LOSS_AND_GAIN
    assert f"({format})" in caplog.text
    assert format_calls(cnvstat.read(path, format=format)) == LOSS_AND_GAIN


@pytest.mark.parametrize("row", PUBLIC_COUNTS.strip().splitlines(), ids=lambda row: row.split()[0])
def test_public_counts(data, row, caplog):
    directory, format, *counts = row.split()
    [path] = (data / "formats" / directory).iterdir()
    cohort = cnvstat.read(path, ploidy=2)
    loss_count, gain_count = (cohort.change < 0).sum(), (cohort.change > 0).sum()
    actual = [len(cohort.samples), loss_count, gain_count, cohort.intervals.length.sum()]
    assert actual == list(map(int, counts))
    assert len(cohort.no_calls) == (2 if format == "battenberg" else 0)
    assert f"({format})" in caplog.text


def test_segments_with_integer_copies_are_tumour_segments():
    cohort = cnvstat.read(CASES / "tumour-integer-copies/a.seg")
    assert cohort.is_tumour_segments
    assert cohort.calls["copies", "log2", "dosage"].unique().rows() == [(1, -0.8, -1)]


def test_segments_of_only_calls_keep_the_sheet_samples(write):
    path = write("a.seg", "sample chrom start end seg.mean type\nann 1 1 9 -1 del\n")
    assert len(cnvstat.read(path, write("sheet.txt", "sample asd\nann 1\nbo 0\n")).samples) == 2


def test_intermediate_files_are_skipped_in_a_list_of_paths():
    paths = sorted((CASES / "cnvkit-batch-directory/results").iterdir())
    assert format_calls(cnvstat.read(paths)) == ["ann 1:1001-9000 -1"]


@pytest.mark.parametrize(("other_ratio", "expected"), [(-0.2, [1, -1]), (0.01, [])])
def test_qdnaseq_rows_are_calls_unless_normal_ones_are_listed(write, other_ratio, expected):
    text = f"CHROMOSOME START STOP LOG2_RATIO_MEAN\n1 1 9 0.15\n2 1 9 {other_ratio}\n"
    assert cnvstat.read(write("ann.seg", text)).change.tolist() == expected


def test_annotsv_row_has_several_carriers(write):
    text = "AnnotSV_ID\tSV_chrom\tSV_start\tSV_end\tSV_type\tSamples_ID\na\t1\t1\t9\tDEL\tann,bo\n"
    assert format_calls(cnvstat.read(write("a.tsv", text))) == ["ann 1:1-9 -1", "bo 1:1-9 -1"]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("arr[hg19] 7q32.1q32.2(129,199,327-129,813,738)x4 dn", [("7", 129199327, 129813738, 4)]),
        ("46,XY.arr[GRCh38] 1p36.33(10_90)x1 mat,2q37(5_9)x3", [("1", 10, 90, 1), ("2", 5, 9, 3)]),
        ("arr[GRCh37] 4q32.2q35.1(5x2,10_90x1,99x2)", [("4", 10, 90, 1)]),
        ("arr[GRCh37] 1p36(10_90)x1[0.25]", [("1", 10, 90, 1.75)]),
        ("arr[GRCh37] 1p36(10_90)x2~3", [("1", 10, 90, 2.5)]),
        ("arr[GRCh37] (21)x3", [("21", 1, 48129895, 3)]),
        ("arr[GRCh37] 1p36(10_90)x2 hmz", []),
        ("arr(X,Y)x1,(1-22)x2", []),
        ("arr(X,1-22)x2", []),
    ],
)
def test_iscn_terms(write, result, expected):
    cohort = read_iscn(write, result)
    assert cohort.calls["chrom", "start", "end", "copies"].rows() == expected
    assert len(cohort.samples) == 1


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("arr[hg19] 1p36(10_90)x1,2q37 deleted", "line 3: cannot parse '2q37 deleted'"),
        ("failed", "line 3: cannot parse 'failed'"),
        ("arr[GRCh38] 1p36(10_90)x1", "line 3: the results are on different builds"),
    ],
)
def test_invalid_iscn_is_rejected(write, result, message):
    with pytest.raises(cnvstat.InputError, match=message):
        read_iscn(write, "arr[GRCh37] 1p36(10_90)x1", result)
