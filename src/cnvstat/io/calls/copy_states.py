"""Parsing of the columns that distinguish losses from gains: type, copies and log2 ratio."""

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.io.calls.columns import COLUMN_ALIASES, GAIN_WORDS, LOSS_WORDS, SEGMENT_MEAN_ALIASES
from cnvstat.io.calls.formats import Format
from cnvstat.io.calls.rows import MAX_COPIES
from cnvstat.io.table.header import normalize_column_name
from cnvstat.io.table.numbers import mask_missing_values
from cnvstat.io.table.table import Table

NO_CALL_WORD, NEUTRAL_WORD = "no_call", "neutral"
# A `type_code` is a direction, or one of these.
NO_CALL_CODE, NOT_CNV_CODE = 2, 3

_TYPE_CODES = {
    **dict.fromkeys(LOSS_WORDS, -1),
    **dict.fromkeys(GAIN_WORDS, 1),
    **dict.fromkeys(("0", NEUTRAL_WORD, "neut", "normal", "ref", "loh", "nloh", "neutralloh"), 0),
    "nocall": NO_CALL_CODE,
    **dict.fromkeys(
        ("ins", "insertion", "inv", "inversion", "bnd", "tra", "cpx", "undetermined"), NOT_CNV_CODE
    ),
}
# Words that qualify a type without changing its direction, as in CNP_Loss or HLAMP2.
_QUALIFIER = r"^(mosaic|cnp|cn|copy(number)?|(homo|hetero|hemi)zygous|tandem)+|(mosaic|\B\d+)$"
# No sample has a log2 ratio far above 0 along this many bases.
_MIN_BASELINE_LENGTH = 50_000_000
_MAX_ROWS_OF_ONLY_GAINS = 20


def parse_copy_states(
    table: Table, format: Format, lengths: pl.Series, is_diploid: bool
) -> dict[str, pl.Series]:
    """Return those of `type_code`, `copies`, `normal`, `log2` and `called` that the table states.

    Args:
        lengths: The length of each row's interval.
        is_diploid: Reject a type that contradicts the copies if two are normal.
    """
    type_column, copies_column, normal_column, log2_column = (
        table.find_column(*COLUMN_ALIASES[key])
        for key in ("type", "copies", "normal_copies", "log2")
    )
    columns = {}
    if copies_column:
        columns["copies"] = _parse_copies(table, copies_column)
    if normal_column:
        columns["normal"] = table.parse_integers(normal_column, MAX_COPIES)
    if log2_column:
        columns["log2"] = table.parse_numbers(log2_column)
    requires_words = bool(log2_column) or "type" in format.renames.values()
    if type_column and (requires_words or not _is_numeric(table, type_column)):
        type_codes = _parse_type_codes(table, type_column, columns.get("copies"))
        if is_diploid and copies_column:
            _check_types(table, type_column, type_codes, columns)
        return columns | {"type_code": type_codes}
    if copies_column:
        copies = columns["copies"]
        if not format.is_segments:
            table.raise_on_invalid_row(copies.is_null(), "the copy number is missing. Enter it.")
        return columns | {"called": copies.is_not_null()} | _classify_penncnv_states(table, copies)
    if type_column:
        # PLINK's TYPE is relative to 2 in both sexes, so only a 2 requires the sample's sex.
        copies = table.parse_integers(type_column, MAX_COPIES, required=True)
        return {"copies": copies, "normal": (copies * 0 + 2).set(copies == 2, None)}
    if log2_column:
        values = columns.pop("log2")
        if _has_absolute_copies(table, log2_column, values, lengths):
            return columns | {"copies": values.clip(0, MAX_COPIES), "called": values.is_not_null()}
        return columns | {"log2": values, "called": values.is_not_null()}
    return {}


def _parse_copies(table: Table, column: str) -> pl.Series:
    cells = table.cells[column]
    if cells.dtype == pl.String and cells.head(100).str.starts_with("CN").any():
        table = table.with_cells(cells.str.strip_prefix("CN").to_frame())
    copies = table.parse_numbers(column)
    table.raise_on_invalid_row(
        ~copies.is_between(0, MAX_COPIES),
        f"{column} is {{}}. Write a number from 0 to {MAX_COPIES:,}, or for log2 ratios pass "
        f"--columns log2={column}.",
        cells,
    )
    return copies


