"""Loss of function against whole-gene duplication."""

import polars as pl
import pytest

import cnvstat
from cnvstat.genome.genes import Genes
from tests.inputs import make_cohort

COLUMNS = ["gene", "chrom", "start", "end"]
TRANSCRIPTS = pl.DataFrame([("A", "1", 1000, 2000)], COLUMNS, orient="row")
EXONS = pl.DataFrame([("A", "1", 1000, 1100), ("A", "1", 1900, 2000)], COLUMNS, orient="row")
CALLS = {
    "exon_deletion": "1050 1500 1",
    "whole_deletion": "900 2100 1",
    "partial_duplication": "1500 1950 3",
    "intron_deletion": "1200 1300 1",
    "intron_duplication": "1200 1300 3",
    "whole_duplication": "1000 2000 3",
}


def make_study():
    """Return ten carriers of each of `CALLS`, whose trait is higher with a whole duplication."""
    names = [f"{kind}{index}" for kind in [*CALLS, "none"] for index in range(10)]
    trait = [5 * ("whole_dup" in name) + int(name[-1]) / 10 for name in names]
    calls = [f"{name} 1 {CALLS[name[:-1]]}" for name in names[:-10]]
    return make_cohort(*calls, sheet=pl.DataFrame({"sample": names, "phenotype": trait}))


@pytest.mark.parametrize(("exons", "lof_count"), [(EXONS, 30), (None, 50)])
def test_calls_are_classified(exons, lof_count):
    genes = Genes.from_frames(TRANSCRIPTS, exons)
    table = cnvstat.scan(make_study(), genes=genes, models="lof,whole_dup,dup", replicates=0)
    assert table["carriers"].to_list() == [lof_count, 10, 30]
    assert table["beta"][1] == pytest.approx(5)
    assert table["signal"][1] == 1


@pytest.mark.parametrize(
    "options", [{}, {"genes": TRANSCRIPTS, "by": "cluster"}, {"genes": TRANSCRIPTS, "border_kb": 1}]
)
def test_models_require_unpadded_genes(options):
    with pytest.raises(cnvstat.InputError, match="lof and whole_dup"):
        cnvstat.scan(make_study(), models="lof", **options)
