"""The tests of one block of regressors for one trait."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import BoolArray, FloatArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.genotype_columns import GenotypeColumns
from cnvstat.methods.missing_genotypes import IMPUTED_MISSINGNESS_LEVEL, find_unreliable_sites
from cnvstat.methods.scan.family_wise import compute_standard_statistics, draw_null_maxima
from cnvstat.methods.scan.regressors import RegressorBlock
from cnvstat.methods.strata import iter_offset_strata, select_chromosome_samples
from cnvstat.methods.tables import count_carriers, get_floats, run_regression_tests
from cnvstat.models.base import EffectScale, NullModel
from cnvstat.models.fitting import fit_null_model
from cnvstat.options.scan import ScanOptions
from cnvstat.stats.sparse_rows import select_rows

Result = TypeVar("Result")

# A test is withheld if unreliable sites supply more than this fraction of its calls.
_MAX_UNRELIABLE_FRACTION = 0.2
# Columns of a block's table that are not written.
REGRESSOR_INDEX, STANDARD_STATISTIC = "regressor_index", "standard_statistic"


@dataclass(frozen=True)
class BlockResult:
    """A block's rows, and the largest standardized statistic among them in each null draw."""

    table: pl.DataFrame
    null_maxima: FloatArray


def scan_block(
    block: RegressorBlock, data: AnalysisData, options: ScanOptions, thread_count: int | None
) -> BlockResult:
    """Test `block` under the null model of its chromosome."""
    chromosome, maxima = block.chromosomes[0], np.zeros(options.replicates)
    data = select_chromosome_samples(data, chromosome)
    columns = _TestedColumns(block.columns, data, thread_count)
    if data.sample_count <= data.covariates.shape[1] + 2 or np.ptp(data.phenotype.values) == 0:
        note = pl.lit("too few males, or their trait is constant")
        counts = _count_samples(block, columns.count_carriers(), data, thread_count)
        return BlockResult(block.labels.hstack(counts).with_columns(note=note), maxima)

    model = fit_null_model(data)
    strata = [
        (mask, model if stratum is data else fit_null_model(stratum))
        for mask, stratum in iter_offset_strata(data, block.chromosomes)
    ]

    def test_columns(
        indices: slice, matrix: sparse.csc_array
    ) -> tuple[pl.DataFrame, pl.DataFrame, FloatArray]:
        tests = _test_by_offset(matrix, [(mask[indices], m) for mask, m in strata], thread_count)
        standardized = np.empty((0, 0))
        if options.replicates:
            z = get_floats(tests, "statistic")
            standardized = compute_standard_statistics(model, matrix, z)
        return count_carriers(data.phenotype, matrix), tests, standardized

    count_parts, test_parts, standard_parts = zip(*columns.map_blocks(test_columns), strict=True)
    counts = _count_samples(block, pl.concat(count_parts), data, thread_count)
    tests = pl.concat(test_parts, how="vertical_relaxed", rechunk=True)
    if options.replicates:
        standardized = np.concatenate(standard_parts)
        tests = tests.with_columns(pl.Series(STANDARD_STATISTIC, standardized[:, 0]))
        maxima = draw_null_maxima(
            model, columns.map_blocks, standardized, options.replicates, options.seed, thread_count
        )
    tests = tests.with_row_index(REGRESSOR_INDEX)[block.inverse_index]
    if block.is_negated.any():
        tests = _negate_effects(tests, pl.Series(block.is_negated), model.effect_scale)
    tests = _withhold_unreliable_tests(tests, block, data, model)
    return BlockResult(block.labels.hstack([*counts, *tests]), maxima)


