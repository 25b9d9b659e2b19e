"""A log-linear model of the residual variance, which is robust to heavy tails."""

import numpy as np
from scipy.special import chdtrc

from cnvstat.array_types import FloatArray
from cnvstat.stats.projection import compute_gram_matrix

# Squared residuals are capped at this multiple of their variance, so that no outlier dominates,
# unless that would cap more than `_MAX_CAPPED_FRACTION` of them.
_MAX_SQUARE = 16.0
_MAX_CAPPED_FRACTION = 0.005
# Bounds on the log variance relative to the pooled one, so that no sample dominates a test.
_LOG_VARIANCE_RANGE = -4.0, 6.0


def compute_heteroscedasticity_p(residual: FloatArray, basis: FloatArray) -> float:
    """Return Koenker's (1981) test of the capped squared residuals against the covariates.

    `basis` is orthonormal, and spans the intercept and the covariates.
    """
    if basis.shape[1] < 2:
        return 1.0
    squares = _cap_squares(residual**2 * (residual.size / (residual @ residual)))
    squares -= squares.mean()
    coefficients, variance = squares @ basis, squares @ squares / squares.size
    if variance < 1e-12:
        return 1.0
    return float(chdtrc(basis.shape[1] - 1, coefficients @ coefficients / variance))


def fit_relative_variance(residual: FloatArray, basis: FloatArray) -> FloatArray:
    """Return each sample's variance relative to the pooled one, by a gamma regression.

    Each coefficient is shrunk by a few pseudo-observations with the pooled variance, and by more
    if the tails are heavy, so that a small batch does not get an extreme weight.
    """
    leverage = np.einsum("ij,ij->i", basis, basis)
    squares = residual**2 * ((residual.size - basis.shape[1]) / (residual @ residual))
    capped = _cap_squares(squares)
    squares /= capped.mean()
    pseudo_count = 2 * max(capped.var() / capped.mean() ** 2, 2) * leverage
    count, log_variance = 1 - leverage + pseudo_count, np.zeros(residual.size)
    inverse_information = np.linalg.inv(compute_gram_matrix(basis, count))
    for _ in range(50):
        precision = np.exp(-log_variance.clip(*_LOG_VARIANCE_RANGE))
        excess = _cap_squares(squares * precision) + pseudo_count * precision - count
        # A sample at a bound of the range exerts no force beyond it.
        excess[(log_variance < _LOG_VARIANCE_RANGE[0]) & (excess < 0)] = 0
        change = basis @ (inverse_information @ (excess @ basis))
        log_variance += change / max(largest := np.abs(change).max(), 1)
        if largest < 2e-3:
            break
    return np.asarray(np.exp(log_variance.clip(*_LOG_VARIANCE_RANGE)))


def _cap_squares(squares: FloatArray) -> FloatArray:
    exceeding, max_count = squares[squares > _MAX_SQUARE], int(_MAX_CAPPED_FRACTION * squares.size)
    cap = np.sort(exceeding)[-max_count - 1] if exceeding.size > max_count > 0 else _MAX_SQUARE
    return np.asarray(np.minimum(squares, cap))
