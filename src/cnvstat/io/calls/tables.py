"""Parsing of a call table in any of the formats in `formats.FORMATS`."""

from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.io.calls.columns import (
    COLUMN_ALIASES,
    FILE_NAME,
    apply_column_map,
    describe_columns,
    parse_column_map,
)
from cnvstat.io.calls.copy_states import NO_CALL_CODE, NOT_CNV_CODE, parse_copy_states
from cnvstat.io.calls.detection import detect_format, rename_columns
from cnvstat.io.calls.formats import FORMATS, Format
from cnvstat.io.calls.iscn import find_iscn_column
from cnvstat.io.calls.rows import REASON_NOT_CNV, ROW_SCHEMA, CallRows, make_measurements_error
from cnvstat.io.calls.sample_column import (
    find_sample_column,
    get_file_samples,
    has_placeholder_names,
    infer_file_samples,
)
from cnvstat.io.table.numbers import mask_missing_values
from cnvstat.io.table.positions import has_interval_columns, parse_intervals
from cnvstat.io.table.table import Table
from cnvstat.options.inputs import ReadOptions

# The columns by which `convert` marks tumour segments, and names the sites in its table of sites.
SEGMENT_COLUMN, SITE_COLUMN = "is_segment", "site_name"

_MEASUREMENT_ALIASES = (
    *("log2copyratio", "logrratio", "lrr", "baf"),
    *("depth", "coverage", "count", "reads"),
)


def read_call_table(
    table: Table, format: Format, options: ReadOptions, file_names: Sequence[str] | None
) -> CallRows:
    """Parse a call table. `file_names` has the sample name that each of its files implies."""
    if table.cells.columns == ["chrom", "start", "end", SITE_COLUMN]:
        names = mask_missing_values(table.get_text(SITE_COLUMN, required=False), ["na"])
        sites = parse_intervals(table).with_columns(name=names)
        return CallRows("", ROW_SCHEMA.to_frame(), sites=sites)
    if format.line_layout and table.cells.columns == ["text"]:
        table = _extract_line_fields(table, format.name, format.line_layout.pattern)
    column_map = parse_column_map(options.columns)
    original, skipped = table, Counter[str]()
    table, format = _standardize_columns(table, format, column_map, options.format is None)
    if format.preprocess:
        table = format.preprocess(table, skipped)

    def make_missing_column_error(description: str) -> InputError:
        columns = describe_columns(original, column_map)
        return InputError(f"{table.paths[0]} has no column {description}; {columns}")

    if not has_interval_columns(table.cells.columns):
        raise make_missing_column_error("for the chromosome, start and end")
    rows = parse_intervals(table, zero_based=format.zero_based)
    is_diploid = format.name in ("table", "bed") and options.fixed_ploidy is None
    states = parse_copy_states(table, format, rows["end"] - rows["start"] + 1, is_diploid)
    if not states and table.find_column(*_MEASUREMENT_ALIASES):
        raise make_measurements_error(str(table.paths[0]), describe_columns(original, column_map))
    if not states:
        raise make_missing_column_error("that distinguishes losses from gains")
    is_named_by_file = column_map.get("sample") == FILE_NAME
    id_column = None if "sample" in column_map else options.id
    column = None if is_named_by_file else find_sample_column(table, format, id_column, rows)
    if not (column or file_names):
        raise make_missing_column_error("of samples")
    rows = rows.with_columns(**states, **_parse_quality_columns(table, format))
    rows, assayed = _assign_samples(table, rows, column, file_names)
    # A table of types without neutral rows omits the samples that have no call.
    type_code = pl.col("type_code")
    if (
        assayed is None
        and format.is_segments
        and ("type_code" not in states or 0 in rows["type_code"])
    ):
        assayed = rows["name"].unique()
    if "type_code" in states:
        skipped[REASON_NOT_CNV] += int((rows["type_code"] == NOT_CNV_CODE).sum())
        rows = rows.filter(type_code.ne_missing(NOT_CNV_CODE)).with_columns(
            called=type_code.ne_missing(NO_CALL_CODE),
            direction=pl.when(type_code <= 1).then(type_code),
        )
    return CallRows(
        format.name,
        rows,
        assayed,
        skipped=skipped,
        is_segments=format.is_segments or SEGMENT_COLUMN in table.cells.columns,
        lists_normal=format.lists_normal,
        uses_id_column=bool(id_column and table.find_column(id_column)),
    )


def _standardize_columns(
    table: Table, format: Format, column_map: Mapping[str, str], is_detected: bool
) -> tuple[Table, Format]:
    """Apply `column_map` and the format's renames, which can change a detected format."""
    table = apply_column_map(table, column_map)
    if is_detected and column_map and format.name in ("table", "seg"):
        is_unchanged = format.name == "seg" and "copies" in column_map
        format = format if is_unchanged else detect_format(table.cells.columns)
    names = rename_columns(table.cells.columns, format, keep=column_map)
    table = table.with_cells(table.cells.rename(dict(zip(table.cells.columns, names, strict=True))))
    if is_detected and not has_interval_columns(names) and find_iscn_column(table):
        return table, FORMATS["iscn"]
    return table, format


def _assign_samples(
    table: Table, rows: pl.DataFrame, column: str | None, file_names: Sequence[str] | None
) -> tuple[pl.DataFrame, pl.Series | None]:
    """Add `name` and `family`, and return all samples too if there is one file for each."""
    if column:
        names = table.get_text(column)
        if column == table.find_column("IID") and (family := table.find_column("FID")):
            return rows.with_columns(name=names, family=table.get_text(family)), None
        origins = table.origin.select("file", chrom=rows["chrom"])
        if not has_placeholder_names(names, origins, file_names or ()):
            assayed = infer_file_samples(names, table.origin["file"], file_names or ())
            return rows.with_columns(name=names), assayed
        record_note(f"All files name their sample {names[0]!r}, so the file names are used.")
    assayed = get_file_samples(table, file_names or ())
    return rows.with_columns(name=assayed.gather(table.origin["file"])), assayed


def _parse_quality_columns(table: Table, format: Format) -> dict[str, pl.Series]:
    columns = {}
    if column := table.find_column(*COLUMN_ALIASES["score"]):
        columns["score"] = table.parse_numbers(column)
    if column := table.find_column(*COLUMN_ALIASES["probes"]):
        columns["probes"] = table.parse_integers(column, 10**9)
    if format.zero_is_missing:
        return {role: values for role, values in columns.items() if not (values == 0).all()}
    return columns


def _extract_line_fields(lines: Table, format_name: str, pattern: str) -> Table:
    groups = pl.col("text").str.extract_groups(pattern).struct.unnest()
    # The streaming engine processes the lines in parallel.
    cells = lines.cells.lazy().select(groups).collect(engine="streaming")
    template = f"not a complete {format_name} call. Correct or remove the line: {{}}"
    lines.raise_on_invalid_row(cells.to_series().is_null(), template, lines.cells["text"])
    return lines.with_cells(cells)
