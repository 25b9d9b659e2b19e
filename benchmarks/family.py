"""The speed of `cnvstat family`, compared with JAGS on the same model. Requires `jags` on PATH."""

import subprocess
import time

import numpy as np
import polars as pl

from benchmarks.timing import format_row
from cnvstat.formatting import format_count
from cnvstat.stats.convergence import compute_bulk_ess
from validation.script import require_program

PAPER_FLAGS = ("--noise", "paper", "--likelihood", "marginal", "--de-novo-rate", 0.005)
PAPER_ITERATIONS, WARM_UP_ITERATIONS, RETAINED_ITERATIONS = 100_000, 500, 2000
FAMILY_COUNT = 200
SIZES = [
    (FAMILY_COUNT, 1, "paper", "5 s, 500 MB"),
    (FAMILY_COUNT, 1, "robust", "30 s, 500 MB"),
    (FAMILY_COUNT, 30, "robust", "120 s, 500 MB"),
    (1000, 1, "robust", "linear time"),
    (10_000, 1, "robust", "linear time"),
]
MODEL = """model {
  for (i in 1:families) {
    for (p in 1:2) {
      for (side in 1:2) { allele[i, p, side] ~ dcat(f) }
      copies[i, p] <- allele[i, p, 1] + allele[i, p, 2] - 2
    }
    shared[i] ~ dnorm(0, pow(family_sd, -2))
    for (j in 1:2) {
      for (p in 1:2) { passed[i, j, p] ~ dbern(0.5) }
      gain[i, j] ~ dbern(0.005)
      loss[i, j] ~ dbern(0.005)
      copies[i, j + 2] <- allele[i, 1, passed[i, j, 1] + 1] + allele[i, 2, passed[i, j, 2] + 1] - 2
                          + gain[i, j] - loss[i, j]
      event[i, j] <- abs(gain[i, j] - loss[i, j])
      y[i, j] ~ dbern(ilogit(alpha + beta * (copies[i, j + 2] != 2) + shared[i]))
    }
    for (j in 1:4) { for (k in 1:2) { cn[i, j, k] ~ dnorm(copies[i, j], precision) } }
  }
  f ~ ddirch(c(0.1, 10, 0.1, 0.02))
  precision ~ dgamma(0.01, 0.01)
  alpha ~ dnorm(0, 0.01)
  beta ~ dnorm(0, 0.16)
  family_sd ~ dnorm(0, 1) T(0,)
}"""


def simulate_study(context, *options):
    directory = context.output_directory
    common = ("--loss-frequency", 0.01, "--odds-ratio", 3, "--out", directory)
    context.time_cnvstat("simulate", "families", *common, *options, repeats=1)


def run_family(context, *options, repeats=1):
    """Return the command's cost and tables."""
    directory = context.output_directory
    options += context.select_size((), ("--max-sweeps", 500))
    inputs = (directory / "measurements.tsv", "--samples", directory / "families.fam")
    cost = context.time_cnvstat("family", *inputs, *options, "--out", directory, repeats=repeats)
    return cost, {name: read_tsv(directory, name) for name in ("family", "copies", "parameters")}


def read_tsv(directory, name):
    return pl.read_csv(directory / f"{name}.tsv", separator="\t", null_values="NA")


def run_jags(directory, seed, warm_up_count, draw_count):
    """Return one chain's run time, its draws of beta, and each child's de novo probability."""
    status = pl.read_csv(directory / "families.fam", separator=" ", has_header=False)[:, 5]
    y = status.to_numpy().reshape(-1, 4)[:, 2:] - 1
    arrays = {"y": y, "cn": read_tsv(directory, "measurements")["cn"].to_numpy().reshape(-1, 4, 2)}
    dump = [
        f"{name} <- structure(c({', '.join(map(str, x.ravel('F')))}), .Dim = c{x.shape})"
        for name, x in arrays.items()
    ]
    files = {
        "model.bug": MODEL,
        "data.R": "\n".join([*dump, f"families <- {len(y)}\n"]),
        "start.R": f'.RNG.name <- "base::Mersenne-Twister"\n.RNG.seed <- {seed}\n'
        "f <- c(0.02, 0.95, 0.02, 0.01)\nprecision <- 25\n",
        "script": "model in model.bug\ndata in data.R\ncompile\nparameters in start.R\n"
        f"initialize\nupdate {warm_up_count}\nmonitor beta\nmonitor event, thin(10)\n"
        f"update {draw_count}\ncoda *\nexit\n",
    }
    for name, text in files.items():
        (directory / name).write_text(text)
    start = time.perf_counter()
    subprocess.run(
        [require_program("jags"), "script"], cwd=directory, check=True, capture_output=True
    )
    seconds, values = time.perf_counter() - start, np.loadtxt(directory / "CODAchain1.txt")[:, 1]
    return (
        seconds,
        values[:draw_count],
        values[draw_count:].reshape(2, len(y), -1).mean(axis=2).T.ravel(),
    )


def describe_mixing(ess_per_second, first, second):
    """Describe the sampling rate of β, and the agreement of two seeds on the de novo calls."""
    calls, others = first > 0.5, second > 0.5
    return (
        f"{ess_per_second:,.0f} effective draws of β a second; two seeds share "
        f"{np.sum(calls & others)} of {np.sum(calls | others)} de novo calls, and their "
        f"probabilities differ by up to {np.abs(first - second).max():.2f}"
    )


def compare_with_jags(context):
    directory, family_count = context.output_directory, context.select_size(FAMILY_COUNT, 30)
    simulate_study(context, "--families", family_count, "--sd", 0.25)
    (cost, tables), (_, second_tables) = (
        run_family(context, *PAPER_FLAGS, "--seed", k, repeats=2) for k in (1, 2)
    )
    if not (context.smoke or tables["family"]["converged"].all()):
        raise RuntimeError("cnvstat family has not converged")
    probabilities = (
        run["copies"]["p_de_novo"].drop_nulls().to_numpy() for run in (tables, second_tables)
    )
    cnvstat_mixing = describe_mixing(tables["parameters"]["ess"][0] / cost.seconds, *probabilities)
    counts = context.select_size((WARM_UP_ITERATIONS, RETAINED_ITERATIONS), (20, 50))
    times, betas, events = zip(
        *(run_jags(directory, seed, *counts) for seed in (1, 2)), strict=True
    )
    # JAGS is credited with running its two chains in parallel.
    jags_mixing = describe_mixing(compute_bulk_ess(np.array(betas)) / min(times), *events)
    job = f"`family`, the paper's model, {family_count} families, to convergence: {cnvstat_mixing}"
    iteration_count = sum(counts)
    peer = f"JAGS, {PAPER_ITERATIONS:,} iterations, from {iteration_count:,}: {jags_mixing}"
    yield format_row(job, cost, 20, peer, min(times) * PAPER_ITERATIONS / iteration_count)


def time_sizes(context):
    # The first run after installing compiles.
    simulate_study(context, "--families", 10)
    run_family(context)
    for families, markers, noise, target in context.select_size(SIZES, [(10, 1, "paper", "")]):
        simulate_study(context, "--families", families, "--markers", markers)
        cost, tables = run_family(context, "--noise", noise)
        job = f"`family`, {families:,} families, {format_count(markers, 'marker')}, {noise} noise"
        convergence_note = "" if tables["family"]["converged"].all() else ", not converged"
        yield format_row(
            f"{job}, up to {tables['family']['sweeps'].max():,} sweeps{convergence_note}",
            cost,
            target,
        )


JOBS = compare_with_jags, time_sizes
