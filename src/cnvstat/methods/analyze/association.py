"""All tests of a cohort as one `AssociationTest`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.known_loci import LocusCarriers
from cnvstat.data.loci import LocusSpec
from cnvstat.data.qc_table import build_qc_table
from cnvstat.events import record_choice, record_note
from cnvstat.genome.genes import Genes
from cnvstat.genome.intervals import merge_intervals
from cnvstat.genome.recurrent_loci import has_recurrent_loci
from cnvstat.methods.analyze.cohort_summary import build_call_profile, build_signal_tracks
from cnvstat.methods.analyze.rare_calls import RareCalls
from cnvstat.methods.analyze.signal_groups import iter_signal_groups
from cnvstat.methods.analyze.structure import add_structure_columns
from cnvstat.methods.base import BlockedTest, Tables
from cnvstat.methods.burden import BurdenTest
from cnvstat.methods.ccret.association import CcretFeatures, CcretTest
from cnvstat.methods.ckat.association import CkatTest
from cnvstat.methods.concur import ConcurTest
from cnvstat.methods.finemap.association import FinemapTest
from cnvstat.methods.gene_sets import GeneSetMatrix
from cnvstat.methods.known_loci import KnownLociTest
from cnvstat.methods.missing_genotypes import exclude_unreliable_sites
from cnvstat.methods.omnibus import OmnibusTest
from cnvstat.methods.sample_tables import build_burden_table
from cnvstat.methods.scan.association import ScanTest
from cnvstat.methods.scan.features import ScanFeatures
from cnvstat.methods.scan.signals import summarize_signals
from cnvstat.methods.set_null.leading_locus import LocusPositions
from cnvstat.methods.tumours.frequency import build_frequency_table
from cnvstat.models.survival_curves import build_survival_tables
from cnvstat.options.analyze import AnalyzeOptions
from cnvstat.options.finemap import FinemapOptions
from cnvstat.options.gene_sets import OmnibusOptions
from cnvstat.options.kernels import CcretOptions, CkatOptions, ConcurOptions
from cnvstat.options.scan import ScanOptions

# Regions have chained if the median call lies in one more than this many times its length.
MAX_REGION_TO_CALL_RATIO = 10
MAX_FINE_MAPPED_SIGNALS = 20


@dataclass(frozen=True)
class AnalyzeFeatures:
    """The scan's regressors, from all calls, and the genotypes of the rare calls."""

    rare: RareCalls
    regions: LocusGenotypes
    genes: LocusGenotypes | None
    scan: ScanFeatures
    known_loci: LocusCarriers | None

    @cached_property
    def gene_positions(self) -> LocusPositions | None:
        return None if self.genes is None else LocusPositions(self.genes)


