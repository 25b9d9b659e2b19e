"""Sample sheets: .fam files, PLINK's phenotype and covariate files, and tables of any kind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
import polars.selectors as cs

from cnvstat.data.columns import find_column, is_large, normalize_levels
from cnvstat.errors import InputError
from cnvstat.events import Exclusion, record_choice, record_exclusion, record_note
from cnvstat.formatting import format_count, format_values
from cnvstat.io.samples.diagnoses import CODE_ALIASES, build_diagnosis_traits, has_several_codes
from cnvstat.io.samples.identifiers import (
    align_rows,
    build_sample_labels,
    find_sample_indices,
    match_sample_ids,
    split_ids,
)
from cnvstat.io.samples.missing_values import SHEET_MISSING_MARKERS, mask_missing_codes
from cnvstat.io.samples.parents import resolve_parents
from cnvstat.io.samples.sheet_files import (
    EXPECTED_FORMAT,
    FAM_COLUMNS,
    SAMPLE_ALIASES,
    read_sheet_table,
    select_text_columns,
)
from cnvstat.io.samples.trait_rows import has_trait_rows, transpose_traits
from cnvstat.io.table.frames import cast_to_text
from cnvstat.io.table.header import Header
from cnvstat.io.table.numbers import (
    mask_missing_values,
    normalize_numbers,
    remove_thousands_separators,
)
from cnvstat.io.table.table import Table
from cnvstat.io.table.text import read_prefix
from cnvstat.options.inputs import SampleSheetOptions
from cnvstat.options.sources import Frame

SheetSource = str | Path | Frame

DEFAULT_OPTIONS = SampleSheetOptions()


@dataclass(frozen=True, eq=False)
class SampleTable:
    """Samples as the columns `sample`, then FID and IID if the file has them, then values.

    Values are text, except for diagnoses, traits that were rows, and a large sheet's numbers.

    Attributes:
        plink: The columns from PLINK files, in which a status of 0 means missing.
        diagnoses: The columns sample and code of a table of diagnoses, until it is joined.
    """

    samples: pl.DataFrame
    label: str
    is_fam: bool = False
    plink: tuple[str, ...] = ()
    diagnoses: pl.DataFrame | None = None


def list_sheet_sources(samples: SheetSource | Sequence[SheetSource] | None) -> list[SheetSource]:
    """Return the value of the option `samples` as a list."""
    return [samples] if isinstance(samples, str | Path | Frame) else list(samples or ())


def read_sheets(
    sources: Sequence[SheetSource],
    options: SampleSheetOptions = DEFAULT_OPTIONS,
    known_ids: pl.Series | None = None,
) -> SampleTable:
    """Concatenate sheets that have the same columns, and join the others to the first by ID.

    A .fam file is treated as the first, because it lists the genotyped samples. The result is
    sorted by ID. `known_ids` are sample names, which reveal a sheet with a column for each sample.
    """
    tables = [read_sheet_table(source, options.id, options.sheet_columns) for source in sources]
    if options.id and not any(table.find_column(options.id) for table in tables):
        raise InputError(
            f"{tables[0].paths[0]} has no column {options.id!r} for --id. "
            f"Its columns are: {format_values(tables[0].cells.columns, 30)}."
        )
    sheets = [
        _build_sample_table(table, options)
        for table in _concat_tables(tables, options.id, known_ids)
    ]
    sheets.sort(key=lambda sheet: (not sheet.is_fam, sheet.diagnoses is not None))
    first = replace(sheets[0], samples=sheets[0].samples.sort("sample"), diagnoses=None)
    if sheets[0].diagnoses is None:
        del sheets[0]
    else:
        record_note(
            f"Only the samples in {first.label} are analysed. To include those without any "
            "diagnosis as controls, also pass a sample sheet of all samples."
        )
    if options.min_cases is not None and all(sheet.diagnoses is None for sheet in sheets):
        record_note("--min-cases has no effect: no sample sheet has a column of diagnosis codes.")
    for other in sheets:
        first = _join_sheets(first, other, options.min_cases)
    return first


def _concat_tables(
    tables: list[Table], id_column: str | None, known_ids: pl.Series | None
) -> list[Table]:
    """Orient each table with samples as rows, and concatenate those with the same columns."""
    ids = [] if known_ids is None else [known_ids.alias("sample")]
    groups: dict[tuple[str, ...] | None, list[Table]] = {}
    for table in tables:
        column = table.find_column(id_column or "sample", *SAMPLE_ALIASES)
        known = pl.concat([pl.Series("sample", [], pl.String), *ids]).unique().to_frame()

        def count_samples(names: pl.Series, known: pl.DataFrame = known) -> int:
            return find_sample_indices(names, known).count()

        # A column called ID can also name the traits.
        is_sample_id = column is not None and column.lower() != "id"
        if not is_sample_id and has_trait_rows(table, column is not None, count_samples):
            table = transpose_traits(table)
            # Tables of different samples are concatenated even if some of their traits differ.
            previous = (other.cells["sample"].implode() for other in groups.get(None, ()))
            is_disjoint = not any(table.cells["sample"].is_in(p).any() for p in previous)
            key = None if is_disjoint else tuple(table.cells.columns)
        else:
            key = tuple(table.cells.columns)
            if column is not None and table is not tables[-1]:
                ids.append(table.get_text(column, required=False).alias("sample"))
        groups.setdefault(key, []).append(table)
    return [
        Table.from_tables(group, [_concat_cells(group, id_column, keep_numbers=key is None)])
        for key, group in groups.items()
    ]


def _concat_cells(tables: list[Table], id_column: str | None, keep_numbers: bool) -> pl.DataFrame:
    """Concatenate the cells as text, except for numeric columns if they are large."""
    frames = [table.cells for table in tables]
    numeric: set[str] = set()
    if keep_numbers or is_large(sum(map(len, frames)), frames[0].width):
        numeric = {name for frame in frames for name in frame.columns}
        for frame in frames:
            numeric -= select_text_columns(frame.columns, id_column)
            numeric -= set(frame.select(~cs.numeric() | cs.float() & ~cs.by_dtype(float)).columns)
    for index, frame in enumerate(frames):
        others = frame[[name for name in frame.columns if name not in numeric]]
        frames[index] = frame.with_columns(map(cast_to_text, others.select(~cs.string())))
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed")


def _build_sample_table(table: Table, options: SampleSheetOptions) -> SampleTable:
    label, names = str(table.paths[0]), table.cells.columns
    if not len(table) or not names:
        raise InputError(f"{label} lists no samples. Expected {EXPECTED_FORMAT}.")
    header = Header(names)
    keys, key_columns = _select_ids(table, header, options.id)
    values = table.cells.drop(key_columns)
    if (code := header.find_column(*CODE_ALIASES)) and code not in key_columns:
        codes = mask_missing_values(values[code], SHEET_MISSING_MARKERS)
        # Other columns would be lost, so --min-cases only affects a sheet of IDs and codes.
        is_requested = options.min_cases is not None and values.width == 1
        if is_requested or has_several_codes(keys["sample"], codes):
            diagnoses = keys.select("sample", code=codes)
            return SampleTable(keys.unique(maintain_order=True), label, diagnoses=diagnoses)
    is_fam = tuple(names[:6]) == FAM_COLUMNS
    is_plink = header.has_column("IID") and (header.has_column("FID") or _has_plink2_header(table))
    samples = keys
    if values.width:
        values = _normalize_text(values, table.uses_semicolons, label, is_plink)
        is_inferred = options.missing_values is None
        codes_in_format = ["-9"] if is_fam or (is_plink and is_inferred) else []
        fixed_codes = [*codes_in_format, *(options.missing_values or ())]
        values = mask_missing_codes(values, label, fixed_codes, is_inferred)
        samples = keys.hstack(values.rename({"sample": "sample column"}, strict=False))
    samples = resolve_parents(samples, keys[:, -1], label)
    if is_fam:
        samples = samples.with_columns(pl.col("sex").replace("0", None))
    plink = tuple(samples.columns) if is_plink else ()
    return SampleTable(_drop_duplicate_rows(table, samples), label, is_fam, plink)


def _has_plink2_header(table: Table) -> bool:
    return table.unit == "line" and b"#IID" in read_prefix(table.paths[0], 2**16)


def _select_ids(
    table: Table, header: Header, id_column: str | None
) -> tuple[pl.DataFrame, list[str]]:
    """Return the column sample, with FID and IID if they identify it, and the source columns."""
    requested_column = header.find_column(id_column) if id_column else None
    family, individual = header.find_column("FID"), header.find_column("IID")
    if (
        family
        and individual
        and requested_column in (None, individual)
        and not header.has_column("sample")
    ):
        keys = pl.DataFrame({"FID": table.get_text(family), "IID": table.get_text(individual)})
        labels = build_sample_labels(keys["FID"], keys["IID"])
        return keys.insert_column(0, labels), [family, individual]
    column = requested_column or header.find_column(*SAMPLE_ALIASES)
    if column is None:
        column = table.cells.columns[0]
        record_choice(
            "id",
            column,
            f"{table.paths[0]}: using the first column, {column!r}, as IDs. Specify another with "
            "--id.",
        )
    return table.get_text(column).alias("sample").to_frame(), [column]


def _normalize_text(
    values: pl.DataFrame, uses_semicolons: bool, label: str, is_plink: bool
) -> pl.DataFrame:
    """Replace the text for missing values with null, and write numbers with decimal points."""
    columns = [
        normalize_numbers(
            mask_missing_values(cells, SHEET_MISSING_MARKERS), uses_semicolons=uses_semicolons
        )
        for cells in remove_thousands_separators(values.select(cs.string()).get_columns(), label)
    ]
    # NONE is PLINK 2's missing category. Elsewhere it can be a level, as of a medication.
    return values.with_columns(c.replace("NONE", None) if is_plink else c for c in columns)


def _drop_duplicate_rows(table: Table, samples: pl.DataFrame) -> pl.DataFrame:
    first = samples["sample"].is_first_distinct()
    if first.all():
        return samples
    differs = samples.select(pl.struct(pl.all()).is_first_distinct()).to_series() & ~first
    table.raise_on_invalid_row(
        differs,
        "the sample {} is listed on an earlier line with different values. Keep one row for each "
        "sample.",
        samples["sample"],
    )
    record_note(f"{table.paths[0]}: skipped {format_count(int((~first).sum()), 'duplicate row')}.")
    return samples.filter(first)


def _join_sheets(first: SampleTable, other: SampleTable, min_cases: int | None) -> SampleTable:
    """Left-join the columns of `other` to `first` by sample ID."""
    names, values = split_ids(other.samples)
    samples = first.samples
    indices = match_sample_ids(names, samples, other.label, first.label)
    reason = f"rows of {other.label} whose IDs are not in {first.label}"
    if other.diagnoses is None:
        values = align_rows(values, indices, len(samples))
    else:
        ids, codes = other.diagnoses
        indices = ids.replace_strict(other.samples["sample"], indices)
        values = build_diagnosis_traits(indices, codes, len(samples), min_cases, other.label)
    if indices.has_nulls():
        record_exclusion(Exclusion(reason, record_count=indices.null_count()))
    shared = {name: column for name in values.columns if (column := find_column(samples, name))}
    merged = [
        _merge_column(first, other, samples[column], values[name])
        for name, column in shared.items()
    ]
    samples = samples.with_columns(merged).hstack(values.drop(shared))
    return SampleTable(samples, first.label, first.is_fam, first.plink + other.plink)


def _merge_column(
    first: SampleTable, other: SampleTable, existing: pl.Series, values: pl.Series
) -> pl.Series:
    """Return one column from the two versions of it in `first` and `other`."""
    if first.is_fam and existing.name in FAM_COLUMNS:
        record_note(f"The column {values.name} of {other.label} replaces that of {first.label}.")
        return values.alias(existing.name)
    if existing.dtype != values.dtype:
        existing, values = cast_to_text(existing), cast_to_text(values)
    differs = normalize_levels(existing) != normalize_levels(values)
    # Numbers can differ in their spelling only, as 1.5 and 1.50 do.
    left, right = (column.cast(pl.Float64, strict=False) for column in (existing, values))
    if (differs := differs & (left != right).fill_null(True)).any():
        raise InputError(
            f"{first.label} and {other.label} disagree on {existing.name} of "
            f"{first.samples['sample'].filter(differs)[0]}. Correct one, or rename the column."
        )
    return values.fill_null(existing).alias(existing.name)
