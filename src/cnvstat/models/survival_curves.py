"""Kaplan-Meier curves of the groups that a regressor distinguishes."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, FloatArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.survival import SurvivalTrait
from cnvstat.models.proportional_hazards import compute_proportional_hazards_p
from cnvstat.stats.profile import Z_95
from cnvstat.stats.risk_sets import RiskSets

# A signal's number, its regressor, and the mask of each group by label.
SignalGroups = tuple[int, FloatArray, Mapping[str, BoolArray]]

_SCHEMA = pl.Schema(
    {"signal": int, "group": str, "time": float}
    | dict.fromkeys(["survival", "ci_low", "ci_high"], float)
    | dict.fromkeys(["at_risk", "events", "censored"], int)
    | {"p_proportional_hazards": float}
)
_MAX_STEPS, _MAX_INTERVALS = 200, 7


def build_survival_tables(
    data: AnalysisData, signals: Iterable[SignalGroups]
) -> dict[str, pl.DataFrame]:
    """Return the table `survival_curves`; or none, without reading `signals`, for other traits."""
    if not isinstance(trait := data.phenotype, SurvivalTrait):
        return {}
    tables, ticks = [_SCHEMA.to_frame()], _select_round_times(trait)
    sets = RiskSets.from_times(trait.values, trait.has_event, trait.entry)
    for number, regressor, groups in signals:
        p = compute_proportional_hazards_p(sets, data.covariates, regressor, data.offset)
        labels = {"signal": pl.lit(number), "p_proportional_hazards": pl.lit(p)}
        tables += [
            estimate_survival(trait.select_samples(mask), ticks)
            .with_columns(group=pl.lit(label), **labels)
            .select(_SCHEMA.names())
            .cast(_SCHEMA)
            for label, mask in groups.items()
            # The curve of one sample would be that sample's time.
            if mask.sum() > 1
        ]
    return {"survival_curves": pl.concat(tables).fill_nan(None)}


def estimate_survival(trait: SurvivalTrait, ticks: FloatArray) -> pl.DataFrame:
    """Return the Kaplan-Meier estimate, with log-log limits, at its steps and at `ticks`.

    Only the rows of `ticks` have counts: of the samples at risk just after that time, and of the
    events and censorings up to it. The estimate is NaN after the last exit.
    """
    exits, event_times = np.sort(trait.values), np.sort(trait.values[trait.has_event])
    entries = np.full(exits.size, -np.inf) if trait.entry is None else np.sort(trait.entry)
    steps, counts = np.unique(event_times, return_counts=True)
    at_risk = entries.searchsorted(steps) - exits.searchsorted(steps)
    times = np.unique(np.concatenate([steps[:: 1 + steps.size // _MAX_STEPS], exits[-1:], ticks]))
    indices = steps.searchsorted(times, "right")
    with np.errstate(divide="ignore", invalid="ignore"):
        survival = np.append(1, np.cumprod(1 - counts / at_risk))[indices]
        variance = np.append(0, np.cumsum(counts / (at_risk * (at_risk - counts))))[indices]
        exponent = np.exp(-Z_95 * np.sqrt(variance) / np.log(survival))
    survival[times > exits[-1]] = np.nan
    exit_counts, event_counts = (a.searchsorted(times, "right") for a in (exits, event_times))
    table = pl.DataFrame(
        {
            "time": times,
            "survival": survival,
            "ci_low": survival**exponent,
            "ci_high": survival ** (1 / exponent),
            "at_risk": entries.searchsorted(times, "right") - exit_counts,
            "events": event_counts,
            "censored": exit_counts - event_counts,
        }
    )
    is_tick = pl.Series(np.isin(times, ticks))
    return table.with_columns(pl.when(is_tick).then(pl.col("at_risk", "events", "censored")))


def _select_round_times(trait: SurvivalTrait) -> FloatArray:
    """Return evenly spaced round times that span all entries and exits."""
    start, end = 0.0 if trait.entry is None else trait.entry.min(), trait.values.max()
    magnitude = 10 ** np.floor(np.log10((end - start) / _MAX_INTERVALS))
    step = next(
        m * magnitude for m in (1, 2, 5, 10, 20) if m * magnitude * _MAX_INTERVALS > end - start
    )
    return np.asarray(step * np.arange(np.floor(start / step), np.floor(end / step) + 2))
