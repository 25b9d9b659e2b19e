"""The simulated cohorts that benchmarks run on."""

from pathlib import Path

import numpy as np
import polars as pl

import cnvstat

SET_COUNT, SMOKE_SAMPLE_COUNT = 2000, 200


def write_cohort(prefix, sample_count):
    """Write PLINK files, covariates, a quantitative trait, genes and gene sets."""
    is_smoke_run = sample_count == SMOKE_SAMPLE_COUNT
    mean_call_count = 3.75 if sample_count == 40_000 else 4
    study = cnvstat.simulate(
        people=sample_count,
        calls_per_person=1 if is_smoke_run else mean_call_count,
        case_share=0.25,
        effect=0.2,
    )
    rng, genes, samples = np.random.default_rng(1), study.genes, study.cohort.samples
    ids = samples.select(FID="sample", IID="sample")
    covariates = {f"COV{k}": rng.normal(size=sample_count).round(4) for k in (1, 2, 3)}
    ids.with_columns(**covariates).write_csv(f"{prefix}.covar", separator=" ")
    headerless = {"separator": " ", "include_header": False}
    ids.with_columns(samples["measurement"]).write_csv(f"{prefix}.qt", **headerless)
    names = genes.names.gather(genes.table["gene"])
    genes.table.select("chrom", "start", "end", names).write_csv(f"{prefix}.genes", **headerless)
    sizes = np.geomspace(15, 1000, 1 if is_smoke_run else SET_COUNT - 1).astype(int)
    sets = [study.sets["risk_set"], *(genes.names.sample(k, seed=int(k)) for k in sizes)]
    lines = ("\t".join([f"SET{k:04}", "na", *members]) for k, members in enumerate(sets, 1))
    Path(f"{prefix}.gmt").write_text("\n".join(lines))
    pl.DataFrame({"gene": sets[0]}).write_csv(f"{prefix}.set", **headerless)
    cnvstat.convert(study.cohort, prefix, to="plink")
    for suffix in "fam", "cnv.map", "cnv":
        (prefix / f"calls.{suffix}").rename(f"{prefix}.{suffix}")
