"""CCRET on any number of sets, under the paper's null and the competitive null."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import ndtr

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.genotypes import Coding, LocusGenotypes
from cnvstat.methods.ccret.kernels import make_length_kernels, make_state_kernels
from cnvstat.methods.kernels import run_kernel_tests
from cnvstat.methods.set_null.rotation import RotationNull, clip_locus_z
from cnvstat.methods.tables import get_floats
from cnvstat.models.base import NullModel
from cnvstat.options.kernels import CcretOptions
from cnvstat.stats.kernel import KernelTest
from cnvstat.stats.mixture import MIN_P_VALUE
from cnvstat.stats.null_sampling import DrawMatrix
from cnvstat.stats.resampling import count_statistic_exceedances
from cnvstat.stats.score import Scores

# A set with a larger rotation p-value cannot be significant, so its kernel test is estimated from
# null draws that all such sets share.
SCREENING_LEVEL, SHARED_DRAW_COUNT = 0.1, 255
_ASYMPTOTIC_TESTS = {
    "p_asymptotic": KernelTest.compute_mixture_p,
    "p_moments": KernelTest.compute_moment_matched_p,
}


@dataclass(frozen=True)
class KernelTester:
    """The kernel test. `members` and `weights` are locus weights with shape (sets, loci)."""

    model: NullModel
    genotypes: LocusGenotypes
    options: CcretOptions
    thread_count: int | None

    @property
    def matrices(self) -> list[sparse.csc_array]:
        """The samples-by-loci matrices whose squared scores make up Q for degree 1."""
        is_length = self.options.feature == "length"
        codings: list[Coding] = ["length"] if is_length else ["del", "dup", "any"]
        return [self.genotypes.get_matrix(coding) for coding in codings]

    @property
    def carrier_counts(self) -> IntArray:
        return np.diff(self.genotypes.get_matrix("any").indptr)

    @cached_property
    def locus_scores(self) -> list[Scores]:
        return [self.model.compute_scores(matrix) for matrix in self.matrices]

    @cached_property
    def contributions(self) -> FloatArray:
        return np.asarray(np.sum([scores.value**2 for scores in self.locus_scores], axis=0))

    def test_sets(self, members: sparse.csr_array) -> pl.DataFrame:
        is_length = self.options.feature == "length"
        make_kernels = make_length_kernels if is_length else make_state_kernels
        return run_kernel_tests(
            self.model,
            make_kernels(self.genotypes, members, self.options.degree),
            (members.sign() @ self.carrier_counts).astype(np.int64),
            _ASYMPTOTIC_TESTS,
            seed=self.options.seed,
            thread_count=self.thread_count,
        )

    def test_sets_together(self, weights: sparse.csr_array) -> pl.DataFrame:
        """Estimate the p-values of linear kernels from null draws that all sets share."""
        transposed = [matrix.T.astype(np.float32) for matrix in self.matrices]

        def compute_statistics(residuals: DrawMatrix) -> FloatArray:
            squares = np.sum([(matrix @ residuals) ** 2 for matrix in transposed], axis=0)
            return np.asarray(weights @ squares)

        result = count_statistic_exceedances(
            compute_statistics,
            self.model.residual,
            self.model.permute_residuals,
            replicates=SHARED_DRAW_COUNT,
            seed=self.options.seed,
            thread_count=self.thread_count,
        )
        table = pl.DataFrame({"statistic": weights @ self.contributions, "p": result.p})
        return table.with_columns(p_method=pl.lit("shared draws"))


@dataclass(frozen=True)
class CompetitiveTester:
    """Rejects if the kernel test, adjusted for all genes hit, and the rotation test both do."""

    kernel: KernelTester
    rotation: RotationNull

    @classmethod
    def from_kernel(cls, kernel: KernelTester, genome_order: IntArray) -> Self:
        z = np.array([scores.z for scores in kernel.locus_scores])
        excess = np.sum(clip_locus_z(z) ** 2 - ~np.isnan(z), axis=0)
        carriers = kernel.genotypes.get_matrix("any")
        return cls(kernel, RotationNull.from_statistics(excess, carriers, genome_order, 2))

    @cached_property
    def contributions(self) -> FloatArray:
        return self.rotation.contributions

    def test_sets(self, members: sparse.csr_array) -> pl.DataFrame:
        # Standardized scores already have the weights 1 / (f (1 - f)).
        weights = self.kernel.options.weights
        is_by_frequency = isinstance(weights, str) and weights == "frequency"
        z = self.rotation.compute_z(members.sign() if is_by_frequency else members)
        rotation_p = np.asarray(ndtr(-z)).clip(MIN_P_VALUE)
        tests = self._test_kernels(members, rotation_p)
        adjusted_p = get_floats(tests)
        is_rotation = pl.Series(rotation_p > adjusted_p)
        return tests.with_columns(
            p=pl.Series(np.maximum(adjusted_p, rotation_p), nan_to_null=True),
            p_method=pl.when(is_rotation).then(pl.lit("rotation")).otherwise("p_method"),
            p_adjusted="p",
            p_rotation=pl.when(pl.col("p").is_not_null()).then(pl.Series(rotation_p)),
        )

    def _test_kernels(self, weights: sparse.csr_array, rotation_p: FloatArray) -> pl.DataFrame:
        """Run the precise, expensive test only for the sets that can still be significant."""
        variances = np.array([scores.variance for scores in self.kernel.locus_scores])
        is_testable = weights @ np.nansum(variances, axis=0) > 0
        is_screened = is_testable & (rotation_p > SCREENING_LEVEL)
        if self.kernel.options.degree > 1 or not is_screened.any():
            return self.kernel.test_sets(weights)
        precise, screened = np.flatnonzero(~is_screened), np.flatnonzero(is_screened)
        tables = [
            self.kernel.test_sets(weights[precise]),
            self.kernel.test_sets_together(weights[screened]),
        ]
        return pl.concat(tables, how="diagonal")[np.argsort(np.append(precise, screened))]
