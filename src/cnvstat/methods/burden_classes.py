"""Burden by class of call size and frequency, and weighted by gene scores.

These tests join those of `BurdenTest` in one table, with one false discovery rate.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import BoolArray, FloatArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.frequency import CarrierDepth
from cnvstat.data.genotypes import LocusGenotypes, encode_calls
from cnvstat.data.matrices import build_incidence_matrix
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.genome.gene_sets import GeneSets
from cnvstat.genome.genes import Genes
from cnvstat.methods.base import AssociationTest, Tables
from cnvstat.methods.burden import BurdenTest
from cnvstat.methods.call_summaries import CARRIER_CODINGS
from cnvstat.methods.tables import assemble_result_table, count_carriers, run_regression_tests
from cnvstat.models.fitting import fit_null_model
from cnvstat.stats.sparse_rows import select_rows

# The label columns of the classes, and their value in the rows that are not restricted.
CLASS_COLUMNS, ALL_CLASSES = ("size_class", "frequency_class"), "all"


@dataclass(frozen=True)
class ClassFeatures:
    """The features of `BurdenTest`, and a column of `matrix` for each further row of `labels`."""

    genes: LocusGenotypes | None
    labels: pl.DataFrame
    matrix: sparse.csc_array


@dataclass(frozen=True)
class ClassBurdenTest(AssociationTest[ClassFeatures]):
    """`scores` has the column gene, and one column for each weighted measure."""

    genes: Genes | None = None
    size_limits: tuple[float, ...] = ()
    frequency_limits: tuple[float, ...] = ()
    scores: pl.DataFrame | None = field(default=None, repr=False)

    def build_features(self, cohort: Cohort) -> ClassFeatures:
        genes = BurdenTest(self.genes).build_features(cohort)
        weights: dict[str, FloatArray] = {}
        if self.genes is not None:
            weights["genes"] = np.ones(len(self.genes))
            if self.scores is not None:
                weights |= _match_scores(self.scores, self.genes)
        labels, columns = [], []
        for classes, class_mask in self._iter_classes(cohort):
            is_overall = set(classes.values()) <= {ALL_CLASSES}
            for call_type, coding in CARRIER_CODINGS.items():
                mask = class_mask & (encode_calls(cohort, coding) > 0)
                for measure, values in self._compute_measures(cohort, mask, weights).items():
                    # `BurdenTest` has the unweighted measures of all calls.
                    if not is_overall or measure.startswith("score_"):
                        labels.append({**classes, "model": call_type, "measure": measure})
                        columns.append(sparse.csc_array(values[:, None]))
        return ClassFeatures(genes, pl.DataFrame(labels), sparse.hstack(columns, format="csc"))

    def test_trait(
        self, features: ClassFeatures, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        overall = BurdenTest(self.genes).test_trait(features.genes, data, thread_count)["burden"]
        phenotype, matrix = data.phenotype, select_rows(features.matrix, data.sample_indices)
        groups = {f"{name}_mean": mask for name, mask in phenotype.groups.items()}
        groups = groups or {"mean": phenotype.is_observed}
        means = {name: mask.astype(float) @ matrix / mask.sum() for name, mask in groups.items()}
        tests = run_regression_tests(fit_null_model(data), matrix, thread_count=thread_count)
        rows = features.labels.hstack(
            [*pl.DataFrame(means), *count_carriers(phenotype, matrix), *tests]
        )
        classes = [name for name in CLASS_COLUMNS if name in rows]
        overall = overall.select(
            *(pl.lit(ALL_CLASSES).alias(name) for name in classes), pl.exclude("trait", "q")
        )
        table = pl.concat([overall, rows], how="diagonal_relaxed")
        return {"burden": assemble_result_table(phenotype, table)}

    def _iter_classes(self, cohort: Cohort) -> Iterator[tuple[dict[str, str], BoolArray]]:
        """Yield the labels and the call mask of every combination of classes, margins included."""
        all_calls = np.ones(len(cohort.calls), dtype=bool)
        partitions = {}
        if self.size_limits:
            partitions["size_class"] = _classify_by_size(cohort, self.size_limits)
        if self.frequency_limits:
            partitions["frequency_class"] = _classify_by_frequency(cohort, self.frequency_limits)
        choices = ([(ALL_CLASSES, all_calls), *masks.items()] for masks in partitions.values())
        for combination in product(*choices):
            labels = dict(zip(partitions, (label for label, _ in combination), strict=True))
            yield labels, np.logical_and.reduce([all_calls, *(mask for _, mask in combination)])

    def _compute_measures(
        self, cohort: Cohort, mask: BoolArray, weights: Mapping[str, FloatArray]
    ) -> dict[str, FloatArray]:
        """Summarize each sample's calls in `mask`. A gene that is hit twice counts once."""
        counts = cohort.count_calls(mask).astype(float)
        measures = {"calls": counts, "carrier": np.sign(counts)}
        measures["total_kb"] = cohort.sum_by_sample(cohort.intervals.length / 1000 * mask)
        if self.genes is None:
            return measures
        calls, genes = cohort.find_gene_hits(self.genes)
        shape, is_selected = (len(cohort.samples), len(self.genes)), mask[calls]
        samples = cohort.sample_indices[calls[is_selected]]
        hits = build_incidence_matrix(samples, genes[is_selected], shape)
        return measures | {measure: hits @ values for measure, values in weights.items()}


def _classify_by_size(cohort: Cohort, limits: tuple[float, ...]) -> dict[str, BoolArray]:
    """A call at a limit is in the longer class, as `--min-kb` keeps it."""
    indices = np.searchsorted(limits, cohort.intervals.length / 1000, "right")
    middle = (f"{low:g} to {high:g} kb" for low, high in pairwise(limits))
    labels = f"under {limits[0]:g} kb", *middle, f"{limits[-1]:g} kb or more"
    return {label: indices == index for index, label in enumerate(labels)}


def _classify_by_frequency(cohort: Cohort, limits: tuple[float, ...]) -> dict[str, BoolArray]:
    """A call is above a limit if `--max-freq` with that value would exclude it."""
    depth = CarrierDepth.from_cohort(cohort)
    frequencies = depth.carrier_counts / len(cohort.samples)
    indices = np.sum([depth.is_half_covered(frequencies > limit) for limit in limits], axis=0)
    middle = (f"{low:g} to {high:g}" for low, high in pairwise(limits))
    labels = f"up to {limits[0]:g}", *middle, f"over {limits[-1]:g}"
    return {label: indices == index for index, label in enumerate(labels)}


def _match_scores(scores: pl.DataFrame, genes: Genes) -> dict[str, FloatArray]:
    """Return each score of each of `genes`, and 0 where it has none. Names match as in sets."""
    matched = GeneSets([], scores).match_genes(genes).drop_nulls("row").drop("gene")
    matched = matched.group_by("row").max()
    weights = {}
    for column in matched.drop("row"):
        if not column.count():
            raise InputError(
                f"No gene of --genes has a value of {column.name.removeprefix('score_')} in "
                "--gene-scores. Use the same gene names in both."
            )
        if count := len(genes) - column.count():
            unscored = format_count(count, "gene")
            record_note(f"{column.name} is 0 for {unscored} of {len(genes):,} without a value.")
        weights[column.name] = np.zeros(len(genes))
        weights[column.name][matched["row"]] = column.fill_null(0)
    return weights
