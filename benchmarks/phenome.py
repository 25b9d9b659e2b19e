"""Gene scans of hundreds of traits, beside PLINK 2 on the ready-made matrix of carriers."""

import tempfile

import numpy as np
import pgenlib
import polars as pl

import cnvstat
from benchmarks.timing import format_row

SAMPLE_COUNT, TRAIT_COUNT, PC_COUNT = 100_000, 500, 15
# PLINK 2 is timed on this many traits where it tests them one at a time.
SCALED_TRAIT_COUNT = 10


def write_traits(directory, ids, trait_count):
    """Write principal components, and null traits of three kinds that depend on them."""
    rng = np.random.default_rng(1)
    components = rng.normal(size=(PC_COUNT, len(ids)))
    predictor = components[0] / 2 + components[1] / 5
    values = rng.normal(size=(trait_count, len(ids)))
    values[1::2] = np.exp(values[1::2] / 2)
    values += predictor
    is_missing = rng.random(values.shape) < rng.uniform(0.05, 0.3, (trait_count, 1))
    prevalence = np.geomspace(max(0.002, 30 / len(ids)), 0.2, trait_count)[:, None]
    tables = {
        "PC": components,
        "continuous": values,
        "missing": np.where(is_missing, np.nan, values),
        "binary": 1 + (rng.logistic(predictor, size=values.shape) > -np.log(prevalence)),
    }
    for name, rows in tables.items():
        columns = {f"{name}{number}": row for number, row in enumerate(rows, 1)}
        ids.hstack(pl.DataFrame(columns, nan_to_null=True)).write_csv(
            directory / f"{name}.tsv", separator="\t", float_precision=4, null_value="NA"
        )


def write_gene_carriers(prefix, cohort, genes):
    """Write a .pgen fileset with a variant for each distinct set of a gene's carriers of a type."""
    calls, carrier_sets = cohort.calls, set()
    for (chromosome, _), group in calls.group_by("chrom", pl.col("change") > 0):
        starts, ends, samples = group.select("start", "end", "person").to_numpy().T
        for start, end in genes.filter(chrom=chromosome).select("start", "end").iter_rows():
            carrier_sets.add(tuple(np.unique(samples[(starts <= end) & (ends >= start)])))
    carrier_sets.discard(())
    ids = cohort.samples.select(**{"#FID": "sample"}, IID="sample")
    ids.write_csv(f"{prefix}.psam", separator="\t")
    positions = np.arange(1, len(carrier_sets) + 1)
    variants = {"#CHROM": 1, "POS": positions, "ID": positions, "REF": "A", "ALT": "C"}
    pl.DataFrame(variants).write_csv(f"{prefix}.pvar", separator="\t")
    with pgenlib.PgenWriter(f"{prefix}.pgen".encode(), len(ids), len(carrier_sets)) as writer:
        for carriers in carrier_sets:
            genotypes = np.zeros(len(ids), np.int8)
            genotypes[list(carriers)] = 1
            writer.append_biallelic(genotypes)


def time_gene_scans(context):
    prefix, directory = context.prepare_cohort(SAMPLE_COUNT), context.output_directory
    cohort = cnvstat.read(f"{prefix}.cnv")
    trait_count = context.select_size(TRAIT_COUNT, 2)
    write_traits(directory, cohort.samples.select(FID="sample", IID="sample"), trait_count)
    write_gene_carriers(directory / "carriers", cohort, cnvstat.read_genes(f"{prefix}.genes").table)

    def time_cnvstat(kind):
        sheets = f"{prefix}.fam,{directory / 'PC.tsv'},{directory / kind}.tsv"
        with tempfile.TemporaryDirectory(dir=directory) as output:
            return context.time_cnvstat(
                *("scan", f"{prefix}.cnv", "--samples", sheets, "--genes", f"{prefix}.genes"),
                *("--trait", f"{kind}*", "--covariates", "PC*", "--models", "del,dup"),
                *("--replicates", 0, "--out", output),
                repeats=1,
            )

    def time_plink(kind, count):
        with tempfile.TemporaryDirectory(dir=directory) as output:
            cost = context.time_process(
                *("plink2", "--pfile", directory / "carriers", "--threads", 2),
                *("--pheno", f"{directory / kind}.tsv", "--pheno-col-nums", f"3-{count + 2}"),
                *("--covar", directory / "PC.tsv", "--glm", "hide-covar", "--out", f"{output}/out"),
                repeats=1,
            )
        return cost.seconds * trait_count / count

    job = f"`scan` by gene, {SAMPLE_COUNT:,} samples, {PC_COUNT} covariates, {TRAIT_COUNT}"
    seconds = time_plink("continuous", trait_count)
    cost = time_cnvstat("continuous")
    yield format_row(f"{job} continuous traits", cost, 2, "PLINK 2", seconds)
    seconds = time_plink("missing", min(SCALED_TRAIT_COUNT, trait_count))
    peer = f"PLINK 2, from {SCALED_TRAIT_COUNT} traits"
    yield format_row("The same with 5 to 30% missing", time_cnvstat("missing"), 5, peer, seconds)
    yield format_row("The same with binary traits", time_cnvstat("binary"))


JOBS = (time_gene_scans,)
