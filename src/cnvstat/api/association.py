"""The tests of a cohort."""

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

import polars as pl

from cnvstat.api.dispatch import run_cohort_test
from cnvstat.data.cohort import Cohort
from cnvstat.errors import InputError
from cnvstat.execution.results import Results
from cnvstat.options.burden import BurdenOptions
from cnvstat.options.finemap import FinemapOptions
from cnvstat.options.gene_sets import EnrichOptions, OmnibusOptions
from cnvstat.options.kernels import CcretOptions, CkatOptions, ConcurOptions
from cnvstat.options.known_loci import LociOptions
from cnvstat.options.model import ModelOptions
from cnvstat.options.scan import ScanOptions
from cnvstat.options.signature import get_options_class, takes_options

Fields = ParamSpec("Fields")
Result = TypeVar("Result")


@takes_options(BurdenOptions)
def burden(cohort: Cohort, options: BurdenOptions) -> pl.DataFrame:
    """Regress the trait on the number, length and gene content of each sample's calls.

    Args:
        cohort: The samples and calls, from `read`.

    Returns:
        One row per trait, call type (`model`) and `measure`. Effects are per unit of the measure.
        Bins add rows for each `size_class` and `frequency_class`.

    Raises:
        InputError: If an option or input is invalid, or no trait can be tested.
        TraitFailureError: If a trait raised an unexpected exception.

    Example:
        >>> study = cnvstat.simulate(people=300)
        >>> table = cnvstat.burden(study.cohort, covariates=["sex", "batch"])
        >>> table["measure"].unique(maintain_order=True).to_list()
        ['calls', 'carrier', 'total_kb', 'mean_kb']
    """
    return run_cohort_test(cohort, options)["burden"]


@takes_options(CcretOptions)
def ccret(cohort: Cohort, options: CcretOptions) -> pl.DataFrame:
    """Test whether samples with similar calls have similar traits (Tzeng et al. 2015).

    Args:
        cohort: The samples and calls, from `read`.

    Returns:
        One row per trait and gene set, or one row for the whole genome.

    Raises:
        InputError: If an option or input is invalid, or no trait can be tested.
        TraitFailureError: If a trait raised an unexpected exception.

    Example:
        >>> study = cnvstat.simulate(people=300)
        >>> cnvstat.ccret(study.cohort, feature="length").select("set", "feature", "n").row(0)
        ('all', 'length', 300)
    """
    return run_cohort_test(cohort, options)["ccret"]


@takes_options(CkatOptions)
def ckat(cohort: Cohort, options: CkatOptions) -> pl.DataFrame:
    """Test the number, size and type of the calls in each locus (Zhan et al. 2016).

    Args:
        cohort: The samples and calls, from `read`.

    Returns:
        One row per trait and locus.

    Raises:
        InputError: If an option or input is invalid, or no trait can be tested.
        TraitFailureError: If a trait raised an unexpected exception.

    Example:
        >>> study = cnvstat.simulate(people=300)
        >>> cnvstat.ckat(study.cohort, regions="chr16:1-50,000,000")["chrom"].to_list()
        ['16']
    """
    return run_cohort_test(cohort, options)["ckat"]


@takes_options(ConcurOptions)
def concur(cohort: Cohort, options: ConcurOptions) -> pl.DataFrame:
    """Test the bases that samples have lost or gained in common (Brucker et al. 2020).

    Args:
        cohort: The samples and calls, from `read`.

    Returns:
        One row per trait and locus.

    Raises:
        InputError: If an option or input is invalid, or no trait can be tested.
        TraitFailureError: If a trait raised an unexpected exception.

    Example:
        >>> study = cnvstat.simulate(people=300)
        >>> cnvstat.concur(study.cohort, trait=["phenotype", "measurement"])["trait"].to_list()
        ['phenotype', 'measurement']
    """
    return run_cohort_test(cohort, options)["concur"]


@takes_options(EnrichOptions)
def enrich(cohort: Cohort, options: EnrichOptions) -> pl.DataFrame:
    """Test whether the number of a set's genes hit predicts the trait (Raychaudhuri et al. 2010).

    Args:
        cohort: The samples and calls, from `read`.

    Returns:
        One row per trait and gene set. Without sets, all genes are one set.

    Raises:
        InputError: If an option or input is invalid, or no trait can be tested.
        TraitFailureError: If a trait raised an unexpected exception.

    Example:
        >>> study = cnvstat.simulate(people=300)
        >>> sets = {"risk": study.sets["risk_set"]}
        >>> cnvstat.enrich(study.cohort, genes=study.genes, sets=sets).select("set", "genes").row(0)
        ('risk', 500)
    """
    return run_cohort_test(cohort, options)["enrich"]


@takes_options(LociOptions)
def loci(cohort: Cohort, options: LociOptions) -> pl.DataFrame:
    """Count and test the carriers of known recurrent deletions and duplications.

    Args:
        cohort: The samples and calls, from `read`.

    Returns:
        One row per trait, locus (`name`) and call type (`model`), in genome order.

    Raises:
        InputError: If an option or input is invalid, no trait can be tested, or there are no
            `regions` and the calls are not known to be on hg19 or hg38.
        TraitFailureError: If a trait raised an unexpected exception.

    Example:
        >>> cohort = cnvstat.simulate(people=300).cohort
        >>> table = cnvstat.loci(cohort, regions="16:29500000-30100000", prevalence=0.01)
        >>> table.select("model", "carriers").rows()
        [('del', 5), ('dup', 0)]
    """
    return run_cohort_test(cohort, options)["loci"]


