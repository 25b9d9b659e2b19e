"""The default analysis, and its demonstration on simulated data."""

from dataclasses import replace
from typing import Any

import polars as pl

from cnvstat.api.dispatch import run_cohort_test
from cnvstat.data.cohort import Cohort
from cnvstat.execution.results import Results
from cnvstat.options.analyze import AnalyzeOptions, DemoOptions
from cnvstat.options.signature import takes_options
from cnvstat.options.simulation import CohortSimulationOptions
from cnvstat.simulation.cohort import simulate_cohort
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL


@takes_options(AnalyzeOptions)
def analyze(cohort: Cohort, options: AnalyzeOptions) -> Results:
    """Run quality control and every test that the input permits.

    Args:
        cohort: The samples and calls, from `read`.

    Returns:
        The tables by name, which `write_report` accepts, with the record of the run.

    Raises:
        InputError: If an option or input is invalid, or no trait can be tested.
        TraitFailureError: If a trait raised an unexpected exception.

    Example:
        >>> results = cnvstat.analyze(cnvstat.simulate(people=300).cohort, replicates=0)
        >>> results["study"]["covariates"].item()
        'sex, batch'
    """
    return run_cohort_test(cohort, options)


@takes_options(DemoOptions)
def demo(options: DemoOptions) -> Results:
    """Analyze a simulated cohort, and compare the findings with its true effects.

    Returns:
        The results of `analyze`, and the table `planted`: each true effect and whether it was
        found.

    Raises:
        InputError: If an option is out of range.

    Example:
        >>> cnvstat.demo()["planted"]["found"].to_list()
        [True, True, True, True]
    """
    study = simulate_cohort(CohortSimulationOptions.from_options(options))
    analysis = AnalyzeOptions.from_options(options, genes=study.genes, sets=study.sets)
    # On hg19, the two simulated loci are 16p11.2 and the Williams-Beuren region.
    chromosomes = replace(study.cohort.chromosomes, builds=("hg19",))
    results = run_cohort_test(replace(study.cohort, chromosomes=chromosomes), analysis)
    outcomes = [_evaluate_effect(results, effect) for effect in study.planted.to_dicts()]
    results["planted"] = study.planted.hstack(pl.concat(outcomes))
    return results


def _evaluate_effect(results: Results, effect: dict[str, Any]) -> pl.DataFrame:
    """Return the test that targets a simulated effect, its p-value and its significance."""
    if effect["chrom"] is None:
        test, adjusted_p, rows = "omnibus", "q", results["omnibus"].filter(set=effect["name"])
    else:
        overlaps = (pl.col("start") <= effect["end"]) & (pl.col("end") >= effect["start"])
        test, adjusted_p = "scan", "p_fwer"
        rows = results["scan"].filter(overlaps, chrom=effect["chrom"])
    is_found = pl.min(adjusted_p) <= SIGNIFICANCE_LEVEL
    return rows.select(test=pl.lit(test), p=pl.min("p"), found=is_found)
