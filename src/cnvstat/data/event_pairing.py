"""Recognition of follow-up times, and the choice of each one's event and entry columns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from cnvstat.data.columns import find_column
from cnvstat.data.dates import has_dates
from cnvstat.data.survival import SurvivalColumns, get_event_levels, infer_event_levels
from cnvstat.errors import InputError
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import format_values

_ENDPOINTS = {"os", "pfs", "dfs", "dss", "rfs", "efs", "pfi", "dfi", "dmfs"}
_UNIT_WORDS = {"day", "days", "weeks", "month", "months", "mo", "mos", "year", "years", "yrs"}
_TIME_WORDS = {"time", "date", "onset", "age"}
_FOLLOW_UP_WORDS = {"survival", "surv", "survtime", "followup", "futime", "tte"}
_EVENT_WORDS = {"event", "events", "censor", "censored", "censoring", "cens", "cnsr", "fustat"}
_DEATH_WORDS = {"vital", "dead", "death", "died", "deceased", "alive"}
_FILLER_WORDS = {"to", "at", "of", "in", "is", "has", "last", "status", "indicator"}
_PHRASES = {
    r"overall ?survival": "os",
    r"progression ?free( ?survival)?": "pfs",
    r"disease ?free( ?survival)?": "dfs",
    r"disease ?specific ?survival": "dss",
    r"(relapse|recurrence) ?free( ?survival)?": "rfs",
    r"event ?free( ?survival)?": "efs",
    r"follow up|\bfu\b|last contact": "followup",
    r"vitalstatus": "vital status",
}
_MAX_EVENT_LEVELS = 6
_ABSENT = "none"


class _Name(NamedTuple):
    """A column name's words, and the subject that remains without those for a time or an event."""

    words: frozenset[str]
    subject: frozenset[str]

    @property
    def is_follow_up(self) -> bool:
        words, is_time = self.words, bool(self.words & (_UNIT_WORDS | _TIME_WORDS))
        return bool(
            (words & (_FOLLOW_UP_WORDS | _ENDPOINTS) and (is_time or self.subject <= _ENDPOINTS))
            or (is_time and words & (_EVENT_WORDS | _DEATH_WORDS))
            or {"time", "to"} <= words
            or words - _UNIT_WORDS == {"time"}
        )


def expand_survival_options(
    samples: pl.DataFrame,
    traits: Sequence[str],
    patterns: Sequence[str],
    event: str,
    entry: str | None,
) -> dict[str, SurvivalColumns | None]:
    """Expand the options `event` and `entry` for each of `traits`, which `patterns` selected.

    A trait maps to None if it is not a time to event.
    """
    if event.casefold() == _ABSENT:
        return dict.fromkeys(traits)
    template, _, text = (event, "", "") if find_column(samples, event) else event.partition("=")
    values = tuple(filter(None, map(str.strip, text.split(","))))

    def expand_template(option: str, flag: str, index: int) -> str:
        if "," in option and not find_column(samples, option):
            if len(parts := option.split(",")) != len(traits):
                raise InputError(f"{flag} must list one column, or one for each trait.")
            option = parts[index]
        if "*" in option and not find_column(samples, option):
            option = option.replace("*", _match_wildcard(traits[index], patterns, flag))
        return option.strip().replace("{trait}", traits[index])

    return {
        trait: SurvivalColumns(
            expand_template(template, "--event", index),
            values,
            entry and expand_template(entry, "--entry", index),
        )
        for index, trait in enumerate(traits)
    }


def _match_wildcard(trait: str, patterns: Sequence[str], flag: str) -> str:
    for pattern in patterns:
        expression = re.escape(pattern.strip()).replace(r"\*", "(.*)")
        if pattern.count("*") == 1 and (match := re.fullmatch(expression, trait, re.IGNORECASE)):
            return match[1]
    raise InputError(f"A * in {flag} requires a --trait pattern with one * that matches {trait!r}.")


