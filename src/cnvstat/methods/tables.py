"""The columns that result tables have in common."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray
from cnvstat.data.group_tests import count_group_members
from cnvstat.data.phenotypes import Phenotype
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.models.base import NullModel
from cnvstat.models.interaction import InteractionModel
from cnvstat.stats.multiple_testing import adjust_benjamini_hochberg

_LAST_COLUMNS = ("p", "p_asymptotic", "p_method", "q", "note")


def count_carriers(phenotype: Phenotype, matrix: sparse.csc_array) -> pl.DataFrame:
    """Count the samples with a stored entry in each column, in total and by outcome group."""
    counts = np.diff(matrix.indptr).astype(np.int64)
    totals = {"n": len(phenotype)} | phenotype.totals
    table = {name: np.full(counts.size, total) for name, total in totals.items()}
    table["carriers"] = counts
    for name, group in phenotype.groups.items():
        table[f"{name}_carriers"] = count_group_members(matrix, group)
    return pl.DataFrame(table)


def run_regression_tests(
    model: NullModel,
    matrix: sparse.csc_array,
    *,
    penalize: bool = False,
    thread_count: int | None = None,
) -> pl.DataFrame:
    """Test and estimate each column. `statistic` is the score's z; `p_asymptotic` is Wald's."""
    scores = model.compute_scores(matrix)
    tail = model.compute_tail(matrix, scores, thread_count)
    effects = model.estimate_effects(matrix, scores, penalize=penalize, thread_count=thread_count)
    columns: dict[str, Any] = {"statistic": scores.z, "beta": effects.beta, "se": effects.se}
    if effects.scale.ratio_column is not None:
        columns[effects.scale.ratio_column] = effects.scale.to_reported(effects.beta)
    columns["ci_low"], columns["ci_high"] = map(effects.scale.to_reported, effects.interval)
    columns |= {
        "beta_method": effects.method,
        "z_calibrated": tail.calibrated_z,
        "information": scores.information,
        "p": tail.p,
        "p_asymptotic": effects.p,
        "p_method": tail.method,
    }
    if isinstance(model, InteractionModel):
        columns["p_interaction"] = model.compute_interaction_p(matrix, thread_count)
    return pl.DataFrame(columns, nan_to_null=True)


def get_floats(table: pl.DataFrame, column: str = "p") -> FloatArray:
    """Return `column` as an array, with NaN for nulls."""
    return table[column].cast(pl.Float64).fill_null(np.nan).to_numpy()


def assemble_result_table(phenotype: Phenotype, *parts: pl.DataFrame) -> pl.DataFrame:
    """Join `parts` side by side, and add the trait, `q` and the reason for each missing p-value.

    A part may supply its own `q`, and its own `note` for some rows.
    """
    table = pl.DataFrame([column for part in parts for column in part])
    if "q" not in table:
        table = table.with_columns(q=adjust_benjamini_hochberg(get_floats(table)))
    reason = (
        pl.when(pl.col("p").is_not_null())
        .then(None)
        .when(pl.col("carriers") == 0)
        .then(pl.lit("no carrier"))
        .when(pl.col("carriers") == pl.col("n"))
        .then(pl.lit("all samples are carriers, and the covariates explain their differences"))
        .otherwise(pl.lit("the covariates or the background explain which samples are carriers"))
    )
    table = table.with_columns(note=pl.coalesce("note", reason) if "note" in table else reason)
    last = [name for name in _LAST_COLUMNS if name in table]
    trait = pl.lit(phenotype.name).alias("trait")
    return table.select(trait, pl.exclude(last), *last).fill_nan(None)


def sort_by_position(table: pl.DataFrame, chromosomes: Chromosomes) -> pl.DataFrame:
    """Sort loci in genome order. Rows with one position keep their order."""
    if len(table) < 2:
        return table
    return table.sort(chromosomes.get_indices(table["chrom"]), "start", "end", maintain_order=True)
