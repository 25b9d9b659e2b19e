"""DPtest compared with cyclic descent and R's DNAcopy, and at scale (4 GB of temporary files)."""

import time

import polars as pl

import cnvstat
from benchmarks.timing import format_row
from validation.dptest_peers import compute_objective, run_cbs, run_cyclic_descent
from validation.dptest_solver import CROSS_VALIDATED, fit_jumps, to_arrays

LARGE_PROBE_COUNTS = 100_000, 1_000_000
SMOKE_SIZE = {"probes": 200, "regions": 1, "cases": 20, "controls": 20}
SWEEP_STEP, MAX_SWEEPS, OBJECTIVE_TOLERANCE = 100, 4000, 1e-6
# DNAcopy segments samples independently, so its time on a subset extrapolates linearly.
CBS_SAMPLE_COUNT = 100


def time_cyclic_descent(target_objective, values, y):
    """Return the sweeps and seconds that cyclic descent needs to reach `target_objective`."""
    jumps, sweeps, seconds, gap = run_cyclic_descent(values, y, CROSS_VALIDATED, 0), 0, 0, 1
    while gap > OBJECTIVE_TOLERANCE and sweeps < MAX_SWEEPS:
        start = time.perf_counter()
        jumps = run_cyclic_descent(values, y, CROSS_VALIDATED, SWEEP_STEP, jumps)
        sweeps, seconds = sweeps + SWEEP_STEP, seconds + time.perf_counter() - start
        gap = compute_objective(values, y, jumps, CROSS_VALIDATED) / target_objective - 1
    return sweeps, seconds


def compare_with_cyclic_descent(context):
    values, y = to_arrays(cnvstat.simulate_probes(**context.select_size({}, SMOKE_SIZE)))
    cost, jumps = context.time_call(lambda: fit_jumps(values, y))
    objective = compute_objective(values, y, jumps, CROSS_VALIDATED)
    sweeps, peer_seconds = time_cyclic_descent(objective, values, y)
    job = f"One DPtest fit, {len(values):,} probes × {y.size}, in Python"
    yield format_row(job, cost, 100, f"cyclic descent, {sweeps:,} sweeps", peer_seconds)


def compare_with_dnacopy(context):
    study = cnvstat.simulate_probes(**context.select_size({}, SMOKE_SIZE))
    (values, y), directory = to_arrays(study), context.output_directory
    ratios, sample_sheet = directory / "ratios.tsv", directory / "ratios.csv"
    study.ratios.write_csv(ratios, separator="\t")
    study.samples.write_csv(sample_sheet)
    command = "dptest", ratios, "--samples", sample_sheet, "--out", directory / "dptest"
    costs = {
        ", in Python": context.time_call(lambda: cnvstat.dptest(study.ratios, study.samples), 2)[0],
        "": context.time_cnvstat(*command, repeats=2),
    }
    subset = values[:, :: max(y.size // CBS_SAMPLE_COUNT, 1)]
    peer_seconds = run_cbs(subset)[1] * y.size / subset.shape[1]
    peer = f"DNAcopy's segmentation, scaled from {subset.shape[1]} samples"
    for interface, cost in costs.items():
        job = f"`dptest`, 999 permutations, {len(values):,} probes × {y.size}{interface}"
        yield format_row(job, cost, 15, peer, peer_seconds)


def write_genome(ratios, sample_sheet, chromosome_count, chromosome_size):
    parts = [ratios.with_suffix(f".{k}") for k in range(chromosome_count)]
    for k, part in enumerate(parts):
        study = cnvstat.simulate_probes(seed=k, **chromosome_size)
        study.ratios.with_columns(chrom=k + 1).write_parquet(part, compression="uncompressed")
    pl.scan_parquet(parts).sink_parquet(ratios)
    study.samples.write_csv(sample_sheet)
    for part in parts:
        part.unlink()


def time_genomes(context):
    directory = context.output_directory
    ratios, sample_sheet = directory / "genome.parquet", directory / "genome.csv"
    for probe_count in context.select_size(LARGE_PROBE_COUNTS, [400]):
        size = context.select_size(
            (20, {"probes": probe_count // 20, "regions": 1}), (2, SMOKE_SIZE)
        )
        write_genome(ratios, sample_sheet, *size)
        command = "dptest", ratios, "--samples", sample_sheet, "--out", directory / "dptest"
        cost = context.time_cnvstat(*command, repeats=1)
        ratios.unlink()
        job = f"`dptest`, {probe_count:,} probes × 500, from Parquet"
        yield format_row(job, cost, "linear time, 3 GB")


JOBS = compare_with_cyclic_descent, compare_with_dnacopy, time_genomes
