"""False positives when a fifth of 4,000 samples have 1.5 times the SD and a third of the loci.

python -m validation.unequal_variance [--traits N] [--kernel-traits N]
"""

import numpy as np
import polars as pl

import cnvstat
from validation.reporting import print_table
from validation.script import make_parser, run_script

LEVELS = 0.05, 1e-2, 1e-3, 1e-4
DISTRIBUTIONS = {
    "normal": lambda rng, size: rng.normal(size=size),
    "log-normal": lambda rng, size: rng.lognormal(size=size),
    "t(4)": lambda rng, size: rng.standard_t(4, size),
}


def simulate_study(sample_count, distribution, trait_count):
    """Return a study and its cohort, in which only the noisy group has calls on chr1 to chr5."""
    study, rng = cnvstat.simulate(people=sample_count, effect=0), np.random.default_rng(1)
    is_noisy = np.arange(sample_count) % 5 == 0
    noise = DISTRIBUTIONS[distribution](rng, (trait_count, sample_count))
    traits = [pl.Series(f"t{k}", y * np.where(is_noisy, 1.5, 1)) for k, y in enumerate(noise)]
    cohort = study.cohort.with_columns([*traits, pl.Series("group", is_noisy * 1)])
    is_private = cohort.calls["chrom"].cast(str).is_in(list("12345")).to_numpy()
    return study, cohort.keep_calls(is_noisy[cohort.sample_indices] | ~is_private, "not assayed")


def format_rates(table):
    """Return the false positives as multiples of each level at which 20 or more are expected."""
    p = table["p"].drop_nulls()
    return {f"{a:g}": f"{(p < a).mean() / a:.2f}" if len(p) * a >= 20 else "" for a in LEVELS}


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("--traits", type=int, default=150)
    parser.add_argument("--kernel-traits", type=int, default=30)
    options, rows = parser.parse_args(arguments), []
    sizes = (300, 2, 1) if options.smoke else (4000, options.traits, options.kernel_traits)
    for distribution in list(DISTRIBUTIONS)[: 1 if options.smoke else None]:
        study, cohort = simulate_study(sizes[0], distribution, sizes[1])
        model = {"trait": "t*", "covariates": ["group"]}
        few = model | {"trait": [f"t{k}" for k in range(sizes[2])]}
        sets = {"genes": study.genes, "sets": study.sets, "set_null": "paper"}
        tables = {
            "scan": cnvstat.scan(cohort, replicates=0, **model),
            "burden": cnvstat.burden(cohort, **model),
            "enrich": cnvstat.enrich(cohort, **sets, **model),
            "ccret": cnvstat.ccret(cohort, **sets, **few),
            "ckat": cnvstat.ckat(cohort, by="chromosome", **few),
            "concur": cnvstat.concur(cohort, by="chromosome", **few),
        }
        rows += [
            {"residuals": distribution, "test": f"`{name}`", **format_rates(table)}
            for name, table in tables.items()
        ]
    print_table(rows)


if __name__ == "__main__":
    run_script(main)
