"""The CKAT test of each locus."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from cnvstat.array_types import IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec
from cnvstat.methods.base import AssociationTest, Tables
from cnvstat.methods.ckat.kernel import make_region_kernels, uses_landmarks
from cnvstat.methods.regional import run_regional_tests
from cnvstat.options.kernels import CkatOptions


@dataclass(frozen=True)
class CkatTest(AssociationTest[LocusGenotypes]):
    options: CkatOptions
    loci: LocusSpec

    def build_features(self, cohort: Cohort) -> LocusGenotypes:
        return LocusGenotypes.from_spec(cohort, self.loci, is_grouped=False)

    def test_trait(
        self, features: LocusGenotypes, data: AnalysisData, thread_count: int | None
    ) -> Tables:
        make_kernels = partial(make_region_kernels, rho=self.options.rho)
        table = run_regional_tests(
            features, data, make_kernels, self.options.seed, thread_count, _describe_kernels
        )
        return {"ckat": table}


def _describe_kernels(carrier_counts: IntArray, call_counts: IntArray) -> pl.Expr:
    is_approximate = pl.Series(uses_landmarks(carrier_counts, call_counts))
    return pl.when(is_approximate).then(pl.lit("kernel from landmarks"))
