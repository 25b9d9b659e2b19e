"""Resolution of call file paths, and dispatch of each file to its reader."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count, format_values
from cnvstat.genome.intervals import INTERVAL_COLUMNS
from cnvstat.io.calls.columns import FILE_NAME, parse_column_map
from cnvstat.io.calls.detection import (
    detect_format,
    find_call_table,
    has_caller_header,
    is_caller_header,
)
from cnvstat.io.calls.formats import (
    CONTAINER_FORMATS,
    Format,
    resolve_format,
)
from cnvstat.io.calls.matrix import read_matrices
from cnvstat.io.calls.matrix_layout import find_frame_matrix, find_text_matrix
from cnvstat.io.calls.parquet import read_grouped_parquet
from cnvstat.io.calls.pgen import read_pgen
from cnvstat.io.calls.rows import CallRows
from cnvstat.io.calls.tables import read_call_table
from cnvstat.io.calls.vcf import read_vcfs
from cnvstat.io.table.grid import Grid
from cnvstat.io.table.sniffer import Dialect, TableText, TextFile
from cnvstat.io.table.table import Table
from cnvstat.io.table.text import detect_container, normalize_unicode, read_prefix, read_text
from cnvstat.options.inputs import ReadOptions
from cnvstat.progress import track_progress

# Files without calls that callers and PLINK write beside their call files.
_AUXILIARY_FILE = re.compile(
    r"(?i)^\.|^readme|\.(fam|psam|pvar|bim|pgi|map|tbi|csi|idx|md5|log|json|cn[nr]|pdf|png)(\.gz)?$"
)
_SAM_SAMPLE = re.compile(r"^@RG.*\tSM:([^\t\n]+)", re.MULTILINE)
_EXTENSIONS = re.compile(
    r"(?i)(\.(gz|bgz|vcf|bcf|call|called|cns|seg|bed|txt|tsv|csv|xlsx|out|calls|\w*cnv|cnvnator|parquet))+$"
)
_CALLER_SUFFIX = re.compile(
    r"(?i)((\.bam|\.m?pileup)?(\.gz)?_CNVs(\.p\.value)?|\.purple\.cnv\.somatic|_subclones)$"
)
# The suffix of a caller's final file, and those of the other files that it writes for the sample.
_SUPERSEDED_SUFFIXES = {
    ".call.cns": (
        ".cns",
        ".bintest.cns",
    ),
    ".cns": (".bintest.cns",),
    ".called.seg": (".cr.seg", ".modelBegin.seg", ".modelFinal.seg", ".cr.igv.seg", ".af.igv.seg"),
    ".seg.txt": (".seg", ".cna.seg", ".params.txt", ".correctedDepth.txt", ".RData"),
    "_CNVs": ("_ratio.txt", "_info.txt", "_BAF.txt", "_sample.cpn", "_CNVs.p.value.txt"),
}

_MAX_MIXED_FILES = 50
_EMPTY_FILE_FORMAT = Format("")
_EMPTY_FILE_DIALECT = Dialect("\t", (*INTERVAL_COLUMNS, "type"))


def resolve_call_paths(sources: Sequence[str | Path], sheets: Sequence[Path] = ()) -> list[Path]:
    """Expand directories and file lists into distinct paths. Directories omit `sheets`."""
    paths: dict[Path, Path] = {}
    sheet_paths = {sheet.resolve() for sheet in sheets}
    for source in map(Path, sources):
        if source.is_dir():
            entries = sorted(path for path in source.iterdir() if path.is_file())
            call_files = [
                p
                for p in entries
                if not _AUXILIARY_FILE.search(p.name) and p.resolve() not in sheet_paths
            ]
            if not call_files:
                raise InputError(f"The directory {source} contains no call files.")
            if skipped_count := len(entries) - len(call_files):
                record_note(
                    f"{source}: skipped {format_count(skipped_count, 'file')} that cannot contain "
                    "calls."
                )
        else:
            call_files = _read_path_list(source) or [source]
        for path in call_files:
            paths.setdefault(path.resolve(), path)
    if not paths:
        raise InputError("Pass at least one call file.")
    return _drop_superseded_files(list(paths.values()))


def _drop_superseded_files(paths: list[Path]) -> list[Path]:
    """Omit a caller's intermediate files, such as a.cns, if its final file a.call.cns is there."""
    names = [str(path).removesuffix(".gz") for path in paths]
    superseded = {
        name.removesuffix(final_suffix) + suffix
        for final_suffix, suffixes in _SUPERSEDED_SUFFIXES.items()
        for name in names
        if name.endswith(final_suffix)
        for suffix in suffixes
    }
    skipped = [path.name for path, name in zip(paths, names, strict=True) if name in superseded]
    if skipped:
        record_note(
            f"Skipped {format_count(len(skipped), 'intermediate file')} of samples whose final "
            f"calls are read: {format_values(skipped, 3)}."
        )
    return [path for path, name in zip(paths, names, strict=True) if name not in superseded]


