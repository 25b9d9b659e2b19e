"""CCRET's kernels, K = (1 + Σ wₘ Gᵢₘ · Gⱼₘ)^d, as sparse factors.

For dosage and genes, G indicates the state (loss, normal, gain) of locus m. For length it is kb.
`weights` has one row of locus weights w per gene set, and `degree` is d.
"""

import numpy as np
from scipy import sparse

from cnvstat.array_types import FloatArray
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.errors import InputError
from cnvstat.methods.kernels import KernelBuilder, make_sparse_kernel_builder
from cnvstat.stats.factor import KernelFactor, compute_signed_root, find_distinct_columns

MAX_POLYNOMIAL_CARRIERS = 6_000


def make_state_kernels(
    genotypes: LocusGenotypes, weights: sparse.csr_array, degree: int
) -> KernelBuilder:
    """Return the kernels of agreement in state.

    "Normal" is 1 minus "any call", and the intercept absorbs the 1. So the linear kernel is that
    of three sparse indicators.
    """
    carriers = genotypes.get_matrix("any")
    indicators = [genotypes.get_matrix("del"), genotypes.get_matrix("dup"), carriers]
    build_linear = make_sparse_kernel_builder(
        sparse.hstack(indicators, format="csc"), sparse.hstack([weights] * 3, format="csr")
    )
    if degree == 1:
        return build_linear

    def build_kernel(index: int) -> KernelFactor:
        locus_weights = weights[[index]].toarray()[0]
        constant, margins = 1 + locus_weights.sum(), carriers @ locus_weights
        return _build_polynomial_factor(build_linear(index), constant, margins, degree)

    return build_kernel


def make_length_kernels(
    genotypes: LocusGenotypes, weights: sparse.csr_array, degree: int
) -> KernelBuilder:
    """Return the kernels of products of lengths."""
    lengths = genotypes.get_matrix("length")
    build_linear = make_sparse_kernel_builder(lengths, weights)
    if degree == 1:
        return build_linear
    margins = np.zeros(lengths.shape[0])
    return lambda index: _build_polynomial_factor(build_linear(index), 1, margins, degree)


def _build_polynomial_factor(
    linear: KernelFactor, constant: float, margins: FloatArray, degree: int
) -> KernelFactor:
    """Factorize (constant - marginsᵢ - marginsⱼ + linearᵢⱼ)^degree over the distinct carriers."""
    if not linear.sample_indices.size:
        return linear
    profiles, inverse_index = find_distinct_columns(linear.matrix.T.tocsc())
    if profiles.shape[1] > MAX_POLYNOMIAL_CARRIERS:
        raise InputError(
            f"--degree {degree} requires a kernel over {profiles.shape[1]:,} distinct carriers, "
            f"and the limit is {MAX_POLYNOMIAL_CARRIERS:,}. Use --degree 1, or smaller sets."
        )
    margin = np.empty(profiles.shape[1])
    margin[inverse_index] = margins[linear.sample_indices]
    kernel = (profiles.T.multiply(linear.weights) @ profiles).toarray()
    kernel += constant - margin[:, None] - margin
    # The intercept permits centering on the non-carriers' row, which makes their entries 0.
    edge = (constant - margin) ** degree
    centered = kernel**degree - edge[:, None] - edge + float(constant) ** degree
    root, signs = compute_signed_root(centered)
    return KernelFactor.from_dense(linear.sample_indices, root[inverse_index], signs)
