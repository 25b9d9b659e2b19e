import polars as pl
import pytest

from cnvstat.errors import InputError
from cnvstat.genome.chromosomes import Chromosomes


def make_table(*names, start=5_000_000):
    return pl.DataFrame({"chrom": names}).with_columns(start=start, end=start + 9)


@pytest.mark.parametrize(
    ("input_names", "names"),
    [
        (["chrX", "23", "x", "10", "Chr2", "24", "chrM"], ("2", "10", "X", "Y", "MT")),
        (["NC_000023.10", "NC_000007.13", "7"], ("7", "X")),
        (["chr29", "chr23", "chrX"], ("23", "29", "X")),
        (["25", "23"], ("23", "25")),
        (["26", "23"], ("23", "26")),
        (["scaffold_10", "chr05", "scaffold_9"], ("chr05", "scaffold_9", "scaffold_10")),
    ],
)
def test_names_and_order(input_names, names):
    assert Chromosomes.from_frame(make_table(*input_names)).names == names


def test_plink_codes_where_their_positions_are_possible():
    assert Chromosomes.from_frame(make_table("25", "26", start=100)).names == ("X", "MT")
    assert Chromosomes.from_frame(make_table("23"), human=False).names == ("23",)


def test_global_intervals_round_trip_and_unknown_chromosomes_get_new_indices():
    chromosomes = Chromosomes.from_frame(make_table("2", "X"))
    assert (
        chromosomes.to_frame(chromosomes.to_global_intervals(make_table("23", "chr2"))).rows()
        == make_table("X", "2").rows()
    )
    assert chromosomes.to_global_intervals(
        make_table("5", "X", "7", "chr5")
    ).chromosome.tolist() == [
        2,
        1,
        3,
        2,
    ]


def test_disjoint_chromosomes_error_lists_both_inputs():
    with pytest.raises(InputError, match=r"calls \(1\) and the genes \(LG1\)"):
        Chromosomes.from_frame(make_table("1")).require_shared(make_table("LG1"), "the genes")
