"""Export of a cohort, and its quality-control table."""

from pathlib import Path

import polars as pl

from cnvstat.api.inputs import check_gene_use, load_genes
from cnvstat.data.cohort import Cohort, CohortT
from cnvstat.data.liftover import lift_cohort
from cnvstat.data.qc_table import build_qc_table
from cnvstat.data.trait_encoding import parse_optional_phenotype
from cnvstat.io.annotations.chains import read_chain
from cnvstat.io.writers.cohort_exports import build_export_files
from cnvstat.io.writers.files import write_files
from cnvstat.options.signature import takes_options
from cnvstat.options.tools import ConvertOptions, ExportOptions


@takes_options(ConvertOptions)
def convert(cohort: Cohort, options: ConvertOptions) -> None:
    """Write a cohort's calls and samples. `trait` is the phenotype of PLINK's .fam file.

    Args:
        cohort: The samples and calls, from `read`.

    Raises:
        InputError: If the format cannot represent the cohort, or a file cannot be written.

    Example:
        >>> cohort = cnvstat.simulate(people=100).cohort
        >>> cnvstat.convert(cohort, "converted", to="parquet")
        >>> len(cnvstat.read("converted/calls.parquet").calls) == len(cohort.calls)
        True
    """
    check_gene_use(options, cohort)
    cohort = apply_liftover(cohort, options)
    files = build_export_files(cohort, options.to, genes=load_genes(options), trait=options.trait)
    write_files(options.out, files, input_paths=cohort.sources)


def apply_liftover(cohort: CohortT, options: ExportOptions) -> CohortT:
    """Return `cohort` on the build to which `options.liftover` converts, if that is set."""
    if options.liftover is None:
        return cohort
    return lift_cohort(cohort, read_chain(Path(options.liftover)), options.max_length_change)


def qc_table(cohort: Cohort, trait: str | None = None) -> pl.DataFrame:
    """Tabulate what each step excluded from a cohort, and the call rates of what is left.

    Args:
        cohort: The samples and calls, from `read`.
        trait: The column by whose cases and controls to count. The default is phenotype.

    Returns:
        A row for each exclusion, for all remaining samples and for each batch; see `section`.

    Raises:
        InputError: If `trait` is not a usable column.

    Example:
        >>> cohort = cnvstat.simulate(people=100).cohort.filter(min_kb=50)
        >>> cnvstat.qc_table(cohort)["section"].unique(maintain_order=True).to_list()
        ['removed', 'kept', 'batch']
    """
    return build_qc_table(cohort, parse_optional_phenotype(cohort.samples, trait, cohort.encoding))
