"""Related and repeated samples through the public functions, and against GEMMA and GMMAT."""

import gzip

import numpy as np
import polars as pl
import pytest

import cnvstat
from cnvstat.errors import InputError
from tests.commands import get_input_arguments, read_tsv, run_cli
from validation.relatives import RelatedStudy
from validation.relatives_peers import build_gemma_command, compare_with_gemma, write_dense_study
from validation.script import MissingRequirementError

SCAN = {"models": "any", "replicates": 0}


@pytest.fixture(scope="module")
def families():
    study = RelatedStudy("families", 600, 300)
    return study, study.samples.with_columns(y=study.draw_trait(None))


def run_scan(study, samples, calls=None, **options):
    cohort = cnvstat.read(study.build_calls() if calls is None else calls, samples)
    return cnvstat.scan(cohort, trait="y", **SCAN, **options)


def test_pedigree_is_modelled_by_default(families):
    model, ignore, exclude = (
        run_scan(*families, **options)
        for options in ({}, {"relatives": "ignore"}, {"relatives": "exclude"})
    )
    assert model["n"][0] == 600 > exclude["n"][0]
    assert model["statistic"].std() == pytest.approx(1, abs=0.1)
    assert ignore["statistic"].std() > 1.1


def test_shared_family_ids_are_modelled_unless_one_is_large(families):
    study, samples = families
    samples = samples.drop("father", "mother")
    labels = study.pedigree.relatedness.families
    expected = run_scan(study, samples.with_columns(litter=labels), random_effect="litter")
    assert run_scan(study, samples.with_columns(family=labels + 1))["p"].equals(expected["p"])
    independent = run_scan(study, samples)
    assert not independent["p"].equals(expected["p"])
    assert run_scan(study, samples.with_columns(family=labels // 30))["p"].equals(independent["p"])


@pytest.mark.parametrize("case_fraction", [None, 0.3])
def test_copies_of_patients_change_no_result(families, case_fraction):
    study, samples = families
    samples = samples.select("sample", y=study.draw_trait(case_fraction))
    calls = study.build_calls()
    expected = run_scan(study, samples)

    def add_copies(table):
        copies = table.filter(pl.col("sample") < "S0000300")
        return pl.concat([table, copies.with_columns(pl.col("sample") + "b")])

    with_patients = add_copies(samples.with_columns(pl.col("sample").alias("Patient ID")))
    actual = run_scan(study, with_patients, add_copies(calls))
    np.testing.assert_allclose(actual["p"], expected["p"], rtol=1e-6)


def test_duplicates_are_found_from_rare_calls(caplog):
    study = RelatedStudy("biobank", 400, 4400)
    samples = study.samples.select("sample", y=study.draw_trait(None))
    rare = np.flatnonzero(np.diff(study.carriers.indptr) <= 4)
    study.carriers, study.loci, study.types = (
        study.carriers[:, rare],
        study.loci[rare],
        study.types[rare],
    )
    calls = study.build_calls()
    name = calls["sample"].value_counts().sort("count", "sample")["sample"][-1]
    tables = (
        pl.concat([t, t.filter(sample=name).with_columns(sample=pl.lit("copy"))])
        for t in (samples, calls)
    )
    assert "duplicates" not in (run_scan(study, samples), caplog.text)[1]
    run_scan(study, *tables)
    assert "Treated as duplicates: 1 sample " in caplog.text
    assert "compare 400 groups" in caplog.text


def test_y_is_tested_in_the_related_males(families):
    study, samples = families
    samples = samples.with_columns(sex=1 + pl.int_range(pl.len()) % 2)
    males = samples.filter(sex=1)["sample"].implode()
    calls = study.build_calls().with_columns(pl.col("chrom").replace("22", "Y"))
    calls = calls.filter((pl.col("chrom") != "Y") | pl.col("sample").is_in(males))
    table = run_scan(study, samples, calls).filter(chrom="Y")
    assert set(table["n"]) == {300}
    assert set(table["beta_method"]) == {"gls"}


def test_cyclic_pedigree_is_an_error(families):
    study, samples = families
    with pytest.raises(InputError, match="own ancestor"):
        run_scan(study, samples.with_columns(father=pl.col("sample").reverse()))


def test_unexplained_structure_is_reported(caplog):
    study = RelatedStudy("patients", 1500, 2200)
    study.loci = study.loci.with_columns(pl.col("start", "end") + 20 * pl.col("start"))
    samples = study.samples.with_columns(y=study.draw_trait(None))
    run_scan(study, samples)
    assert "inflation" not in caplog.text
    run_scan(study, samples, relatives="ignore")
    assert "genomic inflation factor is" in caplog.text


@pytest.mark.slow
def test_report_describes_a_simulated_related_cohort(tmp_path):
    run_cli("simulate", "--people", 600, "--pedigree", "families", "--out", tmp_path)
    output = tmp_path / "out"
    run_cli("analyze", *get_input_arguments(tmp_path), "--trait", "measurement", "--out", output)
    assert read_tsv(output / "study.tsv")["variance_component"][0] > 0.2
    assert "modelled by a random effect" in (output / "report.html").read_text()


def test_slopes_agree_with_gemma(tmp_path):
    write_dense_study(tmp_path, 300, 60, 1)
    try:
        differences = compare_with_gemma(tmp_path, build_gemma_command(tmp_path))
    except MissingRequirementError as error:
        pytest.skip(str(error))
    assert differences["variance ratio"] < 1e-3
    assert differences["z"] < 0.05


def test_scores_agree_with_gmmat(data):
    directory = data / "mixed/saige"
    expected = read_tsv(directory / "gmmat_1.5.0_scores.tsv")
    with gzip.open(directory / "genotype_100markers.vcf.gz", "rt") as file:
        header, *records = (line.split() for line in file if not line.startswith("##"))
    rows = [
        (sample, 10_000 * (index + 1), 2 + genotype[:3].count("1"))
        for index, marker in enumerate(expected["marker"])
        for record in records
        if record[2] == marker
        for sample, genotype in zip(header[9:], record[9:], strict=True)
    ]
    calls = pl.DataFrame(rows, ["sample", "start", "copies"], orient="row")
    calls = calls.filter(pl.col("copies") > 2).with_columns(
        chrom=pl.lit("1"), end=pl.col("start") + 999
    )
    cohort = cnvstat.read(calls, directory / "pheno_1000samples.txt")
    model = {
        "trait": "y_binary",
        "covariates": ["x1", "x2"],
        "kinship": directory / "sparseGRM.mtx",
    }
    table = cnvstat.scan(cohort, models="dosage", replicates=0, **model)
    np.testing.assert_allclose(table["information"], expected["variance"], rtol=1e-3)
    z = expected["score"] / expected["variance"].sqrt()
    np.testing.assert_allclose(table["statistic"], z, atol=1e-3)
