"""The error of each large-sample approximation, relative to the exact computation.

python -m validation.approximations
"""

from functools import partial
from unittest import mock

import cnvstat
from cnvstat.methods import concur
from cnvstat.methods.ckat import kernel
from cnvstat.stats import spectrum
from validation.reporting import print_table
from validation.script import get_data_directory, make_parser, run_script


def measure_errors(name, run_test, module, limit_name, limit):
    """Compare the results with the size limit `module.limit_name` at `limit` and without it."""
    with mock.patch.object(module, limit_name, limit):
        approximate = run_test()
    with mock.patch.object(module, limit_name, 10**9):
        exact = run_test()
    errors = {c: (approximate[c] / exact[c] - 1).abs().max() for c in ("statistic", "p_asymptotic")}
    row = {"test": name, "tests": len(exact), "maximum carriers": exact["carriers"].max()}
    return row | {f"largest relative error in {c}": f"{error:.1e}" for c, error in errors.items()}


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("calls", nargs="?", help="the default is the public autism data")
    options = parser.parse_args(arguments)
    simulated = cnvstat.simulate(people=150 if options.smoke else 16_000, effect=0).cohort
    cohort = simulated
    if not options.smoke:
        cohort = cnvstat.read(options.calls or get_data_directory() / "autism/agp.cnv")
    landmarks = kernel, "MAX_EXACT_CARRIERS", 0
    lanczos = spectrum, "MAX_EXACT_COLUMNS", spectrum.MAX_EXACT_COLUMNS
    # As coarse as at 500,000 samples: about every fifth breakpoint.
    averaged = concur, "MAX_EXACT_ENTRIES", 100_000
    comparisons = {
        "CKAT, genome": (partial(cnvstat.ckat, cohort, by="genome"), landmarks),
        "CKAT, chromosome 1": (
            partial(cnvstat.ckat, simulated, regions="1:1-250000000"),
            landmarks,
        ),
        "CONCUR, simulated": (partial(cnvstat.concur, simulated), averaged),
        "CCRET dosage": (partial(cnvstat.ccret, cohort), lanczos),
        "CCRET length": (partial(cnvstat.ccret, cohort, feature="length"), lanczos),
    }
    print_table(
        measure_errors(name, partial(run_test, covariates=["sex"]), *limit)
        for name, (run_test, limit) in comparisons.items()
    )


if __name__ == "__main__":
    run_script(main)
