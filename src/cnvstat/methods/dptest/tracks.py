"""The trait-dependent part of the objective, minimised for many traits at once.

    ½‖s − ζ‖² + λ₁ Σ|η_j| + λ₂ Σ log(1 + √(η_j² + δ_j²)),  η_j = ζ_{j+1} − ζ_j

δ contains the jump sizes of a fit without the trait. The algorithm is that of `solver`. Each column
is one trait, and the loops over columns are branch-free, so that they compile to SIMD instructions.
"""

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit, jit_inline
from cnvstat.methods.dptest.solver import Matrix, Penalty

_MAX_SWEEPS = 400
# This many columns fill the SIMD registers. With more, a long chromosome exceeds the CPU cache.
_COLUMN_CHUNK_SIZE = 32


def fit_tracks(scores: Matrix, delta: FloatArray, penalty: Penalty, tolerance: float) -> Matrix:
    """Return ζ for `scores` of shape (probes, traits), to within `tolerance` in each η."""
    constants = np.array([penalty.lambda_trait, penalty.lambda_group, tolerance], np.float32)
    chunks = np.hsplit(scores, range(_COLUMN_CHUNK_SIZE, scores.shape[1], _COLUMN_CHUNK_SIZE))
    sizes = delta.astype(np.float32)
    return np.hstack(
        [_fit_chunk(np.array(chunk, np.float32, order="C"), sizes, *constants) for chunk in chunks]
    )


@jit
def _fit_chunk(
    scores: Matrix,
    delta: Matrix,
    lambda_trait: np.float32,
    lambda_group: np.float32,
    tolerance: np.float32,
) -> Matrix:
    edge_count, column_count = delta.size, scores.shape[1]
    zero, one, inverse_lambda_group = np.float32(0), np.float32(1), np.float32(1) / lambda_group
    abs_eta = np.zeros((edge_count, column_count), np.float32)
    far_mean, far_variance = np.zeros(scores.shape, np.float32), np.zeros(scores.shape, np.float32)
    mean, variance = np.empty(column_count, np.float32), np.empty(column_count, np.float32)
    # Convergence is tested per column, so that no column's result depends on the others.
    max_change, is_active = np.zeros(column_count, np.float32), np.zeros(column_count, np.float32)
    for sweep in range(_MAX_SWEEPS + 2):
        forward = sweep % 2
        for k in range(column_count):
            is_active[k] = sweep == 1 or (max_change[k] > tolerance and sweep < _MAX_SWEEPS)
            mean[k], variance[k], max_change[k] = scores[0 if forward else edge_count, k], one, zero
        for step in range(edge_count):
            edge = step if forward else edge_count - 1 - step
            probe, edge_delta = edge + forward, delta[edge]
            is_smooth = one if edge_delta else zero
            for k in range(column_count):
                near_mean, near_variance, previous_eta = mean[k], variance[k], abs_eta[edge, k]
                total_variance = near_variance + far_variance[edge, k]
                excess = max(
                    abs(far_mean[edge, k] - near_mean) - lambda_trait * total_variance, zero
                )
                size = np.sqrt(previous_eta * previous_eta + edge_delta * edge_delta)
                group_variance = size * (one + size) * inverse_lambda_group
                # The group penalty is majorised by a quadratic or, where δ = 0, by a line.
                eta = max(
                    is_smooth * excess * group_variance / (group_variance + total_variance),
                    excess - total_variance * lambda_group / (one + size),
                )
                eta = eta if is_active[k] else previous_eta
                max_change[k] = max(max_change[k], abs(eta - previous_eta))
                abs_eta[edge, k], far_mean[edge, k], far_variance[edge, k] = (
                    eta,
                    near_mean,
                    near_variance,
                )
                group_variance = (
                    group_variance if edge_delta else eta * (one + eta) * inverse_lambda_group
                )
                near_variance += _compute_edge_variance(eta, group_variance, lambda_trait)
                near_variance /= near_variance + one
                mean[k], variance[k] = (
                    near_mean + near_variance * (scores[probe, k] - near_mean),
                    near_variance,
                )
        if forward and not is_active.any():
            break
    track = far_mean
    for k in range(column_count):
        track[edge_count, k] = mean[k]
    for edge in range(edge_count - 1, -1, -1):
        for k in range(column_count):
            eta, next_value = abs_eta[edge, k], track[edge + 1, k]
            size = np.sqrt(eta * eta + delta[edge] * delta[edge])
            edge_variance = _compute_edge_variance(
                eta, size * (one + size) * inverse_lambda_group, lambda_trait
            )
            track[edge, k] = next_value + edge_variance / (
                edge_variance + far_variance[edge, k]
            ) * (track[edge, k] - next_value)
    return track


@jit_inline
def _compute_edge_variance(
    eta: np.float32, group_variance: np.float32, lambda_trait: np.float32
) -> np.float32:
    """Return an edge's transition variance, 1 / (λ₁/|η| + 1/group_variance)."""
    return eta * group_variance / max(lambda_trait * group_variance + eta, np.float32(1e-30))
