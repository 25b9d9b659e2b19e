"""The upper tail of a mixture Σ λₖ χ²(hₖ) of chi-square variables."""

import cmath
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit

MIN_P_VALUE = 1e-300
_STEP = 0.08
# With a maximum weight of 1, a smaller |q| is treated as 0: its saddlepoint is out of range.
_ZERO = 1e-80


@dataclass(frozen=True)
class Mixture:
    """Weights λ of either sign, and their degrees of freedom h, which need not be integers."""

    weights: FloatArray
    counts: FloatArray

    def sum_powers(self, power: int) -> float:
        """Return Σ h λ^`power`."""
        return float(self.counts @ self.weights**power)

    def compute_tail(self, q: float) -> float:
        """Return P(mixture > q) to about ten digits, down to 1e-300."""
        scale = np.abs(self.weights).max()
        p = _compute_tail(self.weights / scale, self.counts, q / scale)
        return min(max(p, MIN_P_VALUE), 1.0)

    def compute_moment_matched_tail(self, q: float) -> float:
        """Return the tail of a chi-square matched in three moments (Liu et al. 2009)."""
        first, second, third = map(self.sum_powers, (1, 2, 3))
        degrees_of_freedom = second**3 / third**2
        return max(
            float(
                chdtrc(
                    degrees_of_freedom, max(degrees_of_freedom + (q - first) * second / third, 0)
                )
            ),
            MIN_P_VALUE,
        )

    def compute_ratio_tail(self, ratio: float, dimensions: int) -> float:
        """Return P(mixture / Σχ² > ratio), the sum running over `dimensions` terms."""
        zero_count = dimensions - self.counts.sum()
        if zero_count <= 0:
            return Mixture(self.weights - ratio, self.counts).compute_tail(0)
        weights = np.append(self.weights, 0) - ratio
        return Mixture(weights, np.append(self.counts, zero_count)).compute_tail(0)


@jit
def _compute_tail(weights: FloatArray, counts: FloatArray, q: float) -> float:
    """Invert the moment generating function M, on the side of the mean where q lies."""
    if q >= np.sum(weights * counts):
        return _integrate_upper_tail(weights, counts, q)
    return 1 - _integrate_upper_tail(-weights, counts, -q)


@jit
def _integrate_upper_tail(weights: FloatArray, counts: FloatArray, q: float) -> float:
    """Integrate M(z) exp(-zq) / 2πiz by the trapezoid rule, on a hyperbola through the saddle.

    There is no cancellation on this contour, so the relative error is small in the far tail.
    """
    if weights.max() <= 0 and q > -_ZERO:
        return 0.0
    saddlepoint = _find_saddlepoint(weights, counts, q)
    log_peak = -saddlepoint * q - math.log(saddlepoint)
    # Relative to its peak, the integrand is exp(-qζ) Π (1 - rate ζ)^(-power), ζ = z - saddle.
    rates, powers = np.full(weights.size + 1, -1 / saddlepoint), np.ones(weights.size + 1)
    for k in range(weights.size):
        log_peak -= counts[k] / 2 * math.log1p(-2 * weights[k] * saddlepoint)
        rates[k], powers[k] = 2 * weights[k] / (1 - 2 * weights[k] * saddlepoint), counts[k] / 2
    width = 1 / math.sqrt(np.sum(powers * rates**2))
    contour_slope = _choose_contour_slope(rates, powers, q, width)
    total = 0.5
    for node in range(1, 2000):
        cosh, sinh = math.cosh(node * _STEP), math.sinh(node * _STEP)
        offset = width * complex(contour_slope * (cosh - 1), sinh)
        exponent = -q * offset
        for k in range(rates.size):
            real, imaginary = -rates[k] * offset.real, -rates[k] * offset.imag
            log_size = math.log1p(real * (2 + real) + imaginary**2) / 2
            exponent -= powers[k] * complex(log_size, math.atan2(imaginary, 1 + real))
        term = cmath.exp(exponent) * complex(cosh, -contour_slope * sinh)
        total += term.real
        if abs(term) < 1e-13 * total:
            break
    return math.exp(log_peak + math.log(total * _STEP * width / math.pi))


@jit
def _choose_contour_slope(rates: FloatArray, powers: FloatArray, q: float, width: float) -> float:
    """Return the slope that damps the integrand's oscillation without letting it grow."""
    # Many small weights, as in the ratio test, cause the same oscillation as a nonzero q.
    drift = q if q else -np.sum(powers * rates / (1 + (5 * width * rates) ** 2))
    aligned_sum = opposed_sum = 0.0
    for k in range(rates.size):
        if rates[k] * drift > 0:
            aligned_sum += powers[k] * rates[k] ** 2
        else:
            opposed_sum += powers[k] * abs(rates[k])
    return math.copysign(
        min(0.5, math.sqrt(aligned_sum) / opposed_sum) if aligned_sum else 0.5, drift
    )


@jit
def _find_saddlepoint(weights: FloatArray, counts: FloatArray, q: float) -> float:
    """Solve M'/M = q + 1/z by bisection on log z. An approximate root is sufficient."""
    low, high = 1e-12, 0.5 / max(weights.max(), 1e-100)
    for _ in range(36):
        z = math.sqrt(low * high)
        slope = -1 / z
        for k in range(weights.size):
            slope += counts[k] * weights[k] / (1 - 2 * weights[k] * z)
        if slope > q:
            high = z
        else:
            low = z
    return low