@takes_options(OmnibusOptions)
def omnibus(cohort: Cohort, options: OmnibusOptions) -> pl.DataFrame:
    """Combine CCRET with enrichment in all calls, in deletions and in duplications.

    Args:
        cohort: The samples and calls, from `read`.

    Returns:
        One row per trait and gene set, with the p-value of each part and their combination `p`.

    Raises:
        InputError: If an option or input is invalid, or no trait can be tested.
        TraitFailureError: If a trait raised an unexpected exception.

    Example:
        >>> study = cnvstat.simulate(people=300)
        >>> sets = {"risk": study.sets["risk_set"]}
        >>> cnvstat.omnibus(study.cohort, genes=study.genes, sets=sets)["p_method"].to_list()
        ['cauchy']
    """
    return run_cohort_test(cohort, options)["omnibus"]


@takes_options(ScanOptions)
def scan(cohort: Cohort, options: ScanOptions) -> pl.DataFrame:
    """Test every locus under every genetic model.

    Args:
        cohort: The samples and calls, from `read`.

    Returns:
        One row per trait, locus and model, in genome order. `signals` summarizes it.

    Raises:
        InputError: If an option or input is invalid, or no trait can be tested.
        TraitFailureError: If a trait raised an unexpected exception.

    Example:
        >>> study = cnvstat.simulate(people=300)
        >>> table = cnvstat.scan(study.cohort, regions="16:29500000-30100000", models="del,dup")
        >>> table["model"].to_list()
        ['del', 'dup']
    """
    return run_cohort_test(cohort, options)["scan"]


@takes_options(FinemapOptions)
def finemap(cohort: Cohort, options: FinemapOptions) -> pl.DataFrame:
    """Find the genes or segments that explain each signal of a scan (Wang et al. 2020).

    Args:
        cohort: The samples and calls, from `read`.

    Returns:
        One row per trait and gene or segment at a signal, with its inclusion probability `pip`
        and the number of its `credible_set`, which is null outside the sets.

    Raises:
        InputError: If an option or input is invalid, or no trait can be tested.
        TraitFailureError: If a trait raised an unexpected exception.

    Example:
        >>> study = cnvstat.simulate()
        >>> table = cnvstat.finemap(study.cohort, genes=study.genes, replicates=0)
        >>> "16" in table.drop_nulls("credible_set")["chrom"]
        True
    """
    return run_cohort_test(cohort, options)["finemap"]


def each_trait(
    function: Callable[Concatenate[Cohort, Fields], Result],
    cohort: Cohort,
    /,
    *args: Fields.args,
    **options: Fields.kwargs,
) -> Result:
    """Run a test on each trait and stack the tables, exactly as calling `function` does.

    Args:
        function: A test of a cohort, such as `cnvstat.scan` or `cnvstat.analyze`.
        cohort: The samples and calls, from `read`.
        options: The options of `function`.

    Returns:
        What `function` returns. A trait that cannot be tested gets one row with a `note`.

    Raises:
        InputError: If an option or input is invalid, or no trait can be tested.
        TraitFailureError: If a trait raised an unexpected exception.

    Example:
        >>> cohort = cnvstat.simulate(people=300).cohort
        >>> table = cnvstat.each_trait(cnvstat.burden, cohort, trait="phenotype,meas*")
        >>> table["trait"].unique(maintain_order=True).to_list()
        ['phenotype', 'measurement']
    """
    _require_cohort_test(function)
    return function(cohort, *args, **options)


def run_test(
    function: Callable[Concatenate[Cohort, Fields], object],
    cohort: Cohort,
    /,
    *args: Fields.args,
    **options: Fields.kwargs,
) -> Results:
    """Like `each_trait`, but return the tables together with the record of the run.

    Args:
        function: A test of a cohort, such as `cnvstat.scan` or `cnvstat.analyze`.
        cohort: The samples and calls, from `read`.
        options: The options of `function`.

    Returns:
        The tables by name, with the attributes `exclusions`, `choices`, `failures` and `notes`.

    Raises:
        InputError: If an option or input is invalid, or no trait can be tested.
        TraitFailureError: If a trait raised an unexpected exception.

    Example:
        >>> cohort = cnvstat.simulate(people=300).cohort
        >>> results = cnvstat.run_test(cnvstat.burden, cohort, trait=["phenotype", "sex"])
        >>> list(results), [failure.trait for failure in results.failures]
        (['burden'], ['sex'])
    """
    return run_cohort_test(cohort, _require_cohort_test(function)(*args, **options))


def _require_cohort_test(function: Callable[..., Any]) -> Callable[..., ModelOptions]:
    options_class = get_options_class(function)
    if options_class is None or not issubclass(options_class, ModelOptions):
        raise InputError(f"{function!r} is not a test of a cohort, such as cnvstat.scan.")
    return options_class
