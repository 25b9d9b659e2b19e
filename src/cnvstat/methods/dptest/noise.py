"""The inflation factor κ, which keeps the test valid when the noise variance depends on the trait.

Permutation distributes high-variance samples over both groups, so it underestimates the score's
variance if they are concentrated in the smaller group. For noise variances w_i, the ratio of the
true variance to the permutation variance is κ² = Σ y_i² w_i / Σ w_i. Here w is estimated locally.
"""

import numpy as np

from cnvstat.methods.dptest.solver import Matrix, compute_run_means

_BLOCK_SIZE = 8
# Half-widths, in blocks, of the moving sums that estimate genomic waves: 24 and 216 probes wide.
_WAVE_HALF_WIDTHS = (1, 13)
# The squared sums are smoothed, so that the signal of a CNV's carriers is not counted as noise.
_SMOOTHING_HALF_WIDTH = 4


def compute_variance_fractions(values: Matrix) -> Matrix:
    """Return w_i / Σ w, of shape (3, blocks, samples), for white noise and two wave lengths."""
    counts = np.bincount(np.arange(len(values)) // _BLOCK_SIZE).astype(float)
    means = compute_run_means(values, counts)
    waves = (_compute_moving_sums(means, half_width) ** 2 for half_width in _WAVE_HALF_WIDTHS)
    white_noise = compute_run_means(values**2, counts)
    variances = np.stack(
        [white_noise, *(_compute_moving_sums(wave, _SMOOTHING_HALF_WIDTH) for wave in waves)]
    )
    return np.asarray(variances / variances.sum(axis=2, keepdims=True).clip(1e-30))


def scale_scores(scores: Matrix, variance_fractions: Matrix, traits: Matrix) -> Matrix:
    """Divide `scores` (probes, traits) by κ, maximised over the noise types and at least 1.

    `traits` has shape (samples, traits).
    """
    kappa = np.sqrt((variance_fractions @ traits**2).max(axis=0).clip(1))
    return np.asarray(scores / np.repeat(kappa, _BLOCK_SIZE, axis=0)[: len(scores)])


def _compute_moving_sums(values: Matrix, half_width: int) -> Matrix:
    """Sum the rows within `half_width` of each row, with zero padding."""
    padded = np.pad(values, ((half_width, half_width), (0, 0)))
    sums = np.zeros_like(values)
    for shift in range(2 * half_width + 1):
        sums += padded[shift : shift + len(values)]
    return sums
