"""Mixed models: small families in a biobank, a dense matrix beside GEMMA, and one large herd."""

import polars as pl
from scipy import sparse

from benchmarks.timing import format_row
from validation.relatives import RelatedStudy
from validation.relatives_peers import build_gemma_command, write_dense_study


def get_scan_arguments(directory):
    inputs = directory / "calls.csv", "--samples", directory / "samples.csv"
    return "scan", *inputs, "--out", directory / "out"


def write_study(directory, study, dropped_columns=()):
    traits = {"continuous": study.draw_trait(None), "binary": study.draw_trait(0.1)}
    study.samples.drop(dropped_columns).with_columns(**traits).write_csv(directory / "samples.csv")
    study.build_calls().write_csv(directory / "calls.csv")


def time_biobank(context):
    directory = context.output_directory
    study = RelatedStudy("biobank", *context.select_size((500_000, 10_000), (300, 20)))
    write_study(directory, study, ["father", "mother"])
    pairs, ids = sparse.triu(study.pedigree.relatedness.to_sparse(), 1), study.samples["sample"]
    table = pl.DataFrame({"ID1": ids[pairs.row], "ID2": ids[pairs.col], "Kinship": pairs.data / 2})
    table.write_csv(directory / "pairs.csv")
    for trait in "continuous", "binary":
        arguments = *get_scan_arguments(directory), "--trait", trait
        independent = context.time_cnvstat(*arguments, repeats=1)
        cost = context.time_cnvstat(*arguments, "--kinship", directory / "pairs.csv", repeats=1)
        job = f"`scan --kinship`, 500,000 samples, a {trait} trait"
        yield format_row(job, cost, 0.5, "without `--kinship`", independent.seconds)


def time_dense(context):
    directory = context.output_directory
    write_dense_study(directory, *context.select_size((5000, 10_000), (100, 20)), 20)
    peer = context.time_process(*build_gemma_command(directory), repeats=1)
    # GEMMA makes one test per locus, and no family-wise correction.
    model = "--kinship", directory / "kinship.txt", "--models", "any", "--replicates", 0
    one, many = (
        context.time_cnvstat(*get_scan_arguments(directory), *model, "--trait", trait, repeats=1)
        for trait in ("t0", "t*")
    )
    yield format_row("`scan`, a dense matrix of 5,000 samples", one, 2, "GEMMA", peer.seconds)
    yield format_row("The same, 20 traits", many, 1, "three times one trait", 3 * one.seconds)


def time_herd(context):
    directory = context.output_directory
    write_study(directory, RelatedStudy("herd", *context.select_size((50_000, 2000), (400, 20))))
    cost = context.time_cnvstat(*get_scan_arguments(directory), "--trait", "continuous", repeats=1)
    yield format_row("`scan`, a herd of 50,000 from its pedigree", cost, "4,000 MB")


JOBS = time_biobank, time_dense, time_herd
