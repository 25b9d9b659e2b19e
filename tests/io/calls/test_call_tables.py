import gzip

import pytest

import cnvstat
from cnvstat.io.calls.formats import FORMATS, Format
from tests.inputs import format_calls, make_cohort, make_frame, make_vcf

CLEAN = "sample,chrom,start,end,type,score\n007,1,1000,2500000,del,1.5\nJosé,2,5,9,dup,20\n"
CALLS = ["007 1:1000-2500000 -1", "José 2:5-9 +1"]
PENNCNV = "chr{} numsnp=3 length=1,000 state{} {} startsnp=a endsnp=b conf=9.5\n"

VARIANTS = {
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", "    ").replace("\n", " \n "),
    "tabs and spaces": CLEAN.replace(",", "\t").replace("\t1\t", " 1 "),
    "decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5"),
    "grouped digits": CLEAN.replace("2500000", '"2,500,000"'),
    "grouped by points": CLEAN.replace(",", ";").replace("1000;2500000", "1.000;2.500.000"),
    "floats": CLEAN.replace(",1,1000,2500000", ",1.0,1000.0,2.5e+06"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "names": CLEAN.replace("sample,chrom,start", "Sample ID,CHR,Start_Position"),
    "words": CLEAN.replace("del", "Loss").replace("dup", "<DUP:TANDEM>"),
    "title": "Calls of 2024, batch 7\n\n" + CLEAN,
    "comments": "# made by hand\n" + CLEAN + "# the end\n",
    "empty rows": CLEAN.replace("\n", "\n,,,,,\n\n"),
    "header twice": CLEAN.replace("José", CLEAN.split("\n")[0] + "\nJosé"),
    "row names": CLEAN.replace("\n007", "\n1,007").replace("\nJos", "\n2,Jos"),
    "multiline cell": CLEAN.replace("score", "score,notes").replace("1.5", '1.5,"a,\nb ""c"""'),
    "padded quotes": CLEAN.replace("score", "notes,score")
    .replace("del,", 'del, "a,b" ,')
    .replace("dup,", 'dup,5" disk,'),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("kind", VARIANTS)
def test_table_variants_read_identically(write, kind):
    cohort = cnvstat.read(write("calls[1].csv", VARIANTS[kind]))
    assert format_calls(cohort) == CALLS
    assert cohort.calls["score"].to_list() == [1.5, 20]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("5,9", "9,5"), "line 3: the end 5 is before the start 9"),
        (CLEAN.replace("5,9", "five,9"), "line 3: start is 'five'"),
        (CLEAN.replace("5,9", "-5,9"), "line 3: start is -5"),
        (CLEAN.replace("5,9", "5,99999999999"), "line 3: end is 99999999999"),
        (CLEAN.replace(",9,dup,20", ""), "line 3: end is missing"),
        (CLEAN.replace("dup,20", "dup,2,0"), "line 3: 7 fields where the table has 6"),
        (CLEAN.replace(",", " ").replace(" dup", ""), "line 3: 5 fields"),
        ("Title\n\n" + CLEAN.replace("dup", "big"), "line 5: type is 'big'"),
        (CLEAN.replace("1.5", '"1,500"'), "line 2: score is '1,500'"),
        (CLEAN.replace("José", '"José'), "line 3: a quote is never closed"),
        (CLEAN.replace("score", "start"), "two columns named 'start'"),
        (CLEAN.replace("sample", "who"), "no column of samples"),
        (CLEAN.replace("type", "kind"), "distinguishes losses from gains"),
        (CLEAN.replace("score", "copies").replace("1.5", "3"), "line 2: a del cannot have 3"),
        ("1 5\n1 1 9 ann DEL\n", "line 1: end is missing"),
        (CLEAN.replace("type", "depth"), "contains measurements"),
        ("", "is empty"),
        ("Dear colleague\n", "line 1: cannot parse"),
        (b"\x00\x01\x02\x81", "not a text file"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "truncated"),
    ],
)
def test_invalid_input_reports_line_and_cause(write, text, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.read(write("calls.csv", text))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.cnv", "f ann 1 100 200 1 0 0\n"),
        ("a.rawcnv", PENNCNV.format("1:100-200", "2,cn=1", "ann")),
        ("a.tabcnv", "1\t100\t200\t1\tann\trs1\trs2\t9.5\n"),
        ("a.xcnv", "SAMPLE CNV INTERVAL Q_SOME\nann DEL 1:100-200 90\n"),
        ("ann.out", "deletion\tchr1:100-200\t101\t0.5\t0\t0\t0\t0\t1\n"),
        ("a.seg", "ID chrom loc.start loc.end seg.mean\nann 1 100 200 -0.3\nann 2 1 9 0.29\n"),
        ("a.seg", "@HD\tVN:1\n@RG\tID:x\tSM:ann\nCONTIG START END MEAN_LOG2_COPY_RATIO CALL\n"
         "1 100 200 0 -\n1 300 400 -1 0\n"),
        ("ann.call.cns", "chromosome start end gene log2 cn\nchr1 99 200 - 0 1\n"),
        ("a.bed", "chr1\t99\t200\tann\tDEL\n"),
        ("a.bed", "track name=calls\nchr1\t99\t200\tDEL\tann\n"),
        ("a.bed", "chr1\t99\t200\tann\t1\n"),
        ("ann.bed", "chr1\t99\t200\tloss\n"),
        ("a.txt", "#chrom\tstart\tend\tsample\ttype\nchr1\t99\t200\tann\tdel\n"),
    ],
)  # fmt: skip
def test_formats_agree_on_one_call(write, name, text):
    assert format_calls(cnvstat.read(write(name, text))) == ["ann 1:100-200 -1"]


