"""The positional, region and quantitative tests, each linear in the carriers' phenotypes."""

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.plink_compat.dataset import OutputFiles, PlinkDataset
from cnvstat.plink_compat.flags import Flags
from cnvstat.plink_compat.permutation import PermutationTest
from cnvstat.stats.resampling import LinearTests, to_draw_matrix


def run_locus_permutations(
    dataset: PlinkDataset,
    depth: IntArray,
    locus_indices: IntArray,
    sample_indices: IntArray,
    values: FloatArray,
    flags: Flags,
) -> tuple[pl.DataFrame, OutputFiles]:
    """Return EMP1 and EMP2, and the dumps. Marker entries are differences between rows."""
    sample_count = dataset.trait_values.size
    matrix = sparse.csr_array(
        (values, (locus_indices, sample_indices)), (depth.size + 1, sample_count)
    )[:-1]
    trait_type = dataset.trait_type
    trait = trait_type.center_values(dataset.trait_values)
    total = to_draw_matrix(trait).sum(dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        # This converts the carriers' centred sum to their mean minus that of non-carriers.
        scale = sample_count / (depth * (sample_count - depth))
        scale = trait_type.scale_difference(scale, total, sample_count)
    scale = np.where(np.isfinite(scale) & (scale > 0), scale, 0)
    two_sided = trait_type.resolve_two_sided(flags)

    tests = LinearTests(
        matrix, depth * total / sample_count, scale, two_sided, not flags.cnv_test_region
    )
    permutation = PermutationTest.from_clusters(trait, dataset.samples["cluster"], flags)
    result, dumps = permutation.run_linear_tests(tests, power=trait_type.statistic_power)
    # PLINK floors a statistic at 0, which every permutation then reaches.
    p = np.where(result.observed > 0, result.p, 1)
    return pl.DataFrame({"EMP1": p, "EMP2": result.p_family_wise}), dumps
