"""Case-only enrichment, which compares genes and so has no null model of a trait."""

from dataclasses import replace
from pathlib import Path

from cnvstat.api.inputs import load_sets, require_genes
from cnvstat.data.cohort import Cohort
from cnvstat.errors import InputError
from cnvstat.events import collect_events, mask_event
from cnvstat.execution.results import Results
from cnvstat.execution.trait_selection import resolve_traits
from cnvstat.io.annotations.gene_sets import read_sets
from cnvstat.io.annotations.probe_positions import read_probe_positions
from cnvstat.io.annotations.regions import read_regions
from cnvstat.methods.enrich.case_only import run_case_only_test
from cnvstat.methods.enrich.case_only_data import CaseOnlyData
from cnvstat.methods.gene_sets import GeneSetMatrix
from cnvstat.options.gene_sets import CaseOnlyOptions, EnrichOptions


def run_case_only_analysis(cohort: Cohort, options: EnrichOptions) -> Results:
    """Return the tables `enrich`, `cnvprop` and `cnvprop_tests`."""
    trait, *others = [None] if options.trait is None else resolve_traits(cohort, options)
    if others:
        raise InputError("--case-only takes one --trait.")
    minimum = options.min_cell_count
    with collect_events(min_cell_count=minimum) as log:
        data = load_case_only_data(cohort, trait, options)
        sets, probes = GeneSetMatrix.from_sets(data.genes, load_sets(options)), None
        if options.probes is not None:
            probes = read_probe_positions(options.probes, data.chromosomes)
        tables = run_case_only_test(data, sets, probes, options)
    if minimum is not None and data.sample_count < minimum:
        raise InputError("Fewer samples than --min-cell-count can be tested.")
    history = [mask_event(replace(step, by_sample=None), minimum) for step in cohort.exclusions]
    return Results(tables, [*history, *log.events])


def load_case_only_data(
    cohort: Cohort, trait: str | None, options: CaseOnlyOptions
) -> CaseOnlyData:
    """Read the genes, universe and excluded regions of `options`, and select the calls."""
    source, universe = options.universe, None
    if source is not None:
        universe = read_sets(source if isinstance(source, str | Path) else {"universe": source})
    exclude = None if options.exclude is None else read_regions(options.exclude)
    genes = require_genes(options)
    return CaseOnlyData.from_cohort(cohort, genes, trait, options.people, universe, exclude)
