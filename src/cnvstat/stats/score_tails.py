"""Selection of the fastest accurate tail for each score S = Σ gᵢ eᵢ.

The regressor g has the covariates projected out. Carriers' terms enter individually, and the sum
of the non-carriers' small terms is taken as Gaussian.
"""

import math
from typing import NamedTuple

import numpy as np

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit
from cnvstat.stats.bernoulli_tails import (
    MAX_EXACT_CARRIERS,
    compute_count_likelihood,
    compute_exact_tails,
    compute_lattice_tails,
    compute_saddlepoint_tails,
)
from cnvstat.stats.columns import RowIndices, SparseColumns, is_constant
from cnvstat.stats.cumulants import TermCumulants, compute_centered_cumulants
from cnvstat.stats.empirical_tails import compute_contour_tails
from cnvstat.stats.projection import COMMON_FRACTION

METHOD_NAMES = "saddlepoint", "exact", "mid-p"
_SADDLEPOINT, _EXACT, _MID_P = range(3)
# With at most this many cases or samples, conditioning on the case count matters.
_MAX_LATTICE_CASES, _MAX_LATTICE_SAMPLES = 100, 1000
# The lattice distribution is rescaled for the other covariates by at most this variance ratio.
_MAX_LATTICE_INFLATION = 1.5
# If the covariates explain less of a column than this, the projection only shrinks its entries.
_MAX_SHRINKAGE = 0.02
# The Edgeworth series is used if its terms change the two-sided tail by less than this fraction.
_MAX_EDGEWORTH_TERM = 0.02


class ScoreArrays(NamedTuple):
    """Per regressor: g'r, its variance, and the coefficients of g in the covariate basis."""

    value: FloatArray
    variance: FloatArray
    projection: FloatArray


@jit
def compute_bernoulli_tails(
    mean: FloatArray,
    cases: float,
    terms: TermCumulants,
    basis: FloatArray,
    columns: SparseColumns,
    scores: ScoreArrays,
    column_indices: IntArray,
) -> FloatArray:
    """Test scores whose terms are centered Bernoulli variables with the probabilities `mean`.

    Returns:
        One row per index: P(|S| ≥ |score|), the one-sided mid-p in the score's direction, and the
        method's index in `METHOD_NAMES`.
    """
    starts, rows, values = columns
    results, buffer = np.empty((column_indices.size, 3)), np.empty(mean.size)
    for index, column in enumerate(column_indices):
        carriers = rows[starts[column] : starts[column + 1]]
        g = values[starts[column] : starts[column + 1]]
        score, variance = scores.value[column], scores.variance[column]
        risks, unadjusted, third = buffer[: g.size], 0.0, 0.0
        for k in range(g.size):
            risks[k] = risk = mean[carriers[k]]
            term = risk * (1 - risk) * g[k] ** 2
            unadjusted, third = unadjusted + term, third + term * (1 - 2 * risk) * g[k]
        tails, method = (np.nan, np.nan), _SADDLEPOINT
        if g.size <= MAX_EXACT_CARRIERS:
            likelihood = compute_count_likelihood(risks, cases, terms.totals[0])
            tails, method = compute_exact_tails(g, risks, likelihood, score), _EXACT
        elif (
            cases <= _MAX_LATTICE_CASES
            or mean.size <= _MAX_LATTICE_SAMPLES
            or (score**2 > 9 * variance and _is_extreme_outcome(g, risks, score))
        ):
            inflation = compute_centered_cumulants(terms, carriers, g)[0] / variance
            if inflation < _MAX_LATTICE_INFLATION:
                likelihood = compute_count_likelihood(risks, cases, terms.totals[0])
                tails = compute_lattice_tails(g, risks, likelihood, score, math.sqrt(inflation))
                method = _SADDLEPOINT if math.isnan(tails[0]) else _MID_P
        if method == _SADDLEPOINT:
            scale, shrinkage = math.copysign(variance**-0.5, score), variance / unadjusted
            if shrinkage > 1 - _MAX_SHRINKAGE and risks.min() > 0:
                coefficients = (g[:1] if is_constant(g) else g) * (scale * shrinkage)
                skewness = third * (scale * shrinkage) ** 3
                tails = compute_saddlepoint_tails(
                    coefficients, risks, max(1 - shrinkage, 0.0), score * scale, skewness
                )
            else:
                tails = _expand_tails(terms, carriers, g, score, variance)
            if math.isnan(tails[0]):
                carriers, g = _adjust_column(basis, scores.projection[column], carriers, g, scale)
                risks = mean[carriers]
                g, risks = g[risks > 0], risks[risks > 0]
                squares = risks * (1 - risks) * g**2
                skewness = np.sum(squares * (1 - 2 * risks) * g)
                tails = compute_saddlepoint_tails(
                    g, risks, max(1 - squares.sum(), 0.0), score * scale, skewness
                )
        results[index, 0], results[index, 1], results[index, 2] = tails[0], tails[1], method
    return results


