"""Meta-analysis. Arrays have shape (tests, studies), with NaN for missing results."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit, logit, ndtr

from cnvstat.array_types import BoolArray, FloatArray
from cnvstat.stats.mixture import MIN_P_VALUE


class CarrierFits(NamedTuple):
    """Each study's fit of a carrier indicator, apart from its estimate.

    Attributes:
        risk: The carriers' mean fitted probability of being a case.
        information: The information of the likelihood at the estimate, without any prior.
    """

    cases: FloatArray
    carriers: FloatArray
    risk: FloatArray
    information: FloatArray


def compute_two_sided_p(z: FloatArray) -> FloatArray:
    return np.asarray(2 * ndtr(-np.abs(z))).clip(MIN_P_VALUE)


def combine_z_scores(z: FloatArray, information: FloatArray) -> FloatArray:
    """Return Stouffer's z, weighting each study by the square root of its `information`."""
    weights = np.where(np.isnan(z), np.nan, information)
    with np.errstate(invalid="ignore"):
        return np.asarray(
            np.nansum(np.sqrt(weights) * z, axis=1) / np.sqrt(np.nansum(weights, axis=1))
        )


def pool_effects(beta: FloatArray, se: FloatArray) -> dict[str, FloatArray]:
    """Return inverse-variance means, with DerSimonian and Laird's variance between studies."""
    with np.errstate(invalid="ignore", divide="ignore"):
        weights = np.where(np.isnan(beta), np.nan, se**-2.0)
        fixed, fixed_se = _compute_weighted_mean(beta, weights)
        df = np.count_nonzero(~np.isnan(weights), axis=1) - 1.0
        df[df < 1] = np.nan
        cochran = np.nansum(weights * (beta - fixed[:, None]) ** 2, axis=1)
        excess, total = np.maximum(cochran - df, 0), np.nansum(weights, axis=1)
        between_variance = excess / (total - np.nansum(weights**2, axis=1) / total)
        random, random_se = _compute_weighted_mean(
            beta, 1 / (1 / weights + np.nan_to_num(between_variance)[:, None])
        )
        return {
            "beta": fixed,
            "se": fixed_se,
            "beta_random": random,
            "se_random": random_se,
            "p_random": compute_two_sided_p(random / random_se),
            "tau2": between_variance,
            "i2": excess / np.maximum(cochran, 1e-300),
            "p_heterogeneity": chdtrc(df, cochran),
        }


def pool_likelihoods(
    beta: FloatArray, fits: CarrierFits, test_mask: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """Return the common log odds ratio, under one log-F(1,1) prior, and its standard error.

    Each study's carriers are binomial, with a baseline and scale that reproduce the study's
    estimate and information. This preserves its covariate adjustment, and removes its penalty.
    """
    cases, carriers, risk, information = (values[test_mask] for values in fits)
    baseline, scale = logit(risk) - beta[test_mask], information / (carriers * risk * (1 - risk))
    pooled, total = np.zeros(len(cases)), np.empty(len(cases))
    active, max_step = np.arange(len(cases)), 1.0
    for _ in range(200):
        risk, prior = expit(baseline[active] + pooled[active, None]), expit(pooled[active])
        expected = carriers[active] * risk
        score = np.nansum(scale[active] * (cases[active] - expected), axis=1) + 0.5 - prior
        total[active] = np.nansum(scale[active] * expected * (1 - risk), axis=1)
        total[active] += prior * (1 - prior)
        step = score / total[active]
        pooled[active] += step.clip(-max_step, max_step)
        if not (active := active[np.abs(step) > 1e-7]).size:
            break
    return pooled, total**-0.5


def _compute_weighted_mean(
    values: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    total = np.nansum(weights, axis=1)
    return np.nansum(weights * values, axis=1) / total, np.where(total > 0, total, np.nan) ** -0.5
