"""P-values in small samples: the ratio to the exact mid-p, and false positives with covariates.

python -m validation.small_samples
"""

import numpy as np
from scipy import sparse, stats
from scipy.special import expit

from cnvstat.models.logistic import LogisticModel
from validation.reporting import print_table
from validation.script import make_parser, run_script


def compute_p(y, covariates, genotypes):
    model, matrix = LogisticModel.fit(y * 1.0, covariates), sparse.csc_array(genotypes * 1.0)
    return model.compute_tail(matrix, model.compute_scores(matrix)).p


def compute_mid_p_ratios(sample_count, cases, carriers):
    """Return p / exact mid-p for each possible number of cases among the carriers."""
    counts = np.arange(max(0, carriers + cases - sample_count), min(carriers, cases) + 1)
    index, distance = np.arange(sample_count)[:, None], counts - carriers * cases / sample_count
    genotypes = (index < counts) | ((index >= cases) & (index < cases + carriers - counts))
    weights = (1 + np.sign(np.round(np.abs(distance) - np.abs(distance)[:, None], 9))) / 2
    exact = weights @ stats.hypergeom.pmf(counts, sample_count, cases, carriers)
    return compute_p(index[:, 0] < cases, np.zeros((sample_count, 0)), genotypes) / exact


def measure_inflation(sample_count, case_fraction, trait_count):
    """Return false positives at 0.05 and 0.001, if one of 3 covariates drives trait and CNVs."""
    rng, p = np.random.default_rng(sample_count), []
    for _ in range(trait_count):
        x = rng.normal(size=(sample_count, 3))
        y = np.argsort(np.argsort(-x[:, 0] - rng.logistic(size=sample_count)))
        genotypes = rng.random((sample_count, 200)) < expit(x[:, :1] - 0.7)
        p.append(compute_p(y < case_fraction * sample_count, x, genotypes))
    return [np.mean(np.array(p) < level) / level for level in (0.05, 0.001)]


def main(arguments=None):
    trait_count = 2 if make_parser(__doc__).parse_args(arguments).smoke else 300
    rows = []
    for sample_count, cases, carriers in (
        (40, 20, 12),
        (100, 10, 30),
        (200, 100, 15),
        (2000, 1000, 15),
    ):
        ratios = compute_mid_p_ratios(sample_count, cases, carriers)
        rates = measure_inflation(sample_count, cases / sample_count, trait_count)
        rows.append(
            {
                "samples, cases, carriers": f"{sample_count}, {cases}, {carriers}",
                "p / mid-p": f"{ratios.min():.2f} to {ratios.max():.2f}",
                "confounded, at 0.05 and 0.001": f"{rates[0]:.2f}, {rates[1]:.2f}",
            }
        )
    print_table(rows)


if __name__ == "__main__":
    run_script(main)
