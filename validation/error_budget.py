"""How often the report of `analyze` has a finding when no CNV affects the trait.

python -m validation.error_budget
"""

import numpy as np
import polars as pl

import cnvstat
from cnvstat.report.findings import classify_results
from validation.reporting import print_table
from validation.script import make_parser, run_script
from validation.set_null import draw_case_status

TRAITS_PER_RUN = 10


def analyze_null_traits(seed, sample_count, trait_count):
    """Analyze binary and continuous traits that depend on the batch, as the call rate does."""
    study = cnvstat.simulate(people=sample_count, effect=0, seed=seed)
    rng, batch = np.random.default_rng(seed), study.cohort.samples["batch"].cast(float).to_numpy()
    traits = [
        pl.Series(f"t{index}", batch / 4 + rng.normal(size=sample_count))
        if index % 5 == 4
        else draw_case_status(rng, f"t{index}", batch / 2, (0.5, 0.2)[index % 2])
        for index in range(trait_count)
    ]
    sets = dict(list(study.sets.items())[::5])
    cohort = cnvstat.Cohort.from_frames(
        study.cohort.samples.with_columns(traits), study.cohort.calls
    )
    return cnvstat.analyze(cohort, trait="t*", genes=study.genes, sets=sets)


def find_traits_with_findings(tables, trait_count, include_suggestive=False):
    """Return the traits that would have a finding in a run of `trait_count` traits."""
    traits = set()
    for result in classify_results(tables, trait_count).values():
        traits |= set(result.findings["trait"])
        traits |= set(result.suggestive["trait"]) if include_suggestive else set()
    return traits


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("--runs", type=int, default=20, help="the number of simulated cohorts")
    options = parser.parse_args(arguments)
    run_count, trait_count = (1, 2) if options.smoke else (options.runs, TRAITS_PER_RUN)
    runs = [analyze_null_traits(seed, 600, trait_count) for seed in range(run_count)]
    single = sum(len(find_traits_with_findings(tables, 1)) for tables in runs)
    suggestive = sum(len(find_traits_with_findings(tables, 1, True)) for tables in runs)
    many = sum(bool(find_traits_with_findings(tables, trait_count)) for tables in runs)
    report_count = run_count * trait_count
    row = {
        "single-trait reports with a finding": f"{single} of {report_count}",
        "with a finding or a suggestive result": f"{suggestive} of {report_count}",
        f"runs of {trait_count} traits with a finding": f"{many} of {run_count}",
    }
    print_table([row])


if __name__ == "__main__":
    run_script(main)
