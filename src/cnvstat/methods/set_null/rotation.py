"""The rotation test, which compares a set's loci with the other loci of the genome.

The loci form a circle in genome order. Each has a statistic, and a set's statistic is their
weighted sum. Its null distribution is that of the set rotated along the circle, which preserves
the correlation between neighbouring loci.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, ndtri_exp

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit

# Each locus's z is clipped to this magnitude, so that one strong locus cannot decide a test.
MAX_LOCUS_Z = 4.0
# Loci are compared within strata of similar carrier counts.
MAX_STRATUM_COUNT, MIN_STRATUM_SIZE = 20, 100
# The arguments at which the cumulant generating function is tabulated. They exclude 0.
_TILTS = 0.05 * np.sinh(np.linspace(-7, 7, 400))


def clip_locus_z(z: FloatArray) -> FloatArray:
    """Clip `z` to `MAX_LOCUS_Z`. A locus without a test gets 0."""
    return np.nan_to_num(z).clip(-MAX_LOCUS_Z, MAX_LOCUS_Z)


@dataclass(frozen=True)
class RotationNull:
    """The loci that have carriers, in genome order.

    Attributes:
        locus_count: The number of all loci, with or without carriers.
        locus_indices: The index of each locus of the circle among all loci.
        values: Each locus's statistic, with mean 0 and variance 1 in its stratum.
        weights: The weight of each value in a set's sum.
        correlations: The null correlation of each value with the next, from their common carriers.
    """

    locus_count: int
    locus_indices: IntArray
    values: FloatArray
    weights: FloatArray
    correlations: FloatArray

    @classmethod
    def from_statistics(
        cls, statistics: FloatArray, carriers: sparse.csc_array, genome_order: IntArray, power: int
    ) -> Self:
        """Standardize `statistics` within strata, because long genes have more carriers.

        Args:
            statistics: One value per locus, such as its clipped z.
            carriers: Indicator matrix of shape (samples, loci).
            genome_order: The locus indices, sorted by position.
            power: The power of z in `statistics`: 1 for a regression, and 2 for a kernel.
        """
        carrier_counts = np.diff(carriers.indptr)
        indices = genome_order[carrier_counts[genome_order] > 0]
        counts, values = carrier_counts[indices], statistics[indices]
        strata = _assign_strata(counts)

        def compute_stratum_means(array: FloatArray) -> FloatArray:
            return (np.bincount(strata, array) / np.bincount(strata))[strata]

        values = values - compute_stratum_means(values)
        deviation = np.sqrt(compute_stratum_means(values**2))
        deviation[deviation < 1e-9] = 0
        # The square root of the typical carrier count weights loci as the papers' tests do.
        weights = deviation * np.exp(compute_stratum_means(np.log(counts)) / 2)
        values = values / np.where(deviation > 0, deviation, np.inf)
        common_counts = carriers[:, indices[:-1]].multiply(carriers[:, indices[1:]]).sum(axis=0)
        correlations = common_counts / np.sqrt(counts[:-1]) / np.sqrt(counts[1:])
        return cls(statistics.size, indices, values, weights, correlations**power)

    @property
    def contributions(self) -> FloatArray:
        """Each locus's term in the statistic of a set that contains it, for all loci."""
        terms = np.zeros(self.locus_count)
        terms[self.locus_indices] = self.values * self.weights
        return terms

    def compute_z(self, members: sparse.csr_array) -> FloatArray:
        """Return the normal quantile of each set's statistic among its rotations.

        Args:
            members: The weight of each locus in each set, with shape (sets, loci).

        Returns:
            One z per set; 0 where all rotations have the same statistic.
        """
        z, size = np.zeros(members.shape[0]), self.values.size
        if not self.values.any():
            return z
        weighted = members[:, self.locus_indices] @ sparse.diags_array(self.weights)
        weighted.sort_indices()
        autocovariance = np.fft.irfft(np.abs(np.fft.rfft(self.values)) ** 2, size) / size
        starts, positions = (
            array.astype(np.int64) for array in (weighted.indptr, weighted.indices)
        )
        variance = _sum_pair_covariances(starts, positions, weighted.data, autocovariance)
        square_sum, cube_sum = (weighted.power(order).sum(axis=1) for order in (2, 3))
        mask = variance > 1e-9 * square_sum
        # Rotations have the genome's mean correlation. A cluster inside one CNV has more.
        decay = np.append(0, np.cumsum(np.log(self.correlations.clip(1e-9))))
        local = _sum_chain_covariances(starts, positions, weighted.data, decay)
        fraction = 1 - np.diff(starts) / size
        variance = np.maximum(variance / autocovariance[0], fraction * local)[mask]
        # The sum has the skewness of a mean of this many independent values.
        counts = np.maximum(square_sum[mask] ** 4 / cube_sum[mask] ** 2 / variance, 1)
        means = (weighted @ self.values)[mask] / np.sqrt(variance * counts)
        z[mask] = _compute_mean_z(self.values, means, counts)
        return z


