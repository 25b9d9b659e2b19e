"""One kernel test per gene set or locus."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import IntArray
from cnvstat.models.base import NullModel
from cnvstat.parallel import parallel_map
from cnvstat.stats.factor import KernelFactor, find_distinct_columns
from cnvstat.stats.kernel import KernelTest

# Builds the kernel of the set or locus with the given index.
KernelBuilder = Callable[[int], KernelFactor]


def make_sparse_kernel_builder(
    matrix: sparse.csc_array, weights: sparse.csr_array
) -> KernelBuilder:
    """Return the kernels Z diag(s) Z' of one `matrix` Z, where each row of `weights` is an s."""
    distinct, inverse_index = find_distinct_columns(matrix)
    # Equal columns, such as neighbouring genes with the same carriers, pool their weights.
    nonempty = np.flatnonzero(np.diff(matrix.indptr))
    entries = np.ones(nonempty.size), (nonempty, inverse_index[nonempty])
    pooled = weights @ sparse.csr_array(entries, (matrix.shape[1], distinct.shape[1]))
    pooled.sort_indices()

    def build_kernel(index: int) -> KernelFactor:
        row = slice(pooled.indptr[index], pooled.indptr[index + 1])
        return KernelFactor.from_columns(distinct[:, pooled.indices[row]], pooled.data[row])

    return build_kernel


def run_kernel_tests(
    model: NullModel,
    build_kernel: KernelBuilder,
    carrier_counts: IntArray,
    asymptotic_tests: Mapping[str, Callable[[KernelTest], float]],
    *,
    seed: int,
    thread_count: int | None,
) -> pl.DataFrame:
    """Test each kernel that has carriers.

    Args:
        asymptotic_tests: The published p-values to report beside `p`, by column name.
    """
    columns = ["statistic", "p", *asymptotic_tests]

    def test_kernel(index: int) -> tuple[list[float], str | None]:
        result = model.test_kernel(build_kernel(index), seed)
        if result is None:
            return [np.nan] * len(columns), None
        asymptotic = [compute_p(result) for compute_p in asymptotic_tests.values()]
        return [result.statistic, result.p, *asymptotic], result.p_method

    values = np.full((carrier_counts.size, len(columns)), np.nan)
    methods: list[str | None] = [None] * carrier_counts.size
    indices = np.flatnonzero(carrier_counts).tolist()
    results = parallel_map(test_kernel, indices, thread_count, "Kernel tests")
    for index, result in zip(indices, results, strict=True):
        values[index], methods[index] = result
    table = pl.DataFrame(values, columns, orient="row").fill_nan(None)
    return table.with_columns(p_method=pl.Series(methods, dtype=pl.String))
