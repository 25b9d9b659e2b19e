"""Assembly of a cohort from call files and sample sheets."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from cnvstat.data.cohort import CALL_SCHEMA, NO_CALL_SCHEMA, SITE_SCHEMA, Cohort
from cnvstat.data.qc import count_overlapping_calls
from cnvstat.data.trait_encoding import TraitEncoding
from cnvstat.errors import InputError
from cnvstat.events import Exclusion, record_exclusion, record_note
from cnvstat.formatting import format_count
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.intervals import INTERVAL_COLUMNS
from cnvstat.io.calls.detection import detect_format, is_caller_header
from cnvstat.io.calls.files import read_call_files, resolve_call_paths
from cnvstat.io.calls.formats import resolve_format
from cnvstat.io.calls.germline import find_germline_calls
from cnvstat.io.calls.groups import expand_small_input, match_groups
from cnvstat.io.calls.matrix import read_matrices
from cnvstat.io.calls.matrix_layout import MATRIX_FORMAT, find_frame_matrix
from cnvstat.io.calls.pgen import find_sample_file
from cnvstat.io.calls.ploidy import compute_copy_changes, concat_rows, count_rows
from cnvstat.io.calls.rows import REASON_NORMAL, CallRows
from cnvstat.io.calls.tables import read_call_table
from cnvstat.io.samples.matching import match_samples
from cnvstat.io.samples.normals import TumourPairs
from cnvstat.io.samples.sheets import SampleTable, SheetSource, read_sheets
from cnvstat.io.table.table import Table
from cnvstat.io.table.text import detect_container
from cnvstat.options.inputs import ReadOptions
from cnvstat.options.sources import Frame, TableSource

_REASON_UNKNOWN_SEX = "on X or Y in samples of unknown sex (add a sex column to the sample sheet)"
_NO_CALL_ORDER = *INTERVAL_COLUMNS, "person"


def read_cohort(calls: TableSource | Sequence[str | Path], options: ReadOptions) -> Cohort:
    """Read call files, directories or lists of them, or a data frame, with the sample sheets."""
    samples = options.samples
    requested_format = resolve_format(options.format)
    sheets = [samples] if isinstance(samples, str | Path | Frame) else list(samples or ())
    paths: list[Path] = []
    if isinstance(calls, Frame):
        if options.format not in (None, MATRIX_FORMAT) and requested_format is None:
            raise InputError(
                f"--format is {options.format!r}, which applies to files, but the calls are a "
                "data frame. Remove the option."
            )
        table = Table.from_frame(calls, "the calls")
        may_be_matrix = options.format or not is_caller_header(table.cells.columns)
        if may_be_matrix and (grid := find_frame_matrix(table, options)) is not None:
            parts = read_matrices([grid], options)
        else:
            call_format = requested_format or detect_format(table.cells.columns)
            parts = [read_call_table(table, call_format, options, None)]
    else:
        call_sources = [calls] if isinstance(calls, str | Path) else calls
        paths = resolve_call_paths(call_sources, _get_sheet_paths(sheets))
        parts = read_call_files(paths, options)
        sheets = sheets or [*_find_adjacent_fam_files(paths)]
    sheet = read_sheets(sheets, options, _list_names(parts)) if sheets else None
    cohort = _assemble_cohort(parts, sheet, options)
    _log_unused_table_options(parts, options.id if sheet is None else None)
    if cohort.no_call_rows.is_empty():
        for flag in options.iter_changed_flags("max_missing"):
            record_note(f"{flag} has no effect: the calls contain no missing genotype.")
    if sheet is None:
        for flag in options.iter_changed_flags(
            "allow_unmatched", "missing_values", "min_cases", "case", "control", "quantitative"
        ):
            record_note(f"{flag} has no effect: there is no sample sheet.")
    if count := count_overlapping_calls(cohort):
        subject = format_count(count, "call repeats or overlaps", "calls repeat or overlap")
        record_note(
            f"{subject} another in the same sample. See --drop-duplicates and --merge-overlaps."
        )
    return replace(
        cohort,
        sources=(*paths, *_get_sheet_paths(sheets)),
        encoding=TraitEncoding(
            normalize_trait_levels(options.case),
            normalize_trait_levels(options.control),
            options.quantitative,
            sheet.plink if sheet else (),
        ),
        max_missing=options.max_missing,
    )


def _log_unused_table_options(parts: list[CallRows], id_column: str | None) -> None:
    """Log the options that no call table used. `id_column` is None if a sample sheet used it."""
    if id_column is not None and not any(part.uses_id_column for part in parts):
        record_note(
            f"--id has no effect: no sample sheet, and no column {id_column!r} in the calls."
        )


def _assemble_cohort(
    parts: list[CallRows], sheet: SampleTable | None, options: ReadOptions
) -> Cohort:
    parts = expand_small_input(parts)
    if options.subtract_normals and any(part.groups for part in parts):
        raise InputError(
            "--subtract-normals does not support a large joint call set. Pass segments."
        )
    rows, groups = concat_rows(parts), [group for part in parts for group in part.groups]
    extents = [
        rows.select(INTERVAL_COLUMNS),
        *(group.rows.select(INTERVAL_COLUMNS) for group in groups),
        *(part.sites.select(INTERVAL_COLUMNS) for part in parts if part.sites is not None),
    ]
    lengths = {chrom: length for part in parts for chrom, length in part.lengths.items()}
    chromosomes = Chromosomes.from_frame(
        pl.concat(extents), human=options.human, build=options.build, lengths=lengths
    )
    names = pl.concat([rows.select("family", "name"), *(group.samples for group in groups)])
    tumours = None
    if any(part.is_segments for part in parts) or any(
        options.iter_changed_flags("normals", "subtract_normals")
    ):
        samples = None if sheet is None else sheet.samples
        tumours = TumourPairs.from_names(_list_names(parts), samples, options)
    match = match_samples(names, _collect_assayed_samples(parts), sheet, options, tumours)
    rows = rows.with_columns(
        chromosomes.normalize_names(rows["chrom"]),
        person=match.sample_indices[: len(rows)],
        weight=1,
        member=pl.lit(None, pl.Int32),
    )
    if groups:
        indices = match.sample_indices[len(rows) :].to_numpy()
        group_rows, sets = match_groups(parts, indices, match.samples, chromosomes)
        rows = pl.concat([rows, group_rows.select(rows.columns).cast(rows.schema)])
    rows = compute_copy_changes(rows, match.samples, chromosomes, options)

    called, change, is_matched = pl.col("called"), pl.col("change"), pl.col("person") >= 0
    skipped = sum((part.skipped for part in parts), Counter[str]())
    for reason, is_excluded in [
        (REASON_NORMAL, change == 0),
        (_REASON_UNKNOWN_SEX, change.is_null() & is_matched),
    ]:
        skipped[reason] += count_rows(rows, called & is_excluded)
    is_abnormal = (change != 0) | (pl.col("dosage") != 0)
    columns = *CALL_SCHEMA.names(), "weight", "member"
    is_retained, germline = rows["called"], []
    if tumours is not None and options.subtract_normals:
        is_germline = find_germline_calls(rows, tumours.pairs, chromosomes)
        is_retained &= ~is_germline
        germline.append(Exclusion("in the matched normal too", record_count=int(is_germline.sum())))
    genotypes = rows.select(columns).filter(is_retained, is_abnormal)
    events = genotypes.filter(change != 0)
    formats = ", ".join(sorted({part.format for part in parts if part.format}))
    record_note(
        f"Read {format_count(count_rows(events, change != 0), 'call')} ({formats}) of "
        f"{format_count(match.name_count, 'sample')}."
    )
    exclusions = [
        Exclusion(reason, record_count=count) for reason, count in sorted(skipped.items()) if count
    ]
    is_single = pl.col("member").is_null()
    no_calls = rows.filter(~called, is_matched).select(*NO_CALL_SCHEMA.names(), "member")
    cohort = replace(
        Cohort.from_frames(match.samples, genotypes.filter(is_matched, is_single), chromosomes),
        no_call_rows=no_calls.filter(is_single).drop("member").unique().sort(*_NO_CALL_ORDER),
    )
    if groups:
        grouped_calls, grouped_no_calls = (
            table.filter(~is_single).with_columns(person=pl.col("member").cast(pl.Int64))
            for table in (genotypes, no_calls)
        )
        grouped_calls = grouped_calls.select(CALL_SCHEMA.names())
        cohort = cohort.add_groups(grouped_calls, grouped_no_calls.drop("member"), sets)
    return replace(
        cohort,
        sites=_collect_sites(parts, chromosomes),
        exclusions=tuple(
            record_exclusion(exclusion)
            for exclusion in [*exclusions, *germline, *match.build_exclusions(events)]
        ),
        is_tumour_segments=any(part.is_segments for part in parts),
        sheet=match.samples if sheet is None else sheet.samples,
    )


def _collect_sites(parts: list[CallRows], chromosomes: Chromosomes) -> pl.DataFrame | None:
    """Return the distinct sites of all parts, sorted by position, or None if no part has any."""
    tables = [part.sites for part in parts if part.sites is not None]
    if not tables:
        return None
    sites = pl.concat(table.select(SITE_SCHEMA.names()).cast(SITE_SCHEMA) for table in tables)
    sites = sites.with_columns(chromosomes.normalize_names(sites["chrom"])).unique()
    return sites.sort(chromosomes.get_indices(sites["chrom"]), "start", "end", "name")


def _list_names(parts: list[CallRows]) -> pl.Series:
    names = [p.rows["name"].unique() if p.assayed is None else p.assayed for p in parts]
    unlisted = (group for part in parts if part.assayed is None for group in part.groups)
    return pl.concat([*names, *(group.samples["name"] for group in unlisted)])


def _get_sheet_paths(sheets: Sequence[SheetSource]) -> list[Path]:
    return [Path(sheet) for sheet in sheets if not isinstance(sheet, Frame)]


def normalize_trait_levels(levels: str | Sequence[str]) -> tuple[str, ...]:
    """Return the value or values of `case` or `control` as a tuple of strings."""
    return tuple(map(str, [levels] if isinstance(levels, str | int) else levels))


def _find_adjacent_fam_files(paths: Sequence[Path]) -> list[Path]:
    stems = [re.sub(r"(?i)\.cnv(\.gz)?$", "", str(path)) for path in paths]
    fams = (Path(stem + suffix) for stem in stems for suffix in (".fam", ".fam.gz"))
    genotype_paths = (path for path in paths if path.suffix.lower() in (".pgen", ".bed"))
    # The files of each chromosome list the same samples.
    listed = [find_sample_file(p) for p in genotype_paths if detect_container(p) == "pgen"][:1]
    return [*(fam for fam in fams if fam.is_file()), *listed]


def _collect_assayed_samples(parts: list[CallRows]) -> pl.Series | None:
    """Return the names of all assayed samples, or None unless every part lists them."""
    listed = [part.assayed.alias("name") for part in parts if part.assayed is not None]
    return pl.concat(listed) if len(listed) == len(parts) else None
