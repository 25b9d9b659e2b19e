"""The relationship matrix of a large pedigree or of large groups, through its sparse inverse.

Each individual's genetic value is half the sum of its known parents' plus an independent term.
With T = (I - P)⁻¹ for the matrix P of those halves, A = TDT', and A⁻¹ is sparse (Henderson 1976).
K = ZAZ', where Z maps samples to individuals. Groups are individuals without parents.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import SuperLU, splu, spsolve_triangular

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.relatedness.base import Relatedness
from cnvstat.jit import jit
from cnvstat.stats.columns import SparseColumns
from cnvstat.stats.null_sampling import DrawMatrix

_COLUMN_CHUNK_SIZE = 32
# The relative step in τ of the derivative of the log determinant.
_DERIVATIVE_STEP = 1e-5


@dataclass(frozen=True, eq=False)
class LatentRelatedness(Relatedness):
    """Arrays other than `individuals` have one row per individual, with parents first.

    Attributes:
        transmission: P.
        variances: The diagonal of D.
        self_relationships: The diagonal of A: 1 plus the inbreeding coefficient.
        individuals: Each sample's individual.
    """

    transmission: sparse.csr_array
    variances: FloatArray
    self_relationships: FloatArray
    individuals: IntArray

    @property
    def diagonal(self) -> FloatArray:
        return self.self_relationships[self.individuals]

    @cached_property
    def families(self) -> IntArray:
        """Each sample's connected component."""
        labels = csgraph.connected_components(self.transmission, directed=False)[1]
        return labels[self.individuals].astype(np.int64)

    @cached_property
    def relative_counts(self) -> IntArray:
        return np.bincount(self.families)[self.families] - 1

    def select_samples(self, indices: IntArray) -> "LatentRelatedness":
        return replace(self, individuals=self.individuals[indices])

    def multiply_values(self, values: FloatArray) -> FloatArray:
        sums = self.build_incidence(self.individuals).T @ values
        sums = spsolve_triangular(self._difference.T, sums, lower=False, unit_diagonal=True)
        return self.transmit_terms((sums.T * self.variances).T)

    def factorize_covariance(self, weight: FloatArray, ratio: float) -> "LatentPrecision":
        return LatentPrecision(self, weight, ratio)

    def to_sparse(self) -> sparse.csr_array:
        """Return K, which is sparse only if the families are small."""
        paths = term = self.build_incidence(self.individuals)
        while (term := term @ self.transmission).nnz:
            paths = paths + term
        return sparse.csr_array(paths @ sparse.diags_array(self.variances) @ paths.T)

    def transmit_terms(self, terms: FloatArray) -> FloatArray:
        """Return ZT `terms`: the samples' genetic values, given each individual's own term."""
        values = spsolve_triangular(self._difference, terms, unit_diagonal=True)
        return np.asarray(values[self.individuals])

    def build_incidence(self, columns: IntArray) -> sparse.csr_array:
        parts = np.ones(columns.size), columns, np.arange(columns.size + 1)
        return sparse.csr_array(parts, (columns.size, self.variances.size))

    @cached_property
    def ordered_inverse(self) -> tuple[sparse.csc_array, sparse.csr_array]:
        """A⁻¹ and Z, with the individuals in an order that keeps the Cholesky factor sparse."""
        scaled = sparse.diags_array(1 / self.variances) @ self._difference
        inverse = sparse.csc_array(self._difference.T @ scaled)
        new_indices = _factorize_symmetric(inverse, is_ordered=False).perm_c.astype(np.int64)
        order = np.argsort(new_indices)
        return inverse[order][:, order], self.build_incidence(new_indices[self.individuals])

    @cached_property
    def _difference(self) -> sparse.csr_array:
        return sparse.csr_array(sparse.eye_array(self.variances.size) - self.transmission)


