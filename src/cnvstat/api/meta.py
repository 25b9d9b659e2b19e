"""Meta-analysis."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from cnvstat.errors import InputError
from cnvstat.execution.masking import mask_tests
from cnvstat.io.results import read_results
from cnvstat.methods.meta.alignment import align_studies
from cnvstat.methods.meta.combination import combine_studies
from cnvstat.options.signature import takes_options
from cnvstat.options.tools import MetaOptions


@takes_options(MetaOptions)
def meta(tables: Sequence[str | Path | pl.DataFrame], options: MetaOptions) -> pl.DataFrame:
    """Combine the tests that several studies have in common.

    Args:
        tables: Each study's table from `scan`, `enrich` or `burden`, or its path.

    Returns:
        One row per test. `p` combines the studies' calibrated tests; `beta`, `se` and
        `p_asymptotic` are the fixed-effect estimate.

    Raises:
        InputError: If there are fewer than two tables, or they cannot be matched.

    Example:
        >>> cohorts = [cnvstat.simulate(people=300, seed=seed).cohort for seed in (1, 2)]
        >>> cnvstat.meta([cnvstat.burden(cohort) for cohort in cohorts])["n"].max()
        600
    """
    if isinstance(tables, str | pl.DataFrame) or len(tables) < 2:
        raise InputError("A meta-analysis requires the tables of two or more studies.")
    labelled_tables = []
    for number, source in enumerate(tables, start=1):
        label = f"table {number}" if isinstance(source, pl.DataFrame) else str(source)
        labelled_tables.append((label, read_results(source, label)))
    table = combine_studies(align_studies(labelled_tables))
    return table if options.min_cell_count is None else mask_tests(table, options.min_cell_count)
