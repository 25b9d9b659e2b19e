"""The simulation study of Cheng et al. (2018): python -m validation.dptest_paper.

The comparison with CBS needs R's DNAcopy, and is skipped without R.
"""

from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from validation.dptest_peers import run_cbs_t_test, run_cnvtest
from validation.dptest_studies import (
    SMOKE_SIZE,
    find_significant_regions,
    score_calls,
    simulate_paper_study,
)
from validation.reporting import plot_power, print_table, save_figure
from validation.script import has_r_package, make_parser, run_script

LENGTHS, FREQUENCIES, SHIFTS = (20, 30), (0.2, 0.3, 0.4, 0.5), (0.5, 0.75, 1, 1.25)
STUDY_COUNT, SLOW_STUDY_COUNT = 10, 1
SLOW_CELLS = [(20, 0.5, 1), (20, 0.4, 1), (20, 0.5, 0.5)]
CUTOFFS = (None, 3, 2)


def simulate_studies(length, p1, shift, count, size):
    rng = np.random.default_rng([length, round(100 * p1), round(100 * shift)])
    return [simulate_paper_study(rng, p1, shift, length, **size) for _ in range(count)]


def compute_mean_scores(method, studies):
    return np.mean([score_calls(method(*study[:2]), study) for study in studies], axis=0)


def score_methods(studies, **extra_methods):
    """Score each method. As in the paper, tuned CNVtest uses the cut-off that detects most."""
    rng = np.random.default_rng(1)
    by_cutoff = [
        compute_mean_scores(lambda z, y, c=c: run_cnvtest(z, y, c), studies) for c in CUTOFFS
    ]
    return {
        "DPtest": compute_mean_scores(lambda z, y: find_significant_regions(rng, z, y), studies),
        "CNVtest": by_cutoff[0],
        "CNVtest, tuned": max(by_cutoff, key=lambda scores: scores[0]),
        **{name: compute_mean_scores(method, studies) for name, method in extra_methods.items()},
    }


def format_row(label, scores):
    return label | {name: f"{s[0]:.1f} / {s[1]:.2f} / {s[2]:.0%}" for name, s in scores.items()}


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    size, study_count = (SMOKE_SIZE, 1) if smoke else ({}, STUDY_COUNT)
    axes = LENGTHS, FREQUENCIES, SHIFTS
    lengths, frequencies, shifts = (LENGTHS[:1], FREQUENCIES[:2], SHIFTS[2:3]) if smoke else axes
    print("Regions found of 5 / false calls / true probes called.\n")
    grid = {
        key: score_methods(simulate_studies(*key, study_count, size))
        for key in product(lengths, frequencies, shifts)
    }
    print_table(format_row({"S": s, "p1": p1, "μ": mu}, grid[s, p1, mu]) for s, p1, mu in grid)
    means = {name: np.mean([c[name] for c in grid.values()], axis=0) for name in grid[20, 0.2, 1]}
    print_table([format_row({"cells": "all"}, means)])
    curves = {
        f"S = {s}, p1 = {p1}": {
            mu: {name: scores[0] / 5 for name, scores in grid[s, p1, mu].items()} for mu in shifts
        }
        for s, p1 in product(lengths, frequencies[1:])
    }
    save_figure(plot_power(curves, "μ", 3), "dptest_power.png", smoke)

    rng = np.random.default_rng(2)
    slow_methods = {
        "paper's recipe": lambda z, y: find_significant_regions(rng, z, y, recipe="paper")
    }
    if has_r_package("DNAcopy"):
        slow_methods["CBS + t"] = run_cbs_t_test
    print_table(
        format_row(
            {"S": s, "p1": p1, "μ": mu},
            score_methods(simulate_studies(s, p1, mu, SLOW_STUDY_COUNT, size), **slow_methods),
        )
        for s, p1, mu in SLOW_CELLS[: 1 if smoke else None]
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        run_script(main)
