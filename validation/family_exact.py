"""The family sampler against brute-force enumeration of small pedigrees.

The enumeration shares no code with the sampler. It lists every ordered allele, transmission and
event, integrates the frequencies in closed form, and other parameters on grids or by prior draws.
"""

from dataclasses import dataclass, field
from functools import reduce
from itertools import combinations
from unittest import mock

import numpy as np
import polars as pl
from scipy import stats
from scipy.special import expit, gammaln

import cnvstat
from cnvstat.methods.family import fitting
from validation.reporting import print_table
from validation.script import make_parser, run_script

BETA = np.linspace(-12, 12, 97)


@dataclass
class Case:
    """A small pedigree and its measurements.

    `parents[j]` is None or the indices of two earlier individuals. `markers[m][j]` lists the
    estimates of individual j at marker m.
    """

    parents: list
    status: list
    markers: list
    options: dict = field(default_factory=dict)
    names: str = "abcde"


NUCLEAR = [None, None, (0, 1), (0, 1)]
HALF_SIBS = [None, None, None, (0, 1), (0, 2)]
THREE_GENERATIONS = [None, None, None, (0, 1), (3, 2)]
_AMBIGUOUS_WELLS = [[1.7, 1.25], [2.1, 1.9], [1.0, 1.15], [2.0, 1.65]]
_THREE_GENERATION_WELLS = [[2.0, 2.2], [2.3, 2.75], [1.9, 2.1], [2.9, 3.15], [2.5, 2.9]]
_HIGH_RATE_OPTIONS = {"noise": "paper", "de_novo_rate": 0.05}
CASES = {
    "sibs": Case(NUCLEAR, [0, 0, 1, 0], [_AMBIGUOUS_WELLS]),
    "sibs, paper's noise and alleles": Case(
        NUCLEAR, [0, 0, 1, 0], [_AMBIGUOUS_WELLS], {"noise": "paper", "alleles": "poisson"}
    ),
    "sibs, no copy, an unmeasured father, additive": Case(
        NUCLEAR, [0, 0, 0, 1], [[[], [1.1, 0.9], [0, 0.3], [1.4, 1.9]]], {"coding": "additive"}
    ),
    "sibs, de novo apart": Case(
        NUCLEAR, [0, 0, 1, 0], [_AMBIGUOUS_WELLS], {"de_novo_apart": True, "de_novo_rate": 0.05}
    ),
    "trio": Case(NUCLEAR[:3], [0, 0, 1], [_AMBIGUOUS_WELLS[:3]]),
    "two markers pooled": Case(
        NUCLEAR, [0, 0, 1, 0], [_AMBIGUOUS_WELLS, [[2.0], [2.9], [2.6], [2.1]]], {"noise": "paper"}
    ),
    "half-sibs, paper's noise and likelihood": Case(
        HALF_SIBS,
        [0, 0, 0, 1, 0],
        [[[2.3, 2.8], [2.0, 1.9], [2.1], [3.1, 2.9], [2.2, 2.6]]],
        {"likelihood": "marginal", "noise": "paper"},
    ),
    "three generations": Case(THREE_GENERATIONS, [0, 0, 0, 1, 1], [_THREE_GENERATION_WELLS]),
    "three generations, paper's noise": Case(
        THREE_GENERATIONS, [0, 0, 0, 1, 1], [_THREE_GENERATION_WELLS], _HIGH_RATE_OPTIONS
    ),
    "the same peeled from below, parents' status": Case(
        THREE_GENERATIONS,
        [0, 1, 0, 1, 0],
        [_THREE_GENERATION_WELLS],
        {"parents": True, **_HIGH_RATE_OPTIONS},
        names="edcba",
    ),
}


