"""The CKAT paper's simulations I-A, I-B, II-A and II-B: null QQ plots, and power at 0.05.

    python -m validation.ckat_paper

Each data set has 300 cases and 300 controls. In simulation I a sample has up to three calls and
CKAT is compared with Fisher's test; in II, at most one, and it is compared with CCRET. A has
deletions only.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit

from cnvstat.methods.ckat.kernel import factorize_kernel
from cnvstat.models.logistic import LogisticModel
from cnvstat.parallel import parallel_map
from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.fisher import compute_fisher_p
from validation.power import compute_kernel_p
from validation.reporting import make_panels, plot_power, print_table, save_figure
from validation.script import make_parser, run_script

STATUS = np.repeat([1.0, 0.0], 300)
CALL_COUNTS = {"I": [0.6, 0.2, 0.1, 0.1], "II": [0.8, 0.2, 0, 0]}
SIGNS = {"R": 1, "P": -1, "N": 0}
# The effects of deletions and, in B, of duplications.
SCENARIOS = {"A": ["R", "P"], "B": ["RR", "RN", "RP", "PR"]}


def simulate_population(simulation, kind, size):
    """Return up to three calls per sample, as sizes that are negative for deletions."""
    rng = np.random.default_rng(1)
    counts = rng.choice(4, size, p=CALL_COUNTS[simulation])
    ends = np.sort(np.where(np.arange(6) < 2 * counts[:, None], rng.random((size, 6)), 1))
    gains = rng.random((size, 3)) < (0.5 if kind == "B" else 0)
    return (ends[:, 1::2] - ends[:, ::2]) * np.where(gains, 1, -1)


def compute_p_values(calls, simulation, test_kernel, seed):
    counts, sizes = np.count_nonzero(calls, axis=1), np.abs(calls).sum(axis=1)
    carriers = np.flatnonzero(counts)
    root = factorize_kernel(calls[calls != 0], np.cumsum([0, *counts[carriers]]), 1)
    null = LogisticModel.fit(STATUS, np.zeros((600, 0)))
    p = {"CKAT": test_kernel(null, KernelFactor.from_dense(carriers, *root), seed)}
    if simulation == "I":
        return p | {
            "Fisher": float(compute_fisher_p(int(STATUS[carriers].sum()), carriers.size, 300, 600))
        }
    states = np.column_stack([calls[:, 0] < 0, calls[:, 0] > 0, counts > 0]).astype(float)
    dosage = KernelFactor.from_columns(sparse.csc_array(states), np.ones(3))
    return p | {"CCRET": test_kernel(LogisticModel.fit(STATUS, sizes[:, None]), dosage, seed)}


def run_replicates(pool, simulation, letters, strength, count, test_kernel):
    effects = np.where(pool < 0, SIGNS[letters[0]], SIGNS[letters[-1]]) * strength / 2
    risk = expit(-4 + (effects * np.abs(pool)).sum(axis=1))
    cumulative_weights = [np.cumsum(w) / w.sum() for w in (risk, 1 - risk)]

    def run_replicate(seed):
        rng = np.random.default_rng([strength, seed])
        indices = np.concatenate([c.searchsorted(rng.random(300)) for c in cumulative_weights])
        return compute_p_values(pool[indices], simulation, test_kernel, seed)

    runs = list(parallel_map(run_replicate, range(count), None, "Replicates"))
    return {name: np.array([run[name] for run in runs]) for name in runs[0]}


def compute_full_p(null, factor, seed):
    return null.test_kernel(factor, seed).p


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    population_size, null_count, power_count = (2000, 1, 1) if smoke else (200_000, 5000, 200)
    strengths = (5,) if smoke else range(1, 6)
    designs = [(simulation, kind) for simulation in CALL_COUNTS for kind in SCENARIOS]
    designs = designs[::2] if smoke else designs
    figure, axes = make_panels(len(designs), 4)
    curves, sizes = {}, []
    for ax, (simulation, kind) in zip(axes, designs, strict=True):
        pool, label = simulate_population(simulation, kind, population_size), f"{simulation}-{kind}"
        null = run_replicates(pool, simulation, "N", 0, null_count, compute_full_p)
        for name, p in null.items():
            ax.plot(
                -np.log10((np.arange(p.size) + 0.5) / p.size),
                -np.log10(np.sort(p)),
                ".",
                label=name,
            )
            rates = {f"p < {level}": f"{np.mean(p < level):.4f}" for level in (0.05, 0.01)}
            sizes.append({"simulation": label, "test": name, **rates})
        ax.axline((0, 0), slope=1, color="grey", linewidth=1)
        ax.set(title=label, xlabel="expected -log10 p", ylabel="observed")
        ax.legend(fontsize=8)
        for letters in SCENARIOS[kind][: 1 if smoke else None]:
            runs = {
                f: run_replicates(pool, simulation, letters, f, power_count, compute_kernel_p)
                for f in strengths
            }
            name = f"{label}: del {letters[0]}" + (f", dup {letters[1]}" if kind == "B" else "")
            curves[name] = {
                f: {test: np.mean(p < 0.05) for test, p in run.items()}
                for f, run in ({0: null} | runs).items()
            }
    save_figure(figure, "ckat_null.png", smoke)
    save_figure(plot_power(curves, "effect f", 4), "ckat_power.png", smoke)
    print_table(sizes)
    print_table(
        {"scenario": name, "against": [*curve[0]][1]}
        | {f"f = {f}": " / ".join(f"{v:.2f}" for v in curve[f].values()) for f in strengths[::2]}
        for name, curve in curves.items()
    )


if __name__ == "__main__":
    run_script(main)
