"""--cnv-enrichment-test: the phenotype regressed on the ranges that a sample's calls hit."""

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import BoolArray, FloatArray
from cnvstat.errors import InputError
from cnvstat.formatting import format_count, join_with_and
from cnvstat.models.linear import LinearModel
from cnvstat.models.logistic import LogisticModel
from cnvstat.plink_compat import formatting
from cnvstat.plink_compat.dataset import OutputFiles, PlinkDataset
from cnvstat.plink_compat.flags import Flags
from cnvstat.plink_compat.log import log_info, log_warning
from cnvstat.plink_compat.permutation import PermutationTest
from cnvstat.plink_compat.samples import load_covariates
from cnvstat.stats.batched_regression import (
    make_linear_slope_estimator,
    make_logistic_slope_estimator,
)

MAX_CLUSTERS = 100

_MODELS = {0: [], 1: ["NSEG"], 2: ["AVGKB"], 3: ["TOTKB"], 4: ["NSEG", "AVGKB"]}
_MAX_CORRELATION = 0.999


def run_enrichment_test(dataset: PlinkDataset, flags: Flags) -> OutputFiles:
    columns = [
        *load_covariates(dataset.samples, flags),
        *_build_call_terms(dataset, flags.cnv_model),
    ]
    names = [column.name for column in columns]
    terms = np.column_stack([column.cast(pl.Float64).to_numpy() for column in columns])
    sample_mask = _select_samples(dataset, terms)
    terms, trait, clusters = (
        terms[sample_mask],
        dataset.trait_values[sample_mask],
        dataset.samples["cluster"].filter(sample_mask),
    )
    design = np.column_stack([terms, _build_cluster_indicators(clusters)])

    beta, p, empirical = np.full((3, len(names)), np.nan)
    dumps: OutputFiles = {}
    if reason := _find_invalidity_reason(design, names, trait, flags.vif):
        log_warning(f"the enrichment model cannot be fitted: {reason}.")
    else:
        beta, p = np.array(
            [_fit_term(design, k, trait, dataset.trait_type.is_logistic) for k in range(len(names))]
        ).T
        if unestimated := [
            name for name, value in zip(names, beta, strict=True) if np.isnan(value)
        ]:
            log_warning(
                f"no estimate for {', '.join(unestimated)}: the terms separate the phenotypes. "
                "`cnvstat enrich` gives a penalised estimate and a valid p-value."
            )
        if flags.mperm:
            make_estimator = (
                make_logistic_slope_estimator
                if dataset.trait_type.is_logistic
                else make_linear_slope_estimator
            )
            slopes = make_estimator(design)
            permutation = PermutationTest.from_clusters(
                dataset.trait_type.center_values(trait), clusters, flags
            )
            result, dumps = permutation.run_statistics(lambda block: slopes(block)[: len(names)])
            empirical = result.p
    table = pl.DataFrame({"TEST": names, "BETA": beta, "P": p, "EMP1": empirical})
    files: OutputFiles = {
        ".cnv.burden": formatting.format_table(table, {"TEST": 12, "BETA": 12, "P": 12})
    }
    if flags.mperm:
        files[".cnv.burden.mperm"] = formatting.format_table(table, {"TEST": 8, "EMP1": 12}, 4)
    return files | dumps


def _build_call_terms(dataset: PlinkDataset, model: int | None) -> pl.DataFrame:
    names = _MODELS[4 if model is None else model]
    if dataset.totals["NSEG"].n_unique() == 1:
        names = [name for name in names if name != "NSEG"]
    mean_kb = dataset.totals["KB"].to_numpy().sum() / max(len(dataset.calls), 1)
    terms = dataset.totals.with_columns(
        GCNT="COUNT", TOTKB="KB", AVGKB=pl.when(pl.col("NSEG") > 0).then("KBAVG").otherwise(mean_kb)
    )
    return terms.select("GCNT", *names)


def _select_samples(dataset: PlinkDataset, terms: FloatArray) -> BoolArray:
    """Exclude samples with a missing covariate, and those in uninformative clusters."""
    is_complete = np.asarray(~np.isnan(terms).any(axis=1))
    if count := int((~is_complete).sum()):
        log_warning(f"{format_count(count, 'sample')} excluded because of a missing covariate.")
    is_informative = dataset.trait_type.find_informative_samples(dataset.samples, is_complete)
    if count := int((is_complete & ~is_informative).sum()):
        log_warning(
            f"{format_count(count, 'sample')} excluded in clusters with a single phenotype."
        )
    return is_informative


def _build_cluster_indicators(clusters: pl.Series) -> FloatArray:
    levels, level = np.unique(clusters.rank("dense").fill_null(0), return_inverse=True)
    if levels.size > MAX_CLUSTERS:
        raise InputError(
            f"The enrichment test adjusts for at most {MAX_CLUSTERS} clusters, and there are "
            f"{levels.size:,}. Merge clusters, or use `cnvstat enrich`."
        )
    if levels.size > 1:
        log_info(f"Adjusting for {levels.size} clusters by indicator terms")
    return np.asarray(level[:, None] == np.arange(1, levels.size), dtype=float)


def _find_invalidity_reason(
    design: FloatArray, names: list[str], trait: FloatArray, max_inflation: float
) -> str | None:
    """Return why PLINK would reject the model, or None. `names` omits the indicators."""
    if trait.size <= design.shape[1] + 1:
        return "there are too few samples"
    if np.ptp(trait) == 0:
        return "all samples have the same phenotype"
    if (constant := np.ptp(design, axis=0) <= 1e-12 * np.abs(design).max(axis=0)).any():
        return f"{names[constant.argmax()]} is constant"
    correlation = np.atleast_2d(np.corrcoef(design.T))
    if len(
        collinear_pairs := np.argwhere(
            np.triu(correlation[: len(names), : len(names)], 1) > _MAX_CORRELATION
        )
    ):
        pair = join_with_and(names[k] for k in collinear_pairs[0])
        return f"{pair} correlate above {_MAX_CORRELATION}"
    values, vectors = np.linalg.eigh(correlation)
    inflation = (vectors**2 @ (1 / values.clip(1e-30)))[: len(names)]
    if inflation.max() > min(max_inflation, 1e9):
        return f"the variance inflation of {names[inflation.argmax()]} is above --vif"
    return None


def _fit_term(
    design: FloatArray, term: int, trait: FloatArray, is_logistic: bool
) -> tuple[float, float]:
    """Return a term's coefficient and Wald p-value, given all the others."""
    others = np.delete(design, term, 1)
    # Firth's penalty, unlike the default, applies only where the likelihood has no maximum.
    null = (
        LogisticModel.fit(trait, others, estimator="firth")
        if is_logistic
        else LinearModel.fit(trait, others)
    )
    # A column without zeros is fitted on all samples, which is exact to the printed digits.
    matrix = sparse.csc_array(design[:, [term]] - design[:, term].mean())
    fit = null.estimate_effects(matrix, null.compute_scores(matrix))
    return (np.nan, np.nan) if fit.penalized[0] else (fit.beta[0], fit.p[0])
