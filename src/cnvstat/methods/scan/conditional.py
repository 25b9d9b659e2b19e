"""Access to a scan's regressors after the scan, and null models that are conditioned on some."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.conditions import append_genotypes
from cnvstat.data.genotype_columns import GenotypeColumns
from cnvstat.errors import InputError
from cnvstat.events import collect_events
from cnvstat.methods.scan.features import ScanFeatures
from cnvstat.methods.strata import iter_offset_strata, select_chromosome_samples
from cnvstat.methods.tumours.features import TumourScanFeatures
from cnvstat.models.base import NullModel
from cnvstat.models.fitting import fit_null_model
from cnvstat.stats.sparse_rows import select_rows

# Columns that locate a test's regressor in `ScanFeatures.blocks`. They are not written.
BLOCK_INDEX, COLUMN_INDEX = "block_index", "column_index"
# Loci this close to a signal, in bases, may be in linkage disequilibrium with it.
FLANK_LENGTH = 500_000


def index_tests(features: ScanFeatures) -> pl.DataFrame:
    """Return the labels of all tests, in order, with `BLOCK_INDEX` and `COLUMN_INDEX`."""
    return pl.concat(
        block.labels.with_columns(
            pl.lit(index).alias(BLOCK_INDEX), pl.Series(COLUMN_INDEX, block.inverse_index)
        )
        for index, block in enumerate(features.blocks)
    )


def select_regressors(features: ScanFeatures, tests: pl.DataFrame) -> GenotypeColumns:
    """Return the regressors, up to their sign, of consecutive rows like those of `index_tests`."""
    runs = tests.group_by(pl.col(BLOCK_INDEX).rle_id().alias("run"), maintain_order=True)
    return GenotypeColumns.concat_columns(
        [
            features.blocks[run[BLOCK_INDEX][0]].columns.select_columns(
                run[COLUMN_INDEX].to_numpy()
            )
            for _, run in runs
        ]
    )


def select_chromosome_data(features: ScanFeatures, data: AnalysisData, name: str) -> AnalysisData:
    """Return the samples, covariates and offset with which the scan tests chromosome `name`."""
    if isinstance(features, TumourScanFeatures) and features.instability.is_adjustment_required(
        data
    ):
        data = features.instability.add_covariates(data, name)
    data = select_chromosome_samples(data, name)
    return next(iter_offset_strata(data, pl.Series([name])))[1]


def fit_conditional_model(
    data: AnalysisData, genotypes: Sequence[sparse.csc_array] = ()
) -> NullModel | None:
    """Add `genotypes`, with a row per sample of the cohort, to the covariates.

    Returns:
        The null model, or None if the samples are too few or `genotypes` determine the trait.
    """
    if genotypes:
        matrix = select_rows(sparse.hstack(genotypes, format="csc"), data.sample_indices)
        data = replace(data, covariates=append_genotypes(data.covariates, matrix)[0])
    if data.sample_count <= data.covariates.shape[1] + 2 or not np.ptp(data.phenotype.values):
        return None
    # Notes about this model would be mistaken for notes about that of the scan.
    with collect_events(defer=True):
        try:
            return fit_null_model(data)
        except InputError:
            return None
