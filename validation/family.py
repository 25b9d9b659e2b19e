"""Simulation studies of the family model: de novo calls, and the coverage of effect intervals."""

from unittest import mock

import numpy as np
import polars as pl
from scipy.special import expit

import cnvstat
from cnvstat.methods.family import analysis, fitting
from cnvstat.methods.family.designs import build_designs
from cnvstat.simulation.families import BASELINE_LOG_ODDS, FAMILY_SD
from validation.reporting import print_table
from validation.script import make_parser, run_script

TABLE_4 = {0.15: "0.951, 0.0089", 0.2: "0.949, 0.0091", 0.25: "0.816, 0.0050"}
CONTAMINATED_NOISE = {
    "scale": "log2",
    "sd": 0.12,
    "outliers": 0.02,
    "offset": 0.2,
    "person_sd": 0.05,
}
ASCERTAINMENT_DESIGNS = {
    "three children, two or more affected": {"children": 3, "min_affected": 2},
    "trios": {"children": 1, "min_affected": 1},
}


def fit_short_chain(study, seed, **options):
    """Fit one chain of the minimum length, which makes thousands of fits feasible."""
    with mock.patch.object(fitting, "CHAIN_COUNT", 1):
        return cnvstat.family(
            study.measurements, study.samples, max_sweeps=500, seed=seed, **options
        )


def format_fraction(outcomes):
    """Format the fraction of true values with its standard error."""
    if len(outcomes) < 2:
        return "NA"
    return f"{outcomes.mean():.3f} ± {outcomes.std() / np.sqrt(len(outcomes)):.3f}"


def join_truth(tables, study):
    truth = study.truth.select("IID", "marker", true=pl.col("de_novo") != 0)
    return tables["copies"].join(truth, ["IID", "marker"])


def simulate_table_4(study_count, family_count):
    """Replicate the paper's Table 4, which has no trait and counts families, not children."""
    for sd, published in TABLE_4.items():
        families = []
        for seed in range(study_count):
            study = cnvstat.simulate_families(families=family_count, sd=sd, seed=seed)
            study.samples.drop_in_place("phenotype")
            tables = fit_short_chain(study, seed, noise="paper", de_novo_rate=0.005)
            probability = pl.max_horizontal("p_de_novo_gain", "p_de_novo_loss").max()
            families.append(
                join_truth(tables, study).group_by("FID").agg(probability, pl.any("true"))
            )
        _, probability, true = pl.concat(families)
        false = probability.filter(~true) > 0.5
        yield {
            "SD": sd,
            "families with an event": true.sum(),
            "true positives": format_fraction(probability.filter(true) > 0.5),
            "false positives": f"{false.mean():.5f} ({false.sum()} of {len(false):,})",
            "the paper's": published,
        }


def compare_noise_models(study_count, family_count):
    """Compare the noise models on wells with outliers, an offset and correlated replicates."""
    studies = [
        cnvstat.simulate_families(
            families=family_count, loss_frequency=0.01, seed=k, **CONTAMINATED_NOISE
        )
        for k in range(study_count)
    ]
    for noise in ("robust", "paper"):
        calls = pl.concat(
            join_truth(
                fit_short_chain(study, 1, noise=noise)
                if noise == "paper"
                else cnvstat.family(study.measurements, study.samples),
                study,
            )
            for study in studies
        )
        called, true = calls["p_de_novo"].fill_null(0) > 0.5, calls["true"]
        yield {
            "noise": noise,
            "events": true.sum(),
            "found": format_fraction(called.filter(true)),
            "calls": called.sum(),
            "false calls": (called & ~true).sum(),
        }


def compute_log_relative_risk(beta, rate=0.005):
    """Return the log relative risk of an inherited variant, allowing for de novo events."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    low, high = (weights @ expit(BASELINE_LOG_ODDS + FAMILY_SD * nodes + b) for b in (0, beta))
    return np.log((high + rate * (low - high)) / (low + 2 * rate * (high - low)))


def estimate_effect(design, test, beta, seed, family_count):
    """Simulate an ascertained study, and fit and return only the row of `test`."""
    frequencies = {"loss_frequency": 0.025, "gain_frequency": 0.025}
    study = cnvstat.simulate_families(
        families=family_count,
        odds_ratio=np.exp(beta),
        seed=seed,
        **frequencies,
        **ASCERTAINMENT_DESIGNS[design],
    )
    with mock.patch.object(
        analysis,
        "build_designs",
        lambda *arguments: [d for d in build_designs(*arguments) if d.test == test],
    ):
        likelihood = "marginal" if test == "marginal" else "conditional"
        return fit_short_chain(study, seed, likelihood=likelihood)["family"]


def estimate_coverage(study_count, family_count):
    sibships, trios = ASCERTAINMENT_DESIGNS
    for design, test, beta, count in [
        (sibships, "conditional", 1, study_count),
        (trios, "transmission", 1, study_count),
        (sibships, "conditional", 0, study_count // 5),
        (trios, "transmission", 0, study_count // 5),
        (sibships, "marginal", 1, study_count // 20),
    ]:
        estimates = pl.concat(
            estimate_effect(design, test, beta, seed, family_count) for seed in range(max(count, 2))
        )
        true = compute_log_relative_risk(beta) if test == "transmission" else beta
        covered = (estimates["ci_low"] < np.exp(true)) & (estimates["ci_high"] > np.exp(true))
        means = estimates["beta"].drop_nulls()
        yield {
            "families": design,
            "test": test,
            "true β": f"{true:.2f}",
            "data sets": len(means),
            "bias": f"{means.mean() - true:+.2f} ± {means.std() / np.sqrt(len(means)):.2f}",
            "coverage": format_fraction(covered.drop_nulls()),
        }


def main(arguments=None):
    studies = {
        "table4": (simulate_table_4, 200),
        "noise": (compare_noise_models, 40),
        "coverage": (estimate_coverage, 600),
    }
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=studies)
    parser.add_argument("--sets", type=int, help="data sets in each setting")
    options = parser.parse_args(arguments)
    for name, (run_study, study_count) in studies.items():
        if options.only in (None, name):
            sizes = (1, 80) if options.smoke else (options.sets or study_count, 200)
            print_table(run_study(*sizes))


if __name__ == "__main__":
    run_script(main)
