"""Escaping of text that a spreadsheet would evaluate as a formula."""

import polars as pl

# Formula prefixes, and "#", which the table reader treats as the start of a comment.
_SPECIAL_PREFIX = r"'*(?:[=@#]|[-+][\s\S])"


def escape_formulas(text: pl.Series) -> pl.Series:
    """Prefix an apostrophe to text that a spreadsheet would evaluate. Numbers are unchanged."""
    # Every special prefix sorts before the letters, and a minimum is quicker than a search.
    if str(text.min() or "") >= "A":
        return text
    needs_escape = text.str.contains(f"^{_SPECIAL_PREFIX}")
    if not needs_escape.any():
        return text
    needs_escape &= ~text.str.contains(r"^[-+]\.?\d[\d.]*([eE][-+]?\d+)?$")
    return ("'" + text).zip_with(needs_escape, text).alias(text.name)


def unescape_formulas(text: pl.Series) -> pl.Series:
    """Invert `escape_formulas`."""
    return text.str.slice(1).zip_with(text.str.contains(f"^'{_SPECIAL_PREFIX}"), text)
