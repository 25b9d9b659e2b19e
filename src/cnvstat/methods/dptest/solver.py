"""The paper's objective on one chromosome, and its minimiser.

    ½‖Z − XB‖² + λ₁n Σ|η_j| + λ₂n Σ log(1 + d_j)

Row β_j of B contains every sample's jump across edge j, between probes j and j + 1. Its size is
d_j = ‖β_j‖/√n, and η_j = β_j·y/n is its component along the trait y.

With the penalties majorised by quadratics, the fit is a Kalman smoother in which each edge has a
transition variance. One sweep therefore minimises exactly over each jump with all other jumps
profiled out. Z decomposes into the score Zy/n and a residual orthogonal to y, and each component
has its own transition variances.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit, jit_inline

# An array with one row per probe. Single precision is sufficient, and twice as fast as double.
Matrix = NDArray[np.floating[Any]]

_MAX_ITERATIONS = 500
_SWEEPS_PER_ITERATION = 30
_CONVEX_TOLERANCE_FACTOR = 10


@dataclass(frozen=True)
class Penalty:
    """The paper's λ (`size`) and α."""

    size: float
    alpha: float

    @property
    def lambda_trait(self) -> float:
        """λ₁ = λ(1 − α), the penalty on |η|."""
        return self.size * (1 - self.alpha)

    @property
    def lambda_group(self) -> float:
        """λ₂ = λα, the penalty on log(1 + d)."""
        return self.size * self.alpha


@dataclass(frozen=True, eq=False)
class Jumps:
    """Each edge's d (`size`) and |η|, which determine the fit. Both have shape (probes - 1,)."""

    size: FloatArray
    abs_eta: FloatArray

    def compute_edge_variances(self, penalty: Penalty) -> tuple[FloatArray, FloatArray]:
        """Return each edge's transition variance for the residual and for the score."""
        residual_variance = self.size * (1 + self.size) / penalty.lambda_group
        return residual_variance, self.abs_eta * residual_variance / (
            penalty.lambda_trait * residual_variance + self.abs_eta + 1e-300
        )


def solve_fused_lasso(
    values: Matrix, y: Matrix | None, penalty: Penalty, tolerance: float, start: Jumps | None = None
) -> Jumps:
    """Minimise the objective until no d or η changes by `tolerance` in a sweep.

    Args:
        values: Z, of shape (probes, samples).
        y: The standardised trait, or None to omit the λ₁ term.
        start: The initial jumps. By default, the solution of the convex relaxation.
    """
    score, residual = _decompose_values(values, y)
    if start is None:
        # Started from zero, the concave penalty retains the jumps that enter first. Starting from
        # the convex relaxation, with d instead of log(1 + d), gives a lower minimum.
        zero = Jumps(*np.zeros((2, len(values) - 1)))
        start = _minimize_objective(
            residual, score, zero, penalty, _CONVEX_TOLERANCE_FACTOR * tolerance, concavity=0.0
        )
    return _minimize_objective(residual, score, start, penalty, tolerance, concavity=1.0)


def compute_fitted_values(values: Matrix, y: Matrix, penalty: Penalty, jumps: Jumps) -> Matrix:
    """Return XB plus each sample's intercept, of shape (probes, samples)."""
    residual = _apply_kalman_smoother(
        _decompose_values(values, y)[1], jumps.compute_edge_variances(penalty)[0]
    )
    return residual + np.outer(compute_fitted_score(values, y, penalty, jumps), y)


def compute_fitted_score(values: Matrix, y: Matrix, penalty: Penalty, jumps: Jumps) -> Matrix:
    """Return ζ, the component of the fitted values along `y`, of shape (probes,)."""
    return _apply_kalman_smoother(
        (values @ y / y.size)[:, None], jumps.compute_edge_variances(penalty)[1]
    )[:, 0]


def _minimize_objective(
    residual: Matrix,
    score: FloatArray,
    start: Jumps,
    penalty: Penalty,
    tolerance: float,
    concavity: float,
) -> Jumps:
    """Alternate sweeps over all edges with sweeps over the active set, until convergence."""
    size, abs_eta, weight = start.size.copy(), start.abs_eta.copy(), np.ones(len(residual))
    common_arguments = (
        np.empty_like(residual),
        penalty.lambda_trait,
        penalty.lambda_group,
        concavity,
        tolerance,
    )
    for _ in range(_MAX_ITERATIONS):
        is_dense = 2 * np.count_nonzero(size) > size.size
        if _run_sweeps(
            residual,
            score,
            weight,
            size,
            abs_eta,
            *common_arguments,
            _SWEEPS_PER_ITERATION if is_dense else 2,
        ):
            break
        active = np.flatnonzero(size)
        if 2 * active.size <= size.size:
            # The probes between two active edges are replaced by their weighted mean.
            run_starts = np.append(0, active + 1)
            counts = np.diff(run_starts, append=len(residual)).astype(float)
            means, mean_score = (
                compute_run_means(residual, counts),
                np.add.reduceat(score, run_starts) / counts,
            )
            d, eta = size[active], abs_eta[active]
            _run_sweeps(means, mean_score, counts, d, eta, *common_arguments, _SWEEPS_PER_ITERATION)
            size[active], abs_eta[active] = d, eta
    return Jumps(size, abs_eta)


def _decompose_values(values: Matrix, y: Matrix | None) -> tuple[FloatArray, Matrix]:
    """Return the score Zy/n and the residual Z − score·y'."""
    if y is None:
        return np.zeros(len(values)), values
    score = values @ y / y.size
    residual = np.outer(-score, y)
    residual += values
    return score.astype(np.float64), residual