def _assign_strata(carrier_counts: IntArray) -> IntArray:
    """Return each locus's stratum index. Loci with equal counts have the same stratum."""
    ordered = np.sort(carrier_counts)
    size = max(MIN_STRATUM_SIZE, ordered.size // MAX_STRATUM_COUNT)
    lower_limits, first = [], 0
    while first + size < ordered.size:
        first = int(ordered.searchsorted(ordered[first + size - 1], "right"))
        if first + size <= ordered.size:
            lower_limits.append(ordered[first])
    return np.searchsorted(lower_limits, carrier_counts, "right")


@jit
def _sum_pair_covariances(
    starts: IntArray, positions: IntArray, weights: FloatArray, autocovariance: FloatArray
) -> FloatArray:
    """Return the exact variance of each set's sum over all rotations. `positions` are sorted."""
    variance = np.zeros(starts.size - 1)
    for index in range(variance.size):
        for entry in range(starts[index], starts[index + 1]):
            total = weights[entry] * autocovariance[0] / 2
            for other in range(np.uint64(starts[index]), np.uint64(entry)):
                lag = np.uint64(positions[entry] - positions[other])
                total += weights[other] * autocovariance[lag]
            variance[index] += 2 * weights[entry] * total
    return variance


@jit
def _sum_chain_covariances(
    starts: IntArray, positions: IntArray, weights: FloatArray, decay: FloatArray
) -> FloatArray:
    """Return each set's variance if loci i < j have the correlation exp(decay[j] - decay[i])."""
    variance = np.zeros(starts.size - 1)
    for index in range(variance.size):
        covariance = 0.0
        for entry in range(starts[index], starts[index + 1]):
            if entry > starts[index]:
                correlation = np.exp(decay[positions[entry]] - decay[positions[entry - 1]])
                covariance = (covariance + weights[entry - 1]) * correlation
            variance[index] += weights[entry] * (weights[entry] + 2 * covariance)
    return variance


def _compute_mean_z(values: FloatArray, means: FloatArray, counts: FloatArray) -> FloatArray:
    """Return the z of each of `means`, as a mean of `counts` independent draws from `values`.

    This is the saddlepoint approximation. A normal tail is far too small for small sets, because
    `values` are skewed.
    """
    _, bins, sizes = np.unique(np.round(values / 0.02), return_inverse=True, return_counts=True)
    atoms = np.bincount(bins, values) / sizes
    exponents = np.outer(_TILTS, atoms) + np.log(sizes / values.size)
    cumulant = logsumexp(exponents, axis=1)
    masses = np.exp(exponents - cumulant[:, None])
    tilted_mean = masses @ atoms
    tilted_variance = np.sum(masses * (atoms - tilted_mean[:, None]) ** 2, axis=1)
    root = np.sign(_TILTS) * np.sqrt(2 * (_TILTS * tilted_mean - cumulant))
    correction = np.log(_TILTS * np.sqrt(tilted_variance.clip(1e-30)) / root) / root
    signed_root = np.sqrt(counts) * np.interp(means, tilted_mean, root)
    z = signed_root + np.interp(means, tilted_mean, correction) / np.sqrt(counts)
    # The correction diverges at the extremes of `values`, where Chernoff's bound is exact.
    sign = np.copysign(1, signed_root)
    bound = -ndtri_exp(-(signed_root**2) / 2)
    return np.asarray(sign * np.maximum(sign * z, np.maximum(bound, -1)))
