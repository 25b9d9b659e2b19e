import pytest
import xlsxwriter

import cnvstat
from cnvstat.io.samples.sheets import read_sheets
from cnvstat.options.inputs import SampleSheetOptions
from tests.inputs import format_calls, make_cohort, make_frame

CLEAN = "id,asd,age\n007,case,1.5\n7,control,NA\nbo,case,30\n"
EXPECTED_ROWS = [("007", "case", "1.5"), ("7", "control", None), ("bo", "case", "30")]
SHEET = make_frame("sample asd", "ann 1", "bo 0", "cy 0", "di 1")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "  ").replace("1.5", "1,5"),
        CLEAN.replace(",", " ,\xa0"),
        CLEAN.replace("id", "proband code"),
        CLEAN.replace("id", ""),
        CLEAN.replace("id,", ""),
        CLEAN.replace("007", '="007"'),
        "Sample sheet,,\nExported on 1 May 2024\n,,\n" + CLEAN,
        "Sample sheet of the study\n" + CLEAN.replace(",", " "),
        "sep=,\n" + CLEAN,
        CLEAN.replace("\n", ",,\n\n"),
        CLEAN + "bo,case,30\n",
        CLEAN + "Total,,31.5\n",
        CLEAN.encode("utf-16"),
        *(CLEAN.replace("NA", marker) for marker in ("", ".", "-9", "n/a", "Missing")),
    ],
)
def test_sheet_variants_read_identically(write, text):
    assert read_sheets([write("sheet.csv", text)]).samples.rows() == EXPECTED_ROWS


def test_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "See the next sheet")
        sheet = book.add_worksheet("People")
        sheet.write(0, 1, "Our study")
        rows = [("id", "asd", "age"), ("007", "case", 1.5), (7, "control"), (), ("bo", "case", 30)]
        for number, row in enumerate(rows, start=2):
            sheet.write_row(number, 1, row)
    assert read_sheets([tmp_path / "a.xlsx"]).samples.rows() == EXPECTED_ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "bo,control,30\n", "line 5: the sample bo is listed on an earlier line"),
        (CLEAN + ",case,1\n", "line 5: id is missing"),
        (CLEAN.replace("1.5", "1,5"), "line 2: 4 fields"),
        ("id,asd\n", "lists no samples"),
        (b"PK\x03\x04 not a workbook", "cannot be read as a workbook"),
    ],
)
def test_invalid_sheets_raise(write, text, message):
    with pytest.raises(cnvstat.InputError, match=message):
        read_sheets([write("sheet.csv", text)])


def test_id_selects_column(write):
    path = write("sheet.csv", "id,array\n1,ann\n2,bo\n")
    assert read_sheets([path], SampleSheetOptions(id="Array")).samples.rows() == [
        ("ann", "1"),
        ("bo", "2"),
    ]
    with pytest.raises(cnvstat.InputError, match="no column 'chip' for `id`"):
        read_sheets([path], SampleSheetOptions(id="chip"))


def test_plink_files_join_the_fam(write):
    fam = write("a.fam", "f1 1 0 0 1 -9\nf2 1 0 0 2 -9\nf2 kid 0 1 0 -9\n")
    pheno = write("a.phe", "f2 1 2\nf1 1 1\nf9 1 2\n")
    covar = write("a.txt", "#FID IID PC1\nf1 1 0.5\nf2 kid -9\n")
    assert read_sheets([pheno, covar, fam]).samples.drop("FID", "IID", "father").rows() == [
        ("f1_1", None, "1", "1", "0.5"),
        ("f2_1", None, "2", "2", None),
        ("kid", "1", None, None, None),
    ]


def test_sheets_with_the_same_columns_are_stacked():
    assert read_sheets([SHEET[:1], SHEET[1:]]).samples.equals(SHEET)


def test_conflicting_sheets_raise():
    with pytest.raises(cnvstat.InputError, match="disagree on asd of bo"):
        read_sheets([SHEET, make_frame("id ASD age", "bo 1 30")])


@pytest.mark.parametrize("name", ["ANN", "run/ann.txt", r"C:\run\ann.affy6.CEL"])
def test_names_match_in_any_case_and_as_paths(name):
    assert format_calls(make_cohort(f"{name} 1 1 9 1", sheet=SHEET)) == ["ann 1:1-9 -1"]


def test_two_names_for_one_sample_are_rejected():
    with pytest.raises(cnvstat.InputError, match=r"a/ann\.txt, b/ann\.txt .* all match ann"):
        make_cohort("a/ann.txt 1 1 9 1", "b/ann.txt 1 1 9 1", sheet=SHEET)
    with pytest.raises(cnvstat.InputError, match="narrow `id_pattern`"):
        make_cohort("ann-1 1 1 9 1", "ann-2 1 1 9 1", sheet=SHEET, id_pattern="^[a-z]+")


def test_fid_distinguishes_equal_iids(write):
    write("a.fam", "f1 1 0 0 1 1\nf2 2 0 0 1 2\n")
    with pytest.raises(cnvstat.InputError, match=r"\(f3 2\) cannot be found .* has f2 2"):
        cnvstat.read(write("a.cnv", "f1 1 1 1 9 1 0 0\nf3 2 1 1 9 1 0 0\n"))


def test_unmatched_sample_is_reported():
    cohort = make_cohort("ann 1 1 9 1", "zed 1 1 9 1", "zed 2 1 9 1", sheet=SHEET)
    assert [(s.reason, s.sample_count, s.call_count) for s in cohort.exclusions] == [
        ("not in the sample sheet", 1, 2)
    ]
    assert len(cohort.samples) == 4


@pytest.mark.parametrize("unmatched_names", [["b-o"], ["p1", "p2", "p3"]])
def test_probable_mismatch_raises(unmatched_names):
    calls = [f"{name} 1 1 9 1" for name in ["ann", *unmatched_names]]
    with pytest.raises(cnvstat.InputError, match="`allow_unmatched`"):
        make_cohort(*calls, sheet=SHEET)
    assert len(make_cohort(*calls, sheet=SHEET, allow_unmatched=True).calls) == 1


def test_stripped_leading_zeros_raise():
    with pytest.raises(cnvstat.InputError, match=r"\(007\) cannot be found .* has 7"):
        make_cohort("007 1 1 9 1", "123 1 1 9 1", sheet=make_frame("id asd", "7 1", "123 0"))


@pytest.mark.parametrize(
    ("ages", "incomes", "expected"),
    [
        ("30,5 7", "1.200 950", [1200, 950]),
        ("30.5 7", "1,200 950", [1200, 950]),
        ("30,5 7", "1,200 950", [1.2, 950]),
        ("30.5 7", "1.200 950", [1.2, 950]),
        ("30,5 7", "1.200 0.950", [1.2, 0.95]),
    ],
)
def test_other_columns_disambiguate_decimal_mark(write, ages, incomes, expected):
    rows = zip("ab", ages.split(), incomes.split(), strict=True)
    path = write("sheet.csv", "id;age;income\n" + "\n".join(map(";".join, rows)))
    assert list(map(float, read_sheets([path]).samples["income"])) == expected
