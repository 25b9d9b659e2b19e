"""Tails of a sum of k residuals, tabulated once per trait for all carrier counts k.

The standardized score of a rare carrier indicator is the standardized sum of k draws from the
residuals' histogram, plus a small normal term from the covariates and the non-carriers. Each row
of the table inverts the characteristic function of that sum with one FFT.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit
from cnvstat.stats.columns import SparseColumns
from cnvstat.stats.projection import COMMON_FRACTION

# The grid has 2,048 cells from -24 to 24 SD. Terms are clipped at 11 SD so that sums do not wrap
# around, which changes no tail up to 8 SD.
_CELL_COUNT, _PERIOD, _MAX_TERM, _MAX_Z = 2048, 48.0, 11.0, 8.0
# A minimum normal variance smooths the histogram, so that the characteristic function decays.
_MIN_NORMAL_VARIANCE = 0.04**2
# Counts up to 12 have their own row. Larger ones are interpolated between rows 30% apart.
_MAX_CONSECUTIVE_COUNT, _COUNT_RATIO = 12, 1.3
_MAX_NORMAL_VARIANCE_ERROR = 0.02
# Smaller tails are affected by truncation error or, if the coefficients differ, by their spread.
_MIN_TAIL, _MIN_UNEQUAL_TAIL = 1e-7, 5e-3
_MIN_EFFECTIVE_FRACTION = 0.6
# A column with both signs mixes the two sides of a row. That matches the skewness and kurtosis, but
# not the Edgeworth term of the squared skewness, whose error is limited to this fraction.
_MAX_SKEWNESS_ERROR = 0.02


class TailTable(NamedTuple):
    """`tails[row, side, j]` is P(±S > (j - 1/2) cell widths) for the sum of `counts[row]` terms."""

    counts: FloatArray
    tails: FloatArray
    sample_count: int
    rank: int
    skewness: float


def build_tail_table(
    atoms: FloatArray, masses: FloatArray, sample_count: int, rank: int
) -> TailTable:
    """Tabulate sums of up to a quarter of `sample_count` terms, in a model with `rank` columns."""
    counts = [1.0, 2.0]
    while counts[-1] < COMMON_FRACTION * sample_count:
        is_consecutive = counts[-1] < _MAX_CONSECUTIVE_COUNT
        counts.append(counts[-1] + 1 if is_consecutive else counts[-1] * _COUNT_RATIO)
    count_array = np.array(counts)
    normal_variance = ((count_array + rank - 1) / sample_count).clip(_MIN_NORMAL_VARIANCE, 0.99)
    spectra = _compute_spectra(atoms, masses, count_array, normal_variance)
    tails = _accumulate_tails(fft.irfft(spectra))
    return TailTable(count_array, tails, sample_count, rank, float(masses @ atoms**3))


@jit
def compute_column_shapes(columns: SparseColumns) -> FloatArray:
    """Return each column's effective entry count (Σg²)²/Σg⁴, and its sign balance Σg³/Σ|g|³."""
    starts, _, values = columns
    shapes = np.empty((starts.size - 1, 2))
    for column in range(starts.size - 1):
        second = third = absolute_third = fourth = 0.0
        for entry in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
            value = values[entry]
            second, fourth = second + value**2, fourth + value**4
            third, absolute_third = third + value**3, absolute_third + abs(value) ** 3
        shapes[column, 0], shapes[column, 1] = second**2 / fourth, third / absolute_third
    return shapes


