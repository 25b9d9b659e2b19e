"""A scan that is followed by the fine-mapping of its signals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import polars as pl

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.genome.genes import Genes
from cnvstat.genome.intervals import INTERVAL_COLUMNS
from cnvstat.methods.base import BlockedTest, Tables
from cnvstat.methods.finemap.candidates import Candidates, build_segments, select_scanned_loci
from cnvstat.methods.finemap.posterior import compute_posterior
from cnvstat.methods.finemap.windows import Window, find_signal_windows, iter_listed_windows
from cnvstat.methods.scan.association import ScanTest
from cnvstat.methods.scan.conditional import (
    fit_conditional_model,
    index_tests,
    select_chromosome_data,
)
from cnvstat.methods.scan.features import ScanFeatures
from cnvstat.methods.tumours.features import TumourScanFeatures
from cnvstat.options.finemap import FinemapOptions

# The columns that identify a test of a scan, where it has them.
TEST_KEYS = (*INTERVAL_COLUMNS, "gene", "name", "unit", "model")


@dataclass(frozen=True)
class FinemapTest(BlockedTest[ScanFeatures]):
    """Fine-maps `regions` or, without them, the signals.

    Attributes:
        max_signals: The number of the strongest signals to fine-map; None for all.
    """

    options: FinemapOptions
    genes: Genes | None = None
    regions: pl.DataFrame | None = None
    max_signals: int | None = None

    @property
    def _scan_test(self) -> ScanTest:
        return ScanTest(self.options.to_scan_options(), self.genes, adds_intergenic=True)

    def build_features(self, cohort: Cohort) -> ScanFeatures:
        if self.regions is not None:
            cohort.chromosomes.require_shared(self.regions, "the regions")
        return self._scan_test.build_features(cohort)

    def count_blocks(self, features: ScanFeatures) -> int:
        return self._scan_test.count_blocks(features)

    def test_block(
        self, features: ScanFeatures, index: int, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        return self._scan_test.test_block(features, index, data, thread_count)

    def combine_blocks(
        self,
        features: ScanFeatures,
        blocks: Sequence[Tables],
        data: AnalysisData,
        thread_count: int | None,
    ) -> Tables:
        tables = self._scan_test.combine_blocks(features, blocks, data, thread_count)
        return tables | {"finemap": self.map_signals(features, tables["scan"], data, thread_count)}

    def map_signals(
        self,
        features: ScanFeatures,
        scan: pl.DataFrame,
        data: AnalysisData,
        thread_count: int | None,
    ) -> pl.DataFrame:
        """Return a row for each candidate of each window. Sets are numbered across windows."""
        keys = [name for name in TEST_KEYS if name in scan]
        counts = "n", "carriers", *(f"{group}_carriers" for group in data.phenotype.groups)
        empty = scan.clear().select(
            *("trait", "signal", *keys, *counts, "z_calibrated", "p", "p_method"),
            pip=pl.lit(None, pl.Float64),
            credible_set=pl.lit(None, pl.Int64),
        )
        if self.regions is None and not scan["signal"].count():
            return empty
        tests = self._select_tests(features, scan, keys)
        if self.regions is None:
            windows = find_signal_windows(features, tests)
        else:
            windows = list(iter_listed_windows(features, tests, self.regions))
        # Chromosomes with the same `AnalysisData` object share one fit.
        fit_model = lru_cache(maxsize=2)(fit_conditional_model)
        parts, set_count = [empty], 0
        for window in windows:
            stratum = select_chromosome_data(features, data, window.chrom)
            if isinstance(features, TumourScanFeatures) and window.arm is not None:
                terms = features.get_arm_terms(
                    features.arms["name"].to_list().index(window.arm), stratum
                )
                stratum = replace(stratum, covariates=np.column_stack([stratum.covariates, *terms]))
            if (model := fit_model(stratum)) is None:
                continue
            candidates = self._select_candidates(features, tests, window)
            if len(
                part := compute_posterior(candidates, stratum, model, self.options, thread_count)
            ):
                signal = pl.lit(min(window.signals, default=None), pl.Int64)
                parts.append(part.with_columns(pl.col("credible_set") + set_count, signal=signal))
                set_count += part["credible_set"].drop_nulls().n_unique()
        table = pl.concat(parts, how="diagonal_relaxed").select(empty.columns)
        return table.with_columns(trait=pl.lit(data.phenotype.name))

    def _select_tests(
        self, features: ScanFeatures, scan: pl.DataFrame, keys: list[str]
    ) -> pl.DataFrame:
        """Return the completed tests that have a position, with the indices of their regressors."""
        tests, signal = scan.drop_nulls(["p", "chrom"]), pl.col("signal")
        signal_count = scan["signal"].drop_nulls().n_unique()
        if self.max_signals is not None and signal_count > self.max_signals:
            tests = tests.with_columns(pl.when(signal <= self.max_signals).then(signal))
            record_note(
                f"Only the {self.max_signals} strongest of {signal_count:,} signals are "
                "fine-mapped. The command finemap does all."
            )
        if count := scan.filter(pl.col("chrom").is_null())["signal"].drop_nulls().n_unique():
            record_note(f"Not fine-mapped: {format_count(count, 'signal')} without a position.")
        if "scope" in scan and (count := scan.filter(scope="arm")["signal"].n_unique()):
            tests = tests.with_columns(pl.when(pl.col("scope").ne_missing("arm")).then(signal))
            record_note(f"Not fine-mapped: {format_count(count, 'signal')} of a whole arm.")
        if self.regions is None:
            tests = tests.filter(signal.is_not_null().any().over("chrom"))
        labels = index_tests(features).join(tests.select("chrom"), on="chrom", how="semi")
        labels = labels.select(*keys, pl.exclude(scan.columns)).unique(keys, keep="first")
        return tests.join(labels, on=keys, nulls_equal=True, maintain_order="left")

    def _select_candidates(
        self, features: ScanFeatures, tests: pl.DataFrame, window: Window
    ) -> Candidates:
        options = self.options
        # Adjacent segments differ by one call, so their counts would disclose its sample's trait.
        if window.unit == "cluster" and options.by is None and options.min_cell_count is None:
            return build_segments(features, self.genes, window)
        return select_scanned_loci(features, tests, window)
