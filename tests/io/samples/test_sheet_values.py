"""Missing values, parents, workbooks and sample maps."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cnvstat
from cnvstat.data.relatives import select_unrelated
from cnvstat.data.trait_encoding import parse_phenotype
from cnvstat.io.samples.sheets import read_sheets
from tests.inputs import format_calls, make_cohort, make_frame

CASES = Path(__file__).parents[1] / "cases"
SHEET = make_frame("sample asd", "ann 1", "bo 0", "cy 0", "di 1")
CHIP_CALLS = "c1 1 1 9 1", "c2 1 1 9 3"


def read_case(name, sheet, **options):
    return cnvstat.read(CASES / name / "calls.tsv", CASES / name / sheet, **options)


def test_hidden_worksheet_is_skipped(caplog):
    assert read_sheets([CASES / "hidden-worksheet/sheet.xlsx"]).samples.shape == (2, 2)
    assert "skipped the hidden worksheets: old" in caplog.text


def test_stray_cell_is_reported_before_memory_is_allocated():
    with pytest.raises(cnvstat.InputError, match="XFD1048576"):
        read_sheets([CASES / "stray-cell/sheet.xlsx"])


def test_minus_nine_among_other_values_is_a_value_unless_specified(caplog):
    assert read_case("minus-nine", "sheet.tsv").samples.null_count().row(0) == (0, 0, 0)
    assert "-9 is read as a value" in caplog.text
    samples = read_case("minus-nine", "sheet.tsv", missing_values="-9,-999").samples
    assert samples.null_count().row(0) == (0, 1, 7)


@pytest.mark.parametrize(
    ("values", "missing_count"),
    [
        ([30, 41, -9, -99, -999], 3),
        ([-12, -9, -3, 5, -999], 1),
        ([*np.linspace(-20.013, 5.01, 60).round(3), -9, -9, -9], 3),
        ([*np.repeat(np.arange(-120, 0) / 10, 5)], 0),
    ],
)
def test_missing_codes_are_inferred_from_the_column(values, missing_count):
    frame = pl.DataFrame({"x": np.array(values, dtype=float)}).with_row_index("sample")
    assert read_sheets([frame]).samples["x"].null_count() == missing_count


def test_minus_nine_is_missing_in_plink_files_unless_overridden(write):
    path = write("a.txt", "FID IID x\n0 ann -9\n0 bo -10\n0 cy -8\n")
    assert make_cohort("ann 1 1 9 1", sheet=path).samples["x"][0] is None
    assert make_cohort("ann 1 1 9 1", sheet=path, missing_values="NA").samples["x"][0] == "-9"


def test_psam_files():
    assert read_case("psam", "full.psam").samples["SITE"].null_count() == 2
    cohort = read_case("psam", "iid_only.psam")
    phenotype = parse_phenotype(cohort.samples, "PHENO1", cohort.encoding)
    assert phenotype.describe_samples() == "20 cases and 19 controls"


@pytest.mark.parametrize(
    "names",
    ["Paternal ID,Maternal ID", "dad,mom", "Sire,Dam", "PAT,MAT", "PID,MID", "Father,Mother"],
)
def test_parent_columns_reveal_relatives(write, names):
    text = f"FID,IID,{names}\na,a,0,0\nb,b,0,0\nc,c,a,b\n"
    samples = read_sheets([write("a.csv", text)]).samples
    assert samples.select("father", "mother").row(2) == ("a", "b")
    mask = select_unrelated(samples, samples["sample"], np.zeros(3, dtype=bool))
    assert mask.tolist() == [True, True, False]


def test_columns_that_only_resemble_parents_are_not_resolved():
    samples = read_sheets([make_frame("sample dad PID", "a yes 1", "b no 1")]).samples
    assert samples.columns == ["sample", "dad", "PID"]


@pytest.mark.parametrize(
    "text",
    [
        "c1\tann\nc2\tbo\nc3\tcy\n",
        "chip,patient\nc1,ann\nc2,bo\nc3,cy\nc1,ann\n",
        "Chips of the study\n\nsample;plate;chip\nann;1;c1\nbo;1;c2\ncy;2;c3\ndi;;\n",
    ],
)
def test_sample_map_links_names_and_lists_the_assayed_samples(write, text):
    cohort = make_cohort(*CHIP_CALLS, "c9 1 1 9 1", sheet=SHEET, sample_map=write("map", text))
    assert format_calls(cohort) == ["ann 1:1-9 -1", "bo 1:1-9 +1"]
    assert cohort.samples["sample"].to_list() == ["ann", "bo", "cy"]
    assert "Excluded 1 sample and 1 call: not in --sample-map." in [
        exclusion.message for exclusion in cohort.exclusions
    ]


def test_partial_sample_map_corrects_some_names():
    links = make_frame("old new", "c1 ann")
    cohort = make_cohort("c1 1 1 9 1", "bo 1 1 9 3", sheet=SHEET, sample_map=links)
    assert format_calls(cohort) == ["ann 1:1-9 -1", "bo 1:1-9 +1"]
    assert len(cohort.samples) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("c1 ann\nc2 bo\nc1 cy\n", "line 3: c1 is linked to another ID"),
        ("c1 ann\nc2 ann\n", "would all have the ID ann. Keep one of them"),
        ("chip,id\nc1,\nc2,\n", "no ID beside the names"),
        ("x ann\ny bo\n", "lists none of the names"),
    ],
)
def test_invalid_sample_maps_raise(write, text, message):
    with pytest.raises(cnvstat.InputError, match=message):
        make_cohort(*CHIP_CALLS, sheet=SHEET, sample_map=write("map", text))


def test_sample_map_applies_to_dptest():
    study = cnvstat.simulate_probes(cases=6, controls=6, probes=120, regions=1, shift=3)
    links = study.samples.select(chip="chip" + pl.col("sample").str.reverse(), id="sample")
    renamed = study.ratios.rename(dict(links.select("id", "chip").rows()))
    expected = cnvstat.dptest(study.ratios, study.samples, replicates=19)["dptest_track"]
    tables = cnvstat.dptest(renamed, study.samples, sample_map=links, replicates=19)
    assert tables["dptest_track"].equals(expected)
