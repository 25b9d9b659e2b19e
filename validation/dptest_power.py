"""DPtest's power and false discovery rate: python -m validation.dptest_power."""

import numpy as np
from threadpoolctl import threadpool_limits

from validation.dptest_studies import (
    SMOKE_SIZE,
    find_significant_regions,
    score_calls,
    simulate_paper_study,
)
from validation.reporting import print_table
from validation.script import make_parser, run_script

RUN_COUNT, RUN_COUNT_WITHOUT_TARGET, POOLED_RUN_COUNT = 100, 40, 20
# Each design, and its target for the mean number of the 5 regions detected.
DESIGNS = [
    ({"p1": 0.5, "shift": 1}, 4.9),
    ({"p1": 0.4, "shift": 1}, 3.6),
    ({"p1": 0.5, "shift": 0.5}, 2.8),
    ({"p1": 0.4, "shift": 1, "common": 10}, 3.0),
    ({"p1": 0.3, "shift": 1}, ""),
    ({"p1": 0.4, "shift": 0.5}, ""),
    ({"p1": 0.4, "shift": 1, "length": 30}, ""),
    ({"p1": 0.45, "shift": 1, "cases": 100}, ""),
    ({"p1": 0.45, "shift": 1, "cases": 100, "case_noise_factor": 1.3}, ""),
]


def evaluate_design(seed, design, target, run_count=None):
    rng = np.random.default_rng(seed)
    default, pooled = [], []
    run_count = run_count or (RUN_COUNT if target else RUN_COUNT_WITHOUT_TARGET)
    for run in range(run_count):
        study = simulate_paper_study(rng, **design)
        default.append(score_calls(find_significant_regions(rng, *study[:2], replicates=99), study))
        if run < POOLED_RUN_COUNT:
            pooled.append(
                score_calls(
                    find_significant_regions(rng, *study[:2], replicates=99, scale="pooled"), study
                )
            )
    mean, error = np.mean(default, axis=0), np.std(default, axis=0) / np.sqrt(run_count)
    return {
        "design": ", ".join(f"{name} {value}" for name, value in design.items()),
        "runs": run_count,
        "found of 5": f"{mean[0]:.2f} ± {error[0]:.2f}",
        "target": target,
        "FDR": f"{mean[3]:.3f} ± {error[3]:.3f}",
        "found, pooled scale": f"{np.mean(pooled, axis=0)[0]:.1f}",
    }


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    designs = [(DESIGNS[0][0] | SMOKE_SIZE, "", 1)] if smoke else DESIGNS
    print_table(evaluate_design(seed, *design) for seed, design in enumerate(designs))


if __name__ == "__main__":
    with threadpool_limits(1):
        run_script(main)