def read_call_files(paths: Sequence[Path], options: ReadOptions) -> list[CallRows]:
    """Read call files, which may differ in format unless `format` specifies one."""
    format = options.format
    requested_format = resolve_format(format)
    by_container: dict[str, list[Path]] = {"vcf": [], "pgen": [], "parquet": [], "text": []}
    for path in paths:
        by_container[format if format in CONTAINER_FORMATS else detect_container(path)].append(path)
    if requested_format and (vcf_paths := by_container["vcf"]):
        if len(vcf_paths) == len(paths):
            raise InputError(
                f"--format is {format!r}, but {paths[0]} is a VCF file. Remove the option."
            )
        record_note(f"--format does not apply to {format_count(len(vcf_paths), 'VCF file')}.")
    if requested_format and (pgen_paths := by_container["pgen"]):
        raise InputError(
            f"--format is {format!r}, but {pgen_paths[0]} is a genotype file. Remove the option."
        )
    names = _derive_sample_names(paths)
    is_multi_file = len(paths) > 1
    grids: list[Grid] = []
    grouped = {path: read_grouped_parquet(path, options) for path in by_container["parquet"]}
    by_container["parquet"] = [path for path, part in grouped.items() if part is None]
    tables = chain(
        _iter_text_tables(by_container["text"], options, names, is_multi_file, grids),
        (
            (requested_format or detect_format(table.cells.columns), table)
            for table in _iter_parquet_tables(by_container["parquet"], options, grids)
        ),
    )
    parts = [part for part in grouped.values() if part is not None]
    uses_file_names = is_multi_file or parse_column_map(options.columns).get("sample") == FILE_NAME
    for call_format, table in tables:
        is_named_by_file = uses_file_names or call_format.is_named_by_file
        file_names = [names[path] for path in table.paths] if is_named_by_file else None
        parts.append(read_call_table(table, call_format, options, file_names))
    if options.columns and not parts:
        record_note("--columns has no effect: no file is a table of calls.")
    if by_container["vcf"]:
        parts.append(read_vcfs(by_container["vcf"], names, options))
    parts += [read_pgen(path, options) for path in by_container["pgen"]]
    if not by_container["vcf"] and not by_container["pgen"]:
        for flag in options.iter_changed_flags("missing_genotype"):
            record_note(f"{flag} has no effect: it applies to VCF and .pgen files.")
    return parts + read_matrices(grids, options)


def _iter_parquet_tables(
    paths: list[Path], options: ReadOptions, grids: list[Grid]
) -> Iterator[Table]:
    """Yield the tables of calls, and append the matrices to `grids`."""
    for table in map(Table.from_parquet, paths):
        if (
            is_caller_header(table.cells.columns)
            or (grid := find_frame_matrix(table, options)) is None
        ):
            yield table
        else:
            grids.append(grid)


def _iter_text_tables(
    paths: list[Path],
    options: ReadOptions,
    names: dict[Path, str],
    is_multi_file: bool,
    grids: list[Grid],
) -> Iterator[tuple[Format, Table]]:
    """Yield one table for all files of each format and dialect, which is faster than one each.

    `names` is updated for each file that states its sample's name, and matrices are appended to
    `grids`.
    """
    column_map = parse_column_map(options.columns)
    groups: dict[tuple[Format, Dialect], list[TableText]] = {}
    for path in track_progress(paths, "Reading calls", len(paths)):
        text = TextFile.read(path)
        # Many files of calls are one for each sample, and checking each would double their cost.
        may_be_matrix = len(paths) <= _MAX_MIXED_FILES or not groups
        may_be_matrix = may_be_matrix and (bool(options.format) or not has_caller_header(text))
        if may_be_matrix and (grid := find_text_matrix(text, options)) is not None:
            grids.append(grid)
            continue
        # GATK states the sample name in a SAM-style header.
        if text.content.startswith("@") and (match := _SAM_SAMPLE.search(text.content)):
            names[path] = match[1]
        if is_multi_file and not text.content.strip():
            record_note("Empty files are treated as samples without calls.")
            call_format, block = _EMPTY_FILE_FORMAT, TableText(path, _EMPTY_FILE_DIALECT, 1, "")
        else:
            call_format, block = find_call_table(text, resolve_format(options.format), column_map)
        groups.setdefault((call_format, block.dialect), []).append(block)
        del text, block  # Only `groups` may reference the text, so that it is freed once split.
    for key in list(groups):
        yield key[0], Table.from_text(*groups.pop(key))


def _read_path_list(path: Path) -> list[Path]:
    """Return the paths that a file lists, one per line, or [] if it is not a file list."""

    def resolve_entry(name: str) -> Path:
        adjacent_path = path.parent / name.strip()
        return adjacent_path if os.path.isfile(adjacent_path) else Path(name.strip())  # noqa: PTH113

    first_lines = read_prefix(path).decode("utf-8-sig", errors="replace").strip().splitlines()[:1]
    # Unlike Path.is_file, os.path.isfile does not raise on a name that is too long.
    if not first_lines or not os.path.isfile(resolve_entry(first_lines[0])):  # noqa: PTH113
        return []
    return [resolve_entry(line) for line in read_text(path).splitlines() if line.strip()]


def _derive_sample_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Name each file's sample after the file, prefixed by its directory if names repeat."""
    stems = {
        path: normalize_unicode(_CALLER_SUFFIX.sub("", _EXTENSIONS.sub("", path.name)) or path.name)
        for path in paths
    }
    counts = Counter(stems.values())
    return {
        path: stem if counts[stem] == 1 else f"{path.resolve().parent.name}/{stem}"
        for path, stem in stems.items()
    }
