"""Selection of the columns of a wide sample sheet that a run uses."""

import re
from collections.abc import Collection, Sequence
from fnmatch import translate

from cnvstat.data.automatic_covariates import COMPONENT_PATTERN
from cnvstat.data.covariates import CATEGORY_COLUMNS
from cnvstat.data.relatedness.groups import is_group_column

# Tests look these columns up without an option that names them.
_IMPLICIT_COLUMNS = frozenset((*CATEGORY_COLUMNS, "age", "plate", "phenotype"))


def select_used_columns(
    names: Sequence[str], references: Sequence[str], required: Collection[str]
) -> list[str]:
    """Return those of `names` that are `required`, used by default, or in `references`.

    A reference is a name, a pattern, or text such as an expression that contains names.
    """
    references = [reference.strip().casefold() for reference in references]
    patterns = [translate(text) for text in references if set(text) & set("*?[")]
    pattern = re.compile("|".join([*patterns, COMPONENT_PATTERN.pattern]))
    exact, text = _IMPLICIT_COLUMNS.union(references), "\n".join(references)

    def is_used(key: str) -> bool:
        if key in exact or pattern.fullmatch(key) or is_group_column(key):
            return True
        return key in text and bool(re.search(rf"(?<!\w){re.escape(key)}(?![\w?])", text))

    return [name for name in names if name in required or is_used(name.casefold())]
