"""Reading of one probe data file, in any format, as a probe-by-sample matrix."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from cnvstat.array_types import IntArray
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.io.intensities import probe_values
from cnvstat.io.intensities.probe_formats import (
    ProbeColumns,
    ProbeReadOptions,
    detect_table_kind,
    find_probe_table,
    find_sample_columns,
    locate_probes,
    make_calls_error,
)
from cnvstat.io.table.positions import is_bed
from cnvstat.io.table.sniffer import TableText, TextFile
from cnvstat.io.table.table import Table
from cnvstat.io.table.text import detect_container
from cnvstat.options.sources import Frame

# Text cells need far more memory than numbers, so a large file is tokenized in chunks.
_TEXT_CHUNK_SIZE = 2**25
# CNVkit writes about -20 for a bin without reads.
_CNVKIT_NO_READS = -15
_REASON_UNMAPPED = "probes without a chromosome or position"


@dataclass(frozen=True, eq=False)
class ProbeFile:
    """A file's probes (chrom, start, end, probe and repeat), its samples and their values.

    `skipped` counts the excluded rows by reason.
    """

    path: Path
    sites: pl.DataFrame
    names: list[str]
    read: probe_values.Reader
    skipped: Counter[str]
    segmented: bool = False


def read_probe_file(source: Path | Frame, options: ProbeReadOptions) -> ProbeFile:
    """Read a matrix, a long table or a table of segments."""
    if isinstance(source, Frame):
        return _from_tables(iter([Table.from_frame(source, "the data frame")]), options)
    container = detect_container(source)
    if container == "vcf":
        raise make_calls_error(source)
    if container == "parquet":
        return _from_parquet(source, options)
    block = find_probe_table(TextFile.read(source), options)
    return _from_tables(map(Table.from_text, _iter_text_chunks(block)), options)


def _iter_text_chunks(block: TableText) -> Iterator[TableText]:
    start, line = 0, block.first_line
    while start < max(len(block.body), 1):
        stop = block.body.find("\n", start + _TEXT_CHUNK_SIZE) + 1 or len(block.body) + 1
        yield replace(block, first_line=line, body=block.body[start:stop])
        start, line = stop, line + block.body.count("\n", start, stop)


def _from_tables(tables: Iterator[Table], options: ProbeReadOptions) -> ProbeFile:
    first = next(tables)
    path, header = first.paths[0], first.cells.columns
    kind, columns = (
        detect_table_kind(header, path, options),
        ProbeColumns.from_header(header, options),
    )
    skipped: Counter[str] = Counter()
    if options.probe_map is not None and not columns.probe:
        record_note(f"--probe-map does not apply to {path}, which has no column of probe names.")

    def iter_located_chunks() -> Iterator[tuple[Table, pl.DataFrame]]:
        for unfiltered in chain([first], tables):
            if kind == "segments" and (probes := unfiltered.find_column("probes")):
                empty = (unfiltered.parse_numbers(probes, is_integer=True) == 0).fill_null(False)
                skipped["segments without probes"] += int(empty.sum())
                unfiltered = unfiltered.filter(~empty)
            table, sites = locate_probes(unfiltered, options, is_bed(path))
            skipped[_REASON_UNMAPPED] += len(unfiltered) - len(table)
            yield table, sites

    if kind == "wide":
        samples = find_sample_columns(header, options)
        sites, read = probe_values.build_matrix_reader(iter_located_chunks(), list(samples))
        return ProbeFile(path, sites, list(samples.values()), read, skipped)
    sample_column = (columns.sample or columns.probe) if kind == "segments" else columns.sample
    # In a single-sample file, a column named ID contains probe names.
    if (
        kind == "long"
        and sample_column
        and len(first) > 1
        and first.cells[sample_column].is_unique().all()
    ):
        sample_column = sample_column if columns.probe else None
    rows = pl.concat(
        _parse_long_rows(*chunk, sample_column, str(columns.value))
        for chunk in iter_located_chunks()
    )
    if not rows["value"].count():
        raise InputError(f"{path} contains no log2 ratio with a genomic position. Check the file.")
    names = rows["sample"].unique(maintain_order=True)
    rows = rows.with_columns(pl.col("sample").replace_strict(names, np.arange(len(names))))
    if kind == "segments":
        sites, read = probe_values.build_segments_reader(rows, options.bin_length)
    else:
        sites, read = probe_values.build_long_reader(rows, path)
    return ProbeFile(path, sites, names.to_list(), read, skipped, kind == "segments")


def _parse_long_rows(
    table: Table, sites: pl.DataFrame, sample_column: str | None, column: str
) -> pl.DataFrame:
    value = table.parse_numbers(column).cast(pl.Float32)
    if table.find_column("gene"):
        value = value.set((value < _CNVKIT_NO_READS).fill_null(False), None)
    name = table.get_text(sample_column) if sample_column else pl.lit(table.paths[0].name)
    return sites.with_columns(sample=name, value=value)


def _from_parquet(path: Path, options: ProbeReadOptions) -> ProbeFile:
    """Open a Parquet file. The values of a matrix are read from disk on demand."""
    scan = pl.scan_parquet(path, glob=False)

    header = Table.from_parquet(path, scan.head(0)).cells.columns
    if detect_table_kind(header, path, options) != "wide":
        return _from_tables(iter([Table.from_parquet(path)]), options)
    samples = find_sample_columns(header, options)
    sample_names = list(samples)
    unfiltered = Table.from_parquet(path, scan.drop(pl.selectors.by_name(sample_names)))
    table, sites = locate_probes(unfiltered, options)

    def read(rows: IntArray, columns: IntArray) -> probe_values.Values:
        origin, names = table.origin[np.sort(rows)], [sample_names[k] for k in columns]
        first, last = origin["line"][0], origin["line"][-1]
        part = scan.select(pl.selectors.by_name(names)).slice(first - 1, last - first + 1)
        if last - first >= rows.size:
            row = pl.col("\0")
            part = part.with_row_index("\0", first).filter(row.is_in(origin["line"].implode()))
        values, errors = probe_values.parse_value_columns(
            replace(Table.from_parquet(path, part), origin=origin), names
        )
        if errors:
            raise errors[min(errors)]
        return values if (np.diff(rows) > 0).all() else values[np.argsort(np.argsort(rows))]

    skipped = Counter({_REASON_UNMAPPED: len(unfiltered) - len(table)})
    return ProbeFile(
        path, probe_values.with_repeat_index(sites), [*samples.values()], read, skipped
    )
