"""CCRET beside R's SKAT, and enrichment beside PLINK 1.07. Peers run on a subset of the sets."""

import gzip
import shutil
import subprocess
from pathlib import Path

import numpy as np
from scipy import io, sparse

import cnvstat
from benchmarks.timing import format_row
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec
from cnvstat.data.preparation import prepare_analysis
from cnvstat.methods.call_summaries import BurdenSummary
from validation.script import get_data_directory, require_r_package


def run_skat(method, genotypes, background, selections, directory):
    """Return SKAT's seconds and p-value for CCRET's factor on each selection of loci."""
    y = prepare_analysis(genotypes.cohort).phenotype.values
    np.savetxt(samples := directory / "samples.txt", np.column_stack([y, *background]))
    hits = [genotypes.get_matrix(coding) for coding in ("del", "dup", "any")]
    paths = [directory / f"{number}.mtx" for number in range(len(selections))]
    for path, selection in zip(paths, selections, strict=True):
        columns = sparse.hstack([matrix[:, selection] for matrix in hits], format="csc")
        io.mmwrite(path, columns[:, np.diff(columns.indptr) > 0])
    command = [require_r_package("SKAT"), Path(__file__).with_name("skat.R"), method, samples]
    return np.loadtxt(subprocess.check_output([*command, *paths], text=True).splitlines(), ndmin=2)


def time_genome_wide_ccret(context):
    sample_count = context.select_size(4000, 200)
    cohort = cnvstat.simulate(people=sample_count, calls_per_person=1.55, effect=0).cohort
    cost, table = context.time_call(lambda: cnvstat.ccret(cohort))
    genotypes, burden = LocusGenotypes(cohort, LocusSpec()), BurdenSummary.from_cohort(cohort)
    [(peer_seconds, p)] = run_skat(
        "davies", genotypes, [burden.mean_kb], [slice(None)], context.output_directory
    )
    np.testing.assert_allclose(table["p_asymptotic"].item(), p, rtol=0.01)
    size = f"{sample_count:,} samples, {len(genotypes.loci):,} regions"
    job = f"`ccret`, {size}, in Python, calibrated `p` included"
    yield format_row(job, cost, 20, "R SKAT", peer_seconds)


def time_ccret_sets(context):
    sample_count, case_fraction, set_count = context.select_size(
        (20_000, 0.01, 1000), (500, 0.5, 2)
    )
    study = cnvstat.simulate(people=sample_count, case_share=case_fraction, effect=0)
    cohort, genes, rng = study.cohort, study.genes, np.random.default_rng(1)
    sizes = np.geomspace(15, 500, set_count).astype(int)
    members = [rng.choice(len(genes), size, replace=False) for size in sizes]
    sets = {str(k): genes.names.gather(rows).to_list() for k, rows in enumerate(members)}
    cost, _ = context.time_call(
        lambda: cnvstat.ccret(cohort, feature="genes", genes=genes, sets=sets), 2
    )
    burden = BurdenSummary.from_cohort(cohort)
    genotypes = LocusGenotypes(cohort, LocusSpec("gene", genes))
    subset = context.select_size(members[25::50], members[-1:])
    results = run_skat(
        "robust", genotypes, [burden.call_counts, burden.mean_kb], subset, context.output_directory
    )
    job = f"`ccret`, {set_count:,} null sets, {sample_count:,} samples, 1:99, in Python"
    peer = f"R SKAT, robust binary, from {len(subset)} sets"
    yield format_row(job, cost, 20, peer, set_count * results[:, 0].mean())


def time_enrichment(context):
    data, directory = get_data_directory() / "autism", context.output_directory
    genes, sets = data / "glist-hg18", data / "go.gmt.gz"
    lines = gzip.decompress(sets.read_bytes()).decode().splitlines()
    if context.smoke:
        lines, sets = lines[:2], directory / "sets.gmt"
        sets.write_text("\n".join(lines))
    calls, _ = (shutil.copy(data / name, directory) for name in ("agp.cnv", "agp.fam"))
    annotations = "--genes", genes, "--sets", sets
    cost = context.time_cnvstat("enrich", calls, *annotations, "--out", directory)
    plink, prefix, times = ("plink1", "--noweb", "--out"), directory / "agp", []
    context.time_process(*plink, prefix, "--cnv-list", calls, "--cnv-make-map", repeats=1)
    for line in lines[::50]:
        (subset := directory / "set.txt").write_text("\n".join(line.split("\t")[2:]))
        flags = "--cnv-count", genes, "--cnv-subset", subset, "--cnv-enrichment-test"
        times.append(
            context.time_process(*plink, directory / "plink", "--cfile", prefix, *flags)[0]
        )
    job = f"`enrich`, {len(lines):,} GO sets on the autism data"
    peer = f"PLINK 1.07, one run per set, from {len(times)} sets"
    yield format_row(job, cost, 100, peer, len(lines) * np.mean(times))


def time_analyze(context):
    if context.smoke:
        calls, genes, sets = (f"{context.prepare_cohort(0)}.{x}" for x in ("cnv", "genes", "gmt"))
    else:
        data = get_data_directory() / "autism"
        calls, genes, sets = data / "agp.cnv", data / "glist-hg18", data / "brain.gmt"
    output = "--out", context.output_directory
    cost = context.time_cnvstat("analyze", calls, "--genes", genes, "--sets", sets, *output)
    yield format_row("`analyze`, the autism data", cost, "1 GB")
    # The demo has a fixed size, and the command-line tests run it.
    if not context.smoke:
        yield format_row("`demo`", context.time_cnvstat("demo", *output, repeats=2), "60 s")


JOBS = time_genome_wide_ccret, time_ccret_sets, time_enrichment, time_analyze
