"""The test that a finding quotes, and its effect with the confidence interval."""

from typing import Any

import numpy as np
import polars as pl

from cnvstat.report.bounds import sort_by_p
from cnvstat.report.effect_scale import EffectScale
from cnvstat.report.page import format_cell

# A test of both types is stated as that of one type if it has this fraction of the carriers.
_MIN_TYPE_FRACTION = 0.9
_TYPE_MODELS = {
    "mirror": ["del", "dup"],
    "any": ["del", "dup"],
    "rare_any": ["rare_del", "rare_dup"],
}
_LOCUS_COLUMNS = ("chrom", "start", "end", "unit", "gene", "name")


def select_stated_test(signal: dict[str, Any], scan: pl.DataFrame) -> dict[str, Any]:
    """Return the test of one call type at the lead locus if it has nearly all of its carriers.

    Otherwise return `signal`, whose numbers are those of its strongest test.
    """
    if signal["model"] not in _TYPE_MODELS or signal["carriers"] is None:
        return signal
    lead = sort_by_p(scan.filter(signal=signal["signal"], model=signal["model"])).head(1)
    keys = [name for name in _LOCUS_COLUMNS if name in scan]
    tests = scan.join(lead, on=keys, how="semi", nulls_equal=True).filter(
        pl.col("model").is_in(_TYPE_MODELS[signal["model"]]),
        pl.col("carriers") >= _MIN_TYPE_FRACTION * signal["carriers"],
    )
    tests = sort_by_p(tests.drop_nulls(["p", "beta"]))
    return tests.row(0, named=True) if len(tests) else signal


def describe_effect(
    row: dict[str, Any], scale: EffectScale, unit: str = "", increment: float = 1
) -> str:
    """Return the effect of `increment` units of the regressor, or "" if it is masked."""
    if row["beta"] is None:
        return ""
    limits = np.array([row.get("ci_low"), row.get("ci_high")], dtype=float)
    with np.errstate(divide="ignore", over="ignore"):
        if scale.is_ratio:
            label, effect = scale.axis_label, np.exp(increment * row["beta"])
            limits = limits**increment
        else:
            label, effect, limits = "difference", increment * row["beta"], increment * limits
            unit = f"{'SD' * (row.get('transform') == 'rank_normal')} {unit}".strip()
    text = f"{label} {format_cell(float(effect))} {unit}".rstrip()
    if np.isnan(limits).any():
        return text
    low, high = (format_cell(float(limit)) for limit in np.sort(limits))
    return f"{text}, 95% CI {low} to {high}"
