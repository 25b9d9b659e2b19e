import polars as pl
import pytest

import cnvstat
from cnvstat.data import loci
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec, build_loci
from cnvstat.genome.genes import Genes
from tests.methods.studies import make_cohort, make_genes

COHORT = make_cohort(
    [(0, "1", 1, 1000, -1), (0, "1", 1501, 2000, -2), (1, "1", 901, 1600, 1), (2, "2", 1, 10, 3)],
    phenotype=[0, 1, 1, 0],
)


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("region", [("1", 1, 2000, 2), ("2", 1, 10, 1)]),
        ("chromosome", [("1", 1, 2000, 2), ("2", 1, 10, 1)]),
        ("genome", [(None, None, None, 3)]),
        (
            "cluster",
            [("1", 1, 1000, 1), ("1", 901, 1600, 1), ("1", 1501, 2000, 1), ("2", 1, 10, 1)],
        ),
        (
            "window",
            [("1", 1, 1500, 2), ("1", 751, 2250, 2), ("1", 1501, 3000, 2), ("2", 1, 1500, 1)],
        ),
        (
            "breakpoint",
            [
                *[("1", 1, 900, 1), ("1", 901, 1000, 2), ("1", 1001, 1500, 1)],
                *[("1", 1501, 1600, 2), ("1", 1601, 2000, 1), ("2", 1, 10, 1)],
            ],
        ),
    ],
)
def test_each_kind_of_locus_and_its_carriers(by, expected):
    genotypes = LocusGenotypes(COHORT, LocusSpec(by, window_kb=1.5))
    carrier_counts = genotypes.get_matrix("any").sum(axis=0)
    assert genotypes.loci.table.with_columns(n=carrier_counts).rows() == expected


def test_matrices_combine_the_calls_of_a_sample():
    regions = LocusGenotypes(COHORT, LocusSpec("region"))
    assert regions.get_matrix("del").toarray().T.tolist() == [[1, 0, 0, 0], [0, 0, 0, 0]]
    assert regions.get_matrix("mirror").toarray().T.tolist() == [[-2, 1, 0, 0], [0, 0, 3, 0]]
    assert regions.get_matrix("length").toarray()[:, 0] == pytest.approx([1.5, 0.7, 0, 0])


def test_gene_with_two_intervals_is_reported_at_the_one_hit():
    genes = make_genes({"A": [("1", 8000, 9000), ("chr2", 5, 20)]})
    built = build_loci(COHORT, LocusSpec("gene", genes))
    assert built.table.rows() == [("2", 5, 20, "A")]


def test_exons_are_units_of_ccret():
    columns = ["gene", "chrom", "start", "end"]
    gene = pl.DataFrame([("A", "1", 1, 2000)], columns, orient="row")
    exons = pl.DataFrame([("A", "1", 1, 50), ("A", "1", 1200, 1250)], columns, orient="row")
    options = {"feature": "genes", "genes": Genes.from_frames(gene, exons), "background": False}
    kinds = "loss_only", "gain_only", "mixed"
    assert cnvstat.ccret(COHORT, **options).select(kinds).row(0) == (0, 0, 1)
    assert cnvstat.ccret(COHORT, by="exon", **options).select(kinds).row(0) == (1, 1, 0)


def test_too_many_overlaps_are_rejected(monkeypatch):
    monkeypatch.setattr(loci, "MAX_PAIRS", 7)
    with pytest.raises(cnvstat.InputError, match="overlap 8 times"):
        build_loci(COHORT, LocusSpec("breakpoint"))