def enumerate_states(parents, options):
    """Enumerate the distinct states of a pedigree.

    Returns the copy numbers (states, individuals), the inherited copy numbers under the four
    transmissions (states, individuals, 4), and the prior probabilities (states,).
    """
    alleles, sums, events, founders = [], [], [], []
    sizes = [size for couple in parents for size in ((4, 5) if couple else (4, 4))]
    grid = np.indices(sizes, dtype=np.int8).reshape(len(parents), 2, -1)
    for couple, (first, second) in zip(parents, grid, strict=True):
        if couple is None:
            alleles.append(np.array([first, second]))
            founders += [first, second]
            sums.append([first + second] * 4)
            continue
        father, mother = (
            np.where(side, alleles[parent][::-1], alleles[parent])
            for parent, side in zip(couple, (first % 2, first // 2), strict=True)
        )
        sums.append([a + b for a in father for b in mother])
        pair, change = np.array([father[0], mother[0]]), np.int8([0, 1, 1, -1, -1])[second]
        is_valid = (pair + change >= 0) & (pair + change <= 3)
        on_first = np.where(second % 2, is_valid[0], is_valid[0] & ~is_valid[1])
        alleles.append(pair + change * np.array([on_first, ~on_first & is_valid[1]]))
        events.append(change)

    def compute_prior(values, levels, prior, fixed):
        counts = np.array([(np.array(values) == level).sum(axis=0) for level in levels]).T
        if fixed is not None:
            return np.prod(np.array(fixed) ** counts, axis=1)
        return np.exp(gammaln(counts + prior).sum(axis=1) - gammaln(prior).sum())

    poisson = stats.poisson.pmf(range(4), 1) if options.get("alleles") == "poisson" else None
    rate = options.get("de_novo_rate")
    prior = compute_prior(founders, range(4), [0.1, 10, 0.1, 0.02], poisson)
    prior *= compute_prior(events, (0, 1, -1), [198, 1, 1], rate and [1 - 2 * rate, rate, rate])
    prior *= 0.5 ** np.count_nonzero(events, axis=0)
    states = np.concatenate([np.sum(alleles, axis=1, dtype=np.int8)[:, None], sums], axis=1)
    states, prior = _merge_duplicate_rows(states.reshape(-1, prior.size).T, prior)
    states = states.reshape(prior.size, len(parents), 5)
    return states[:, :, 0], states[:, :, 1:], prior


def _merge_duplicate_rows(rows, weights):
    frame = pl.DataFrame(rows, orient="row")
    frame = frame.with_columns(weight=weights).group_by(frame.columns).sum()
    return frame.drop("weight").to_numpy(), frame["weight"].to_numpy()


def compute_evidence(wells, noise):
    """Return the marginal likelihood of the wells, with one copy-number axis per individual."""
    copies = np.arange(7)
    if noise == "paper":
        squares = reduce(np.add.outer, [((np.c_[w] - copies) ** 2).sum(axis=0) for w in wells])
        return (0.01 + squares / 2) ** -(0.01 + sum(map(len, wells)) / 2)
    rng, total, draws = np.random.default_rng(1), 0, (10_000, 1)
    for _ in range(15):
        sigma, tau = np.abs(rng.normal(0, 0.5, draws)), np.abs(rng.normal(0, 0.1, draws))
        level = np.log2(copies.clip(1) / 2)
        centre = rng.normal(0, 0.3, draws) + rng.normal(1, 0.1, draws) * level
        scale = np.where(copies, sigma * 2 ** (-rng.random(draws) * level), 1)
        densities = []
        for values in wells:
            mean, density = np.where(copies, centre + rng.normal(0, tau), -4), np.ones(scale.shape)
            for x in np.log2(np.clip(values, 0.125, None) / 2):
                density *= 3 / 8 * (1 + ((x - mean) / scale) ** 2 / 4) ** -2.5 / scale
            densities.append(density)
        halves = [
            reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), half)
            for half in (densities[:2], densities[2:])
        ]
        total += (halves[0] * (sigma >= 0.01)).T @ halves[1]
    return total.reshape([7] * len(wells))


def compute_disease_likelihood(case, test, exposure, other):
    """Return the likelihood on the grid BETA. The effect of `other` is integrated out."""
    children = [j for j, couple in enumerate(case.parents) if couple]
    if test == "transmission":
        risks = np.exp(BETA * exposure[[j for j in children if case.status[j]], :, None])
        return np.prod(risks[:, 0] / risks.sum(axis=1), axis=0)
    individuals = list(range(len(case.parents))) if case.options.get("parents") else children
    y, log_odds = np.array(case.status)[individuals], BETA * exposure[individuals, :1]
    if test == "conditional":
        odds = np.exp(log_odds[:, :, None] + BETA * other[individuals, :1, None])
        subsets = combinations(range(y.size), y.sum())
        likelihood = odds[y == 1].prod(axis=0) / sum(odds[list(s)].prod(axis=0) for s in subsets)
        return likelihood @ stats.norm.pdf(BETA, 0, 2.5)
    # In one family, the intercept and the shared effect only appear as their sum.
    baseline, sd = np.linspace(-50, 50, 401), stats.halfnorm.ppf(np.arange(0.01, 1, 0.02))
    risk = expit(log_odds[:, :, None] + baseline)
    prior = stats.norm.pdf(baseline, 0, np.hypot(10, sd)[:, None]).mean(axis=0)
    return np.where(y[:, None, None], risk, 1 - risk).prod(axis=0) @ prior


