"""Inference of a trait's type and encoding from its column in the sample sheet."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray
from cnvstat.data.columns import find_column, normalize_levels, parse_numbers, require_column
from cnvstat.data.phenotypes import BinaryTrait, Phenotype, QuantitativeTrait
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_values

_MAX_LEVELS = 10_000
# A numeric column with more distinct values is a measurement, whatever --case specifies.
_MAX_NUMERIC_CODES = 20
_AMBIGUOUS_LEVELS = {"0", "1", "2"}
_CASE_WORDS = {"case", "cases", "affected", "yes", "y", "true", "t", "positive"}
_CONTROL_WORDS = {"control", "controls", "ctrl", "unaffected", "no", "n", "false", "f", "negative"}


@dataclass(frozen=True)
class TraitEncoding:
    """What the user specified about trait values. Each trait uses the parts that apply to it.

    Attributes:
        case: The values that mean case.
        control: The values that mean control.
        quantitative: Whether a column of 0, 1 and 2 contains counts.
        plink: The columns that came from PLINK's files, in which 0 means missing.
    """

    case: tuple[str, ...] = ()
    control: tuple[str, ...] = ()
    quantitative: bool = False
    plink: tuple[str, ...] = ()


def get_trait_column(samples: pl.DataFrame, trait: str | None) -> str:
    """Return the column of `trait`, which is phenotype by default."""
    if trait is not None:
        return require_column(samples, trait, "--trait")
    if column := find_column(samples, "phenotype"):
        return column
    if samples.width == 1:
        raise InputError("A test requires a trait. Pass a sample sheet with --samples.")
    columns = format_values(samples.columns[1:], 30)
    raise InputError(f"Specify the trait with --trait, one of: {columns}.")


def parse_phenotype(samples: pl.DataFrame, trait: str | None, encoding: TraitEncoding) -> Phenotype:
    """Parse the column `trait` as a binary or a quantitative trait.

    Raises:
        InputError: If the column is absent or empty, or its values are ambiguous.
    """
    name = get_trait_column(samples, trait)
    if (measurements := _get_measurements(samples[name])) is not None:
        return QuantitativeTrait(name, measurements, "quantitative")
    levels = _get_levels(samples[name])
    if not levels:
        raise InputError(f"The trait {name!r} has only missing values. Choose another --trait.")
    case, control = _assign_levels(name, levels, encoding)
    if case or control:
        roles = {"case": case, "control": control, "unknown": levels - case - control}
        description = "; ".join(
            f"{format_values(sorted(values))} = {role}" for role, values in roles.items() if values
        )
        codes = dict.fromkeys(case, 1.0) | dict.fromkeys(control, 0.0)
        return BinaryTrait(name, np.empty(0), description, codes).encode_samples(samples)
    if (numbers := parse_numbers(samples, name)) is None:
        raise InputError(
            f"The trait {name!r} is text. Specify which of its values are compared with --case "
            "and --control.",
            detail=f"{_describe_levels(name, levels)}.",
        )
    return QuantitativeTrait(name, numbers.fill_null(np.nan).to_numpy(), "quantitative")


def parse_optional_phenotype(
    samples: pl.DataFrame, trait: str | None, encoding: TraitEncoding
) -> Phenotype | None:
    """Like `parse_phenotype`, but return None if `trait` is None and the default is unusable."""
    try:
        return parse_phenotype(samples, trait, encoding)
    except InputError:
        if trait is not None:
            raise
        return None


def check_encoding(samples: pl.DataFrame, traits: Sequence[str], encoding: TraitEncoding) -> None:
    """Report the parts of `encoding` that apply to none of the columns `traits`.

    Raises:
        InputError: If the traits contain some of the specified values but not all, which suggests
            a misspelling.
    """
    case, control = _normalize_named_levels(encoding)
    if not (case or control or encoding.quantitative):
        return
    levels = {name: _get_levels(samples[name]) for name in traits}
    if encoding.quantitative and _AMBIGUOUS_LEVELS not in levels.values():
        record_note("--quantitative has no effect: no trait has exactly the values 0, 1 and 2.")
    if not (named := case | control):
        return
    coded = {name: values for name, values in levels.items() if not _is_measurement(values)}
    absent = named.difference(*coded.values())
    if absent == named:
        record_note("--case and --control have no effect: no trait is coded with their values.")
    elif absent:
        name = next(name for name, values in coded.items() if values & named)
        raise InputError(
            f"{_describe_levels(name, coded[name])}, but not {format_values(sorted(absent))}. "
            "Check --case and --control."
        )


def _get_measurements(values: pl.Series) -> FloatArray | None:
    """Return a finite numeric column whose first rows already have too many values for codes."""
    if not values.dtype.is_numeric():
        return None
    numbers = np.asarray(values.to_numpy(), dtype=np.float64)
    is_measurement = np.count_nonzero(~np.isnan(np.unique(numbers[:1000]))) > _MAX_NUMERIC_CODES
    return numbers if is_measurement and not np.isinf(numbers).any() else None


def _get_levels(values: pl.Series) -> set[str]:
    return set(normalize_levels(values.drop_nulls().unique().sort().head(_MAX_LEVELS)))


def _describe_levels(name: str, levels: set[str]) -> str:
    return f"The trait {name!r} has the values {format_values(sorted(levels), 8)}"


def _is_measurement(levels: set[str]) -> bool:
    if len(levels) <= _MAX_NUMERIC_CODES:
        return False
    return not pl.Series(list(levels)).cast(pl.Float64, strict=False).has_nulls()


def _normalize_named_levels(encoding: TraitEncoding) -> tuple[set[str], set[str]]:
    if not (encoding.case or encoding.control):
        return set(), set()
    case, control = (
        set(normalize_levels(pl.Series(values, dtype=pl.String).str.strip_chars()))
        for values in (encoding.case, encoding.control)
    )
    if common := case & control:
        raise InputError(f"--case and --control both specify {format_values(sorted(common))}.")
    return case, control


def _assign_levels(
    name: str, levels: set[str], encoding: TraitEncoding
) -> tuple[set[str], set[str]]:
    """Return the levels of cases and of controls. Both are empty if the trait is not binary."""
    if encoding.quantitative and levels == _AMBIGUOUS_LEVELS:
        return set(), set()
    case, control = _normalize_named_levels(encoding)
    matches = [named & levels for named in (case, control) if named]
    if matches and all(matches) and not _is_measurement(levels):
        others = levels - case - control
        if len(others) > 1 and not (case and control):
            raise InputError(
                f"The trait {name!r} has more than two values. Specify both --case and --control; "
                "other values are treated as unknown.",
                detail=f"{_describe_levels(name, levels)}.",
            )
        return case & levels or others, control & levels or others
    if levels <= _CASE_WORDS | _CONTROL_WORDS:
        return levels & _CASE_WORDS, levels & _CONTROL_WORDS
    if levels <= {"0", "1"}:
        return {"1"}, {"0"}
    if levels <= {"1", "2"} or (name in encoding.plink and levels <= _AMBIGUOUS_LEVELS):
        return {"2"}, {"1"}
    if levels == _AMBIGUOUS_LEVELS:
        raise InputError(
            f"The trait {name!r} has the values 0, 1 and 2. Use --case 2 --control 1 if 0 means "
            "unknown, as in PLINK, or --quantitative if they are counts."
        )
    return set(), set()