class LatentPrecision:
    """V⁻¹ = W - τ WZ C⁻¹ Z'W, where C = A⁻¹ + τZ'WZ has a sparse factorization."""

    def __init__(self, relatedness: LatentRelatedness, weight: FloatArray, ratio: float) -> None:
        self._relatedness, self._weight, self._ratio = relatedness, weight, ratio
        self._inverse, incidence = relatedness.ordered_inverse
        self._weighted = sparse.csr_array(sparse.diags_array(weight) @ incidence)
        self._totals = sparse.diags_array(incidence.T @ weight)
        self._factor = self._factorize_system(ratio)

    def solve_system(self, values: FloatArray) -> FloatArray:
        effects = self._factor.solve(self._weighted.T @ values)
        return np.asarray(self._weight[:, None] * values - self._ratio * (self._weighted @ effects))

    def compute_trace(self) -> float:
        """Return the derivative of log det C with respect to τ, as a difference quotient."""
        if self._ratio == 0:
            return float(self._weight @ self._relatedness.diagonal)
        step = _DERIVATIVE_STEP * self._ratio
        pivots = self._factorize_system(self._ratio + step).U.diagonal()
        return float(np.log(pivots / self._factor.U.diagonal()).sum()) / step

    def compute_quadratic_forms(self, matrix: sparse.csc_array) -> FloatArray:
        sums = SparseColumns.from_matrix(sparse.csc_array(self._weighted.T @ matrix))
        explained = _compute_inverse_forms(*self._triangular_factor, sums)
        return np.asarray(matrix.power(2).T @ self._weight - self._ratio * explained)

    def compute_gram(self, matrix: sparse.csc_array) -> FloatArray:
        firsts = range(0, matrix.shape[1], _COLUMN_CHUNK_SIZE)
        chunks = (matrix[:, first : first + _COLUMN_CHUNK_SIZE].toarray() for first in firsts)
        return np.hstack([matrix.T @ self.solve_system(chunk) for chunk in chunks])

    def correlate_draws(self, draws: DrawMatrix, rng: np.random.Generator) -> DrawMatrix:
        deviations = np.sqrt(self._ratio * self._relatedness.variances)[:, None]
        terms = deviations * rng.standard_normal((deviations.size, draws.shape[1]))
        noise = draws / np.where(self._weight > 0, self._weight, 1)[:, None]
        return np.asarray(
            self.solve_system(noise + self._relatedness.transmit_terms(terms)), np.float32, "C"
        )

    @cached_property
    def _triangular_factor(self) -> tuple[SparseColumns, FloatArray, IntArray]:
        """L and the diagonal of D in C = LDL', and the index of each individual in them."""
        lower = SparseColumns.from_matrix(sparse.csc_array(sparse.tril(self._factor.L, -1)))
        return lower, self._factor.U.diagonal(), self._factor.perm_c.astype(np.int64)

    def _factorize_system(self, ratio: float) -> "SuperLU[np.float64]":
        system = sparse.csc_array(self._inverse + ratio * self._totals)
        return _factorize_symmetric(system, is_ordered=True)


def _factorize_symmetric(matrix: sparse.csc_array, *, is_ordered: bool) -> "SuperLU[np.float64]":
    return splu(
        matrix,
        "NATURAL" if is_ordered else "MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )


@jit
def _compute_inverse_forms(
    lower: SparseColumns, pivots: FloatArray, new_indices: IntArray, columns: SparseColumns
) -> FloatArray:
    """Return b'(LDL')⁻¹b for each of `columns`. The substitution skips zeros, unlike SuperLU's."""
    forms, values = np.zeros(columns.starts.size - 1), np.zeros(pivots.size)
    for column in range(forms.size):
        for entry in range(columns.starts[column], columns.starts[column + 1]):
            values[new_indices[columns.rows[entry]]] += columns.values[entry]
        for row in range(pivots.size):
            value = values[row]
            if value != 0:
                forms[column] += value**2 / pivots[row]
                values[row] = 0
                for entry in range(lower.starts[row], lower.starts[row + 1]):
                    values[lower.rows[entry]] -= lower.values[entry] * value
    return forms
