"""The tail of a sum of studies' scores, from the convolution of their null distributions."""

import math

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit
from cnvstat.stats.bernoulli_tails import (
    MAX_EXACT_CARRIERS,
    compute_exact_tails,
    compute_lattice_tails,
    compute_saddlepoint_tails,
)

# The counts are convolved exactly if their variance is below this, and if covariates reduce it by
# less than the given ratio. Otherwise the saddlepoint approximation is used.
_MAX_LATTICE_VARIANCE, _MAX_LATTICE_INFLATION = 50, 1.25


@jit
def compute_summed_tails(
    score: FloatArray, information: FloatArray, carriers: FloatArray, risk: FloatArray
) -> FloatArray:
    """Return each test's two-sided p, and its one-sided mid-p in the direction of the sum.

    Arrays have shape (tests, studies), and `score` is NaN where a study lacks the test. A score
    is the centered count of cases among `carriers` with the null probability `risk`; or normal,
    if `risk` is NaN. If covariates reduce the variance to `information`, the count is shrunk and
    a normal term is added, as in the study's own test.
    """
    results = np.empty((score.shape[0], 2))
    for test in range(score.shape[0]):
        studies = np.flatnonzero(~np.isnan(score[test]))
        size, total, variance, has_normal_score = 0, 0.0, 0.0, False
        for study in studies:
            total += score[test, study]
            variance += information[test, study]
            has_normal_score |= math.isnan(risk[test, study])
            size += 0 if math.isnan(risk[test, study]) else int(carriers[test, study])
        g, mean, first = np.empty(size), np.empty(size), 0
        scale, normal_variance, skewness = math.copysign(variance**-0.5, total), 1.0, 0.0
        for study in studies:
            probability = risk[test, study]
            if math.isnan(probability):
                continue
            count = int(carriers[test, study])
            count_variance = count * probability * (1 - probability)
            coefficient = scale * min(information[test, study] / count_variance, 1.0)
            g[first : first + count] = coefficient
            mean[first : first + count] = probability
            normal_variance -= count_variance * coefficient**2
            skewness += count_variance * (1 - 2 * probability) * coefficient**3
            first += count
        # Rounding in the tables must not move the observed sum off the lattice.
        expected, total_variance = mean.sum(), np.sum(mean * (1 - mean))
        observed, inflation = np.rint(total + expected) - expected, total_variance / variance
        tails = np.nan, np.nan
        is_discrete = not has_normal_score and total_variance < _MAX_LATTICE_VARIANCE
        if is_discrete and size <= MAX_EXACT_CARRIERS:
            tails = compute_exact_tails(np.ones(size), mean, np.ones(size + 1), observed)
        elif is_discrete and inflation < _MAX_LATTICE_INFLATION:
            max_count = min(size, int(expected + abs(observed)) + 60)
            tails = compute_lattice_tails(
                np.ones(size), mean, np.ones(max_count + 1), observed, math.sqrt(max(inflation, 1))
            )
        if not tails[1] > 0:
            tails = compute_saddlepoint_tails(
                g, mean, max(normal_variance, 0.0), total * scale, skewness
            )
        results[test, 0], results[test, 1] = tails
    return results
