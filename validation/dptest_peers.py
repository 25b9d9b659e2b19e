"""Reference implementations for DPtest: the paper's cyclic descent, CNVtest and CBS."""

import subprocess
import tempfile
from pathlib import Path

import numba
import numpy as np
from scipy import stats

from cnvstat.stats.multiple_testing import adjust_benjamini_hochberg
from validation.script import require_r_package

_CBS = """
suppressMessages(library(DNAcopy))
arguments <- commandArgs(TRUE); p <- as.integer(arguments[2]); n <- as.integer(arguments[3])
z <- matrix(readBin(arguments[1], "double", p * n), p, n)
set.seed(1)
seconds <- system.time(
  fit <- segment(CNA(z, rep(1, p), seq_len(p)), alpha = 0.01, nperm = 200, verbose = 0)$output
)
writeBin(rep(fit$seg.mean, fit$num.mark), arguments[1])
cat(seconds[["elapsed"]])
"""


def compute_objective(values, y, jumps, penalty):
    """Return the paper's equation 3 for the jumps B."""
    fit = np.vstack([np.zeros(y.size), np.cumsum(jumps, axis=0, dtype=float)])
    residual = values - fit
    return (
        np.sum((residual - residual.mean(axis=0)) ** 2) / 2
        + penalty.lambda_trait * np.abs(jumps @ y).sum()
        + penalty.lambda_group * y.size * np.log1p(np.sqrt(np.mean(jumps**2, axis=1))).sum()
    )


@numba.njit(fastmath=True, cache=True)
def update_block(b, y, lambda_trait, lambda_group):
    """Replace one row's least-squares jumps `b` by its exact penalised minimiser, in place.

    Both penalties must already be divided by c_j = x_j'x_j.
    """
    n, eta, sum_of_squares = y.size, 0.0, 0.0
    for i in range(n):
        eta += b[i] * y[i] / n
    change = np.sign(eta) * max(abs(eta) - lambda_trait, 0) - eta
    for i in range(n):
        b[i] += change * y[i]
        sum_of_squares += b[i] * b[i]
    size = np.sqrt(sum_of_squares / n)
    discriminant = (size + 1) ** 2 - 4 * lambda_group
    d = (size - 1 + np.sqrt(discriminant)) / 2 if discriminant >= 0 else 0.0
    is_below_zero_cost = d > 0 and d * d / 2 - d * size + lambda_group * np.log1p(d) < 0
    b *= d / size if is_below_zero_cost else 0.0


@numba.njit(fastmath=True, cache=True)
def _run_cyclic_sweeps(gradients, y, jumps, lambda_trait, lambda_group, sweeps):
    # x_j'x_k is min(j, k)(p - max(j, k))/p, so two running sums replace the sum over rows.
    p, n = len(gradients), y.size
    after, b = np.zeros(n), np.empty(n)
    for j in range(1, p):
        after += (p - j) * jumps[j - 1]
    for _ in range(sweeps):
        before, later, after = np.zeros(n), after, np.zeros(n)
        for j in range(1, p):
            inverse_norm = p / (j * (p - j))
            for i in range(n):
                later[i] -= (p - j) * jumps[j - 1, i]
                b[i] = (
                    -(gradients[j - 1, i] + ((p - j) / p * before[i] + j / p * later[i]))
                    * inverse_norm
                )
            update_block(b, y, lambda_trait * inverse_norm, lambda_group * inverse_norm)
            for i in range(n):
                jumps[j - 1, i] = b[i]
                before[i] += j * b[i]
                after[i] += (p - j) * b[i]


def run_cyclic_descent(values, y, penalty, sweeps, start=None):
    """Return B after sweeps of the paper's block coordinate descent, by cumulative sums."""
    values, y = values.astype(float), y.astype(float)
    jumps = np.zeros((len(values) - 1, y.size)) if start is None else start.astype(float)
    gradients = np.cumsum(values - values.mean(axis=0), axis=0)
    _run_cyclic_sweeps(gradients, y, jumps, penalty.lambda_trait, penalty.lambda_group, sweeps)
    return jumps


@numba.njit(fastmath=True, cache=True)
def _count_carriers(values, case, max_length, cutoff):
    counts = np.zeros((2, len(values), max_length), np.int32)
    for first in range(len(values)):
        sums = np.zeros(case.size, np.float32)
        for k in range(min(max_length, len(values) - first)):
            threshold, carriers, cases = (
                np.float32(cutoff * np.sqrt(k + 1)),
                np.int32(0),
                np.int32(0),
            )
            for i in range(case.size):
                sums[i] += values[first + k, i]
                carriers += np.int32(sums[i] > threshold)
                cases += np.int32(sums[i] > threshold) * case[i]
            counts[0, first, k], counts[1, first, k] = carriers, cases
    return counts


def run_cnvtest(values, status, cutoff=None, max_length=30):
    """Return the gains that CNVtest (Jeng et al. 2015) calls, as first and last probes."""
    cutoff = cutoff or np.sqrt(2 * np.log(len(values) * max_length))
    carriers, cases = _count_carriers(values, status.astype(np.int32), max_length, cutoff)
    first, extra_probes = np.nonzero((carriers > 0) & (carriers < status.size))
    carriers, cases = carriers[first, extra_probes], cases[first, extra_probes]
    variance = carriers * (1 - carriers / status.size) * status.var()
    score = np.abs(cases - carriers * status.mean()) / np.sqrt(variance)
    significant = np.flatnonzero(score > np.sqrt(2 * np.log(max(score.size, 2))))
    calls = []
    for k in significant[np.argsort(-score[significant])]:
        if all(first[k] > last or first[k] + extra_probes[k] < start for start, last in calls):
            calls.append((first[k], first[k] + extra_probes[k]))
    return calls


def run_cbs(values):
    """Return each sample's segment mean at each probe, and DNAcopy's run time in seconds."""
    with tempfile.TemporaryDirectory() as directory:
        data, script = Path(directory, "values"), Path(directory, "cbs.R")
        values.T.astype(float).tofile(data)
        script.write_text(_CBS)
        seconds = subprocess.check_output(
            [require_r_package("DNAcopy"), script, data, *map(str, values.shape)]
        )
        return np.fromfile(data).reshape(values.shape[::-1]).T, float(seconds)


def run_cbs_t_test(values, status):
    """Return the runs of probes whose segment means differ by a t-test, at an FDR of 0.05."""
    means = run_cbs(values)[0]
    p = stats.ttest_ind(means[:, status == 1], means[:, status == 0], axis=1).pvalue
    edges = np.flatnonzero(
        np.diff(adjust_benjamini_hochberg(p) <= 0.05, prepend=False, append=False)
    )
    return list(zip(edges[::2], edges[1::2] - 1, strict=True))
