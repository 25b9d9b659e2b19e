"""False positives of --interaction and --stratify where each CNV has a main effect.

python -m validation.interaction [--samples N] [--traits N]

The trait depends on sex, a polygenic score, a four-level ancestry and every CNV, with no
interaction. Each sample carries at most one CNV, and 1% of the non-carriers are affected.
"""

import numpy as np
import polars as pl
from scipy.special import expit

import cnvstat
from cnvstat.api.cohort import Cohort
from validation.reporting import print_table
from validation.script import make_parser, run_script

LEVELS = 0.05, 0.01, 1e-3
# The trait's type, each CNV's frequency, their number, and their odds ratio or hazard ratio.
SCENARIOS = [
    ("binary", 0.001, 30, 10),
    ("binary", 0.005, 30, 3),
    ("binary", 0.05, 3, 3),
    ("survival", 0.001, 30, 10),
    ("continuous", 0.001, 30, 3),
]
MODIFIERS = [("interaction", "sex"), ("interaction", "score"), ("stratify", "ancestry")]


def simulate_cohort(rng, sample_count, trait_count, kind, frequency, locus_count, ratio):
    """Return a cohort with the traits t0, t1, ... and, for survival, the events e0, e1, ..."""
    carrier_count = round(frequency * sample_count)
    loci = np.repeat(np.arange(locus_count), carrier_count)
    calls = pl.DataFrame({"person": np.arange(loci.size), "start": 1 + loci * 10**6})
    calls = calls.with_columns(chrom=pl.lit("1"), end=pl.col("start") + 10**5, change=-1)
    sex, score = rng.integers(1, 3, sample_count), rng.normal(size=sample_count)
    ancestry = rng.choice(4, sample_count, p=[0.6, 0.2, 0.12, 0.08])
    predictor = 0.7 * (sex - 1.5) + 0.5 * score + 0.2 * ancestry
    predictor += np.log(0.01 / np.exp(predictor).mean())
    predictor[: loci.size] += np.log(ratio)
    columns = {"sex": sex, "score": score, "ancestry": ancestry}
    for index in range(trait_count):
        if kind == "binary":
            columns[f"t{index}"] = (rng.random(sample_count) < expit(predictor)).astype(int)
        elif kind == "continuous":
            columns[f"t{index}"] = predictor + rng.lognormal(0, 0.7, sample_count)
        else:
            times = rng.exponential(np.exp(-predictor))
            ends = rng.uniform(0.5, 1.5, sample_count)
            columns[f"t{index}"] = np.minimum(times, ends)
            columns[f"e{index}"] = (times < ends).astype(int)
    names = [f"s{index:07}" for index in range(sample_count)]
    return Cohort.from_frames(pl.DataFrame({"sample": names, **columns}), calls)


def compute_null_p(cohort, kind, option, column):
    """Return the p-value of the interaction or heterogeneity of each locus in each trait."""
    options = {option: column, "event": "e*" if kind == "survival" else None}
    table = cnvstat.scan(
        cohort, trait="t*", covariates="auto,score", models="del", replicates=0, **options
    )
    name = "p_interaction" if option == "interaction" else "p_heterogeneity"
    return table.unique(["trait", "start"])[name]


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("--samples", type=int, default=40_000)
    parser.add_argument("--traits", type=int, default=30)
    options, rows = parser.parse_args(arguments), []
    sizes = (10_000, 1) if options.smoke else (options.samples, options.traits)
    for seed, scenario in enumerate(SCENARIOS[1:2] if options.smoke else SCENARIOS):
        kind, frequency, _, ratio = scenario
        cohort = simulate_cohort(np.random.default_rng(seed), *sizes, *scenario)
        effect = f"slope {np.log(ratio):.1f}" if kind == "continuous" else f"ratio {ratio}"
        for option, column in MODIFIERS:
            p = compute_null_p(cohort, kind, option, column).drop_nulls()
            rates = {f"{a:g}": f"{(p <= a).mean():.4f}" if len(p) * a >= 2 else "" for a in LEVELS}
            labels = {"trait": kind, "carriers": round(frequency * sizes[0]), "effect": effect}
            rows.append({**labels, "option": f"`--{option} {column}`", "tests": len(p), **rates})
    print_table(rows)


if __name__ == "__main__":
    run_script(main)
