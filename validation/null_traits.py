"""100 null traits of 1:99 on 100,000 samples, through the public functions.

python -m validation.null_traits
"""

import numpy as np
import polars as pl

import cnvstat
from cnvstat.simulation.traits import compute_case_probabilities
from validation.reporting import print_table
from validation.script import make_parser, run_script

STUDY_COUNT = 5
LEVELS = 0.05, 1e-2, 1e-3, 1e-4, 1e-5


def format_error_ratios(name, table):
    """Return rejection rates as multiples of the level, with standard errors across traits."""
    by_trait = table.drop_nulls("p").group_by("trait")
    row = {"test": name, "tests": f"{table['p'].count():,}"}
    for level in LEVELS:
        ratios = by_trait.agg((pl.col("p") < level).mean() / level)["p"]
        is_estimable = table["p"].count() * level >= 5
        error = ratios.std() / len(ratios) ** 0.5
        row[f"p < {level:g}"] = f"{ratios.mean():.2f} ± {error:.2f}" * is_estimable
    return row


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    sample_count, trait_count, case_fraction = (2000, 2, 0.5) if smoke else (100_000, 100, 0.01)
    study, rng = cnvstat.simulate(people=sample_count, effect=0), np.random.default_rng(1)
    # The batch affects both the traits and the call rate.
    risks = compute_case_probabilities(
        study.cohort.samples["batch"].cast(float).to_numpy() / 2, case_fraction
    )
    traits = [
        pl.Series(f"t{k}", 1 * (rng.random(sample_count) < risks)) for k in range(trait_count)
    ]
    cohort = study.cohort.with_columns(traits)
    options = {"trait": "t*", "covariates": ["sex", "batch"], "genes": study.genes}

    def scan_genes(subset):
        # Neighbouring genes have nearly identical tests, so a tenth of them suffices.
        genes = study.genes.table.gather_every(10).select("chrom", "start", "end")
        return cnvstat.scan(subset, regions=genes, replicates=0, **options | {"genes": None})

    sets = {"risk_set": study.sets["risk_set"]} if smoke else study.sets
    part = np.arange(sample_count) % STUDY_COUNT
    parts = [
        scan_genes(cohort.keep_samples(part == k, "in another study")) for k in range(STUDY_COUNT)
    ]
    combined = cnvstat.meta(parts)
    print_table(
        [
            format_error_ratios("`scan`", scan_genes(cohort)),
            format_error_ratios("`omnibus`", cnvstat.omnibus(cohort, sets=sets, **options)),
            format_error_ratios(f"`meta` of {STUDY_COUNT} scans", combined),
            format_error_ratios(
                "The same, `p_asymptotic`", combined.with_columns(p="p_asymptotic")
            ),
        ]
    )


if __name__ == "__main__":
    run_script(main)
