"""Every probe data format produces the same result as a plain matrix of the same values."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import cnvstat
from cnvstat.io.intensities import probe_files
from cnvstat.io.intensities.probe_formats import ProbeReadOptions
from cnvstat.methods.dptest import ratios as preparation

STUDY = cnvstat.simulate_probes(
    cases=6, controls=6, probes=120, regions=1, case_frequency=1, control_frequency=0, shift=3
)
SHEET, NAMES = STUDY.samples, STUDY.samples["sample"].to_list()
MATRIX = STUDY.ratios.with_columns(
    chrom=(pl.col("position") // 70_000 + 1).cast(pl.String),
    S03=pl.when(pl.col("position") % 17_000 > 0).then("S03"),
)
NAMED = MATRIX.with_columns(Name=pl.format("rs{}", "position"))
LONG = NAMED.unpivot(NAMES, index=["Name", "chrom", "position"], variable_name="sample")


def run_dptest(ratios, sheet=SHEET, **options):
    return cnvstat.dptest(ratios, sheet, replicates=39, **options)["dptest_track"]


def write_table(path, table, head="", **options):
    path.write_text(head + table.write_csv(**{"separator": "\t", "null_value": "NA", **options}))
    return path


def write_decimal_commas(directory):
    return write_table(
        directory / "m.csv", MATRIX, "Array data\n\n", separator=";", decimal_comma=True
    )


def write_annotated(directory):
    table = NAMED.with_columns(chrom="chr" + pl.col("chrom"), remark=pl.lit("fine"))
    unmapped = table.head(2).with_columns(chrom=pl.lit("0"), position=pl.lit(0, pl.Int64))
    return write_table(
        directory / "m.tsv", pl.concat([table, unmapped]).rename({"position": "MapInfo"})
    )


def write_parquet(directory):
    MATRIX.sample(fraction=1, shuffle=True, seed=1).write_parquet(
        directory / "m", row_group_size=25
    )
    return directory / "m"


def write_long_parquet(directory):
    LONG.rename({"value": "log2"}).write_parquet(directory / "m.parquet")
    return directory / "m.parquet"


def write_by_chromosome(directory):
    return [write_table(directory / f"{k}.tsv", rows) for (k,), rows in MATRIX.group_by("chrom")]


def write_signal_files(directory, prefix=""):
    for name in NAMES:
        columns = {f"{prefix}{name}.Log R Ratio": name, f"{prefix}{name}.B Allele Freq": 0.5}
        table = NAMED.select("Name", Chr="chrom", Position="position", **columns)
        write_table(directory / f"{name if prefix else name[::-1]}.txt", table.drop_nulls())
    return directory


def write_signal_files_named_by_file(directory):
    return write_signal_files(directory, prefix="array_")


def write_final_report(directory, drop=()):
    names = {"sample": "Sample ID", "Name": "SNP Name", "chrom": "Chr", "value": "Log R Ratio"}
    head = "[Header]\nGSGT Version\t2.0.4\nNum SNPs\t120\n[Data]\n"
    return write_table(
        directory / "report.txt", LONG.rename(names).drop(drop), head, null_value="NaN"
    )


def write_cnr_files(directory):
    for name in NAMES:
        bins = {"start": pl.col("position") - 1, "end": "position", "gene": pl.lit("-")}
        table = MATRIX.select(chromosome="chrom", **bins, log2=pl.col(name).fill_null(-21.3))
        write_table(directory / f"{name}.cnr", table)
    (directory / "S01.cns").write_text("not read")
    return directory


WRITERS = [
    write_decimal_commas,
    write_annotated,
    write_parquet,
    write_long_parquet,
    write_by_chromosome,
    write_signal_files,
]
WRITERS += [write_signal_files_named_by_file, write_final_report, write_cnr_files]


@pytest.mark.parametrize("writer", WRITERS)
def test_format(writer, tmp_path):
    assert_frame_equal(run_dptest(writer(tmp_path)), run_dptest(MATRIX))


@pytest.mark.parametrize("writer", [write_annotated, write_final_report, write_parquet])
def test_chunked_uncached_read_is_identical(writer, tmp_path, monkeypatch):
    expected = run_dptest(MATRIX)
    monkeypatch.setattr(probe_files, "_TEXT_CHUNK_SIZE", 5000)
    monkeypatch.setattr(preparation, "_MAX_CACHED_VALUES", 0)
    assert_frame_equal(run_dptest(writer(tmp_path)), expected)


def test_positions_from_options(tmp_path):
    renamed = MATRIX.rename({"chrom": "LG", "position": "where"})
    assert_frame_equal(
        run_dptest(renamed, chrom_column="lg", position_column="where"), run_dptest(MATRIX)
    )
    report = write_final_report(tmp_path, drop=["Chr", "position"])
    with pytest.raises(cnvstat.InputError, match="`probe_map`"):
        run_dptest(report)
    pfb = write_table(tmp_path / "array.pfb", NAMED.select("Name", "chrom", "position", PFB=0.5))
    assert_frame_equal(run_dptest(report, probe_map=pfb), run_dptest(MATRIX))


def test_segments_become_overlap_weighted_means(tmp_path):
    rng, rows, columns = np.random.default_rng(1), [], {}
    for name in NAMES:
        ends = np.append(np.sort(rng.choice(np.arange(1, 19_999), 6, replace=False)), 20_000)
        lengths, means = np.diff(ends, prepend=0), rng.normal(size=7)
        rows += zip([name] * 7, ["chr2"] * 7, ends - lengths + 1, ends, means, strict=True)
        columns[name] = np.repeat(means, lengths).reshape(20, 1000).mean(axis=1)
    header = ["ID", "chrom", "loc.start", "loc.end", "seg.mean"]
    path = write_table(tmp_path / "all.seg", pl.DataFrame(rows, header, orient="row"))
    starts = np.arange(20) * 1000
    bins = pl.DataFrame({"chrom": "2", "start": starts + 1, "end": starts + 1000, **columns})
    assert_frame_equal(run_dptest(path, bin_kb=1), run_dptest(bins), abs_tol=1e-4)
    with pytest.raises(cnvstat.InputError, match="Cross-validation cannot"):
        run_dptest(path, recipe="paper")


def test_gaps_are_interpolated_around_the_probes_means():
    values = np.float32([[np.nan, 1, np.nan], [2, np.nan, np.nan], [3, np.nan, np.nan], [5, 7, 0]])
    values[3, 2] = np.nan
    preparation._interpolate_missing(values, np.array([0.0, 1, 0, 3]))
    assert values.tolist() == [[1, 1, 0], [2, 3, 1], [3, 3, 0], [5, 7, 3]]


def test_excluded_probes_are_reported(caplog):
    extra = MATRIX.head(5).with_columns(chrom=pl.Series(["X", "X", "X", "1", "1"]))
    flat = extra[3].with_columns(pl.col(NAMES) * 0)
    sparse = extra[4].with_columns(pl.lit(None, pl.Float32).alias(name) for name in NAMES[:3])
    ratios = pl.concat([MATRIX, extra[:3], flat, sparse])
    assert_frame_equal(run_dptest(ratios), run_dptest(MATRIX))
    for words in "3 records: probes on X", "1 record: probes missing", "1 record: probes with one":
        assert words in caplog.text
    sheet = SHEET.with_columns(sex=pl.Series(["M", "F"] * 6))
    assert "X" in run_dptest(ratios, sheet, covariates=["sex"])["chrom"]


def with_cell(value):
    text = MATRIX.cast(pl.String)
    return text.with_columns(text["S05"].scatter(9, value))


CALLS = pl.DataFrame({"sample": NAMES, "chrom": "1", "start": 10, "end": 90, "type": "del"})
INVALID_TABLES = {
    "sample IDs do not match: 12 in .*m.tsv": MATRIX.rename({name: f"x{name}" for name in NAMES}),
    "line 11: S05 is 'high'": with_cell("high"),
    "line 11: S05 is inf": with_cell("inf"),
    "S05 has -999 at 1:10000, which is not a log2 ratio": with_cell("-999"),
    "are not log2 ratios": MATRIX.with_columns(pl.col(NAMES) / 10 + 2),
    "no value at a tested probe for S05": MATRIX.with_columns(S05=None),
    "Too few samples: with 2 cases and 3 controls": MATRIX.drop(NAMES[2:9]),
    "is constant": MATRIX.drop(NAMES[6:]),
    "cnvstat scan": CALLS,
    "`position_column`": MATRIX.drop("position"),
    "seems to contain kilobases": MATRIX.rename({"position": "kb"}),
    "no probe with a genomic position": MATRIX.clear(),
    "no column for a sample": MATRIX.drop(NAMES),
    "No probe is left to test: 120 probes on X": MATRIX.with_columns(chrom=pl.lit("X")),
}


@pytest.mark.parametrize("message", INVALID_TABLES)
def test_invalid_input_raises(message, tmp_path):
    with pytest.raises(cnvstat.InputError, match=message):
        run_dptest(write_table(tmp_path / "m.tsv", INVALID_TABLES[message]))


def test_linear_scale_is_rejected_but_gains_only_are_accepted():
    study = cnvstat.simulate_probes(cases=6, controls=6, probes=1200, regions=0)
    genome = study.ratios.with_columns(chrom=pl.col("position") // 100_000 + 1)
    with pytest.raises(cnvstat.InputError, match="values of S07 are not log2 ratios"):
        run_dptest(genome.with_columns(S07=2 ** pl.col("S07")))
    assert len(run_dptest(genome.with_columns((pl.col(NAMES) > 1) * 0.58)))


def test_invalid_parquet_raises(tmp_path):
    with_cell("high").write_parquet(path := tmp_path / "m.parquet")
    with pytest.raises(cnvstat.InputError, match="row 10: S05 is 'high'"):
        run_dptest(path)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(cnvstat.InputError, match="corrupt Parquet"):
        run_dptest(path)


def test_sample_in_two_files_is_rejected(tmp_path):
    with pytest.raises(cnvstat.InputError, match="Two files contain values of S01"):
        run_dptest([write_table(tmp_path / name, MATRIX) for name in ("a.tsv", "b.tsv")])


@pytest.mark.parametrize(
    "name",
    [
        *("autism/agp.cnv", "trio/ex1.rawcnv", "trio/ex1.tabcnv", "concur/cnv.tsv"),
        *("formats/xhmm/DATA.xcnv", "formats/quantisnp/quantisnp.cnv"),
        *("formats/cnvnator/ZS97.chr05.out", "formats/manta/manta-min.vcf"),
    ],
)
def test_public_calls_point_to_scan(data, name):
    with pytest.raises(cnvstat.InputError, match="cnvstat scan"):
        run_dptest(data / name)


@pytest.mark.parametrize(
    ("name", "probes", "sample"),
    [
        ("trio/offspring.txt.gz", 93_129, "99HI0700A"),
        ("formats/genomestudio/Final_report_exampleNA12878.txt", 10, "NA12878"),
    ],
)
def test_public_probe_files(data, name, probes, sample):
    file = probe_files.read_probe_file(data / name, ProbeReadOptions())
    assert (len(file.sites), file.names) == (probes, [sample])


def test_options_without_effect_are_logged(tmp_path, caplog):
    pfb = write_table(tmp_path / "array.pfb", NAMED.select("Name", "chrom", "position"))
    run_dptest(MATRIX, bin_kb=10, probe_map=pfb)
    assert "`bin_kb` has no effect" in caplog.text
    assert "`probe_map` does not apply" in caplog.text
