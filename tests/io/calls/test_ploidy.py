"""The normal copy number follows from ploidy and sex, and the values of calls are kept."""

from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import cnvstat
from tests.inputs import format_calls, make_cohort, make_frame
from tests.io.calls.test_callers import CASES

SHEET = make_frame("sample sex", "ann F", "bo M")
X = "X 3000000 150000000"


def make_genome(sample, value):
    return [f"{sample} {chrom} 1 130000000 {value}" for chrom in range(1, 11)]


def read_segments(*rows, column="seg.mean", sheet=None, **options):
    return cnvstat.read(make_frame(f"sample chrom start end {column}", *rows), sheet, **options)


@pytest.mark.parametrize("column", ["modal_cn", "seg.mean"])
def test_ploidy_is_inferred_for_each_sample(column, caplog):
    rows = [*make_genome("ann", 4), *make_genome("bo", 2), "ann 11 1 9 3", "bo 11 1 9 3"]
    assert format_calls(read_segments(*rows, column=column)) == ["ann 11:1-9 -1", "bo 11:1-9 +1"]
    assert "4 in 1 sample" in caplog.text
    assert (read_segments(*rows, column=column, ploidy=2).change > 0).sum() == 12


def test_ploidy_is_not_inferred_from_a_list_of_events():
    assert make_cohort(*make_genome("ann", 3)).change.tolist() == [1] * 10


def test_ploidy_is_inferred_from_any_table_of_a_whole_genome():
    rows = [f"ann {chrom} 1 130000000 4" for chrom in range(1, 21)]
    assert format_calls(make_cohort(*rows, "ann 21 1 9 2")) == ["ann 21:1-9 -2"]


def test_ploidy_is_not_applied_to_log2_ratios(caplog):
    cohort = read_segments(*make_genome("ann", 0), "ann 11 1 9 0.5", ploidy=4)
    assert cohort.calls["change", "dosage"].rows() == [(1, 0.5)]
    assert "`ploidy` has no effect" in caplog.text


def test_stated_types_bound_the_ploidy(write):
    path = write("ann_CNVs", "1\t0\t9\t2\tloss\n2\t0\t9\t4\tgain\n3\t0\t9\t0\tloss\n")
    assert cnvstat.read(path).change.tolist() == [-1, 1, -3]


def test_ploidy_option_scales_the_sex_chromosomes():
    cohort = make_cohort("bo 1 1 9 3", f"bo {X} 2", f"ann {X} 2", sheet=SHEET, ploidy=4)
    assert format_calls(cohort) == ["bo 1:1-9 -1", "ann X:3000000-150000000 -2"]


@pytest.mark.parametrize("ploidy", [0, 2.5, "diploid"])
def test_invalid_ploidy_is_rejected(ploidy):
    with pytest.raises(cnvstat.InputError, match="auto or an integer"):
        make_cohort("ann 1 1 9 1", ploidy=ploidy)


def test_plain_ratios_are_rejected():
    with pytest.raises(cnvstat.InputError, match="centred on 0"):
        read_segments(*make_genome("ann", 1.01), "ann 11 1 9 0.5")


def test_cnvkit_sex_chromosomes_are_normal():
    directory = CASES / "cnvkit-log2-sex-chromosomes"
    cohort = cnvstat.read(directory / "cns", directory / "sheet.tsv")
    assert format_calls(cohort) == ["ann 1:1001-9000 -1"]


@pytest.mark.parametrize(("female", "male"), [(0, -1), (1, 0), (0, 0), (0.42, -0.58)])
def test_log2_baseline_follows_the_reference_sex(female, male):
    baselines = {f"{sex}{k}": v for sex, v in [("F", female), ("M", male)] for k in range(5)}
    sheet = make_frame("sample sex", *(f"{name} {name[0]}" for name in baselines))
    rows = [f"{name} X 9000000 150000000 {value}" for name, value in baselines.items()]
    rows += [f"F0 X 5000000 6000000 {female - 1}", f"M0 X 5000000 6000000 {male + 1}"]
    cohort = read_segments(*rows, "M1 X 100000 200000 0", sheet=sheet)
    assert format_calls(cohort) == ["F0 X:5000000-6000000 -1", "M0 X:5000000-6000000 +1"]
    assert cohort.calls["dosage"].to_list() == pytest.approx([-1, 1])


