"""The .reg file: the ranges that calls hit."""

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray
from cnvstat.plink_compat import formatting
from cnvstat.plink_compat.filters import KB, TYPE_LABEL
from cnvstat.plink_compat.flags import Flags
from cnvstat.plink_compat.inputs import to_global_intervals
from cnvstat.plink_compat.ranges import compute_overlap_fractions, find_hits

_CALL_WIDTHS = {"PHE": 8, "CHR": 4, "BP1": 12, "BP2": 12, "TYPE": 6, "KB": 8}
_OVERLAP_COLUMNS = ("OLAP", "OLAP_U", "OLAP_R")


def format_range_report(calls: pl.DataFrame, ranges: pl.DataFrame, flags: Flags) -> str:
    """List the ranges that the calls hit or, with --cnv-exclude, miss."""
    is_hit = _find_hit_ranges(calls, ranges, flags)
    return formatting.join_lines(ranges["line"].filter(is_hit ^ bool(flags.cnv_exclude)))


def format_verbose_range_report(
    calls: pl.DataFrame,
    mapped_calls: pl.DataFrame,
    ranges: pl.DataFrame,
    flags: Flags,
    id_widths: formatting.Widths,
) -> str:
    """List the ranges that the calls hit, each with those of its calls that are on the map."""
    intervals, targets = to_global_intervals(mapped_calls), to_global_intervals(ranges)
    call_indices, range_indices = find_hits(intervals, targets, flags)
    widths = {**id_widths, **_CALL_WIDTHS, **dict.fromkeys(_OVERLAP_COLUMNS, 8)}
    columns = dict(
        zip(
            _OVERLAP_COLUMNS,
            compute_overlap_fractions(intervals[call_indices], targets[range_indices]).values(),
            strict=True,
        )
    )
    table = mapped_calls[call_indices].with_columns(
        **columns, range=range_indices, TYPE=TYPE_LABEL, KB=KB
    )
    table = table.sort("range", "BP1", "BP2", "sample_index")
    displayed = pl.Series(np.flatnonzero(_find_hit_ranges(calls, ranges, flags)))
    titles = f"RANGE (+/- {flags.cnv_border}kb )  [ " + ranges["line"][displayed] + " ]\n"
    lines = formatting.merge_lines_by_group(
        (displayed, titles + formatting.format_header(widths)),
        (table["range"], formatting.format_rows(table, widths, 4)),
        (displayed, titles.str.head(0)),
    )
    return formatting.join_lines(lines)


def _find_hit_ranges(calls: pl.DataFrame, ranges: pl.DataFrame, flags: Flags) -> BoolArray:
    return (
        np.bincount(
            find_hits(to_global_intervals(calls), to_global_intervals(ranges), flags)[1],
            minlength=len(ranges),
        )
        > 0
    )
