"""Location of the table in a sample sheet's file, which may have no header."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cnvstat.data.columns import SEX_COLUMNS, is_large
from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.io.samples.column_selection import select_used_columns
from cnvstat.io.samples.diagnoses import CODE_ALIASES
from cnvstat.io.samples.missing_values import SHEET_MISSING_MARKERS
from cnvstat.io.samples.parents import FAMILY_ALIASES, find_parent_columns
from cnvstat.io.table.header import Header, normalize_column_name
from cnvstat.io.table.sniffer import MAX_COLUMNS, Dialect, TableText, TextFile, is_number
from cnvstat.io.table.table import Table
from cnvstat.io.table.text import detect_container
from cnvstat.io.table.wide import read_large_table
from cnvstat.options.sources import Frame, TableSource

_SAMPLE_NOUNS = ("individual", "subject", "participant", "patient", "person")
# Normalized names of the sample ID column, in order of precedence.
SAMPLE_ALIASES = (
    *("sample", "sampleid", "samplename", "iid", "sid"),
    *(f"{word}id" for word in _SAMPLE_NOUNS),
    *("id", "eid", *_SAMPLE_NOUNS, "barcode", "bcrpatientbarcode", "samples"),
)
FAM_COLUMNS = ("FID", "IID", "father", "mother", "sex", "phenotype")
EXPECTED_FORMAT = "a sample sheet: a header, then a row for each sample with an ID and values"

_FAM_NAME = re.compile(r"(?i)\.(fam|ped)(\.gz)?$")
_TEXT_ALIASES = (*SAMPLE_ALIASES, *FAMILY_ALIASES, *CODE_ALIASES, *SEX_COLUMNS, "batch")


def read_sheet_table(
    source: TableSource, id_column: str | None, references: Sequence[str] | None = None
) -> Table:
    """Read one sample sheet without interpreting its columns.

    Args:
        references: The option `sheet_columns`, which restricts the columns of a wide sheet.
    """

    def select_columns(names: Sequence[str]) -> Sequence[str]:
        # Without a column of sample IDs, the names may themselves be samples.
        id_aliases = [alias for alias in SAMPLE_ALIASES if alias != "id"]
        is_wide = references is not None and is_large(0, len(names))
        if not (is_wide and Header(names).has_column(id_column or "sample", *id_aliases)):
            return names
        used = select_used_columns(names, references or (), select_text_columns(names, id_column))
        if count := len(names) - len(used):
            label = "The sample sheet" if isinstance(source, Frame) else source
            record_note(f"{label}: skipped {format_count(count, 'column')} that no option names.")
        return used

    if isinstance(source, Frame):
        table = Table.from_frame(source, "the sample sheet")
    elif detect_container(Path(source)) == "parquet":
        table = Table.from_parquet(Path(source))
    else:
        find_table = partial(_find_sheet_text, id_column=id_column)
        select_text = partial(select_text_columns, id_column=id_column)
        large_table = read_large_table(
            Path(source), find_table, select_columns, select_text, SHEET_MISSING_MARKERS
        )
        if large_table is not None:
            return large_table
        text = TextFile.read(source)
        if (block := find_table(text)) is None:
            raise text.make_format_error(EXPECTED_FORMAT)
        table = Table.from_text(block)
    return table.with_cells(table.cells[list(select_columns(table.cells.columns))])


def select_text_columns(names: Sequence[str], id_column: str | None) -> set[str]:
    """Return the columns of IDs and codes, which are text even if their values are numbers."""
    keys = set(map(normalize_column_name, (*_TEXT_ALIASES, id_column or "sample")))
    named = [name for name in names if normalize_column_name(name) in keys]
    return {*names[:1], *named, *find_parent_columns(names).values()}


def _find_sheet_text(text: TextFile, id_column: str | None) -> TableText | None:
    id_aliases = {normalize_column_name(id_column or "sample"), *SAMPLE_ALIASES}
    word_counts = Counter(word for line in text.head for word in re.split(r'[\s,;|"]+', line.text))

    def has_id_column(names: list[str]) -> bool:
        # A word such as "patient" that recurs in a column is a value, not a column name.
        has_id = any(
            normalize_column_name(name) in id_aliases and word_counts[name] < 3 for name in names
        )
        return has_id and 3 * sum(map(is_number, names)) <= len(names)

    def is_text_only(names: list[str]) -> bool:
        return any(names[1:]) and not any(name and _is_value(name) for name in names)

    return (
        text.find_table_by_header(has_id_column, exact=True)
        or (
            None
            if _FAM_NAME.search(text.path.name)
            else text.find_table_by_header(is_text_only, exact=True)
        )
        or text.find_headerless_table(partial(_infer_headerless_dialect, text.path))
        or text.find_table_by_header(has_id_column)
    )


def _is_value(field: str) -> bool:
    return is_number(field) or field.lower() in SHEET_MISSING_MARKERS


def _infer_headerless_dialect(path: Path, fields: list[str], separator: str) -> Dialect | None:
    """Infer the columns of a .fam file, or of PLINK's --pheno or --covar file."""
    file_name = path.name.lower()
    if _FAM_NAME.search(file_name):
        extra_names = (f"PHENO{k}" for k in range(2, len(fields) - 4))
        is_valid = 6 <= len(fields) <= MAX_COLUMNS and any(map(is_number, fields[2:6]))
        return Dialect(separator, (*FAM_COLUMNS, *extra_names)) if is_valid else None
    if len(fields) == 6 and fields[4] in ("0", "1", "2") and not re.search("phe|cov", file_name):
        return Dialect(separator, FAM_COLUMNS)
    keys = ("FID", "IID") if len(fields) > 2 else ("sample",)
    values = fields[len(keys) :]
    if not values or not all(map(_is_value, values)):
        return None
    names = [f"{'COV' if 'cov' in file_name else 'PHENO'}{k + 1}" for k in range(len(values))]
    return Dialect(separator, (*keys, *(["phenotype"] if names == ["PHENO1"] else names)))
