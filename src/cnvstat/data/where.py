"""Evaluation of `--where`, an SQL condition on the columns of the sample sheet.

sqlglot only parses the text. The node types listed here are evaluated on the sheet's columns, and
any other, such as a function call or a subquery, is an error. No SQL engine receives the text.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import polars as pl
from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError

from cnvstat.data.columns import (
    SEX_COLUMNS,
    find_column,
    normalize_levels,
    parse_numbers,
    parse_sex,
    require_column,
)
from cnvstat.data.covariates import parse_covariate
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_values

_Operators = dict[type[Any], Callable[[Any, Any], Any]]

_CONNECTIVES: _Operators = dict.fromkeys([exp.And, exp.BitwiseAnd], operator.and_)
_CONNECTIVES |= dict.fromkeys([exp.Or, exp.BitwiseOr], operator.or_)
_ORDERINGS: _Operators = {exp.LT: operator.lt, exp.LTE: operator.le}
_ORDERINGS |= {exp.GT: operator.gt, exp.GTE: operator.ge}
_ARITHMETIC: _Operators = {exp.Add: operator.add, exp.Sub: operator.sub}
_ARITHMETIC |= {exp.Mul: operator.mul, exp.Div: operator.truediv}
_SYNTAX = (
    "Compare columns with =, !=, <, <=, >, >=, IN (...), BETWEEN or IS NULL, and combine the "
    "comparisons with AND, OR and NOT, as in: age >= 50 AND sex = 'female'. Put text in single "
    "quotes, and a column name with spaces or punctuation in double quotes."
)
_BOOLEAN_LEVELS = {True: ("true", "yes", "1"), False: ("false", "no", "0")}


def evaluate_condition(samples: pl.DataFrame, text: str) -> pl.Series:
    """Return whether each sample satisfies `text`, or null where missing values leave it unknown.

    Raises:
        InputError: If `text` is not one supported condition on the columns of `samples`.
    """
    try:
        nodes = Dialect.get_or_raise("sqlite").parse_into(exp.Condition, text)
        if len(nodes) != 1 or nodes[0] is None:
            raise InputError(f"--where must be one condition. {_SYNTAX}")
        if nodes[0].find(exp.Column) is None:
            raise InputError(f"--where refers to no column. {_SYNTAX}")
        return _Evaluator(samples).evaluate_condition(nodes[0])
    except SqlglotError as error:
        token = error.errors[0]["highlight"] if isinstance(error, ParseError) else text
        raise InputError(f"--where cannot be parsed at {token!r}. {_SYNTAX}") from None
    except RecursionError:
        raise InputError("--where is nested too deeply. List values with IN (...).") from None


@dataclass(frozen=True)
class _Evaluator:
    """Evaluates syntax nodes. A constant is a series of length 1, which polars broadcasts."""

    samples: pl.DataFrame

    def evaluate_condition(self, node: Any) -> pl.Series:
        result: pl.Series
        node = node.unnest() if isinstance(node, exp.Paren) else node
        left, right = node.this, node.expression
        if combine := _CONNECTIVES.get(type(node)):
            result = reduce(combine, map(self.evaluate_condition, node.flatten(unnest=False)))
        elif isinstance(node, exp.Not):
            result = ~self.evaluate_condition(left)
        elif isinstance(node, exp.EQ | exp.NEQ):
            left, right = (left, right) if self._is_column(left) else (right, left)
            result = self._test_membership(left, [right]) ^ isinstance(node, exp.NEQ)
        elif isinstance(node, exp.In) and node.expressions:
            result = self._test_membership(left, node.expressions)
        elif compare := _ORDERINGS.get(type(node)):
            result = self._compare_order(compare, left, right)
        elif isinstance(node, exp.Between) and not node.args.get("symmetric"):
            result = self._compare_order(operator.ge, left, node.args["low"])
            result &= self._compare_order(operator.le, left, node.args["high"])
        elif isinstance(node, exp.Is) and isinstance(right, exp.Null):
            result = self._get_levels(self._require_column(left)).is_null()
        else:
            raise _make_unsupported_error(node)
        return ~result if node.args.get("negate") else result

    def _test_membership(self, node: Any, candidates: list[Any]) -> pl.Series:
        """Return whether `node` equals one of `candidates`."""
        if any(isinstance(candidate, exp.Null) for candidate in candidates):
            raise InputError("--where compares with NULL. Use IS NULL or IS NOT NULL.")
        constants = [self._get_constant(candidate) for candidate in candidates]
        if isinstance(node, exp.Column) and None not in constants:
            return self._match_constants(self._require_column(node), constants)
        if constants == [None] and all(isinstance(n, exp.Column) for n in (node, *candidates)):
            first, second = (self._get_levels(self._require_column(n)) for n in (node, *candidates))
            return first == second
        numbers = self._evaluate_number(node)
        return reduce(operator.or_, (numbers == self._evaluate_number(c) for c in candidates))

    def _match_constants(self, column: str, constants: list[Any]) -> pl.Series:
        """Compare as text, and also as numbers where the constant is an unquoted number."""
        levels = self._get_levels(column)
        texts = pl.Series([str(c) for c in constants if not isinstance(c, bool)], dtype=pl.String)
        expected = texts if column == "sample" else normalize_levels(texts.str.strip_chars())
        if column.casefold() in SEX_COLUMNS and levels.is_in(["male", "female"]).any():
            sexes = [parse_sex(pl.DataFrame({"sex": [text]})).item() or text for text in expected]
            expected = pl.Series(sexes, dtype=pl.String)
        booleans = [text for c in constants if isinstance(c, bool) for text in _BOOLEAN_LEVELS[c]]
        is_match = levels.is_in([*expected, *booleans])
        is_number = pl.Series([isinstance(c, float) for c in constants if not isinstance(c, bool)])
        if is_number.len() and is_number.any():
            numbers = texts.filter(is_number).cast(pl.Float64).implode()
            is_match |= levels.cast(pl.Float64, strict=False).is_in(numbers).fill_null(False)
        if len(absent := texts.filter(~expected.is_in(levels.unique().implode()))):
            is_categorical = levels.cast(pl.Float64, strict=False).is_null().all()
            if column != "sample" and (is_categorical or not is_number.any()):
                record_note(f"--where: no sample has {column} {format_values(map(repr, absent))}.")
        return is_match

    def _compare_order(self, compare: Callable[[Any, Any], Any], *nodes: Any) -> pl.Series:
        is_date = any(map(_is_date, map(self._get_constant, nodes)))
        result: pl.Series = compare(
            *map(self._evaluate_date if is_date else self._evaluate_number, nodes)
        )
        return result

    def _evaluate_number(self, node: Any) -> pl.Series:
        node = node.unnest() if isinstance(node, exp.Paren) else node
        if (constant := self._get_constant(node)) is not None:
            value = pl.Series([str(constant)]).cast(pl.Float64, strict=False)
            if not value.is_finite().any():
                raise InputError(
                    f"--where orders or computes with {constant!r}, which is not a column, a "
                    "number or a date such as '2020-12-31'."
                )
            return value
        if isinstance(node, exp.Neg):
            return -self._evaluate_number(node.this)
        if apply := _ARITHMETIC.get(type(node)):
            result: pl.Series = apply(*map(self._evaluate_number, (node.this, node.expression)))
            return result.fill_nan(None)
        column = self._require_column(node)
        if (numbers := parse_numbers(self.samples, column)) is None:
            raise InputError(
                f"--where uses the column {column!r} as a number, but it contains text. Compare "
                "it with =, != or IN (...)."
            )
        return numbers

    def _evaluate_date(self, node: Any) -> pl.Series:
        constant = self._get_constant(node)
        is_constant = constant is not None
        text = pl.Series([constant]) if is_constant else self.samples[self._require_column(node)]
        dates = text.cast(pl.String).str.head(10).str.to_date("%Y-%m-%d", strict=False)
        if (text.is_not_null() & ~text.cast(pl.String).str.contains(r"^\d{4}-")).any() or (
            dates.null_count() > text.null_count()
        ):
            raise InputError(f"--where requires {node.sql()} to be dates such as 2020-12-31.")
        return dates

    def _get_levels(self, column: str) -> pl.Series:
        if column == "sample":
            return self.samples[column]
        return parse_covariate(self.samples, column, is_categorical=True)

    def _get_constant(self, node: Any) -> str | float | bool | None:
        """Return the value of a literal. As in SQLite, a quoted name of no column is text."""
        if isinstance(node, exp.Boolean):
            return bool(node.this)
        if isinstance(node, exp.Literal):
            return node.name if node.is_string else _parse_number(node.name)
        if isinstance(node, exp.Neg) and isinstance(value := self._get_constant(node.this), float):
            return -value
        if isinstance(node, exp.Column) and node.this.args.get("quoted"):
            return None if self._is_column(node) else node.name
        return None

    def _is_column(self, node: Any) -> bool:
        return isinstance(node, exp.Column) and bool(find_column(self.samples, _get_name(node)))

    def _require_column(self, node: Any) -> str:
        if not isinstance(node, exp.Column):
            raise _make_unsupported_error(node)
        try:
            return require_column(self.samples, _get_name(node), "--where")
        except InputError as error:
            raise InputError(f"{error.message} Text values require single quotes.") from None


def _get_name(column: exp.Column) -> str:
    """Return the whole name, which the parser splits at its dots."""
    return ".".join(part.name for part in column.parts)


def _parse_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--where contains {text!r}, which is not a number.") from None


def _is_date(value: object) -> bool:
    return isinstance(value, str) and value.count("-") == 2


def _make_unsupported_error(node: Any) -> InputError:
    return InputError(f"--where does not support {format_values([node.sql()])!r}. {_SYNTAX}")
