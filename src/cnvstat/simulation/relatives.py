"""Pedigrees of related cohorts, and the alleles and polygenic values that they transmit."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.relatedness.latent import LatentRelatedness
from cnvstat.data.relatedness.pedigrees import build_from_parents
from cnvstat.options.simulation import RelatedDesign

# Each member's father and mother, as indices in the family. Even indices are male.
_FOUNDER, _CHILD = (-1, -1), (0, 1)
# Marks the siblings of one family whose parents are not sampled.
_SIBLING = (-2, -2)
_FAMILIES = {
    "sibling_pair": [_SIBLING] * 2,
    "trio": [_FOUNDER] * 2 + [_CHILD],
    "quartet": [_FOUNDER] * 2 + [_CHILD] * 2,
    "sibship": [_FOUNDER] * 2 + [_CHILD] * 5,
    "extended": [_FOUNDER] * 4 + [_CHILD] * 2 + [(4, 3)] * 3 + [(2, 5)] * 2,
}
# The fraction of the samples in each type of family. The remainder is unrelated.
_SAMPLE_FRACTIONS = {
    "biobank": {"sibling_pair": 0.18, "trio": 0.06, "quartet": 0.04, "sibship": 0.02},
    "families": {"quartet": 0.3, "sibship": 0.35, "extended": 0.35},
}
_HERD_GENERATIONS, _SIRE_FRACTION = 4, 0.02


@dataclass(frozen=True)
class SimulatedPedigree:
    """The samples, followed by their unsampled parents.

    Attributes:
        parents: The index of each individual's father and mother, in two rows; -1 for a founder.
    """

    parents: IntArray
    sample_count: int

    @classmethod
    def from_design(
        cls, rng: np.random.Generator, design: RelatedDesign, sample_count: int
    ) -> Self:
        parents, first = np.full((2, sample_count), -1), 0
        if design == "herd":
            generations = np.array_split(np.arange(sample_count), _HERD_GENERATIONS)
            for previous, current in pairwise(generations):
                sires = previous[::2][: max(2, round(_SIRE_FRACTION * previous.size))]
                parents[:, current] = [rng.choice(p, current.size) for p in (sires, previous[1::2])]
            return cls(parents, sample_count)
        for name, fraction in _SAMPLE_FRACTIONS[design].items():
            template = np.array(_FAMILIES[name]).T
            size = template.shape[1]
            starts = first + size * np.arange(int(fraction * sample_count) // size)
            members = np.where(template[:, None] < 0, -1, template[:, None] + starts[:, None])
            if name == "sibling_pair":
                unsampled = parents.shape[1] + np.arange(2 * starts.size).reshape(-1, 2)
                members[:] = unsampled.T[:, :, None]
                parents = np.pad(parents, ((0, 0), (0, unsampled.size)), constant_values=-1)
            parents[:, first : first + size * starts.size] = members.reshape(2, -1)
            first += size * starts.size
        return cls(parents, sample_count)

    @cached_property
    def relatedness(self) -> LatentRelatedness:
        return build_from_parents(self.parents, np.arange(self.sample_count))

    def drop_alleles(self, rng: np.random.Generator, owners: IntArray) -> tuple[IntArray, IntArray]:
        """Transmit unlinked alleles, each of which starts in the sample `owners[k]`.

        A child's own alleles are discarded, or moved to a parent if the parents are unsampled, so
        that the expected carrier frequency stays the same.

        Returns:
            The index in `owners` and the sample of each distinct pair of an allele and a carrier.
        """
        parent = self.parents[owners % 2, owners]
        alleles = np.flatnonzero((parent < 0) | (parent >= self.sample_count))
        founders, size = np.where(parent < 0, owners, parent)[alleles], self.parents.shape[1]
        roles, children = np.nonzero(self.parents >= 0)
        links = np.ones(children.size, np.int64), (children, self.parents[roles, children])
        transmission = sparse.csr_array(links, (size, size))
        entries = np.ones(alleles.size, np.int64), (founders, alleles)
        total = copies = sparse.csr_array(entries, (size, owners.size))
        while copies.nnz:
            copies = transmission @ copies
            copies.data = rng.binomial(copies.data, 0.5)
            copies.eliminate_zeros()
            total = total + copies
        carriers, columns = total[: self.sample_count].nonzero()
        return columns.astype(np.int64), carriers.astype(np.int64)

    def draw_polygenic_values(self, rng: np.random.Generator) -> FloatArray:
        """Draw one value per sample, with covariance twice the kinship matrix."""
        variances = self.relatedness.variances
        return self.relatedness.transmit_terms(
            np.sqrt(variances) * rng.standard_normal(variances.size)
        )

    def build_parent_columns(self, ids: pl.Series) -> list[pl.Series]:
        """Return the columns father and mother, given the samples' `ids`."""
        unsampled_count = self.parents.shape[1] - self.sample_count
        unsampled = pl.select(pl.format("U{}", pl.int_range(1, unsampled_count + 1))).to_series()
        names = pl.concat([ids, unsampled, pl.Series([None], dtype=pl.String)])
        fathers, mothers = self.parents[:, : self.sample_count]
        return [names.gather(fathers).alias("father"), names.gather(mothers).alias("mother")]
