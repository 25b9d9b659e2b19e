"""The combined p-value and effect of each test."""

from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl
from scipy.special import comb, expit, ndtri

from cnvstat.array_types import FloatArray
from cnvstat.events import record_note
from cnvstat.methods.meta.alignment import TEST_INDEX, AlignedStudies
from cnvstat.methods.meta.events import add_hazard_ratios, convert_events_to_cases
from cnvstat.methods.tables import get_floats
from cnvstat.models.logistic import MIN_CELL_COUNT
from cnvstat.stats.meta import (
    CarrierFits,
    combine_z_scores,
    compute_two_sided_p,
    pool_effects,
    pool_likelihoods,
)
from cnvstat.stats.mixture import MIN_P_VALUE
from cnvstat.stats.multiple_testing import adjust_benjamini_hochberg
from cnvstat.stats.score import build_label_series
from cnvstat.stats.summed_scores import compute_summed_tails

# Returns a column with shape (tests, studies), and NaN where a study lacks a test.
MatrixGetter = Callable[[str], FloatArray]

_SUMMED_COLUMNS = (
    *("n", "events", "carriers", "case_carriers", "control_carriers"),
    *("event_carriers", "censored_carriers"),
)
_INDICATOR_MODELS = (
    *("del", "dup", "any", "rare_del", "rare_dup", "rare_any"),
    *("recessive", "lof", "whole_dup"),
)
_RANDOM_COLUMNS = "beta_random", "se_random", "p_random", "tau2", "i2", "p_heterogeneity"
# A study's calibrated z is normal, and loses no power, from this null variance of the case count.
_MIN_NORMAL_INFORMATION = 50
# Sparse estimates may have this fraction of the weight in an inverse-variance mean.
_MAX_SPARSE_FRACTION = 0.1
# Studies whose residual standard deviations differ by more are taken to use different units.
_MAX_SD_RATIO = 2
_MIXED_UNITS_NOTE = "no estimate: the trait's scale differs between the studies"
_MASKED_NOTE = "no estimate: masked in a study; p allows for the selection of the others"
_NOTES = (
    "no random effects: too few carriers are cases or controls",
    "no random effects, and beta is biased: too few carriers are cases or controls; use p",
    "no estimate: too few carriers are cases or controls",
)


def combine_studies(studies: AlignedStudies) -> pl.DataFrame:
    """Return one row per test.

    `p` tests the sum of the studies' scores. `beta`, `se` and `p_asymptotic` are the fixed-effect
    estimate.
    """
    rows, is_tested = studies.rows, pl.col("p").is_not_null()
    table = rows.group_by(TEST_INDEX, maintain_order=True).agg(
        *(pl.col(name).drop_nulls().first() for name in studies.label_columns),
        is_tested.sum().cast(pl.Int64).alias("studies"),
        *(_sum_unless_masked(name) for name in _SUMMED_COLUMNS if name in rows),
    )
    rows = convert_events_to_cases(rows)
    rows = rows.with_columns(_get_orientation(rows))
    test_indices, study_indices = rows[TEST_INDEX].to_numpy(), rows["study"].to_numpy()

    @cache
    def get_matrix(column: str) -> FloatArray:
        matrix = np.full((len(table), studies.study_count), np.nan)
        if column in rows:
            values = rows[column]
            if column == "beta_method":
                values = values.replace_strict({"log_f": 1, "firth": 2}, default=0)
            matrix[test_indices, study_indices] = get_floats(values.to_frame(), column)
        return matrix

    beta, z, information = map(get_matrix, ("beta", "z_calibrated", "information"))
    se = np.where(get_matrix("se") == 0, np.nan, get_matrix("se"))
    is_masked = ~np.isnan(get_matrix("p")) & np.isnan(z) & np.isnan(beta)
    is_calibrated = ~np.isnan(z).all(axis=1)
    # Other programs' tables have only a two-sided p-value and an estimate.
    z = np.where(np.isnan(z), -ndtri(get_matrix("p").clip(MIN_P_VALUE) / 2) * np.sign(beta), z)
    information = np.where(np.isnan(information), se**-2.0, information)
    statistic, p, p_method = _test_summed_scores(z, information, get_matrix)
    effects, notes = _pool_estimates(beta, se, get_matrix)
    # Masking depends on the outcome, so p is corrected for the possible sets of unmasked studies.
    used_count = np.count_nonzero(~np.isnan(z), axis=1)
    masked_count = np.count_nonzero(is_masked, axis=1)
    p = np.minimum(p * comb(used_count + masked_count, used_count), 1)
    has_mixed_units = table["trait"].is_in(_find_mixed_unit_traits(rows)).to_numpy()
    for values in effects.values():
        values[(masked_count > 0) | has_mixed_units] = np.nan
    notes = notes.scatter(np.flatnonzero(has_mixed_units), _MIXED_UNITS_NOTE)
    notes = notes.scatter(np.flatnonzero(masked_count), _MASKED_NOTE)
    # Wald's test can be too small for rare carriers, and heterogeneity only adds uncertainty.
    effects["p_random"] = np.maximum(effects["p_random"], np.where(is_calibrated, p, 0))
    signs = pl.DataFrame(np.select([z > 0, z < 0, z == 0], list("+-0"), "?"), orient="row")
    if_tested = pl.when(pl.col("studies") > 0)
    table = (
        table.drop(TEST_INDEX)
        .with_columns(
            direction=signs.select(pl.concat_str(pl.all())).to_series(),
            statistic=statistic,
            **effects,
            p=p,
            p_asymptotic=compute_two_sided_p(effects["beta"] / effects["se"]),
            p_method=p_method,
            q=_adjust_within_traits(p, table.select("^(trait|stratum)$")),
            note=if_tested.then(notes).otherwise(pl.lit("no study could test it")),
        )
        .fill_nan(None)
    )
    return add_hazard_ratios(table, rows)


