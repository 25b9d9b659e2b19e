"""Diagnostics of Markov chains, after Vehtari et al. (2021), Bayesian Analysis 16:667.

`draws` has shape (chains, iterations). Constant draws give NaN.
"""

import numpy as np
from scipy.special import ndtri

from cnvstat.array_types import FloatArray


def compute_rhat(draws: FloatArray) -> float:
    """Return the rank-normalised split R-hat: the larger of those for location and for scale."""
    halves = _split_chains(draws)
    folded = np.abs(halves - np.median(halves))
    variances = [_compute_variances(_compute_normal_scores(values)) for values in (halves, folded)]
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.sqrt(np.fmax(*(np.divide(total, within) for within, total in variances))))


def compute_bulk_ess(draws: FloatArray) -> float:
    """Return the effective sample size of the ranks, by Geyer's initial monotone sequence."""
    scores = _compute_normal_scores(_split_chains(draws))
    length = scores.shape[1]
    within, total = _compute_variances(scores)
    if total == 0:
        return np.nan
    spectrum = np.fft.rfft(scores - scores.mean(axis=1, keepdims=True), 2 * length)
    covariance = np.fft.irfft(np.mean(np.abs(spectrum) ** 2, axis=0))[:length] / length
    correlation = np.append(1, 1 - (within - covariance[1:]) / total)
    even, odd = correlation[: (length - 1) // 2 * 2].reshape(-1, 2).T
    pairs = even + odd
    stop = np.append(np.flatnonzero(pairs <= 0), pairs.size - 1)[0]
    last_term = even[stop] if pairs[stop] >= 0 else max(even[stop], 0)
    autocorrelation_time = 2 * np.minimum.accumulate(pairs[:stop]).sum() + last_term - 1
    return float(scores.size / max(autocorrelation_time, 1 / np.log10(scores.size)))


def _split_chains(draws: FloatArray) -> FloatArray:
    half = draws.shape[1] // 2
    return np.vstack([draws[:, :half], draws[:, -half:]])


def _compute_normal_scores(values: FloatArray) -> FloatArray:
    _, inverse_index, ties = np.unique(values, return_inverse=True, return_counts=True)
    rank = np.cumsum(ties) - (ties - 1) / 2
    return np.asarray(ndtri((rank - 3 / 8) / (values.size + 1 / 4))[inverse_index]).reshape(
        values.shape
    )


def _compute_variances(values: FloatArray) -> tuple[float, float]:
    """Return the variance within chains, and the estimate that adds the variance between them."""
    within = values.var(axis=1, ddof=1).mean()
    return within, within * (1 - 1 / values.shape[1]) + values.mean(axis=1).var(ddof=1)
