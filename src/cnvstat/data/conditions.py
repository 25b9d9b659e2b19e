"""The genotypes that every test of a run is conditioned on."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray

# A column is collinear with others that leave less than this fraction of its sum of squares.
_MIN_RESIDUAL_FRACTION = 1e-8


@dataclass(frozen=True, eq=False)
class Conditions:
    """Covariates that are derived from calls.

    Attributes:
        matrix: The covariates, with a row for each sample of the cohort.
        names: What each column describes, such as "deletions at chr1:100-200". Names may repeat.
        empty_regions: The names of the listed regions that have no call.
    """

    matrix: sparse.csr_array
    names: tuple[str, ...]
    empty_regions: tuple[str, ...]


def append_genotypes(
    covariates: FloatArray, genotypes: sparse.csr_array | sparse.csc_array
) -> tuple[FloatArray, IntArray]:
    """Append the columns of `genotypes` that an intercept and the earlier columns do not explain.

    Returns:
        The extended covariates, and the indices of the columns that were appended.
    """
    gram, sums = (genotypes.T @ genotypes).toarray(), genotypes.sum(axis=0)
    residual, indices = gram - np.outer(sums, sums) / genotypes.shape[0], []
    for index in range(len(gram)):
        if residual[index, index] > _MIN_RESIDUAL_FRACTION * gram[index, index]:
            residual -= np.outer(residual[index], residual[index] / residual[index, index])
            indices.append(index)
    selected = np.array(indices, dtype=np.int64)
    return np.column_stack([covariates, genotypes[:, selected].toarray()]), selected
