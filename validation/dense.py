"""The kernel tests as their papers state them: loops, n × n matrices, and nothing from cnvstat.

A call is a tuple (sample index, chrom, start, end, change).
"""

import math

import numpy as np
import statsmodels.api as sm
from scipy import integrate


def merge_regions(calls):
    """Merge calls that share a base. Return a list of (chrom, start, end) for each region."""
    merged = []
    for _, chrom, start, end, _ in sorted(calls, key=lambda call: call[1:3]):
        if merged and merged[-1][0] == chrom and start <= merged[-1][2]:
            start, end = merged[-1][1], max(end, merged.pop()[2])
        merged.append((chrom, start, end))
    return [[region] for region in merged]


def has_overlap(call, locus):
    return any(
        chrom == call[1] and start <= call[3] and call[2] <= end for chrom, start, end in locus
    )


def build_state_design(calls, sample_count, loci):
    """Return the design vectors (loss, normal, gain): samples × loci × 3."""
    design = np.zeros((sample_count, len(loci), 3))
    for call in calls:
        for m, locus in enumerate(loci):
            if has_overlap(call, locus):
                design[call[0], m, 0 if call[4] < 0 else 2] = 1
    design[:, :, 1] = design.sum(axis=2) == 0
    return design


def build_length_design(calls, sample_count, loci):
    design = np.zeros((sample_count, len(loci), 1))
    for call in calls:
        for m, locus in enumerate(loci):
            design[call[0], m] += has_overlap(call, locus) * (call[3] - call[2] + 1) / 1000
    return design


def build_polynomial_kernel(design, weights, degree):
    return (1 + np.einsum("imk,m,jmk->ij", design, weights, design)) ** degree


def build_ckat_kernel(calls, sample_count, region, rho=1):
    profiles = {}
    for call in sorted(calls, key=lambda call: call[2:]):
        if has_overlap(call, [region]):
            size = (min(call[3], region[2]) - max(call[2], region[1]) + 1) / (
                region[2] - region[1] + 1
            )
            profiles.setdefault(call[0], []).append((size, call[4] > 0))

    def compare_calls(a, b):
        return math.exp(-((a[0] - b[0]) ** 2) / rho) * ((a[1] == b[1]) + 1) / 2

    kernel = np.zeros((sample_count, sample_count))
    for i, first in profiles.items():
        for j, second in profiles.items():
            short, long = sorted((first, second), key=len)
            shifts = range(len(long) - len(short) + 1)
            kernel[i, j] = max(sum(map(compare_calls, short, long[shift:])) for shift in shifts)
    return kernel


def build_concur_kernel(calls, sample_count, locus):
    bases = [(chrom, base) for chrom, start, end in locus for base in range(start, end + 1)]
    depth = np.zeros((sample_count, len(bases), 2))
    for sample_index, chrom, start, end, change in calls:
        inside = [c == chrom and start <= base <= end for c, base in bases]
        curve = depth[sample_index, :, int(change > 0)]
        curve[inside] = np.maximum(curve[inside], abs(change))
    return np.array([np.minimum(row, depth).sum(axis=(1, 2)) for row in depth])


def run_kernel_test(kernel, y, covariates, binary, ratio=False):
    """Return Q = r'Kr and its p-value from the mixture or from the ratio test."""
    design = np.column_stack([np.ones(y.size), *covariates])
    fit = sm.GLM(y, design, sm.families.Binomial() if binary else None).fit(tol=1e-13)
    residual, variance = y - fit.mu, fit.mu * (1 - fit.mu) if binary else np.full(y.size, fit.scale)
    q, root = residual @ kernel @ residual, np.sqrt(variance)
    projection = np.eye(y.size) - (root[:, None] * design) @ np.linalg.pinv(root[:, None] * design)
    values = np.linalg.eigvalsh(projection @ (root[:, None] * kernel * root) @ projection)
    values = values[np.argsort(np.abs(values))[design.shape[1] :]]
    if ratio:
        return q, compute_imhof_p(values - q / np.sum(residual**2 / variance), 0)
    return q, compute_imhof_p(values, q)


def compute_imhof_p(weights, q):
    """Return P(Σ weights χ² > q) by Imhof's (1961) integral."""
    scale = np.linalg.norm(weights)
    weights, q = weights / scale, q / scale

    def evaluate_integrand(u, wave, drift):
        angle = np.arctan(weights * u).sum() / 2 - drift * u / 2
        return wave(angle) / u * np.exp(-np.log1p((weights * u) ** 2).sum() / 4)

    total = integrate.quad(evaluate_integrand, 0, 50, (np.sin, q), limit=2000, epsabs=1e-11)[0]
    if q == 0:
        total += integrate.quad(evaluate_integrand, 50, np.inf, (np.sin, 0), epsabs=1e-11)[0]
    else:
        total += integrate.quad(
            evaluate_integrand, 50, np.inf, (np.sin, 0), weight="cos", wvar=q / 2
        )[0]
        total -= integrate.quad(
            evaluate_integrand, 50, np.inf, (np.cos, 0), weight="sin", wvar=q / 2
        )[0]
    return 0.5 + total / np.pi
