"""Fine-mapping, against susieR, simulated causal genes and its documented rules."""

import gzip

import numpy as np
import polars as pl
import pytest

import cnvstat
from tests.commands import get_input_arguments, read_tsv, run_cli
from validation import finemap_susier
from validation.locus_studies import make_calls, make_cohort, make_loci
from validation.ragged_deletions import GENES, draw_deletions, simulate_study


def get_sets(table, column="gene"):
    members = table.drop_nulls("credible_set").sort("credible_set", maintain_order=True)
    return [rows[column].to_list() for rows in members.partition_by("credible_set")]


def is_in_gene(index):
    return (pl.col("start") <= GENES["end"][index]) & (pl.col("end") >= GENES["start"][index])


@pytest.fixture(scope="module")
def cohort():
    return simulate_study(np.random.default_rng(1), 4000, 200, 0.2, 2.2, [4, 13])


def test_probabilities_agree_with_susier():
    study = finemap_susier.simulate_linked_deletions(0, *finemap_susier.FIXTURE_SIZE)
    actual = finemap_susier.compute_pip(finemap_susier.build_cohort(*study))
    np.testing.assert_allclose(actual, np.loadtxt(finemap_susier.FIXTURE_PATH), atol=0.05)


def test_each_causal_gene_has_its_set(cohort):
    table = cnvstat.finemap(cohort, genes=GENES, replicates=0)
    assert get_sets(table) == [["G13"], ["G4"]]
    assert table["gene"].to_list() == GENES["gene"].to_list()
    assert len(get_sets(cnvstat.finemap(cohort, genes=GENES, replicates=0, max_effects=1))) == 1


def test_segments_compete_without_genes(cohort):
    table = cnvstat.finemap(cohort, replicates=0).drop_nulls("credible_set")
    assert set(table["unit"]) == {"breakpoint"}
    assert [set(table.filter(is_in_gene(k))["credible_set"]) for k in (13, 4)] == [{1}, {2}]


def test_genes_with_the_same_carriers_have_equal_probabilities():
    locus = pl.DataFrame({"chrom": "1", "start": GENES["start"][5], "end": GENES["end"][9]})
    status, index = np.arange(2000) % 2, np.arange(2000)
    changes = -1 * (index < np.where(status, 80, 6))[:, None]
    table = cnvstat.finemap(make_cohort(make_calls(changes, locus), phenotype=status), genes=GENES)
    assert get_sets(table) == [["G5", "G6", "G7", "G8", "G9"]]
    np.testing.assert_allclose(table["pip"], 0.2)


def test_rare_cases_give_no_spurious_set():
    """Without refitting, the calibrated z of an unbalanced trait often yields a second effect."""
    for seed in range(4):
        study = simulate_study(np.random.default_rng(seed), 10_000, 500, 0.01, 4, [9])
        assert len(get_sets(cnvstat.finemap(study, genes=GENES, replicates=0))) == 1


def test_signal_of_an_intronic_site_is_not_assigned_to_a_gene_with_other_carriers():
    rng = np.random.default_rng(0)
    changes = -1 * (rng.random((3000, 2)) < [0.02, 0.3])
    calls = make_calls(changes, make_loci(2))
    genes = pl.DataFrame({"gene": ["A"], "chrom": "1", "start": 3_000_001, "end": 3_100_000})
    study = make_cohort(calls, phenotype=rng.normal(size=3000) + changes[:, 0])
    table = cnvstat.finemap(study, genes=genes, replicates=0)
    assert get_sets(table, "start") == [[3_000_001]]
    assert table.drop_nulls("credible_set")["end"].item() == 3_010_000


def test_time_to_event_on_x_is_fine_mapped():
    rng = np.random.default_rng(2)
    calls, is_hit = draw_deletions(rng, 3000, 200)
    time = rng.exponential(np.exp(-1.5 * is_hit[:, 7]))
    study = make_cohort(
        calls.with_columns(chrom=pl.lit("X")),
        time=time.clip(max=0.5),
        event=1 * (time < 0.5),
        sex=rng.choice(["male", "female"], 3000),
    )
    genes = GENES.with_columns(chrom=pl.lit("X"))
    table = cnvstat.finemap(study, trait="time", event="event", genes=genes, replicates=0)
    assert "G7" in get_sets(table)[0]


