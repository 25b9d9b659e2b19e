"""The sum of single effects (SuSiE; Wang et al. 2020), fitted to z-scores (Zou et al. 2022).

The model is z ~ N(R b, R), where R is the correlation of the scores. Each of the effects that add
up to b is at one variable, and is normal with a variance that is estimated.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from cnvstat.array_types import FloatArray, IntArray

_MAX_ITERATIONS, _MAX_REFIT_PASSES = 200, 2
_TOLERANCE = 1e-3
# A set is reported if no two of its variables have a smaller absolute correlation, or else if its
# effect has at least this log Bayes factor.
_MIN_PURITY, _DECISIVE_LOG_BAYES_FACTOR = 0.5, 7.0


@dataclass(frozen=True)
class SingleEffect:
    """The posterior of one effect, given the others.

    Attributes:
        alpha: The probability that it is at each variable.
        mean: Its contribution to the posterior mean of b.
    """

    alpha: FloatArray
    mean: FloatArray
    log_bayes_factor: float


def fit_single_effect(z: FloatArray) -> SingleEffect | None:
    """Return the posterior at the best prior variance, or None if that variance is 0."""
    squares = z * z
    largest = total_variance = squares.max()
    for _ in range(_MAX_ITERATIONS):
        if total_variance <= 1:
            return None
        shrinkage = 1 - 1 / total_variance
        weights = np.exp(0.5 * shrinkage * (squares - largest))
        weight_sum = weights.sum()
        # The likelihood is stationary where 1 + the prior variance is the posterior mean of z².
        updated = weights @ squares / weight_sum
        if total_variance - updated < _TOLERANCE * total_variance:
            break
        total_variance = updated
    log_factor = np.log(weight_sum / z.size) + 0.5 * (shrinkage * largest - np.log(total_variance))
    if log_factor <= 0:
        return None
    alpha = weights / weight_sum
    return SingleEffect(alpha, shrinkage * alpha * z, log_factor)


def fit_susie(z: FloatArray, correlation: FloatArray, max_effects: int) -> list[SingleEffect]:
    """Return the effects whose estimated variance is positive, the strongest first."""
    fits, residual = np.zeros((min(max_effects, z.size), z.size)), z.copy()
    for _ in range(_MAX_ITERATIONS):
        effects, previous_fits = [], fits.copy()
        for index, fit in enumerate(fits):
            residual += fit
            if (effect := fit_single_effect(residual)) is not None:
                effects.append(effect)
            fit[:] = 0 if effect is None else correlation @ effect.mean
            residual -= fit
            # The remaining effects would have the same residual.
            if effect is None and not fits[index:].any():
                break
        if np.abs(fits - previous_fits).max() < _TOLERANCE:
            break
    return _sort_effects(effects)


def refit_effects(
    effects: list[SingleEffect], compute_conditional_z: Callable[[tuple[int, ...]], FloatArray]
) -> list[SingleEffect]:
    """Refit each effect given the others' most probable variables, and drop those that vanish.

    `fit_susie` conditions by subtraction, which holds only for z-scores that are linear in the
    trait. With others, it explains the discrepancy by spurious effects.

    Args:
        compute_conditional_z: Returns all z-scores, given the variables with the indices passed.
    """
    effects, compute_z = list(effects), cache(compute_conditional_z)
    for _ in range(_MAX_REFIT_PASSES):
        for index in reversed(range(len(effects))):
            del effects[index]
            leads = tuple(sorted({int(other.alpha.argmax()) for other in effects}))
            if (effect := fit_single_effect(compute_z(leads))) is not None:
                effects.insert(index, effect)
    return _sort_effects(effects)


def compute_inclusion_probabilities(effects: list[SingleEffect], size: int) -> FloatArray:
    """Return the probability that any effect is at each of `size` variables."""
    alphas = np.reshape([effect.alpha for effect in effects], (-1, size))
    with np.errstate(divide="ignore"):
        return np.asarray(np.abs(np.expm1(np.log1p(-alphas).sum(axis=0))))


def find_credible_set(
    effect: SingleEffect, correlation: FloatArray, coverage: float
) -> IntArray | None:
    """Return the indices of the set, or None if it is diffuse. Tied variables are not separated."""
    ranked = np.sort(effect.alpha)[::-1]
    cutoff = ranked[min(int(ranked.cumsum().searchsorted(coverage)), ranked.size - 1)]
    members = np.flatnonzero(effect.alpha >= cutoff * (1 - 1e-6))
    if effect.log_bayes_factor >= _DECISIVE_LOG_BAYES_FACTOR:
        return members
    return members if np.abs(correlation[np.ix_(members, members)]).min() >= _MIN_PURITY else None


def _sort_effects(effects: list[SingleEffect]) -> list[SingleEffect]:
    return sorted(effects, key=lambda effect: -effect.log_bayes_factor)
