"""Tail probabilities of a quadratic form, by direct simulation or multilevel splitting."""

import numpy as np

from cnvstat.stats.particles import Particles, Terms, draw_particles, move_particles
from cnvstat.stats.quadratic import QuadraticForm, RowModel

MIN_SAMPLED_P = 1e-10
# Direct simulation stops at this relative standard error.
TARGET_RELATIVE_ERROR = 0.05
# The fraction of particles that exceed each level of the splitting.
_SURVIVAL_FRACTION = 0.4


def estimate_draw_cost(form: QuadraticForm) -> float:
    """Return the operation count of one draw, which approximates its time in nanoseconds."""
    row_count, column_count = form.factor.matrix.shape
    row_cost = float(10 + form.factor.matrix.nnz / row_count + form.basis.shape[1])
    active_count = form.null.count_active_rows(form.factor.sample_indices)
    return 100 + column_count / 2 + active_count * row_cost


def estimate_splitting_error(p: float, particle_count: int) -> float:
    """Return the relative standard error of a splitting estimate `p`, assuming perfect mixing."""
    level_count = np.log(max(p, MIN_SAMPLED_P)) / np.log(_SURVIVAL_FRACTION)
    return float(np.sqrt(level_count * (1 / _SURVIVAL_FRACTION - 1) / particle_count))


class TailSampler:
    """Estimates P(T > Q) + P(T = Q) / 2 for one quadratic form."""

    def __init__(self, form: QuadraticForm, scale: float, seed: int) -> None:
        """`scale` is the order of magnitude of the standard deviation of T."""
        rows = form.factor.sample_indices
        outside_covariance = (
            np.eye(len(form.curvature)) - (form.basis.T * form.variance) @ form.basis
        )
        row_model = form.null.build_row_model(rows, outside_covariance)
        self._observed = form.observed
        self._terms = _build_terms(form, row_model, jitter=1e-7 * scale)
        self._proposal = row_model.proposal
        self._active_count = expected = form.null.count_active_rows(rows)
        # The probability of more active rows than this is far below MIN_SAMPLED_P.
        self._slot_count = int(expected + 10 * expected**0.5) + 30
        if not self._proposal.is_poisson:
            self._slot_count = min(rows.size, self._slot_count)
        self._rng = np.random.Generator(np.random.SFC64(seed))

    def count_exceedances(self, max_draws: int) -> tuple[int, int]:
        """Return the number of draws with T > Q, and the number made, at most `max_draws`."""
        hit_count = draw_count = 0
        required, max_batch = TARGET_RELATIVE_ERROR**-2, 1 + 2**22 // self._slot_count
        while draw_count < max_draws and (
            hit_count == 0 or hit_count < required * (1 - hit_count / draw_count)
        ):
            batch_size = min(max(int(required), draw_count // 4), max_draws - draw_count, max_batch)
            statistic = self._draw_particles(batch_size).statistic
            hit_count += int(np.count_nonzero(statistic > self._observed))
            draw_count += batch_size
        return hit_count, draw_count

    def estimate_by_splitting(self, particle_count: int) -> float:
        """Estimate the tail by adaptive multilevel splitting, down to `MIN_SAMPLED_P`.

        The tail is a product of conditional probabilities over levels that increase to Q. The
        particles above each level are resampled, then decorrelated by Metropolis steps.
        """
        particles, p = self._draw_particles(particle_count), 1.0
        step_count = 32 + int(2 * self._active_count)
        while p > MIN_SAMPLED_P:
            quantile = float(np.quantile(particles.statistic, 1 - _SURVIVAL_FRACTION))
            level = min(quantile, self._observed)
            survivors = np.flatnonzero(particles.statistic > level)
            p *= survivors.size / particle_count
            if level == self._observed or survivors.size == 0:
                break
            parents = np.resize(self._rng.permutation(survivors), particle_count)
            particles = Particles._make(array[parents] for array in particles)
            move_particles(self._terms, self._proposal, particles, level, step_count, self._rng)
        return max(p, MIN_SAMPLED_P)

    def _draw_particles(self, count: int) -> Particles:
        particles = Particles(
            states=np.empty((count, self._slot_count), dtype=np.int32),
            sizes=np.empty(count, dtype=np.int64),
            noise=np.empty((count, self._terms.curvature.size + 1)),
            statistic=np.empty(count),
        )
        draw_particles(self._terms, self._proposal, particles, self._rng)
        return particles


def _build_terms(form: QuadraticForm, row_model: RowModel, jitter: float) -> Terms:
    """Rotate the covariate basis so that A' diag(s) A is diagonal."""
    matrix = form.factor.matrix
    curvature, rotation = np.linalg.eigh(form.curvature)
    loadings = np.hstack([row_model.basis @ rotation, form.cross @ rotation])
    variances, axes = np.linalg.eigh(row_model.outside_covariance)
    return Terms(
        row_starts=matrix.indptr.astype(np.int64),
        columns=matrix.indices.astype(np.uint32),
        values=matrix.data,
        weights=form.factor.weights,
        loadings=loadings,
        curvature=curvature,
        mean_shift=form.mean_shift @ rotation,
        base_scores=row_model.baseline @ matrix,
        base_sums=row_model.baseline @ loadings,
        # The symmetric square root is unique, so rounding in the eigenvectors cannot change it.
        noise_root=rotation.T @ (axes * np.sqrt(variances * (variances > 1e-12))) @ axes.T,
        jitter=jitter,
    )
