"""Values from dense, literal computation on public data: 6 digits in Q and 4 in p."""

import pytest

import cnvstat


@pytest.fixture(scope="module")
def simulated(data):
    return cnvstat.read(data / "ccret/mycnv1.cnv"), cnvstat.read_genes(data / "ccret/mygeneset.bed")


@pytest.fixture(scope="module")
def autism(data):
    genes = cnvstat.read_genes(data / "autism/glist-hg18")
    return cnvstat.read(data / "autism/agp.cnv"), {"covariates": ["sex"], "genes": genes}


def assert_matches(table, q, p):
    assert table["statistic"].item() == pytest.approx(q, rel=5e-7)
    assert table["p_asymptotic"].item() == pytest.approx(p, rel=5e-5)


def test_ccret_on_its_authors_example(simulated):
    cohort, genes = simulated
    # Fifteen of the simulated samples have the same calls as another.
    plain = cnvstat.ccret(cohort, covariates="none", relatives="ignore", background=False)
    assert plain["loci"].item() == 1320
    assert_matches(plain, 3676.25, 5.804594e-06)
    options = {"covariates": "none", "relatives": "ignore", "genes": genes}
    assert_matches(cnvstat.ccret(cohort, **options), 3681.968908, 2.141993e-06)
    assert_matches(cnvstat.ccret(cohort, feature="genes", **options), 128.983367, 0.27697041)


def test_ccret_on_autism(autism, data):
    cohort, options = autism
    assert_matches(cnvstat.ccret(cohort, **options), 4878.862186, 0.01183702)
    fmrp = cnvstat.ccret(
        cohort, feature="genes", sets=data / "autism/fmrp.txt", set_null="paper", **options
    )
    assert fmrp.select("genes", "loci").row(0) == (791, 218)
    assert_matches(fmrp, 355.199293, 0.02624820)


def test_ckat_on_autism(autism):
    table = cnvstat.ckat(autism[0], covariates=["sex"], rho=1)
    assert_matches(table.filter(chrom="16"), 181.716934, 0.11841147)


def test_concur(simulated, data):
    assert_matches(
        cnvstat.concur(simulated[0], covariates="none", relatives="ignore"),
        187989717.25,
        5.796570e-05,
    )
    sheets = [data / "concur/pheno.tsv", data / "concur/cov.tsv"]
    cohort = cnvstat.read(data / "concur/cnv.tsv", samples=sheets)
    assert_matches(
        cnvstat.concur(cohort, trait="PHEB", covariates=["SEX"]), 8055702.4437, 0.00767022
    )


@pytest.mark.parametrize(
    ("type", "expected"),
    [
        ("all", (0.42400348, 0.08432331, 4.948298e-07)),
        ("del", (0.70340730, 0.16351596, 1.694427e-05)),
    ],
)
def test_enrichment_on_autism(autism, data, type, expected):
    cohort, options = autism
    table = cnvstat.enrich(
        cohort.filter(type=type), sets=data / "autism/fmrp.txt", set_null="paper", **options
    )
    assert table.select("beta", "se", "p_asymptotic").row(0) == pytest.approx(expected, rel=1e-5)
