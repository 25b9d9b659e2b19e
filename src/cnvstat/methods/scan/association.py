"""The test of each locus under each genetic model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.aneuploidy import build_arm_cohort
from cnvstat.data.cohort import Cohort
from cnvstat.data.loci import LocusSpec, Unit
from cnvstat.errors import InputError
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import format_count
from cnvstat.genome.arms import get_arm_build
from cnvstat.genome.chromosomes import UNPLACED_CHROMOSOME
from cnvstat.genome.genes import Genes
from cnvstat.genome.intervals import INTERVAL_COLUMNS
from cnvstat.methods.base import BlockedTest, Tables
from cnvstat.methods.sample_tables import list_signal_carriers
from cnvstat.methods.scan.blocks import REGRESSOR_INDEX, STANDARD_STATISTIC, BlockResult, scan_block
from cnvstat.methods.scan.family_wise import compute_family_wise_p
from cnvstat.methods.scan.features import ScanFeatures, build_scan_features
from cnvstat.methods.scan.flags import FlagReference
from cnvstat.methods.scan.inflation import estimate_inflation
from cnvstat.methods.scan.labels import LOCUS_INDEX
from cnvstat.methods.scan.signals import assign_signals, list_lead_calls
from cnvstat.methods.scan.stepwise import select_independent_signals
from cnvstat.methods.tables import assemble_result_table, get_floats
from cnvstat.methods.tumours.features import TumourScanFeatures
from cnvstat.methods.tumours.scan import scan_tumour_block
from cnvstat.methods.tumours.signals import assign_tumour_signals
from cnvstat.options.scan import ScanOptions
from cnvstat.stats.multiple_testing import adjust_benjamini_hochberg, adjust_bonferroni

# The length and the step of the windows in which tumours are tested by default.
TUMOUR_WINDOW_KB = 250


@dataclass(frozen=True)
class ScanTest(BlockedTest[ScanFeatures]):
    """A scan of `regions`, or of the loci that the options specify.

    Attributes:
        adds_intergenic: Whether clusters or sites are tested beside the genes, in one family.
        duplications: The segmental duplications, in which signals are flagged.
    """

    options: ScanOptions
    genes: Genes | None = None
    regions: pl.DataFrame | None = None
    adds_intergenic: bool = False
    duplications: pl.DataFrame | None = None

    def build_features(self, cohort: Cohort, rare_mask: BoolArray | None = None) -> ScanFeatures:
        options = self.options
        if self.genes is not None:
            cohort.check_genes(self.genes)
        window_kb, step_kb = options.window_kb, options.step_kb
        if options.by is None:
            window_kb = step_kb = TUMOUR_WINDOW_KB
        specs = [
            LocusSpec(
                unit,
                self.genes,
                self.regions,
                window_kb,
                step_kb,
                options.min_locus_overlap,
            )
            for unit in self._select_units(cohort)
        ]
        models = None if options.models is None else list(dict.fromkeys(options.models))
        if options.by == "arm" and get_arm_build(cohort.chromosomes) is None:
            record_note("Whole chromosomes are tested: arms are known in hg18, hg19 and hg38 only.")
        tested = build_arm_cohort(cohort) if options.by == "arm" else cohort
        features = build_scan_features(tested, specs, models, rare_mask)
        if not features.blocks:
            raise InputError("No locus has a carrier. Check the loci, --models and the filters.")
        if cohort.is_tumour_segments:
            return TumourScanFeatures.from_features(features, cohort)
        return features

    def count_blocks(self, features: ScanFeatures) -> int:
        return len(features.blocks)

    def test_block(
        self, features: ScanFeatures, index: int, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        block = features.blocks[index]
        if isinstance(features, TumourScanFeatures):
            result = scan_tumour_block(features, block, data, self.options, thread_count)
        else:
            result = scan_block(block, data, self.options, thread_count)
        return {"tests": result.table, "null": pl.DataFrame({"maximum": result.null_maxima})}

    def combine_blocks(
        self,
        features: ScanFeatures,
        blocks: Sequence[Tables],
        data: AnalysisData,
        thread_count: int | None,
    ) -> Tables:
        results = [BlockResult(b["tests"], b["null"]["maximum"].to_numpy()) for b in blocks]
        table = self._adjust_p_values(results)
        if isinstance(features, TumourScanFeatures):
            table = table.with_columns(assign_tumour_signals(features, table, data, thread_count))
        else:
            table = table.with_columns(signal=assign_signals(features, table))
        inflation = None if data.source.is_tumour_segments else estimate_inflation(table)
        if inflation is not None and (excess := inflation.describe_excess()):
            record_note(f"Caution for {data.phenotype.name}: {excess}")
        if self.options.stepwise:
            table = select_independent_signals(features, table, data, thread_count)
        signal_calls = list_lead_calls(features, table)
        table = table.with_columns(self._flag_signals(features, table, signal_calls, data))
        table = table.drop(LOCUS_INDEX, REGRESSOR_INDEX, STANDARD_STATISTIC, strict=False)
        is_empty = table["p"].is_null() & (table["carriers"] == 0)
        if self.regions is None and (empty_count := int(is_empty.sum())):
            rows = format_count(empty_count, "further row")
            record_note(f"Not written: {rows} with no carrier for {data.phenotype.name}.")
            table = table.filter(~is_empty)
        if UNPLACED_CHROMOSOME in features.cohort.chromosomes.names:
            is_placed = pl.col("chrom") != UNPLACED_CHROMOSOME
            table = table.with_columns(pl.when(is_placed).then(pl.col(INTERVAL_COLUMNS)))
        tables = {"scan": assemble_result_table(data.phenotype, table)}
        if self.options.write_carriers:
            tables["signal_carriers"] = list_signal_carriers(features.cohort, signal_calls, data)
        return tables

    def _flag_signals(
        self, features: ScanFeatures, table: pl.DataFrame, calls: list[IntArray], data: AnalysisData
    ) -> pl.Series:
        """Return the flags of each row's signal."""
        flags = [""] * len(calls)
        if data.source.is_tumour_segments:
            if self.duplications is not None:
                record_note("--segdups has no effect: tumours' signals are not flagged.")
        elif calls:
            reference = FlagReference(features.cohort, self.duplications)
            flags = [",".join(reference.list_flags(indices, data)) for indices in calls]
            if self.duplications is None:
                record_note("To flag the signals in segmental duplications, pass --segdups.")
        return pl.Series("flags", flags, pl.String).replace("", None).gather(table["signal"] - 1)

    def _select_units(self, cohort: Cohort) -> list[Unit]:
        if self.options.by is not None or self.regions is not None:
            return [self.options.by or "region"]
        call_unit: Unit = "cluster" if cohort.sites is None else "site"
        if call_unit == "cluster" and cohort.is_tumour_segments:
            # A cluster would omit the longer segments that contain it.
            call_unit = "window"
        units: list[Unit] = [call_unit]
        if self.genes is not None and not _are_sites_genes(cohort, self.genes):
            # A tumour's segments are too long to miss every gene.
            has_both = self.adds_intergenic and not cohort.is_tumour_segments
            units = ["gene", call_unit] if has_both else ["gene"]
        record_choice("scan_loci", tuple(units), f"Scan: testing each {' and each '.join(units)}.")
        return units

    def _adjust_p_values(self, results: Sequence[BlockResult]) -> pl.DataFrame:
        """Stack the blocks, and correct for the number of distinct regressors."""
        tables, first_index = [], 0
        for table in (result.table for result in results):
            if REGRESSOR_INDEX in table:
                tables.append(table.with_columns(pl.col(REGRESSOR_INDEX) + first_index))
                first_index += len(table)
            else:
                tables.append(table)
        table = pl.concat(tables, how="diagonal_relaxed")
        if "p" not in table or not table["p"].count():
            notes = table["note"].drop_nulls() if "note" in table else pl.Series()
            cause = notes[0] if len(notes) else "none has carriers that differ from the others"
            raise InputError(f"No locus can be tested: {cause}. Check the loci and the covariates.")
        indices, p = table[REGRESSOR_INDEX].fill_null(first_index).to_numpy(), get_floats(table)
        distinct_p = np.full(first_index + 1, np.nan)
        distinct_p[indices] = p
        fwer, method = adjust_bonferroni(distinct_p)[indices], "Bonferroni's"
        if replicates := self.options.replicates:
            maxima = np.max([result.null_maxima for result in results], axis=0)
            resampled = compute_family_wise_p(get_floats(table, STANDARD_STATISTIC), maxima)
            fwer = np.maximum(np.minimum(resampled, fwer), p)
            method = f"from the maximum statistic in {replicates:,} null draws"
        test_count = int(np.sum(~np.isnan(distinct_p)))
        message = f"Scan: {format_count(test_count, 'distinct test')}; p_fwer is {method}."
        record_choice("distinct_tests", test_count, message)
        return table.with_columns(p_fwer=fwer, q=adjust_benjamini_hochberg(distinct_p)[indices])


def _are_sites_genes(cohort: Cohort, genes: Genes) -> bool:
    """Return whether the input was a matrix of genes, whose own rows are then the loci."""
    if cohort.sites is None:
        return False
    return 2 * cohort.sites["name"].is_in(genes.names.implode()).sum() > len(cohort.sites)
