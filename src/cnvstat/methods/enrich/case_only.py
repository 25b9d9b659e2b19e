"""Case-only enrichment: are a set's genes hit more often than other genes?

Fisher's test rejects for any set of long genes. It is reported beside two corrections, random
segments and CNVprop, and `p` is the larger of their p-values.
"""

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.methods.base import Tables
from cnvstat.methods.enrich.case_only_data import CaseOnlyData
from cnvstat.methods.enrich.propensity import fit_propensity_model, run_feature_tests
from cnvstat.methods.enrich.segments import RandomSegments
from cnvstat.methods.gene_sets import GeneSetMatrix
from cnvstat.methods.tables import get_floats, run_regression_tests
from cnvstat.options.gene_sets import EnrichOptions
from cnvstat.stats.fisher import compute_fisher_p
from cnvstat.stats.multiple_testing import adjust_benjamini_hochberg
from cnvstat.stats.null_sampling import DrawMatrix
from cnvstat.stats.ranks import compute_rank_sum_p
from cnvstat.stats.resampling import map_draws, to_draw_matrix

# Every set's odds ratio in every draw is stored, for its quantiles.
MAX_SETS_TIMES_SEGMENTS = 10**8


def run_case_only_test(
    data: CaseOnlyData, sets: GeneSetMatrix, probes: IntArray | None, options: EnrichOptions
) -> Tables:
    """Return `enrich`, `cnvprop` and `cnvprop_tests`. `probes` are sorted global positions."""
    if options.segments > (maximum := MAX_SETS_TIMES_SEGMENTS // len(sets.names)):
        raise InputError(
            f"--segments is {options.segments}. With so many sets, specify at most {maximum:,}."
        )
    record_note(
        "Case-only: Fisher's test is confounded by gene size, and the two corrections cannot "
        "distinguish risk from mutability. Test against controls where there are any."
    )
    members = sets.members[:, data.universe].sorted_indices()
    propensities, model = fit_propensity_model(data)
    adjusted = run_regression_tests(model, members.T, thread_count=options.threads)
    table = pl.DataFrame({"set": sets.names}).hstack(
        [
            *_test_hit_counts(data, members),
            *_test_gene_lengths(members, 1000 * propensities["length_mb"].to_numpy()),
            *_test_random_segments(data, members, probes, options),
            *adjusted.select(odds_ratio_cnvprop="odds_ratio", p_cnvprop="p"),
        ]
    )
    reason = (
        pl.when(pl.col("genes") == 0)
        .then(pl.lit("none of the set's genes is in the universe"))
        .when(pl.col("genes") == pl.col("universe"))
        .then(pl.lit("the set is the whole universe"))
        .when(pl.col("p_cnvprop").is_null())
        .then(pl.lit("the genes' features explain which are in the set"))
    )
    table = table.with_columns(
        p=pl.max_horizontal("p_random", "p_cnvprop"), p_method=pl.lit("case-only"), note=reason
    ).fill_nan(None)
    test_columns = pl.col("^(p|p_.*|odds_ratio.*|random_.*)$")
    table = table.with_columns(pl.when(pl.col("note").is_null()).then(test_columns))
    table = table.select(
        pl.lit(data.label).alias("trait"),
        "set",
        pl.lit(data.sample_count, pl.Int64).alias("n"),
        pl.exclude("set", "note"),
        pl.Series("q", adjust_benjamini_hochberg(get_floats(table)), nan_to_null=True),
        "note",
    )
    return {
        "enrich": table,
        "cnvprop": propensities,
        "cnvprop_tests": run_feature_tests(propensities),
    }


def _compute_odds_ratios(
    members: sparse.csr_array, is_hit: DrawMatrix, pseudocount: float = 0
) -> FloatArray:
    """Return the odds ratio of each set (row) in each draw (column)."""
    inside_hit, sizes = members @ is_hit, np.diff(members.indptr)[:, None]
    outside_hit = is_hit.sum(axis=0) - inside_hit
    cells = inside_hit, len(is_hit) - sizes - outside_hit, sizes - inside_hit, outside_hit
    a, d, b, c = (cell + pseudocount for cell in cells)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(a * d / b / c)


def _test_hit_counts(data: CaseOnlyData, members: sparse.csr_array) -> pl.DataFrame:
    sizes = np.diff(members.indptr).astype(np.int64)
    hit_counts = (members @ data.is_hit).astype(np.int64)
    gene_count, total_hit = data.is_hit.size, int(data.is_hit.sum())
    odds_ratios = _compute_odds_ratios(members, to_draw_matrix(data.is_hit.astype(float)))
    return pl.DataFrame({"genes": sizes, "genes_hit": hit_counts}).with_columns(
        universe=pl.lit(gene_count, pl.Int64),
        universe_hit=pl.lit(total_hit, pl.Int64),
        odds_ratio_confounded=odds_ratios[:, 0],
        p_fisher_confounded=compute_fisher_p(hit_counts, sizes, total_hit, gene_count),
    )


def _test_gene_lengths(members: sparse.csr_array, kb: FloatArray) -> pl.DataFrame:
    by_set = np.split(kb[members.indices], members.indptr[1:-1])
    medians = [np.median(lengths) if lengths.size else np.nan for lengths in by_set]
    return pl.DataFrame({"median_kb": medians}).with_columns(
        universe_median_kb=np.median(kb), p_size=compute_rank_sum_p(members, kb)
    )


def _test_random_segments(
    data: CaseOnlyData, members: sparse.csr_array, probes: IntArray | None, options: EnrichOptions
) -> pl.DataFrame:
    """Rank each odds ratio among those of random segments. A pseudocount keeps all finite."""

    def compute_ratios(is_hit: DrawMatrix) -> DrawMatrix:
        return _compute_odds_ratios(members, is_hit, 0.5).astype(np.float32)

    segments = RandomSegments(data, probes)
    segments.report_unmatched_calls()
    blocks = map_draws(
        compute_ratios, segments.draw_gene_hits, options.segments, options.seed, options.threads
    )
    draws = np.hstack(list(blocks))
    observed = compute_ratios(to_draw_matrix(data.is_hit.astype(float)))
    tail_counts = np.minimum(np.sum(draws >= observed, axis=1), np.sum(draws <= observed, axis=1))
    median, low, high = np.quantile(draws, [0.5, 0.025, 0.975], axis=1).astype(float)
    p = np.minimum(2 * (tail_counts + 1) / (options.segments + 1), 1)
    return pl.DataFrame(
        {"odds_ratio_random": median, "random_low": low, "random_high": high, "p_random": p}
    )
