"""The trait, residualised on the covariates and scaled to mean 0 and mean square 1."""

import math
from dataclasses import dataclass

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.methods.dptest.solver import Matrix
from cnvstat.models.linear import LinearModel
from cnvstat.stats.null_sampling import DrawFunction, DrawMatrix


@dataclass(frozen=True, eq=False)
class TraitContrast:
    """The standardised trait and its permutations.

    Attributes:
        y: The standardised residuals, of shape (samples,).
        residual_sd: The root mean square before scaling. A score divided by it is a slope per
            unit of the original trait.
        basis: Orthonormal columns that span the intercept and the covariates.
        draw_permutations: Draws permutations of `y`, residualised and scaled again.
    """

    y: Matrix
    residual_sd: float
    basis: Matrix
    draw_permutations: DrawFunction

    @classmethod
    def from_trait(cls, trait: FloatArray, covariates: FloatArray) -> "TraitContrast":
        """Standardise `trait`, given `covariates` of shape (samples, columns) with no intercept."""
        # The log2 ratios are the response, so least squares also applies to a binary trait.
        null = LinearModel.fit(trait, covariates)
        residual_sd = math.sqrt(np.mean(null.residual**2))
        draws = null.draw_residuals

        def draw_permutations(rng: np.random.Generator, draw_count: int) -> DrawMatrix:
            block = draws(rng, draw_count)
            # The lower bound keeps a permutation in the span of the covariates near 0.
            return np.asarray(block / np.sqrt(np.mean(block**2, axis=0)).clip(1e-3 * residual_sd))

        y, basis = null.residual / residual_sd, null.basis * math.sqrt(null.weight[0])
        return cls(y.astype(np.float32), residual_sd, basis.astype(np.float32), draw_permutations)

    def compute_residuals(self, values: Matrix) -> Matrix:
        """Return the residuals of `values` (probes, samples) from the intercept and covariates."""
        projection = np.dot(values @ self.basis, self.basis.T)
        return np.asarray(np.subtract(values, projection, out=projection))
