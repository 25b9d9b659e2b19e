"""Masking of small counts in Kaplan-Meier curves."""

import numpy as np
import polars as pl


def mask_survival_curves(
    curves: pl.DataFrame, signals: pl.DataFrame, min_cell_count: int
) -> pl.DataFrame:
    """Keep the times between which no count of a group changes by under `min_cell_count`.

    A signal has no curves if its counts in the masked table `signals` are, or a group's are small.
    """
    ticks = curves.drop_nulls("at_risk").join(
        signals.drop_nulls("carriers"), on="signal", how="semi", maintain_order="left"
    )
    is_small = pl.any_horizontal(
        pl.col("events", "censored").max().over("signal", "group").is_between(1, min_cell_count - 1)
    )
    ticks = ticks.with_columns(is_small=is_small).filter(~pl.col("is_small").any().over("signal"))
    parts = [curves.clear()]
    for group in ticks.drop("is_small").partition_by("signal", "group"):
        entered = pl.sum_horizontal("at_risk", "events", "censored").alias("entered")
        counts = group.select("events", "censored", entered, "at_risk").to_numpy()
        previous, keep_mask = np.zeros(3), np.zeros(len(group), dtype=bool)
        for index, row in enumerate(counts):
            cells = np.concatenate([row, row[:3] - previous, counts[-1, :3] - row[:3]])
            if not ((cells > 0) & (cells < min_cell_count)).any():
                previous, keep_mask[index] = row[:3], True
        parts.append(group.filter(keep_mask))
    return pl.concat(parts)
