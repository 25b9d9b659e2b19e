"""The design matrix of the covariates, and the checks that a model can be fitted to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.covariates import Covariate
from cnvstat.data.phenotypes import Phenotype
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_values

MAX_LEVELS = 1000
# A column is collinear with others that leave less than this fraction of its variance.
_MIN_RESIDUAL_FRACTION = 1e-10
_ROW_CHUNK_SIZE = 8192
_SCREENING_SAMPLE_COUNT = 128


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """Linearly independent columns, without an intercept. They depend on no trait.

    Attributes:
        values: The samples-by-columns matrix X. Traits share it, so it must not be modified.
        column_names: The name of each column, such as "sex=male".
        column_covariates: The covariate that each column encodes.
        whitening: The lower-triangular W for which the centered X times W' is orthonormal.
    """

    values: FloatArray
    column_names: list[str]
    column_covariates: list[Covariate]
    whitening: FloatArray

    @classmethod
    def from_covariates(cls, covariates: Sequence[Covariate], sample_count: int) -> Self:
        """Encode covariates that vary. An automatic column that others explain is omitted.

        Raises:
            InputError: If other columns are collinear, or too many for the samples.
        """
        owners = [covariate for covariate in covariates for _ in covariate.column_names]
        names = [name for covariate in covariates for name in covariate.column_names]
        if sample_count < len(names) + 2:
            raise InputError(
                f"{sample_count} samples are too few for {len(names)} covariate columns. "
                "Use fewer covariates."
            )
        matrix, first_column = np.zeros((sample_count, len(names))), 0
        for covariate in covariates:
            if covariate.levels is None:
                matrix[:, first_column] = covariate.values
            else:
                rows = np.flatnonzero(covariate.values)
                matrix[rows, first_column + covariate.values[rows].astype(np.int64) - 1] = 1
            first_column += len(covariate.column_names)
        gram = _compute_centered_gram(matrix)
        whitening, indices = np.zeros(gram.shape), []
        for k, owner in enumerate(owners):
            projection = whitening @ gram[k]
            slopes, residual = projection @ whitening, gram[k, k] - projection @ projection
            if residual > _MIN_RESIDUAL_FRACTION * gram[k, k]:
                whitening[k] = (np.eye(1, len(names), k)[0] - slopes) / np.sqrt(residual)
                indices.append(k)
            elif not owner.is_automatic:
                others = np.flatnonzero(slopes**2 * np.diag(gram) > 1e-12 * gram[k, k])
                raise InputError(
                    f"The covariates are collinear: {owner.name} follows from "
                    f"{format_values(dict.fromkeys(owners[j].name for j in others))}. Remove one.",
                    detail="" if owner.levels is None else f"The first such level is {names[k]}.",
                )
        if len(indices) < len(names):
            matrix, whitening = matrix.take(indices, axis=1), whitening[np.ix_(indices, indices)]
        return cls(matrix, [names[k] for k in indices], [owners[k] for k in indices], whitening)

    @property
    def covariates(self) -> list[Covariate]:
        return list(dict.fromkeys(self.column_covariates))

    def compute_residuals(self, y: FloatArray) -> FloatArray:
        """Return the least-squares residuals of `y` on an intercept and the columns."""
        slopes = self.whitening @ ((y - y.mean()) @ self.values) @ self.whitening
        residuals = y - self.values @ slopes
        return np.asarray(residuals - residuals.mean())

    def find_explaining_covariates(self, y: FloatArray) -> list[Covariate]:
        """Return the first covariates of which `y` is a linear function; none if there are none."""
        centered = y - y.mean()
        explained = np.cumsum((self.whitening @ (centered @ self.values)) ** 2)
        (indices,) = np.nonzero(explained >= (1 - _MIN_RESIDUAL_FRACTION) * (centered @ centered))
        return list(dict.fromkeys(self.column_covariates[: indices[0] + 1])) if indices.size else []


def build_design_matrix(
    columns: Sequence[pl.Series], phenotype: Phenotype
) -> tuple[FloatArray, list[str]]:
    """Return the matrix of parsed columns without missing values, and its column names.

    A categorical column gets an indicator for each level but the first in alphabetical order.

    Raises:
        InputError: If a covariate is collinear with others, or determines the trait.
    """
    covariates = []
    for covariate in map(Covariate.from_series, columns):
        require_few_levels(covariate)
        if is_constant(covariate):
            record_constant_covariate(covariate, phenotype)
        else:
            covariates.append(covariate)
    for covariate in find_determining_covariates(covariates, phenotype):
        raise make_determined_error([covariate], phenotype)
    design = DesignMatrix.from_covariates(covariates, len(phenotype))
    if explaining := design.find_explaining_covariates(phenotype.values):
        raise make_determined_error(explaining, phenotype, is_linear=True)
    return design.values, design.column_names


def is_constant(covariate: Covariate) -> bool:
    return bool(covariate.values.min() == covariate.values.max())


def record_constant_covariate(covariate: Covariate, phenotype: Phenotype) -> None:
    record_note(
        f"Covariates: {covariate.name} is constant in the samples tested for {phenotype.name}, so "
        "it is not used."
    )


def require_few_levels(covariate: Covariate) -> None:
    """Raise `InputError` if a categorical covariate has too many levels, like a column of IDs."""
    levels = covariate.levels or ()
    if len(levels) > MAX_LEVELS or len(levels) == covariate.values.size:
        raise InputError(
            f"The covariate {covariate.name!r} is categorical with {len(levels):,} levels. Write "
            "it as numbers, or pool its levels.",
            detail=f"Its levels include {format_values(levels, 3)}.",
        )


def find_determining_covariates(
    covariates: Sequence[Covariate], phenotype: Phenotype
) -> list[Covariate]:
    """Return those in which each level, or each side of a threshold, has one value of the trait."""
    if not covariates:
        return []
    # A few samples usually contain a counterexample, which saves a pass over all of them.
    groups = [np.flatnonzero(mask) for mask in phenotype.groups.values()]
    groups = groups or [np.arange(len(phenotype))]
    indices = np.concatenate([g[:: 1 + g.size // _SCREENING_SAMPLE_COUNT] for g in groups])
    subset = phenotype.select_samples(indices)
    return [
        covariate
        for covariate in covariates
        if _is_trait_determined(covariate, subset, indices)
        and _is_trait_determined(covariate, phenotype, slice(None))
    ]


def make_determined_error(
    covariates: Sequence[Covariate], phenotype: Phenotype, *, is_linear: bool = False
) -> InputError:
    subject = f"The covariate {covariates[0].name!r} determines"
    if is_linear:
        subject = f"The covariates ({format_values(item.name for item in covariates)}) determine"
    return InputError(
        f"{subject} the trait {phenotype.name!r}, so an effect of CNVs cannot be distinguished "
        "from it. Test samples that have the same values, or pass --covariates without it."
    )


def _is_trait_determined(
    covariate: Covariate, phenotype: Phenotype, rows: IntArray | slice
) -> bool:
    if covariate.levels is None:
        return phenotype.is_separated_by(covariate.values[rows])
    codes, level_values = covariate.values[rows].astype(np.int64), np.empty(len(covariate.levels))
    level_values[codes] = phenotype.values
    return np.array_equal(level_values[codes], phenotype.values)


def _compute_centered_gram(matrix: FloatArray) -> FloatArray:
    """Return X'X for the centered columns X, without a copy of the whole matrix."""
    means, gram = matrix.mean(axis=0), np.zeros((matrix.shape[1],) * 2)
    for first_row in range(0, len(matrix), _ROW_CHUNK_SIZE):
        centered = matrix[first_row : first_row + _ROW_CHUNK_SIZE] - means
        gram += centered.T @ centered
    return gram
