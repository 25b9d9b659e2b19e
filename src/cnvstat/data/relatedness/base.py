"""The operations that a mixed model needs of a relationship matrix K."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.stats.null_sampling import DrawMatrix

# The largest change in Frobenius norm by which a matrix is made positive semidefinite.
MAX_REPAIR_FRACTION = 0.2


class Precision(Protocol):
    """The inverse of V = W⁻¹ + τK, where W is diagonal and may contain zeros."""

    def solve_system(self, values: FloatArray) -> FloatArray:
        """Return V⁻¹ `values`, for a matrix with one row per sample."""

    def compute_trace(self) -> float:
        """Return the trace of V⁻¹K."""

    def compute_quadratic_forms(self, matrix: sparse.csc_array) -> FloatArray:
        """Return the diagonal of G'V⁻¹G."""

    def compute_gram(self, matrix: sparse.csc_array) -> FloatArray:
        """Return G'V⁻¹G."""

    def correlate_draws(self, draws: DrawMatrix, rng: np.random.Generator) -> DrawMatrix:
        """Convert independent `draws` with variances W, which it may overwrite, to V⁻¹."""


class Relatedness(ABC):
    """A positive semidefinite matrix K with one row per sample."""

    @property
    @abstractmethod
    def diagonal(self) -> FloatArray:
        """The diagonal of K."""

    @property
    @abstractmethod
    def relative_counts(self) -> IntArray:
        """For each sample, the number of other samples in its connected component."""

    @abstractmethod
    def select_samples(self, indices: IntArray) -> "Relatedness":
        """Return the rows and columns `indices`, which may contain repeats."""

    @abstractmethod
    def multiply_values(self, values: FloatArray) -> FloatArray:
        """Return K `values`."""

    @abstractmethod
    def factorize_covariance(self, weight: FloatArray, ratio: float) -> Precision:
        """Return the inverse of diag(1 / `weight`) + `ratio` K."""

    def rotate_values(self, values: FloatArray) -> tuple["Relatedness", FloatArray]:
        """Return Q'KQ and Q'`values`, for an orthogonal Q that makes factorizations cheap."""
        return self, values

    def record_repair(self) -> None:  # noqa: B027
        """Report a repair that was deferred until the first use of K."""


def check_eigenvalues(eigenvalues: FloatArray) -> None:
    """Report that the negative `eigenvalues` of a matrix are set to 0.

    Raises:
        InputError: If that changes the matrix by more than `MAX_REPAIR_FRACTION`.
    """
    if (smallest := eigenvalues.min(initial=0)) > -1e-4 * eigenvalues.max(initial=1):
        return
    change = np.linalg.norm(eigenvalues.clip(max=0)) / np.linalg.norm(eigenvalues)
    if change > MAX_REPAIR_FRACTION:
        raise InputError(
            f"The matrix of --kinship is far from positive semidefinite: its smallest eigenvalue "
            f"is {smallest:.3g}, and a repair would change it by {change:.0%}. Check that it "
            "contains kinship coefficients or relationships, and not distances."
        )
    record_note(
        f"The relationship matrix has negative eigenvalues, down to {smallest:.3g}. They were set "
        f"to 0, which changed it by {change:.2%} in Frobenius norm."
    )
