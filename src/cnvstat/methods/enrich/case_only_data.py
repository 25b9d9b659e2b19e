"""The input of a case-only analysis: one group's calls, and the genes that they could hit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, IntArray
from cnvstat.data.cohort import Cohort
from cnvstat.data.phenotypes import require_binary
from cnvstat.data.trait_encoding import parse_phenotype
from cnvstat.errors import InputError
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import format_count
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.gene_sets import GeneSets
from cnvstat.genome.genes import Genes
from cnvstat.genome.intervals import INTERVAL_COLUMNS, Intervals, count_covered_bases
from cnvstat.options.gene_sets import SampleGroup


@dataclass(frozen=True, eq=False)
class CaseOnlyData:
    """One group's calls. All intervals are on the global axis of `chromosomes`.

    Attributes:
        label: The trait that defines the group, or "all".
        excluded: The regions that contain neither calls nor random segments.
        universe: The indices of the genes that are compared.
    """

    label: str
    sample_count: int
    calls: Intervals
    excluded: Intervals
    genes: Genes
    universe: IntArray
    chromosomes: Chromosomes

    @classmethod
    def from_cohort(
        cls,
        cohort: Cohort,
        genes: Genes,
        trait: str | None,
        group: SampleGroup,
        universe: GeneSets | None = None,
        exclude: pl.DataFrame | None = None,
    ) -> Self:
        cohort.check_genes(genes)
        cohort, label = _select_group(cohort, trait, group)
        positions = pl.concat([cohort.calls[INTERVAL_COLUMNS], genes.table[INTERVAL_COLUMNS]])
        chromosomes = Chromosomes.from_frame(positions, human=cohort.chromosomes.human)
        indices = np.arange(len(genes)) if universe is None else _find_universe(genes, universe)
        calls = chromosomes.to_global_intervals(cohort.calls)
        excluded = chromosomes.to_global_intervals(
            positions.clear() if exclude is None else exclude
        )
        compared = chromosomes.to_global_intervals(
            genes.table.filter(pl.col("gene").is_in(indices))
        )
        # The calls must satisfy the same constraints as the random segments.
        mask = np.isin(calls.chromosome, compared.chromosome)
        mask &= count_covered_bases(calls, excluded) == 0
        if not mask.all():
            cohort.keep_calls(mask, "in an excluded region, or on a chromosome without genes")
        data = cls(label, len(cohort.samples), calls[mask], excluded, genes, indices, chromosomes)
        if data.is_hit.all() or not data.is_hit.any():
            raise InputError(
                f"The calls hit {data.is_hit.sum():,} of {format_count(indices.size, 'gene')}, "
                "which leaves nothing to compare. Check the filters and --universe."
            )
        return data

    @cached_property
    def is_hit(self) -> BoolArray:
        """Whether a call hits each gene of the universe."""
        return np.isin(self.universe, self.genes.find_hits(self.chromosomes, self.calls)[1])

    @cached_property
    def gene_parts(self) -> tuple[Intervals, IntArray]:
        """The intervals of all genes, and the gene index of each."""
        table = self.genes.table
        return self.chromosomes.to_global_intervals(table), table["gene"].to_numpy()


def _select_group(cohort: Cohort, trait: str | None, group: SampleGroup) -> tuple[Cohort, str]:
    has_sheet = not set(cohort.samples.columns) <= {"sample", "FID", "IID"}
    if group == "all" or (group == "cases" and trait is None and not has_sheet):
        record_note(f"Using the calls of all {format_count(len(cohort.samples), 'sample')}.")
        return cohort, "all"
    phenotype = parse_phenotype(cohort.samples, trait, cohort.encoding)
    mask = require_binary(phenotype, "Use --people all.").display_groups[group]
    name, encoding = phenotype.name, phenotype.encoding_description
    message = f"Trait {name} ({encoding}): using the calls of {mask.sum():,} {group}."
    record_choice("encoding", encoding, message)
    return cohort if mask.all() else cohort.keep_samples(mask, f"not {group}"), name


def _find_universe(genes: Genes, universe: GeneSets) -> IntArray:
    if not (indices := np.unique(universe.build_membership_matrix(genes).indices)).size:
        raise InputError("None of the genes of --universe is in the gene file. Check the names.")
    return indices.astype(np.int64)
