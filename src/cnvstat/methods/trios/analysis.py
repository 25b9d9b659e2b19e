"""The trio analysis: what all traits have in common, and each trait's tables."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, IntArray
from cnvstat.data.cohort import Cohort
from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.genome.genes import Genes
from cnvstat.methods.base import Tables
from cnvstat.methods.gene_sets import GeneSetMatrix
from cnvstat.methods.trios.comparison import CallComparison
from cnvstat.methods.trios.de_novo_burden import compare_de_novo_calls
from cnvstat.methods.trios.inheritance import INHERITANCE_LABELS, classify_calls
from cnvstat.methods.trios.meioses import pair_parent_calls, select_meioses
from cnvstat.methods.trios.swaps import classify_pairs
from cnvstat.methods.trios.transmission import Units, build_units
from cnvstat.options.gene_sets import SetNull
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

_TEST_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("trait", "test", "unit", "name", "chrom"), pl.String),
        "start": pl.Int64,
        "end": pl.Int64,
        "model": pl.String,
        "transmitted": pl.Int64,
        "untransmitted": pl.Int64,
        "expected": pl.Float64,
        **dict.fromkeys(("control_transmitted", "control_untransmitted"), pl.Int64),
        **dict.fromkeys(("cases", "controls", "case_carriers", "control_carriers"), pl.Int64),
        **dict.fromkeys(("case_mean", "control_mean", "min_p", "p"), pl.Float64),
        "p_method": pl.String,
        "p_fwer": pl.Float64,
        "note": pl.String,
    }
)
_PROBLEM_DESCRIPTIONS = (
    "they share too few calls, as after a sample swap",
    "they share nearly all calls, as duplicates do",
    "the parent has no call, and was probably not assayed",
)


@dataclass(frozen=True)
class TrioAnalysis:
    """The inheritance of a cohort's calls.

    Attributes:
        parent_counts: Each sample's number of assayed and accepted parents.
        calls: The result of `classify_calls`.
    """

    parent_counts: IntArray
    excluded_pair_count: int
    calls: pl.DataFrame
    units: list[Units]

    @classmethod
    def from_cohort(
        cls,
        cohort: Cohort,
        parents: IntArray,
        genes: Genes | None,
        sets: GeneSetMatrix | None,
        set_null: SetNull,
    ) -> Self:
        """Compare the calls of `cohort` between children and `parents`, from `find_parents`."""
        comparison = CallComparison(cohort, np.isin(np.arange(len(cohort.samples)), parents))
        pairs = pair_parent_calls(comparison, parents)
        problems = classify_pairs(cohort, parents, pairs)
        for status, description in enumerate(_PROBLEM_DESCRIPTIONS, start=1):
            if count := int(np.sum(problems == status)):
                excluded = format_count(count, "parent-child pair")
                record_note(f"Trios: excluded {excluded}: {description}. See flags in de_novo.tsv.")
        parents = np.where(problems > 0, -1, parents)
        meioses = select_meioses(comparison, parents, pairs)
        parent_counts = np.sum(parents >= 0, axis=0)
        record_note(
            f"Trios: {format_count(int(np.sum(parent_counts == 2)), 'trio')} and "
            f"{format_count(int(np.sum(parent_counts == 1)), 'duo')}, with "
            f"{format_count(len(meioses), 'informative meiosis', 'informative meioses')} and "
            f"{format_count(len(pairs) - len(meioses), 'other pair')} of a parent's call and a "
            "child."
        )
        calls = classify_calls(comparison, parents, problems, meioses)
        units = build_units(cohort, meioses, genes, sets, set_null)
        return cls(parent_counts, int(np.sum(problems > 0)), calls, units)

    def test_trait(
        self, trait: str | None, is_affected: BoolArray, is_unaffected: BoolArray
    ) -> Tables:
        """Return the tables `trios` and `trio_summary`, for two masks of the samples."""
        is_trio = self.parent_counts == 2
        rows = compare_de_novo_calls(self.calls, is_trio & is_affected, is_trio & is_unaffected)
        parts = [units.test_transmission(is_affected, is_unaffected) for units in self.units]
        parts.append(pl.DataFrame(rows, _TEST_SCHEMA))
        tests = pl.concat([_TEST_SCHEMA.to_frame(), *_adjust_p(parts)], how="diagonal_relaxed")
        counts = {
            "trios": is_trio.sum(),
            "duos": np.sum(self.parent_counts == 1),
            "tested_children": np.sum(is_affected & (self.parent_counts > 0)),
            "control_children": np.sum(is_unaffected & (self.parent_counts > 0)),
            "excluded_pairs": self.excluded_pair_count,
            **{name: (self.calls["inheritance"] == name).sum() for name in INHERITANCE_LABELS},
        }
        label = pl.lit(trait, pl.String).alias("trait")
        return {
            "trios": tests.drop("min_p").with_columns(label),
            "trio_summary": pl.select(
                label, *(pl.lit(v, pl.Int64).alias(k) for k, v in counts.items())
            ),
        }


def _adjust_p(parts: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Add `p_fwer`. The kinds of test have equal weights, and each has Tarone's (1990) correction.

    Tarone's does not count the tests with too few meioses to be significant, which most loci are.
    """
    part_count, adjusted = max(sum(part["p"].count() > 0 for part in parts), 1), []
    for part in parts:
        min_p = np.sort(part.drop_nulls("p")["min_p"].to_numpy()) * part_count
        factors = np.arange(1, min_p.size + 2)
        attainable_counts = min_p.searchsorted(SIGNIFICANCE_LEVEL / factors, "right")
        factor = int(factors[np.argmax(attainable_counts <= factors)]) * part_count
        adjusted.append(part.with_columns(p_fwer=(pl.col("p") * factor).clip(0, 1)))
    return adjusted
