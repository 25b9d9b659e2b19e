"""A cohort with known effects."""

from dataclasses import dataclass
from typing import Generic

import numpy as np
import polars as pl

from cnvstat.array_types import IntArray
from cnvstat.data.cohort import Cohort, CohortT
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec
from cnvstat.errors import InputError
from cnvstat.genome.genes import Genes
from cnvstat.options.simulation import CohortSimulationOptions
from cnvstat.simulation.genome import (
    AUTOSOMES,
    drop_overlapping_calls,
    simulate_calls,
    simulate_genes,
    simulate_locus_calls,
)
from cnvstat.simulation.relatives import SimulatedPedigree
from cnvstat.simulation.traits import compute_case_probabilities, draw_survival_times

MAX_CALLS = 50_000_000
_GENE_COUNT, _NULL_SET_COUNT, _CAUSAL_SET_SIZE = 18_000, 48, 500
# In log odds. `measurement` then has a heritability of 0.5, apart from the other effects.
_POLYGENIC_SD = 2.0
_TRUE_EFFECTS = pl.DataFrame(
    [
        ("risk_deletion", "16", 29_500_000, 30_100_000, 0.012, 12.0, None),
        ("risk_duplication", "7", 72_500_000, 73_900_000, 0.015, None, 8.0),
        ("risk_set", None, None, None, None, 2.2, 2.2),
        ("mirror_set", None, None, None, None, 3.0, 1 / 3),
    ],
    ["name", "chrom", "start", "end", "frequency", "del_odds_ratio", "dup_odds_ratio"],
    orient="row",
)


@dataclass(frozen=True)
class Simulation(Generic[CohortT]):
    """A simulated study. `planted` lists its true effects: per locus, or per gene of a set."""

    cohort: CohortT
    genes: Genes
    sets: dict[str, list[str]]
    planted: pl.DataFrame


def simulate_cohort(options: CohortSimulationOptions) -> Simulation[Cohort]:
    """Simulate calls, genes, gene sets and two traits, as `cnvstat.simulate` describes."""
    sample_count, call_rate, case_fraction = (
        options.people,
        options.calls_per_person,
        options.case_share,
    )
    if sample_count < 20 or not 20 <= sample_count * call_rate <= MAX_CALLS:
        raise InputError(
            f"--people is {sample_count:,} and --calls-per-person is {call_rate:g}. Specify at "
            f"least 20 samples, and 20 to {MAX_CALLS:,} calls in total."
        )
    if not 0 < case_fraction < 1:
        raise InputError(f"--case-share is {case_fraction:g}. Specify a fraction between 0 and 1.")
    if options.event_fraction is not None and not 0 < options.event_fraction <= 1:
        raise InputError(
            f"--event-fraction is {options.event_fraction:g}. Specify above 0, up to 1."
        )
    rng = np.random.default_rng(options.seed)
    is_male, batch = rng.random(sample_count) < 0.5, rng.integers(3, size=sample_count)
    log_odds = 0.5 * is_male + 0.3 * batch
    true_effects = _TRUE_EFFECTS.with_columns(pl.col("^.*odds_ratio$") ** float(options.effect))
    calls, pedigree = [simulate_calls(rng, call_rate * (0.8 + 0.2 * batch))], None
    if options.pedigree is not None:
        pedigree = SimulatedPedigree.from_design(rng, options.pedigree, sample_count)
        alleles, carriers = pedigree.drop_alleles(rng, calls[0]["person"].to_numpy())
        calls = [calls[0][alleles].with_columns(person=carriers)]
        log_odds += _POLYGENIC_SD * pedigree.draw_polygenic_values(rng)
    for locus in true_effects.drop_nulls("chrom").iter_slices(1):
        sample_indices = rng.choice(
            sample_count, round(sample_count * locus["frequency"][0]), replace=False
        )
        if pedigree is not None:
            sample_indices = np.unique(pedigree.drop_alleles(rng, sample_indices)[1])
        is_gain = locus["del_odds_ratio"][0] is None
        log_odds[sample_indices] += np.log(
            locus["dup_odds_ratio" if is_gain else "del_odds_ratio"][0]
        )
        intervals = AUTOSOMES.to_global_intervals(locus)[np.zeros_like(sample_indices)]
        gain_mask = np.full(sample_indices.size, is_gain)
        calls.insert(0, simulate_locus_calls(rng, sample_indices, intervals, gain_mask))

    ids = pl.format(
        "P{}", pl.int_range(1, sample_count + 1).cast(pl.String).str.zfill(len(str(sample_count)))
    )
    samples = pl.select(sample=ids, sex=np.where(is_male, "male", "female"), batch=batch + 1)
    if pedigree is not None:
        samples = samples.with_columns(pedigree.build_parent_columns(samples["sample"]))
    cohort = Cohort.from_frames(samples, drop_overlapping_calls(pl.concat(calls)))
    genes = Genes.from_frames(simulate_genes(rng, _GENE_COUNT))
    genotypes = LocusGenotypes.from_spec(cohort, LocusSpec("gene", genes))
    members = _draw_gene_sets(rng, true_effects)
    for call_type in ("del", "dup"):
        hits = genotypes.build_matrix(call_type)
        for row in true_effects.filter(pl.col("chrom").is_null()).iter_rows(named=True):
            counts = hits[:, members[row["name"]]].sum(axis=1)
            log_odds += np.log(row[f"{call_type}_odds_ratio"]) * counts

    is_case = rng.random(sample_count) < compute_case_probabilities(log_odds, case_fraction)
    traits = [
        pl.Series("phenotype", np.where(is_case, "case", "control")),
        pl.Series("measurement", (log_odds / 2 + rng.normal(size=sample_count)).round(4)),
    ]
    if options.event_fraction is not None:
        follow_up = rng.uniform(5, 15, sample_count)
        time, has_event = draw_survival_times(rng, log_odds, follow_up, options.event_fraction)
        traits += [pl.Series("time", time.round(3)), pl.Series("event", has_event.astype(np.int8))]
    sets = {name: genes.names.gather(rows).to_list() for name, rows in members.items()}
    cohort = Cohort.from_frames(cohort.samples.with_columns(traits), cohort.calls)
    return Simulation(cohort, genes, sets, true_effects)


def _draw_gene_sets(rng: np.random.Generator, true_effects: pl.DataFrame) -> dict[str, IntArray]:
    """Draw the causal sets, then null sets, which contain causal genes only by chance."""
    names = true_effects.filter(pl.col("chrom").is_null())["name"]
    members = {name: rng.choice(_GENE_COUNT, _CAUSAL_SET_SIZE, replace=False) for name in names}
    for number, size in enumerate(np.geomspace(20, 800, _NULL_SET_COUNT).round(), start=1):
        members[f"null_set_{number:02}"] = rng.choice(_GENE_COUNT, int(size), replace=False)
    return {name: np.sort(rows) for name, rows in members.items()}
