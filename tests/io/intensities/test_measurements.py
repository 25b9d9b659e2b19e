import polars as pl
import pytest

from cnvstat import InputError
from cnvstat.io.intensities.measurements import read_measurements
from cnvstat.io.samples.pedigrees import read_pedigree

FAM = "A dad 0 0 1 1\nA mum 0 0 2 1\nA son dad mum 1 2\nB son 0 0 1 2\nC x 0 0 1 1\n"
CT = "FID IID marker plate ct_target ct_reference\n"


@pytest.fixture
def read(tmp_path):
    def read_estimates(text, **options):
        (tmp_path / "a.fam").write_text(FAM)
        (tmp_path / "wells.txt").write_text(text)
        _, pedigree = read_pedigree(tmp_path / "a.fam")
        wells = read_measurements(tmp_path / "wells.txt", pedigree, **options)
        return [(row, round(value, 3)) for row, value in wells.select("person", "estimate").rows()]

    return read_estimates


@pytest.mark.parametrize(
    "text",
    [
        "FID IID marker cn\nA dad m 0.5\nB son m 4\n",
        "Run 7\n\nFamily;Sample Name;Assay;Copy Number\na;DAD;m;0,5\n;;;\nB;son;M;4\n",
        "FID,IID,marker,Log2 Ratio\nA,dad,m,-2\nA,mum,m,NA\nB,son,m,1\n",
        "IID\tmarker\tcn\ndad\tm\t0.5\nB_son\tm\t4\n",
    ],
)
def test_well_table_variants_read_identically(read, text):
    assert read(text) == [(0, 0.5), (3, 4)]


def test_plates_are_calibrated_separately(read, caplog):
    rows = (
        "0 cal m 1 25 24\nA dad m 1 27 25\nA mum m 1 Undetermined 25\n"
        "0 cal m 2 22 24\nA dad m 2 22 25\nA mum m 2 25 Undetermined\n0 NTC m 2 Undet. Undet.\n"
    )
    assert read(CT + rows, calibrator="CAL") == [(0, 1), (1, 0), (0, 4)]
    assert "2 records: wells whose reference failed" in caplog.text
    assert read(CT + rows, calibrator="cal", calibrator_copies=1) == [(0, 0.5), (1, 0), (0, 2)]


def test_median_sample_has_two_copies_without_calibrator(read):
    rows = "A dad m 1 27 25\n" * 9 + "A mum m 1 26 25\nA son m 1 26 25\nB son m 1 26 25\n"
    assert read(CT + rows + "C x m 1 25 25\n")[-5:] == [(0, 1), (1, 2), (2, 2), (3, 2), (4, 4)]


