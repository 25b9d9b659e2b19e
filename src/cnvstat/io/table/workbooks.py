"""Reading of the table in a workbook."""

import io
import zipfile
import zlib
from pathlib import Path

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_note

MAX_WORKBOOK_BYTES = 10**9
# The workbook parser allocates every cell of the rectangle that encloses a worksheet's values.
MAX_EMPTY_CELLS = 20_000_000

_CELL_WITH_CONTENT = r"""<(?:\w+:)?c\s(?:[^>]*\s)?r=["'][A-Z]{1,3}\d{1,9}["'](?:[^>]*[^/>])?>"""


def read_workbook_text(path: Path, data: bytes) -> str:
    """Return the first visible worksheet that contains a table, as TSV."""
    import fastexcel

    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            _check_limits(path, zipfile.ZipFile(io.BytesIO(data)))
        workbook = fastexcel.read_excel(data)
        worksheets = [
            workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in workbook.sheet_names
        ]
        sheets = {s.name: pl.DataFrame(s) for s in worksheets if s.visible == "visible"}
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
        fastexcel.FastExcelError,
    ) as error:
        raise InputError(f"{path} cannot be read as a workbook. Save it as xlsx or CSV.") from error
    if not sheets:
        raise InputError(f"{path} has no visible worksheet. Unhide the one with the table.")
    if hidden := [sheet.name for sheet in worksheets if sheet.name not in sheets]:
        record_note(f"{path}: skipped the hidden worksheets: {', '.join(hidden)}.")
    candidates = [name for name, sheet in sheets.items() if min(sheet.shape) > 1] or list(sheets)
    if len(candidates) > 1:
        record_note(
            f"{path}: reading the sheet {candidates[0]!r}, and not {', '.join(candidates[1:])}."
        )
    cells = sheets[candidates[0]].select(pl.all().cast(pl.String).str.replace_all(r"[\t\r\n]", " "))
    return cells.write_csv(separator="\t", include_header=False)


def _check_limits(path: Path, archive: zipfile.ZipFile) -> None:
    if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{path} exceeds the limit of {MAX_WORKBOOK_BYTES / 1e9:g} GB for a decompressed "
            "workbook. Save the table as CSV."
        )
    for name in archive.namelist():
        if not name.lower().endswith(".xml"):
            continue
        xml = pl.Series([archive.read(name).decode(errors="replace")])
        tags = xml.str.extract_all(_CELL_WITH_CONTENT)[0]
        if tags.is_empty():
            continue
        pattern = r"""\sr=["'](?P<column>[A-Z]+)(?P<row>\d+)"""
        cells = tags.str.extract_groups(pattern).struct.unnest().cast({"row": pl.Int64})
        last_column = max(cells["column"].unique(), key=_parse_column_number)
        last_row = cells["row"].sort()[-1]
        if _parse_column_number(last_column) * last_row - len(cells) > MAX_EMPTY_CELLS:
            raise InputError(
                f"{path} has a worksheet that extends to cell {last_column}{last_row}, with over "
                f"{MAX_EMPTY_CELLS:,} empty cells. Delete the stray cells beyond the table."
            )


def _parse_column_number(letters: str) -> int:
    return sum(26**power * (ord(letter) - 64) for power, letter in enumerate(reversed(letters)))