@dataclass
class _TestedColumns:
    """`columns` restricted to the samples of `data`."""

    columns: GenotypeColumns
    data: AnalysisData
    thread_count: int | None
    _whole_matrix: sparse.csc_array | None = None

    def map_blocks(self, function: Callable[[slice, sparse.csc_array], Result]) -> Iterator[Result]:
        all_columns = slice(0, len(self.columns))
        if self._whole_matrix is not None:
            return iter([function(all_columns, self._whole_matrix)])

        def process_block(indices: slice, matrix: sparse.csc_array) -> Result:
            matrix = select_rows(matrix, self.data.sample_indices)
            if indices == all_columns:
                self._whole_matrix = matrix
            return function(indices, matrix)

        return self.columns.map_blocks(process_block, self.thread_count)

    def count_carriers(self) -> pl.DataFrame:
        return pl.concat(self.map_blocks(lambda _, m: count_carriers(self.data.phenotype, m)))


def _test_by_offset(
    matrix: sparse.csc_array, strata: list[tuple[BoolArray, NullModel]], thread_count: int | None
) -> pl.DataFrame:
    """Test the columns in each mask of `strata` under its model."""
    parts = []
    for mask, model in strata:
        if mask.all():
            return run_regression_tests(model, matrix, penalize=True, thread_count=thread_count)
        if (indices := np.flatnonzero(mask)).size:
            part = run_regression_tests(
                model, matrix[:, indices], penalize=True, thread_count=thread_count
            )
            parts.append(part.with_columns(index=indices))
    return pl.concat(parts).sort("index").drop("index")


def _count_samples(
    block: RegressorBlock, entry_counts: pl.DataFrame, data: AnalysisData, thread_count: int | None
) -> pl.DataFrame:
    """Count each test's genotyped samples and carriers, from the counts of the distinct columns."""
    indices = block.inverse_index
    if block.carrier_tests.size:
        indices = indices.copy()
        indices[block.carrier_tests] = len(entry_counts) + np.arange(block.carrier_tests.size)
        carrier_counts = _TestedColumns(block.carriers, data, thread_count).count_carriers()
        entry_counts = pl.concat([entry_counts, carrier_counts])
    if not block.no_calls.shape[1]:
        return entry_counts[indices]
    matrices = (select_rows(m, data.sample_indices) for m in (block.no_calls, block.missing))
    missing_counts = np.concatenate([*(np.diff(matrix.indptr) for matrix in matrices), [0]])
    return entry_counts[indices].with_columns(pl.col("n") - missing_counts[block.missing_indices])


def _negate_effects(tests: pl.DataFrame, mask: pl.Series, scale: EffectScale) -> pl.DataFrame:
    """Return the results of the negated regressor in the rows of `mask`."""
    negated = {name: -pl.col(name) for name in ("statistic", "z_calibrated", "beta")}
    if scale.ratio_column is None:
        negated |= {"ci_low": -pl.col("ci_high"), "ci_high": -pl.col("ci_low")}
    else:
        negated[scale.ratio_column] = 1 / pl.col(scale.ratio_column)
        negated |= {"ci_low": 1 / pl.col("ci_high"), "ci_high": 1 / pl.col("ci_low")}
    return tests.with_columns(
        pl.when(mask).then(value).otherwise(name).alias(name) for name, value in negated.items()
    )


def _withhold_unreliable_tests(
    tests: pl.DataFrame, block: RegressorBlock, data: AnalysisData, model: NullModel
) -> pl.DataFrame:
    """Replace the results of the tests that depend on unreliable sites by a note."""
    if not block.no_calls.shape[1]:
        return tests
    missing = select_rows(block.no_calls, data.sample_indices)
    note: pl.Expr = pl.lit(None, pl.String)
    limits = data.source.max_missing, IMPUTED_MISSINGNESS_LEVEL
    for reason, mask in find_unreliable_sites(missing, model, *limits).items():
        is_withheld = pl.Series(
            mask.astype(float) @ block.site_fractions > _MAX_UNRELIABLE_FRACTION
        )
        note = pl.when(is_withheld).then(pl.lit(reason)).otherwise(note)
    tests = tests.with_columns(note=note)
    return tests.with_columns(pl.when(pl.col("note").is_null()).then(pl.exclude("note")))