def _has_absolute_copies(table: Table, column: str, values: pl.Series, lengths: pl.Series) -> bool:
    """Return whether a column of segment means holds copies, which are centred on 2 or more."""
    # Log2 ratios have negative values, or at least many near 0.
    if column == "log2" or (values < -0.5).any() or 4 * (values < 0.3).sum() >= values.count():
        return False
    rows = pl.DataFrame({"value": values, "length": lengths}).drop_nulls().sort("value")
    value, length = pl.col("value"), pl.col("length")
    median = rows.select(value.filter(2 * length.cum_sum() >= length.sum()).first()).item()
    is_long = rows.select(length.filter(value >= median).max()).item() >= _MIN_BASELINE_LENGTH
    if median >= 1.5 and is_long and normalize_column_name(column) in SEGMENT_MEAN_ALIASES:
        record_note(
            f"{table.paths[0]}: the median {column} is {median:g}, so the values are read as copy "
            f"numbers. If they are log2 ratios, pass --columns log2={column}."
        )
        return True
    has_only_gains = len(rows) > _MAX_ROWS_OF_ONLY_GAINS and rows["value"][0] >= 0.3
    if has_only_gains or (median >= 0.8 and is_long and len(rows) > 2):
        raise InputError(
            f"{table.paths[0]}: the median {column} is {median:g}, but log2 ratios are centred on "
            f"0. Pass --columns copies={column} or --columns log2={column}, or convert plain "
            "ratios to log2."
        )
    return False


def _is_numeric(table: Table, column: str) -> bool:
    text = table.get_text(column, required=False).head(1000)
    return 2 * text.str.contains(r"^\d").sum() > text.count()


def _parse_type_codes(table: Table, column: str, copies: pl.Series | None) -> pl.Series:
    words = table.get_text(column, required=copies is None)
    spellings = words.unique().drop_nulls()
    # Remove the subtype after a colon, as in <DUP:TANDEM>.
    normalized = spellings.str.to_lowercase().str.strip_chars("<>").str.replace(":.*", "")
    normalized = normalized.str.replace_all(r"[ _]|\b-\b", "").str.replace_all(_QUALIFIER, "")
    codes = normalized.replace_strict(_TYPE_CODES, default=None, return_dtype=pl.Int8)
    # Otherwise CN0 would be the neutral 0.
    codes = codes.set(spellings.str.contains(r"(?i)^<?cn\d"), None)
    type_codes = words.replace_strict(spellings, codes, default=None, return_dtype=pl.Int8)
    is_unknown = type_codes.is_null()
    if copies is not None and is_unknown.any():
        is_unspecific = mask_missing_values(words).str.contains("(?i)^<?m?cnv>?$")
        is_unknown &= copies.is_null() | ~is_unspecific
    table.raise_on_invalid_row(
        is_unknown,
        f"{column} is '{{}}'. Write del or dup, or select another column or none with --columns "
        "type=COLUMN.",
        words,
    )
    return type_codes.cast(pl.Int8)


def _check_types(
    table: Table, column: str, type_codes: pl.Series, columns: dict[str, pl.Series]
) -> None:
    copies = columns["copies"]
    normal = columns.get("normal", copies.clear(len(copies)))
    is_contradictory = (type_codes == -1) & (copies > normal.fill_null(2))
    is_contradictory |= (type_codes == 1) & (copies < normal.fill_null(1))
    if not ((type_codes == 0) & (copies > 2.5)).any():
        table.raise_on_invalid_row(
            is_contradictory,
            "a {} cannot have {} copies. Correct one of the two, or pass --ploidy.",
            table.cells[column],
            table.cells[table.find_column(*COLUMN_ALIASES["copies"]) or column],
        )


def _classify_penncnv_states(table: Table, copies: pl.Series) -> dict[str, pl.Series]:
    """Classify two copies: state 4 is copy-neutral LOH, and any other on X or Y is a gain."""
    if "penncnv_state" not in table.cells.columns:
        return {}
    on_x = table.cells["chrom"].str.contains("^(?i)(chr)?[XY]$")
    gain = on_x & (table.cells["penncnv_state"] != "4")
    return {"type_code": gain.cast(pl.Int8).set(copies != 2, None)}
