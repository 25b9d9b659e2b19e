"""Genome-wide burden: the trait regressed on each summary of a sample's calls.

The measures are `calls`, `carrier`, `total_kb`, `mean_kb` and, given genes, `genes`. Tumours also
have `fraction_altered`. Each is tested in all calls, in deletions and in duplications. Effects are
per unit of the measure.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.aneuploidy import AlteredFractions
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec
from cnvstat.data.phenotypes import Phenotype
from cnvstat.events import collect_events
from cnvstat.genome.genes import Genes
from cnvstat.methods.base import AssociationTest, Tables
from cnvstat.methods.call_summaries import CARRIER_CODINGS, BurdenSummary, count_genes_hit
from cnvstat.methods.sample_tables import build_burden_table
from cnvstat.methods.tables import assemble_result_table, count_carriers, run_regression_tests
from cnvstat.models.fitting import fit_null_model

# The model has an intercept and two slopes.
_MIN_LENGTH_CARRIERS = 4


@dataclass(frozen=True)
class BurdenTest(AssociationTest[LocusGenotypes | None]):
    genes: Genes | None = None

    def build_features(self, cohort: Cohort) -> LocusGenotypes | None:
        if self.genes is None:
            return None
        return LocusGenotypes.from_spec(cohort, LocusSpec("gene", self.genes))

    def build_sample_tables(self, features: object, data: AnalysisData) -> Tables:
        return {"sample_burden": build_burden_table(data)}

    def test_trait(
        self, features: LocusGenotypes | None, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        genes = None if features is None else features.select_samples(data)
        labels, regressors, length_tests = [], [], []
        for call_type in CARRIER_CODINGS:
            summary = BurdenSummary.from_cohort(data.cohort, call_type)
            is_carrier = (summary.call_counts > 0).astype(float)
            measures = {"calls": summary.call_counts, "carrier": is_carrier}
            measures |= {"total_kb": summary.total_kb, "mean_kb": summary.mean_kb}
            if genes is not None:
                measures["genes"] = count_genes_hit(genes, call_type)
            if data.source.is_tumour_segments:
                fractions = AlteredFractions.from_cohort(data.source, call_type).sum_fractions()
                measures["fraction_altered"] = fractions[data.sample_indices]
            for measure, values in measures.items():
                observed = np.where(is_carrier, values, np.nan) if measure == "mean_kb" else values
                means = _compute_group_means(data.phenotype, observed)
                labels.append({"model": call_type, "measure": measure, **means})
                if measure == "mean_kb":
                    length_tests.append(_test_mean_length(data, summary))
                else:
                    regressors.append(sparse.csc_array(values[:, None]))
        matrix = sparse.hstack(regressors, format="csc")
        tests = run_regression_tests(fit_null_model(data), matrix, thread_count=thread_count)
        tests = count_carriers(data.phenotype, matrix).hstack(tests)
        table = pl.DataFrame(labels)
        rows = (table["measure"] == "mean_kb").cast(pl.Int8).rank("ordinal") - 1
        tests = pl.concat([tests, *length_tests], how="diagonal_relaxed")[rows]
        return {"burden": assemble_result_table(data.phenotype, table, tests)}


def _test_mean_length(data: AnalysisData, summary: BurdenSummary) -> pl.DataFrame:
    """Test the mean length in carriers, given their call count.

    The mean of many calls varies less than that of few, so in a test of all samples a difference
    in call rate alone would be significant too often.
    """
    is_carrier = summary.call_counts > 0
    carriers = data.select_samples(is_carrier)
    matrix = sparse.csc_array(summary.mean_kb[is_carrier, None])
    counts = count_carriers(carriers.phenotype, matrix)
    if not carriers.sample_count:
        return counts
    if carriers.sample_count < _MIN_LENGTH_CARRIERS or not np.ptp(carriers.phenotype.values):
        return counts.with_columns(note=pl.lit("the carriers are too few, or have one trait value"))
    # Notes about this model would be mistaken for notes about that of all samples.
    with collect_events(defer=True):
        model = fit_null_model(carriers, [summary.call_counts[is_carrier]])
    return counts.hstack(run_regression_tests(model, matrix, thread_count=1))


def _compute_group_means(phenotype: Phenotype, values: FloatArray) -> dict[str, float]:
    is_known = ~np.isnan(values)
    masks = {f"{name}_mean": is_known & group for name, group in phenotype.groups.items()}
    return {
        name: values[mask].mean() if mask.any() else np.nan
        for name, mask in (masks or {"mean": is_known}).items()
    }
