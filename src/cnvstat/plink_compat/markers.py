"""The map: the positions at which calls end and are tested."""

import polars as pl

from cnvstat.errors import InputError
from cnvstat.plink_compat.checks import FROM_FLAGS, TO_FLAGS
from cnvstat.plink_compat.flags import Flags
from cnvstat.plink_compat.formatting import format_rows, join_lines
from cnvstat.plink_compat.inputs import parse_chromosome_code


def build_markers(calls: pl.DataFrame) -> pl.DataFrame:
    """Return markers at both ends of each call, and at the base after its end."""
    ends = pl.col("BP1"), pl.col("BP2"), pl.col("BP2") + 1
    markers = pl.concat(calls.select("CHR", BP=end) for end in ends).unique().sort("CHR", "BP")
    return markers.with_columns(SNP=pl.format("p{}-{}", "CHR", "BP"))


def format_map(markers: pl.DataFrame) -> str:
    columns = dict.fromkeys(["CHR", "SNP", "CM", "BP"], 0)
    return join_lines(format_rows(markers.with_columns(CM=0), columns, separator="\t"))


def filter_by_window(markers: pl.DataFrame, flags: Flags) -> pl.DataFrame:
    if flags.chr is None:
        return markers
    markers = markers.filter(pl.col("CHR").eq_missing(parse_chromosome_code(str(flags.chr))))
    location = f"on chromosome {flags.chr}"
    if flags.select_specified(*FROM_FLAGS):
        first, last = _get_position(flags, FROM_FLAGS), _get_position(flags, TO_FLAGS)
        markers = markers.filter(pl.col("BP").is_between(first, last))
        location += f" from {first:,} to {last:,}"
    if markers.is_empty():
        raise InputError(f"The map has no marker {location}. Check --chr and its window.")
    return markers


def _get_position(flags: Flags, names: tuple[str, ...]) -> int:
    (name,) = flags.select_specified(*names)
    return round(float(getattr(flags, name) * 1000 ** names.index(name)))
