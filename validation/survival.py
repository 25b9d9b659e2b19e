"""False positives for times to event, when a covariate affects the hazard, censoring and calls.

python -m validation.survival [--scan-traits N] [--set-traits N] [--kernel-traits N]

In the families, loci are inherited, and log times are normal with a heritability of 0.6.
"""

from types import SimpleNamespace

import numpy as np
import polars as pl

import cnvstat
from cnvstat.simulation.traits import draw_survival_times
from validation.relatives import RelatedStudy
from validation.reporting import print_table
from validation.script import make_parser, run_script

LEVELS = 0.05, 1e-2, 1e-3, 1e-4


def simulate_study(sample_count, event_fraction, trait_count):
    """Return a study, and its cohort with null traits. The times are rounded to give ties."""
    study, rng = cnvstat.simulate(people=sample_count, effect=0), np.random.default_rng(1)
    # Later batches have more calls, a higher hazard and shorter follow-up.
    batch = study.cohort.samples["batch"].cast(int).to_numpy()
    age, columns = rng.normal(size=sample_count), {}
    for index in range(trait_count):
        follow_up = rng.uniform(1, 15, sample_count) * np.exp(-0.4 * batch - 0.3 * age)
        time, event = draw_survival_times(rng, 0.4 * batch + 0.5 * age, follow_up, event_fraction)
        columns |= {f"time_{index}": np.ceil(100 * time), f"event_{index}": event * 1}
    return study, study.cohort.with_columns(pl.DataFrame({"age": age, **columns}).get_columns())


def simulate_families(sample_count, event_fraction, trait_count):
    """Return the annotations of a study of relatives, and its cohort with null traits."""
    study, columns = RelatedStudy("families", sample_count, sample_count // 2), {}
    for index in range(trait_count):
        onset, follow_up = (
            np.exp(-study.draw_trait(None) / 2),
            study.rng.uniform(1, 15, sample_count),
        )
        onset /= np.quantile(onset / follow_up, event_fraction)
        time, event = np.minimum(onset, follow_up).round(3), onset <= follow_up
        columns |= {f"time_{index}": time, f"event_{index}": event * 1}
    samples = study.samples.with_columns(**columns, batch=study.rng.integers(3, size=sample_count))
    return SimpleNamespace(**study.build_annotations()), cnvstat.read(study.build_calls(), samples)


def format_rates(table):
    """Return the false positives as multiples of each level at which 10 or more are expected."""
    p = table["p"].drop_nulls()
    rates = {f"{a:g}": f"{(p < a).mean() / a:.2f}" if len(p) * a >= 10 else "" for a in LEVELS}
    return {"tests": f"{len(p):,}", **rates}


def run_tests(study, cohort, scan_count, set_count, kernel_count):
    """Yield the name and table of each test. A scan's duplicated regressors count once."""

    def select_traits(count):
        traits = [f"time_{index}" for index in range(count)]
        events = ",".join(f"event_{index}" for index in range(count))
        return {"trait": traits, "event": events, "covariates": ["batch", "age"], "threads": 1}

    sets = {"genes": study.genes, "sets": study.sets, "set_null": "paper"}
    scan = cnvstat.scan(
        cohort, genes=study.genes, models="any", replicates=0, **select_traits(scan_count)
    )
    scan = scan.filter(pl.struct("trait", pl.col("statistic").abs()).is_first_distinct())
    yield "`scan`", scan
    yield "`burden`", cnvstat.burden(cohort, **select_traits(set_count))
    yield "`enrich`", cnvstat.enrich(cohort, **sets, **select_traits(set_count))
    if not kernel_count:
        return
    yield "`ccret`", cnvstat.ccret(cohort, **sets, **select_traits(kernel_count))
    yield "`ckat`", cnvstat.ckat(cohort, by="chromosome", **select_traits(kernel_count))
    yield "`concur`", cnvstat.concur(cohort, by="chromosome", **select_traits(kernel_count))


# The simulator, the fraction of events and the sample count.
DESIGNS = {
    "1%": (simulate_study, 0.01, 20_000),
    "10%": (simulate_study, 0.1, 6000),
    "50%": (simulate_study, 0.5, 2000),
    "families-5%": (simulate_families, 0.05, 4000),
    "families-50%": (simulate_families, 0.5, 2000),
}


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("--scan-traits", type=int, default=40)
    parser.add_argument("--set-traits", type=int, default=100)
    parser.add_argument("--kernel-traits", type=int, default=50)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=DESIGNS)
    options = parser.parse_args(arguments)
    counts = options.scan_traits, options.set_traits, options.kernel_traits
    counts = (1, 1, 1) if options.smoke else counts
    for design in ["50%", "families-50%"] if options.smoke else options.designs:
        simulate, event_fraction, sample_count = DESIGNS[design]
        study, cohort = simulate(
            200 if options.smoke else sample_count, event_fraction, max(counts)
        )
        print_table(
            [
                {"events": design, "test": name, **format_rates(table)}
                for name, table in run_tests(study, cohort, *counts)
            ]
        )


if __name__ == "__main__":
    run_script(main)
