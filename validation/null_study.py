"""A simulated cohort with null traits, for studies of the type I error."""

from functools import cache

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.data.cohort import Cohort
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec
from cnvstat.genome.genes import Genes
from cnvstat.methods.call_summaries import CARRIER_CODINGS, BurdenSummary
from cnvstat.models.linear import LinearModel
from cnvstat.models.logistic import LogisticModel
from cnvstat.simulation.genome import drop_overlapping_calls, simulate_calls, simulate_genes
from cnvstat.simulation.traits import compute_case_probabilities
from cnvstat.stats.factor import find_distinct_columns

# The default sample count and the case fraction of each trait.
TRAITS = {
    "1:1": (2000, 0.5),
    "1:9": (6000, 0.1),
    "1:99": (20_000, 0.01),
    "log-normal": (2000, None),
}
GENE_COUNT = 18_000
SCAN_CODINGS = ("del", "dup", "any", "mirror")


class NullStudy:
    """Calls, and traits that are independent of them given a covariate that may affect both."""

    def __init__(self, trait, is_confounded, sample_count=None, has_batches=False):
        self.rng = rng = np.random.default_rng([list(TRAITS).index(trait), is_confounded])
        sample_count, case_fraction = sample_count or TRAITS[trait][0], TRAITS[trait][1]
        self.covariates = rng.normal(size=(sample_count, int(is_confounded)))
        if has_batches:
            self.covariates = 1.5 * (self.covariates > 0)
        self.predictor = self.covariates.sum(axis=1)
        self.risks = case_fraction and compute_case_probabilities(self.predictor, case_fraction)
        rates = np.exp(self.predictor / 2)
        calls = drop_overlapping_calls(simulate_calls(rng, 2.5 * rates / rates.mean()))
        samples = pl.DataFrame({"sample": np.arange(sample_count) + 10**7})
        self.cohort = Cohort.from_frames(samples, calls)
        genes = Genes.from_frames(simulate_genes(rng, GENE_COUNT))
        self.genotypes = LocusGenotypes.from_spec(self.cohort, LocusSpec("gene", genes))
        self.backgrounds = {}
        for call_type in CARRIER_CODINGS:
            summary = BurdenSummary.from_cohort(self.cohort, call_type)
            self.backgrounds[call_type] = [summary.call_counts, summary.mean_kb]

    def build_scan_regressors(self):
        """Return the distinct regressors of a scan of the genes under SCAN_CODINGS."""
        matrix = sparse.hstack([self.genotypes.build_matrix(c) for c in SCAN_CODINGS], format="csc")
        sizes = np.diff(matrix.indptr)
        matrix.data[np.repeat(np.append(matrix.data, 0)[matrix.indptr[:-1]] < 0, sizes)] *= -1
        return find_distinct_columns(matrix)[0]

    def count_expected_cases(self, sample_indices):
        """Return the expected case count, or the sample count for a quantitative trait."""
        return sample_indices.size if self.risks is None else self.risks[sample_indices].sum()

    def draw_trait(self, replicate):
        """Return a function that fits a new trait with the background of a call type, or None."""
        rng = np.random.default_rng([7, replicate])
        if self.risks is None:
            model_class, y = LinearModel, self.predictor + rng.lognormal(size=self.predictor.size)
        else:
            model_class, y = LogisticModel, (rng.random(self.risks.size) < self.risks).astype(float)

        @cache
        def fit_model(background):
            terms = self.backgrounds.get(background, [])
            return model_class.fit(y, np.column_stack([self.covariates, *terms]))

        return fit_model
