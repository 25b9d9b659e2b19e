"""Transfer of tail probabilities from a model of independent samples to a mixed model."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from cnvstat.array_types import FloatArray
from cnvstat.models.base import NullModel
from cnvstat.models.variance_component import MixedFit
from cnvstat.stats.factor import KernelFactor
from cnvstat.stats.kernel import KernelTest, calibrate_tail
from cnvstat.stats.mixture import MIN_P_VALUE, Mixture
from cnvstat.stats.quadratic import KernelNull, QuadraticForm, build_quadratic_form
from cnvstat.stats.spectrum import MAX_EXACT_COLUMNS, compute_eigenvalues

# With fewer effective degrees of freedom, a statistic of a binary trait is visibly discrete.
_MIN_SMOOTH_DF = 5
_PROBE_COUNT = 24


def rescale_quantiles(quantiles: FloatArray, z: FloatArray, ratio: FloatArray) -> FloatArray:
    """Return the normal quantiles of the tails at `z` √`ratio`, given the `quantiles` at `z`.

    Evaluating the tail there would step over the observed value of a discrete score, or beyond its
    support. A quantile grows in proportion to a normal score, and as the square root of a count far
    above its mean. The exponent interpolates between the two as a Poisson tail does.
    """
    exponent = (1 + np.minimum(np.abs(quantiles) / np.maximum(np.abs(z), 1e-300), 1)) / 2
    return np.asarray(quantiles * ratio ** (exponent / 2))


def run_mixed_kernel_test(
    model: NullModel, conditional: KernelNull, fit: MixedFit, factor: KernelFactor, seed: int
) -> KernelTest | None:
    """Test Q = r'Kr at the value that is as extreme under `conditional` as Q is under `model`."""
    form = build_quadratic_form(conditional, factor)
    mixture = compute_eigenvalues(form.factor, form.variance, form.projection)
    if mixture is None:
        return None
    rows = factor.matrix.tocsc()
    parts = rows.data, factor.sample_indices[rows.indices], rows.indptr
    matrix = sparse.csc_array(parts, (model.residual.size, factor.weights.size))
    statistic, df = form.observed, conditional.degrees_of_freedom
    if factor.weights.size <= MAX_EXACT_COLUMNS:
        exact = _compute_exact_mixture(model.compute_score_covariance(matrix), factor.weights)
        if exact is None:
            return None
        equivalent = _match_quantile(statistic, exact, mixture)
    else:
        mean = float(np.nansum(factor.weights * model.compute_scores(matrix).variance))
        scale = _estimate_deviation_ratio(form, fit, matrix)
        equivalent = mixture.sum_powers(1) + (statistic - mean) * scale
        # This mixture has the tail at Q that `mixture` has at the equivalent value.
        ratio = statistic / equivalent if statistic * equivalent > 0 else 1 / scale
        exact = replace(mixture, weights=mixture.weights * ratio)

    is_discrete = mixture.sum_powers(1) ** 2 < _MIN_SMOOTH_DF * mixture.sum_powers(2)
    if conditional.lattice_step and is_discrete and 0 < statistic < equivalent:
        p, method = calibrate_tail(form, mixture, seed)
        if method != "bound":
            z = -ndtri(
                np.array([p, mixture.compute_tail(statistic), exact.compute_tail(statistic)]) / 2
            )
            variance_ratio = (z[2:] / z[1]) ** 2 if z[1] > 1 else np.array([equivalent / statistic])
            p = 2 * float(ndtr(-rescale_quantiles(z[:1], z[1:2], variance_ratio)[0]))
    else:
        p, method = calibrate_tail(replace(form, observed=equivalent), mixture, seed)
    return KernelTest(statistic, max(p, MIN_P_VALUE), method, exact, df, df)


def _compute_exact_mixture(covariance: FloatArray, weights: FloatArray) -> Mixture | None:
    """Return the eigenvalues of diag(`weights`) `covariance`, or None if all are 0."""
    scale = np.sqrt(np.abs(weights))
    gram = covariance * np.outer(scale, scale)
    if weights.min() < 0:
        values, vectors = np.linalg.eigh(gram)
        root = vectors * np.sqrt(values.clip(0))
        gram = (root.T * np.sign(weights)) @ root
    values = np.linalg.eigvalsh(gram)
    values = values[np.abs(values) > 1e-11 * np.abs(values).max()]
    return Mixture(values, np.ones(values.size)) if values.size else None


def _match_quantile(statistic: float, source: Mixture, target: Mixture) -> float:
    """Return the value whose tail in `target` equals that of `statistic` in `source`."""
    p, deviation = source.compute_tail(statistic), math.sqrt(target.sum_powers(2))
    scale = deviation / math.sqrt(source.sum_powers(2))
    start = target.sum_powers(1) + (statistic - source.sum_powers(1)) * scale
    if not 1e-250 < p < 1 - 1e-6:
        return start

    def compute_excess(value: float) -> float:
        return math.log(max(target.compute_tail(value), MIN_P_VALUE) / p)

    if abs(excess := compute_excess(start)) < 1e-3:
        return start
    step = math.copysign(deviation / 4, excess)
    while compute_excess(start + step) * excess > 0:
        start, step = start + step, 2 * step
    return float(brentq(compute_excess, start, start + step, xtol=1e-4 * deviation))


def _estimate_deviation_ratio(
    form: QuadraticForm, fit: MixedFit, matrix: sparse.csc_array
) -> float:
    """Return the standard deviation of Q under the conditional model over that under `fit`.

    Both use the same random probes, so that most of the error cancels.
    """
    scale = np.sqrt(np.abs(form.factor.weights))[:, None]
    probes = scale * np.random.default_rng(0).choice([-1.0, 1.0], (scale.size, _PROBE_COUNT))
    rows = form.factor.matrix
    conditional = rows.T @ (form.variance[:, None] * (rows @ probes))
    conditional -= form.projection @ (form.projection.T @ probes)
    exact = fit.dispersion * (matrix.T @ fit.projection.multiply_values(matrix @ probes))
    return float(np.linalg.norm(scale * conditional) / np.linalg.norm(scale * exact))
