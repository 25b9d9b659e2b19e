"""The effective number of correlated traits, for a study-wide significance threshold."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr

from cnvstat.array_types import FloatArray, IntArray

SKETCH_SIZE = 512
# The z of a genome-wide significant test, at which the dependence of two traits is evaluated.
_THRESHOLD_Z = 5.5
_TRAIT_CHUNK_SIZE = 1024


def compute_sketch(values: FloatArray, sample_indices: IntArray, sample_count: int) -> FloatArray:
    """Project a trait's residuals to a unit vector. Dot products then estimate correlations.

    This is a count sketch (Charikar et al. 2002). Samples outside `sample_indices` count as 0.
    """
    dense = np.zeros(sample_count)
    dense[sample_indices] = values
    sketch = _build_projection(sample_count) @ dense
    return np.asarray(sketch / max(np.linalg.norm(sketch), 1e-300))


def compute_trait_weights(sketches: NDArray[np.float32]) -> FloatArray:
    """Return each trait's contribution, from 0 to 1, to the effective number of traits.

    It is the probability that a null test which is significant for this trait is not significant
    for the most correlated earlier trait. The sum bounds the union of the traits' false positives
    (Hunter 1976), unlike counts from eigenvalues, which are too small at genome-wide thresholds.
    """
    correlations = np.zeros(len(sketches))
    for start in range(0, len(sketches), _TRAIT_CHUNK_SIZE):
        stop = start + _TRAIT_CHUNK_SIZE
        products = np.tril(np.abs(sketches[start:stop] @ sketches[:stop].T), start - 1)
        correlations[start:stop] = products.max(axis=1).clip(0, 1)
    weights = 1 - 2 * ndtr(-_THRESHOLD_Z * np.sqrt((1 - correlations) / (1 + correlations)))
    return np.asarray(weights.round(2))


@lru_cache(maxsize=1)
def _build_projection(sample_count: int) -> sparse.csc_array:
    rng = np.random.default_rng(0)
    rows, signs = rng.permutation(sample_count) % SKETCH_SIZE, rng.choice([-1.0, 1.0], sample_count)
    return sparse.csc_array((signs, rows, np.arange(sample_count + 1)), (SKETCH_SIZE, sample_count))
