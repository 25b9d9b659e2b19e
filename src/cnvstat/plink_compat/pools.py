"""--segment-group: the sets of calls that cover one marker."""

import numpy as np
import polars as pl

from cnvstat.genome.coverage import Coverage
from cnvstat.genome.intervals import Intervals, find_overlaps
from cnvstat.plink_compat import formatting
from cnvstat.plink_compat.dataset import OutputFiles, PlinkDataset
from cnvstat.plink_compat.filters import KB, TYPE_LABEL
from cnvstat.plink_compat.inputs import to_global_intervals

_CALL_WIDTHS = {"PHE": 8, "CHR": 4, "BP1": 14, "BP2": 14, "KB": 8, "TYPE": 6, "SCORE": 8}


def format_pools(dataset: PlinkDataset, min_size: int) -> OutputFiles:
    members = _find_pool_members(dataset, min_size).with_columns(POOL=pl.format("S{}", "number"))
    members = members.sort(
        "number", "BP1", "BP2", "sample_index", descending=[False, True, True, False]
    )
    widths = {"POOL": 5, **dataset.id_widths, **_CALL_WIDTHS}

    def format_pool_rows(table: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        text = formatting.format_rows(
            table.with_columns(KB=KB), widths, dataset.trait_type.pool_digits
        )
        return table["number"], text + " "

    def format_summary_rows(
        label: str, start: pl.Expr, end: pl.Expr
    ) -> tuple[pl.Series, pl.Series]:
        status = pl.format("{}:{}", pl.sum("case"), pl.len() - pl.sum("case"))
        by_pool = members.group_by("number", "POOL", "CHR")
        table = by_pool.agg(start, end, IID=pl.len(), PHE=status)
        return format_pool_rows(
            table.with_columns(FID=pl.lit(label), TYPE=pl.lit("NA"), SCORE=pl.lit("NA"))
        )

    number, union = format_summary_rows("UNION", pl.min("BP1"), pl.max("BP2"))
    body = formatting.merge_lines_by_group(
        format_pool_rows(
            members.with_columns(formatting.format_numbers(members["PHE"], 4), TYPE=TYPE_LABEL)
        ),
        format_summary_rows("CON", pl.max("BP1"), pl.min("BP2")),
        (number, union + "\n"),
    )
    return {".cnv.overlap": formatting.join_lines(formatting.format_header(widths), body)}


def _find_pool_members(dataset: PlinkDataset, min_size: int) -> pl.DataFrame:
    """Return the calls of each maximal pool, with its `number` among all pools."""
    calls = to_global_intervals(dataset.calls)
    coverage = Coverage.from_intervals(calls, dataset.positions)
    size = coverage.compute_depth()
    # Of two pools of one size, the later has the larger sum of starts, so `key` ranks it.
    key = -np.column_stack([size, coverage.compute_depth(coverage.first)])
    number = np.unique(key, axis=0, return_inverse=True)[1] + 1
    # A pool is maximal if a call starts at its marker, and one ends before the next starts.
    starts = np.unique(coverage.first)
    stops = np.sort(coverage.stop)
    next_stops = stops[stops.searchsorted(starts, "right")]
    marker = starts[next_stops <= np.append(starts[1:], size.size)]
    marker = marker[size[marker] >= min_size]
    call_indices, pool = find_overlaps(
        calls, Intervals(dataset.positions[marker], dataset.positions[marker])
    )
    return dataset.calls[call_indices].with_columns(number=number[marker][pool])
