import json

import polars as pl
import pytest

from cnvstat.cli.app import main
from cnvstat.io.writers.bedgraph import format_bedgraph


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("probes")
    design = "--cases 50 --controls 50 --probes 400 --regions 1 --shift 3 --case-frequency 0.8"
    assert main(["simulate", "probes", *design.split(), "--out", str(directory)]) == 0
    return directory


def run_dptest(directory, output_directory, *options):
    inputs = [directory / "log2ratios.tsv", "--samples", directory / "samples.tsv"]
    return main(list(map(str, ["dptest", *inputs, "--out", output_directory, *options])))


def test_simulated_region_is_found_with_its_gene(directory, tmp_path, capsys):
    _, start, end, *_ = pl.read_csv(directory / "planted.tsv", separator="\t").row(0)
    (genes := tmp_path / "glist").write_text(f"1 {start} {end} INSIDE\n2 {start} {end} ELSEWHERE\n")
    assert run_dptest(directory, tmp_path, "--genes", genes) == 0
    top = pl.read_csv(tmp_path / "dptest.tsv", separator="\t").row(0, named=True)
    assert (top["start"], top["end"], top["genes"], top["p"]) == (start, end, "INSIDE", 0.001)
    assert "INSIDE" in capsys.readouterr().out
    files = json.loads((tmp_path / "run.json").read_text())["files"]
    tables = ["dptest.tsv", "dptest_track.tsv", "dptest_heatmap.tsv", "dptest.bedgraph"]
    assert [name for name in files if "figures/" not in name] == ["report.html", *tables]


def test_no_candidate_writes_only_the_header(directory, tmp_path):
    assert run_dptest(directory, tmp_path, "--recipe", "paper", "--penalty", "10000") == 0
    assert (tmp_path / "dptest.tsv").read_text().splitlines() == [
        "trait\tregion\tchrom\tstart\tend\tpeak\tprobes\tn\tz\tdifference\tp\tp_method\tq"
    ]


def test_penalty_and_alpha_can_be_cross_validated(directory, tmp_path, capsys):
    assert run_dptest(directory, tmp_path, "--penalty", "cv", "--alpha", "cv") == 0
    assert float(capsys.readouterr().err.split("lambda ")[1].split(",")[0]) > 2


@pytest.mark.parametrize("option", ["--alpha=1", "--penalty=0", "--replicates=10", "--bin-kb=0"])
def test_invalid_option_is_rejected(directory, tmp_path, capsys, option):
    assert run_dptest(directory, tmp_path / "out", option) == 2
    assert option.split("=")[0] in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_bedgraph_is_zero_based_and_has_no_overlaps():
    rows = [("1", 1, 10, 0.5), ("1", 10, 10, 9.0), ("1", 8, 20, -1.0), ("MT", 5, 6, 2.0)]
    table = pl.DataFrame(rows, ["chrom", "start", "end", "value"], orient="row")
    lines = format_bedgraph(table, "value", "fit").splitlines()[1:]
    assert lines == ["chr1\t0\t10\t0.5", "chr1\t10\t20\t-1.0", "chrM\t4\t6\t2.0"]


def test_permutations_is_an_alias_of_replicates(directory, tmp_path):
    assert run_dptest(directory, tmp_path, "--permutations", 19) == 0
    assert pl.read_csv(tmp_path / "dptest.tsv", separator="\t")["p"][0] == 1 / 20
