"""An option without effect is an error, or a recorded note if that depends on the data."""

import json

import pytest

import cnvstat
from cnvstat.cli.app import main
from tests.commands import get_input_arguments, run_cli
from tests.inputs import make_cohort, make_frame


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scan --no-background", "--no-background"),
        ("burden --no-background", "--no-background"),
        ("ckat --no-background", "--no-background"),
        ("scan --min-overlap 0.5", "--min-overlap requires --within or --exclude"),
        ("scan --window-kb 50", "--window-kb requires --by window"),
        ("scan --by region --step-kb 5", "--step-kb requires --by window"),
        ("scan --by window --regions 1:1-9", "--by is incompatible with --regions"),
        ("burden --border-kb 5", "--border-kb requires --genes"),
        ("burden --gene-hit exon", "--gene-hit requires --genes"),
        ("ccret --sets sets.gmt", "--sets requires --genes"),
        ("analyze --sets sets.gmt", "--sets requires --genes"),
        ("enrich --genes genes.txt --segments 5", "--segments requires --case-only"),
        ("enrich --genes genes.txt --people all", "--people requires --case-only"),
        ("enrich --genes genes.txt --case-only --offset prs", "--offset is incompatible"),
    ],
)
def test_ineffective_flag_is_rejected_before_reading(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    command, *flags = arguments.split()
    assert main([command, "absent.cnv", *flags]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rank-normal", "--rank-normal has no effect on phenotype"),
        ("--quantitative", "--quantitative has no effect"),
        ("--case sick --control well", "--case and --control have no effect"),
        ("--seed 7", "--seed has no effect"),
    ],
)
def test_flag_that_the_data_make_ineffective_is_recorded(flags, message, simulated, tmp_path):
    run_cli("burden", *get_input_arguments(simulated)[:3], *flags.split(), "--out", tmp_path)
    assert message in "\n".join(json.loads((tmp_path / "run.json").read_text())["notes"])


@pytest.mark.parametrize("command", ["ckat", "concur", "convert"])
def test_unused_genes_are_rejected_unless_the_calls_are_a_matrix(
    command, simulated, tmp_path, capsys
):
    arguments = [*get_input_arguments(simulated)[:3], "--genes", "genes.txt", "--out", tmp_path]
    assert main([command, *map(str, arguments)]) == 2
    assert "or a matrix by gene" in capsys.readouterr().err


def test_min_overlap_requires_regions_in_python():
    with pytest.raises(cnvstat.InputError, match="`min_overlap` requires `regions` or `exclude`"):
        make_cohort("a 1 1 9 1").filter(min_overlap=0.5)


def test_format_of_a_data_frame_is_applied_or_rejected():
    assert make_cohort("a 1 1 9 1", format="bed").calls["start"].item() == 2
    with pytest.raises(cnvstat.InputError, match="`format` is 'vcf', which applies to files"):
        make_cohort("a 1 1 9 1", format="vcf")


def test_border_applies_to_a_genes_object():
    genes = cnvstat.read_genes(make_frame("gene chrom start end", "A 1 5001 9000"))
    assert cnvstat.read_genes(genes, border_kb=1).table["start", "end"].rows() == [(4001, 10000)]
    sheet = make_frame("sample phenotype", "a 1", "b 0", "c 1", "d 0")
    cohort = make_cohort("a 1 4500 4600 1", sheet=sheet)
    for border_kb, expected in (0, 0), (1, 1):
        table = cnvstat.concur(cohort, by="gene", genes=genes, border_kb=border_kb)
        assert table["carriers"].item() == expected
