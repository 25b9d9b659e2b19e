"""False positives of the five enrichment models in scenarios S0 to S4 of Raychaudhuri et al. 2010.

python -m validation.enrichment_scenarios [DATA_SET_COUNT]
"""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from cnvstat.methods.call_summaries import BurdenSummary
from cnvstat.methods.enrich.association import get_background_terms
from cnvstat.models.logistic import LogisticModel
from validation.script import make_parser, run_script

GROUP_SIZE = 2000
CHROMOSOME_KB = 250_000
# Every fifth of 2,000 evenly spaced genes is a brain gene. No model counts the others.
BRAIN_STARTS, BRAIN_KB = np.arange(0, CHROMOSOME_KB, 625), 50
# Calls per sample and their mean length in kb, each for cases and for controls.
SCENARIOS = {
    "S0": ((0.25, 0.25), (100, 100)),
    "S1": ((0.25, 0.05), (100, 100)),
    "S2": ((0.25, 0.25), (60, 100)),
    "S3": ((0.25, 0.05), (100, 60)),
    "S4": ((0.25, 0.05), (60, 100)),
}
# The scenarios in which the paper's account of its Figure 1 calls each model inflated.
INFLATED = {"m0": "S1 S2 S3 S4", "m1": "S2 S3 S4", "m2": "S1 S2 S4", "m3": "S3 S4", "full": ""}


def simulate_data_set(rng, rates, mean_kb):
    """Return each sample's burden and brain genes hit, cases first. Call positions are uniform."""
    carrier = rng.random(2 * GROUP_SIZE) < np.repeat(rates, GROUP_SIZE)
    means = np.repeat(mean_kb, GROUP_SIZE)[carrier]
    kb = np.zeros(means.size)
    while (outside := (kb < 10) | (kb > 150)).any():
        kb[outside] = rng.normal(means[outside], 30)
    start = rng.uniform(0, CHROMOSOME_KB - kb)
    total_kb, hit = np.zeros((2, carrier.size))
    total_kb[carrier] = kb
    started_count, ended_count = BRAIN_STARTS.searchsorted([start + kb, start - BRAIN_KB])
    hit[carrier] = started_count - ended_count
    return BurdenSummary(carrier * 1.0, total_kb), sparse.csc_array(hit[:, None])


def compute_p_values(burden, hit):
    """Return each model's Wald p-value, and the full model's calibrated one."""
    y, p = np.repeat([1.0, 0.0], GROUP_SIZE), []
    for model in INFLATED:
        terms = np.column_stack([np.empty((y.size, 0)), *get_background_terms(burden, model)])
        null = LogisticModel.fit(y, terms)
        scores = null.compute_scores(hit)
        p.append(null.estimate_effects(hit, scores).p[0])
    return [*p, null.compute_tail(hit, scores).p[0]]


def estimate_error_rates(scenario, data_set_count):
    rng = np.random.default_rng(list(SCENARIOS).index(scenario))
    p = np.array(
        [
            compute_p_values(*simulate_data_set(rng, *SCENARIOS[scenario]))
            for _ in range(data_set_count)
        ]
    )
    return np.mean(p < 0.05, axis=0)


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("data_set_count", nargs="?", type=int, default=10_000)
    options = parser.parse_args(arguments)
    data_set_count = 1 if options.smoke else options.data_set_count
    print(
        f"Fraction of {data_set_count:,} null data sets with p < 0.05; † inflated in the paper.\n"
    )
    print("| scenario | calls per sample | mean kb | M0 | M1 | M2 | M3 | full | full, `p` |")
    print("|---" * 9 + "|")
    for scenario, design in SCENARIOS.items():
        marks = [" †" * (scenario in listed) for listed in INFLATED.values()] + [""]
        error_rates = zip(estimate_error_rates(scenario, data_set_count), marks, strict=True)
        cells = [f"{cases} : {controls}" for cases, controls in design]
        cells += [f"{rate:.1%}{mark}" for rate, mark in error_rates]
        print(f"| {scenario} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        run_script(main)
