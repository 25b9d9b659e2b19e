"""Resolution of the options `kinship`, `random_effect` and `relatives`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from cnvstat.array_types import IntArray
from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import require_column
from cnvstat.data.model_spec import ModelSpec
from cnvstat.data.relatedness.duplicates import (
    DUPLICATE_FRACTION,
    RELATIVE_FRACTION,
    find_similar_pairs,
)
from cnvstat.data.relatedness.groups import (
    find_family_groups,
    find_individual_column,
    label_groups,
    renumber_labels,
)
from cnvstat.data.relatedness.pedigrees import build_pedigree_relatedness
from cnvstat.data.relatedness.structure import (
    SampleStructure,
    merge_repeated_samples,
    store_groups,
    store_matrix,
    store_pedigree,
)
from cnvstat.errors import InputError
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import format_count, join_with_and
from cnvstat.io.samples.kinship import read_kinship
from cnvstat.options.model import RelativeOptions


def add_relatives(
    spec: ModelSpec, cohort: Cohort, traits: Sequence[str], options: RelativeOptions
) -> ModelSpec:
    """Return `spec` with the dependence between the samples of `cohort`, if that is modelled."""
    if options.relatives != "model":
        return replace(spec, excludes_relatives=options.relatives == "exclude")
    structure = _build_structure(cohort, traits, options)
    if structure is not None and (count := structure.related_count):
        message = (
            f"Relatives: modelled from {structure.source}, in which {count:,} of "
            f"{format_count(len(cohort.samples), 'sample')} are related to another."
        )
        record_choice("relatives", structure.source, message)
    elif structure is not None and (options.kinship or options.random_effect):
        record_note(f"No two samples are related according to {structure.source}.")
    else:
        structure = None
    return replace(spec, excludes_relatives=False, structure=structure)


def _build_structure(
    cohort: Cohort, traits: Sequence[str], options: RelativeOptions
) -> SampleStructure | None:
    samples = cohort.samples
    pedigree = None
    if options.kinship is None:
        pedigree = build_pedigree_relatedness(cohort.all_samples, samples["sample"])
    if options.random_effect is not None:
        name = require_column(samples, options.random_effect, "--random-effect")
        groups = label_groups(samples[name])
        if name in traits or groups.max() == 0:
            cause = "is a trait" if name in traits else "has only one value"
            raise InputError(f"The column {name!r} for --random-effect {cause}.")
        if missing_count := samples[name].null_count():
            record_note(f"{format_count(missing_count, 'sample')} without {name}: one group each.")
        if pedigree is not None:
            record_note("The pedigree is not used, because --random-effect replaces it.")
        return SampleStructure(f"the column {name}", store_groups(groups), groups)

    structure = None
    if options.kinship is not None:
        matrix, is_known = read_kinship(Path(options.kinship), samples)
        structure = SampleStructure("the kinship file", store_matrix(matrix), is_known=is_known)
    elif pedigree is not None:
        structure = SampleStructure("the pedigree", store_pedigree(pedigree))
    labels: dict[str, IntArray] = {}
    if column := find_individual_column(samples, traits):
        labels[f"the column {column}"] = label_groups(samples[column])
    if structure is None and (families := find_family_groups(samples)):
        labels[f"the column {families[0]}"] = families[1]
    if options.kinship is None and not cohort.is_tumour_segments:
        is_explained = structure is not None or bool(labels)
        if (duplicates := _label_duplicates(cohort, is_explained)) is not None:
            labels["shared rare calls"] = duplicates
    if not labels:
        return structure
    groups = _join_groups(list(labels.values()))
    if structure is None:
        return SampleStructure(join_with_and(list(labels)), store_groups(groups), groups)
    source = join_with_and([structure.source, *labels])
    merged = merge_repeated_samples(structure.matrix, groups)
    return SampleStructure(source, merged, groups, structure.is_known)


def _label_duplicates(cohort: Cohort, is_explained: bool) -> IntArray | None:
    """Return a label per individual if there are duplicates, and report lesser sharing."""
    duplicates, relatives = find_similar_pairs(cohort)
    if relatives.size and not is_explained:
        record_note(
            f"At least {format_count(relatives.shape[1], 'pair')} of samples share "
            f"{RELATIVE_FRACTION:.0%} or more of their rare calls, as close relatives do. They are "
            "treated as unrelated. To model them, pass --kinship or a pedigree."
        )
    if not duplicates.size:
        return None
    labels = _label_pairs(duplicates, len(cohort.samples))
    count = format_count(int(labels.size - labels.max() - 1), "sample")
    record_note(
        f"Treated as duplicates: {count} whose rare calls agree with another sample's in at least "
        f"{DUPLICATE_FRACTION:.0%}."
    )
    return labels


def _join_groups(labels: Sequence[IntArray]) -> IntArray:
    """Merge the groups that share a sample in any of `labels`, each numbered from 0."""
    indices = np.arange(labels[0].size)
    pairs = [[indices, np.unique(groups, return_index=True)[1][groups]] for groups in labels]
    return _label_pairs(np.hstack(pairs), indices.size)


def _label_pairs(pairs: IntArray, sample_count: int) -> IntArray:
    graph = sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)), (sample_count,) * 2)
    return renumber_labels(csgraph.connected_components(graph, directed=False)[1].astype(np.int64))
