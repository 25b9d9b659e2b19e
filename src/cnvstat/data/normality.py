"""The decision to transform a continuous trait that is clearly not normal."""

import numpy as np
from scipy.special import ndtri

from cnvstat.array_types import FloatArray
from cnvstat.data.design_matrix import DesignMatrix
from cnvstat.data.phenotypes import Phenotype, QuantitativeTrait
from cnvstat.events import record_choice, record_note

# The squared correlation with normal scores is about the efficiency of the untransformed test.
MIN_NORMAL_CORRELATION = 0.9
MAX_TIED_FRACTION = 0.1
# In a normal sample of size n, the squared correlation is rarely below 1 - this / n.
_SAMPLING_TOLERANCE = 6


def is_transform_required(phenotype: Phenotype, design: DesignMatrix, has_offset: bool) -> bool:
    """Return whether to rank-normalize a trait by default, and record the reason.

    A trait that is normal given the covariates, such as a hormone level by sex, keeps its scale.
    """
    values = phenotype.values
    if not isinstance(phenotype, QuantitativeTrait) or _is_near_normal(values):
        return False
    if _is_near_normal(design.compute_residuals(values)):
        return False
    subject = f"Trait {phenotype.name} is clearly not normal"
    largest_tie = np.unique(values, return_counts=True)[1].max()
    if has_offset or largest_tie > max(1, MAX_TIED_FRACTION * values.size):
        reason = "the offset is on that scale" if has_offset else "it has many ties"
        message = f"{subject}, but keeps its scale because {reason}. --rank-normal transforms it."
        record_choice("transform", "none", message)
        return False
    record_note(f"{subject}. --no-rank-normal keeps its scale.")
    return True


def _is_near_normal(values: FloatArray) -> bool:
    """Compare Shapiro and Francia's W' with a fixed limit. A test would reject any large sample."""
    scores = ndtri((np.arange(values.size) + 5 / 8) / (values.size + 1 / 4))
    limit = min(MIN_NORMAL_CORRELATION, 1 - _SAMPLING_TOLERANCE / values.size)
    return bool(np.corrcoef(np.sort(values), scores)[0, 1] ** 2 >= limit)
