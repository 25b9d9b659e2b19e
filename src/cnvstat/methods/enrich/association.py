"""The enrichment test: the trait regressed on the number of a set's genes that are hit.

    g(μ) = covariates + β₁ calls + β₂ mean length + γ genes hit

Without the two background terms, any excess of calls in cases would appear as enrichment. The
competitive null also adjusts for all genes hit, and requires the rotation test to agree.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec
from cnvstat.errors import InputError
from cnvstat.genome.genes import Genes
from cnvstat.methods.base import AssociationTest, Tables
from cnvstat.methods.call_summaries import CARRIER_CODINGS, BurdenSummary
from cnvstat.methods.enrich.permutation import add_permutation_p
from cnvstat.methods.enrich.testers import CompetitiveTester, RegressionTester
from cnvstat.methods.gene_sets import GeneSetMatrix
from cnvstat.methods.set_null.dispatch import SetTester, SetTestRun
from cnvstat.methods.set_null.leading_locus import LocusPositions
from cnvstat.methods.tables import assemble_result_table
from cnvstat.models.fitting import fit_null_model
from cnvstat.options.filters import CallType
from cnvstat.options.gene_sets import BackgroundModel, EnrichOptions, SetNull


@dataclass(frozen=True)
class EnrichmentTest(AssociationTest[LocusPositions]):
    options: EnrichOptions
    genes: Genes
    sets: GeneSetMatrix

    def build_features(self, cohort: Cohort) -> LocusPositions:
        return LocusPositions(LocusGenotypes.from_spec(cohort, LocusSpec("gene", self.genes)))

    def test_trait(
        self, features: LocusPositions, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        options, genotypes = self.options, features.genotypes.select_samples(data)
        if options.against == "genic":
            source = data.source.grouped
            call_indices = source.find_gene_hits(self.genes)[0]
            hit_counts = np.bincount(call_indices, minlength=len(source.calls))
            data = data.keep_calls(hit_counts > 0, "hitting no gene")
        table, run = self.test_call_type(features, genotypes, data, "all", thread_count)
        if options.sets is not None and options.by == "set":
            table = run.add_leading_loci(table, features)
        return {"enrich": table}

    def test_call_type(
        self,
        positions: LocusPositions,
        genotypes: LocusGenotypes,
        data: AnalysisData,
        call_type: CallType,
        thread_count: int | None,
    ) -> tuple[pl.DataFrame, SetTestRun]:
        """Test the calls of one type, with their own background. `genotypes` has `data`'s rows."""
        options, hits = self.options, genotypes.get_matrix(CARRIER_CODINGS[call_type])
        sets = self.sets if options.by == "set" else _split_into_genes(self.sets, self.genes)
        summary = BurdenSummary.from_cohort(data.cohort, call_type)
        terms = get_background_terms(summary, options.model if options.background else "m0")
        regressions: dict[SetNull, RegressionTester] = {}

        def fit_tester(null: SetNull) -> SetTester:
            is_adjusted = options.adjust_genes or null == "competitive"
            model = fit_null_model(data, [*terms, hits.sum(axis=1)] if is_adjusted else terms)
            regressions[null] = RegressionTester(model, data.phenotype, hits, thread_count)
            if null == "paper":
                return regressions[null]
            return CompetitiveTester.from_regression(regressions[null], positions.genome_order)

        is_competitive = sets.select_competitive(options.set_null) & (options.by == "set")
        run = SetTestRun.from_members(fit_tester, sets.members, is_competitive)
        tests = run.tests
        if options.permutations:
            tests = add_permutation_p(tests, regressions, sets.members, options)
        genes_hit = (sets.members @ (np.diff(hits.indptr) > 0)).astype(np.int64)
        labels = sets.build_labels().with_columns(genes_hit=genes_hit)
        return assemble_result_table(data.phenotype, labels, tests), run


def get_background_terms(summary: BurdenSummary, model: BackgroundModel) -> list[FloatArray]:
    """Return the covariates of one of the paper's five models."""
    return {
        "m0": [],
        "m1": [summary.call_counts],
        "m2": [summary.mean_kb],
        "m3": [summary.total_kb],
        "full": [summary.call_counts, summary.mean_kb],
    }[model]


def _split_into_genes(sets: GeneSetMatrix, genes: Genes) -> GeneSetMatrix:
    """Return a set of one gene for each member of `sets`."""
    if not (indices := np.unique(sets.members.indices)).size:
        raise InputError("None of the sets' genes is in the gene file. Check --sets and --genes.")
    identity = sparse.csr_array(sparse.eye_array(len(genes)))
    return GeneSetMatrix(genes.names.gather(indices).to_list(), identity[indices])
