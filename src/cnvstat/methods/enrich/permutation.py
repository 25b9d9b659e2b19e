"""Permutation p-values of each set, and of a whole collection of overlapping sets."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray
from cnvstat.methods.enrich.testers import RegressionTester
from cnvstat.options.gene_sets import EnrichOptions, SetNull
from cnvstat.stats.deviance_transform import transform_to_deviance_root
from cnvstat.stats.null_sampling import DrawMatrix
from cnvstat.stats.resampling import ResamplingResult, count_statistic_exceedances


def add_permutation_p(
    tests: pl.DataFrame,
    regressions: Mapping[SetNull, RegressionTester],
    members: sparse.csr_array,
    options: EnrichOptions,
) -> pl.DataFrame:
    """Add the one-sided `p_permutation` and the family-wise `p_fwer`, under each set's null.

    Args:
        regressions: The regression of each null in the column `set_null`.
        members: Indicator matrix of shape (sets, genes).
    """
    one_sided, family_wise = np.empty(len(tests)), np.empty(len(tests))
    for null, regression in regressions.items():
        result, mask = (
            _permute_sets(regression, members, options),
            (tests["set_null"] == null).to_numpy(),
        )
        one_sided[mask], family_wise[mask] = result.p[mask], result.p_family_wise[mask]
    p_permutation, p_fwer = (
        [pl.lit(pl.Series(one_sided))],
        [pl.lit(pl.Series(family_wise)), pl.col("p")],
    )
    if "p_rotation" in tests:
        # Permutation tests the regression alone, so the rotation test must agree separately.
        rotation, half = pl.col("p_rotation"), pl.max_horizontal("p_rotation", "p") / 2
        is_enriched = pl.col("z_calibrated") > 0
        upper_tail = pl.when(is_enriched).then(rotation / 2).otherwise(1 - half)
        p_permutation.append(pl.when(rotation.is_not_null()).then(upper_tail))
        p_fwer.append((rotation * pl.col("p").count()).clip(0, 1))
    if_tested = pl.when(pl.col("p").is_not_null())
    return tests.with_columns(
        p_permutation=if_tested.then(pl.max_horizontal(p_permutation)),
        p_fwer=if_tested.then(pl.max_horizontal(p_fwer)),
    )


def _permute_sets(
    regression: RegressionTester, members: sparse.csr_array, options: EnrichOptions
) -> ResamplingResult:
    model, by_gene = regression.model, regression.hits.T
    scales, cumulant_batches = [], []
    for batch in regression.split_batches(members):
        counts = regression.count_hits(members[batch])
        # A set without a test gets the scale 0.
        scales.append(np.nan_to_num(model.compute_scores(counts).variance ** -0.5))
        cumulant_batches.append(model.compute_score_cumulants(counts, scales[-1]))
    scale, cumulants = np.concatenate(scales), np.concatenate(cumulant_batches)
    gene_indices = np.intersect1d(members.indices, np.flatnonzero(np.diff(by_gene.indptr)))
    members, by_gene = members[:, gene_indices], by_gene[gene_indices]

    def compute_z(residuals: DrawMatrix) -> FloatArray:
        # Sets have genes in common, so this order of products needs far fewer additions.
        return np.asarray(members @ (by_gene @ residuals) * scale[:, None])

    return count_statistic_exceedances(
        compute_z,
        model.residual,
        model.permute_residuals,
        replicates=options.permutations,
        seed=options.seed,
        thread_count=regression.thread_count,
        transform=lambda z: transform_to_deviance_root(z, cumulants),
    )
