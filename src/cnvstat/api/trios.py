"""The trio analysis, alone and as a part of `analyze`."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from cnvstat.api.inputs import load_genes, load_sets
from cnvstat.data.cohort import Cohort
from cnvstat.data.trait_encoding import check_encoding, parse_optional_phenotype, parse_phenotype
from cnvstat.errors import InputError
from cnvstat.events import collect_events, record_note
from cnvstat.execution.results import Results, TraitFailureError
from cnvstat.execution.trait_selection import resolve_traits
from cnvstat.execution.trio_runner import run_trio_analysis, select_testable_traits
from cnvstat.methods.analyze.association import AnalyzeTest
from cnvstat.methods.gene_sets import GeneSetMatrix
from cnvstat.methods.trios.parents import find_parents
from cnvstat.options.model import ModelOptions
from cnvstat.options.signature import takes_options
from cnvstat.options.trios import TrioOptions

_POPULATION_OPTIONS = "stratify", "interaction", "condition", "event", "offset", "max_p"


@takes_options(TrioOptions)
def trios(cohort: Cohort, options: TrioOptions) -> Results:
    """Classify children's calls by origin, and test transmission and de novo burden.

    Args:
        cohort: The samples and calls, from `read`. The sample sheet must list parents.

    Returns:
        The tables `trios` (the tests), `trio_summary`, and `de_novo`, which has a row for each
        call of a child and so identifies samples.

    Raises:
        InputError: If an option or input is invalid, or no sample has an assayed parent.

    Example:
        >>> calls = pl.DataFrame(
        ...     {"sample": ["m", "c", "c"], "chrom": ["1", "1", "2"], "start": 1, "end": 900_000}
        ... ).with_columns(copies=1)
        >>> sheet = pl.DataFrame(
        ...     {"sample": ["f", "m", "c"], "father": ["0", "0", "f"], "mother": ["0", "0", "m"]}
        ... )
        >>> cnvstat.trios(cnvstat.read(calls, sheet))["de_novo"]["inheritance"].to_list()
        ['maternal', 'de_novo']
    """
    if not isinstance(cohort, Cohort):
        raise InputError("A test takes a cohort. Create one with cnvstat.read.")
    if (find_parents(cohort) < 0).all():
        raise InputError(
            "No sample has an assayed parent. Pass --samples with a pedigree, or with the columns "
            "father and mother, whose values are IDs of samples."
        )
    with collect_events(min_cell_count=options.min_cell_count) as log:
        if options.trait is None:
            default = parse_optional_phenotype(cohort.samples, None, cohort.encoding)
            phenotypes = [] if default is None else [default]
        else:
            names = resolve_traits(cohort, ModelOptions(trait=options.trait))
            phenotypes = [parse_phenotype(cohort.samples, name, cohort.encoding) for name in names]
        check_encoding(cohort.samples, [each.name for each in phenotypes], cohort.encoding)
        phenotypes = select_testable_traits(cohort, phenotypes)
        if options.trait is not None and not phenotypes:
            raise InputError(
                "No child is a case of --trait. Choose a trait with cases, or remove the option to "
                "test transmission to all children."
            )
        genes, listed_sets = load_genes(options), load_sets(options)
        sets = GeneSetMatrix.from_sets(genes, listed_sets) if genes and listed_sets else None
        results = run_trio_analysis(cohort, phenotypes or None, genes, sets, options)
    return Results(results, [*results.exclusions, *log.events])


def add_trio_analysis(
    cohort: Cohort, test: AnalyzeTest, traits: Sequence[str], run_tests: Callable[[], Results]
) -> Results:
    """Return the results of `run_tests`, the population tests, with those of the trios, if any.

    If no population test is possible, the trios' tests are returned alone.
    """
    if cohort.is_tumour_segments or not (find_parents(cohort) >= 0).all(axis=0).any():
        return run_tests()
    sets = None if test.options.sets is None else test.sets
    options = TrioOptions.from_options(
        test.options, set_null="competitive" if sets is None else test.options.set_null
    )
    with collect_events(min_cell_count=options.min_cell_count) as log:
        for flag in test.options.iter_changed_flags(*_POPULATION_OPTIONS):
            record_note(f"{flag} does not apply to the trio tests.")
        phenotypes = []
        for trait in traits:
            # The runner reports a trait that cannot be parsed.
            with suppress(InputError):
                phenotypes.append(parse_phenotype(cohort.samples, trait, cohort.encoding))
        phenotypes = select_testable_traits(cohort, phenotypes)
        trio_results = run_trio_analysis(cohort, phenotypes, test.genes, sets, options)

        def combine_results(results: Results) -> Results:
            events = [*results.exclusions, *log.events]
            return Results(results | trio_results, events, results.by_trait)

        try:
            return combine_results(run_tests())
        except TraitFailureError as error:
            error.results = combine_results(error.results)
            raise
        except InputError as error:
            if not phenotypes:
                raise
            record_note(f"Only the trios were tested. The other tests failed: {error.message}")
            return combine_results(trio_results)
