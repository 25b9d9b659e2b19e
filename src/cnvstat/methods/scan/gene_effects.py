"""The predicted effect of a call on a gene: loss of function, or a whole extra copy."""

from dataclasses import replace

import numpy as np

from cnvstat.data.cohort import Cohort
from cnvstat.data.genotypes import Coding
from cnvstat.data.loci import Loci, LocusSpec
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.genome.intervals import find_overlaps

# The coding that each model applies to the calls that it selects.
GENE_EFFECT_CODINGS: dict[str, Coding] = {"lof": "any", "whole_dup": "dup"}


def add_gene_effects(cohort: Cohort, loci: Loci, spec: LocusSpec) -> Loci:
    """Return the `loci` of `spec` with a mask of their pairs for each of `GENE_EFFECT_CODINGS`.

    `whole_dup` is a gain over a whole gene. `lof` is any other call over one of its exons or, if
    the genes have no exons, over the gene.

    Raises:
        InputError: If the loci are not genes, or the genes have a border or the rule "disrupt".
    """
    if (genes := spec.genes) is None or spec.by != "gene" or spec.regions is not None:
        raise InputError("--models lof and whole_dup require --genes and --by gene.")
    if genes.border or genes.hit == "disrupt":
        raise InputError(
            "--models lof and whole_dup are incompatible with --border-kb and --gene-hit disrupt."
        )
    if genes.listed_exons is None:
        record_note("The gene file lists no exons, so the model lof includes intronic calls.")
    genes = replace(genes, hit="overlap" if genes.listed_exons is None else "exon")
    pair_keys = loci.call_indices * len(genes) + loci.locus_indices
    calls, gene_indices = genes.find_hits(cohort.chromosomes, cohort.intervals)
    is_exonic = np.isin(pair_keys, calls * len(genes) + gene_indices)

    parts = cohort.chromosomes.to_global_intervals(genes.table)
    calls, rows = find_overlaps(cohort.intervals, parts)
    outer, inner = cohort.intervals[calls], parts[rows]
    mask = (cohort.change[calls] > 0) & (outer.start <= inner.start) & (outer.end >= inner.end)
    keys = calls * len(genes) + genes.table["gene"].to_numpy()[rows]
    is_whole_gain = np.isin(pair_keys, keys[mask])
    return replace(loci, pair_masks={"lof": is_exonic & ~is_whole_gain, "whole_dup": is_whole_gain})
