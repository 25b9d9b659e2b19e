"""The DPtest analysis, from probe intensities to result tables."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.intensities import IntensitySource
from cnvstat.data.phenotypes import Phenotype
from cnvstat.errors import InputError
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import format_count
from cnvstat.genome.genes import Genes
from cnvstat.methods.dptest.contrast import TraitContrast
from cnvstat.methods.dptest.ratios import PreparedRatios, prepare_ratios
from cnvstat.methods.dptest.search import SearchParameters, SearchResult, search_regions
from cnvstat.methods.dptest.segments import build_segment_table
from cnvstat.methods.dptest.solver import Matrix
from cnvstat.methods.dptest.tables import (
    build_heatmap_table,
    build_region_table,
    build_track_table,
    rank_regions,
)
from cnvstat.methods.dptest.tuning import choose_penalty
from cnvstat.options.dptest import DptestModelOptions
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

_DEFAULT_REPLICATES = {"default": 999, "paper": 100}


def analyze_intensities(
    source: IntensitySource, data: AnalysisData, genes: Genes | None, options: DptestModelOptions
) -> dict[str, pl.DataFrame]:
    """Return the tables dptest, dptest_track and dptest_heatmap for the samples in `data`."""
    _require_attainable_significance(data.phenotype)
    if source.segmented and "cv" in (options.resolved_penalty, options.alpha):
        raise InputError(
            "Cross-validation cannot be applied to segments, which have no probe-level noise. "
            "Specify numbers for --penalty and --alpha, or use the default recipe."
        )
    # The rounding of matrix products depends on the number of BLAS threads.
    with threadpool_limits(1):
        contrast = TraitContrast.from_trait(data.phenotype.values, data.covariates)
        ratios = prepare_ratios(source, data, contrast)
        result = _tune_and_search(ratios, contrast, options)
    regions, chromosomes = rank_regions(result), data.cohort.chromosomes
    tables = {
        "dptest": build_region_table(regions, ratios.sites, data, genes),
        "dptest_track": build_track_table(result, ratios.sites, chromosomes),
        "dptest_heatmap": build_heatmap_table(
            regions, ratios, chromosomes, data.phenotype, options.min_cell_count
        ),
    }
    label = pl.lit(data.phenotype.name).alias("trait")
    tables = {name: table.select(label, pl.all()) for name, table in tables.items()}
    if options.write_carriers:
        segments = build_segment_table(ratios, data, contrast.y, source.segmented, options)
        tables["dptest_segments"] = segments
    return tables


def _tune_and_search(
    ratios: PreparedRatios, contrast: TraitContrast, options: DptestModelOptions
) -> SearchResult:
    """Choose the penalty, record it, and run the permutation test."""
    readers = [partial(_read_residuals, read, contrast, options) for read in ratios.readers]
    penalty = choose_penalty(
        readers, contrast.y, ratios.sigma, options.resolved_penalty, options.alpha, options.threads
    )
    replicates = options.replicates or _DEFAULT_REPLICATES[options.recipe]
    record_note(
        f"DPtest ({options.recipe} recipe): {format_count(len(ratios.sites), 'probe')} on "
        f"{format_count(len(readers), 'chromosome')}; {replicates:,} permutations."
    )
    message = f"Penalty: lambda {penalty.size:.3g}, alpha {penalty.alpha:g}."
    record_choice("penalty", penalty.size, message)
    record_choice("alpha", penalty.alpha, "")
    parameters = SearchParameters(
        penalty,
        ratios.sigma,
        recipe=options.recipe,
        scale=options.scale or "probe",
        centre=options.centre,
        replicates=replicates,
        seed=options.seed,
        threads=options.threads,
    )
    return search_regions(readers, contrast, parameters)


def _read_residuals(
    read_values: Callable[[], Matrix], contrast: TraitContrast, options: DptestModelOptions
) -> Matrix:
    """Read one chromosome and residualise it on the covariates."""
    values = read_values()
    residuals = contrast.compute_residuals(values)
    if options.recipe == "paper":  # The paper's objective also segments the probes' means.
        residuals += values.mean(axis=1, keepdims=True)
    if options.centre:
        residuals -= residuals.mean(axis=0)
    return residuals


def _require_attainable_significance(phenotype: Phenotype) -> None:
    """Raise `InputError` if the smallest possible p-value exceeds `SIGNIFICANCE_LEVEL`.

    That p-value is the fraction of permutations equal to the trait or to its reflection about the
    mean, since both give the observed |z|.
    """
    y = phenotype.values
    log_ties = sum(math.lgamma(count + 1) for count in np.unique(y, return_counts=True)[1])
    centered = np.sort(y - y.mean())
    is_symmetric = np.allclose(centered, -centered[::-1])
    min_p = round((1 + is_symmetric) * math.exp(log_ties - math.lgamma(y.size + 1)), 9)
    if min_p > SIGNIFICANCE_LEVEL:
        raise InputError(
            f"Too few samples: with {phenotype.describe_samples()}, no permutation test can give a "
            f"p-value below {min_p:.2g}, so none can reach {SIGNIFICANCE_LEVEL}. Add samples."
        )
