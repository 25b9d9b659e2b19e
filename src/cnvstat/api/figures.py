"""The locus plot of a cohort, and the report."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl
from matplotlib.axes import Axes

from cnvstat.api.inputs import load_figure_genes
from cnvstat.data.cohort import Cohort
from cnvstat.data.trait_encoding import parse_optional_phenotype
from cnvstat.errors import InputError
from cnvstat.genome.genes import Genes
from cnvstat.io.annotations.regions import read_regions
from cnvstat.io.writers.files import write_files
from cnvstat.methods.locus_tracks import build_locus_tracks
from cnvstat.options.signature import takes_options
from cnvstat.options.tools import PlotOptions
from cnvstat.report.plots.locus import plot_locus
from cnvstat.report.write import build_report_files


@takes_options(PlotOptions)
def plot(cohort: Cohort, options: PlotOptions) -> Axes:
    """Draw the calls of each outcome group at a region or gene, above its genes.

    Args:
        cohort: The samples and calls, from `read`.

    Returns:
        The axes.

    Raises:
        InputError: If `region` is neither a region nor a known gene.

    Example:
        >>> ax = cnvstat.plot(cnvstat.simulate(people=300).cohort, "chr16:29,500,000-30,200,000")
        >>> ax.figure.savefig("locus.svg")
    """
    return plot_locus(build_plot_tracks(cohort, options), options.ax)


def write_report(tables: Mapping[str, pl.DataFrame], out: str | Path) -> None:
    """Write report.html and its figures.

    Args:
        tables: All the tables that `analyze`, `family` or `dptest` returns.
        out: The output directory.

    Raises:
        InputError: If `tables` are not those of one of these functions, or `out` is not writable.

    Example:
        >>> tables = cnvstat.analyze(cnvstat.simulate(people=300).cohort, replicates=0)
        >>> cnvstat.write_report(tables, "results")
    """
    write_files(out, build_report_files(tables))


def build_plot_tracks(cohort: Cohort, options: PlotOptions) -> pl.DataFrame:
    """Return the table that `plot` draws."""
    if (genes := load_figure_genes(options)) is not None:
        cohort.check_genes(genes)
    text, chromosomes = options.region, cohort.chromosomes
    intervals = read_regions(text) if ":" in text else _find_gene(text, genes)
    chromosomes.require_shared(intervals, "the region")
    indices = chromosomes.get_indices(intervals["chrom"])
    region = intervals.filter(indices == indices.min()).select(
        chrom=pl.lit(chromosomes.names[indices.sort()[0]]), start=pl.min("start"), end=pl.max("end")
    )
    phenotype = parse_optional_phenotype(cohort.samples, options.trait, cohort.encoding)
    return build_locus_tracks(cohort, region, genes, phenotype)


def _find_gene(name: str, genes: Genes | None) -> pl.DataFrame:
    if genes is None:
        raise InputError(
            f"--region {name} is not a region such as chr1:100-200. A gene requires --genes."
        )
    indices = (genes.names.str.to_uppercase() == name.upper()).arg_true()
    if indices.is_empty():
        raise InputError(
            f"--region {name} is neither in --genes nor a region such as chr1:100-200."
        )
    return genes.table.filter(gene=indices[0])
