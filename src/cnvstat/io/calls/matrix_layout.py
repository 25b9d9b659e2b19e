"""Recognition of a copy-number matrix, and of its label columns, from its first rows."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray
from cnvstat.errors import InputError
from cnvstat.io.samples.sheet_files import SAMPLE_ALIASES
from cnvstat.io.table.grid import GRID_MISSING_MARKERS, Grid
from cnvstat.io.table.header import Header, normalize_column_name
from cnvstat.io.table.positions import CHROM_ALIASES, END_ALIASES, INTERVAL_ALIASES, START_ALIASES
from cnvstat.io.table.sniffer import Dialect, TextFile, is_number, split_line
from cnvstat.io.table.table import Table
from cnvstat.options.inputs import ReadOptions

MATRIX_FORMAT = "matrix"
GENE_LABELS = ("hugosymbol", "genesymbol", "gene", "symbol", "genename", "geneid", "orf")
# In order of precedence as the name of a site.
SITE_LABELS = (
    *("uniquename", *GENE_LABELS, "site", "siteid", "cnpid", "cnp", "cnvid", "cnv", "cnvr"),
    *("cnvrid", "variant", "variantid", "entrezgeneid"),
)
SAMPLE_LABELS = (
    *(alias for alias in SAMPLE_ALIASES if alias not in ("id", "sid")),
    *("strain", "isolate", "accession", "cellline", "modelid", "animal", "animalid"),
)
LESION_POSITION = "widepeaklimits"

_OTHER_LABELS = (
    *("id", "name", "fid", "locusid", "cytoband", "band", "descriptor", "description", "strand"),
    *("peaklimits", "regionlimits", "qvalues", "broadorfocal", "amplitudethreshold", "width"),
    *("length", "size", "residualqvaluesafterremovingsegmentssharedwithhigherpeaks"),
)
_LABELS = frozenset(
    (
        *(*SITE_LABELS, *SAMPLE_LABELS, *_OTHER_LABELS, LESION_POSITION),
        *(*CHROM_ALIASES, *START_ALIASES, *END_ALIASES, *INTERVAL_ALIASES),
    )
)
# Words in the numeric columns of call tables, probe data and sample sheets, but not in sample IDs.
_QUANTITY = re.compile(
    r"(?i)cop(y|ies)|m(aj|in)or|ratio|log|score|probe|marker|length|count|mean|qual|state|type"
    r"|call|depth|value|freq|conf|total|phenotype|status|ploidy|position"
    r"|(^|[^a-z])(n?[tl]?cn|n|num|nmaj|nmin|n[ab]|p|q|z|bf|pos|sex|age|lrr|baf|sites)($|[^a-z0-9])"
)
# A table with more numeric columns than this is no caller's table of calls.
_MAX_QUANTITY_COLUMNS = 30
_MAX_LABEL_INDEX = 100
_MIN_MODE_FRACTION = 0.25
_SAMPLED_CELL_COUNT = 200_000


def has_relative_header(names: Sequence[str]) -> bool:
    """Return whether the label columns are GISTIC's or cBioPortal's, where 0 is normal."""
    header = Header(names)
    return header.has_column("hugosymbol", LESION_POSITION) or is_gistic_header(names)


def is_gistic_header(names: Sequence[str]) -> bool:
    """Return whether the label columns are those of GISTIC's tables by gene."""
    return all(map(Header(names).has_column, ("genesymbol", "cytoband")))


