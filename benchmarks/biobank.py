"""Each command on 500,000 samples with three covariates, and its growth from 50,000."""

import tempfile

import numpy as np
import polars as pl

from benchmarks.timing import Cost, format_row, time_interleaved

SMALL_SAMPLE_COUNT, LARGE_SAMPLE_COUNT = 50_000, 500_000
EXTRA_TRAIT_COUNT = 6
RARE = "--max-freq", 0.01
COMMANDS = {
    "`analyze`, 2,000 sets, 1:3": ("analyze",),
    "`analyze`, 2,000 sets, 1:99": ("analyze", "--trait", "top"),
    "`burden`": ("burden", *RARE),
    "`ccret --by cluster`": ("ccret", "--by", "cluster", *RARE),
    "`ckat`": ("ckat", *RARE),
    "`concur`": ("concur", *RARE),
    "`enrich`, 2,000 sets": ("enrich", *RARE),
    "`scan` by gene": ("scan",),
    "`scan --by window`": ("scan", "--by", "window"),
}


def make_timer(context, sample_count):
    """Return a function that times a command, with traits of 1:99 added to the sample sheet."""
    prefix = context.prepare_cohort(sample_count)
    sample_sheet = context.output_directory / f"{sample_count}.tsv"
    names, rng = ["FID", "IID", "value"], np.random.default_rng(1)
    values = pl.read_csv(f"{prefix}.qt", separator=" ", has_header=False, new_columns=names)
    prevalence = context.select_size(0.01, 0.3)
    values.with_columns(
        top=pl.col("value") > pl.quantile("value", 1 - prevalence),
        **{f"null{k}": rng.random(len(values)) < prevalence for k in range(EXTRA_TRAIT_COUNT)},
    ).write_csv(sample_sheet, separator="\t")

    def time_command(command, *options):
        inputs = [f"{prefix}.cnv", "--samples", f"{prefix}.fam,{prefix}.covar,{sample_sheet}"]
        inputs += ["--covariates", "COV1,COV2,COV3"]
        if command not in ("ckat", "concur"):
            inputs += ["--genes", f"{prefix}.genes"]
        if command in ("analyze", "enrich", "omnibus"):
            inputs += ["--sets", f"{prefix}.gmt"]
        # A new directory, so that the run cannot reuse an earlier run's checkpoints.
        output = "--out", tempfile.mkdtemp(dir=context.output_directory)
        return context.time_cnvstat(command, *inputs, *options, *output, repeats=1)

    return time_command


def time_commands(context):
    time_small, time_large = (
        make_timer(context, count) for count in (SMALL_SAMPLE_COUNT, LARGE_SAMPLE_COUNT)
    )
    for job, command in COMMANDS.items():
        cost = time_large(*command)
        # Both cohorts of a smoke run have the same size.
        time, memory = np.divide(cost, cost if context.smoke else time_small(*command))
        target = "300 s, 4 GB; " * (command[0] == "analyze") + "growth 12×"
        yield format_row(f"{job}: {time:.1f}× the time and {memory:.1f}× the memory", cost, target)


def time_additional_traits(context):
    time_command = make_timer(context, LARGE_SAMPLE_COUNT)
    scan = "scan", "--replicates", 0, "--trait"
    one, many = time_interleaved(
        lambda: time_command(*scan, "top"),
        lambda: time_command(*scan, "top,null*"),
        repeats=context.select_size(3, 1),
    )
    extra = Cost((many.seconds - one.seconds) / EXTRA_TRAIT_COUNT, many.megabytes)
    yield format_row("`scan` by gene without `p_fwer`, one trait of 1:99", one)
    yield format_row(f"Each further trait: {extra.seconds / one.seconds:.0%} of that", extra, "20%")


JOBS = time_commands, time_additional_traits
