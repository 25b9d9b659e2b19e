"""The rate and size of de novo calls, in affected against unaffected children."""

from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from cnvstat.array_types import BoolArray, FloatArray


def compare_de_novo_calls(
    calls: pl.DataFrame, is_affected: BoolArray, is_unaffected: BoolArray
) -> list[dict[str, Any]]:
    """Return the rows of the tests `de_novo_rate` and `de_novo_size`.

    The unit is the child, because one event, or one poor sample, can have many calls.

    Args:
        calls: The result of `classify_calls`.
        is_affected: The affected children of complete trios; `is_unaffected` has the others.
    """
    rows, calls = [], calls.filter(inheritance="de_novo")
    for model in "del", "dup", "any":
        selected = calls if model == "any" else calls.filter(type=model)
        lengths = (selected["end"] - selected["start"] + 1).to_numpy() / 1000
        total_kb = np.bincount(selected["child"].to_numpy(), lengths, is_affected.size)
        groups = [total_kb[mask].astype(float) for mask in (is_affected, is_unaffected)]
        carriers = [group[group > 0] for group in groups]
        labels: dict[str, Any] = {"unit": "genome", "model": model, "min_p": 0.0}
        labels |= {"cases": groups[0].size, "controls": groups[1].size}
        labels |= {"case_carriers": carriers[0].size, "control_carriers": carriers[1].size}
        rate = {"test": "de_novo_rate", **_compute_means([np.sign(g) for g in groups])}
        if groups[0].size and groups[1].size:
            counts = np.array([[np.sum(group > 0), np.sum(group == 0)] for group in groups])
            rate |= {"p": float(stats.fisher_exact(counts).pvalue), "p_method": "fisher"}
        else:
            rate["note"] = "requires affected and unaffected children in complete trios"
        size = {"test": "de_novo_size", **_compute_means(carriers)}
        if carriers[0].size and carriers[1].size:
            p = stats.mannwhitneyu(carriers[0], carriers[1]).pvalue
            size |= {"p": float(p), "p_method": "rank_sum"}
        else:
            size["note"] = "requires de novo calls in affected and unaffected children"
        rows += [labels | rate, labels | size]
    return rows


def _compute_means(groups: list[FloatArray]) -> dict[str, Any]:
    return {
        name: float(values.mean()) if values.size else None
        for name, values in zip(("case_mean", "control_mean"), groups, strict=True)
    }
