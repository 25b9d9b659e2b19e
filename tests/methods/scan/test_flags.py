"""Flags of likely artefacts, the filters that exclude them, and the sample-level tables."""

import numpy as np
import polars as pl
import pytest

import cnvstat
from cnvstat.genome.artefact_regions import get_artefact_regions
from cnvstat.io.annotations.duplications import read_duplications
from tests.commands import read_tsv, run_cli

CASES, CONTROLS = np.arange(600), np.arange(600, 1200)
SAMPLES = pl.DataFrame(
    {"sample": [f"S{k:04}" for k in range(1200)], "phenotype": np.repeat([1, 0], 600)}
).with_columns(plate=pl.int_range(1200) // 30)
DUPLICATIONS = pl.DataFrame({"chrom": ["chr9"], "start": [99_990_000], "end": [100_080_000]})
# The chromosome, start on hg19, carriers, score and probe count of the locus for each flag.
LOCI = {
    None: ("3", 10_000_000, CASES[::24], 50, 50),
    "plate": ("4", 10_000_000, [*CASES[:20], *CASES[100::100]], 50, 50),
    "control_excess": ("5", 10_000_000, CONTROLS[::24], 50, 50),
    "low_score": ("6", 10_000_000, CASES[1::24], 1, 50),
    "few_probes": ("8", 10_000_000, CASES[2::24], 50, 1),
    "centromere": ("1", 124_000_000, CASES[3::24], 50, 50),
    "immunoglobulin": ("14", 106_500_000, CASES[4::24], 50, 50),
    "segmental_duplication": ("9", 100_000_000, CASES[5::24], 50, 50),
}


@pytest.fixture(scope="module")
def calls():
    rng = np.random.default_rng(1)
    background = [("2", 10**6 * k, [k], *rng.integers(20, 80, 2)) for k in range(1, 80)] * 5
    rows = [
        (SAMPLES["sample"][int(index)], chrom, start, start + 100_000, 1, score, probes)
        for chrom, start, indices, score, probes in [*LOCI.values(), *background]
        for index in indices
    ]
    names = "sample", "chrom", "start", "end", "copies", "score", "probes"
    return pl.DataFrame(rows, names, orient="row")


@pytest.fixture(scope="module")
def cohort(calls):
    return cnvstat.read(calls, SAMPLES, build="hg19")


def test_each_locus_gets_only_the_expected_flag(cohort):
    signals = cnvstat.signals(cnvstat.scan(cohort, segdups=DUPLICATIONS, replicates=0))
    expected = {locus[0]: flag for flag, locus in LOCI.items()}
    assert dict(signals.select("chrom", "flags").iter_rows()) == expected


def test_named_lists_exclude_calls_that_lie_mostly_in_them(cohort, tmp_path, monkeypatch):
    monkeypatch.setenv("CNVSTAT_CACHE", str(tmp_path))
    rows = ["585\tchr9\t99990000\t100080000\tx", "585\tchr3\t10000000\t10010000\tx"]
    (tmp_path / "hg19.genomicSuperDups.txt.gz").write_text("\n".join(rows))
    remaining = cohort.filter(exclude="Segdups,centromeres,immunoglobulin").calls["chrom"]
    assert set(cohort.calls["chrom"]) - set(remaining) == {"1", "9", "14"}


def test_immune_loci_agree_with_the_gene_annotation(data):
    genes = cnvstat.read_genes(data / "annotation/glist-hg19")
    cohort = cnvstat.read(
        pl.DataFrame({"sample": "a", "chrom": "22", "start": 1, "end": 9, "copies": 1}),
        build="hg19",
    )
    regions = get_artefact_regions(cohort.chromosomes)["immunoglobulin"]
    table = genes.table.with_columns(name=genes.names.gather(genes.table["gene"]))
    inside = table.join(regions, on="chrom").filter(
        pl.col("start").is_between("start_right", "end_right")
    )
    assert {"IGLL5", "VPREB1", "TARP", "PRSS1", "KIAA0125"} <= set(inside["name"])


def test_autism_control_excess_is_flagged(data):
    cohort = cnvstat.read(data / "autism/agp.cnv")
    duplications = read_duplications(data / "exclusion/hg18_genomicSuperDups.txt.gz")
    table = cnvstat.scan(cohort, genes=data / "autism/glist-hg18", segdups=duplications)
    [flags] = cnvstat.signals(table).filter(pl.col("genes").str.contains("CES1"))["flags"]
    assert "control_excess" in flags


def test_penncnv_qc_table_excludes_samples(cohort, tmp_path):
    rows = ["File\tLRR_mean\tLRR_SD\tBAF_drift\tWF\tNumCNV", "dir/S0000.txt\t0\t0.2\t0\t0.01\t3"]
    rows += ["dir/S0001.txt\t0\t0.31\t0\t0\t3", "dir/S0002.txt\t0\t0.2\t0\t-0.06\t3"]
    (path := tmp_path / "study.qcsum").write_text("\n".join([*rows, "S0003\t0\t0.2\t0.02\t0\t3"]))
    kept = set(cohort.qc(sample_qc=path).samples["sample"])
    assert set(SAMPLES["sample"]) - kept == {"S0001", "S0002", "S0003"}
    assert "S0001" in cohort.qc(sample_qc=path, max_lrr_sd=0.35).samples["sample"]


def test_analyze_repeats_flags_and_lists_samples_on_request(calls, tmp_path):
    calls.write_csv(tmp_path / "calls.csv")
    phenotype = pl.when(pl.col("sample") != "S0024").then("phenotype")
    SAMPLES.with_columns(phenotype).write_csv(tmp_path / "sheet.csv")
    arguments = "analyze", tmp_path / "calls.csv", "--samples", tmp_path / "sheet.csv"
    arguments += "--build", "hg19", "--max-freq", 0.5, "--out", tmp_path
    run_cli(*arguments, "--write-carriers")
    page = (tmp_path / "report.html").read_text()
    assert "may be an artefact" in page
    assert "S00" not in page
    carriers = read_tsv(tmp_path / "signal_carriers.tsv").filter(chrom=3)["sample"]
    assert set(carriers) == set(SAMPLES["sample"][CASES[::24]]) - {"S0024"}
    excluded = read_tsv(tmp_path / "excluded.tsv").filter("is_excluded")
    assert excluded.select("sample", "reason").rows() == [
        ("S0024", "without a value for phenotype")
    ]
    burden = read_tsv(tmp_path / "sample_burden.tsv")
    assert burden["calls"].sum() == len(calls.unique().filter(pl.col("sample") != "S0024"))
    run_cli(*arguments)
    assert not list(tmp_path.glob("*carriers*"))
