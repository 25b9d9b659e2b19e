"""The public function `dptest`."""

from dataclasses import replace

from cnvstat.api.inputs import load_genes
from cnvstat.data.event_pairing import expand_survival_options
from cnvstat.data.model_spec import ModelSpec
from cnvstat.data.preparation import select_samples
from cnvstat.data.subsets import build_subset_mask
from cnvstat.data.trait_encoding import check_encoding, get_trait_column
from cnvstat.events import collect_events, record_note
from cnvstat.execution.results import Results, add_model_columns
from cnvstat.io.intensities.probe_formats import ProbeReadOptions
from cnvstat.io.intensities.probes import ProbeData, ProbeSource, read_probes
from cnvstat.methods.dptest.association import analyze_intensities
from cnvstat.options.dptest import DptestOptions, ProbeInputOptions
from cnvstat.options.signature import takes_options


@takes_options(DptestOptions)
def dptest(ratios: ProbeSource, options: DptestOptions) -> Results:
    """Find the regions in which log2 ratios are associated with the trait, without calling CNVs.

    Args:
        ratios: Probe-by-sample matrices (text, Parquet or a data frame), PennCNV signal files,
            GenomeStudio final reports, CNVkit .cnr files or SEG files; or directories of them.

    Returns:
        The tables dptest (candidate regions), dptest_track (the fitted difference) and
        dptest_heatmap (binned log2 ratios around the top regions). With `write_carriers`, also
        dptest_segments (each sample's fitted segments).

    Raises:
        InputError: If an input or an option is invalid, the values are not log2 ratios, or there
            are too few samples for a p-value of 0.05.

    Example:
        >>> import cnvstat
        >>> study = cnvstat.simulate_probes(cases=50, controls=50, probes=200, regions=1, shift=4)
        >>> tables = cnvstat.dptest(study.ratios, study.samples, replicates=99)
        >>> tables["dptest"]["p"][0]
        0.01
    """
    with collect_events(min_cell_count=options.min_cell_count) as log:
        source, genes = _read_intensities(ratios, options), load_genes(options)
        cohort = source.cohort
        if genes is not None:
            cohort.check_genes(genes)
        trait = get_trait_column(cohort.samples, options.trait)
        check_encoding(cohort.samples, [trait], cohort.encoding)
        spec = ModelSpec(
            covariates=options.get_covariate_names(), categorical=tuple(options.categorical or ())
        )
        if options.event is not None:
            columns = expand_survival_options(
                cohort.samples, [trait], (), options.event, options.entry
            )
            spec = replace(spec, survival=columns)
        data = select_samples(cohort, trait, spec, build_subset_mask(cohort, options.where))
        if (scores := data.phenotype.to_linear_trait()) is not data.phenotype:
            record_note(f"DPtest uses the {scores.encoding_description} of {trait}.")
            data = replace(data, phenotype=scores)
        tables = add_model_columns(analyze_intensities(source, data, genes, options), data)
    return Results(tables, log.events)


def _read_intensities(ratios: ProbeSource, options: ProbeInputOptions) -> ProbeData:
    read_options = ProbeReadOptions.from_arguments(
        options.chrom_column, options.position_column, options.id, options.probe_map, options.bin_kb
    )
    return read_probes(ratios, read_options, options)
