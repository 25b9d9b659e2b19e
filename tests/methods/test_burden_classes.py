"""Burden by class and by gene score, against filtered cohorts and sums in plain Python."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import false_discovery_control

import cnvstat
from cnvstat.io.annotations.gene_scores import read_gene_scores
from tests.commands import get_input_arguments, read_tsv, run_cli
from tests.inputs import make_cohort, make_frame

COMPARED_COLUMNS = ["carriers", "beta", "se", "p"]
GENES = make_frame("gene chrom start end", "A 1 100 200", "B 1 300 400", "C 1 500 600")


@pytest.fixture(scope="module")
def study():
    return cnvstat.simulate(people=600)


@pytest.mark.parametrize("trait", ["phenotype", "measurement"])
def test_class_equals_the_burden_of_its_filtered_calls(study, trait):
    options = {"genes": study.genes, "trait": trait}
    table = cnvstat.burden(study.cohort, size_bins=[500, 100], frequency_bins="0.005", **options)
    rare = study.cohort.filter(max_freq=0.005)
    for classes, cohort in {
        ("all", "all"): study.cohort,
        ("500 kb or more", "all"): study.cohort.filter(min_kb=500),
        ("100 to 500 kb", "up to 0.005"): rare.filter(min_kb=100, max_kb=499.999),
    }.items():
        expected = cnvstat.burden(cohort, **options).filter(pl.col("measure") != "mean_kb")
        rows = table.filter(size_class=classes[0], frequency_class=classes[1])
        rows = rows.filter(pl.col("measure") != "mean_kb")
        columns = [*COMPARED_COLUMNS, "^.*mean$"]
        np.testing.assert_allclose(rows.select(columns), expected.select(columns), rtol=1e-5)
    tested = table.drop_nulls("p")
    np.testing.assert_allclose(tested["q"], false_discovery_control(tested["p"]))


def test_scores_are_summed_over_distinct_genes():
    calls = "a 1 90 150 1", "a 1 160 350 1", "b 1 350 550 3", "c 1 550 560 1"
    sheet = pl.DataFrame({"sample": list("abcdef"), "y": [3.1, 0.2, 1.4, 0.5, 0.9, 0.1]})
    scores = make_frame("Gene LOEUF", "a 0.25", "B 2", "B 0.5", "C NA", "D 0.1")
    table = cnvstat.burden(
        make_cohort(*calls, sheet=sheet), trait="y", genes=GENES, gene_scores=scores
    )
    rows = table.filter(measure="score_inverse_LOEUF")
    sums = np.array([[6, 2, 0, 0, 0, 0], [6, 0, 0, 0, 0, 0], [0, 2, 0, 0, 0, 0]])
    assert rows["mean"].to_list() == pytest.approx(sums.mean(axis=1))
    assert rows["beta"].to_list() == pytest.approx([np.polyfit(x, sheet["y"], 1)[0] for x in sums])
    assert "per unit of inverse_LOEUF" in str(cnvstat.plot_burden(table).get_yticklabels())


@pytest.mark.parametrize(
    "text",
    [
        "gene\tweight\nA\t0.5\nB\t2\n",
        "A 0.5\nB 2\n",
        "Symbol;chr;note;weight\nB;1;x;2\nA;1;y;0,5\n",
    ],
)
def test_spellings_of_a_score_table_agree(text, tmp_path):
    (tmp_path / "scores.txt").write_text(text)
    scores = read_gene_scores(tmp_path / "scores.txt")
    assert scores.to_dict(as_series=False) == {"gene": ["A", "B"], "score_weight": [0.5, 2]}


def test_published_scores_are_recognized(data):
    dosage = read_gene_scores(data / "gene_scores/pHaplo_pTriplo.tsv.gz")
    assert (dosage["score_pHaplo"] >= 0.86).sum() == 2987
    assert (dosage["score_pTriplo"] >= 0.94).sum() == 1559
    constraint = read_gene_scores(data / "gene_scores/gnomad_v2.1.1_loeuf.tsv.gz")
    assert constraint.filter(gene="MED13").row(0) == ("MED13", 1 / 0.03, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size_bins": "100,large"}, "`size_bins` is '100,large'"),
        ({"frequency_bins": [0.1, 1]}, "fractions from 0 to 1"),
        ({"gene_scores": "scores.tsv"}, "requires `genes`"),
        ({"genes": GENES, "gene_scores": make_frame("gene x", "Z 1")}, "same gene names"),
        ({"genes": GENES, "gene_scores": make_frame("gene x", "A 1", "B high")}, "row 2"),
    ],
)
def test_invalid_options_are_rejected(study, options, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.burden(study.cohort, **options)


def test_sparse_class_masks_the_rows_that_contain_it(study):
    table = cnvstat.burden(study.cohort, size_bins=[100, 2000], min_cell_count=5)
    rows = table.filter(model="all", measure="calls")
    assert rows["case_mean"].is_null().to_list() == [True, False, False, True]


def test_command_writes_a_figure_and_meta_matches_classes(simulated, study, tmp_path):
    run_cli("burden", *get_input_arguments(simulated), "--size-bins", "100", "--out", tmp_path)
    assert "under 100 kb" in (tmp_path / "burden.svg").read_text()
    other = cnvstat.burden(study.cohort, size_bins=[100], genes=study.genes)
    combined = cnvstat.meta([tmp_path / "burden.tsv", other])
    assert combined["size_class"].equals(read_tsv(tmp_path / "burden.tsv")["size_class"])
    assert combined["studies"].min() == 2


def test_classes_of_a_time_to_event_have_hazard_ratios():
    cohort, options = cnvstat.simulate(people=300, event_fraction=0.3).cohort, {"event": "event"}
    table = cnvstat.burden(cohort, trait="time", size_bins=[100], **options)
    expected = cnvstat.burden(cohort.filter(min_kb=100), trait="time", **options)
    columns = "hazard_ratio", "event_mean", "p"
    rows = table.filter(size_class="100 kb or more")
    assert rows.select(columns).row(0) == pytest.approx(expected.select(columns).row(0))
    assert "hazard ratio per call" in cnvstat.plot_burden_classes(table).get_xlabel()
