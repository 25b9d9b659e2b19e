"""DPtest's type I error under null hypotheses: python -m validation.dptest_error."""

import math
import sys
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from cnvstat.simulation.probes import add_cnv_effects, build_probe_positions, simulate_waves
from validation.dptest_studies import find_significant_regions
from validation.reporting import print_table
from validation.script import make_parser, run_script

PROBE_COUNT = 1000
TENTH_OF_PROBES = slice(403, 503)
SEGMENT_MASK = (np.arange(PROBE_COUNT) + 3) % 200 < 20

# Keyword arguments of `simulate_null_study`. With `without_kappa`, a run without κ is added.
SETTINGS = {
    "250 against 250": {"cases": 250, "controls": 250},
    "the same, with common CNVs": {"cases": 250, "controls": 250, "common": 10},
    "equal noise": {},
    "white noise +30%": {"white_factor": 1.3},
    "white noise +40%": {"white_factor": 1.4},
    "waves +40%": {"wave_factor": 1.4},
    "both +30%": {"white_factor": 1.3, "wave_factor": 1.3, "without_kappa": True},
    "white noise +30%, common CNVs": {"white_factor": 1.3, "common": 10},
    "controls' noise +30%": {"white_factor": 1 / 1.3, "wave_factor": 1 / 1.3},
    "both doubled in a tenth": {
        "white_factor": 2,
        "wave_factor": 2,
        "noisy_probes": TENTH_OF_PROBES,
        "without_kappa": True,
    },
    "both doubled in 5 segments of 20": {
        "white_factor": 2,
        "wave_factor": 2,
        "noisy_probes": SEGMENT_MASK,
    },
    "cases' levels vary (SD 0.3)": {"intercept_sd": 0.3},
    "19 against 31": {"cases": 19, "controls": 31},
    "19 against 31, both +40%": {
        "cases": 19,
        "controls": 31,
        "white_factor": 1.4,
        "wave_factor": 1.4,
    },
    "batch covariate, both +30%": {"kind": "batch", "white_factor": 1.3, "wave_factor": 1.3},
    "batch covariate, doubled in a tenth": {
        "kind": "batch",
        "white_factor": 2,
        "wave_factor": 2,
        "noisy_probes": TENTH_OF_PROBES,
        "without_kappa": True,
    },
    "log-normal trait": {"kind": "continuous"},
    "log-normal trait, both +30%": {"kind": "continuous", "white_factor": 1.3, "wave_factor": 1.3},
    "log-normal trait, doubled in a tenth": {
        "kind": "continuous",
        "white_factor": 2,
        "wave_factor": 2,
        "noisy_probes": TENTH_OF_PROBES,
        "without_kappa": True,
    },
}


# These settings use the full run count, and the others 30% of it.
MAIN_SETTINGS = (
    "250 against 250",
    "the same, with common CNVs",
    "both +30%",
    "both doubled in a tenth",
)


def simulate_null_study(
    rng,
    cases=100,
    controls=400,
    white_factor=1,
    wave_factor=1,
    noisy_probes=slice(None),
    intercept_sd=0,
    common=0,
    kind="",
):
    """Return log2 ratios, a trait that is independent of their means, and the covariates.

    `white_factor` and `wave_factor` scale the cases' noise at `noisy_probes`. For a continuous
    trait, the top fifth replace the cases. The second batch contains 70% of the cases and 20% of
    the controls, and has a shifted region.
    """
    n = cases + controls
    trait, covariates = np.repeat([1.0, 0.0], [cases, controls]), None
    values, wave = (
        rng.standard_normal((PROBE_COUNT, n), np.float32),
        simulate_waves(rng, PROBE_COUNT, n),
    )
    values[noisy_probes, :cases] *= white_factor
    wave[noisy_probes, :cases] *= wave_factor
    values += wave
    values[:, :cases] += intercept_sd * rng.standard_normal(cases, np.float32)
    for first in build_probe_positions(rng, PROBE_COUNT, common, 20):
        add_cnv_effects(rng, values, first, np.full(n, 0.4), 2, 20)
    if kind == "continuous":
        trait = np.sort(rng.lognormal(size=n))[::-1]
    if kind == "batch":
        covariates = (rng.random(n) < np.where(trait, 0.7, 0.2))[:, None].astype(float)
        values[700:740] += covariates[:, 0]
    return values, trait, covariates


def estimate_error_rate(run_count, seed, without_kappa=False, **setting):
    rng = np.random.default_rng(seed)
    detections = [
        find_significant_regions(rng, *simulate_null_study(rng, **setting), replicates=59)
        for _ in range(run_count)
    ]
    return np.mean([bool(regions) for regions in detections])


def iter_rows(settings, run_count):
    for seed, (name, setting) in enumerate(settings.items()):
        uncorrected_rate = ""
        if setting.get("without_kappa"):
            with mock.patch(
                "cnvstat.methods.dptest.search.scale_scores", lambda scores, *_: scores
            ):
                uncorrected_rate = (
                    f"{estimate_error_rate(math.ceil(run_count / 10), seed, **setting):.2f}"
                )
        count = run_count if name in MAIN_SETTINGS else math.ceil(run_count * 3 / 10)
        rate = estimate_error_rate(count, seed, **setting)
        print(name, rate, uncorrected_rate, file=sys.stderr)
        yield {
            "setting": name,
            "runs": count,
            "with a finding": f"{rate:.3f} ± {np.sqrt(rate * (1 - rate) / count):.3f}",
            "without κ": uncorrected_rate,
        }


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("run_count", nargs="?", type=int, default=1000)
    options = parser.parse_args(arguments)
    if options.smoke:
        names = "batch covariate, doubled in a tenth", "log-normal trait"
        size = {"cases": 20, "controls": 30, "common": 1}
        print_table(iter_rows({name: SETTINGS[name] | size for name in names}, 1))
    else:
        print_table(iter_rows(SETTINGS, options.run_count))


if __name__ == "__main__":
    with threadpool_limits(1):
        run_script(main)