@jit
def compute_empirical_tails(
    atoms: FloatArray,
    masses: FloatArray,
    terms: TermCumulants,
    basis: FloatArray,
    columns: SparseColumns,
    scores: ScoreArrays,
    column_indices: IntArray,
) -> FloatArray:
    """Test scores whose terms have variance 1, and the values `atoms` with probabilities `masses`.

    Returns:
        One row per index: P(|S| ≥ |score|), and the one-sided tail in the score's direction.
    """
    starts, rows, values = columns
    results = np.empty((column_indices.size, 2))
    for index, column in enumerate(column_indices):
        carriers = rows[starts[column] : starts[column + 1]]
        g = values[starts[column] : starts[column + 1]]
        score, variance = scores.value[column], scores.variance[column]
        tails = _expand_tails(terms, carriers, g, score, variance)
        if math.isnan(tails[0]):
            scale = math.copysign(variance**-0.5, score)
            g = _adjust_column(basis, scores.projection[column], carriers, g, scale)[1]
            normal_variance = max(1 - np.sum(g**2), 0.0)
            tails = compute_contour_tails(g, atoms, masses, normal_variance, score * scale)
        results[index, 0], results[index, 1] = tails
    return results


@jit
def _is_extreme_outcome(g: FloatArray, mean: FloatArray, score: float) -> bool:
    """Return whether `score` is at the end of its support, where a saddlepoint does not exist."""
    gap = -abs(score)
    for k in range(g.size):
        gap += abs(g[k]) * (1 - mean[k] if g[k] * score > 0 else mean[k])
    return gap < 1e-6


@jit
def _expand_tails(
    terms: TermCumulants, carriers: RowIndices, g: FloatArray, score: float, variance: float
) -> tuple[float, float]:
    """Return both tails from the Edgeworth series; NaN unless they are almost normal."""
    second, third, fourth = compute_centered_cumulants(terms, carriers, g)
    z = abs(score) / math.sqrt(variance)
    skewness, kurtosis = math.copysign(1.0, score) * third / second**1.5, fourth / second**2
    # The cumulants allow for the intercept alone, so other covariates tighten the limit.
    margin = 1 + 20 * (second / variance - 1)
    size = abs(kurtosis) * (z**2 + 1) ** 2 / 24 + skewness**2 * (z**2 + 1) ** 3 / 72
    # Few terms can have small cumulants and yet be far from normal.
    if not (size + (z**2 + 1) ** 2 / (12 * g.size)) * margin < _MAX_EDGEWORTH_TERM:
        return np.nan, np.nan
    density = math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    even = kurtosis * (z**3 - 3 * z) / 24 + skewness**2 * (z**5 - 10 * z**3 + 15 * z) / 72
    half = math.erfc(z / math.sqrt(2)) / 2 + density * even
    return 2 * half, half + density * skewness * (z**2 - 1) / 6


@jit
def _adjust_column(
    basis: FloatArray, projection: FloatArray, carriers: RowIndices, g: FloatArray, scale: float
) -> tuple[RowIndices, FloatArray]:
    """Return the samples that enter individually, and `scale` × their residuals of g."""
    if g.size > COMMON_FRACTION * basis.shape[0]:
        adjusted = np.zeros(basis.shape[0])
        for k in range(g.size):
            adjusted[carriers[k]] = g[k]
        carriers = np.arange(basis.shape[0]).astype(np.uint32)
    else:
        adjusted = g.copy()
    for k, sample_index in enumerate(carriers):
        value = adjusted[k]
        for j in range(basis.shape[1]):
            value -= basis[sample_index, j] * projection[j]
        adjusted[k] = value * scale
    return carriers, adjusted
