"""The additive relationship matrix of any pedigree, including inbred ones."""

import heapq

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.relatedness.latent import LatentRelatedness
from cnvstat.data.relatives import list_parent_links
from cnvstat.errors import InputError
from cnvstat.jit import jit


def build_pedigree_relatedness(sheet: pl.DataFrame, ids: pl.Series) -> LatentRelatedness | None:
    """Return the relationships of the samples `ids` of `sheet`, or None if it lists no parent.

    Raises:
        InputError: If an individual is their own ancestor.
    """
    if (pedigree := list_parent_links(sheet)) is None:
        return None
    keys, links = pedigree
    names = pl.concat([keys["ancestor"], links["parent"].drop_nulls()]).unique(maintain_order=True)
    nodes = names.to_frame("key").with_row_index("node")

    def find_nodes(values: pl.Series) -> IntArray:
        matches = values.to_frame("key").join(nodes, on="key", how="left", maintain_order="left")
        return matches["node"].cast(pl.Int64).fill_null(-1).to_numpy()

    parents = np.full((2, len(names)), -1)
    parents[links["role"].to_numpy(), find_nodes(links["ancestor"])] = find_nodes(links["parent"])
    sample_keys = ids.to_frame("sample").join(keys, on="sample", how="left", maintain_order="left")
    depths = _compute_depths(parents)
    if (depths < 0).any():
        raise InputError(
            "The pedigree has an individual who is their own ancestor. Correct the father and "
            "mother columns, or pass --relatives ignore.",
            detail=f"For example, {names[int(depths.argmin())]!r} or one of their ancestors.",
        )
    return build_from_parents(parents, find_nodes(sample_keys["ancestor"]))


def build_from_parents(parents: IntArray, individuals: IntArray) -> LatentRelatedness:
    """`parents` has the indices of the fathers and mothers in two rows, with -1 for unknown."""
    order = np.lexsort((*parents, _compute_depths(parents)))
    new_indices = np.append(np.argsort(order), -1)
    parents = np.ascontiguousarray(new_indices[parents[:, order]])
    roles, children = np.nonzero(parents >= 0)
    entries = np.full(children.size, 0.5), (children, parents[roles, children])
    transmission = sparse.csr_array(entries, (order.size, order.size))
    variances, diagonal = _compute_inbreeding(parents)
    return LatentRelatedness(transmission, variances, diagonal, new_indices[individuals])


def _compute_depths(parents: IntArray) -> IntArray:
    """Return each individual's generation; -1 in a cycle and for its descendants."""
    # The last element is the depth of an unknown parent.
    depths, pending = np.append(np.full(parents.shape[1], -1), 0), np.arange(parents.shape[1])
    while (is_ready := (depths[parents[:, pending]] >= 0).all(axis=0)).any():
        depths[pending[is_ready]] = depths[parents[:, pending[is_ready]]].max(axis=0) + 1
        pending = pending[~is_ready]
    return depths[:-1]


@jit
def _compute_inbreeding(parents: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the diagonals of D and A = TDT' (Meuwissen and Luo 1992). Parents precede children."""
    count = parents.shape[1]
    variances, diagonal, paths = np.ones(count), np.zeros(count + 1), np.zeros(count)
    for index in range(count):
        father, mother = parents[0, index], parents[1, index]
        variances[index] = max(1 - (diagonal[father] + diagonal[mother]) / 4, 1e-8)
        if min(father, mother) < 0:
            diagonal[index] = 1
        elif father == parents[0, index - 1] and mother == parents[1, index - 1]:
            diagonal[index] = diagonal[index - 1]
        else:
            pending, paths[index] = [-index], 1
            while pending:
                ancestor = -heapq.heappop(pending)
                diagonal[index] += paths[ancestor] ** 2 * variances[ancestor]
                for parent in parents[:, ancestor]:
                    if parent >= 0:
                        if paths[parent] == 0:
                            heapq.heappush(pending, -parent)
                        paths[parent] += paths[ancestor] / 2
                paths[ancestor] = 0
    return variances, diagonal[:-1]
