"""The coverage and median of a scan's odds ratios, in 50,000 samples with a covariate.

python -m validation.estimates
"""

import numpy as np
from scipy import sparse

from cnvstat.methods.tables import get_floats, run_regression_tests
from cnvstat.models.logistic import LogisticModel
from cnvstat.simulation.traits import compute_case_probabilities
from validation.reporting import print_table
from validation.script import make_parser, run_script

CONTROLS_PER_CASE = 1, 9, 99, 499
ODDS_RATIOS = 1, 3, 20


def simulate_carriers(rng, is_case, expected_counts, odds_ratio):
    """Return one column per expected carrier count, with this odds ratio in any stratum."""
    groups = np.flatnonzero(is_case), np.flatnonzero(~is_case)
    columns = []
    for odds in expected_counts / is_case.size:
        rates = odds * odds_ratio / (1 + odds * odds_ratio), odds / (1 + odds)
        parts = [
            rng.choice(group, rng.binomial(group.size, rate), replace=False)
            for group, rate in zip(groups, rates, strict=True)
        ]
        columns.append(np.sort(np.concatenate(parts)))
    starts = np.cumsum([0, *map(len, columns)])
    parts = np.ones(starts[-1]), np.concatenate(columns), starts
    return sparse.csc_array(parts, (is_case.size, len(columns)))


def measure_estimates(controls_per_case, odds_ratio, estimator, sample_count, locus_count):
    """Return the coverage, the median odds ratio, and the fraction with the score's sign.

    Carrier counts are log-uniform from 1 to 300.
    """
    rng = np.random.default_rng([controls_per_case, odds_ratio])
    x, case_fraction = rng.normal(size=(sample_count, 1)), 1 / (1 + controls_per_case)
    is_case = rng.random(sample_count) < compute_case_probabilities(x[:, 0] / 2, case_fraction)
    counts = np.geomspace(1, 300, locus_count) / (1 + case_fraction * (odds_ratio - 1))
    matrix = simulate_carriers(rng, is_case, counts, odds_ratio)
    model = LogisticModel.fit(is_case * 1.0, x, estimator=estimator)
    tests = run_regression_tests(model, matrix, penalize=True).drop_nulls("p")
    is_covered = (tests["ci_low"] <= odds_ratio) & (tests["ci_high"] >= odds_ratio)
    agreement = np.mean(get_floats(tests, "beta") * get_floats(tests, "statistic") >= 0)
    return is_covered.mean(), tests["odds_ratio"].median(), agreement


def main(arguments=None):
    sizes = (5000, 20) if make_parser(__doc__).parse_args(arguments).smoke else (50_000, 3000)
    for estimator in "log-f", "firth":
        rows = []
        for ratio in CONTROLS_PER_CASE:
            cells = {k: measure_estimates(ratio, k, estimator, *sizes) for k in ODDS_RATIOS}
            row = {f"odds ratio {k}": f"{cell[0]:.1%} ({cell[1]:.2f})" for k, cell in cells.items()}
            agreement = min(cell[2] for cell in cells.values())
            rows.append({estimator: f"1:{ratio}", **row, "score's sign": f"{agreement:.0%}"})
        print_table(rows)


if __name__ == "__main__":
    run_script(main)