@jit
def look_up_tails(
    table: TailTable,
    starts: IntArray,
    shapes: FloatArray,
    explained_fractions: FloatArray,
    z: FloatArray,
) -> FloatArray:
    """Return each column's two-sided and one-sided tail; NaN where the table does not apply.

    Args:
        starts: The matrix's index pointer.
        shapes: The result of `compute_column_shapes`.
        explained_fractions: The fraction of each column's sum of squares in the covariates' span.
    """
    counts, tails, sample_count, rank, skewness = table
    p = np.full((z.size, 2), np.nan)
    for column in range(z.size):
        size, count = starts[column + 1] - starts[column], shapes[column, 0]
        balance = shapes[column, 1]
        skewness_error = (1 - balance**2) * skewness**2 / count * (z[column] ** 2 + 1) ** 3 / 72
        variance_error = explained_fractions[column] - (count + rank - 1) / sample_count
        if not (
            abs(z[column]) < _MAX_Z
            and _MIN_EFFECTIVE_FRACTION * size < count
            and size <= COMMON_FRACTION * sample_count
            and skewness_error < _MAX_SKEWNESS_ERROR
            and abs(variance_error) < _MAX_NORMAL_VARIANCE_ERROR
        ):
            continue
        position = count - 1
        if count > _MAX_CONSECUTIVE_COUNT:
            steps = math.log(count / _MAX_CONSECUTIVE_COUNT) / math.log(_COUNT_RATIO)
            position = _MAX_CONSECUTIVE_COUNT - 1 + steps
        row = min(int(position + 1e-9), counts.size - 2)
        distance = abs(z[column]) * (_CELL_COUNT / _PERIOD) + 0.5
        cell, row_fraction = int(distance), position - row
        cell_fraction, total, one_sided = distance - cell, 0.0, 0.0
        for side in range(2):
            tail = (1 - cell_fraction) * tails[row, side, cell]
            tail += cell_fraction * tails[row, side, cell + 1]
            if row_fraction > 1e-9:
                upper = (1 - cell_fraction) * tails[row + 1, side, cell]
                upper += cell_fraction * tails[row + 1, side, cell + 1]
                if 0.9 * tail < upper < 1.1 * tail:
                    tail += row_fraction * (upper - tail)
                else:
                    tail *= (upper / tail) ** row_fraction
            total += tail
            one_sided += tail * (1 + (1 - 2 * side) * math.copysign(1.0, z[column]) * balance) / 2
        if one_sided > (_MIN_TAIL if count > 0.999 * size else _MIN_UNEQUAL_TAIL):
            p[column, 0], p[column, 1] = total, one_sided
    return p


@jit
def _compute_spectra(
    atoms: FloatArray, masses: FloatArray, counts: FloatArray, normal_variance: FloatArray
) -> np.ndarray[tuple[int, int], np.dtype[np.complex128]]:
    """Return the discrete Fourier transform of each sum's cell masses."""
    spectra = np.zeros((counts.size, _CELL_COUNT // 2 + 1), dtype=np.complex128)
    step = 2 * math.pi / _PERIOD
    real, imag = np.empty(atoms.size), np.empty(atoms.size)
    rotation_real, rotation_imag = np.empty(atoms.size), np.empty(atoms.size)
    for row, count in enumerate(counts):
        scale = math.sqrt((1 - normal_variance[row]) / count)
        for k in range(atoms.size):
            angle = -step * min(max(scale * atoms[k], -_MAX_TERM), _MAX_TERM)
            rotation_real[k], rotation_imag[k] = math.cos(angle), math.sin(angle)
            real[k], imag[k] = masses[k], 0.0
        spectra[row, 0], negligible_count = 1, 0
        for node in range(1, spectra.shape[1]):
            sum_real = sum_imag = 0.0
            for k in range(atoms.size):
                a, b = real[k], imag[k]
                real[k] = a * rotation_real[k] - b * rotation_imag[k]
                imag[k] = a * rotation_imag[k] + b * rotation_real[k]
                sum_real, sum_imag = sum_real + real[k], sum_imag + imag[k]
            log_modulus = count * math.log(sum_real**2 + sum_imag**2) / 2
            modulus = math.exp(log_modulus - normal_variance[row] * (node * step) ** 2 / 2)
            negligible_count = negligible_count + 1 if modulus < 1e-10 else 0
            if negligible_count == 8:
                break
            # The factor sin(x)/x integrates the density over a cell.
            half_angle = math.pi * node / _CELL_COUNT
            modulus *= math.sin(half_angle) / half_angle
            phase = count * math.atan2(sum_imag, sum_real)
            spectra[row, node] = complex(modulus * math.cos(phase), modulus * math.sin(phase))
    return spectra


@jit
def _accumulate_tails(cell_masses: FloatArray) -> FloatArray:
    """Sum each side's masses inward. Entry j is the tail beyond (j - 1/2) cell widths."""
    half = _CELL_COUNT // 2
    stored_count = int(_MAX_Z * _CELL_COUNT / _PERIOD) + 3
    tails = np.empty((cell_masses.shape[0], 2, stored_count))
    for row in range(cell_masses.shape[0]):
        upper = lower = cell_masses[row, half] / 2
        for j in range(half - 1, -1, -1):
            upper, lower = upper + cell_masses[row, j], lower + cell_masses[row, -j]
            if j < stored_count:
                tails[row, 0, j], tails[row, 1, j] = max(upper, 1e-15), max(lower, 1e-15)
    return tails