def test_null_trait_has_rows_only_for_listed_regions():
    study = simulate_study(np.random.default_rng(3), 1000, 100, None, 0, [])
    assert cnvstat.finemap(study, genes=GENES, replicates=0).is_empty()
    table = cnvstat.finemap(study, genes=GENES, replicates=0, regions="chr1:3000001-3050000:del")
    assert table["gene"].to_list() == ["G0", "G1", "G2"]
    assert not table["credible_set"].count()


def test_small_counts_are_masked_as_in_the_scan(cohort):
    results = cnvstat.run_test(cnvstat.finemap, cohort, genes=GENES, min_cell_count=25)
    table = results["finemap"].join(results["scan"], on=["gene", "unit", "model"])
    assert table["carriers"].equals(table["carriers_right"])
    assert table["pip"].is_null().equals(table["carriers"].is_null())
    assert table.filter(gene="G13").select("pip", "credible_set").row(0) == (None, 1)
    assert set(cnvstat.finemap(cohort, min_cell_count=5)["unit"]) == {"cluster"}


def test_figure_has_probabilities_exons_and_cytobands(cohort, tmp_path, monkeypatch):
    ref_flat = "".join(
        f"{gene}\tT\tchr1\t+\t{a}\t{b}\t{a}\t{b}\t2\t{a},{b - 500},\t{a + 500},{b},\n"
        for _, a, b, gene in GENES.rows()
    )
    bands = "chr1\t0\t3200000\tp36.33\tgneg\nchr1\t3200000\t9000000\tp36.32\tgpos25\n"
    for name, text in {"refFlat": ref_flat, "cytoBand": bands}.items():
        (tmp_path / f"hg38.{name}.txt.gz").write_bytes(gzip.compress(text.encode()))
    monkeypatch.setenv("CNVSTAT_CACHE", str(tmp_path))
    results = cnvstat.analyze(cohort, genes="hg38", replicates=0)
    assert get_sets(results["finemap"]) == [["G13"], ["G4"]]
    tracks = results["signal_loci"].filter(signal=1)
    assert tracks.filter(track="cytobands")["start"].to_list() == [1, 3_200_001]
    assert len(tracks.filter(track="exons")) == 2 * len(GENES)
    ax = cnvstat.plot_locus(tracks)
    assert {"1p36.33", "1p36.32", "G13"} <= {text.get_text() for text in ax.texts}
    assert "credible set 2" in ax.get_legend_handles_labels()[1]


def test_command_writes_the_sets_of_each_trait(tmp_path, capsys):
    run_cli("simulate", "--people", 3000, "--out", tmp_path / "sim")
    arguments = [*get_input_arguments(tmp_path / "sim"), "--replicates", 0, "--out", tmp_path]
    run_cli("finemap", *arguments, "--trait", "phenotype,measurement")
    signals, table = (read_tsv(tmp_path / f"{name}.tsv") for name in ("signals", "finemap"))
    assert set(table["trait"]) == set(signals["trait"]) != set()
    assert "credible set" in capsys.readouterr().out


def test_repeated_samples_do_not_sharpen_the_probabilities():
    rng = np.random.default_rng(4)
    calls, is_hit = draw_deletions(rng, 1500, 120)
    trait = rng.normal(size=1500) + is_hit[:, 7]
    expected = cnvstat.finemap(make_cohort(calls, phenotype=trait), genes=GENES, replicates=0)
    study = make_cohort(
        pl.concat([calls, calls.with_columns(pl.col("person") + 1500)]),
        phenotype=np.tile(trait, 2) + rng.normal(0, 0.1, 3000),
        donor=[f"d{index % 1500}" for index in range(3000)],
    )
    actual = cnvstat.finemap(study, genes=GENES, replicates=0, random_effect="donor")
    np.testing.assert_allclose(actual["pip"], expected["pip"], atol=0.08)


def test_focal_signals_of_tumours_are_fine_mapped_and_arms_are_not():
    study = cnvstat.simulate_tumours(tumours=400, effect=1.5)
    segments = study.segments.filter(pl.col("chrom").is_in(["8", "9", "19"]))
    tumours = cnvstat.read(segments, study.samples, build="hg19")
    results = cnvstat.run_test(cnvstat.finemap, tumours, replicates=0)
    focal = cnvstat.signals(results["scan"]).filter(scope="focal")
    assert (
        set(results["finemap"].drop_nulls("credible_set")["signal"])
        == set(focal["signal"])
        != set()
    )
