"""DPtest's solver against the paper's cyclic descent: python -m validation.dptest_solver."""

import numpy as np

import cnvstat
from cnvstat.methods.dptest.solver import Penalty, compute_fitted_values, solve_fused_lasso
from validation.dptest_peers import compute_objective, run_cyclic_descent
from validation.reporting import print_table
from validation.script import make_parser, run_script

CROSS_VALIDATED = Penalty(7.9, 0.4)


def to_arrays(study):
    """Return the log2 ratios and the trait of a simulated study with two equal groups."""
    values = study.ratios.drop("chrom", "position").to_numpy(order="c")
    return values, np.float32([1, -1]).repeat(values.shape[1] // 2)


def fit_jumps(values, y, tolerance=1e-4):
    fit = compute_fitted_values(
        values, y, CROSS_VALIDATED, solve_fused_lasso(values, y, CROSS_VALIDATED, tolerance)
    )
    return np.diff(fit.astype(float), axis=0)


def iter_objective_gaps(values, y, step):
    solver_objective, jumps = (
        compute_objective(values, y, fit_jumps(values, y), CROSS_VALIDATED),
        None,
    )
    for sweeps in range(step, 5 * step, step):
        jumps = run_cyclic_descent(values, y, CROSS_VALIDATED, step, jumps)
        gap = compute_objective(values, y, jumps, CROSS_VALIDATED) / solver_objective - 1
        yield {"sweeps": sweeps, "relative excess objective": f"{gap:.1e}"}


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    size = {"probes": 200, "regions": 1, "cases": 10, "controls": 10} if smoke else {}
    values, y = to_arrays(cnvstat.simulate_probes(**size))
    print_table(iter_objective_gaps(values, y, 10 if smoke else 1000))
    values, y = values.astype(float), y.astype(float)
    jumps = fit_jumps(values, y, 1e-8)
    max_change = np.abs(run_cyclic_descent(values, y, CROSS_VALIDATED, 1, jumps) - jumps).max()
    print(f"At tolerance 1e-8, one cyclic sweep changes the fit by at most {max_change:.0e}.")


if __name__ == "__main__":
    run_script(main)
