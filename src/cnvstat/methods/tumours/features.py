"""The features of a scan of tumours, and the null models of one chromosome."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.aneuploidy import build_arm_cohort
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec
from cnvstat.errors import InputError
from cnvstat.events import collect_events
from cnvstat.methods.scan.features import ScanFeatures
from cnvstat.methods.scan.regressors import RegressorBlock
from cnvstat.methods.strata import iter_offset_strata, select_chromosome_samples
from cnvstat.methods.tumours.instability import Instability
from cnvstat.models.fitting import fit_null_model
from cnvstat.stats.sparse_rows import select_rows

# With fewer carriers or non-carriers, an arm's gain or loss is represented by its dosage alone.
_MIN_ARM_CARRIERS = 10


@dataclass(frozen=True)
class TumourScanFeatures(ScanFeatures):
    """A scan's features, with one block per chromosome.

    Attributes:
        arms: The `chrom`, `start`, `end` and `name` of each arm.
        arm_values: The dosage, loss and gain of each arm, with shape (samples, arms, 3).
    """

    arms: pl.DataFrame
    arm_values: FloatArray
    instability: Instability

    @classmethod
    def from_features(cls, features: ScanFeatures, cohort: Cohort) -> Self:
        """Add the arms and the instability of `cohort`, which has the original segments."""
        arms = LocusGenotypes.from_spec(build_arm_cohort(cohort), LocusSpec("site"))
        matrices = arms.build_matrix("dosage"), arms.build_matrix("del"), arms.build_matrix("dup")
        return cls(
            **vars(features),
            arms=arms.loci.table,
            arm_values=np.stack([matrix.toarray() for matrix in matrices], axis=2),
            instability=Instability.from_cohort(cohort),
        )

    def find_arm_indices(self, block: RegressorBlock) -> IntArray:
        """Return the arm of each test's midpoint, or -1 if its chromosome has none."""
        indices = np.flatnonzero((self.arms["chrom"] == block.chromosomes[0]).to_numpy())
        midpoints = ((block.labels["start"] + block.labels["end"]) // 2).to_numpy()
        if not indices.size:
            return np.full(midpoints.size, -1)
        return indices[self.arms["end"].to_numpy()[indices[:-1]].searchsorted(midpoints)]

    def get_arm_terms(self, arm_index: int, data: AnalysisData) -> list[FloatArray]:
        """Return the covariates that represent an arm: its dosage, loss and gain."""
        if arm_index < 0:
            return []
        dosage, *states = self.arm_values[data.sample_indices, arm_index].T
        if not np.ptp(dosage):
            return []
        limits = _MIN_ARM_CARRIERS, data.sample_count - _MIN_ARM_CARRIERS
        return [dosage, *(state for state in states if limits[0] <= state.sum() <= limits[1])]


def select_chromosome_model(data: AnalysisData, block: RegressorBlock) -> AnalysisData:
    """Return the samples, covariates and offset with which `scan_block` tests `block`."""
    data = select_chromosome_samples(data, block.chromosomes[0])
    return next(iter_offset_strata(data, block.chromosomes[:1]))[1]


def build_test_matrix(
    block: RegressorBlock, columns: IntArray, data: AnalysisData
) -> sparse.csc_array:
    """Return the distinct regressors with the indices `columns`, for the samples of `data`."""
    return select_rows(block.columns.select_columns(columns).build_matrix(), data.sample_indices)


def compute_conditional_p(
    matrix: sparse.csc_array, data: AnalysisData, terms: list[FloatArray], thread_count: int | None
) -> FloatArray:
    """Test each column given `terms`. The result is NaN if they determine it or the trait."""
    covariates = np.column_stack([data.covariates, *terms])
    undefined = np.full(matrix.shape[1], np.nan)
    if data.sample_count <= covariates.shape[1] + 2:
        return undefined
    # Notes about this model would be mistaken for notes about that of the scan.
    with collect_events(defer=True):
        try:
            model = fit_null_model(replace(data, covariates=covariates))
        except InputError:
            return undefined
    return model.compute_tail(matrix, model.compute_scores(matrix), thread_count).p