@jit
def _run_sweeps(
    residual: Matrix,
    score: FloatArray,
    weight: FloatArray,
    size: FloatArray,
    abs_eta: FloatArray,
    far_residual: Matrix,
    lambda_trait: float,
    lambda_group: float,
    concavity: float,
    tolerance: float,
    max_sweeps: int,
) -> bool:
    """Update `size` and `abs_eta` in place, and return whether they converged.

    Sweeps alternate in direction. The probes on each side of an edge are summarised by a Gaussian
    message (a mean and a variance). A sweep propagates the near side's message and, at each edge,
    exchanges it with the far side's, which the previous sweep stored. Sweep 0 only initialises
    the stored messages. The group penalty's derivative is λ₂/(1 + concavity·d).

    Args:
        residual: The component orthogonal to the trait, of shape (probes, samples).
        weight: The number of probes that each row represents.
        far_residual: A buffer like `residual`, for the stored residual means.
    """
    edge_count, sample_count = size.size, residual.shape[1]
    float_type = residual.dtype.type
    near_residual, far_messages = np.empty(sample_count, residual.dtype), np.empty((edge_count, 3))
    for sweep in range(max_sweeps + 1):
        forward = sweep % 2
        probe = 0 if forward else edge_count
        for i in range(sample_count):
            near_residual[i] = residual[probe, i]
        near_score, residual_variance = score[probe], 1 / weight[probe]
        score_variance, max_change = residual_variance, 0.0
        for step in range(edge_count):
            edge = step if forward else edge_count - 1 - step
            d, eta = size[edge], abs_eta[edge]
            if sweep:
                sum_of_squares = float_type(0)
                for i in range(sample_count):
                    difference = far_residual[edge, i] - near_residual[i]
                    sum_of_squares += difference * difference
                c_residual = 1 / (residual_variance + far_messages[edge, 0])
                c_score = 1 / (score_variance + far_messages[edge, 1])
                residual_gradient = c_residual * math.sqrt(sum_of_squares / sample_count)
                score_gradient = max(
                    c_score * abs(far_messages[edge, 2] - near_score) - lambda_trait, 0.0
                )
                for _ in range(2):
                    slope = lambda_group / (1 + concavity * d)
                    d = _solve_jump_size(
                        score_gradient, c_score, residual_gradient, c_residual, slope
                    )
                    eta = score_gradient * d / (c_score * d + slope)
                max_change = max(max_change, abs(d - size[edge]), abs(eta - abs_eta[edge]))
                size[edge], abs_eta[edge] = d, eta
            far_messages[edge, 0], far_messages[edge, 1], far_messages[edge, 2] = (
                residual_variance,
                score_variance,
                near_score,
            )

            probe, variance = edge + forward, d * (1 + concavity * d) / lambda_group
            w = weight[probe]
            residual_variance = 1 / (1 / (residual_variance + variance) + w)
            if eta:
                score_variance += eta * variance / (lambda_trait * variance + eta)
            score_variance = 1 / (1 / score_variance + w)
            near_score += w * score_variance * (score[probe] - near_score)
            gain = float_type(w * residual_variance)
            for i in range(sample_count):
                mean = far_residual[edge, i] = near_residual[i]
                near_residual[i] = mean + gain * (residual[probe, i] - mean)
        if sweep and max_change < tolerance:
            return True
    return False


@jit_inline
def _solve_jump_size(
    gradient_a: float, c_a: float, gradient_b: float, c_b: float, slope: float
) -> float:
    """Solve Σ_k (gradient_k / (c_k·d + slope))² = 1 for d, or return 0 if no root is positive."""
    d = (math.sqrt(gradient_a**2 + gradient_b**2) - slope) / (max(c_a, c_b) if gradient_a else c_b)
    if d <= 0 or not gradient_a:
        return max(d, 0.0)
    # The sum to the power -1/2 is concave in d, so Newton's method converges from below.
    for _ in range(50):
        inverse_a, inverse_b = 1 / (c_a * d + slope), 1 / (c_b * d + slope)
        a, b = (gradient_a * inverse_a) ** 2, (gradient_b * inverse_b) ** 2
        step = (a + b) * (math.sqrt(a + b) - 1) / (a * c_a * inverse_a + b * c_b * inverse_b)
        d += step
        if step <= 1e-10 * d:
            break
    return d


@jit
def compute_run_means(values: Matrix, counts: FloatArray) -> Matrix:
    """Average consecutive runs of `counts[k]` rows, giving shape (counts.size, columns)."""
    means = np.zeros((counts.size, values.shape[1]), values.dtype)
    probe = 0
    for run in range(counts.size):
        inverse_count = values.dtype.type(1 / counts[run])
        for _ in range(int(counts[run])):
            for i in range(values.shape[1]):
                means[run, i] += inverse_count * values[probe, i]
            probe += 1
    return means


@jit
def _apply_kalman_smoother(values: Matrix, variance: FloatArray) -> Matrix:
    """Apply the Kalman filter and smoother to each column, with unit observation variance."""
    smoothed, filtered_variance = values.copy(), np.ones(len(values))
    for edge in range(variance.size):
        filtered_variance[edge + 1] = 1 - 1 / (filtered_variance[edge] + variance[edge] + 1)
        for i in range(values.shape[1]):
            smoothed[edge + 1, i] = smoothed[edge, i] + filtered_variance[edge + 1] * (
                smoothed[edge + 1, i] - smoothed[edge, i]
            )
    for edge in range(variance.size - 1, -1, -1):
        smoother_gain = variance[edge] / (filtered_variance[edge] + variance[edge])
        for i in range(values.shape[1]):
            smoothed[edge, i] = smoothed[edge + 1, i] + smoother_gain * (
                smoothed[edge, i] - smoothed[edge + 1, i]
            )
    return smoothed
