"""Formatting of counts, lists and option names in messages."""

import re
from collections.abc import Iterable
from contextvars import ContextVar
from itertools import islice

# True while the command line runs, so that messages name flags and not Python keywords.
is_command_line: ContextVar[bool] = ContextVar("is_command_line", default=False)

_FLAG_PATTERN = re.compile(r"(?<![\w'\"/-])--([a-z][a-z0-9]*(?:-[a-z0-9]+)*)")
_IRREGULAR_KEYWORDS = {"no-background": "background=False", "non-human": "human=False"}
_MAX_VALUE_LENGTH = 80
# A count of samples or calls, unless it is a threshold or is already masked.
_COUNT_PATTERN = re.compile(
    r"(?<!than )(?<!at most )(?<!at least )(?<!about )(?<![\w.,])(\d[\d,]*) (?=(?:rare )?"
    r"(?:sample|case|control|carrier|male|female|individual|event|call|no-call|record)s?\b)"
)


def format_option_names(message: str) -> str:
    """Return `message` with each flag spelled as the caller wrote the option."""
    return message if is_command_line.get() else convert_flags_to_keywords(message)


def convert_flags_to_keywords(message: str) -> str:
    """Return `message` with each flag replaced by its Python keyword."""
    # The filter --within is `regions` in Python. PLINK's flag of that name is `within`.
    message = message.replace("--within or --exclude", "--regions or --exclude")
    return _FLAG_PATTERN.sub(
        lambda flag: f"`{_IRREGULAR_KEYWORDS.get(flag[1], flag[1].replace('-', '_'))}`", message
    )


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Return `count` with its noun, such as "1 call" or "2,000 calls"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def mask_counts(message: str, min_cell_count: int) -> str:
    """Hide the small counts of samples and calls in `message`.

    The others are rounded to a multiple of `min_cell_count`, so that subtraction reveals none.
    """

    def mask_count(match: re.Match[str]) -> str:
        count = int(match[1].replace(",", ""))
        if count < min_cell_count:
            return f"fewer than {min_cell_count:,} " if count else match[0]
        return f"about {round(count / min_cell_count) * min_cell_count:,} "

    return _COUNT_PATTERN.sub(mask_count, message)


def format_values(values: Iterable[object], max_count: int = 5) -> str:
    """Join the first `max_count` values with commas, and add an ellipsis if there are more."""
    texts = [str(value)[:_MAX_VALUE_LENGTH] for value in islice(values, max_count + 1)]
    return ", ".join(texts[:max_count]) + (", ..." if len(texts) > max_count else "")


def join_with_and(texts: Iterable[str]) -> str:
    """Join `texts` as in "a, b and c". No text gives an empty string."""
    *leading, last = list(texts) or [""]
    return f"{', '.join(leading)} and {last}" if leading else last
