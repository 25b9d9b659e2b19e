"""Score tests of single regressors, calibrated for rare events and skewed residuals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtri

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.stats.mixture import MIN_P_VALUE
from cnvstat.stats.projection import MIN_RESIDUAL_FRACTION
from cnvstat.stats.score_tails import METHOD_NAMES


@dataclass(frozen=True)
class Scores:
    """The score of each regressor g, for residuals r with covariance P.

    Attributes:
        value: g'r.
        variance: g'Pg; NaN if g is collinear with the covariates.
        information: `variance` without the trait's unit, so that it can be summed over studies.
        projection: The coefficients of g in the model's covariate basis, (regressors, rank).
    """

    value: FloatArray
    variance: FloatArray
    information: FloatArray
    projection: FloatArray

    @property
    def z(self) -> FloatArray:
        return np.asarray(self.value / np.sqrt(self.variance))


@dataclass(frozen=True)
class Tail:
    """The calibrated test of each score. Values are NaN or null where the score's variance is.

    Attributes:
        p: Two-sided p-values.
        method: How each p-value was computed: "exact", "mid-p" or "saddlepoint".
        calibrated_z: The normal quantile of the one-sided mid-p, which meta-analysis combines.
    """

    p: FloatArray
    method: pl.Series
    calibrated_z: FloatArray

    @classmethod
    def from_probabilities(
        cls, p: FloatArray, mid_p: FloatArray, method_indices: IntArray | int, score: FloatArray
    ) -> "Tail":
        """Build the result from the one-sided `mid_p` in the direction of each `score`."""
        z = -ndtri(mid_p.clip(MIN_P_VALUE, 1 - 1e-9)) * np.copysign(1, score)
        method = build_label_series(METHOD_NAMES, method_indices, np.isnan(p))
        return cls(p.clip(MIN_P_VALUE, 1), method, z)


def compute_residual_variance(square_sums: FloatArray, projection: FloatArray) -> FloatArray:
    """Return g'Wg - |X'Wg|² per regressor; NaN if g is collinear with the covariates."""
    variance: FloatArray = square_sums - np.einsum("ij,ij->i", projection, projection)
    variance[variance <= 10 * MIN_RESIDUAL_FRACTION * square_sums] = np.nan
    return variance


def build_label_series(
    labels: Sequence[str], indices: IntArray | BoolArray | int, is_null: BoolArray
) -> pl.Series:
    """Return `labels[indices]` as a string series, without a Python object per row."""
    codes = np.where(is_null, len(labels), indices).astype(np.uint32)
    return pl.Series([*labels, None], dtype=pl.String).gather(codes)
