"""Compiled loops that draw null data sets for a quadratic form, and move them by Metropolis steps.

A particle is one null data set. With Bernoulli residuals it lists the rows that are cases; with
permuted residuals it assigns each row a distinct index into the sorted residuals. Non-carriers
enter only through X'e, which is drawn as a Gaussian. The symbols are defined in `quadratic`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.jit import jit, jit_inline

States = NDArray[np.int32]


class Terms(NamedTuple):
    """T in a basis where A' diag(s) A is diagonal, so that a step costs O(covariates)."""

    row_starts: IntArray
    columns: NDArray[np.uint32]
    values: FloatArray
    weights: FloatArray
    # A row adds e times (X, Z diag(s) A) to the sums u and A' diag(s) Z'e.
    loadings: FloatArray
    curvature: FloatArray
    mean_shift: FloatArray
    # Z'e and the sums when no row is a case.
    base_scores: FloatArray
    base_sums: FloatArray
    # Maps standard normal draws to the non-carriers' X'e.
    noise_root: FloatArray
    # Standard deviation of the noise that is added to T to break ties at random.
    jitter: float


class Proposal(NamedTuple):
    """The distribution of the entry that a draw or Metropolis step selects.

    Entries are indices into `sorted_residuals` or, if that is empty, rows that become cases.
    """

    # Cumulative weights of the entries, starting at 0.
    cumulative: FloatArray
    # A lookup table: the first entry to search for evenly spaced values of `cumulative`.
    guide: IntArray
    # Each entry's odds under the null model divided by its weight in the proposal.
    importance_ratio: FloatArray
    sorted_residuals: FloatArray
    # Whether a row can have several events.
    is_poisson: bool = False

    @staticmethod
    def from_rates(rates: FloatArray) -> "Proposal":
        """Propose Poisson events at rows with these means."""
        rates = rates.clip(1e-15)
        return _build_proposal(rates, rates, np.empty(0))._replace(is_poisson=True)

    @staticmethod
    def from_probabilities(probabilities: FloatArray) -> "Proposal":
        """Propose events at rows with these Bernoulli probabilities."""
        # Rows with a probability of 0 or 1 keep their outcome, up to this margin.
        mean = probabilities.clip(1e-15, 1 - 1e-15)
        return _build_proposal(-np.log1p(-mean), mean / (1 - mean), np.empty(0))

    @staticmethod
    def from_residuals(sorted_residuals: FloatArray) -> "Proposal":
        """Propose values from `sorted_residuals`, favoring the extremes that give small p."""
        by_rank = 1 / np.arange(1, sorted_residuals.size + 1)
        weights = 1 / by_rank.size + (by_rank + by_rank[::-1]) / (2 * by_rank.sum())
        return _build_proposal(weights, np.ones(1), sorted_residuals)


def _build_proposal(weights: FloatArray, odds: FloatArray, residuals: FloatArray) -> Proposal:
    cumulative = np.concatenate([[0], np.cumsum(weights)])
    guide = cumulative[1:-1].searchsorted(np.linspace(0, cumulative[-1], 2 * weights.size + 1))
    return Proposal(cumulative, guide, odds / weights, residuals)


class Particles(NamedTuple):
    """Particle k has the entries `states[k, :sizes[k]]`, normal draws `noise[k]` and T."""

    states: States
    sizes: IntArray
    noise: FloatArray
    statistic: FloatArray


@jit
def draw_particles(
    terms: Terms, proposal: Proposal, particles: Particles, rng: np.random.Generator
) -> None:
    """Fill the particles with independent draws from the null model."""
    states, sizes, noise, statistic = particles
    cumulative, guide, _, sorted_residuals, is_poisson = proposal
    scores, sums = terms.base_scores.copy(), terms.base_sums.copy()
    permutation = np.arange(sorted_residuals.size, dtype=np.int32)
    for k in range(sizes.size):
        size = 0
        if sorted_residuals.size:
            size = states.shape[1]
            for row in range(size):
                swap_index = row + int(rng.random() * (sorted_residuals.size - row))
                permutation[row], permutation[swap_index] = (
                    permutation[swap_index],
                    permutation[row],
                )
                states[k, row] = permutation[row]
        else:
            # A row is a case if its interval, of length -log(1 - μ), contains a Poisson point.
            point, previous = rng.standard_exponential(), -1
            while point < cumulative[-1] and size < states.shape[1]:
                states[k, size] = row = _find_entry(cumulative, guide, point)
                size += 1 if row > previous or is_poisson else 0
                point, previous = point + rng.standard_exponential(), row
        for j in range(noise.shape[1]):
            noise[k, j] = rng.standard_normal()
        sizes[k] = size
        partial_statistic = _load_particle(terms, sorted_residuals, particles, k, scores, sums)
        statistic[k] = partial_statistic + _compute_covariate_term(
            sums, terms.curvature, terms.mean_shift
        )


