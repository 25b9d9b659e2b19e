"""CONCUR and CKAT beside their peers."""

import time

import numpy as np

import cnvstat
from benchmarks.timing import format_row
from cnvstat.data.model_spec import ModelSpec
from cnvstat.data.preparation import prepare_analysis
from validation import dense
from validation.script import get_data_directory

# Measured once on the same kind of machine, since the package is on CRAN only.
R_CONCUR_SECONDS = 214


def get_calls_path(context, name):
    """Return the public file `name`, or a small simulated cohort in a smoke run."""
    return f"{context.prepare_cohort(0)}.cnv" if context.smoke else get_data_directory() / name


def time_concur(context):
    path = get_calls_path(context, "ccret/mycnv1.cnv")
    cost = context.time_cnvstat("concur", path, "--out", context.output_directory)
    job = "`concur`, the CCRET authors' 2,000 samples"
    yield format_row(job, cost, 100, "R CONCUR, not timed in this run", R_CONCUR_SECONDS)


def time_ckat(context):
    path, output = get_calls_path(context, "autism/agp.cnv"), ("--out", context.output_directory)
    cost = context.time_cnvstat("ckat", path, "--covariates", "sex", "--rho", 1, *output)
    data = prepare_analysis(cnvstat.read(path), spec=ModelSpec(covariates=("sex",)))
    calls = data.cohort.calls.select("person", "chrom", "start", "end", "change").rows()
    table, y, times = (
        cnvstat.ckat(data.cohort, covariates=["sex"], rho=1),
        data.phenotype.values,
        [],
    )
    for row in table.gather_every(8, 3).iter_rows(named=True):
        start = time.perf_counter()
        kernel = dense.build_ckat_kernel(calls, y.size, (row["chrom"], row["start"], row["end"]))
        _, p = dense.run_kernel_test(kernel, y, data.covariates.T, binary=True, ratio=True)
        times.append(time.perf_counter() - start)
        np.testing.assert_allclose(row["p_asymptotic"], p, rtol=1e-4)
    peer = f"the dense version, from {len(times)} chromosomes"
    job = f"`ckat --rho 1`, the autism data's {len(table)} chromosomes"
    yield format_row(job, cost, 50, peer, len(table) * np.mean(times))


JOBS = time_concur, time_ckat
