import numpy as np
import polars as pl
import pytest

import cnvstat
from cnvstat.io.writers.scan_exports import build_gwas_catalog_table, format_scan_bed
from tests.methods.studies import make_cohort, make_genes

GENES = {
    "A": [("1", 100, 200)],
    "B": [("1", 300, 400)],
    "C": [("X", 100, 200)],
    "D": [("2", 1, 90)],
}


@pytest.fixture(scope="module")
def cohort():
    """Cases lose A and B together, and gain C. D is independent of the trait."""
    calls = [(sample_index, "1", 150, 350, -1) for sample_index in [*range(25), 150]]
    calls += [(sample_index, "X", 50, 120, 1) for sample_index in range(30, 46)]
    calls += [(sample_index, "2", 10, 50, -1) for sample_index in range(0, 200, 9)]
    return make_cohort(calls, phenotype=[1] * 100 + [0] * 100)


@pytest.fixture(scope="module")
def table(cohort):
    return cnvstat.scan(cohort, genes=make_genes(GENES))


def test_hits_with_the_same_calls_are_one_signal(table):
    actual = cnvstat.signals(table).select("signal", "chrom", "start", "end", "genes", "model")
    assert actual.rows() == [(1, "1", 100, 400, "A,B", "del"), (2, "X", 100, 200, "C", "dup")]


def test_loci_with_the_same_carriers_count_once(cohort, table):
    fewer = cnvstat.scan(cohort, genes=make_genes({k: GENES[k] for k in "ACD"}), models=["any"])
    columns = "gene", "p", "q", "p_fwer"
    assert (
        table.filter(pl.col("gene") != "B", model="any")
        .select(columns)
        .equals(fewer.select(columns))
    )


def test_mirror_reverses_a_deletion(table):
    deletion, mirror = (
        table.filter(gene="A", model=m).row(0, named=True) for m in ("del", "mirror")
    )
    assert (mirror["beta"], mirror["p"]) == (-deletion["beta"], deletion["p"])
    assert mirror["ci_low"] == pytest.approx(1 / deletion["ci_high"])


def test_other_loci_are_labelled_with_their_genes(cohort):
    table = cnvstat.scan(cohort, by="region", genes=make_genes(GENES), models=["any"], replicates=0)
    assert table["gene"].to_list() == ["A,B", "D", "C"]
    assert table["p_fwer"].to_numpy() == pytest.approx(np.minimum(3 * table["p"].to_numpy(), 1))


def test_bed_is_zero_based_with_one_row_per_locus(table):
    track, *rows = (line.split("\t") for line in format_scan_bed(table).splitlines())
    assert track[0].startswith("track ")
    assert [row[:3] for row in rows] == [
        ["chr1", "99", "200"],
        ["chr1", "299", "400"],
        ["chr2", "0", "90"],
        ["chrX", "99", "200"],
    ]
    assert rows[0][3].startswith("del:p=")


def test_catalog_table_numbers_the_x_chromosome(table):
    rows = build_gwas_catalog_table(table).filter(chromosome="23")
    assert rows["statistical_model_type"].to_list() == ["dominant", "dominant", "additive"]
    assert rows["p_value"].to_list() == table.filter(gene="C")["p"].drop_nulls().to_list()


def test_shuffled_autism_trait_has_no_signal(data):
    cohort = cnvstat.read(data / "autism/agp.cnv")
    order = np.random.default_rng(1).permutation(len(cohort.samples))
    shuffled = cohort.with_columns([cohort.samples["phenotype"][order]])
    table = cnvstat.scan(shuffled, covariates=["sex"], genes=data / "autism/glist-hg18")
    assert table["p_fwer"].min() > 0.05