def test_format_overrides_detection(write):
    path = write("a.txt", "chrom start end sample type\n1 99 200 ann del\n")
    assert format_calls(cnvstat.read(path)) == ["ann 1:99-200 -1"]
    assert format_calls(cnvstat.read(path, format="bed")) == ["ann 1:100-200 -1"]


def test_log2_thresholds(write):
    path = write(
        "a.seg", "ID chrom start end seg.mean\nann 1 1 9 -0.2\nann 2 1 9 0.5\nbo 2 1 9 NA\n"
    )
    cohort = cnvstat.read(path, loss=-0.2, gain=0.6)
    assert (format_calls(cohort), len(cohort.no_calls)) == (["ann 1:1-9 -1"], 1)
    with pytest.raises(cnvstat.InputError, match="below 0"):
        cnvstat.read(path, loss=0.3)


def test_penncnv_two_copies_and_spaces_in_paths(write):
    text = PENNCNV.format("X:5000000-6000000", "3,cn=2", "my run/bo.txt")
    text += PENNCNV.format("X:7000000-8000000", "4,cn=2", "my run/bo.txt")
    text += PENNCNV.format("1:1-9", "4,cn=2", "my run/bo.txt")
    assert format_calls(cnvstat.read(write("a.rawcnv", text))) == [
        "my run/bo.txt X:5000000-6000000 +1"
    ]


def test_sex_sets_the_normal_count_outside_the_pseudoautosomal_regions():
    sheet = make_frame("sample sex", "ann female", "bo male")
    rows = ["bo X 100000 200000 1", "ann X 5000000 6000000 1", "bo X 5000000 6000000 3"]
    rows += ["ann Y 5000000 6000000 0", "bo Y 5000000 6000000 0"]
    assert make_cohort(*rows, sheet=sheet).calls["person", "change"].rows() == [
        (1, -1),
        (0, -1),
        (1, 2),
        (1, -1),
    ]


def test_plink_types_count_from_two_in_males_too(write):
    write("a.fam", "f bo 0 0 1 2\n")
    rows = [f"f bo 23 {k}0000000 {k}1000000 {k} 0 0\n" for k in (1, 2, 3)]
    assert cnvstat.read(write("a.cnv", "".join(rows))).change.tolist() == [-1, 1, 1]


def test_paths_directory_and_file_list_read_identically(write, tmp_path):
    header = "chromosome\tstart\tend\tgene\tlog2\tprobes\n"
    paths = [
        write("calls/ann.cns", header + "1\t0\t9\t-\t-1\t5\n"),
        write("calls/bo.cns", "A title\n" + header + "1\t0\t9\t-\t1\t5"),
        write("calls/cy.cns", ""),
    ]
    write("calls/ann.cnr", "bins")
    file_list = write("list.txt", "calls/ann.cns\ncalls/bo.cns\n\ncalls/cy.cns\n")
    sheet = make_frame("sample asd", "ann 1", "bo 0", "cy 0", "di 1")
    for source in paths + paths[:1], tmp_path / "calls", file_list:
        cohort = cnvstat.read(source, sheet)
        assert format_calls(cohort) == ["ann 1:1-9 -1", "bo 1:1-9 +1"]
        assert cohort.samples["sample"].to_list() == ["ann", "bo", "cy"]
    write("calls/bo.cns", header + "\n1\tx\t9\t-\t1\t5\n")
    with pytest.raises(cnvstat.InputError, match=r"bo\.cns, line 3"):
        cnvstat.read(paths)


