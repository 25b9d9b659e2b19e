"""Lookup of columns by name, ignoring letter case, whitespace and punctuation."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache


@lru_cache(maxsize=2**16)
def normalize_column_name(name: str) -> str:
    """Map the spellings of a column name, such as "Sample ID" and "sample_id", to one key."""
    return re.sub(r"[\W_]", "", name.casefold())


class Header:
    """The column names of a table. If several names normalize equally, the first is used."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {normalize_column_name(name): name for name in reversed(list(names))}

    def find_column(self, *aliases: str) -> str | None:
        """Return the column that matches the earliest of `aliases`, as the table spells it."""
        keys = map(normalize_column_name, aliases)
        return next((self._names[key] for key in keys if key in self._names), None)

    def has_column(self, *aliases: str) -> bool:
        """Return whether a column matches any of `aliases`."""
        return self.find_column(*aliases) is not None

    def resolve_renames(self, renames: Mapping[str, str]) -> dict[str, str]:
        """Return the entries of `renames` whose columns exist, keyed by the table's spelling."""
        return {column: new for old, new in renames.items() if (column := self.find_column(old))}
