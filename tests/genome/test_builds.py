import polars as pl
import pytest

from cnvstat.errors import InputError
from cnvstat.genome.builds import LENGTHS, resolve_build
from cnvstat.genome.chromosomes import Chromosomes


def make_table(*intervals):
    return pl.DataFrame(list(intervals), ["chrom", "start", "end"], orient="row")


def make_terminal_intervals(build):
    return [(f"chr{name}", end - 5432, end - 321) for name, end in LENGTHS[build].items()]


@pytest.mark.parametrize("build", LENGTHS)
def test_one_invalid_call_does_not_change_the_build(build):
    table = make_table(*make_terminal_intervals(build), ("19", 63_700_123, 63_800_123))
    assert Chromosomes.from_frame(table).builds == (build,)


def test_one_call_orders_the_builds_and_two_exclude_them():
    first, second = ("19", 63_000_123, 63_100_123), ("19", 63_200_123, 63_300_123)
    assert Chromosomes.from_frame(make_table(first, first)).builds[-2:] == ("hg38", "hg18")
    assert Chromosomes.from_frame(make_table(first, second)).builds == ("hg18",)


def test_bin_boundaries_beyond_the_end_are_not_evidence():
    table = make_table(("19", 59_000_001, 59_500_000), ("1", 249_000_001, 250_000_000))
    assert Chromosomes.from_frame(table).builds[-1] == "hg19"


def test_other_genome_has_no_build():
    table = make_table(*((name, 95_000_123, 95_100_123) for name in ("18", "19", "20")))
    assert Chromosomes.from_frame(table).builds == ()


def test_contig_lengths_take_precedence_over_positions():
    table, lengths = make_table(*make_terminal_intervals("hg18")), {"chr9": 150_617_247}
    assert Chromosomes.from_frame(table, lengths=lengths).builds == ("chm13",)
    with pytest.raises(InputError, match="lengths of chm13"):
        Chromosomes.from_frame(table, lengths=lengths, build="GRCh38")


def test_stated_build_overrides_positions_with_a_note(caplog):
    table = make_table(*make_terminal_intervals("hg18"))
    assert Chromosomes.from_frame(table, build="GRCh37.p13").builds == ("hg19",)
    assert "fit hg18 better" in caplog.text


def test_build_names():
    names = "T2T-CHM13v2.0", "NCBI36", "b37", "GRCh38"
    assert list(map(resolve_build, names)) == ["chm13", "hg18", "hg19", "hg38"]
    with pytest.raises(InputError, match="mm10"):
        resolve_build("mm10")


def test_regions_are_checked_against_the_build():
    chromosomes = Chromosomes.from_frame(make_table(("X", 1, 9)), build="hg19")
    chromosomes.require_shared(make_table(("X", 1, 2**32), ("19", 1, 60_000_000)), "the regions")
    with pytest.raises(InputError, match="calls fit hg19, and the regions hg38"):
        chromosomes.require_shared(make_table(("X", 155_900_000, 155_950_000)), "the regions")
