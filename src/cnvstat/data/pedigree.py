"""A pedigree, represented as a graph of individuals and matings."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse import csgraph

from cnvstat.array_types import BoolArray, IntArray
from cnvstat.errors import InputError

MAX_FAMILY_SIZE = 500


@dataclass(frozen=True, eq=False)
class Pedigree:
    """Individuals and their parents. Each individual has two parents or none.

    Attributes:
        individuals: The columns FID, IID and `row`, the row index in the sample sheet. `row` is
            null for a parent who is absent from the sample sheet; the reader puts those last.
        father: The index of each individual's father, or -1 for a founder.
        mother: The index of each individual's mother, or -1 for a founder.
    """

    individuals: pl.DataFrame
    father: IntArray
    mother: IntArray

    def __len__(self) -> int:
        return len(self.individuals)

    @cached_property
    def is_founder(self) -> BoolArray:
        """Whether each individual has no parents in the pedigree."""
        return self.father < 0

    @cached_property
    def sibship(self) -> IntArray:
        """The index of the mating that produced each individual, or -1 for a founder."""
        couple_keys = np.append(self.father * len(self) + self.mother, -len(self) - 1)
        return np.unique(couple_keys, return_inverse=True)[1][:-1] - 1

    @cached_property
    def family(self) -> IntArray:
        """The index of each individual's connected component, in order of first occurrence."""
        labels = csgraph.connected_components(self.build_graph(), directed=False)[1][: len(self)]
        _, first_indices, inverse = np.unique(labels, return_index=True, return_inverse=True)
        return np.unique(first_indices[inverse], return_inverse=True)[1]

    @cached_property
    def is_singleton(self) -> BoolArray:
        """Whether each individual is the only member of its family."""
        return np.asarray(np.bincount(self.family)[self.family] == 1)

    def build_graph(self, extra_edges: IntArray | None = None) -> sparse.csr_array:
        """Return the adjacency matrix with edges from parent to mating and from mating to child.

        The nodes are the individuals, then the matings, then one node for use in `extra_edges`,
        which has shape (edge_count, 2).
        """
        child = np.flatnonzero(~self.is_founder)
        mating = len(self) + self.sibship[child]
        endpoints = [(self.father[child], mating), (self.mother[child], mating), (mating, child)]
        edges = np.hstack([*endpoints, *([] if extra_edges is None else [extra_edges.T])])
        size = len(self) + self.sibship.max(initial=-1) + 2
        return sparse.csr_array((np.ones(edges.shape[1]), tuple(edges)), shape=(size, size))

    def select_families(self, members: IntArray) -> "tuple[Pedigree, IntArray]":
        """Select the families that contain any index in `members`.

        Returns:
            The pedigree sorted by family, and each individual's new index (-1 if not selected).
        """
        selected = np.flatnonzero(np.isin(self.family, self.family[members]))
        selected = selected[np.argsort(self.family[selected], kind="stable")]
        # The additional last element maps a founder's parent index, -1, to -1.
        new_indices = np.full(len(self) + 1, -1)
        new_indices[selected] = np.arange(selected.size)
        parents = new_indices[self.father[selected]], new_indices[self.mother[selected]]
        return Pedigree(self.individuals[selected], *parents), new_indices[:-1]

    def validate(self, source: str) -> None:
        """Raise `InputError`, naming `source`, if the pedigree is invalid or cannot be peeled."""

        def reject_individuals(is_invalid: BoolArray, template: str) -> None:
            if is_invalid.any():
                is_listed = is_invalid & self.individuals["row"].is_not_null().to_numpy()
                index = int((is_listed if is_listed.any() else is_invalid).argmax())
                family, name = self.individuals.select("FID", "IID").row(index)
                raise InputError(f"{source}, family {family}: {template.format(name)}")

        graph, indices = self.build_graph(), np.arange(len(self))
        component = csgraph.connected_components(graph, connection="strong")[1]
        reject_individuals(
            np.bincount(component)[component[indices]] > 1,
            "{} is their own ancestor. Correct the father and mother columns.",
        )
        reject_individuals(
            np.isin(indices, self.father) & np.isin(indices, self.mother),
            "{} is both a father and a mother. Correct the father and mother columns.",
        )
        # A family is a tree if and only if matings + children = individuals - 1.
        family_sizes = np.bincount(self.family)
        first_children = np.unique(self.sibship, return_index=True)[1][1:]
        mating_counts = np.bincount(self.family[first_children], minlength=family_sizes.size)
        child_counts = np.bincount(self.family[~self.is_founder], minlength=family_sizes.size)
        reject_individuals(
            (mating_counts + child_counts >= family_sizes)[self.family],
            "the pedigree of {} has a loop, such as a consanguineous mating. Loops are not "
            "supported: exclude the family, or set the parents of one member to 0.",
        )
        reject_individuals(
            family_sizes[self.family] > MAX_FAMILY_SIZE,
            f"the pedigree of {{}} is over the limit of {MAX_FAMILY_SIZE} individuals. Split it.",
        )