def infer_survival_columns(samples: pl.DataFrame, trait: str) -> SurvivalColumns | None:
    """Return the event column of `trait` if that is evidently a follow-up time; otherwise None.

    Raises:
        InputError: If it seems to be one, and its event column is ambiguous.
    """
    name, index = _parse_name(trait), _index_subjects(tuple(samples.columns))
    related = [column for column in index.get(name.subject, ()) if column != trait]
    if not (related or name.is_follow_up or name.words & _TIME_WORDS) or name.words == {"age"}:
        return None
    if not _has_times(samples[trait]):
        return None
    if name.is_follow_up:
        certain, possible = _find_follow_up_events(samples, trait, index)
    else:
        certain = [c for c in related if name.subject and _parse_name(c).words & _EVENT_WORDS]
        generic = [c for c in index.get(frozenset(), ()) if _parse_name(c).words & _EVENT_WORDS]
        possible = [*related, *generic] if name.words & _TIME_WORDS else []
    is_observed = samples[trait].is_not_null()
    level_counts = {
        column: len(get_event_levels(samples[column].filter(is_observed)))
        for column in [*certain, *possible]
        if column != trait and _has_few_levels(samples[column])
    }
    certain = [column for column in certain if level_counts.get(column, 0) > 1]
    if len(certain) == 1:
        record_choice(
            "event",
            certain[0],
            f"{trait} is a follow-up time, and is tested as a time to event with {certain[0]}. "
            "Specify another column with --event, or pass --event none for a linear model.",
        )
        return SurvivalColumns(certain[0])
    if candidates := [c for c, count in level_counts.items() if count > 1 or name.is_follow_up]:
        raise InputError(
            f"The trait {trait!r} seems to be a follow-up time, which a linear model would "
            f"misread. Specify its event column with --event (perhaps {format_values(candidates)})"
            ", or pass --event none if no time is censored."
        )
    if name.is_follow_up:
        record_note(f"{trait} is tested as a measurement. If it is censored, specify --event.")
    return None


def _find_follow_up_events(
    samples: pl.DataFrame, trait: str, index: dict[frozenset[str], list[str]]
) -> tuple[list[str], list[str]]:
    """Return the event columns that fit `trait` best and, if there is none, all event columns."""
    name = _parse_name(trait)
    subjects = [name.subject]
    if name.subject <= {"os"}:
        subjects.append(name.subject ^ {"os"})
    columns = [column for subject in subjects for column in index.get(subject, ())]
    columns = [c for c in columns if c != trait and _has_few_levels(samples[c])]
    explicit = [column for column in columns if _is_event_name(column)]
    if matches := [column for column in explicit if _parse_name(column).subject == name.subject]:
        explicit = matches
    # A name such as "status" identifies an event only together with a usual coding.
    coded = [c for c in columns if infer_event_levels(get_event_levels(samples[c])) is not None]
    if len(certain := explicit or coded) == 1:
        return certain, []
    return certain, columns or [column for column in samples.columns if _is_event_name(column)]


def _is_event_name(column: str) -> bool:
    words = _parse_name(column).words
    return bool(words & (_EVENT_WORDS | _DEATH_WORDS) or (words & _ENDPOINTS and "status" in words))


def _has_few_levels(values: pl.Series) -> bool:
    return 0 < len(get_event_levels(values.drop_nulls().head(1000))) <= _MAX_EVENT_LEVELS


def _has_times(values: pl.Series) -> bool:
    """Return whether a column contains dates, or many distinct numbers that are mostly positive."""
    numbers = values.drop_nulls().head(1000).cast(pl.Float64, strict=False).to_numpy()
    is_numeric = np.count_nonzero(numbers >= 0) > 0.9 * numbers.size
    return (is_numeric and np.unique(numbers).size > 3) or has_dates(values)


@lru_cache(maxsize=2)
def _index_subjects(columns: tuple[str, ...]) -> dict[frozenset[str], list[str]]:
    index = defaultdict(list)
    for column in columns[1:]:
        index[_parse_name(column).subject].append(column)
    return dict(index)


@lru_cache(maxsize=2**16)
def _parse_name(column: str) -> _Name:
    text = re.sub(r"([a-z])([A-Z])", r"\1 \2", column).lower()
    text = " ".join(re.findall(r"[^\W\d_]+|\d+", text))
    for phrase, word in _PHRASES.items():
        text = re.sub(phrase, f" {word} ", text)
    words = frozenset(text.split())
    generic = _UNIT_WORDS | _TIME_WORDS | _FOLLOW_UP_WORDS | _EVENT_WORDS | _FILLER_WORDS
    # The order of numbers distinguishes subjects such as 1_2 and 2_1.
    numbers = " ".join(re.findall(r"\d+", text))
    subject = {word for word in words - generic if not word.isdigit()} | {numbers} - {""}
    return _Name(words, frozenset("os" if word in _DEATH_WORDS else word for word in subject))
