"""The work on covariates that traits with the same samples have in common."""

import threading
import weakref
from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from cnvstat.array_types import FloatArray
from cnvstat.stats.columns import SparseColumns, project_columns
from cnvstat.stats.projection import build_covariate_basis
from cnvstat.stats.score import compute_residual_variance
from cnvstat.stats.tail_table import compute_column_shapes

_MAX_CACHED_DESIGNS = 4
_MAX_CACHED_BYTES = 2**28


@dataclass(frozen=True)
class ColumnProducts:
    """What a least-squares test of a matrix G needs, apart from the trait.

    Attributes:
        projection: G'X, for the orthonormal basis X.
        variance: Each column's residual sum of squares; NaN if it is collinear with X.
        explained_fractions: The fraction of each column's sum of squares that X explains.
        shapes: The result of `compute_column_shapes`.
    """

    columns: SparseColumns
    projection: FloatArray
    variance: FloatArray
    explained_fractions: FloatArray
    shapes: FloatArray


class Design:
    """An orthonormal basis of an intercept and `covariates`, and its products with matrices."""

    def __init__(self, covariates: FloatArray) -> None:
        self.basis = build_covariate_basis(covariates)
        self._products: dict[int, tuple[weakref.ref[sparse.csc_array], ColumnProducts]] = {}

    def get_products(self, matrix: sparse.csc_array) -> ColumnProducts:
        """Return the products of `matrix`, which are cached for as long as that object exists.

        The matrix must not be modified after its first use.
        """
        key, owner = id(matrix), weakref.ref(self)
        if (entry := self._products.get(key)) is not None and entry[0]() is matrix:
            return entry[1]

        def remove_entry(_: object) -> None:
            if (design := owner()) is not None:
                design._products.pop(key, None)

        columns = SparseColumns.from_matrix(matrix)
        projection, square_sums = project_columns(columns, self._unit_weights, self.basis)
        variance = compute_residual_variance(square_sums, projection)
        products = ColumnProducts(
            columns,
            projection,
            variance,
            1 - variance / square_sums,
            compute_column_shapes(columns),
        )
        self._products[key] = weakref.ref(matrix, remove_entry), products
        return products

    @cached_property
    def _unit_weights(self) -> FloatArray:
        return np.ones(len(self.basis))


_designs: deque[tuple[FloatArray, Design]] = deque(maxlen=_MAX_CACHED_DESIGNS)
_lock = threading.Lock()


def get_design(covariates: FloatArray) -> Design:
    """Return the design of `covariates`, from the most recently used ones if one is equal.

    Passing the same array object avoids the comparison. It must not be modified afterwards.
    """
    with _lock:
        for index, (cached, design) in enumerate(_designs):
            if cached is covariates or (
                cached.shape == covariates.shape
                and np.array_equal(cached[::64], covariates[::64])
                and np.array_equal(cached, covariates)
            ):
                del _designs[index]
                _designs.appendleft((covariates, design))
                return design
    design = Design(covariates)
    with _lock:
        _designs.appendleft((covariates, design))
        while len(_designs) > 2 and sum(2 * x.nbytes for x, _ in _designs) > _MAX_CACHED_BYTES:
            _designs.pop()
    return design
