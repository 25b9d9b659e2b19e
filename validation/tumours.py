"""Scans of tumours under hard nulls: genomic instability, and broad effects beside null loci.

python -m validation.tumours [--cohort simulated|ovarian] [--traits 40]
"""

import numpy as np
import polars as pl

import cnvstat
from cnvstat.data.aneuploidy import AlteredFractions, build_arm_cohort
from cnvstat.simulation.genome import AUTOSOMES, simulate_intervals
from cnvstat.simulation.traits import compute_case_probabilities
from validation.reporting import print_table
from validation.script import get_data_directory, make_parser, run_script

LEVELS = 0.05, 1e-3


def read_cohort(name, is_smoke):
    if name == "simulated":
        study = cnvstat.simulate_tumours(tumours=100 if is_smoke else 500, effect=0)
        return cnvstat.read(study.segments, study.samples)
    directory = get_data_directory() / "ovarian"
    sheet = directory / "TCGA-OV-Clinical-Table_S1.2.tsv"
    return cnvstat.read(directory / "OV.snp6.hg19.seg.gz", sheet)


def scan_traits(rng, cohort, log_odds, trait_count, **options):
    """Draw binary traits with `log_odds`, and scan them."""
    probabilities = compute_case_probabilities(log_odds, 0.4)
    traits = [
        pl.Series(f"null_{index}", 1 * (rng.random(log_odds.size) < probabilities))
        for index in range(trait_count)
    ]
    return cnvstat.scan(cohort.with_columns(traits), trait="null_*", replicates=0, **options)


def summarize_error_rates(p):
    p = p.drop_nulls()
    ratios = {f"× nominal at {level:g}": f"{(p < level).mean() / level:.2f}" for level in LEVELS}
    return {"tests": len(p), **ratios}


def run_instability(rng, cohort, trait_count, locus_count):
    """The trait depends on the fraction of the genome altered, and on no locus."""
    regions = AUTOSOMES.to_frame(simulate_intervals(rng, locus_count, median_kb=25))
    fractions, rows = AlteredFractions.from_cohort(cohort).sum_fractions(), []
    scores = (fractions - fractions.mean()) / fractions.std()
    for odds_ratio, covariates in (1, "auto"), (1.2, "auto"), (2, "auto"), (2, "none"):
        count = trait_count if covariates == "auto" else max(trait_count // 4, 1)
        log_odds = np.log(odds_ratio) * scores
        table = scan_traits(rng, cohort, log_odds, count, regions=regions, covariates=covariates)
        rows.append(
            {"odds ratio per SD": odds_ratio, "--covariates": covariates}
            | summarize_error_rates(table["p"])
            | {"with a signal": f"{table.drop_nulls('signal')['trait'].n_unique()} of {count}"}
        )
    print_table(rows)


def run_broad_effect(rng, cohort, trait_count):
    """The trait depends on a gain of 8q, and on no locus within it."""
    gains = build_arm_cohort(cohort).calls.filter(pl.col("start") > 1, pl.col("change") > 0)
    log_odds = np.zeros(len(cohort.samples))
    log_odds[gains.filter(chrom="8")["person"]] = np.log(8)
    starts = np.arange(48_000_000, 146_000_000, 250_000)
    regions = pl.DataFrame({"chrom": "8", "start": starts, "end": starts + 25_000})
    table = scan_traits(rng, cohort, log_odds, trait_count, regions=regions)
    scopes = cnvstat.signals(table).group_by("trait").agg(pl.col("scope").sort().str.join(","))
    print_table(
        {"p-value": name} | summarize_error_rates(table[name]) for name in ("p", "p_given_arm")
    )
    print_table(
        scopes["scope"].value_counts(sort=True, name="traits").to_dicts() or [{"scope": ""}]
    )


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("--cohort", choices=["simulated", "ovarian"], default="simulated")
    parser.add_argument("--traits", type=int, default=40)
    options = parser.parse_args(arguments)
    rng, cohort = np.random.default_rng(1), read_cohort(options.cohort, options.smoke)
    trait_count, locus_count = (1, 3) if options.smoke else (options.traits, 300)
    run_instability(rng, cohort, trait_count, locus_count)
    run_broad_effect(rng, cohort, trait_count)


if __name__ == "__main__":
    run_script(main)
