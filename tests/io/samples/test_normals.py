"""Matched normals are not tested, and can be subtracted."""

import numpy as np
import polars as pl
import pytest

import cnvstat

SEG_COLUMNS = ["ID", "chrom", "loc.start", "loc.end", "seg.mean"]


def make_segments(names):
    """Give each sample one gain, whose start is the sample's number."""
    rows = [(name, "1", index + 1, 1000, 1.0) for index, name in enumerate(names)]
    return pl.DataFrame(rows, SEG_COLUMNS, orient="row")


def get_call_starts(cohort):
    return dict(
        zip(
            cohort.samples["sample"].gather(cohort.calls["person"]),
            cohort.calls["start"],
            strict=True,
        )
    )


@pytest.mark.parametrize("separator", "-.")
@pytest.mark.parametrize("suffix", ["", "-01", "-01A", "-01A-11D"])
def test_primary_tumour_represents_a_tcga_patient(separator, suffix):
    names = ["AA-0001-10A-01D", "AA-0001-02A-11D", "AA-0001-01A-11D", "AA-0002-11A-01D"]
    names = [f"TCGA-{name}".replace("-", separator) for name in [*names, "AA-0002-01A-11D"]]
    ids = [f"TCGA-AA-000{number}{suffix}" for number in (1, 2)]
    cohort = cnvstat.read(make_segments(names), pl.DataFrame({"sample": ids, "phenotype": [0, 1]}))
    assert get_call_starts(cohort) == {ids[0]: 3, ids[1]: 5}
    assert [e.sample_count for e in cohort.exclusions if "normals" in e.reason] == [2]


@pytest.mark.parametrize(
    ("names", "columns", "options"),
    [
        (["a_T", "a_N", "b_T", "b_N"], {}, {}),
        (["a-Tumor", "a-normal", "b-Tumor", "b-normal"], {}, {}),
        (list("abcd"), {"sample_type": ["Primary Tumor", "Solid Tissue Normal"] * 2}, {}),
        (list("abcd"), {}, {"normals": pl.DataFrame({"normal": ["b", "d"], "tumour": ["a", "c"]})}),
    ],
)
def test_normals_in_the_sample_sheet_are_excluded(names, columns, options):
    sheet = pl.DataFrame({"sample": names, "phenotype": [0, 0, 1, 1], **columns})
    cohort = cnvstat.read(make_segments(names), sheet, **options)
    assert cohort.samples["sample"].to_list() == names[::2]
    assert len(cnvstat.read(make_segments(names), sheet, normals="none").samples) == 4


def test_explicit_selection_of_normals_is_kept():
    names = ["TCGA-AA-0001-01A", "TCGA-AA-0001-10A"]
    sheet = pl.DataFrame({"sample": ["TCGA-AA-0001"], "phenotype": [1]})
    cohort = cnvstat.read(make_segments(names), sheet, id_pattern="^(.{12})-10")
    assert get_call_starts(cohort) == {"TCGA-AA-0001": 2}


def test_germline_calls_are_those_of_the_matched_normal():
    rows = [
        ("a_N", "1", 1000, 2000, -1.0),
        ("a_T", "1", 1100, 2100, -0.8),
        ("b_T", "1", 1000, 2000, -0.8),
        ("b_N", "2", 1000, 2000, -1.0),
        ("b_T", "2", 1000, 2000, 0.8),
        ("a_N", "3", 1, 50_000_000, -0.4),
        ("a_T", "3", 1, 50_000_000, -0.9),
        ("a_N", "4", 1000, 2000, -1.0),
        ("a_T", "4", 1, 900_000, -0.9),
    ]
    cohort = cnvstat.read(pl.DataFrame(rows, SEG_COLUMNS, orient="row"), subtract_normals=True)
    assert cohort.calls.select("chrom", "person").rows() == [("1", 1), ("2", 1), ("3", 0), ("4", 0)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subtract_normals": True}, "identify none"),
        ({"subtract_normals": True, "normals": "none"}, "incompatible"),
        ({"normals": pl.DataFrame({"t": ["x"], "n": ["y"]})}, "has no pair"),
        ({"normals": pl.DataFrame({"t": ["a", "b"], "n": ["b", "c"]})}, "b is both"),
        ({"normals": pl.DataFrame({"t": ["a", "a"], "n": ["b", "c"]})}, "another normal"),
    ],
)
def test_invalid_pairs_are_rejected(options, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.read(make_segments("abc"), **options)


def test_ovarian_files_match_as_they_are(data):
    directory = data / "ovarian"
    sheet = directory / "TCGA-OV-Clinical-Table_S1.2.tsv"
    cohort = cnvstat.read(directory / "OV.snp6.hg19.seg.gz", sheet)
    assert len(cohort.samples) == 481
    assert [e.sample_count for e in cohort.exclusions if "normals" in e.reason] == [571]


def test_dptest_of_pairs_equals_that_of_their_differences():
    study = cnvstat.simulate_probes(cases=15, controls=15, probes=200, regions=1, shift=4)
    names, rng = study.samples["sample"].to_list(), np.random.default_rng(1)
    normals = pl.DataFrame(rng.normal(size=(200, len(names))), names)
    paired = study.ratios.drop(names).with_columns(
        *((study.ratios[name] + normals[name]).alias(f"{name}_T") for name in names),
        *(normals[name].alias(f"{name}_N") for name in names[:0:-1]),
    )
    options = {"replicates": 19, "write_carriers": True}
    actual = cnvstat.dptest(paired, study.samples, subtract_normals=True, **options)
    expected = cnvstat.dptest(study.ratios.drop(names[0]), study.samples, **options)
    for name, column in ("dptest", "z"), ("dptest_segments", "log2"):
        assert actual[name][column].to_numpy() == pytest.approx(expected[name][column], abs=1e-3)


def test_normal_controls_of_a_germline_study_are_kept():
    sheet = pl.DataFrame({"sample": ["a", "b"], "sample_type": ["disease", "normal"]})
    assert len(cnvstat.read(make_segments("ab"), sheet).samples) == 2