@jit
def move_particles(
    terms: Terms,
    proposal: Proposal,
    particles: Particles,
    level: float,
    step_count: int,
    rng: np.random.Generator,
) -> None:
    """Take Metropolis steps under the null model, conditional on T > `level`."""
    states, sizes, noise, statistic = particles
    cumulative, guide, importance_ratio, sorted_residuals, is_poisson = proposal
    row_starts, columns, values, weights, loadings, curvature, mean_shift = terms[:7]
    noise_root, jitter, total = terms.noise_root, terms.jitter, cumulative[-1]
    scores, sums = terms.base_scores.copy(), terms.base_sums.copy()
    slot_index = np.full(importance_ratio.size, -1)  # Each entry's index in `states[k]`.
    change = np.empty(noise.shape[1])
    for k in range(sizes.size):
        partial_statistic, size = (
            _load_particle(terms, sorted_residuals, particles, k, scores, sums),
            sizes[k],
        )
        for slot in range(size):
            slot_index[states[k, slot]] = slot
        for step in range(step_count):
            if step % (step_count // 8) == 0:
                shrinkage = 0.7 * rng.random() ** 2
                for j in range(change.size):
                    change[j] = math.sqrt(shrinkage * (2 - shrinkage)) * rng.standard_normal()
                    change[j] -= shrinkage * noise[k, j]
                _add_noise(noise_root, change, 1.0, sums)
                if (
                    partial_statistic
                    + jitter * change[-1]
                    + _compute_covariate_term(sums, curvature, mean_shift)
                    > level
                ):
                    partial_statistic += jitter * change[-1]
                    for j in range(change.size):
                        noise[k, j] += change[j]
                else:
                    _add_noise(noise_root, change, -1.0, sums)

            # A step adds `increment` to one row's residual and subtracts `decrement` from another.
            slot = int(rng.random() * size)
            old = int(states[k, slot]) if size else 0
            new = _find_entry(cumulative, guide, rng.random() * total)
            if sorted_residuals.size:
                # Assign the row a new residual, swapping if another row has it.
                increment_row, decrement_row, increment = (
                    slot,
                    int(slot_index[new]),
                    sorted_residuals[new] - sorted_residuals[old],
                )
                decrement, odds = (
                    (increment, 1.0)
                    if decrement_row >= 0
                    else (0.0, importance_ratio[new] / importance_ratio[old])
                )
            else:
                # A case is added, removed or moved.
                increment_row, decrement_row, kind = new, old, int(rng.random() * 3)
                increment, decrement = 1.0 if kind != 1 else 0.0, 1.0 if kind != 2 else 0.0
                is_occupied = increment and slot_index[new] >= 0 and not is_poisson
                if is_occupied or not decrement <= size <= states.shape[1] - increment:
                    continue
                odds = importance_ratio[new] * total / (size + 1 - decrement) if increment else 1.0
                odds *= size / (importance_ratio[old] * total) if decrement else 1.0
            if odds < 1 and rng.random() > odds:
                continue

            # Apply the step, and revert it if T does not exceed `level`.
            partial_change = 0.0
            for direction in (1.0, -1.0):
                for row, amount in (
                    (increment_row, direction * increment),
                    (decrement_row, -direction * decrement),
                ):
                    if amount:
                        for entry in range(row_starts[row], row_starts[row + 1]):
                            j, added = columns[entry], amount * values[entry]
                            partial_change += weights[j] * added * (2 * scores[j] + added)
                            scores[j] += added
                        for j in range(sums.size):
                            sums[j] += amount * loadings[row, j]
                if (
                    direction > 0
                    and partial_statistic
                    + partial_change
                    + _compute_covariate_term(sums, curvature, mean_shift)
                    > level
                ):
                    break
            else:
                continue

            partial_statistic += partial_change
            if sorted_residuals.size:
                if decrement_row >= 0:
                    states[k, decrement_row] = old
                states[k, slot], slot_index[old], slot_index[new] = new, decrement_row, slot
                continue
            if decrement:
                size -= 1
                states[k, slot] = states[k, size]
                slot_index[states[k, slot]], slot_index[old] = slot, -1
            if increment:
                states[k, size], slot_index[new] = new, size
                size += 1
        for slot in range(size):
            slot_index[states[k, slot]] = -1
        sizes[k], statistic[k] = (
            size,
            partial_statistic + _compute_covariate_term(sums, curvature, mean_shift),
        )


@jit_inline
def _load_particle(
    terms: Terms,
    sorted_residuals: FloatArray,
    particles: Particles,
    k: int,
    scores: FloatArray,
    sums: FloatArray,
) -> float:
    """Compute `scores` = Z'e and `sums` for particle `k`. Return Σ s (Z'e)² plus the jitter."""
    partial_statistic = terms.jitter * particles.noise[k, -1]
    for j in range(scores.size):
        scores[j] = terms.base_scores[j]
    for j in range(sums.size):
        sums[j] = terms.base_sums[j]
    for slot in range(particles.sizes[k]):
        state = particles.states[k, slot]
        row, amount = (
            (slot, sorted_residuals[state]) if sorted_residuals.size else (int(state), 1.0)
        )
        for entry in range(terms.row_starts[row], terms.row_starts[row + 1]):
            scores[terms.columns[entry]] += amount * terms.values[entry]
        for j in range(sums.size):
            sums[j] += amount * terms.loadings[row, j]
    _add_noise(terms.noise_root, particles.noise[k], 1.0, sums)
    for j in range(scores.size):
        partial_statistic += terms.weights[j] * scores[j] ** 2
    return float(partial_statistic)


@jit_inline
def _compute_covariate_term(
    sums: FloatArray, curvature: FloatArray, mean_shift: FloatArray
) -> float:
    part = 0.0
    for j in range(curvature.size):
        part += sums[j] * (curvature[j] * sums[j] - 2 * sums[curvature.size + j] - mean_shift[j])
    return part


@jit_inline
def _add_noise(root: FloatArray, noise: FloatArray, sign: float, sums: FloatArray) -> None:
    for i in range(root.shape[0]):
        for j in range(root.shape[1]):
            sums[i] += sign * root[i, j] * noise[j]


@jit
def _find_entry(cumulative: FloatArray, guide: IntArray, point: float) -> int:
    entry = int(guide[int(point * ((guide.size - 1) / cumulative[-1]))])
    # Usually at most one increment remains, and it is much faster without a branch.
    entry += 1 if cumulative[entry + 1] <= point else 0
    while cumulative[entry + 1] <= point:
        entry += 1
    return entry
