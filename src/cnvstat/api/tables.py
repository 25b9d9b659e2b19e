"""Functions that derive one table from a cohort or from other results."""

import polars as pl

from cnvstat.api.case_only import load_case_only_data
from cnvstat.data.cohort import Cohort
from cnvstat.errors import InputError
from cnvstat.methods.enrich.propensity import fit_propensity_model
from cnvstat.methods.scan.signals import summarize_signals
from cnvstat.options.gene_sets import CnvpropOptions
from cnvstat.options.signature import takes_options


@takes_options(CnvpropOptions)
def cnvprop(cohort: Cohort, options: CnvpropOptions) -> pl.DataFrame:
    """Fit each gene's propensity to be hit, from the calls that a case-only test uses.

    Args:
        cohort: The samples and calls, from `read`.

    Returns:
        One row per gene: whether it is `hit`, its three features, and `cnvprop` in log odds.

    Raises:
        InputError: If an option or input is invalid, or the calls hit all genes or none.

    Example:
        >>> study = cnvstat.simulate(people=300)
        >>> cnvstat.cnvprop(study.cohort, genes=study.genes).columns
        ['gene', 'hit', 'length_mb', 'density', 'structure', 'cnvprop']
    """
    return fit_propensity_model(load_case_only_data(cohort, options.trait, options))[0]


def signals(table: pl.DataFrame) -> pl.DataFrame:
    """Summarize the significant tests of a scan.

    Args:
        table: The result of `scan`.

    Returns:
        One row per trait and signal: its span, genes, number of `hits` and strongest test.

    Raises:
        InputError: If `table` is not a result of `scan`.

    Example:
        >>> cohort = cnvstat.simulate().cohort
        >>> cnvstat.signals(cnvstat.scan(cohort, regions="16:29500000-30100000"))["chrom"].to_list()
        ['16']
    """
    if "signal" not in table:
        raise InputError("The table has no column 'signal'. Pass the result of scan.")
    return summarize_signals(table)