def _sum_unless_masked(name: str) -> pl.Expr:
    counts = pl.col(name).filter(pl.col("p").is_not_null())
    return pl.when(counts.null_count() == 0).then(counts.sum())


def _find_mixed_unit_traits(rows: pl.DataFrame) -> list[str]:
    """Return the continuous traits whose slopes cannot be averaged, and record the reason."""
    if not {"beta_method", "information"} <= set(rows.columns):
        return []
    # A competitive test widens some standard errors, so a low quantile is used.
    sd = (pl.col("se") * pl.col("information").sqrt()).quantile(0.25).alias("sd")
    by_study = rows.filter(pl.col("beta_method") == "ols").group_by("trait", "study").agg(sd)
    ranges = by_study.group_by("trait").agg(low=pl.min("sd"), high=pl.max("sd")).sort("trait")
    mixed = ranges.filter(pl.col("high") > _MAX_SD_RATIO * pl.col("low"))
    for trait, low, high in mixed.rows():
        record_note(
            f"The residual standard deviation of {trait} ranges from {low:.3g} to {high:.3g}, so "
            "its slopes are not combined; p is unaffected. Use one unit, or --rank-normal."
        )
    return mixed["trait"].to_list()


def _get_orientation(rows: pl.DataFrame) -> pl.Expr:
    """Return 1 for the regressor of a scan that is a carrier indicator, -1 for its negative."""
    required = {"model", "case_carriers", "carriers", "statistic", "information", "beta_method"}
    if "measure" in rows or not required <= set(rows.columns):
        return pl.lit(None, pl.Float64).alias("orientation")
    is_indicator, statistic = pl.col("model").is_in(_INDICATOR_MODELS), pl.col("statistic")
    # Another model equals an indicator where a locus has one type of call, such as only deletions.
    locus = [name for name in ("gene", "name", "chrom", "start", "end") if name in rows]
    same_regressor = ["study", "trait", *locus, "carriers", "information", statistic.abs()]
    reference = pl.when(is_indicator).then(statistic).max().over(same_regressor)
    orientation = pl.when(is_indicator).then(1.0).otherwise((statistic * reference).sign())
    return (
        pl.when(pl.col("case_carriers").is_not_null() & (orientation != 0))
        .then(orientation)
        .alias("orientation")
    )


