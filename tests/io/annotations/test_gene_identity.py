"""Genes that share a symbol, and gene types."""

from pathlib import Path

import pytest

import cnvstat
from tests.inputs import make_frame

CASES = Path(__file__).parents[1] / "cases"
GTF = CASES / "shared-gene-symbol/genes.gtf"


@pytest.fixture(scope="module")
def cohort():
    return cnvstat.read(GTF.with_name("calls.tsv"), GTF.with_name("sheet.tsv"))


def test_each_gene_id_is_a_locus(cohort):
    table = cnvstat.scan(cohort, genes=GTF, models="del", replicates=0).filter(gene="Y_RNA")
    assert sorted(table["chrom"]) == ["1", "2", "3"]
    row = table.filter(chrom="1").row(0, named=True)
    assert row["carriers"] == 4
    assert 0.03 < row["p"] < 0.12


def test_pseudoautosomal_copies_are_one_gene():
    assert cnvstat.read_genes(GTF).names.to_list() == [
        "CODING1",
        "FAKEP1",
        "PARGENE",
        *["Y_RNA"] * 3,
    ]


def test_rna_genes_are_read_and_types_are_selected():
    path = CASES / "ensembl-rna-genes/genes.gff3"
    assert cnvstat.read_genes(path).names.to_list() == ["CODING1", "MIRX"]
    genes = cnvstat.read_genes(path, gene_types="mirna")
    assert (genes.names.to_list(), genes.exons.rows()) == (["MIRX"], [(0, "1", 9000, 9100)])
    with pytest.raises(cnvstat.InputError, match="The types are: miRNA, protein_coding"):
        cnvstat.read_genes(path, gene_types="lncRNA")


@pytest.mark.parametrize(("gene_types", "hit_count"), [(None, 4), ("all", 4 + 4 + 12)])
def test_counts_use_protein_coding_genes_by_default(cohort, gene_types, hit_count):
    table = cnvstat.burden(cohort, genes=GTF, gene_types=gene_types)
    row = table.filter(model="all", measure="genes").row(0, named=True)
    assert 20 * (row["case_mean"] + row["control_mean"]) == pytest.approx(hit_count)


def test_table_with_ids_and_types():
    rows = "G1 U6 snRNA 1 1 9", "G2 U6 snRNA 2 1 9", "G3 A protein_coding 2 1 9"
    genes = cnvstat.read_genes(make_frame("gene_id symbol biotype chrom start end", *rows))
    assert genes.names.to_list() == ["A", "U6", "U6"]
    assert genes.select_default_types().names.to_list() == ["A"]


def test_set_names_keep_greek_letters():
    assert cnvstat.read_sets(CASES / "utf8-as-cp1252/sets.gmt").names == [
        "TGF-β signaling",
        "NF-κB",
    ]
