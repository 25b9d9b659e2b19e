"""Columns are mapped by the option `columns`, and never guessed against their values."""

import re
import shlex

import pytest

import cnvstat
from tests.inputs import format_calls, make_frame
from tests.io.calls.test_callers import CASES

ROWS = "ann\t1\t1000\t9000\t1\nbo\t2\t5000\t20000\t3\n"
UNKNOWN_HEADER = "NE id\tlinkage\tleft\tright\tstate\n"
CALLS = ["ann 1:1000-9000 -1", "bo 2:5000-20000 +1"]
COLUMNS = {
    "sample": "NE id",
    "chrom": "linkage",
    "start": "left",
    "end": "right",
    "copies": "state",
}


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        (UNKNOWN_HEADER, COLUMNS),
        ("Batch 7\n" + UNKNOWN_HEADER, "sample=ne_id, chrom=linkage,start=left,end=4,copies=state"),
        (UNKNOWN_HEADER, "sample=1,chrom=2,start=3,end=4,copies=5"),
        ("", "sample=1,chrom=2,start=3,end=4,copies=5"),
        ("who\tchr\tend\tstart\ttype\n", "sample=who,start=end,end=start,copies=type"),
    ],
)
def test_columns_map_any_table(write, header, columns):
    assert format_calls(cnvstat.read(write("a.txt", header + ROWS), columns=columns)) == CALLS


def test_columns_replace_and_remove_known_columns():
    frame = make_frame("sample chip chrom start end type lrr", "x ann 1 1 9 array -0.5")
    cohort = cnvstat.read(frame, columns="sample=chip,type=none,log2=lrr")
    assert format_calls(cohort) == ["ann 1:1-9 -1"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("copy=state", "has the entry 'copy=state'"),
        ("state", "has the entry"),
        ("copies=a,copies=b", "has the entry 'copies=b'"),
        ("copies=status", "copies=status, but .* it has NE id, linkage"),
        ("copies=9", "copies=9, but"),
    ],
)
def test_invalid_columns_are_rejected(write, columns, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.read(write("a.txt", UNKNOWN_HEADER + ROWS), columns=columns)


@pytest.mark.parametrize(
    "text",
    [
        UNKNOWN_HEADER + ROWS,
        "who\tchrom\tstart\tend\tstate\n" + ROWS,
        "a,b,c,d\nDEL,ann,chr1:1000-9000,0.9\nDUP,bo,chr2:5000-20000,0.8\n",
        "k\tl\tr\twho\twhat\n1\t1000\t9000\tann\tdel\n2\t5000\t20000\tbo\tdup\n",
        "Patient,Chr,Begin,Finish,CN,LRR\nann,1,1000,9000,1,-0.4\nbo,2,5000,20000,3,0.3\n",
        "ann\tarr[hg19] 1p36(1000_9000)x1\nbo\tarr[hg19] 2p25(5000_20000)x3\n",
        "del\tann\t1\t1000\t9000\ndup\tbo\t2\t5000\t20000\n",
    ],
)
def test_unrecognized_table_suggests_columns_that_read_it(write, text, caplog):
    path = write("a.txt", text)
    with pytest.raises(cnvstat.InputError, match="it has ") as error:
        cnvstat.read(path)
    assert "measurements" not in error.value.message
    assert "title" not in caplog.text
    [columns] = shlex.split(re.search("try --columns (.*)", error.value.message)[1])
    assert format_calls(cnvstat.read(path, columns=columns)) == CALLS


@pytest.mark.parametrize("sample", ["ann", "1001"])
def test_headerless_sample_precedes_interval(write, sample):
    path = write("a.txt", f"{sample} 1 1000 9000 del\n{sample} 2 5 9 dup\n")
    assert format_calls(cnvstat.read(path)) == [f"{sample} 1:1000-9000 -1", f"{sample} 2:5-9 +1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1 1000 9000 del\n2 1 1000 9000 dup\n", "could be the sample or the chromosome"),
        ("1 100 200 7 loss\n1 100 200 5 gain\n", "not Control-FREEC's output"),
        ("chr1 100 200 GENE 0 +\n", "not recognized"),
        ("ann 1 1000 9000 1 25.3\n", "not recognized"),
        ("sampleID chromosome start stop state\nann 1 1 9 5\n", "type is '5'"),
    ],
)
def test_ambiguous_layout_is_rejected(write, text, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.read(write("a.txt", text))


def test_unused_text_column_is_not_ignored(write):
    path = write("a.seg", "chrom start end seg.mean who\n1 1 9 -1 ann\n2 1 9 1 bo\n")
    with pytest.raises(cnvstat.InputError, match="'who' could contain"):
        cnvstat.read(path)
    assert len(cnvstat.read(path, columns="sample=who").samples) == 2
    assert len(cnvstat.read(path, columns="sample=@file").samples) == 1


@pytest.mark.parametrize(
    ("column", "values"),
    [("id", ["1:1-9", "2:1-9"]), ("name", ["cnv1", "cnv2"]), ("sample", ["SAMPLE", "SAMPLE"])],
)
def test_files_name_the_samples_if_the_column_does_not(write, column, values):
    text = "chrom start end type {}\n1 1 9 del {}\n2 1 9 dup {}\n".format(column, *values)
    cohort = cnvstat.read([write(f"{name}.txt", text) for name in ("ann", "bo")])
    assert cohort.samples["sample"].to_list() == ["ann", "bo"]
    assert cohort.call_counts.tolist() == [2, 2]


@pytest.mark.parametrize(("is_by_chromosome", "sample_count"), [(True, 1), (False, 8)])
def test_one_name_in_many_files(write, is_by_chromosome, sample_count):
    text = "sample chrom start end type\nann {} 1 9 del\n"
    paths = [write(f"{k}.txt", text.format(k if is_by_chromosome else 1)) for k in range(1, 9)]
    assert len(cnvstat.read(paths).samples) == sample_count


@pytest.mark.parametrize("name", ["exponent.tsv", "megabases.tsv"])
def test_rounded_positions_are_rejected(name):
    with pytest.raises(cnvstat.InputError, match="rounded position"):
        cnvstat.read(CASES / "rounded-positions" / name)


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        ("1e+05", 100_000),
        ("1.2e+07", 12_000_000),
        ("1.2345678E+07", 12_345_678),
        ("1.000000000000000000e+03", 1000),
        ("29.008.000", 29_008_000),
        ("1.23457e+08", None),
        ("1.2E+07", None),
        ("29,008", None),
    ],
)
def test_only_exact_positions_are_read(write, end, expected):
    path = write("a.csv", f"sample;chrom;start;end;type\nann;1;1;{end};del\n")
    if expected:
        assert cnvstat.read(path).calls["end"].to_list() == [expected]
    else:
        with pytest.raises(cnvstat.InputError, match="rounded position"):
            cnvstat.read(path)
