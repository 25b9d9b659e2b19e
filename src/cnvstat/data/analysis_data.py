"""The samples, trait and covariates of one analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.cohort import Cohort
from cnvstat.data.model_spec import ModelSpec
from cnvstat.data.phenotypes import Phenotype
from cnvstat.data.relatedness.structure import SampleStructure
from cnvstat.errors import InputError
from cnvstat.events import Exclusion
from cnvstat.formatting import format_count


@dataclass(frozen=True, eq=False)
class AnalysisData:
    """The samples in which one trait is tested. Arrays have one row per tested sample.

    Attributes:
        source: The cohort with the samples of all traits, from which features are built.
        sample_indices: The row index in `source.samples` of each tested sample, ascending.
        exclusions: What was excluded from the input, for all traits and for this one.
        covariates: The design matrix, without an intercept.
        covariate_names: The sample-sheet columns that it encodes.
        offset: A term of the linear predictor that has no coefficient.
        chromosome_offsets: Replacements of `offset` for the tests on one chromosome, by its name.
        caution: A statement of confounding that cannot be adjusted for, which results must carry.
        spec: The run's model settings.
        origin: The trait's prepared analysis, if relatives are modelled. Analyses that derive from
            it use its variance component.
    """

    source: Cohort
    sample_indices: IntArray
    exclusions: tuple[Exclusion, ...]
    phenotype: Phenotype
    covariates: FloatArray
    covariate_names: list[str]
    offset: FloatArray | float = 0.0
    chromosome_offsets: Mapping[str, FloatArray] = field(default_factory=dict)
    caution: str | None = None
    spec: ModelSpec = field(default_factory=ModelSpec)
    origin: "AnalysisData | None" = None

    @cached_property
    def structure(self) -> SampleStructure | None:
        """The dependence between the tested samples, or None if they are independent."""
        if self.spec.structure is None:
            return None
        structure = self.spec.structure.select_samples(self.sample_indices)
        return structure if structure.related_count else None

    @property
    def sample_count(self) -> int:
        return self.sample_indices.size

    @property
    def has_all_samples(self) -> bool:
        return self.sample_count == len(self.source.samples)

    @property
    def sample_mask(self) -> BoolArray:
        """Whether each sample of `source` is tested."""
        mask = np.zeros(len(self.source.samples), dtype=bool)
        mask[self.sample_indices] = True
        return mask

    @property
    def call_count(self) -> int:
        return int(self.source.call_counts[self.sample_indices].sum())

    @cached_property
    def cohort(self) -> Cohort:
        """`source` restricted to the tested samples. This copies the calls, so scans avoid it."""
        if self.has_all_samples and self.exclusions is self.source.exclusions:
            return self.source
        subset = (
            self.source if self.has_all_samples else self.source.select_samples(self.sample_mask)
        )
        return replace(subset, exclusions=self.exclusions)

    def select_samples(self, mask: BoolArray) -> Self:
        """Return the analysis of the tested samples in `mask`, without recording an exclusion."""
        return replace(
            self,
            sample_indices=self.sample_indices[mask],
            phenotype=self.phenotype.select_samples(mask),
            covariates=self.covariates[mask],
            offset=self.offset[mask] if isinstance(self.offset, np.ndarray) else self.offset,
            chromosome_offsets={name: v[mask] for name, v in self.chromosome_offsets.items()},
        )

    def keep_calls(self, mask: BoolArray, reason: str, source: Cohort | None = None) -> Self:
        """Exclude the calls outside `mask`, and record that for the tested samples.

        Args:
            mask: An element for each call of `self.source.grouped`.
            source: `self.source` with those calls already excluded, if features were built from it.
        """
        kept_counts = self.source.grouped.count_calls(mask)
        counts = (self.source.call_counts - kept_counts) * self.sample_mask
        if not kept_counts[self.sample_indices].any():
            excluded = format_count(int(counts.sum()), "call")
            raise InputError(f"No call is left after excluding {excluded}: {reason}.")
        exclusion = self.source.record_exclusion(reason, counts, np.zeros(counts.size, dtype=bool))
        source = source or self.source.grouped.select_calls(mask).to_ungrouped()
        return replace(self, source=source, exclusions=(*self.exclusions, exclusion))