def compute_exact_posterior(case, test):
    """Return the posterior mean of β and, for one marker, each individual's state probabilities."""
    copies, sums, prior = enumerate_states(case.parents, case.options)
    weights = [
        prior * compute_evidence(wells, case.options.get("noise"))[tuple(copies.T)]
        for wells in case.markers
    ]
    is_de_novo_apart = case.options.get("de_novo_apart", False)
    repeated_copies = np.repeat(copies[:, :, None], 4, axis=2)
    change = (
        sums - 2
        if test == "transmission"
        else (sums[:, :, :1] if is_de_novo_apart else repeated_copies) - 2
    )
    exposure = change if case.options.get("coding") == "additive" else change != 0
    exposures = np.stack(
        np.broadcast_arrays(exposure, is_de_novo_apart & (repeated_copies != sums[:, :, :1])),
        axis=1,
    )
    patterns, pattern = np.unique(exposures.astype(np.int8), axis=0, return_inverse=True)
    probabilities = [np.bincount(pattern, weight) for weight in weights]
    if len(probabilities) == 2:
        pooled = (patterns[:, None] | patterns).reshape(len(patterns) ** 2, -1)
        pooled, probabilities[0] = _merge_duplicate_rows(pooled, np.outer(*probabilities).ravel())
        patterns = pooled.reshape(-1, *patterns.shape[1:])
    joint = np.array([compute_disease_likelihood(case, test, *pair) for pair in patterns])
    joint *= stats.norm.pdf(BETA, 0, 2.5)
    beta = np.average(BETA, weights=probabilities[0] @ joint)
    if len(probabilities) == 2:
        return beta, None
    events = np.dstack([copies[:, :, None] == np.arange(7), copies != sums[:, :, 0]])
    return beta, np.average(events, axis=0, weights=weights[0] * joint.sum(axis=1)[pattern])


def run_sampler(case, sweeps):
    names = case.names
    samples = [
        (names[j], *([names[k] for k in couple] if couple else "00"), case.status[j])
        for j, couple in enumerate(case.parents)
    ]
    wells = [
        (names[j], f"m{marker}", float(value))
        for marker, individual_wells in enumerate(case.markers)
        for j, values in enumerate(individual_wells)
        for value in values
    ]
    with mock.patch.object(fitting, "MIN_ESS", np.inf):
        return cnvstat.family(
            pl.DataFrame(wells, ["IID", "marker", "cn"], orient="row"),
            pl.DataFrame(samples, ["IID", "father", "mother", "phenotype"], orient="row"),
            max_sweeps=sweeps,
            **case.options,
        )


def measure_sampler_errors(case, sweeps):
    """Return the sampler's largest errors in a state probability and in a posterior mean of β."""
    tables = run_sampler(case, sweeps)
    rows = tables["family"].filter(pl.col("marker") == pl.col("marker").last(), pl.col("n") > 0)
    tests = rows["test"].unique(maintain_order=True)
    exact = [compute_exact_posterior(case, test) for test in tests]
    means = tables["parameters"].filter(
        pl.col("marker") == rows["marker"][0], pl.col("parameter").is_in(["beta", "beta inherited"])
    )
    beta_error = np.abs(means["mean"].to_numpy() - [beta for beta, _ in exact]).max()
    if exact[0][1] is None:
        return np.nan, beta_error
    estimates = tables["copies"].sort("IID", descending=case.names[0] != "a")
    estimates = estimates.select(pl.col(r"^p_\d$"), pl.col("p_de_novo").fill_null(0)).to_numpy()
    return np.abs(estimates - exact[0][1]).max(), beta_error


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    names, sweeps = (["two markers pooled"], 500) if smoke else (CASES, 64_000)
    errors = {name: measure_sampler_errors(CASES[name], sweeps) for name in names}
    print_table(
        {
            "pedigree": name,
            "error in a probability": f"{probability_error:.3f}",
            "error in β": f"{beta:.2f}",
        }
        for name, (probability_error, beta) in errors.items()
    )


if __name__ == "__main__":
    run_script(main)
