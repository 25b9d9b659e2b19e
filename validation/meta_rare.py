"""The false positives, power and estimates of `meta` on rare carriers, beside a pooled scan.

python -m validation.meta_rare
"""

import numpy as np
import polars as pl
from scipy import sparse

import cnvstat
from cnvstat.methods.tables import run_regression_tests
from cnvstat.models.logistic import LogisticModel
from validation.estimates import simulate_carriers
from validation.reporting import print_table
from validation.script import make_parser, run_script

P_COLUMNS = "p", "p_random", "p_heterogeneity", "p_asymptotic"


def scan_matrix(is_case, covariates, matrix, estimator="log-f"):
    model = LogisticModel.fit(is_case * 1.0, covariates, estimator=estimator)
    carriers, cases = np.diff(matrix.indptr), (matrix.T @ is_case).astype(int)
    return run_regression_tests(model, matrix, penalize=True).with_columns(
        gene=pl.int_range(pl.len()).cast(str),
        model=pl.lit("del"),
        carriers=carriers,
        case_carriers=cases,
        control_carriers=carriers - cases,
    )


def simulate_studies(sizes, frequencies, odds_ratio, estimator="log-f", pool=False):
    """Return the meta-analysis of studies with (cases, controls) = `sizes`, and the pooled scan."""
    rng = np.random.default_rng(1)
    traits = [np.arange(cases + controls) < cases for cases, controls in sizes]
    matrices = [simulate_carriers(rng, y, frequencies * y.size, odds_ratio) for y in traits]
    tables = [
        scan_matrix(y, rng.normal(size=(y.size, 1)) + y[:, None] / 2, matrix, estimator)
        for y, matrix in zip(traits, matrices, strict=True)
    ]
    if not pool:
        return cnvstat.meta(tables), None
    study = np.repeat(np.eye(len(sizes)), [y.size for y in traits], axis=0)
    pooled = scan_matrix(np.concatenate(traits), study, sparse.vstack(matrices, format="csc"))
    return cnvstat.meta(tables), pooled


def compute_inflation(table, column, level):
    """Return the rate of p-values below `level`, among tested loci, as a multiple of `level`."""
    return (table[column] < level).sum() / table["p"].count() / level


def main(arguments=None):
    count = 20 if make_parser(__doc__).parse_args(arguments).smoke else 10_000
    rare, wide = np.geomspace(2e-5, 1e-3, count), np.geomspace(2e-4, 0.03, count)
    scenarios = {
        "5 of 100:49,900": ([(100, 49_900)] * 5, rare, "log-f"),
        "The same, with Firth's estimates": ([(100, 49_900)] * 5, rare, "firth"),
        "10 of 50:4,950": ([(50, 4950)] * 10, np.full(count, 4e-4), "log-f"),
        "1:1, 1:9 and 1:99": ([(1000, 1000), (500, 4500), (100, 9900)], wide, "log-f"),
    }
    rows = []
    for name, (sizes, frequencies, estimator) in scenarios.items():
        table = simulate_studies(sizes, frequencies, 1, estimator)[0]
        row = {"null studies": name, "median odds ratio": f"{np.exp(table['beta'].median()):.2f}"}
        for column in P_COLUMNS:
            rates = (f"{compute_inflation(table, column, a):.2f}" for a in (0.05, 0.01, 0.001))
            row[column] = ", ".join(rates) if table[column].count() else "NA"
        rows.append(row)
    print_table(rows)
    tables = simulate_studies([(50, 4950)] * 10, np.full(count // 4, 4e-4), 20, pool=True)
    print_table(
        {
            "odds ratio 20": name,
            "median odds ratio": f"{np.exp(table['beta'].median()):.1f}",
            **{f"power at {a:g}": f"{(table['p'] < a).mean():.2f}" for a in (1e-4, 1e-5, 2.5e-6)},
        }
        for name, table in zip(("meta", "pooled"), tables, strict=True)
    )


if __name__ == "__main__":
    run_script(main)
