"""Signs that a signal is a technical artefact. They inform the reader, and change no test."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import bdtrc

from cnvstat.array_types import BoolArray, IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import find_column
from cnvstat.genome.artefact_regions import get_artefact_regions
from cnvstat.genome.intervals import Intervals, count_covered_bases, merge_intervals

BATCH_COLUMNS = "batch", "plate"
# A batch is flagged if it has this fraction of the carriers that the others are expected to have.
_MIN_BATCH_EXCESS, _BATCH_LEVEL = 0.3, 0.001
# An excess is in controls alone if their carrier frequency is this many times that of cases.
_MIN_CONTROL_RATIO = 4
# The median call of a signal is poor if it is below this quantile of all calls.
_POOR_QUANTILE = 0.1
_QUALITY_FLAGS = {"score": "low_score", "probes": "few_probes"}


@dataclass(frozen=True, eq=False)
class FlagReference:
    """What one trait's signals are compared with. `cohort` is grouped."""

    cohort: Cohort
    duplications: pl.DataFrame | None = None

    @cached_property
    def regions(self) -> Mapping[str, Intervals]:
        chromosomes = self.cohort.chromosomes
        tables = get_artefact_regions(chromosomes)
        if self.duplications is not None:
            tables["segmental_duplication"] = self.duplications
        return {
            name: merge_intervals(chromosomes.to_global_intervals(table))[0]
            for name, table in tables.items()
        }

    @cached_property
    def quality_limits(self) -> Mapping[str, float | None]:
        return {name: self.cohort.calls[name].quantile(_POOR_QUANTILE) for name in _QUALITY_FLAGS}

    @cached_property
    def batches(self) -> Mapping[str, IntArray]:
        """The code of each sample's level, for each of `BATCH_COLUMNS` that exists."""
        samples = self.cohort.samples
        return {
            name: samples[column].rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
            for name in BATCH_COLUMNS
            if (column := find_column(samples, name))
        }

    def list_flags(self, call_indices: IntArray, data: AnalysisData) -> list[str]:
        """Return the flags of the signal whose strongest test consists of these calls."""
        cohort = self.cohort
        is_carrier = np.zeros(len(cohort.samples), dtype=bool)
        is_carrier[cohort.sets.list_members(cohort.members[call_indices])[1]] = True
        is_carrier, groups = is_carrier[data.sample_indices], data.phenotype.groups
        flags = [
            name
            for name, codes in self.batches.items()
            if _is_concentrated(codes[data.sample_indices], is_carrier, groups.get("case"))
        ]
        if "case" in groups and "control" in groups:
            in_cases, in_controls = (is_carrier[groups[k]].mean() for k in ("case", "control"))
            flags += ["control_excess"] * bool(in_controls > _MIN_CONTROL_RATIO * in_cases)
        return [*flags, *self._iter_call_flags(call_indices)]

    def _iter_call_flags(self, call_indices: IntArray) -> Iterator[str]:
        for column, flag in _QUALITY_FLAGS.items():
            values = self.cohort.calls[column].gather(call_indices).drop_nulls().to_numpy()
            if values.size and np.median(values) < self.quality_limits[column]:
                yield flag
        calls = self.cohort.intervals[call_indices]
        weights = self.cohort.call_weights[call_indices]
        for flag, regions in self.regions.items():
            is_inside = 2 * count_covered_bases(calls, regions) > calls.length
            if 2 * weights[is_inside].sum() > weights.sum():
                yield flag


def _is_concentrated(codes: IntArray, is_carrier: BoolArray, is_case: BoolArray | None) -> bool:
    """Return whether one level has far more carriers than its cases and controls account for."""
    level_count, carrier_count = codes.max() + 1, int(is_carrier.sum())
    expected = np.zeros(level_count)
    for mask in [np.ones_like(is_carrier)] if is_case is None else [is_case, ~is_case]:
        expected += np.bincount(codes[mask], minlength=level_count) * is_carrier[mask].mean()
    observed = np.bincount(codes[is_carrier], minlength=level_count)
    p = bdtrc(observed - 1, carrier_count, (expected / max(carrier_count, 1)).clip(0, 1))
    is_large = observed - expected >= _MIN_BATCH_EXCESS * (carrier_count - expected)
    # Code 0 is for the samples whose level is unknown.
    return bool((is_large & (p * level_count < _BATCH_LEVEL))[1:].any())
