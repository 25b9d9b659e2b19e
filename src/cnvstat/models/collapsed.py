"""The null model of a trait that is constant within groups, such as a patient's tumours."""

import weakref
from functools import cached_property

import numpy as np
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.models.base import Effects, EffectScale, NullModel
from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.kernel import KernelTest
from cnvstat.stats.null_sampling import DrawMatrix
from cnvstat.stats.score import Scores, Tail


def build_averaging_matrix(groups: IntArray) -> sparse.csc_array:
    """Return the matrix (groups × samples) of group means. `groups` are numbered from 0."""
    return sparse.csc_array((1 / np.bincount(groups)[groups], groups, np.arange(groups.size + 1)))


class CollapsedModel:
    """A `model` with one row per group, in which a regressor is the mean of the group's samples."""

    def __init__(self, model: NullModel, averaging: sparse.csc_array) -> None:
        self.model, self.averaging = model, averaging
        self._last_matrix: tuple[weakref.ref[sparse.csc_array], sparse.csc_array] | None = None

    @cached_property
    def residual(self) -> FloatArray:
        return np.asarray(self.averaging.T @ self.model.residual)

    @property
    def effect_scale(self) -> EffectScale:
        return self.model.effect_scale

    @property
    def uninformative_count(self) -> int:
        return self.model.uninformative_count

    def compute_scores(self, matrix: sparse.csc_array) -> Scores:
        return self.model.compute_scores(self._average_rows(matrix))

    def compute_score_covariance(self, matrix: sparse.csc_array) -> FloatArray:
        return self.model.compute_score_covariance(self._average_rows(matrix))

    def compute_score_cumulants(self, matrix: sparse.csc_array, scale: FloatArray) -> FloatArray:
        return self.model.compute_score_cumulants(self._average_rows(matrix), scale)

    def compute_tail(
        self, matrix: sparse.csc_array, scores: Scores, thread_count: int | None = None
    ) -> Tail:
        return self.model.compute_tail(self._average_rows(matrix), scores, thread_count)

    def estimate_effects(
        self,
        matrix: sparse.csc_array,
        scores: Scores,
        *,
        penalize: bool = False,
        thread_count: int | None = None,
    ) -> Effects:
        return self.model.estimate_effects(
            self._average_rows(matrix), scores, penalize=penalize, thread_count=thread_count
        )

    def draw_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        return self._expand_draws(self.model.draw_residuals(rng, draw_count))

    def permute_residuals(self, rng: np.random.Generator, draw_count: int) -> DrawMatrix:
        return self._expand_draws(self.model.permute_residuals(rng, draw_count))

    def test_kernel(self, factor: KernelFactor, seed: int) -> KernelTest | None:
        averaging = self.averaging[:, factor.sample_indices]
        groups = np.unique(averaging.indices).astype(np.int64)
        matrix = sparse.csr_array(averaging.tocsr()[groups] @ factor.matrix)
        return self.model.test_kernel(KernelFactor(groups, matrix, factor.weights), seed)

    def _expand_draws(self, draws: DrawMatrix) -> DrawMatrix:
        return draws[self.averaging.indices] * self.averaging.data.astype(np.float32)[:, None]

    def _average_rows(self, matrix: sparse.csc_array) -> sparse.csc_array:
        """Return the group means. Consecutive calls with one matrix return one object."""
        if (last := self._last_matrix) is not None and last[0]() is matrix:
            return last[1]
        means = sparse.csc_array(self.averaging @ matrix)
        means.sort_indices()
        self._last_matrix = weakref.ref(matrix), means
        return means
