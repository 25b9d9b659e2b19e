"""A jointly genotyped cohort with 1,500 calls a sample, whole process, beside `plink2`."""

from pathlib import Path

import numpy as np
import pgenlib
import polars as pl

from benchmarks.timing import format_row, time_interleaved

COMPONENT_COUNT = 10


def prepare_fileset(context, sample_count):
    """Return the prefix of a fileset of 5,000 common sites, and one rare site for each sample."""
    sample_count, common_count = context.select_size((sample_count, 5000), (200, 5))
    prefix = context.cohort_directory / f"sequencing{sample_count}"
    if not Path(f"{prefix}.tsv").exists():
        write_fileset(prefix, sample_count, common_count)
    return prefix


def write_fileset(prefix, sample_count, common_count):
    rng, site_count = np.random.default_rng(1), common_count + sample_count
    is_common = rng.permutation(site_count) < common_count
    rare_frequencies = np.minimum(rng.pareto(0.77, site_count) / (2 * sample_count), 0.009)
    frequencies = np.where(is_common, 0.01 * 90 ** rng.random(site_count), rare_frequencies)
    with pgenlib.PgenWriter(f"{prefix}.pgen".encode(), sample_count, site_count, False) as writer:
        for frequency in frequencies:
            allele_count = 1 + int(2 * sample_count * frequency)
            carriers = rng.choice(2 * sample_count, allele_count, replace=False) // 2
            genotypes = np.zeros(sample_count, np.int8)
            np.add.at(genotypes, carriers, np.int8(1))
            if frequency >= 0.01 and rng.random() < 0.2:
                genotypes[rng.random(sample_count) < 0.04] = -9
            writer.append_biallelic(genotypes)
    chromosomes, offsets = np.divmod(np.sort(rng.integers(22 * 44 * 10**6, size=site_count)), 44e6)
    lengths = 100 + rng.lognormal(np.where(is_common, 7, 8.5), 1.2).astype(int)
    pl.DataFrame({"#CHROM": 1 + chromosomes, "POS": 1 + offsets}).cast(pl.Int64).with_columns(
        ID=pl.format("site{}", pl.int_range(site_count)),
        REF=pl.lit("N"),
        ALT=rng.choice(["<DEL>", "<DUP>"], site_count, p=[0.7, 0.3]),
        INFO=pl.format("END={}", pl.col("POS") + pl.Series(lengths)),
    ).write_csv(f"{prefix}.pvar", separator="\t")
    ids = pl.select(IID=pl.format("S{}", pl.int_range(sample_count)))
    ids.select(pl.col("IID").alias("#IID")).write_csv(f"{prefix}.psam")
    names = ["height", *(f"PC{index + 1}" for index in range(COMPONENT_COUNT))]
    values = pl.DataFrame(rng.normal(size=(sample_count, len(names))), names, orient="row")
    ids.hstack(values).write_csv(f"{prefix}.tsv", separator="\t", float_precision=4)


def time_command(context, command, prefix, *options):
    inputs = f"{prefix}.pgen", "--samples", f"{prefix}.tsv", "--trait", "height"
    output = "--out", context.output_directory / f"{command}_{prefix.name}"
    return context.time_cnvstat(command, *inputs, *options, *output, repeats=1)


def compare_site_scan_with_plink2(context):
    for sample_count in context.select_size((10_000, 100_000), (200,)):
        prefix = prepare_fileset(context, sample_count)
        peer = (
            *("plink2", "--pfile", prefix, "--threads", 2, "--glm", "hide-covar", "--ci", 0.95),
            *("--pheno", f"{prefix}.tsv", "--pheno-name", "height", "--covar", f"{prefix}.tsv"),
            *("--covar-name", f"PC1-PC{COMPONENT_COUNT}", "--out", context.output_directory / "p"),
        )
        cost, peer_cost = time_interleaved(
            lambda prefix=prefix: time_command(context, "scan", prefix, "--replicates", 0),
            lambda peer=peer: context.time_process(*peer, repeats=1),
            repeats=context.select_size(2, 1),
        )
        job = f"`scan --replicates 0` of the sites of {sample_count:,} genomes"
        yield format_row(job, cost, 2, "PLINK 2's `--glm`", peer_cost.seconds)


def time_analysis(context):
    for sample_count in context.select_size((10_000, 100_000), (200,)):
        cost = time_command(context, "analyze", prepare_fileset(context, sample_count))
        yield format_row(f"`analyze` of {sample_count:,} genomes", cost, "300 s, 4 GB")


def time_kernel_tests(context):
    prefix = prepare_fileset(context, 2000)
    for command in "ckat", "concur":
        cost = time_command(context, command, prefix)
        yield format_row(f"`{command}` of 2,000 genomes, with their common calls", cost, "120 s")


JOBS = compare_site_scan_with_plink2, time_analysis, time_kernel_tests
