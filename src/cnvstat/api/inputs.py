"""Reading of the annotations that options specify."""

from dataclasses import replace

from cnvstat.data.cohort import Cohort
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.genome.gene_sets import GeneSets
from cnvstat.genome.genes import Genes
from cnvstat.io.annotations.cytobands import fetch_cytobands
from cnvstat.io.annotations.gene_sets import read_sets
from cnvstat.io.annotations.genes import read_genes
from cnvstat.options.burden import BurdenOptions
from cnvstat.options.gene_sets import RequiredGeneOptions
from cnvstat.options.inputs import GeneOptions, GeneSetOptions


def load_genes(options: GeneOptions) -> Genes | None:
    """Return the genes of `options`, or None if it has none."""
    return None if options.genes is None else require_genes(options)


def load_figure_genes(options: GeneOptions) -> Genes | None:
    """Like `load_genes`, but downloaded genes come with their build's cytobands."""
    if (genes := load_genes(options)) is None or genes.build is None:
        return genes
    return replace(genes, cytobands=fetch_cytobands(genes.build))


def require_genes(options: GeneOptions) -> Genes:
    """Return the genes of `options`. A `Genes` object keeps the settings that are not changed."""
    if options.genes is None:
        raise InputError("--genes is required. Pass a gene file, or hg18, hg19 or hg38.")
    genes = read_genes(
        options.genes,
        border_kb=options.border_kb or None,
        gene_hit=None if options.gene_hit == "overlap" else options.gene_hit,
        gene_types=options.gene_types,
    )
    counts_genes = isinstance(options, BurdenOptions | GeneSetOptions | RequiredGeneOptions)
    return genes.select_default_types() if counts_genes else genes


def check_gene_use(options: GeneOptions, cohort: Cohort) -> None:
    """Raise `InputError` if the command does not use `genes`, and `cohort` is no matrix either."""
    if options.genes is not None and (requirement := options.missing_gene_requirement):
        if cohort.sites is None:
            raise InputError(f"--genes requires {requirement}, or a matrix by gene.")
        record_note(f"Without {requirement}, --genes only serves to read a matrix by gene.")


def load_sets(options: GeneSetOptions) -> GeneSets | None:
    """Return the gene sets of `options`, or None if it has none."""
    return None if options.sets is None else read_sets(options.sets)
