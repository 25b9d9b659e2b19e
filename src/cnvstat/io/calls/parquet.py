"""Large Parquet files of calls, as `convert` writes them, read in slices and stored in groups."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import polars as pl

from cnvstat.data.sample_sets import SampleSets
from cnvstat.errors import InputError
from cnvstat.events import record_input
from cnvstat.io.calls import groups
from cnvstat.io.calls.formats import FORMATS
from cnvstat.io.calls.rows import CallRows, RowGroups
from cnvstat.io.calls.tables import read_call_table
from cnvstat.io.table.table import Table
from cnvstat.options.inputs import ReadOptions

_REQUIRED_COLUMNS = ["sample", "chrom", "start", "end", "type", "copies"]
_OPTIONAL_COLUMNS = {"score", "probes", "normal_copies", "log2"}
_SLICE_ROW_COUNT = 2**21
_READ_ERRORS = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError


def read_grouped_parquet(path: Path, options: ReadOptions) -> CallRows | None:
    """Read a large file of recurrent calls. Return None if it is any other file."""
    if options.columns or options.format or options.id not in (None, "sample"):
        return None
    scan = pl.scan_parquet(path, glob=False)
    try:
        schema, row_count = scan.collect_schema(), scan.select(pl.len()).collect().item()
        columns = schema.names()
        if (
            row_count < groups.MIN_GROUPED_CALLS
            or columns[:6] != _REQUIRED_COLUMNS
            or not _OPTIONAL_COLUMNS.issuperset(columns[6:])
            or schema["sample"] != pl.String
        ):
            return None
        first = scan.head(_SLICE_ROW_COUNT).drop("sample").collect()
        if 2 * first.n_unique() > len(first):
            return None
        names = scan.select("sample").unique().sort("sample").collect(engine="streaming")
        if names["sample"].has_nulls():
            return None
        scan = scan.with_row_index("line", 1)
        parts = [
            _group_rows(scan.slice(offset, _SLICE_ROW_COUNT), names["sample"])
            for offset in range(0, row_count, _SLICE_ROW_COUNT)
        ]
    except _READ_ERRORS as error:
        raise InputError(
            f"{path} is a truncated or corrupt Parquet file. Copy it again."
        ) from error
    record_input(path)
    distinct = pl.concat(rows for rows, _ in parts)
    # The parser takes each group for a sample, whose name is the group's index.
    table = Table.from_frame(distinct.with_row_index("sample").drop("line"), path)
    table = replace(table, origin=table.origin.with_columns(distinct["line"]))
    result = read_call_table(table, FORMATS["table"], options, None)
    indices = result.rows["name"].cast(pl.Int64).to_numpy()
    sets = SampleSets.concat_sets([sets for _, sets in parts])
    skipped = Counter(dict.fromkeys(+result.skipped, row_count - int(sets.sizes[indices].sum())))
    samples = Table.from_frame(names, path).get_text("sample").to_frame("name")
    samples = samples.select(family=pl.lit(None, pl.String), name="name")
    group = RowGroups(result.rows.drop("name"), sets.select_sets(indices), samples)
    return replace(result, rows=result.rows.clear(), skipped=skipped, groups=[group])


def _group_rows(scan: pl.LazyFrame, names: pl.Series) -> tuple[pl.DataFrame, SampleSets]:
    """Return the distinct rows apart from `sample`, each with its first line, and their samples."""
    rows = scan.with_columns(pl.col("sample").cast(pl.Enum(names)).to_physical()).collect()
    keys = [name for name in rows.columns if name not in ("sample", "line")]
    distinct = rows.group_by(keys, maintain_order=True).agg("sample", pl.min("line"))
    samples = distinct["sample"]
    if (samples.list.n_unique() != samples.list.len()).any():
        # A set has each sample once, so a repeated row begins another group.
        rows = rows.with_columns(repeat=pl.int_range(pl.len()).over(*keys, "sample"))
        distinct = rows.group_by(*keys, "repeat", maintain_order=True).agg("sample", pl.min("line"))
    return distinct.select(*keys, "line"), groups.pack_lists(distinct["sample"], len(names))
