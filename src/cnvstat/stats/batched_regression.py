"""The slopes of one regression, refitted to a matrix of permuted traits."""

from collections.abc import Callable

import numpy as np

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.stats.null_sampling import DrawMatrix
from cnvstat.stats.resampling import compute_weighted_sums

# Rows are processed in chunks that fit in the CPU cache.
_ROW_CHUNK_SIZE = 512

SlopeEstimator = Callable[[DrawMatrix], FloatArray]


def make_linear_slope_estimator(terms: FloatArray) -> SlopeEstimator:
    """Return a function from traits (samples × draws) to least-squares slopes (terms × draws).

    `terms` has shape (samples, terms), and must have full column rank after centering.
    """
    design, unit = _standardize_terms(terms)
    gram = design.T @ design

    def estimate_slopes(block: DrawMatrix) -> FloatArray:
        coefficients = np.linalg.solve(gram, compute_weighted_sums(design, block))
        return np.asarray(coefficients[1:] / unit[:, None])

    return estimate_slopes


def make_logistic_slope_estimator(terms: FloatArray) -> SlopeEstimator:
    """Like `make_linear_slope_estimator`, for 0/1 traits. A slope is infinite under separation."""
    design, unit = _standardize_terms(terms)
    gram = design.T @ design
    # Samples without calls have identical rows, which are evaluated once.
    rows, counts = np.unique(design, axis=0, return_counts=True)

    def estimate_slopes(block: DrawMatrix) -> FloatArray:
        coefficients = _fit_logistic(rows, counts, gram, compute_weighted_sums(design, block).T).T
        return np.asarray(coefficients[1:] / unit[:, None])

    return estimate_slopes


def _standardize_terms(terms: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the design matrix with an intercept, and the divisor of each centered term."""
    centered = terms - terms.mean(axis=0)
    # On this scale, a coefficient of 1 changes the affected samples' predictor by about 1.
    unit = np.sqrt(np.sum(centered**4, axis=0) / np.sum(centered**2, axis=0))
    return np.column_stack([np.ones(len(terms)), centered / unit]), unit


def _fit_logistic(
    rows: FloatArray, counts: IntArray, gram: FloatArray, sums: FloatArray
) -> FloatArray:
    """Run Newton's method from the intercept-only fit, for each row X'y of `sums`."""
    case_fraction = sums[:, :1] / gram[0, 0]
    coefficients = np.zeros_like(sums)
    coefficients[:, :1] = np.log(case_fraction / (1 - case_fraction))
    expected, information = (
        case_fraction * gram[0],
        (case_fraction * (1 - case_fraction))[:, :, None] * gram,
    )
    ridge, unconverged = 1e-11 * np.eye(len(gram)), np.arange(len(sums))
    for _ in range(200):
        score = sums[unconverged] - expected
        step = np.linalg.solve(information + ridge, score[:, :, None])[:, :, 0]
        step_size = np.abs(step).max(axis=1)
        coefficients[unconverged] += step / np.maximum(step_size / 2, 1)[:, None]
        # A large step without an increase in likelihood indicates separation.
        flat = np.sum(step * score, axis=1) < 1e-7
        coefficients[unconverged] *= np.where(flat[:, None] & (np.abs(step) > 0.05), np.inf, 1)
        unconverged = unconverged[~flat & (step_size > 1e-3)]
        if not unconverged.size:
            break
        expected, information = _compute_moments(rows, counts, coefficients[unconverged])
    coefficients[unconverged] = np.nan
    return coefficients


def _compute_moments(
    rows: FloatArray, counts: IntArray, coefficients: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return X'μ and X'WX for each row of coefficients."""
    trait_count, size = coefficients.shape
    expected, information = np.zeros((trait_count, size)), np.zeros((trait_count, size * size))
    halved = coefficients / 2
    for first in range(0, len(rows), _ROW_CHUNK_SIZE):
        chunk = rows[first : first + _ROW_CHUNK_SIZE]
        weighted_chunk = chunk * counts[first : first + _ROW_CHUNK_SIZE, None]
        # With t = tanh(η/2), μ is (1 + t)/2 and W is (1 - t²)/4, and nothing overflows.
        t = np.tanh(halved @ chunk.T)
        expected += (1 + t) @ weighted_chunk
        information += (1 - t * t) @ (weighted_chunk[:, :, None] * chunk[:, None, :]).reshape(
            len(chunk), -1
        )
    return expected / 2, information.reshape(trait_count, size, size) / 4
