"""From the options of a cohort test to its `AssociationTest`, and on to the runner."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from cnvstat.api.case_only import run_case_only_analysis
from cnvstat.api.inputs import (
    check_gene_use,
    load_figure_genes,
    load_genes,
    load_sets,
    require_genes,
)
from cnvstat.api.modifiers import add_modifiers
from cnvstat.api.offsets import add_offset
from cnvstat.api.relatives import add_relatives
from cnvstat.api.trios import add_trio_analysis
from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import require_column
from cnvstat.data.loci import LocusSpec
from cnvstat.data.model_spec import ModelSpec
from cnvstat.data.qc import exclude_by_comparison, repair_calls
from cnvstat.data.subsets import filter_samples
from cnvstat.data.trait_encoding import check_encoding
from cnvstat.errors import InputError
from cnvstat.events import collect_events
from cnvstat.execution.checkpoints import CheckpointStore, compute_run_key
from cnvstat.execution.dask_executor import DaskExecutor
from cnvstat.execution.executors import Executor, ThreadExecutor
from cnvstat.execution.results import Results
from cnvstat.execution.runner import run_tests
from cnvstat.execution.sinks import MAX_DETAILED_TRAITS, FileSink, MemorySink, ResultSink
from cnvstat.execution.trait_selection import resolve_survival_columns, resolve_traits
from cnvstat.genome.genes import Genes
from cnvstat.io.annotations.duplications import read_duplications
from cnvstat.io.annotations.gene_scores import read_gene_scores
from cnvstat.io.annotations.regions import read_regions
from cnvstat.io.annotations.weights import read_weights
from cnvstat.methods.analyze.association import AnalyzeTest
from cnvstat.methods.base import AssociationTest
from cnvstat.methods.burden import BurdenTest
from cnvstat.methods.burden_classes import ClassBurdenTest
from cnvstat.methods.ccret.association import CcretTest
from cnvstat.methods.ccret.weights import Weights
from cnvstat.methods.ckat.association import CkatTest
from cnvstat.methods.concur import ConcurTest
from cnvstat.methods.conditioning import build_conditions
from cnvstat.methods.enrich.association import EnrichmentTest
from cnvstat.methods.finemap.association import FinemapTest
from cnvstat.methods.gene_sets import GeneSetMatrix
from cnvstat.methods.known_loci import KnownLociTest
from cnvstat.methods.omnibus import OmnibusTest
from cnvstat.methods.scan.association import ScanTest
from cnvstat.options.analyze import AnalyzeOptions
from cnvstat.options.burden import BurdenOptions
from cnvstat.options.filters import QcOptions
from cnvstat.options.finemap import FinemapOptions
from cnvstat.options.gene_sets import EnrichOptions, OmnibusOptions
from cnvstat.options.inputs import GeneOptions, GeneSetOptions
from cnvstat.options.kernels import CcretOptions, CkatOptions, ConcurOptions, RegionalOptions
from cnvstat.options.known_loci import LociOptions, PrevalenceOptions
from cnvstat.options.model import EstimatorOptions, ModelOptions
from cnvstat.options.scan import FlagOptions, RegionOptions, ScanOptions

_ANALYZE_QC = QcOptions(drop_duplicates=True, outliers="auto")


def run_cohort_test(
    cohort: Cohort, options: ModelOptions, file_sink: FileSink | None = None
) -> Results:
    """Run the test that the type of `options` identifies, on each of its traits.

    Args:
        file_sink: Prepares the tables for `build_table_files`. Otherwise they stay in memory.
    """
    if not isinstance(cohort, Cohort):
        raise InputError("A test takes a cohort. Create one with cnvstat.read.")
    with collect_events(min_cell_count=options.min_cell_count) as log:
        results = _run_traits(filter_samples(cohort, options.where), options, file_sink)
    # The log also has what was recorded while the annotations and the model were prepared.
    return Results(results, [*results.exclusions, *log.events], results.by_trait)


def _run_traits(cohort: Cohort, options: ModelOptions, file_sink: FileSink | None) -> Results:
    if isinstance(options, GeneOptions):
        check_gene_use(options, cohort)
    if isinstance(options, EnrichOptions) and options.case_only:
        return run_case_only_analysis(cohort, options)
    if isinstance(options, EnrichOptions) and options.dataset is not None:
        require_column(cohort.samples, options.dataset, "--dataset")
    test, traits = build_test(options), resolve_traits(cohort, options)
    if isinstance(options, PrevalenceOptions) and len(traits) > 1:
        options.require_defaults("prevalence", reason="is that of one disease. Pass one --trait")
    check_encoding(cohort.samples, traits, cohort.encoding)
    if isinstance(options, AnalyzeOptions) and options.qc:
        cohort = exclude_by_comparison(repair_calls(cohort, _ANALYZE_QC), _ANALYZE_QC)
    cohort, spec = add_modifiers(cohort, _build_model_spec(options), traits, options)
    if options.event is not None:
        spec = replace(spec, survival=resolve_survival_columns(cohort, traits, options))
    if options.condition is not None:
        spec = replace(spec, conditions=build_conditions(cohort, read_regions(options.condition)))
    spec = add_relatives(spec, cohort, traits, options)
    if options.offset is not None:
        spec = add_offset(spec, cohort, traits, options.offset)
    executor: Executor = ThreadExecutor(options.threads)
    if options.scheduler is not None:
        executor = DaskExecutor(options.scheduler)
    sink: ResultSink = MemorySink(options.max_p)
    if file_sink is not None:
        sink = replace(file_sink, retains_all_rows=len(traits) <= MAX_DETAILED_TRAITS)
    checkpoints = None
    if options.keep_in is not None and (len(traits) > 1 or executor.distributes_blocks):
        name = type(test).__name__.removesuffix("Test").lower()
        output = sink, len(traits) > 1, options.min_cell_count, options.write_carriers
        key = compute_run_key(cohort, test, spec, output)
        checkpoints = CheckpointStore(Path(options.keep_in), name, key)
    run = partial(
        run_tests,
        cohort,
        test,
        traits,
        spec,
        executor=executor,
        sink=sink,
        checkpoints=checkpoints,
        min_cell_count=options.min_cell_count,
        write_carriers=options.write_carriers,
    )
    return add_trio_analysis(cohort, test, traits, run) if isinstance(test, AnalyzeTest) else run()


def build_test(options: ModelOptions) -> AssociationTest[Any]:
    """Read the annotations that `options` specifies, so that workers need no file system."""
    match options:
        case AnalyzeOptions():
            genes = load_figure_genes(options)
            sets = None if genes is None else _load_set_matrix(options, genes)
            return AnalyzeTest(options, genes, sets, _load_duplications(options))
        case BurdenOptions():
            return _build_burden_test(options)
        case CcretOptions():
            genes, sets = load_genes(options), None
            if genes is not None and (options.sets is not None or options.feature == "genes"):
                sets = _load_set_matrix(options, genes)
            return CcretTest(options, genes, sets, _load_weights(options))
        case CkatOptions():
            return CkatTest(options, _load_locus_spec(options))
        case ConcurOptions():
            return ConcurTest(options, _load_locus_spec(options))
        case EnrichOptions():
            genes = require_genes(options)
            return EnrichmentTest(options, genes, _load_set_matrix(options, genes))
        case FinemapOptions():
            regions = None if options.regions is None else read_regions(options.regions)
            return FinemapTest(options, load_genes(options), regions)
        case LociOptions():
            regions = None if options.regions is None else read_regions(options.regions)
            return KnownLociTest(regions, options.min_locus_overlap, options.prevalence)
        case OmnibusOptions():
            genes = require_genes(options)
            return OmnibusTest(options, genes, _load_set_matrix(options, genes))
        case ScanOptions():
            return ScanTest(
                options, *_load_locus_inputs(options), duplications=_load_duplications(options)
            )
    raise TypeError(f"{type(options).__name__} identifies no test of a cohort.")


def _build_burden_test(options: BurdenOptions) -> AssociationTest[Any]:
    genes, scores = load_genes(options), None
    if options.gene_scores is not None:
        scores = read_gene_scores(options.gene_scores, options.score_columns)
    if scores is None and not options.size_limits and not options.frequency_limits:
        return BurdenTest(genes)
    return ClassBurdenTest(genes, options.size_limits, options.frequency_limits, scores)


def _build_model_spec(options: ModelOptions) -> ModelSpec:
    dataset = options.dataset if isinstance(options, EnrichOptions) else None
    is_analyze = isinstance(options, AnalyzeOptions)
    return ModelSpec(
        covariates=options.get_covariate_names(),
        categorical=(*(options.categorical or ()), *filter(None, [dataset])),
        rank_normal=options.rank_normal if is_analyze else bool(options.rank_normal),
        requires_batch=is_analyze,
        estimator=options.estimator if isinstance(options, EstimatorOptions) else "log-f",
        equal_variance=options.equal_variance,
    )


def _load_set_matrix(options: GeneSetOptions, genes: Genes) -> GeneSetMatrix:
    return GeneSetMatrix.from_sets(genes, load_sets(options))


def _load_locus_inputs(options: RegionOptions) -> tuple[Genes | None, pl.DataFrame | None]:
    return load_genes(options), None if options.regions is None else read_regions(options.regions)


def _load_locus_spec(options: RegionalOptions) -> LocusSpec:
    genes, regions = _load_locus_inputs(options)
    return LocusSpec(options.by, genes, regions, min_overlap=options.min_locus_overlap)


def _load_duplications(options: FlagOptions) -> pl.DataFrame | None:
    return None if options.segdups is None else read_duplications(options.segdups)


def _load_weights(options: CcretOptions) -> Weights:
    match options.weights:
        case str("flat"):
            return "flat"
        case str("frequency"):
            return "frequency"
    return read_weights(options.weights)
