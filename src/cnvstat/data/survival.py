"""A time to event, parsed from the sample sheet's time, event and entry columns."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.columns import normalize_levels, require_column
from cnvstat.data.dates import has_dates, parse_dates
from cnvstat.data.phenotypes import Phenotype, QuantitativeTrait
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count, format_values
from cnvstat.stats.partial_likelihood import compute_hazards
from cnvstat.stats.risk_sets import RiskSets

_EVENT_WORDS = re.compile(
    r"1(:.*)?|y|yes|t|true|event|dead|deceased|died|death|failed|failure|relapsed?|recurred"
    r"|recurrence|progressed|progression|recurred ?/ ?progressed"
)
_CENSORED_WORDS = re.compile(
    r"0(:.*)?|n|no|f|false|censor(ed)?|alive|living|no event"
    r"|(disease|event|progression|relapse|recurrence)[ _-]?free"
)
# In a column with such a name, studies use 1 for an event as well as for its absence.
_INVERTED_NAME = re.compile(r"cens(?!us)|cnsr|alive|living|survived", re.IGNORECASE)
_FLAG_LEVELS = {"0", "1", "2", "y", "n", "yes", "no", "t", "f", "true", "false"}
_MAX_OFFSET_RANGE = 40


@dataclass(frozen=True)
class SurvivalColumns:
    """The columns that make a trait a time to event.

    Attributes:
        event_values: The values of `event` that are events, which makes all others censored. If
            there are none, the coding is inferred.
    """

    event: str
    event_values: tuple[str, ...] = ()
    entry: str | None = None


@dataclass(frozen=True, eq=False)
class SurvivalTrait(Phenotype):
    """Exit times in `values`, which are NaN unless the event and the entry are known too.

    Attributes:
        event_levels: The normalized levels of the event column that are events.
        entry: The times after which the samples are at risk; None if all are from the start.
    """

    columns: SurvivalColumns
    event_levels: frozenset[str]
    has_event: BoolArray
    entry: FloatArray | None = None

    @property
    def groups(self) -> dict[str, BoolArray]:
        return {"event": self.has_event, "censored": self.is_observed & ~self.has_event}

    @property
    def display_groups(self) -> dict[str, BoolArray]:
        return dict(zip(("with an event", "censored"), self.groups.values(), strict=True))

    @property
    def totals(self) -> dict[str, int]:
        return {"events": int(self.has_event.sum())}

    @property
    def effective_size(self) -> int:
        return int(self.has_event.sum())

    def select_samples(self, selection: BoolArray | IntArray) -> Self:
        entry = None if self.entry is None else self.entry[selection]
        has_event = self.has_event[selection]
        return replace(self, values=self.values[selection], has_event=has_event, entry=entry)

    def encode_samples(self, samples: pl.DataFrame) -> Self:
        return self._with_times(samples, *_read_times(samples, self.name, self.columns.entry))

    def describe_samples(self) -> str:
        event_count, censored_count = (int(mask.sum()) for mask in self.groups.values())
        censored = format_count(censored_count, "censored sample")
        return f"{format_count(event_count, 'event')} and {censored}"

    def require_variation(self) -> None:
        if not self.has_event.any():
            raise InputError(
                f"The column {self.columns.event!r} has no event in the samples that can be tested "
                f"for {self.name!r}. Check --event and the sample sheet.",
                detail=f"Its encoding is: {self.encoding_description}.",
            )
        super().require_variation()

    def to_linear_trait(self) -> Phenotype:
        """Return the event indicator minus the cumulative hazard, without covariates."""
        sets = RiskSets.from_times(self.values, self.has_event, self.entry)
        scores = sets.event - compute_hazards(sets, np.zeros(len(self))).cumulative
        return QuantitativeTrait(self.name, scores, "log-rank scores")

    def convert_offset(
        self, offset: FloatArray, covariates: FloatArray, is_standardized: bool
    ) -> FloatArray:
        if np.ptp(offset) > _MAX_OFFSET_RANGE:
            raise InputError(
                f"--offset spans {np.ptp(offset):g}, which is too wide for log hazard ratios."
            )
        return offset

    def format_fam_values(self, samples: pl.DataFrame) -> pl.Series:
        return samples[self.name].cast(pl.String)

    def _with_times(
        self, samples: pl.DataFrame, time: FloatArray, entry: FloatArray | None
    ) -> Self:
        column = samples[self.columns.event]
        distinct = column.unique().drop_nulls()
        events = distinct.filter(normalize_levels(distinct).is_in(list(self.event_levels)))
        is_known = column.is_not_null().to_numpy() & ~np.isnan(time)
        if entry is not None:
            is_known &= entry < time
        has_event = column.is_in(events.implode()).fill_null(False).to_numpy() & is_known
        values = np.where(is_known, time, np.nan)
        return replace(self, values=values, has_event=has_event, entry=entry)


def parse_survival_trait(
    samples: pl.DataFrame, name: str, columns: SurvivalColumns
) -> SurvivalTrait:
    """Parse the exit times in the column `name`. Dates become days since the entry date.

    Raises:
        InputError: If a column is absent, a time is invalid, or an event's coding is unknown.
    """
    columns = replace(
        columns,
        event=require_column(samples, columns.event, "--event"),
        entry=columns.entry and require_column(samples, columns.entry, "--entry"),
    )
    if len({name, columns.event, columns.entry}) < 3:
        raise InputError("--trait, --event and --entry must be different columns.")
    levels = get_event_levels(samples[columns.event])
    event_levels = _select_event_levels(samples, columns, levels)
    time, entry = _read_times(samples, name, columns.entry, is_strict=True)
    if entry is not None and (count := np.count_nonzero(entry == time)):
        record_note(
            f"{name} equals {columns.entry} in {format_count(int(count), 'sample')}. Without time "
            "at risk, they are treated as having no value."
        )
    roles = {"event": event_levels, "censored": levels - event_levels}
    description = f"time to event; {columns.event}: " + "; ".join(
        f"{format_values(sorted(values))} = {role}" for role, values in roles.items() if values
    )
    if columns.entry is not None:
        description += f"; {'days since' if entry is None else 'at risk after'} {columns.entry}"
    trait = SurvivalTrait(name, time, description, columns, frozenset(event_levels), time < 0)
    return trait._with_times(samples, time, entry)


def get_event_levels(values: pl.Series) -> set[str]:
    """Return the distinct normalized values of an event column."""
    return set(normalize_levels(values.drop_nulls().unique()))


def infer_event_levels(levels: set[str]) -> set[str] | None:
    """Return those of `levels` that are events; None if they are not one of the usual codings."""
    if "2" in levels and levels <= {"1", "2"}:
        return {"2"}
    return None if _find_unknown_levels(levels) else set(filter(_EVENT_WORDS.fullmatch, levels))


def _find_unknown_levels(levels: set[str]) -> set[str]:
    return {v for v in levels if not (_EVENT_WORDS.fullmatch(v) or _CENSORED_WORDS.fullmatch(v))}


def _select_event_levels(
    samples: pl.DataFrame, columns: SurvivalColumns, levels: set[str]
) -> set[str]:
    name, listing = columns.event, f"Its values are {format_values(sorted(levels), 8)}."
    if columns.event_values:
        named = set(normalize_levels(pl.Series(columns.event_values)))
        if absent := named - levels:
            raise InputError(
                f"The column {name!r} has no value {format_values(sorted(absent))}. Check --event.",
                detail=listing,
            )
        return named
    remedy = f"Specify the event's value with --event '{name}=VALUE'; all others are censored."
    if _INVERTED_NAME.search(name) and levels <= _FLAG_LEVELS:
        raise InputError(f"The column {name!r} may mark the samples without an event. {remedy}")
    if (inferred := infer_event_levels(levels)) is not None:
        return inferred
    is_unknown = normalize_levels(samples[name]).is_in(list(_find_unknown_levels(levels)))
    raise InputError(
        f"The column {name!r} has values that are neither an event nor censoring. {remedy}",
        detail=f"{_describe_row(samples, is_unknown.fill_null(False).to_numpy(), name)} {listing}",
    )


def _read_times(
    samples: pl.DataFrame, name: str, entry_name: str | None, *, is_strict: bool = False
) -> tuple[FloatArray, FloatArray | None]:
    """Return the exit and entry times. With `is_strict`, an invalid one raises `InputError`."""
    text = pl.DataFrame([samples[column] for column in (name, entry_name) if column])
    is_dated = has_dates(text[name])
    if is_dated != (entry_name is not None and has_dates(text[entry_name])):
        raise InputError(
            "Dates require two columns: the end of follow-up as --trait, and its start as --entry. "
            f"Only {name if is_dated else entry_name!r} contains dates."
        )
    numbers = parse_dates(text) if is_dated else text.cast(pl.Float64, strict=False)
    time, *entries = (column.fill_null(np.nan).to_numpy() for column in numbers)

    def require_none(mask: BoolArray, problem: str, *names: str) -> None:
        if is_strict and mask.any():
            raise InputError(
                f"The column {names[0]!r} has {problem} in {format_count(int(mask.sum()), 'row')}. "
                "Correct the value, or write NA if it is unknown.",
                detail=_describe_row(samples, mask, *names),
            )

    for column, values in zip(text, (time, *entries), strict=True):
        is_invalid = column.is_not_null().to_numpy() & ~np.isfinite(values)
        kind = "a date with a four-digit year" if is_dated else "a number"
        require_none(is_invalid, f"a value that is not {kind}", column.name)
        require_none((values < 0) & (not is_dated), "a negative time", column.name)
    if entry_name is None:
        return time, None
    require_none(entries[0] > time, f"an entry after the exit in {name!r}", entry_name, name)
    return (time - entries[0], None) if is_dated else (time, entries[0])


def _describe_row(samples: pl.DataFrame, mask: BoolArray, *names: str) -> str:
    index = int(mask.argmax())
    values = " and ".join(f"{name} = {samples[name][index]}" for name in names)
    return f"The row of sample {samples['sample'][index]} has {values}."
