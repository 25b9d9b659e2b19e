"""False positives of the default scan where sex or missing genotypes differ between groups.

python -m validation.scan_confounding
"""

import numpy as np
import polars as pl

import cnvstat
from validation.locus_studies import compute_error_ratios, make_calls, make_cohort, make_loci
from validation.reporting import print_table
from validation.script import make_parser, run_script

LEVELS = 0.05, 1e-2, 1e-3


def scan_sex_chromosome(rng, chrom, sample_count, locus_count):
    """Males are 80% of cases and 50% of controls. They have twice the calls on X, and all on Y."""
    status = np.arange(sample_count) % 2
    is_male = rng.random(sample_count) < np.where(status, 0.8, 0.5)
    rates = np.where(is_male, 0.06, 0.03 * (chrom == "X"))
    changes = -1 * (rng.random((sample_count, locus_count)) < rates[:, None])
    calls = make_calls(changes, make_loci(locus_count, chrom))
    cohort = make_cohort(calls, phenotype=status, sex=np.where(is_male, "male", "female"))
    return cnvstat.scan(cohort, covariates="none", models="del", replicates=0)


def simulate_no_calls(rng, sample_count, locus_count):
    """Common deletions have no-calls in 4% of cases and 2% of controls."""
    status, loci = np.arange(sample_count) % 2, make_loci(locus_count)
    is_missing = rng.random((sample_count, locus_count)) < np.where(status, 0.04, 0.02)[:, None]
    changes = -1 * (rng.random(is_missing.shape) < 0.6) * ~is_missing
    return make_cohort(make_calls(changes, loci), make_calls(is_missing, loci), phenotype=status)


def scan_with_no_calls(rng, sample_count, locus_count):
    cohort = simulate_no_calls(rng, sample_count, locus_count)
    return cnvstat.scan(cohort, models="del", replicates=0)


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    size, repeats, rng = (
        (400, 20) if smoke else (1000, 2000),
        1 if smoke else 30,
        np.random.default_rng(1),
    )
    scenarios = {
        "X, `--covariates none`": lambda: scan_sex_chromosome(rng, "X", *size),
        "Y, `--covariates none`": lambda: scan_sex_chromosome(rng, "Y", *size),
        "No-calls in 4% of cases and 2% of controls": lambda: scan_with_no_calls(rng, *size),
    }
    rows = []
    for name, run_scenario in scenarios.items():
        table = pl.concat([run_scenario().select("p") for _ in range(repeats)])
        ratios = compute_error_ratios(table, LEVELS)
        rows.append(
            {"scenario": name, "tests": f"{table['p'].count():,}"}
            | {f"p < {level:g}": f"{ratio:.2f}" for level, ratio in ratios.items()}
        )
    print_table(rows)


if __name__ == "__main__":
    run_script(main)
