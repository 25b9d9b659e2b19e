"""The variance-component score test of a kernel, calibrated for rare events."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, gammaincc, ndtri

from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.mixture import Mixture
from cnvstat.stats.monte_carlo_tail import (
    MIN_SAMPLED_P,
    TailSampler,
    estimate_draw_cost,
    estimate_splitting_error,
)
from cnvstat.stats.quadratic import KernelNull, QuadraticForm, build_quadratic_form
from cnvstat.stats.spectrum import compute_eigenvalues

# The chi-square mixture replaces sampling if its estimated relative error is below this.
MIXTURE_TOLERANCE = 0.08
# Costs are in the units of `estimate_draw_cost`, not wall time, so that results are reproducible.
DRAW_BUDGET = 4e8
LOW_DRAW_COST, HIGH_DRAW_COST, MAX_SPLITTING_COST = 5e3, 2e4, 1.5e5
MAX_DRAWS = 100_000


@dataclass(frozen=True)
class KernelTest:
    """The test of one kernel K. The published, asymptotic p-values are computed on demand.

    Attributes:
        statistic: Q = r'Kr.
        p: The calibrated p-value.
        p_method: "mixture", "skewed mixture", "draws", "splitting" or "bound".
        mixture: The asymptotic null distribution of Q.
        pearson: Σ r²/w, the denominator of the ratio test.
        degrees_of_freedom: The degrees of freedom of `pearson`.
    """

    statistic: float
    p: float
    p_method: str
    mixture: Mixture
    pearson: float
    degrees_of_freedom: int

    def compute_mixture_p(self) -> float:
        """Return the tail of Q in the chi-square mixture."""
        return self.mixture.compute_tail(self.statistic)

    def compute_moment_matched_p(self) -> float:
        """Return the tail of Q in the chi-square distribution with the mixture's three moments."""
        return self.mixture.compute_moment_matched_tail(self.statistic)

    def compute_ratio_p(self) -> float:
        """Return the tail of Q / `pearson`, which allows for an estimated dispersion."""
        ratio = self.statistic / self.pearson
        return self.mixture.compute_ratio_tail(ratio, self.degrees_of_freedom)


def run_kernel_test(null: KernelNull, factor: KernelFactor, seed: int) -> KernelTest | None:
    """Test one kernel. Return None if it is zero after projecting out the covariates."""
    form = build_quadratic_form(null, factor)
    mixture = compute_eigenvalues(form.factor, form.variance, form.projection)
    if mixture is None:
        return None
    p, method = calibrate_tail(form, mixture, seed)
    return KernelTest(form.observed, p, method, mixture, null.pearson, null.degrees_of_freedom)


def calibrate_tail(form: QuadraticForm, mixture: Mixture, seed: int) -> tuple[float, str]:
    """Return the p-value and the name of the fastest method that is accurate at that level."""
    rescaled_p, conservative_p, error = _approximate_tail(form, mixture)
    if error < MIXTURE_TOLERANCE:
        return rescaled_p, "mixture"
    cost = estimate_draw_cost(form)
    can_split, max_draws = cost <= MAX_SPLITTING_COST, min(int(DRAW_BUDGET / cost), MAX_DRAWS)
    particle_count = int(np.clip(4e6 / cost, 400, 2000))
    # An expensive draw sums many terms, and then `error` greatly overestimates the true error.
    if max_draws < 400 or (cost > LOW_DRAW_COST and error < 1):
        return conservative_p, "skewed mixture"
    if cost > LOW_DRAW_COST and conservative_p * max_draws < 100:
        # Splitting would take seconds. Skip it if it would be no more accurate than the mixture,
        # or would only return its lower bound.
        if (
            (cost > HIGH_DRAW_COST and conservative_p < 3 * rescaled_p)
            or error / 3 < estimate_splitting_error(conservative_p, particle_count)
            or conservative_p < MIN_SAMPLED_P
        ):
            return conservative_p, "skewed mixture"
    elif conservative_p < 1e-3 * MIN_SAMPLED_P:
        return MIN_SAMPLED_P, "bound"

    sampler = TailSampler(form, math.sqrt(mixture.sum_powers(2)), seed)
    min_exceedances = 100 if can_split else 25
    if conservative_p * max_draws > min_exceedances:
        exceedance_count, draw_count = sampler.count_exceedances(max_draws)
        if exceedance_count >= min_exceedances:
            return exceedance_count / draw_count, "draws"
    if not can_split:
        return conservative_p, "skewed mixture"
    p = sampler.estimate_by_splitting(particle_count)
    return p, "splitting" if p > MIN_SAMPLED_P else "bound"


def _approximate_tail(form: QuadraticForm, mixture: Mixture) -> tuple[float, float, float]:
    """Approximate P(T ≥ Q) without sampling.

    Returns:
        The tail of the mixture rescaled to the exact variance of T; a conservative p-value that
        allows for skewness; and the estimated relative error of the first value.
    """
    mean, square_sum = mixture.sum_powers(1), mixture.sum_powers(2)
    null, rows = form.null, form.factor.sample_indices
    diagonal, variance_correction = null.condition_diagonal(form.diagonal, mean)
    variance_correction += float(form.mean_shift @ form.mean_shift) / 2
    # Squared skewness and excess kurtosis of the scores, weighted by their fractions of Var(Q).
    fractions = form.variance * diagonal**2 / square_sum
    skewness = float(fractions @ null.skew[rows] ** 2)
    kurtosis = float(fractions @ null.excess[rows])
    inflation = max(1 + kurtosis / 2 - variance_correction / square_sum, 1e-6)
    rescaled_p = mixture.compute_tail(mean + (form.observed - mean) / math.sqrt(inflation))

    z = -ndtri(rescaled_p / 2)
    # The leading Edgeworth terms of a single score at z, and the term for its discreteness.
    error = abs(kurtosis) * (z**2 + 1) ** 2 / 24 + skewness * (z**2 + 1) ** 3 / 72
    error += null.lattice_step**2 * fractions.sum() * (z**2 + 1) / 24
    gamma_p = _compute_gamma_tails(z, 1 / max(skewness / 4, kurtosis / 6, 1e-8))
    return rescaled_p, max(rescaled_p, gamma_p), error if inflation > 0.5 else math.inf


def _compute_gamma_tails(z: float, shape: float) -> float:
    """Return P(|G| > z) for a standardized gamma variable G, the model of one skewed score."""
    distance = z * math.sqrt(shape)
    return float(gammaincc(shape, shape + distance) + gammainc(shape, max(shape - distance, 0)))
