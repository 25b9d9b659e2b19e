"""--cnv-indiv-perm: summaries of each sample's calls, compared between cases and controls."""

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.errors import InputError
from cnvstat.plink_compat import formatting
from cnvstat.plink_compat.dataset import OutputFiles, PlinkDataset
from cnvstat.plink_compat.flags import Flags
from cnvstat.plink_compat.permutation import PermutationTest
from cnvstat.plink_compat.traits import MISSING_VALUE
from cnvstat.stats.null_sampling import DrawMatrix
from cnvstat.stats.resampling import compute_weighted_sums

# Each measure is the sum of one column of `_build_columns` divided by the sum of another.
_MEASURES = {
    "RATE": ("calls", "samples"),
    "PROP": ("carrier", "samples"),
    "KBTOT": ("kb", "carrier"),
    "KBAVG": ("mean_kb", "carrier"),
    "GRATE": ("count", "samples"),
    "GPROP": ("has_hit", "samples"),
    "GRICH": ("count_per_kb", "has_length"),
    "GRICH2": ("baseline", "samples"),
}


def run_burden_test(dataset: PlinkDataset, flags: Flags) -> OutputFiles:
    if dataset.samples["case"].n_unique() < 2:
        raise InputError("--cnv-indiv-perm requires both cases and controls. Check the filters.")
    columns = _build_columns(dataset.totals)
    weights = columns.to_numpy(order="c")
    names = list(_MEASURES)[: 8 if flags.cnv_count_baseline else 7]
    numerators, denominators = np.array(
        [[columns.columns.index(c) for c in _MEASURES[n]] for n in names]
    ).T
    totals = weights.sum(axis=0)[:, None]

    def compute_means(sums: FloatArray) -> FloatArray:
        return np.asarray(
            sums[numerators] / np.maximum(sums[denominators], 1) * (sums[denominators] > 0)
        )

    def compute_differences(block: DrawMatrix) -> FloatArray:
        in_cases = compute_weighted_sums(weights, block)
        difference = compute_means(in_cases) - compute_means(totals - in_cases)
        return np.abs(difference) if flags.cnv_test_2sided else difference

    def summarize_groups(
        labels: list[str], groups: list[str], group: IntArray, empty: int
    ) -> pl.DataFrame:
        """Return each group's call count and means, with `empty` for a group without calls."""
        cells = {}
        for status, value in ("AFF", 1), ("UNAFF", 0):
            rows = (dataset.trait_values == value) & (group >= 0)
            sums = np.array(
                [np.bincount(group[rows], w, len(groups)) for w in weights[rows].T], float
            )
            measures = np.where(sums[0] > 0, compute_means(sums), empty)[: len(labels)]
            cells[status] = np.vstack([sums[:1], measures]).ravel()
        tests = np.repeat(["N", *labels], len(groups))
        return pl.DataFrame({"TEST": tests, "GRP": groups * (len(labels) + 1), **cells})

    displayed = names if flags.cnv_count else names[:4]
    renamed = [*displayed[:2], "TOTKB", "AVGKB", *displayed[4:]]
    table = summarize_groups(renamed, ["ALL"], np.zeros(len(weights), dtype=np.int64), 0)
    cluster = dataset.samples["cluster"]
    if len(clusters := cluster.drop_nulls().unique(maintain_order=True).to_list()) > 1:
        cluster_codes = cluster.cast(pl.Enum(clusters)).to_physical().cast(pl.Int64).fill_null(-1)
        table = table.vstack(
            summarize_groups(displayed, clusters, cluster_codes.to_numpy(), MISSING_VALUE)
        )

    result, dumps = PermutationTest.from_clusters(
        dataset.trait_values, cluster, flags
    ).run_statistics(compute_differences)
    tests = pl.DataFrame({"CHR": "S", "SNP": names, "EMP1": result.p})
    widths = {"CHR": 4, "SNP": formatting.compute_column_width(dataset.markers["SNP"]), "EMP1": 12}
    return {
        ".cnv.grp.summary": formatting.format_table(
            table, {"TEST": 12, "GRP": 8, "AFF": 12, "UNAFF": 12}, 4
        ),
        ".cnv.summary.mperm": formatting.format_table(tests, widths, header_end=" "),
        **dumps,
    }


def _build_columns(totals: pl.DataFrame) -> pl.DataFrame:
    count, baseline = (pl.col(c) if c in totals else pl.lit(0) for c in ("COUNT", "BASELINE"))
    return totals.select(
        calls="NSEG",
        samples=1,
        carrier=pl.col("NSEG") > 0,
        kb="KB",
        mean_kb="KBAVG",
        count=count,
        has_hit=count > 0,
        count_per_kb=pl.when(pl.col("KB") > 0).then(count / pl.col("KB")).otherwise(0),
        has_length=pl.col("KB") > 0,
        baseline=baseline,
    ).cast(pl.Float64)
