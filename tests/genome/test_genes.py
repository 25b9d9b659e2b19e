import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.gene_sets import GeneSets
from cnvstat.genome.genes import Genes

ROWS = st.lists(
    st.tuples(
        st.sampled_from("ABC"), st.sampled_from("12"), st.integers(1, 60), st.integers(0, 15)
    ),
    min_size=1,
    max_size=8,
)


def make_table(rows):
    rows = [(gene, chrom, start, start + length) for gene, chrom, start, length in rows]
    return pl.DataFrame(rows, ["gene", "chrom", "start", "end"], orient="row")


@pytest.mark.parametrize("rule", ["overlap", "disrupt", "exon"])
@given(ROWS, ROWS, st.integers(0, 5))
def test_hits_match_a_literal_search(rule, transcripts, calls, border):
    transcripts, calls = make_table(transcripts), make_table(calls)
    exons = transcripts.with_columns(end=(pl.col("start") + pl.col("end")) // 2)
    genes = Genes.from_frames(transcripts, exons, border_kb=border / 1000, gene_hit=rule)
    expected = {
        (row, gene)
        for row, (_, chrom, start, end) in enumerate(calls.rows())
        for gene, gene_chrom, first, last in (exons if rule == "exon" else transcripts).rows()
        for base in ((start, end) if rule == "disrupt" else range(start, end + 1))
        if chrom == gene_chrom and first - border <= base <= last + border
    }
    chromosomes = Chromosomes.from_frame(calls)
    rows, hit = genes.find_hits(chromosomes, chromosomes.to_global_intervals(calls))
    assert list(zip(rows, genes.names.gather(hit), strict=True)) == sorted(expected)


def test_membership_and_missing_genes(caplog):
    genes = Genes.from_frames(make_table([(name, "1", 1, 9) for name in ("Ab", "AB", "C1orf2")]))
    sets = GeneSets.from_mapping({"z": ["AB", "AB", "C1ORF2", "ab"], "empty": [], "a": ["Ab", "Q"]})
    assert sets.build_membership_matrix(genes).toarray().tolist() == [
        [1, 0, 1],
        [0, 0, 0],
        [0, 1, 0],
    ]
    assert sets.find_missing_genes(genes).rows() == [("z", "ab"), ("a", "Q")]
    assert "2 genes of the sets" in caplog.text
