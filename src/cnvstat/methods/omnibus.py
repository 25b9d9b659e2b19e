"""One p-value per gene set, from enrichment and CCRET together.

Enrichment is more powerful when a set's effects have one direction, and CCRET when they do not.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec
from cnvstat.data.phenotypes import Phenotype
from cnvstat.genome.genes import Genes
from cnvstat.methods.base import AssociationTest, Tables
from cnvstat.methods.ccret.association import CcretFeatures, CcretTest
from cnvstat.methods.enrich.association import EnrichmentTest
from cnvstat.methods.gene_sets import GeneSetMatrix
from cnvstat.methods.set_null.dispatch import SetTestRun
from cnvstat.methods.set_null.leading_locus import LocusPositions, add_leading_loci
from cnvstat.methods.tables import assemble_result_table, get_floats
from cnvstat.options.filters import CallType
from cnvstat.options.gene_sets import EnrichOptions, OmnibusOptions
from cnvstat.options.kernels import CcretOptions
from cnvstat.stats.multiple_testing import combine_cauchy

WEIGHTS = {"enrich": 1 / 6, "enrich_del": 1 / 6, "enrich_dup": 1 / 6, "ccret": 1 / 2}
_WEIGHT_ARRAY = np.array(list(WEIGHTS.values()))
_CALL_TYPES: dict[str, CallType] = {"enrich": "all", "enrich_del": "del", "enrich_dup": "dup"}


@dataclass(frozen=True)
class OmnibusTest(AssociationTest[LocusPositions]):
    """The omnibus test. `part_names` are the parts whose own tables are also returned."""

    options: OmnibusOptions
    genes: Genes
    sets: GeneSetMatrix
    part_names: tuple[str, ...] = ()

    def build_features(self, cohort: Cohort) -> LocusPositions:
        return LocusPositions(LocusGenotypes.from_spec(cohort, LocusSpec("gene", self.genes)))

    def test_trait(
        self, features: LocusPositions, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        parts, runs = self._test_parts(features, data, thread_count)
        table = combine_parts(data.phenotype, parts)
        tables = {name: parts[name] for name in self.part_names}
        if self.options.sets is not None:
            tables = {name: runs[name].add_leading_loci(parts[name], features) for name in tables}
            table = _add_leading_loci(table, runs, features)
        return tables | {"omnibus": table}

    def _test_parts(
        self, positions: LocusPositions, data: AnalysisData, thread_count: int | None
    ) -> tuple[Tables, dict[str, SetTestRun]]:
        """Return the table and the run of each test in `WEIGHTS`."""
        enrichment = EnrichmentTest(EnrichOptions.from_options(self.options), self.genes, self.sets)
        ccret_options = CcretOptions.from_options(self.options, feature="genes")
        genotypes, tables, runs = positions.genotypes.select_samples(data), {}, {}
        for name, call_type in _CALL_TYPES.items():
            tables[name], runs[name] = enrichment.test_call_type(
                positions, genotypes, data, call_type, thread_count
            )
        tables["ccret"], runs["ccret"] = CcretTest(ccret_options, self.genes, self.sets).test_sets(
            positions, CcretFeatures(genotypes), data, thread_count
        )
        return tables, runs


def combine_parts(phenotype: Phenotype, parts: Tables) -> pl.DataFrame:
    """Return the Cauchy combination. The weight of a part without a p-value is redistributed."""
    calibrated, asymptotic = (
        np.column_stack([get_floats(parts[name], column) for name in WEIGHTS])
        for column in ("p", "p_asymptotic")
    )
    # A kernel test that was estimated from shared draws has no asymptotic p-value.
    asymptotic = np.where(np.isnan(asymptotic), calibrated, asymptotic)
    # Where CCRET's upper bound dominates the sum, the result is a bound too.
    is_bound = (parts["ccret"]["p_method"] == "bound").fill_null(False).to_numpy()
    is_bound = is_bound & (_find_leading_parts(calibrated) == list(WEIGHTS).index("ccret"))
    columns = pl.col("^(set|genes.*|n|.*carriers|beta|se|.*_ratio|transform|set_null|note)$")
    table = (
        parts["enrich"]
        .select(columns)
        .with_columns(
            *(parts[name]["p"].alias(f"p_{name}") for name in WEIGHTS),
            p=pl.Series(combine_cauchy(calibrated, _WEIGHT_ARRAY), nan_to_null=True),
            p_asymptotic=combine_cauchy(asymptotic, _WEIGHT_ARRAY),
            p_method=np.where(is_bound, "bound", "cauchy"),
        )
    )
    has_p = pl.col("p").is_not_null()
    table = table.with_columns(pl.when(has_p).then("p_method"), pl.when(~has_p).then("note"))
    return assemble_result_table(phenotype, table)


def _find_leading_parts(p: FloatArray) -> IntArray:
    """Return the index of the part that dominates each row of `p`, with shape (sets, parts)."""
    return np.asarray(np.nan_to_num(_WEIGHT_ARRAY / p).argmax(axis=1))


def _add_leading_loci(
    table: pl.DataFrame, runs: dict[str, SetTestRun], positions: LocusPositions
) -> pl.DataFrame:
    """Find each set's leading locus in its strongest part, and repeat every part without it."""
    ordered = [runs[name] for name in WEIGHTS]
    leading_parts = _find_leading_parts(np.column_stack([get_floats(r.tests) for r in ordered]))

    def get_contributions(set_index: int) -> FloatArray:
        run: SetTestRun = ordered[leading_parts[set_index]]
        return run.get_contributions(set_index)

    def retest_sets(members: sparse.csr_array, set_indices: IntArray) -> FloatArray:
        p = np.column_stack([run.retest_sets(members, set_indices) for run in ordered])
        return combine_cauchy(p, _WEIGHT_ARRAY)

    return add_leading_loci(table, ordered[0].members, positions, get_contributions, retest_sets)