def find_text_matrix(text: TextFile, options: ReadOptions) -> Grid | None:
    """Return the matrix in `text`, or None if it has another table or `options` specify one."""
    if not _is_matrix_allowed(options):
        return None
    block = text.find_table_by_header(_is_matrix_header, exact=True, note_titles=False)
    if block is None:
        return _reject_requested_format(text.path, options)
    separator, names = block.dialect.separator, list(block.dialect.names)
    lines = [line for line in text.head if line.number >= block.first_line and not line.is_comment]
    lines = lines[: max(2, _SAMPLED_CELL_COUNT // len(names))]
    rows = [split_line(line.text, separator) for line in lines]
    # R omits the column of row names from the header.
    if rows and all(len(row) == len(names) + 1 for row in rows) and any(row[-1] for row in rows):
        names.insert(0, "")
    cells = [cell for row in rows if len(row) >= len(names) for cell in row[: len(names)]]
    label_indices = _find_label_indices(names, cells, options.format is not None)
    if label_indices is None:
        return _reject_requested_format(text.path, options)
    text.check_titles(block)
    return Grid.from_text(replace(block, dialect=Dialect(separator, tuple(names))), label_indices)


def find_frame_matrix(table: Table, options: ReadOptions) -> Grid | None:
    """Like `find_text_matrix`, for a data frame or a Parquet file."""
    if not (_is_matrix_allowed(options) or options.format == "parquet"):
        return None
    names = table.cells.columns
    head = table.cells.head(min(60, max(2, _SAMPLED_CELL_COUNT // max(len(names), 1))))
    cells = [cell or "" for row in head.cast(pl.String).iter_rows() for cell in row]
    label_indices = _find_label_indices(names, cells, options.format == MATRIX_FORMAT)
    if label_indices is None:
        return _reject_requested_format(table.paths[0], options)
    return Grid.from_table(table, label_indices)


def _is_matrix_allowed(options: ReadOptions) -> bool:
    return options.format == MATRIX_FORMAT or (options.format is None and options.columns is None)


def _reject_requested_format(path: Path, options: ReadOptions) -> Grid | None:
    """Return None, for a table that is no matrix, unless `options` specify that it is one."""
    if options.format == MATRIX_FORMAT:
        raise InputError(
            f"--format is matrix, but {path} has no header above rows that each have a name or a "
            "position, and then numbers."
        )
    return None


def _is_matrix_header(names: list[str]) -> bool:
    # Sample IDs can be numbers, but not the small and repeated ones of a row of copy numbers.
    numbers = [name for name in names[:_MAX_LABEL_INDEX] if is_number(name)]
    is_row = len(set(numbers)) < len(numbers) or any(not n.isdecimal() for n in numbers)
    is_labelled = not names[0] or normalize_column_name(names[0]) in _LABELS
    return sum(map(bool, names[1:])) > 0 and not is_row and (is_labelled or not numbers)


def _find_label_indices(
    names: list[str], first_cells: list[str], is_requested: bool
) -> list[int] | None:
    """Return the label columns, or None if the first rows, in `first_cells`, are no matrix's.

    `is_requested` skips the checks that distinguish a matrix from other tables of numbers.
    """
    if not first_cells:
        return None
    cells = pl.Series(first_cells, dtype=pl.String)
    numbers = cells.str.replace(",", ".", literal=True).str.replace("^−", "-")
    values = numbers.cast(pl.Float64, strict=False).to_numpy().reshape(-1, len(names))
    is_missing = cells.str.to_lowercase().is_in(GRID_MISSING_MARKERS).to_numpy()
    is_text = np.isnan(values) & ~is_missing.reshape(values.shape)
    # A column with a few malformed cells is a sample, for which parsing reports the cell.
    is_label = is_text.sum(axis=0) > (~np.isnan(values)).sum(axis=0)
    for index, name in enumerate(names[:_MAX_LABEL_INDEX]):
        is_label[index] |= normalize_column_name(name) in _LABELS or not (name or index)
    is_value = ~is_label & (pl.Series(names) != "").to_numpy()
    label_indices = np.flatnonzero(is_label).tolist()
    labels = [names[index] for index in label_indices]
    if not (labels and is_value.any()) or len(set(labels)) < len(labels):
        return None
    if is_requested:
        return label_indices
    value_names = [names[index] for index in np.flatnonzero(is_value)]
    is_narrow = len(value_names) <= _MAX_QUANTITY_COLUMNS
    if is_narrow and not has_relative_header(labels):
        header = Header(labels)
        has_sites = header.has_column(*START_ALIASES, *INTERVAL_ALIASES, *SITE_LABELS)
        if len(value_names) < 2 or (has_sites and header.has_column(*SAMPLE_LABELS)):
            return None
        # Text after the numbers is typical of a table of calls, unless the rows are named sites.
        has_trailing_label = label_indices[-1] >= len(labels)
        if has_trailing_label and not header.has_column(*{*SITE_LABELS} - {*GENE_LABELS}):
            return None
        if any(map(_QUANTITY.search, labels)):
            return None
    if is_narrow and any(map(_QUANTITY.search, value_names)):
        return None
    is_plausible = has_relative_header(labels) or _has_copy_numbers(values[:, is_value])
    return label_indices if is_plausible and len(labels) < _MAX_LABEL_INDEX else None


def _has_copy_numbers(values: FloatArray) -> bool:
    """Return whether many values are near one small integer, and none is a negative log2 ratio."""
    values = values[np.isfinite(values)]
    if not values.size or ((values < 0) & (values % 1 != 0)).any():
        return False
    distinct, counts = np.unique(values.round(), return_counts=True)
    return bool((counts[np.abs(distinct) <= 8] >= _MIN_MODE_FRACTION * values.size).any())