def _test_summed_scores(
    z: FloatArray, information: FloatArray, get_matrix: MatrixGetter
) -> tuple[FloatArray, FloatArray, pl.Series]:
    """Return the combined z, its p-value and the name of its method."""
    statistic = combine_z_scores(z, information)
    p, carriers = compute_two_sided_p(statistic), get_matrix("trials")
    orientation = _get_common_orientation(get_matrix)
    score = orientation * get_matrix("statistic") * np.sqrt(information)
    with np.errstate(invalid="ignore", divide="ignore"):
        risk = (get_matrix("case_carriers") - score) / carriers
    is_count = (get_matrix("orientation") == orientation) & (information < _MIN_NORMAL_INFORMATION)
    # Counts that imply less variance than `information` do not describe the whole regressor.
    is_count &= information < 1.01 * carriers * risk * (1 - risk)
    score = np.where(is_count, score, orientation * z * np.sqrt(information))
    mask = is_count.any(axis=1)
    parts = score, information, carriers, np.where(is_count, risk, np.nan)
    two_sided, mid_p = compute_summed_tails(*(values[mask] for values in parts)).T
    direction = np.copysign(1, np.nansum(score[mask], axis=1)) * orientation[mask, 0]
    p[mask] = two_sided.clip(MIN_P_VALUE, 1)
    statistic[mask] = -ndtri(mid_p.clip(MIN_P_VALUE, 1 - 1e-9)) * direction
    return statistic, p, build_label_series(("weighted z", "convolution"), mask, np.isnan(p))


def _get_common_orientation(get_matrix: MatrixGetter) -> FloatArray:
    """Return the orientation of most studies, with shape (tests, 1)."""
    return np.where(np.nansum(get_matrix("orientation"), axis=1, keepdims=True) < 0, -1.0, 1.0)


def _pool_estimates(
    beta: FloatArray, se: FloatArray, get_matrix: MatrixGetter
) -> tuple[dict[str, FloatArray], pl.Series]:
    """Return the pooled effects, and a note for those based on too few carriers."""
    cases, controls = get_matrix("case_carriers"), get_matrix("control_carriers")
    is_log_f, is_firth = get_matrix("beta_method") == 1, get_matrix("beta_method") == 2
    is_known, min_count = ~np.isnan(beta + se), np.minimum(cases, controls)
    is_sparse = is_known & (min_count < MIN_CELL_COUNT)
    weights = np.where(is_known, se**-2.0, 0)
    max_weight = _MAX_SPARSE_FRACTION * weights.sum(axis=1)
    effects = pool_effects(beta, se)

    # Each estimating equation, cases - Σ risk + penalty = 0, gives the carriers' fitted risk.
    orientation = _get_common_orientation(get_matrix)
    prior = expit(orientation * beta)
    with np.errstate(invalid="ignore", divide="ignore"):
        risk = (cases + is_log_f * (0.5 - prior) + is_firth / 2) / (cases + controls + is_firth)
    information = weights - is_log_f * prior * (1 - prior)
    is_binomial = (get_matrix("orientation") == orientation) & (risk * (1 - risk) > 0)
    is_binomial &= is_known & (information > 0)
    by_counts = is_sparse.any(axis=1) & (is_binomial | ~is_known).all(axis=1)
    fits = CarrierFits(cases, cases + controls, np.where(is_binomial, risk, np.nan), information)
    pooled, effects["se"][by_counts] = pool_likelihoods(orientation * beta, fits, by_counts)
    effects["beta"][by_counts] = pooled * orientation[by_counts, 0]

    # Where cases are rare, Firth's penalty turns no case among the carriers into an increased risk.
    is_reversed = is_firth & (min_count == 0) & (beta * get_matrix("z_calibrated") <= 0)
    is_withheld = ~by_counts & (np.sum(weights * is_reversed, axis=1) > max_weight)
    is_unreliable = np.sum(weights * is_sparse, axis=1) > max_weight
    for name, values in effects.items():
        values[is_unreliable if name in _RANDOM_COLUMNS else is_withheld] = np.nan
    note_indices = np.where(is_withheld, 2, ~by_counts)
    return effects, build_label_series(_NOTES, note_indices, ~is_unreliable)


def _adjust_within_traits(p: FloatArray, traits: pl.DataFrame) -> FloatArray:
    q = np.empty(p.size)
    for indices in traits.with_row_index().group_by(traits.columns).agg("index")["index"]:
        q[indices.to_numpy()] = adjust_benjamini_hochberg(p[indices.to_numpy()])
    return q
