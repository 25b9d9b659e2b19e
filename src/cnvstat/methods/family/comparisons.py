"""The paper's comparison method: nearest-integer calls, a Mendelian check and a regression."""

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.methods.family.dataset import FamilyData
from cnvstat.methods.family.designs import is_eligible, standardize_covariates
from cnvstat.models.logistic import LogisticModel
from cnvstat.options.family import FamilyModelOptions


def call_nearest_integers(data: FamilyData) -> pl.DataFrame:
    """Return the columns `nearest` (each individual's rounded mean) and `mendelian_error`.

    With parents rounded to f and m, a child is consistent from ⌊f/2⌋ + ⌊m/2⌋ to ⌈f/2⌉ + ⌈m/2⌉.
    """
    pedigree = data.pedigree
    nearest = np.floor(data.compute_individual_means(data.wells["estimate"].to_numpy()) + 0.5)
    halves = nearest[[pedigree.father, pedigree.mother]] / 2
    is_inconsistent = (nearest < np.floor(halves).sum(axis=0)) | (
        nearest > np.ceil(halves).sum(axis=0)
    )
    is_testable = ~pedigree.is_founder & ~np.isnan(nearest + halves.sum(axis=0))
    return pl.select(
        nearest=pl.Series(nearest, nan_to_null=True).cast(pl.Int64),
        mendelian_error=pl.when(pl.Series(is_testable)).then(pl.Series(is_inconsistent)),
    )


def fit_nearest_integer_regression(
    data: FamilyData, copies: pl.DataFrame, exposure: pl.Expr, options: FamilyModelOptions
) -> pl.DataFrame:
    """Regress status on `exposure`, ignoring call uncertainty and relatedness."""
    individuals = np.flatnonzero(is_eligible(data, options))
    y, beta, se, low, high = data.status[individuals], *np.full((4, 1), np.nan)
    if 0 < y.sum() < y.size:
        exposures = copies.group_by("FID", "IID").agg(exposure=exposure)
        x = data.pedigree.individuals[individuals].join(
            exposures, ["FID", "IID"], maintain_order="left"
        )
        null = LogisticModel.fit(y, standardize_covariates(data, individuals)[0])
        matrix = sparse.csc_array(x.select("exposure").to_numpy().astype(float))
        estimates = null.estimate_effects(matrix, null.compute_scores(matrix))
        beta, se, (low, high) = estimates.beta, estimates.se, estimates.interval
    ratios = dict(zip(("odds_ratio", "ci_low", "ci_high"), np.exp([beta, low, high]), strict=True))
    table = pl.DataFrame({"test": "logistic", "origin": "all", "n": y.size, "beta": beta, "se": se})
    return table.with_columns(**ratios).cast({"n": pl.Int64}).fill_nan(None)
