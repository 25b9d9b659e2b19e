"""How often a 95% credible set contains a causal gene, with rare deletions of varying extent.

python -m validation.finemap_coverage
"""

import numpy as np
import polars as pl

import cnvstat
from validation.ragged_deletions import GENE_COUNT, GENES, simulate_study
from validation.reporting import print_table
from validation.script import make_parser, run_script

# Samples, carriers of any deletion, the fraction of cases, and each causal gene's effect.
SCENARIOS = {
    "continuous": (6000, 120, None, 0.8),
    "binary, 1:1": (6000, 120, 0.5, 2.0),
    "binary, 1:99": (20_000, 200, 0.01, 3.0),
    "binary, 1:99, strong": (20_000, 400, 0.01, 3.4),
}


def measure_coverage(rng, scenario, causal_count, study_count):
    sets = []
    for _ in range(study_count):
        causal = rng.choice(GENE_COUNT, causal_count, replace=False)
        cohort = simulate_study(rng, *scenario, causal)
        table = cnvstat.finemap(cohort, genes=GENES, replicates=0, threads=1)
        is_causal = pl.any_horizontal(
            (pl.col("start") <= end) & (pl.col("end") >= start)
            for start, end in GENES[causal].select("start", "end").rows()
        )
        members = table.drop_nulls("credible_set").group_by("credible_set")
        sets.append(members.agg(pl.len(), is_covering=is_causal.any()))
    sets = pl.concat(sets)
    return {
        "causal genes": causal_count,
        "sets": len(sets),
        "coverage": f"{sets['is_covering'].mean() or 0:.1%}",
        "mean size": f"{sets['len'].mean() or 0:.1f}",
    }


def main(arguments=None):
    is_smoke = make_parser(__doc__).parse_args(arguments).smoke
    rng = np.random.default_rng(1)
    print_table(
        {"trait": name} | measure_coverage(rng, scenario, causal_count, 1 if is_smoke else 100)
        for name, scenario in SCENARIOS.items()
        for causal_count in (1, 2)
    )


if __name__ == "__main__":
    run_script(main)
