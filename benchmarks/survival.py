"""A gene scan of a time to event, beside one Cox fit per locus and beside a binary trait."""

import numpy as np
import polars as pl
from statsmodels.duration.hazard_regression import PHReg

import cnvstat
from benchmarks.timing import format_row, time_interleaved
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec

COMPONENT_COUNT = 10


def simulate_study(sample_count):
    """Return a study with 10% events and as many cases, and its cohort with components."""
    study = cnvstat.simulate(people=sample_count, case_share=0.1, event_fraction=0.1, effect=0.2)
    values = np.random.default_rng(1).normal(size=(COMPONENT_COUNT, sample_count))
    components = [pl.Series(f"PC{k}", column) for k, column in enumerate(values, 1)]
    return study, study.cohort.with_columns(components)


def time_scan(context, study, cohort, trait, repeats=2):
    options = {"genes": study.genes, "trait": trait, "replicates": 0}
    return context.time_call(lambda: cnvstat.scan(cohort, **options), repeats)


def time_per_locus_fits(context):
    study, cohort = simulate_study(context.select_size(100_000, 1500))
    cost, table = time_scan(context, study, cohort, "time")
    test_count = table["statistic"].abs().drop_nulls().n_unique()
    columns = cohort.samples.select("time", "event", "^PC.*$").cast(float).to_numpy()
    covariates = cohort.samples.select("sex", "batch").to_dummies(drop_first=True).to_numpy()
    matrix = LocusGenotypes.from_spec(cohort, LocusSpec("gene", study.genes)).build_matrix("del")
    regressor = matrix[:, [np.diff(matrix.indptr).argmax()]].toarray()
    design = np.column_stack([columns[:, 2:], covariates, regressor])
    # Rounding the times to 50 values makes PHReg, which loops over them, much faster.
    model = PHReg(np.ceil(columns[:, 0] * 3.3), design, columns[:, 1])
    peer_cost, _ = context.time_call(model.fit, 1)
    job = f"`scan` of a time to event, 100,000 samples, {test_count:,} distinct tests"
    peer = "statsmodels' PHReg per test, from one fit with 50 distinct times"
    yield format_row(job, cost, 500, peer, test_count * peer_cost.seconds)


def time_against_binary_trait(context):
    study, cohort = simulate_study(context.select_size(500_000, 300))
    survival, binary = time_interleaved(
        lambda: time_scan(context, study, cohort, "time", 1)[0],
        lambda: time_scan(context, study, cohort, "phenotype", 1)[0],
        repeats=context.select_size(2, 1),
    )
    job = "`scan` of a time to event, 500,000 samples"
    yield format_row(job, survival, 0.67, "the same scan of a binary trait", binary.seconds)


JOBS = time_per_locus_fits, time_against_binary_trait
