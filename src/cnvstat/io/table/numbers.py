"""Parsing of missing values, decimal commas and thousands separators."""

import polars as pl

from cnvstat.events import record_note

MISSING_MARKERS = ["", ".", "na", "n/a", "#n/a", "nan", "null", "<na>"]

_NUMBER_LIKE = r"^[-+−]?[\d.,'’\s]*\d[.,]?([eE][-+]?\d+)?$"
_COMMA_GROUPS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_POINT_GROUPS = r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$"
_SPACE_GROUPS = r"^[-+]?[1-9]\d{0,2}([\s'’]\d{3})+([.,]\d+)?$"


def mask_missing_values(text: pl.Series, markers: list[str] = MISSING_MARKERS) -> pl.Series:
    """Replace each of `markers`, in any letter case, with null."""
    return text.set(text.str.to_lowercase().is_in(markers).fill_null(False), None)


def remove_thousands_separators(columns: list[pl.Series], label: str) -> list[pl.Series]:
    """Parse 1.234 as 1234 if other values show that the decimal mark is a comma, and vice versa."""
    if not any(text.str.contains(",", literal=True).any() for text in columns):
        return columns
    group_patterns = {",": _COMMA_GROUPS, ".": _POINT_GROUPS}

    def is_decimal(mark: str, text: pl.Series) -> bool:
        return (
            text.str.contains(rf"^[-+−]?\d*[{mark}]\d+$") & ~text.str.contains(group_patterns[mark])
        ).any()

    grouping_marks = [
        mark for mark in group_patterns if not any(is_decimal(mark, text) for text in columns)
    ]
    if len(grouping_marks) != 1:
        return columns

    def remove_separator(text: pl.Series) -> pl.Series:
        marked = text.filter(text.str.contains(grouping_marks[0], literal=True))
        if marked.is_empty() or not marked.str.contains(group_patterns[grouping_marks[0]]).all():
            return text
        record_note(
            f"{label}: {marked[0]} in column {text.name!r} is parsed as having a thousands "
            "separator."
        )
        return text.str.replace_all(grouping_marks[0], "", literal=True)

    return [remove_separator(text) for text in columns]


def normalize_numbers(
    text: pl.Series, *, is_integer: bool = False, uses_semicolons: bool = False
) -> pl.Series:
    """Normalize a numeric column to decimal points without thousands separators.

    Other text is returned unchanged. The other values of the column determine whether 1,234 has
    a decimal comma. If they do not, and neither argument applies, the value is returned unchanged
    so that the caller can reject it.

    Args:
        text: The cells of one column.
        is_integer: The values are counts or positions, so 1,234 is 1234.
        uses_semicolons: The file's separator is a semicolon, so 1,234 is 1.234.
    """
    has_marks = text.str.contains(r"[,'’\s−]" + (r"|\." if is_integer else ""))
    if not has_marks.any() or 2 * text.str.contains(_NUMBER_LIKE).sum() <= text.count():
        return text

    def remove_marks(pattern: str, marks: str) -> pl.Series:
        return text.str.replace_all(marks, "").zip_with(text.str.contains(pattern), text)

    text = text.str.replace("^−", "-")
    text = remove_marks(_SPACE_GROUPS, r"[\s'’]")
    commas = text.filter(text.str.contains(",", literal=True) & text.str.contains(_NUMBER_LIKE))
    points = text.filter(text.str.contains(".", literal=True))
    points_may_group = points.str.contains(_POINT_GROUPS).all()
    if commas.len() and commas.str.contains(_COMMA_GROUPS).all():
        if is_integer or not points_may_group or commas.str.contains(",.*,").any():
            return remove_marks(_COMMA_GROUPS, ",")
        if not uses_semicolons:
            return text
    if points_may_group and (is_integer or commas.len()):
        text = remove_marks(_POINT_GROUPS, r"\.")
    return text.str.replace(r"^([-+]?\d*),(\d+([eE][-+]?\d+)?)$", "${1}.${2}")
