"""The frequency, effect and penetrance of deletions and duplications at known loci."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import BoolArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.known_loci import KnownLoci, LocusCarriers
from cnvstat.events import collect_events, record_choice, record_note
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.methods.base import AssociationTest, Tables
from cnvstat.methods.missing_genotypes import exclude_unreliable_sites
from cnvstat.methods.sample_tables import list_locus_carriers
from cnvstat.methods.strata import adjust_for_sex, iter_offset_strata, select_males
from cnvstat.methods.tables import (
    assemble_result_table,
    count_carriers,
    get_floats,
    run_regression_tests,
    sort_by_position,
)
from cnvstat.models.fitting import fit_null_model
from cnvstat.options.filters import KNOWN_LOCUS_OVERLAP
from cnvstat.stats.penetrance import apply_hazard_ratio, apply_odds_ratio, compute_penetrance
from cnvstat.stats.sparse_rows import select_rows

_RISK_FUNCTIONS = {"odds_ratio": apply_odds_ratio, "hazard_ratio": apply_hazard_ratio}


@dataclass(frozen=True)
class KnownLociTest(AssociationTest[LocusCarriers]):
    """A test of each of `regions`, or of the built-in loci if it is None.

    Attributes:
        build: The build of the annotations, which selects among those that the calls fit.
    """

    regions: pl.DataFrame | None = None
    min_overlap: float = KNOWN_LOCUS_OVERLAP
    prevalence: float | None = None
    build: str | None = None

    handles_no_calls: ClassVar[bool] = True

    def resolve_build(self, chromosomes: Chromosomes) -> Chromosomes:
        if self.build is None or self.build not in chromosomes.builds:
            return chromosomes
        return replace(chromosomes, builds=(self.build,))

    def build_features(self, cohort: Cohort) -> LocusCarriers:
        if self.regions is not None:
            return KnownLoci(self.regions, self.min_overlap).find_carriers(cohort)
        chromosomes = self.resolve_build(cohort.chromosomes)
        loci = KnownLoci.from_build(chromosomes, self.min_overlap)
        [build] = chromosomes.builds
        message = f"Known loci: {len(loci.regions)} recurrent regions of ClinGen, on {build}."
        record_choice("known_loci", build, message)
        return loci.find_carriers(cohort)

    def test_trait(
        self, features: LocusCarriers, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        labels, chromosomes = features.labels, data.source.chromosomes
        data, is_unreliable = self._find_unreliable_loci(features, data)
        parts = []
        for mask, stratum in _iter_strata(data, labels["chrom"]):
            matrix = select_rows(features.matrix[:, mask], stratum.sample_indices)
            part = self._test_stratum(matrix, is_unreliable[mask], stratum, thread_count)
            parts.append(part.with_columns(index=np.flatnonzero(mask)))
        # A stratum without tests has fewer columns, so the widest determines their order.
        widest = max(parts, key=lambda part: part.width).clear()
        tests = pl.concat([widest, *parts], how="diagonal_relaxed").sort("index").drop("index")
        note = (
            pl.when(pl.Series(is_unreliable))
            .then(pl.lit("its sites have too many no-calls, or ones associated with the trait"))
            .when(~pl.col("chrom").is_in(chromosomes.names))
            .then(pl.lit("no call on this chromosome"))
            .otherwise("note")
        )
        table = assemble_result_table(data.phenotype, labels.hstack(tests).with_columns(note=note))
        if self.prevalence is not None and "penetrance" not in table:
            record_note(f"--prevalence has no effect on {data.phenotype.name}: it is no disease.")
        return {"loci": sort_by_position(table, chromosomes)}

    def build_sample_tables(self, features: LocusCarriers, data: AnalysisData) -> Tables:
        return {"locus_carriers": list_locus_carriers(features, data)}

    def _find_unreliable_loci(
        self, features: LocusCarriers, data: AnalysisData
    ) -> tuple[AnalysisData, BoolArray]:
        """Return `data` adjusted for no-calls, and the tests with carriers at unreliable sites."""
        # No call is excluded here: the tests that depend on such calls are withheld.
        with collect_events(defer=True):
            reliable = exclude_unreliable_sites(data)
            remaining = features
            if reliable.source is not data.source:
                remaining = self.build_features(reliable.source)
        if not data.source.no_call_rows.is_empty():
            record_note("Known loci: a no-call at a reliable site counts as a non-carrier.")
        return reliable, np.diff(remaining.matrix.indptr) < np.diff(features.matrix.indptr)

    def _test_stratum(
        self,
        matrix: sparse.csc_array,
        is_withheld: BoolArray,
        data: AnalysisData,
        thread_count: int | None,
    ) -> pl.DataFrame:
        phenotype = data.phenotype
        sizes = {f"{name}_": int(mask.sum()) for name, mask in phenotype.groups.items()}
        table = count_carriers(phenotype, matrix).with_columns(
            (pl.col(f"{prefix}carriers") / size).alias(f"{prefix}frequency")
            for prefix, size in ({"": len(phenotype)} | sizes).items()
        )
        if data.sample_count <= data.covariates.shape[1] + 2 or np.ptp(phenotype.values) == 0:
            note = pl.lit("too few males, or their trait is constant")
            return table.with_columns(p=pl.lit(None, pl.Float64), note=note)
        tests = run_regression_tests(
            fit_null_model(data), matrix, penalize=True, thread_count=thread_count
        )
        table = table.hstack(tests.select(pl.when(pl.Series(~is_withheld)).then(pl.all())))
        if self.prevalence is not None:
            table = table.with_columns(_estimate_penetrance(table, self.prevalence))
        return table.with_columns(note=pl.lit(None, pl.String))


def _iter_strata(
    data: AnalysisData, chromosomes: pl.Series
) -> Iterator[tuple[BoolArray, AnalysisData]]:
    """Yield a mask of the tests that share a null model, and the data of that model."""
    is_remaining = np.ones(len(chromosomes), dtype=bool)
    masks = []
    for name, select_data in (("X", adjust_for_sex), ("Y", select_males)):
        mask = (chromosomes == name).to_numpy()
        is_tested = name in data.source.chromosomes.names and mask.any()
        if is_tested and (stratum := select_data(data)) is not data:
            masks.append((mask, stratum))
            is_remaining &= ~mask
    for mask, stratum in [(is_remaining, data), *masks]:
        for offset_mask, offset_stratum in iter_offset_strata(stratum, chromosomes):
            if (mask & offset_mask).any():
                yield mask & offset_mask, offset_stratum


def _estimate_penetrance(table: pl.DataFrame, prevalence: float) -> list[pl.Series]:
    """Convert the ratio and its limits to risks. A table without a ratio has no penetrance."""
    ratio_column = next((name for name in _RISK_FUNCTIONS if name in table), None)
    if ratio_column is None:
        return []
    frequency = get_floats(table, "frequency")
    if "control_frequency" in table:
        # Cases are oversampled.
        cases, controls = (get_floats(table, f"{name}_frequency") for name in ("case", "control"))
        frequency = prevalence * cases + (1 - prevalence) * controls
    sources = {"penetrance": ratio_column, "penetrance_low": "ci_low", "penetrance_high": "ci_high"}
    apply_ratio = _RISK_FUNCTIONS[ratio_column]
    return [
        pl.Series(
            name, compute_penetrance(apply_ratio, get_floats(table, source), frequency, prevalence)
        )
        for name, source in sources.items()
    ]
