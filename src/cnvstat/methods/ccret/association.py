"""The test: one feature of the calls as a random effect, with the other two as fixed effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec
from cnvstat.genome.genes import Genes
from cnvstat.methods.base import AssociationTest, Tables
from cnvstat.methods.call_summaries import BurdenSummary, count_genes_hit
from cnvstat.methods.ccret.testers import CompetitiveTester, KernelTester
from cnvstat.methods.ccret.weights import Weights, build_locus_gene_matrix, compute_locus_weights
from cnvstat.methods.gene_sets import GeneSetMatrix
from cnvstat.methods.set_null.dispatch import SetTester, SetTestRun
from cnvstat.methods.set_null.leading_locus import LocusPositions
from cnvstat.methods.tables import assemble_result_table
from cnvstat.models.fitting import fit_null_model
from cnvstat.options.gene_sets import SetNull
from cnvstat.options.kernels import CcretOptions

_SET_CHUNK_SIZE = 100


@dataclass(frozen=True)
class CcretFeatures:
    """The genotypes at the tested loci and, if those are not genes, at the genes."""

    loci: LocusGenotypes
    genes: LocusGenotypes | None = None

    @cached_property
    def positions(self) -> LocusPositions:
        return LocusPositions(self.loci)


@dataclass(frozen=True)
class CcretTest(AssociationTest[CcretFeatures]):
    """CCRET for each of `sets`, or for all loci together if that is None."""

    options: CcretOptions
    genes: Genes | None = None
    sets: GeneSetMatrix | None = None
    weights: Weights = "flat"

    def build_features(self, cohort: Cohort) -> CcretFeatures:
        loci = LocusGenotypes.from_spec(cohort, LocusSpec(self.options.unit, self.genes))
        if self.genes is None or self.options.unit == "gene":
            return CcretFeatures(loci)
        return CcretFeatures(loci, LocusGenotypes.from_spec(cohort, LocusSpec("gene", self.genes)))

    def test_trait(
        self, features: CcretFeatures, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        genotypes = features.loci.select_samples(data)
        positions = features.positions.select_genotypes(genotypes)
        genes = None if features.genes is None else features.genes.select_samples(data)
        table, run = self.test_sets(positions, CcretFeatures(genotypes, genes), data, thread_count)
        return {
            "ccret": table if self.options.sets is None else run.add_leading_loci(table, positions)
        }

    def test_sets(
        self,
        positions: LocusPositions,
        genotypes: CcretFeatures,
        data: AnalysisData,
        thread_count: int | None,
    ) -> tuple[pl.DataFrame, SetTestRun]:
        """Test each set under its null. `genotypes` has the rows of `data`."""
        options, loci = self.options, genotypes.loci
        labels, is_competitive = pl.DataFrame({"set": ["all"]}), np.zeros(1, dtype=bool)
        members = sparse.csr_array(np.ones((1, len(loci.loci))))
        if self.genes is not None and self.sets is not None:
            locus_genes = build_locus_gene_matrix(loci, self.genes)
            labels, members = self.sets.build_labels(), (self.sets.members @ locus_genes.T).sign()
            is_competitive = self.sets.select_competitive(options.set_null)
        weights = members @ sparse.diags_array(
            compute_locus_weights(self.weights, loci, self.genes)
        )

        def fit_tester(null: SetNull) -> SetTester:
            model = fit_null_model(data, self._compute_background(genotypes, data, null))
            kernel = KernelTester(model, loci, options, thread_count)
            if null == "paper":
                return kernel
            return CompetitiveTester.from_kernel(kernel, positions.genome_order)

        run = SetTestRun.from_members(fit_tester, weights, is_competitive)
        labels = labels.insert_column(1, pl.lit(options.feature).alias("feature"))
        counts = _count_loci(members, loci)
        return assemble_result_table(data.phenotype, labels, counts, run.tests), run

    def _compute_background(
        self, genotypes: CcretFeatures, data: AnalysisData, null: SetNull
    ) -> list[FloatArray]:
        """Return the other two features, summed over the genome, and the terms of `null`."""
        terms = {}
        if self.options.background:
            summary = BurdenSummary.from_cohort(data.cohort)
            terms = {"dosage": summary.call_counts, "length": summary.mean_kb}
            if genotypes.genes is not None:
                terms["genes"] = count_genes_hit(genotypes.genes)
            terms.pop(self.options.feature, None)
        if null == "competitive":
            # The kernel distinguishes deletions from duplications, so the adjustment does too.
            genes = genotypes.genes or genotypes.loci
            terms |= {"genes": count_genes_hit(genes), "deleted": count_genes_hit(genes, "del")}
        return list(terms.values())


def _count_loci(members: sparse.csr_array, genotypes: LocusGenotypes) -> pl.DataFrame:
    """Count each set's carriers, and its loci by call type as in the paper's Tables 3 and 4."""
    has_loss = np.diff(genotypes.get_matrix("del").indptr) > 0
    has_gain = np.diff(genotypes.get_matrix("dup").indptr) > 0
    masks = {
        "loci": has_loss | has_gain,
        "loss_only": has_loss & ~has_gain,
        "gain_only": has_gain & ~has_loss,
        "mixed": has_loss & has_gain,
    }
    carriers, set_count = genotypes.get_matrix("any"), members.shape[0]
    chunks = (
        members[first : first + _SET_CHUNK_SIZE] @ carriers.T
        for first in range(0, set_count, _SET_CHUNK_SIZE)
    )
    table = {name: members @ mask for name, mask in masks.items()}
    table["n"] = np.full(set_count, carriers.shape[0])
    table["carriers"] = np.concatenate([np.diff(chunk.indptr) for chunk in chunks])
    return pl.DataFrame(table).cast(pl.Int64)
