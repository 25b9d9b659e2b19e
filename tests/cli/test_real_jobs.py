"""Public files go through `analyze` from start to end, as they are."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import cnvstat
from cnvstat.cli.app import main
from tests.commands import read_tsv

pytestmark = pytest.mark.slow


def run_analyze(output_directory, *arguments):
    assert (
        main(
            ["analyze", *map(str, arguments), "--replicates", "100", "--out", str(output_directory)]
        )
        == 0
    )
    tables = {path.stem: read_tsv(path) for path in output_directory.glob("*.tsv")}
    return tables, "\n".join(json.loads((output_directory / "run.json").read_text())["notes"])


def test_tumour_segments_against_a_workbook(data, tmp_path):
    tables, notes = run_analyze(
        tmp_path,
        data / "ovarian/OV.snp6.hg19.seg.gz",
        *("--samples", data / "ovarian/TCGA-OV-Clinical-Table_S1.2.xlsx"),
        *("--id-pattern", "^(.{12})-01"),
        *("--trait", "PlatinumStatus", "--case", "Resistant", "--control", "Sensitive"),
    )
    # 89 resistant and 194 sensitive patients have a primary tumour.
    assayed = tables["qc"].filter(~pl.col("name").str.contains("not in the call files"))
    assert (assayed["cases"].sum(), assayed["controls"].sum()) == (89, 194)
    assert "every test uses all of them" in notes

    # An independent logistic regression on each tumour's number of calls.
    cohort = cnvstat.read(
        data / "ovarian/OV.snp6.hg19.seg.gz",
        data / "ovarian/TCGA-OV-Clinical-Table_S1.2.xlsx",
        id_pattern="^(.{12})-01",
    ).qc(drop_duplicates=True)
    status = cohort.samples["PlatinumStatus"].fill_null("").to_numpy()
    is_tested = np.isin(status, ["Resistant", "Sensitive"])
    y, call_counts = 1.0 * (status == "Resistant")[is_tested], cohort.call_counts[is_tested]
    fit = sm.Logit(y, sm.add_constant(call_counts)).fit(disp=False)
    row = tables["burden"].filter(model="all", measure="calls").row(0, named=True)
    assert row["n"] == y.size
    expected = fit.params[1], fit.bse[1], fit.pvalues[1]
    assert (row["beta"], row["se"], row["p_asymptotic"]) == pytest.approx(expected, rel=1e-4)
    assert row["p"] == pytest.approx(fit.llr_pvalue, rel=0.1)


def test_a_joint_vcf_against_a_sheet(data, tmp_path):
    tables, notes = run_analyze(
        tmp_path,
        *data.glob("formats/gatk_sv/*"),
        *("--samples", data / "formats/vcf_1000g/integrated_call_samples.panel"),
        *("--trait", "super_pop", "--case", "AFR", "--control", "AMR,EAS,EUR,SAS"),
    )
    qc = tables["qc"]
    assert qc.filter(section="kept")["people"].item() == 156
    assert qc["calls"].sum() == 5816 + 6989
    assert "have no genotype" in notes
    # African genomes carry more rare variants.
    deletions = tables["burden"].filter(model="del", measure="calls").row(0, named=True)
    assert deletions["beta"] > 0
    assert deletions["p"] < 1e-6


def test_quality_control_keeps_the_autism_signal(data, tmp_path):
    directory = data / "autism"
    tables, notes = run_analyze(
        tmp_path,
        directory / "agp.cnv",
        *(
            "--genes",
            directory / "glist-hg18",
            "--sets",
            directory / "fmrp.txt",
            "--join-gap-kb",
            10,
        ),
        *("--set-null", "paper"),
    )
    assert "with extremely many calls" in notes
    assert tables["enrich"]["p"].item() < 1e-4
