"""The trio analysis of any number of traits. It has no null model, and so no `AssociationTest`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cnvstat.data.cohort import Cohort
from cnvstat.data.phenotypes import Phenotype
from cnvstat.events import collect_events, mask_event, record_note
from cnvstat.execution.masking import mask_trio_tables
from cnvstat.execution.results import Results
from cnvstat.formatting import format_values
from cnvstat.genome.genes import Genes
from cnvstat.methods.gene_sets import GeneSetMatrix
from cnvstat.methods.trios.analysis import TrioAnalysis
from cnvstat.methods.trios.parents import find_parents
from cnvstat.options.trios import TrioOptions


def run_trio_analysis(
    cohort: Cohort,
    phenotypes: Sequence[Phenotype] | None,
    genes: Genes | None,
    sets: GeneSetMatrix | None,
    options: TrioOptions,
) -> Results:
    """Return the tables `de_novo` and, if a trait can be tested, `trios` and `trio_summary`.

    Args:
        phenotypes: Traits that have an affected child. None tests all children, without a trait.
    """
    minimum = options.min_cell_count
    with collect_events(min_cell_count=minimum) as log:
        parents = find_parents(cohort)
        analysis = TrioAnalysis.from_cohort(cohort, parents, genes, sets, options.set_null)
        if phenotypes is None:
            record_note("Trios: no child is affected, so transmission to all children is tested.")
            all_samples = np.ones(len(cohort.samples), dtype=bool)
            parts = [analysis.test_trait(None, all_samples, ~all_samples)]
        else:
            parts = [
                analysis.test_trait(
                    each.name, each.is_affected, each.is_observed & ~each.is_affected
                )
                for each in phenotypes
            ]
        tables = {name: pl.concat(p[name] for p in parts) for part in parts[:1] for name in part}
        tables["de_novo"] = analysis.calls.drop("child")
        if minimum is not None:
            record_note("Trios: --min-cell-count leaves de_novo.tsv empty, as it lists samples.")
            tables = mask_trio_tables(tables, minimum)
    history = [mask_event(replace(step, by_sample=None), minimum) for step in cohort.exclusions]
    return Results(tables, [*history, *log.events])


def select_testable_traits(cohort: Cohort, phenotypes: Sequence[Phenotype]) -> list[Phenotype]:
    """Return the `phenotypes` that have an affected child, and record the others."""
    is_child = (find_parents(cohort) >= 0).any(axis=0)
    selected = [each for each in phenotypes if each.is_affected[is_child].any()]
    if others := [each.name for each in phenotypes if each not in selected]:
        record_note(f"Trios: no child is a case of {format_values(others)}.")
    return selected