@pytest.mark.parametrize(("wells", "dad"), [("1 1 2 2 3 3", [1, 1]), ("1 2 3 4 5 6", [2, 0.5])])
def test_reference_rows_pair_by_well_or_by_sample(read, wells, dad):
    rows = ["cal,m,25", "cal,RNaseP,25", "dad,m,25", "dad,RNaseP,24", "dad,m,27", "dad,RNaseP,26"]
    text = "".join(f"{well},{row}\n" for well, row in zip(wells.split(), rows, strict=True))
    estimates = read(
        "Well,Sample Name,Target Name,CT\n" + text, calibrator="cal", reference="rnasep"
    )
    assert estimates == [(0, value) for value in dad]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("IID marker cn\ndad m 2\nmum m -0.2\n", {}, "line 3: the copy number is -0.2"),
        ("IID marker cn\ndad m 2\nzed m 2\n", {}, "line 3: zed is measured, but is not in the"),
        ("FID IID marker cn\nB dad m 2\n", {}, "line 2: B dad is measured"),
        ("IID marker cn\ndad m 2\nson m 2\n", {}, "line 3: son .* add a column FID"),
        ("IID marker cn log2ratio\ndad m 2 NA\nmum m NA 0\n", {}, "line 3: the marker m mixes"),
        ("IID marker cn\ndad XRCC1 2\ndad chrX:1-9 2\n", {}, "line 3: the marker chrX:1-9 is on X"),
        ("IID marker chr cn\ndad SRY Y 1\n", {}, "line 2: the marker SRY is on X, Y"),
        ("IID marker cn\ndad m two\n", {}, "line 2: cn is 'two'"),
        ("IID marker cn\ndad m 9\n", {}, "above the model's six copies"),
        ("IID marker cn\n", {}, "no measurements"),
        ("IID marker ct\ndad m 25\n", {}, "`reference`"),
        (CT + "A dad m 1 25 25\n", {}, "line 2: .* too few samples"),
        (CT + "0 c m 1 25 25\nA dad m 2 25 25\n", {"calibrator": "c"}, "line 3: .* on plate 2"),
        (CT + "A dad m 1 0 25\n", {}, "line 2: ct_target is 0"),
        ("IID marker cn\ndad m 2\n", {"calibrator_copies": 1}, "requires `calibrator`"),
    ],
)
def test_invalid_input_reports_row(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_uniform_plates_pool_calibrators(caplog):
    # On plate 2, one calibrator well is an outlier. Plate 3 contains only deletion carriers.
    plates = [([0, 0], 0), ([0.1, -0.1], 0), ([0.05, 1.5], 0), ([0, 0], 1), ([-0.2, -0.2], 0)]
    rows = [
        (name, "m", plate, 25.0 + plate + delta, 25)
        for plate, (calibrator, level) in enumerate(plates)
        for name, delta in [
            *(("cal", reading) for reading in calibrator),
            *((f"p{plate}_{k}", level) for k in range(20)),
        ]
    ]
    wells = pl.DataFrame(rows, ["id", "marker", "plate", "ct", "ct_ref"], orient="row")
    _, pedigree = read_pedigree(wells.select("id").filter(pl.col("id") != "cal"))
    estimates = read_measurements(wells, pedigree, "cal")["estimate"]
    assert estimates.to_list() == pytest.approx([2] * 60 + [1] * 20 + [2] * 20)
    assert caplog.text.count("differs from the other plates") == caplog.text.count("plate 3") == 1


def test_undetermined_is_missing_and_infinite_ratio_is_zero_copies(read):
    assert read("IID marker cn\ndad m Undetermined\nmum m 2\n") == [(1, 2)]
    assert read("IID marker log2ratio\ndad m Undetermined\nmum m -Inf\n") == [(1, 0)]


def test_markers_may_differ_in_value_type():
    _, pedigree = read_pedigree(pl.DataFrame({"id": ["a"]}))
    frames = [
        pl.DataFrame({"id": "a", "marker": "m", "cn": 3}),
        pl.DataFrame({"id": "a", "marker": "n", "log2ratio": -1.0}),
    ]
    assert read_measurements(frames, pedigree).rows() == [("m", 0, 3, False), ("n", 0, 1, True)]


@pytest.mark.parametrize(
    ("copies", "retyped", "message"),
    [
        ([1] * 6 + [2] * 34, range(5, 15), None),
        ([1] * 6 + [2] * 34, range(7), "Plate 2 mostly retypes carriers at m"),
        ([0.01] * 12 + [1] * 19 + [2] * 9, [], "At m, at most half the samples are near"),
    ],
)
def test_plate_median_is_rejected_where_it_need_not_be_two_copies(copies, retyped, message):
    rows = [(k, 1, value) for k, value in enumerate(copies)] + [(k, 2, copies[k]) for k in retyped]
    wells = pl.DataFrame(rows, {"id": int, "plate": int, "cn": float}, orient="row").select(
        pl.format("p{}", "id").alias("id"),
        "plate",
        ct=26 - pl.col("cn").log(2),
        ct_ref=25,
        marker=pl.lit("m"),
    )
    _, pedigree = read_pedigree(wells.select("id").unique())
    if message is None:
        estimates = read_measurements(wells, pedigree)["estimate"]
        assert sorted(estimates) == pytest.approx(sorted(row[2] for row in rows))
    else:
        with pytest.raises(InputError, match=message):
            read_measurements(wells, pedigree)
