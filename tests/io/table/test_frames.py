"""pandas and polars data frames are read identically to their source files."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import cnvstat
from cnvstat.io.annotations.gene_sets import read_sets
from cnvstat.io.annotations.regions import read_regions
from cnvstat.io.intensities.measurements import read_measurements
from cnvstat.io.samples.pedigrees import read_pedigree
from cnvstat.io.samples.sheets import read_sheets
from tests.inputs import make_cohort

PEDIGREE = (
    "id,father,mother,asd,site,age\n11,,,1,a ,30.5\n12,,,,b,\n13,11,12,2,,7\n14,11,12,1,a,9\n"
)
GENES = "gene,chrom,start,end\nA,1,100,200\nB,X,300,400\n"
LOADERS = {
    "polars": pl.read_csv,
    "pandas": pd.read_csv,
    "index": lambda path: pd.read_csv(path, index_col=0),
    "repeated index": lambda path: (t := pd.read_csv(path)).set_index(t.columns[0], drop=False),
    "filtered": lambda path: (t := pd.read_csv(path)).set_axis(list(np.arange(len(t)) ** 2)),
    "nullable": lambda path: pd.read_csv(path).convert_dtypes(),
    "categories": lambda path: pd.read_csv(path).astype("category"),
    "objects": lambda path: pd.read_csv(path, dtype=object),
}


@pytest.fixture(params=LOADERS)
def file_and_frame(request, write):
    """Return a function that writes text to a file and loads that file as a data frame."""

    def write_and_load(text):
        path = write(f"{len(text)}.csv", text)
        return path, LOADERS[request.param](path)

    return write_and_load


def test_sheets(file_and_frame):
    path, frame = file_and_frame(PEDIGREE)
    assert_frame_equal(read_sheets([frame]).samples, read_sheets([path]).samples)


def test_genes_regions_and_sets(file_and_frame):
    path, frame = file_and_frame(GENES)
    assert_frame_equal(read_regions(frame), read_regions(path))
    genes = cnvstat.read_genes(frame, border_kb=0.01)
    assert genes.names.to_list() == ["A", "B"]
    assert_frame_equal(genes.table, cnvstat.read_genes(path, border_kb=0.01).table)
    cohort = make_cohort("ann 1 150 160 1", "bo 1 500 600 1")
    assert cohort.filter(regions=frame).calls["start"].to_list() == [150]
    sets = read_sets(file_and_frame("set,gene\ns,A\nt,B\ns,B\n")[1])
    assert (sets.names, sets.members.rows()) == (["s", "t"], [(0, "A"), (1, "B"), (0, "B")])


def test_measurements_and_pedigrees(file_and_frame):
    pedigree = read_pedigree(file_and_frame(PEDIGREE)[1])[1]
    assert pedigree.individuals["IID"].to_list() == ["11", "12", "13", "14"]
    path, frame = file_and_frame("IID,marker,cn\n11,m,2.1\n11,m,\n13,m,0.9\n14,m,2\n")
    assert_frame_equal(read_measurements(frame, pedigree), read_measurements(path, pedigree))


def test_probe_matrices(file_and_frame):
    study = cnvstat.simulate_probes(cases=10, controls=10, probes=100, regions=1)
    ratios = study.ratios.with_columns(pl.when(pl.col("position").rank() > 1).then(pl.last()))
    sources = zip(
        file_and_frame(ratios.write_csv()), file_and_frame(study.samples.write_csv()), strict=True
    )
    assert_frame_equal(*(cnvstat.dptest(*pair, replicates=19)["dptest_track"] for pair in sources))


def test_unnamed_text_index_provides_ids():
    frame = pd.DataFrame({"asd": [True, False], 7: [1.5, None]}, index=["ann", "bo"])
    assert read_sheets([frame]).samples.rows() == [("ann", "True", "1.5"), ("bo", "False", None)]


def test_a_pedigree_saved_by_pandas_keeps_its_parents(write):
    path = write("a.csv", PEDIGREE)
    saved = write("b.csv", pd.read_csv(path).to_csv(index=False))
    assert "11.0,12.0" in saved.read_text()
    assert read_sheets([saved]).samples["father"].to_list() == [None, None, "11", "11"]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["id", "id"]), "Two columns"),
        (pd.DataFrame({"id": [], "asd": []}), "lists no samples"),
        (pd.DataFrame({"id": ["ann", None], "asd": [1, 2]}), "row 2: id is missing"),
    ],
)
def test_invalid_frames_raise(frame, message):
    with pytest.raises(cnvstat.InputError, match=message):
        read_sheets([frame])
