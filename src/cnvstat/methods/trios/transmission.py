"""The transmission test (Spielman et al. 1993) by locus, gene, gene set and genome.

Missed and false calls lower the rate at which a child has a parent's call, by an amount that
differs between loci. The test is therefore one-sided, against an upper bound of the null rate.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse, stats

from cnvstat.array_types import BoolArray, FloatArray
from cnvstat.data.cohort import Cohort
from cnvstat.data.loci import Loci, LocusSpec, build_loci
from cnvstat.data.matrices import build_incidence_matrix
from cnvstat.genome.genes import Genes
from cnvstat.methods.gene_sets import GeneSetMatrix
from cnvstat.options.gene_sets import SetNull

# The genome is compared with unaffected children if they have this many meioses per affected one.
_MIN_CONTROL_RATIO = 0.5


@dataclass(frozen=True)
class Units:
    """The loci, genes or sets of one kind of test.

    Attributes:
        labels: One row per unit.
        meioses: The meioses of `select_meioses`, with one for each event and child.
        matrix: Indicator matrix of shape (meioses, units).
        is_competitive: Whether each unit is also compared with all rows of `meioses`.
    """

    labels: pl.DataFrame
    meioses: pl.DataFrame
    matrix: sparse.csc_array
    models: tuple[str, ...] = ("del", "dup")
    is_competitive: BoolArray | None = None

    @classmethod
    def from_loci(cls, unit: str, loci: Loci, meioses: pl.DataFrame) -> Self:
        hits = pl.DataFrame({"call": loci.call_indices, "locus": loci.locus_indices})
        hits = meioses.join(hits.cast(pl.Int64), on="call")
        # A parent passes on one haplotype of a locus, however many calls it has there.
        hits = _select_longest(hits, "locus", "child", "role", "model")
        indices = np.arange(len(hits)), hits["locus"].to_numpy()
        labels = loci.table.rename({"gene": "name"}, strict=False).with_columns(unit=pl.lit(unit))
        return cls(labels, hits, build_incidence_matrix(*indices, (len(hits), len(loci))))

    def test_transmission(self, is_affected: BoolArray, is_unaffected: BoolArray) -> pl.DataFrame:
        """Return a row for each unit and model that has a meiosis of an affected child."""
        children = self.meioses["child"].to_numpy()
        is_shared = self.meioses["is_shared"].to_numpy()
        tables = []
        for model in self.models:
            is_selected = (self.meioses["model"] == model).to_numpy() | (model == "any")
            cases, controls = is_selected & [is_affected[children], is_unaffected[children]]
            masks = {"transmitted": cases & is_shared, "untransmitted": cases & ~is_shared}
            masks["control_transmitted"] = controls & is_shared
            masks["control_untransmitted"] = controls & ~is_shared
            counts = {name: self._sum_by_unit(m).astype(np.int64) for name, m in masks.items()}
            table = self.labels.with_row_index().with_columns(
                **counts, model=pl.lit(model), expected=self._compute_expected(cases, is_shared)
            )
            tables.append(table.filter(pl.col("transmitted") + pl.col("untransmitted") > 0))
        return _add_p_values(pl.concat(tables).sort("index", maintain_order=True).drop("index"))

    def _sum_by_unit(self, values: np.ndarray) -> FloatArray:
        return np.asarray(values.astype(float) @ self.matrix)

    def _compute_expected(self, mask: BoolArray, is_shared: BoolArray) -> FloatArray:
        expected = self._sum_by_unit(mask * self.meioses["null_rate"].to_numpy())
        if self.is_competitive is None:
            return expected
        bins = self.meioses["size_bin"].to_numpy()
        rates = np.bincount(bins, mask & is_shared) / np.maximum(np.bincount(bins, mask), 1)
        return np.maximum(expected, self.is_competitive * self._sum_by_unit(mask * rates[bins]))


def build_units(
    cohort: Cohort,
    meioses: pl.DataFrame,
    genes: Genes | None,
    sets: GeneSetMatrix | None,
    set_null: SetNull,
) -> list[Units]:
    """Return the loci, with all calls, and the genes, sets and genome, with the rare calls."""
    # Loci are built from the parents' calls, so that they do not depend on the transmissions.
    calls, call_indices = np.unique(meioses["call"].to_numpy(), return_inverse=True)
    cohort = replace(cohort, call_rows=cohort.calls[calls], neutral_segments=cohort.calls.clear())
    meioses = meioses.with_columns(call=call_indices)
    rare, models = meioses.filter("is_rare"), ("del", "dup", "any")
    loci = build_loci(cohort, LocusSpec("cluster" if cohort.sites is None else "site"))
    units = [Units.from_loci("locus", loci, meioses)]
    if genes is not None:
        units.append(Units.from_loci("gene", build_loci(cohort, LocusSpec("gene", genes)), rare))
    if genes is not None and sets is not None:
        hits = units[-1].meioses.with_columns(row=pl.struct("event", "child").rank("dense") - 1)
        events = _select_longest(hits, "row").sort("row")
        indices = hits["row"].cast(pl.Int64).to_numpy(), hits["locus"].to_numpy()
        gene_matrix = build_incidence_matrix(*indices, (len(events), len(genes)))
        matrix = sparse.csc_array(gene_matrix @ sets.members.T > 0, dtype=float)
        labels = pl.DataFrame({"name": sets.names, "unit": "set"})
        units.append(Units(labels, events, matrix, models, sets.select_competitive(set_null)))
    events = _select_longest(rare, "event", "child")
    matrix = sparse.csc_array(np.ones((len(events), 1)))
    return [*units, Units(pl.DataFrame({"unit": ["genome"]}), events, matrix, models)]


def _select_longest(meioses: pl.DataFrame, *keys: str) -> pl.DataFrame:
    ordered = meioses.sort("length", "call", "child", *keys[:1], descending=True)
    return ordered.unique(keys, keep="first", maintain_order=True)


def _add_p_values(table: pl.DataFrame) -> pl.DataFrame:
    """Add `p`, `p_method`, and `min_p`, the smallest p-value that the margins permit."""
    transmitted, control_transmitted, expected = (
        table[name].to_numpy() for name in ("transmitted", "control_transmitted", "expected")
    )
    count = transmitted + table["untransmitted"].to_numpy()
    control_count = control_transmitted + table["control_untransmitted"].to_numpy()
    # With unequal rates, the binomial tail at their mean is an upper bound (Hoeffding 1956).
    rate = np.minimum(expected / count, 1)
    p, min_p = stats.binom.sf(transmitted - 1, count, rate), rate**count
    # Unaffected children have the same errors, which makes this test the more powerful one.
    is_compared = (table["unit"] == "genome").to_numpy()
    is_compared = is_compared & (control_count >= _MIN_CONTROL_RATIO * count)
    total, shared = count + control_count, transmitted + control_transmitted
    margins = total[is_compared], shared[is_compared], count[is_compared]
    p[is_compared] = stats.hypergeom.sf(transmitted[is_compared] - 1, *margins)
    return table.with_columns(
        test=pl.lit("transmission"),
        expected=np.where(is_compared, count * shared / total, expected),
        p=p,
        min_p=np.where(is_compared, 0, min_p),
        p_method=pl.Series(["binomial", "fisher"]).gather(is_compared.astype(np.int64)),
    )
