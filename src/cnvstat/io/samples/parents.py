"""Resolution of a sample sheet's pedigree columns to the names father and mother."""

from collections.abc import Iterable

import polars as pl

from cnvstat.events import record_note
from cnvstat.io.table.header import Header, normalize_column_name

FAMILY_ALIASES = ("FID", "family", "family_id", "famid", "pedigree", "pedigree_id")

_SUFFIXES = ("", "id", "iid", "sample", "sampleid")
_PARENT_ALIASES = {
    role: [word + suffix for word in words.split() for suffix in _SUFFIXES]
    for role, words in {
        "father": "father pat paternal dad sire",
        "mother": "mother mat maternal mom mum dam",
    }.items()
}
# Alone, these names have other meanings, such as PID for a participant's ID.
_PAIRED_ALIASES = [
    *[("pid", "mid"), ("fa", "mo"), ("faid", "moid"), ("fatid", "motid")],
    *[("parent1", "parent2"), ("parent1id", "parent2id")],
]
_UNKNOWN_PARENT = ["0", "-9", "none"]
_STATUS_VALUES = ["1", "yes", "no", "y", "n", "true", "false"]


def find_parent_columns(names: Iterable[str]) -> dict[str, str]:
    """Return the column of each of the roles father and mother that `names` contains."""
    header = Header(names)
    pairs = [pair for pair in _PAIRED_ALIASES if all(map(header.has_column, pair))]
    return {
        role: column
        for index, (role, aliases) in enumerate(_PARENT_ALIASES.items())
        if (column := header.find_column(*aliases, *(pair[index] for pair in pairs)))
    }


def list_parent_columns(names: Iterable[str]) -> list[str]:
    """Return the columns father and mother, and those from which they were derived."""
    resolved = [name for name in names if name not in _PARENT_ALIASES]
    return [*_PARENT_ALIASES, *find_parent_columns(resolved).values()]


def resolve_parents(samples: pl.DataFrame, ids: pl.Series, label: str) -> pl.DataFrame:
    """Add the columns father and mother, null where unknown, from columns with any usual name.

    The original columns are kept, because a sire can also be a covariate.
    """
    for role, column in find_parent_columns(samples.columns[1:]).items():
        parents = samples[column]
        if not ids.str.ends_with(".0").any():
            # pandas saves numeric IDs with missing values as 1001.0.
            parents = parents.str.strip_suffix(".0")
        lowercase = parents.str.to_lowercase()
        parents = parents.set(lowercase.is_in(_UNKNOWN_PARENT).fill_null(False), None)
        known = parents.drop_nulls()
        if normalize_column_name(column) == role:
            samples = samples.rename({column: role})
        elif len(known) and _is_status(known, ids):
            continue
        else:
            record_note(f"{label}: the column {column!r} identifies each sample's {role}.")
        samples = samples.with_columns(parents.alias(role))
    return samples


def _is_status(values: pl.Series, ids: pl.Series) -> bool:
    """Return whether a column such as "dad" records a yes or no, and not an ID."""
    is_status = values.str.to_lowercase().is_in(_STATUS_VALUES).all()
    return is_status and not values.is_in(ids.implode()).any()
