"""Compiled tails of a sum S = Σ gᵢ eᵢ, whose terms e are drawn from a histogram of residuals."""

import cmath
import math

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit
from cnvstat.stats.cumulants import update_tilt

_BINS_PER_OCTAVE, _BINS = 4, 28
# A residual x has the bin 40 √(|x| + 1/4): the width is 0.025 SD at 0, and 0.16 SD at 10 SD.
_BIN_SCALE, _BIN_OFFSET = 40.0, 0.25


@jit
def build_histogram(residuals: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Bin `residuals` into a few hundred ascending atoms of variance 1, and return their masses."""
    square_sum = 0.0
    for k in range(residuals.size):
        square_sum += residuals[k] ** 2
    scale = math.sqrt(residuals.size / square_sum)
    center = int(_BIN_SCALE * math.sqrt(math.sqrt(residuals.size) + _BIN_OFFSET)) + 1
    sums, counts = np.zeros(2 * center + 1), np.zeros(2 * center + 1)
    for residual in residuals:
        distance = _BIN_SCALE * math.sqrt(abs(residual) * scale + _BIN_OFFSET)
        index = np.uint64(center + math.copysign(distance, residual))
        sums[index] += residual
        counts[index] += 1
    used = np.flatnonzero(counts)
    atoms, masses = sums[used] / counts[used], counts[used] / residuals.size
    return atoms / math.sqrt(np.sum(masses * atoms**2)), masses


@jit
def compute_contour_tails(
    g: FloatArray, atoms: FloatArray, masses: FloatArray, normal_variance: float, z: float
) -> tuple[float, float]:
    """Return P(|S| > z) and P(S > z), where S includes a normal term with `normal_variance`."""
    sizes, counts, normal_variance = _group_coefficients(g, normal_variance)
    same_side = _integrate_tail(sizes, counts, atoms, masses, normal_variance, z)
    return same_side + _integrate_tail(-sizes, counts, atoms, masses, normal_variance, z), same_side


@jit
def _group_coefficients(
    g: FloatArray, residual_variance: float
) -> tuple[FloatArray, FloatArray, float]:
    """Group the coefficients `g` by magnitude and sign, preserving their sum of squares.

    Returns:
        Each group's coefficient and size, and `residual_variance` plus that of negligible terms.
    """
    largest = np.abs(g).max()
    squares, counts = np.zeros(2 * _BINS), np.zeros(2 * _BINS)
    for value in g:
        bin_position = -_BINS_PER_OCTAVE * math.log2(abs(value) / largest)
        if bin_position < _BINS:
            group = int(bin_position) + (_BINS if value < 0 else 0)
            squares[group] += value * abs(value)
            counts[group] += 1
        else:
            residual_variance += value**2
    used = np.flatnonzero(counts)
    squares = squares[used] / counts[used]
    # A minimum Gaussian variance smooths the histogram, so that the inversion integral converges.
    return (
        np.sign(squares) * np.sqrt(np.abs(squares)),
        counts[used],
        max(residual_variance, (0.03 * largest) ** 2),
    )


@jit
def _integrate_tail(
    sizes: FloatArray,
    counts: FloatArray,
    atoms: FloatArray,
    masses: FloatArray,
    residual_variance: float,
    z: float,
) -> float:
    """Return P(S > z) for terms drawn from the residuals, by integrating through the saddlepoint.

    The closed-form approximation is inaccurate here, because one outlying residual makes S
    non-Gaussian under every exponential tilt.
    """
    points, tilted = np.empty((sizes.size, atoms.size)), np.empty((sizes.size, atoms.size))
    low, high, t = 0.0, np.inf, 1.0
    for _ in range(100):
        exponent, slope, curvature = (
            (residual_variance * t / 2 - z) * t,
            residual_variance * t - 1 / t,
            residual_variance + 1 / t**2,
        )
        for group in range(sizes.size):
            maximum = max(sizes[group] * atoms[0], sizes[group] * atoms[-1])
            total = first = second = 0.0
            for k in range(atoms.size):
                points[group, k] = point = sizes[group] * atoms[k]
                tilted[group, k] = mass = masses[k] * math.exp(t * (point - maximum))
                total, first, second = total + mass, first + mass * point, second + mass * point**2
            for k in range(atoms.size):
                tilted[group, k] /= total
            exponent += counts[group] * (math.log(total) + t * maximum)
            slope += counts[group] * first / total
            curvature += counts[group] * max(second / total - (first / total) ** 2, 0.0)
        if exponent < -700:
            return 0.0
        if (slope - z) ** 2 < 1e-3 * curvature:
            break
        t, low, high = update_tilt(t, slope - z, curvature, low, high)

    # The step's period must exceed the range of the tilted distribution, outliers included.
    step = 2 * math.pi / (12 * math.sqrt(curvature) + 2 * np.abs(points).max())
    rotation_real, rotation_imag = np.cos(step * points), np.sin(step * points)
    real, imag = tilted, np.zeros_like(tilted)
    integral, negligible_count = 0.5 / t, 0
    for node in range(1, 20_000):
        height = node * step
        log_term = complex(-residual_variance * height**2 / 2, (residual_variance * t - z) * height)
        for group in range(sizes.size):
            sum_real = sum_imag = 0.0
            for k in range(atoms.size):
                a, b = real[group, k], imag[group, k]
                real[group, k] = a * rotation_real[group, k] - b * rotation_imag[group, k]
                imag[group, k] = a * rotation_imag[group, k] + b * rotation_real[group, k]
                sum_real, sum_imag = sum_real + real[group, k], sum_imag + imag[group, k]
            log_term += counts[group] * cmath.log(complex(sum_real, sum_imag))
        term = cmath.exp(log_term) / complex(t, height)
        integral += term.real
        negligible_count = negligible_count + 1 if abs(term) < 1e-6 * integral else 0
        if negligible_count == 8:
            break
    return math.exp(exponent) * min(max(integral * step / math.pi, 0.0), 1.0)
