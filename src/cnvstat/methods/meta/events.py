"""Times to event in a meta-analysis, whose event counts are Poisson."""

import polars as pl

from cnvstat.stats.profile import Z_95

# A binomial count with this many trials per expected event has 99.5% of the Poisson variance.
_TRIALS_PER_EVENT = 200
# With a larger fraction of events, the carriers' times at risk vary too much to be taken as fixed.
_MAX_EVENT_FRACTION = 0.2
_POISSON_TRIALS = 10**6


def convert_events_to_cases(rows: pl.DataFrame) -> pl.DataFrame:
    """Express the carriers' events as cases among so many trials that their count is Poisson.

    The column `trials` is added. For a binary trait it equals `carriers`.
    """
    if not {"n", "events", "carriers", "event_carriers", "information"} <= set(rows.columns):
        return rows.with_columns(trials="carriers") if "carriers" in rows else rows
    trials = pl.max_horizontal(
        "carriers", (_TRIALS_PER_EVENT * pl.col("information")).ceil().cast(pl.Int64)
    )
    is_rare = pl.col("events") < _MAX_EVENT_FRACTION * pl.col("n")
    if_survival = pl.when(pl.col("event_carriers").is_not_null())
    absent = [name for name in ("case_carriers", "control_carriers") if name not in rows]
    return rows.with_columns(pl.lit(None, pl.Int64).alias(name) for name in absent).with_columns(
        case_carriers=if_survival.then("event_carriers").otherwise("case_carriers"),
        control_carriers=if_survival.then(_POISSON_TRIALS).otherwise("control_carriers"),
        trials=if_survival.then(pl.when(is_rare).then(trials)).otherwise("carriers"),
    )


def add_hazard_ratios(table: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Add the pooled hazard ratio and its 95% Wald limits for the times to event in `rows`."""
    if "hazard_ratio" not in rows:
        return table
    traits = rows.drop_nulls("hazard_ratio")["trait"].unique()
    if_survival = pl.when(pl.col("trait").is_in(traits.implode()))
    columns = {
        name: if_survival.then((pl.col("beta") + z * pl.col("se")).exp())
        for name, z in (("hazard_ratio", 0), ("ci_low", -Z_95), ("ci_high", Z_95))
    }
    note = pl.col("note").str.replace("are cases or controls", "have an event")
    index = table.columns.index("se") + 1
    return table.with_columns(**columns, note=if_survival.then(note).otherwise("note")).select(
        *table.columns[:index], *columns, *table.columns[index:]
    )
