"""The wording and axes that depend on the scale of a trait's effect estimates."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class EffectScale:
    """How a report presents effects on one scale.

    The templates are formatted with the cells of a result row, as text.

    Attributes:
        columns: Result columns that have values only on this scale.
        is_ratio: Whether an effect is displayed as `exp(beta)`, with a null value of 1.
        axis_label: Template for the axis of a forest plot.
        outcome: Template for a change in the trait, with `direction` "higher" or "lower".
        model_name: The regression model, for the methods paragraph.
        group_counts: The noun for each group and its carrier count column.
        burden_means: Template for the burden in each group.
        case_values: The trait's values that were read as cases, if they are known.
    """

    columns: tuple[str, ...]
    is_ratio: bool
    axis_label: str
    outcome: str
    model_name: str
    group_counts: tuple[tuple[str, str], ...] = (("carrier", "carriers"),)
    burden_means: str = ""
    case_values: str | None = None


ODDS_RATIO = EffectScale(
    columns=("odds_ratio", "case_carriers", "control_carriers", "case_mean", "control_mean"),
    is_ratio=True,
    axis_label="odds ratio",
    outcome="{direction} odds of being a case{case_definition}",
    model_name="logistic regression",
    group_counts=(("case", "case_carriers"), ("control", "control_carriers")),
    burden_means="mean {case_mean} in cases and {control_mean} in controls",
)
HAZARD_RATIO = EffectScale(
    columns=("hazard_ratio", "event_carriers", "censored_carriers", "event_mean", "censored_mean"),
    is_ratio=True,
    axis_label="hazard ratio",
    outcome="a {direction} hazard for {trait}",
    model_name="Cox regression",
    group_counts=(("event", "event_carriers"), ("censored sample", "censored_carriers")),
    burden_means="mean {event_mean} in samples with an event and {censored_mean} in the others",
)
SLOPE = EffectScale(
    columns=("mean",),
    is_ratio=False,
    axis_label="change in {trait}",
    outcome="{direction} {trait}",
    model_name="linear regression",
)
EFFECT_SCALES = (ODDS_RATIO, HAZARD_RATIO, SLOPE)


def find_effect_scale(table: pl.DataFrame) -> EffectScale:
    """Return the scale of one trait's result `table`, from the columns that contain values."""
    populated = {column.name for column in table if column.count()}
    if not any(populated & set(scale.columns) for scale in EFFECT_SCALES):
        populated = set(table.columns)  # All rows are masked.
    return next((scale for scale in EFFECT_SCALES if populated & set(scale.columns)), SLOPE)
