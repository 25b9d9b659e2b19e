"""The common form of CKAT and CONCUR: one kernel test per locus, with no background."""

from collections.abc import Callable

import numpy as np
import polars as pl

from cnvstat.array_types import IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.group_tests import compute_carrier_fisher_p
from cnvstat.data.loci import Loci
from cnvstat.methods.kernels import KernelBuilder, run_kernel_tests
from cnvstat.methods.strata import SEX_CHROMOSOMES, adjust_for_sex, iter_offset_strata
from cnvstat.methods.tables import (
    assemble_result_table,
    count_carriers,
    get_floats,
    sort_by_position,
)
from cnvstat.models.fitting import fit_null_model
from cnvstat.stats.kernel import KernelTest
from cnvstat.stats.multiple_testing import adjust_bonferroni


def run_regional_tests(
    genotypes: LocusGenotypes,
    data: AnalysisData,
    make_kernel_builder: Callable[[Cohort, Loci], KernelBuilder],
    seed: int,
    thread_count: int | None,
    describe_kernels: Callable[[IntArray, IntArray], pl.Expr] | None = None,
) -> pl.DataFrame:
    """Test each locus with its kernel, and its carriers with Fisher's exact test.

    Args:
        describe_kernels: Returns each locus's note, from the loci's counts of carriers and calls.
    """
    genotypes = genotypes.select_samples(data)
    carriers = genotypes.get_matrix("any")
    counts = count_carriers(data.phenotype, carriers)
    build_kernel = make_kernel_builder(genotypes.cohort, genotypes.loci)
    chromosomes, parts = genotypes.loci.table["chrom"], []
    is_sex_linked = chromosomes.is_in(SEX_CHROMOSOMES).fill_null(False).to_numpy()
    for offset_mask, stratum in iter_offset_strata(data, chromosomes):
        for is_adjusted in False, True:
            if not (mask := offset_mask & (is_sex_linked == is_adjusted)).any():
                continue
            part = run_kernel_tests(
                fit_null_model(adjust_for_sex(stratum) if is_adjusted else stratum),
                build_kernel,
                counts["carriers"].to_numpy() * mask,
                {"p_asymptotic": KernelTest.compute_ratio_p},
                seed=seed,
                thread_count=thread_count,
            )
            parts.append(part.with_row_index().filter(mask))
    tests = pl.concat(parts).sort("index").drop("index")
    tests = tests.with_columns(
        p_fisher=compute_carrier_fisher_p(data.phenotype, carriers),
        p_bonferroni=adjust_bonferroni(get_floats(tests)),
    )
    table = assemble_result_table(data.phenotype, genotypes.loci.table, counts, tests)
    if describe_kernels is not None:
        call_counts = np.bincount(genotypes.loci.locus_indices, minlength=len(table))
        note = describe_kernels(counts["carriers"].to_numpy(), call_counts)
        table = table.with_columns(note=pl.coalesce("note", note))
    return sort_by_position(table, data.cohort.chromosomes)
