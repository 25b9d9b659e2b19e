"""Inputs of unusual shapes, through the command line and through Python."""

import numpy as np
import polars as pl

import cnvstat
from benchmarks.timing import format_row
from cnvstat.simulation.genome import (
    drop_overlapping_calls,
    simulate_calls,
    simulate_genes,
    simulate_intervals,
    simulate_locus_calls,
)


def simulate_tumour_calls(rng, sample_count, segments=300):
    """Return segments of a megabase, which cover much of each genome."""
    sample_indices = np.repeat(np.arange(sample_count), segments)
    loci = simulate_intervals(rng, sample_indices.size, median_kb=1000)
    return simulate_locus_calls(rng, sample_indices, loci, rng.random(sample_indices.size) < 0.5)


def simulate_common_calls(rng, sample_count, loci=200):
    locus, sample_indices = np.nonzero(
        rng.random((loci, sample_count)) < rng.uniform(0.02, 0.5, (loci, 1))
    )
    return simulate_locus_calls(
        rng, sample_indices, simulate_intervals(rng, loci, median_kb=30)[locus], locus % 2 == 0
    )


def simulate_rare_calls(rng, sample_count):
    return simulate_calls(rng, np.full(sample_count, 3))


# The simulator, the sample count, and the number and size of the sets.
SHAPES = {
    "300 samples": (simulate_rare_calls, 300, 50, 200),
    "1,000 tumours of 300 segments": (simulate_tumour_calls, 1000, 50, 200),
    "10,000 samples, 200 common CNVs": (simulate_common_calls, 10_000, 50, 200),
    "20,000 samples, one set of 15,000 genes": (simulate_rare_calls, 20_000, 1, 15_000),
    "20,000 samples, 50,000 sets of 3 genes": (simulate_rare_calls, 20_000, 50_000, 3),
}


def write_inputs(directory, simulate, sample_count, set_count, size, gene_count):
    rng = np.random.default_rng(1)
    calls = (
        drop_overlapping_calls(simulate(rng, sample_count))
        .rename({"person": "sample"})
        .drop("change")
    )
    calls.write_csv(directory / "calls.csv")
    status, age = rng.random(sample_count) < 0.3, rng.normal(50, 10, sample_count).round()
    sheet = pl.DataFrame({"sample": np.arange(sample_count), "phenotype": status, "age": age})
    sheet.write_csv(directory / "sheet.csv")
    genes = simulate_genes(rng, gene_count)
    genes.write_csv(directory / "genes.csv")
    members = np.concatenate(
        [rng.choice(gene_count, size, replace=False) for _ in range(set_count)]
    )
    table = genes[members].select("gene", set=np.repeat(np.arange(set_count), size))
    table.write_csv(directory / "sets.csv")


def time_shapes(context):
    directory = context.output_directory
    calls, sheet, genes, sets = (
        directory / f"{x}.csv" for x in ("calls", "sheet", "genes", "sets")
    )
    options = "--samples", sheet, "--covariates", "age", "--genes", genes, "--sets", sets

    def run_analyze():
        cnvstat.analyze(cnvstat.read(calls, sheet), covariates=["age"], genes=genes, sets=sets)

    for shape, (simulate, *size) in SHAPES.items():
        write_inputs(directory, simulate, *context.select_size((*size, 20_000), (60, 2, 200, 1000)))
        if context.smoke and shape != next(iter(SHAPES)):
            # Running the analysis on one shape covers the timing code.
            continue
        cost = context.time_cnvstat(
            "analyze", calls, *options, "--out", directory / "out", repeats=1
        )
        yield format_row(f"`analyze`, {shape}", cost)
        cost, _ = context.time_call(run_analyze, 1)
        yield format_row("The same in Python, without the report", cost)


JOBS = (time_shapes,)