def test_per_sample_files_define_assayed_samples(write):
    sheet = make_frame("sample asd", "ann 1", "bo 0", "cy 0")
    texts = [PENNCNV.format("1:1-9", "2,cn=1", name) for name in ("ann.txt", "bo.txt")]
    for names, sample_count in [
        (["ann.rawcnv", "bo.rawcnv"], 2),
        (["cases.cnv", "controls.cnv"], 3),
    ]:
        assert len(cnvstat.read(list(map(write, names, texts)), sheet).samples) == sample_count


def test_equal_file_names_are_distinct_samples(write):
    paths = [write(f"{name}/calls.bed", "1\t0\t9\tDEL\n") for name in ("ann", "bo")]
    assert format_calls(cnvstat.read(paths, id_pattern="(.*)/")) == ["ann 1:1-9 -1", "bo 1:1-9 -1"]
    with pytest.raises(cnvstat.InputError, match="same sample"):
        cnvstat.read([paths[0], write("ann/calls.call.bed", "1\t0\t9\tDEL\n")])


def test_input_over_limits_is_rejected(write, monkeypatch):
    monkeypatch.setattr("cnvstat.io.table.text.MAX_LINE_BYTES", 16_000_000)
    with pytest.raises(cnvstat.InputError, match="line 2: longer than the limit"):
        cnvstat.read(write("a.gz", gzip.compress(b"a\n" + b"a" * 17_000_000, 1)))
    with pytest.raises(cnvstat.InputError, match="50,000 columns"):
        cnvstat.read(write("a.csv", "chrom,start,end" + ",a" * 50_000))
    monkeypatch.setattr("cnvstat.io.table.text.MAX_BYTES", 1000)
    with pytest.raises(cnvstat.InputError, match="when decompressed"):
        cnvstat.read(write("a.gz", gzip.compress(CLEAN.encode() * 100)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_non_latin_names_are_decoded(write, encoding):
    path = write("a.csv", CLEAN.replace("José", "NF-κB").encode(encoding))
    assert cnvstat.read(path).samples["sample"].to_list() == ["007", "NF-κB"]


def test_new_caller_requires_only_a_format_entry(write, monkeypatch):
    renames = {"Scaffold": "chrom", "Left": "start", "Right": "end", "State": "copies"}
    entry = Format("new", ("scaffold", "left"), renames, zero_based=True, is_named_by_file=True)
    monkeypatch.setitem(FORMATS, entry.name, entry)
    path = write("ann.txt", "scaffold left right state\n1 99 200 1\n")
    assert format_calls(cnvstat.read(path)) == ["ann 1:100-200 -1"]


def test_format_applies_to_a_data_frame():
    assert format_calls(make_cohort("ann 1 99 200 1", format="bed")) == ["ann 1:100-200 -1"]


@pytest.mark.parametrize(
    ("name", "message"), [("bde", "Use one of"), ("vcf", "data frame"), ("parquet", "data frame")]
)
def test_invalid_format_for_a_data_frame_raises(name, message):
    with pytest.raises(cnvstat.InputError, match=message):
        make_cohort("ann 1 1 9 1", format=name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (make_vcf("ann", "1 1 <DEL> END=9 GT 0/1"), "is a VCF file"),
        (PENNCNV.format("1:1-9", "2,cn=1", "ann"), "Expected the format plink"),
    ],
)
def test_inapplicable_format_for_a_file_raises(write, text, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.read(write("calls", text), format="plink")


@pytest.mark.parametrize(
    "options",
    [
        {"loss": -0.5},
        {"id": "chip"},
        {"allow_unmatched": True},
        {"case": "yes"},
        {"control": "no"},
        {"quantitative": True},
        {"max_missing": 0.3},
    ],
)
def test_option_without_effect_is_logged(options, caplog):
    make_cohort("ann 1 1 9 1", **options)
    [message] = [message for message in caplog.messages if "no effect" in message]
    assert f"`{next(iter(options))}`" in message


def test_options_with_effect_are_not_logged(write, caplog):
    path = write("a.seg", "chip chrom start end seg.mean\nann 1 1 9 -0.2\nbo 1 1 9 NA\n")
    cnvstat.read(path, loss=-0.1, id="chip", max_missing=0.3)
    make_cohort("ann 1 1 9 1", sheet=make_frame("id asd", "ann y"), case="y", allow_unmatched=True)
    assert "no effect" not in caplog.text
