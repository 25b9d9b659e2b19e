import polars as pl
import pytest

from cnvstat.cli.app import main
from tests.commands import read_tsv

COMMAND = ["family", "measurements.tsv", "--samples", "families.fam"]


@pytest.fixture(autouse=True)
def _simulated_families(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    design = ["--families", "30", "--sd", "0.1", "--de-novo-rate", "0.03"]
    assert main(["simulate", "families", *design, "--out", "."]) == 0


def test_simulated_copies_and_events_are_recovered(capsys):
    assert main(COMMAND) == 0
    assert "De novo events:" in capsys.readouterr().out
    copies, truth = read_tsv("results/copies.tsv"), read_tsv("truth.tsv")
    assert copies["copies"].equals(truth["copies"])
    assert (copies["p_de_novo"] > 0.5).to_list() == [
        None if row % 4 < 2 else change != 0 for row, change in enumerate(truth["de_novo"])
    ]
    assert read_tsv("results/family.tsv")["test"].to_list() == ["conditional", "transmission"]


def test_a_plate_export_gives_the_same_copies(tmp_path):
    wells = read_tsv("measurements.tsv").select(
        "IID", target=pl.lit("=1+1"), ct=26 - pl.col("cn").log(2)
    )
    calibrator = pl.DataFrame({"IID": "NA10851", "target": "=1+1", "ct": 25.0})
    wells = pl.concat([wells, calibrator])
    wells = pl.concat([wells, wells.with_columns(target=pl.lit("RNaseP"), ct=24.0)])
    text = wells.rename({"IID": "Sample Name", "target": "Target Name"}).write_csv()
    (tmp_path / "measurements.tsv").write_text("* Block Type = 384-Well\n\n[Results]\n" + text)
    assert main([*COMMAND, "--reference", "RNaseP", "--calibrator", "NA10851"]) == 0
    copies = read_tsv("results/copies.tsv")
    assert copies["copies"].equals(read_tsv("truth.tsv")["copies"])
    assert set(copies["marker"]) == {"'=1+1"}


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("families.fam", "odd me me 0 1 2", "own ancestor"),
        ("families.fam", "odd me 0 0 1 2\nodd me 0 0 1 2", "line 122: the ID odd me is duplicated"),
        ("measurements.tsv", "odd\tme\tcnv1\t2", "line 242: odd me is measured, but is not in"),
        ("measurements.tsv", "odd\tme\tcnv1\t-1", "line 242: the copy number is -1"),
    ],
)
def test_invalid_input_is_rejected_without_output(tmp_path, capsys, name, line, message):
    with (tmp_path / name).open("a") as file:
        print(line, file=file)
    assert main(COMMAND) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "results").exists()


def test_invalid_de_novo_rate_is_rejected(tmp_path, capsys):
    assert main([*COMMAND, "--de-novo-rate", "0.7"]) == 2
    assert "--de-novo-rate" in capsys.readouterr().err
    assert not (tmp_path / "results").exists()