@pytest.mark.parametrize(
    "row", [f"ann {X} -1", "bo X 5000000 6000000 -1", "bo Y 3000000 28000000 -1"]
)
def test_losses_are_not_taken_for_a_baseline(row):
    assert read_segments(row, sheet=SHEET).change.tolist() == [-1]


def test_unknown_sex_keeps_stated_calls(caplog):
    assert read_segments(f"bo {X} -1").change.tolist() == [-1]
    assert "Sex is unknown for 1 call on X or Y" in caplog.text


def test_loss_that_is_normal_for_the_sex_is_no_call():
    rows = [f"bo {X} del 1", f"ann {X} del 1", "bo X 5000000 6000000 del 0", "ann Y 1 9 del NA"]
    cohort = read_segments(*rows, column="type copies", sheet=SHEET)
    assert format_calls(cohort) == ["ann X:3000000-150000000 -1", "bo X:5000000-6000000 -1"]


def test_type_takes_precedence_over_conflicting_copies(caplog):
    cohort = read_segments("ann 1 1 9 dup 2", column="type copies")
    assert cohort.calls["change", "copies", "dosage"].rows() == [(1, None, 1)]
    assert "contradicts the stated type in 1 call" in caplog.text


def test_fractional_copies_are_kept():
    cohort = make_cohort("ann 1 1 9 2.5", "ann 2 1 9 0.4", "bo 1 1 9 2.25", "bo 2 1 9 2")
    assert cohort.calls["change", "copies", "dosage"].rows() == [(1, 2.5, 0.5), (-2, 0.4, -1.6)]
    assert cohort.neutral_segments["person", "change", "dosage"].rows() == [(1, 0, 0.25)]
    is_kept = (cohort.samples["sample"] == "bo").to_numpy()
    assert cohort.keep_samples(is_kept, "test").neutral_segments["person"].to_list() == [0]


def test_merged_call_has_the_values_of_its_longest_part():
    cohort = read_segments("ann 1 1 9 -2", "ann 1 5 90 -0.5").qc(merge_overlaps=True)
    assert cohort.calls["start", "end", "log2", "dosage"].rows() == [(1, 90, -0.5, -0.5)]


@pytest.mark.parametrize("to", ["table", "bed", "parquet"])
@pytest.mark.parametrize(
    ("column", "values"),
    [("seg.mean", [-0.123456789, 0.87654321, -1.5]), ("modal_cn", [4.25, 5.123456789, 1])],
)
def test_values_and_sites_survive_convert(tmp_path, to, column, values):
    rows = [f"ann 1 1 9 {values[0]}", f"bo 2 1 9 {values[1]}", f"bo {X} {values[2]}"]
    sites = pl.DataFrame({"chrom": ["1", "3"], "start": 1, "end": 9, "name": ["a", None]})
    sites = sites.cast({"start": pl.Int64, "end": pl.Int64})
    cohort = read_segments(*rows, column=column, sheet=SHEET, ploidy=4)
    cnvstat.convert(replace(cohort, sites=sites), tmp_path, to=to)
    restored = cnvstat.read(tmp_path, tmp_path / "samples.tsv")
    assert len(restored.neutral_segments) == 1
    assert restored.is_tumour_segments
    assert_frame_equal(restored.calls, cohort.calls, check_exact=True)
    assert_frame_equal(restored.neutral_segments, cohort.neutral_segments, check_exact=True)
    assert_frame_equal(restored.sites, sites)


def test_whole_copies_are_written_as_integers(tmp_path):
    cnvstat.convert(make_cohort("ann 1 1 9 1", "ann 2 1 9 2.5"), tmp_path)
    lines = (tmp_path / "calls.tsv").read_text().splitlines()
    assert [line.split("\t")[5:] for line in lines] == [["copies"], ["1"], ["2.5"]]
