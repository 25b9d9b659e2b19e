"""The enrichment test of any number of sets, under the paper's null and the competitive null."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import ndtri

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.phenotypes import Phenotype
from cnvstat.methods.set_null.rotation import RotationNull, clip_locus_z
from cnvstat.methods.tables import count_carriers, get_floats, run_regression_tests
from cnvstat.models.base import NullModel
from cnvstat.parallel import parallel_map
from cnvstat.stats.columns import split_column_batches
from cnvstat.stats.meta import compute_two_sided_p
from cnvstat.stats.score import Scores

_CRITICAL_Z = float(ndtri(0.975))


@dataclass(frozen=True)
class RegressionTester:
    """The regression on the number of a set's genes hit. `hits` has shape (samples, genes)."""

    model: NullModel
    phenotype: Phenotype
    hits: sparse.csc_array
    thread_count: int | None

    @cached_property
    def gene_scores(self) -> Scores:
        return self.model.compute_scores(self.hits)

    @property
    def contributions(self) -> FloatArray:
        return self.gene_scores.value

    def split_batches(self, members: sparse.csr_array) -> list[slice]:
        """Split the sets, because in a large cohort their counts do not fit in memory together."""
        entry_counts = np.cumsum([0, *(members @ np.diff(self.hits.indptr))]).astype(np.int64)
        return list(split_column_batches(entry_counts, max(100_000, 4 * self.hits.shape[0])))

    def count_hits(self, members: sparse.csr_array) -> sparse.csc_array:
        """Return the number of each set's genes that are hit, with shape (samples, sets)."""
        counts: sparse.csc_array = (members @ self.hits.T).T
        counts.sort_indices()
        return counts

    def test_sets(self, members: sparse.csr_array) -> pl.DataFrame:
        def test_batch(batch: slice) -> pl.DataFrame:
            counts = self.count_hits(members[batch])
            tests = run_regression_tests(self.model, counts)
            return count_carriers(self.phenotype, counts).hstack(tests)

        batches = self.split_batches(members)
        return pl.concat(parallel_map(test_batch, batches, self.thread_count, "Enrichment"))


@dataclass(frozen=True)
class CompetitiveTester:
    """Rejects if the regression, adjusted for all genes hit, and the rotation test both do."""

    regression: RegressionTester
    rotation: RotationNull

    @classmethod
    def from_regression(cls, regression: RegressionTester, genome_order: IntArray) -> Self:
        z = clip_locus_z(regression.gene_scores.z)
        return cls(regression, RotationNull.from_statistics(z, regression.hits, genome_order, 1))

    @cached_property
    def contributions(self) -> FloatArray:
        return self.rotation.contributions

    def test_sets(self, members: sparse.csr_array) -> pl.DataFrame:
        tests = self.regression.test_sets(members)
        adjusted_p, statistic = get_floats(tests), get_floats(tests, "statistic")
        rotation_z = np.where(np.isnan(adjusted_p), np.nan, self.rotation.compute_z(members))
        # Parts that point in opposite directions are evidence for neither.
        z = np.where(rotation_z * statistic < 0, 0, rotation_z)
        p = compute_two_sided_p(z)
        columns = {
            "p": p,
            "z_calibrated": z,
            **self._adjust_estimates(tests, z),
        }
        is_rotation = pl.Series(p > adjusted_p)
        return tests.with_columns(
            *(
                pl.when(is_rotation)
                .then(pl.Series(values, nan_to_null=True))
                .otherwise(name)
                .alias(name)
                for name, values in columns.items()
            ),
            p_method=pl.when(is_rotation).then(pl.lit("rotation")).otherwise("p_method"),
            p_adjusted="p",
            p_rotation=pl.Series(compute_two_sided_p(rotation_z), nan_to_null=True),
        )

    def _adjust_estimates(self, tests: pl.DataFrame, z: FloatArray) -> dict[str, FloatArray]:
        """Return standard errors and limits that agree with `z`, or with 1 if it is smaller."""
        beta, se, low, high = (get_floats(tests, c) for c in ("beta", "se", "ci_low", "ci_high"))
        se = np.maximum(se, np.abs(beta) / np.maximum(np.abs(z), 1))
        scale = self.regression.model.effect_scale
        return {
            "se": se,
            "ci_low": np.minimum(low, scale.to_reported(beta - _CRITICAL_Z * se)),
            "ci_high": np.maximum(high, scale.to_reported(beta + _CRITICAL_Z * se)),
        }