@dataclass(frozen=True)
class AnalyzeTest(BlockedTest[AnalyzeFeatures]):
    options: AnalyzeOptions
    genes: Genes | None = None
    sets: GeneSetMatrix | None = None
    duplications: pl.DataFrame | None = None

    @property
    def _scan_test(self) -> ScanTest:
        return ScanTest(
            ScanOptions.from_options(self.options),
            self.genes,
            adds_intergenic=True,
            duplications=self.duplications,
        )

    @property
    def _known_loci_test(self) -> KnownLociTest:
        build = None if self.genes is None else self.genes.build
        return KnownLociTest(prevalence=self.options.prevalence, build=build)

    def build_features(self, cohort: Cohort) -> AnalyzeFeatures:
        rare = RareCalls.from_cohort(cohort) if self.options.rare_only else RareCalls(cohort)
        regions = _select_unchained_loci(rare.cohort)
        if regions.by == "cluster":
            message = (
                "Loci: merged calls chain into long regions, so 50% overlap clusters are used."
            )
            record_choice("loci", "cluster", message)
        return AnalyzeFeatures(
            rare,
            LocusGenotypes.from_spec(rare.cohort, regions),
            BurdenTest(self.genes).build_features(rare.cohort),
            self._scan_test.build_features(cohort, rare.mask),
            self._find_known_carriers(cohort),
        )

    def _find_known_carriers(self, cohort: Cohort) -> LocusCarriers | None:
        if cohort.is_tumour_segments:
            reason = "the calls are a tumour's segments"
        elif not has_recurrent_loci(self._known_loci_test.resolve_build(cohort.chromosomes)):
            reason = "they require genome-wide calls known to be on hg19 or hg38 (--build)"
        else:
            return self._known_loci_test.build_features(cohort)
        suffix = " --prevalence has no effect." * (self.options.prevalence is not None)
        record_note(f"Known loci are not tested: {reason}.{suffix}")
        return None

    def count_blocks(self, features: AnalyzeFeatures) -> int:
        return self._scan_test.count_blocks(features.scan)

    def test_block(
        self, features: AnalyzeFeatures, index: int, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        return self._scan_test.test_block(features.scan, index, data, thread_count)

    def combine_blocks(
        self,
        features: AnalyzeFeatures,
        blocks: Sequence[Tables],
        data: AnalysisData,
        thread_count: int | None,
    ) -> Tables:
        rare = exclude_unreliable_sites(features.rare.select_calls(data))
        if rare.source is not features.rare.cohort:
            regions = LocusGenotypes.from_spec(rare.source, features.regions.spec)
            genes = BurdenTest(self.genes).build_features(rare.source)
            features = replace(features, regions=regions, genes=genes)
        tables = {
            "study": self._build_study_table(features, data, rare),
            "qc": build_qc_table(rare.cohort, data.phenotype),
            "call_profile": build_call_profile(data),
            **BurdenTest(self.genes).test_trait(features.genes, rare, thread_count),
            **self._test_kernels(features, rare, thread_count),
        }
        if features.gene_positions is not None and self.genes is not None and self.sets is not None:
            options = OmnibusOptions.from_options(self.options)
            omnibus = OmnibusTest(options, self.genes, self.sets, ("ccret", "enrich"))
            tables |= omnibus.test_trait(features.gene_positions, rare, thread_count)
        if features.known_loci is not None:
            tables |= self._known_loci_test.test_trait(features.known_loci, data, thread_count)
        tables |= self._scan_test.combine_blocks(features.scan, blocks, data, thread_count)
        tables["study"] = add_structure_columns(tables["study"], data, tables["scan"])
        tables["signals"] = summarize_signals(tables["scan"])
        if data.source.is_tumour_segments:
            tables["frequency"] = build_frequency_table(data)
        groups = iter_signal_groups(features.scan, tables["scan"], data)
        tables |= build_survival_tables(data, groups)
        finemap_options = FinemapOptions.from_options(self.options)
        finemap = FinemapTest(finemap_options, self.genes, max_signals=MAX_FINE_MAPPED_SIGNALS)
        tables["finemap"] = finemap.map_signals(features.scan, tables["scan"], data, thread_count)
        tables["signal_loci"] = build_signal_tracks(
            data, tables["signals"], self.genes, tables["finemap"]
        )
        return tables

    def build_sample_tables(self, features: AnalyzeFeatures, data: AnalysisData) -> Tables:
        tables = {"sample_burden": build_burden_table(features.rare.select_calls(data))}
        if features.known_loci is not None:
            tables |= self._known_loci_test.build_sample_tables(features.known_loci, data)
        return tables

    def _test_kernels(
        self, features: AnalyzeFeatures, rare: AnalysisData, thread_count: int | None
    ) -> Tables:
        """Run CCRET on dosage and on length, CONCUR on the genome and CKAT by chromosome."""
        seed, ccret_features = self.options.seed, CcretFeatures(features.regions, features.genes)
        options = CcretOptions(background=self.options.background, seed=seed)
        dosage, length = (
            CcretTest(each).test_trait(ccret_features, rare, thread_count)["ccret"]
            for each in (options, replace(options, feature="length"))
        )
        tables = {"ccret": dosage, "ccret_genome": pl.concat([dosage, length])}
        for test in (
            ConcurTest(ConcurOptions(seed=seed), LocusSpec("genome")),
            CkatTest(CkatOptions(seed=seed), LocusSpec("chromosome")),
        ):
            tables |= test.test_trait(test.build_features(rare.source), rare, thread_count)
        return tables

    def _build_study_table(
        self, features: AnalyzeFeatures, data: AnalysisData, rare: AnalysisData
    ) -> pl.DataFrame:
        cases = data.phenotype.groups.get("case")
        row = {
            "trait": data.phenotype.name,
            "people": data.sample_count,
            "cases": None if cases is None else int(cases.sum()),
            **data.phenotype.totals,
            "calls": data.call_count,
            "rare_calls": rare.call_count,
            "max_carriers": features.rare.max_carriers,
            "covariates": ", ".join(data.covariate_names) or None,
            "background": self.options.background,
            "ccret_loci": features.regions.spec.by,
            "scan_loci": " and ".join(features.scan.units),
            "replicates": self.options.replicates,
        }
        nullable = {"cases": pl.Int64, "max_carriers": pl.Int64, "covariates": pl.String}
        return pl.DataFrame([row], schema_overrides=nullable)


def _select_unchained_loci(cohort: Cohort) -> LocusSpec:
    regions, region_indices = merge_intervals(cohort.intervals)
    ratios = regions.length[region_indices] / cohort.intervals.length
    is_chained = ratios.size and np.median(ratios) > MAX_REGION_TO_CALL_RATIO
    return LocusSpec("cluster" if is_chained else "region")
