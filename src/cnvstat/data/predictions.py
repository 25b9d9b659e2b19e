"""Predictions of a trait, which enter its null model as an offset."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray

# A CNV is tagged by the prediction's SNPs if their association has a z above this.
# With fewer carriers, z is far from normal if the predictions have heavy tails.
_MIN_TAGGED_CARRIERS = 10
_MIN_TAGGING_Z = 4
_MAX_TAGGED_PER_CHROMOSOME = 200


@dataclass(frozen=True, eq=False)
class Prediction:
    """One trait's prediction for each sample of a cohort, NaN where it is missing.

    Attributes:
        name: A description for messages.
        values: The prediction for tests that span chromosomes.
        by_chromosome: Predictions that omit one chromosome each, by its name.
        is_standardized: Whether a continuous trait is predicted in standard deviations of its
            residual, as regenie does.
    """

    name: str
    values: FloatArray
    by_chromosome: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    is_standardized: bool = False


def remove_tagged_effects(
    prediction: Prediction, carriers: sparse.csc_array, chromosomes: Mapping[str, IntArray]
) -> tuple[Prediction, int]:
    """Make the genome-wide prediction orthogonal to the CNVs that its SNPs tag.

    Otherwise it would absorb part of their effect. A chromosome's own contribution is the
    difference between the genome-wide prediction and the one that omits that chromosome.

    Args:
        carriers: Indicator matrix of shape (samples, CNVs).
        chromosomes: The column indices of each chromosome's CNVs.

    Returns:
        The new prediction, and the number of tagged CNVs.
    """
    is_known = ~np.isnan(prediction.values)
    values, tagged_count = prediction.values.copy(), 0
    carriers = carriers[is_known]
    for name in sorted(chromosomes.keys() & prediction.by_chromosome.keys()):
        contribution = (prediction.values - prediction.by_chromosome[name])[is_known]
        contribution -= contribution.mean()
        matrix = carriers[:, chromosomes[name]]
        counts = np.diff(matrix.indptr)
        variance = counts * (1 - counts / contribution.size) * contribution.var()
        is_testable = (variance > 1e-12) & (counts >= _MIN_TAGGED_CARRIERS)
        z = np.abs(matrix.T @ contribution) / np.sqrt(np.where(is_testable, variance, np.inf))
        strongest = np.argsort(-z, kind="stable")[:_MAX_TAGGED_PER_CHROMOSOME]
        if not (tagged := strongest[z[strongest] > _MIN_TAGGING_Z]).size:
            continue
        matrix, counts = matrix[:, tagged], counts[tagged]
        gram = (matrix.T @ matrix).toarray() - np.outer(counts, counts / contribution.size)
        values[is_known] -= matrix @ np.linalg.lstsq(gram, matrix.T @ contribution)[0]
        tagged_count += tagged.size
    return replace(prediction, values=values), tagged_count
