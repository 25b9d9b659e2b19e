"""Tumour segments with broad and focal events, and traits that depend on them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.genome.arms import build_arm_table
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.intervals import STRIDE, Intervals
from cnvstat.options.simulation import TumourSimulationOptions
from cnvstat.simulation.genome import AUTOSOMES, simulate_intervals
from cnvstat.simulation.traits import compute_case_probabilities, draw_survival_times

_CHROMOSOMES = Chromosomes(AUTOSOMES.names, builds=("hg19",))
# The positions of the focal events are those of CCNE1 and CDKN2A.
_TRUE_EFFECTS = pl.DataFrame(
    [
        ("arm_gain", "8", 45_600_001, 146_364_022, 0.4, 1.0, 4.0),
        ("amplification", "19", 30_250_000, 30_350_000, 0.2, 8.0, 6.0),
        ("homozygous_deletion", "9", 21_950_000, 22_000_000, 0.2, -2.0, 6.0),
    ],
    ["name", "chrom", "start", "end", "frequency", "change", "odds_ratio"],
    orient="row",
)
# The expected numbers of random events in a tumour of average instability.
_ARM_EVENT_RATE, _PARTIAL_EVENT_RATE, _FOCAL_EVENT_RATE = 8, 10, 20
_NOISE_SD = 0.04


@dataclass(frozen=True)
class TumourSimulation:
    """The `segments` in SEG format on hg19, the `samples`, and the true effects (`planted`)."""

    segments: pl.DataFrame
    samples: pl.DataFrame
    planted: pl.DataFrame


def simulate_tumour_study(options: TumourSimulationOptions) -> TumourSimulation:
    """Simulate segments and traits, as `cnvstat.simulate_tumours` describes."""
    rng, count = np.random.default_rng(options.seed), options.tumours
    arms = _CHROMOSOMES.to_global_intervals(build_arm_table(_CHROMOSOMES, {}))
    events = _simulate_passengers(rng, arms, rng.gamma(3, 1 / 3, count))
    true_effects = _TRUE_EFFECTS.with_columns(pl.col("odds_ratio") ** float(options.effect))
    log_odds, loci = np.zeros(count), _CHROMOSOMES.to_global_intervals(true_effects)
    for index, effect in enumerate(true_effects.iter_rows(named=True)):
        carriers = np.flatnonzero(rng.random(count) < effect["frequency"])
        log_odds[carriers] += np.log(effect["odds_ratio"])
        flanks = rng.exponential(500_000 * (effect["name"] != "arm_gain"), (2, carriers.size))
        start, end = loci.start[index] - flanks[0], loci.end[index] + flanks[1]
        changes = np.full(carriers.size, effect["change"])
        events.append(np.column_stack([carriers, start, end, changes]))
    sample_indices, intervals, changes = _sum_events(
        np.vstack(events).astype(np.int64), arms, count
    )

    purity = rng.uniform(0.7, 1, count)[sample_indices]
    ratios = 1 + purity * changes.clip(-2) / 2
    log2 = np.log2(ratios.clip(0.05)) + rng.normal(0, _NOISE_SD, ratios.size)
    altered = np.bincount(sample_indices, intervals.length * (changes != 0), count)
    log_odds += options.instability_effect * (altered - altered.mean()) / altered.std()
    ids = "T" + pl.int_range(1, count + 1, eager=True).cast(pl.String).str.zfill(len(str(count)))
    segments = _CHROMOSOMES.to_frame(intervals).select(
        pl.lit(ids.gather(sample_indices)).alias("ID"),
        "chrom",
        pl.col("start").alias("loc.start"),
        pl.col("end").alias("loc.end"),
        pl.Series("num.mark", intervals.length // 2000 + 1),
        pl.Series("seg.mean", log2.round(4)),
    )
    samples = pl.DataFrame({"sample": ids, **_simulate_traits(rng, log_odds)})
    return TumourSimulation(segments, samples, true_effects)


def _simulate_passengers(
    rng: np.random.Generator, arms: Intervals, instability: FloatArray
) -> list[FloatArray]:
    """Return events without an effect, as rows of sample index, start, end and change."""
    events = []
    for rate in _ARM_EVENT_RATE, _PARTIAL_EVENT_RATE, _FOCAL_EVENT_RATE:
        samples = np.repeat(np.arange(instability.size), rng.poisson(rate * instability))
        intervals = arms[rng.integers(len(arms), size=samples.size)]
        if rate == _PARTIAL_EVENT_RATE:
            intervals = Intervals(
                *np.sort(rng.integers(intervals.start, intervals.end, (2, samples.size)), axis=0)
            )
        elif rate == _FOCAL_EVENT_RATE:
            intervals = simulate_intervals(rng, samples.size, median_kb=500)
        changes = rng.choice([-1.0, 1.0], samples.size)
        events.append(np.column_stack([samples, intervals.start, intervals.end, changes]))
    return events


def _sum_events(
    events: IntArray, arms: Intervals, sample_count: int
) -> tuple[IntArray, Intervals, IntArray]:
    """Return the sample, interval and total change of the segments between breakpoints."""
    # An event without a change on every arm makes the segments cover the genome.
    samples, indices = np.divmod(np.arange(sample_count * len(arms)), len(arms))
    neutral = np.column_stack([samples, arms.start[indices], arms.end[indices], 0 * samples])
    samples, start, end, changes = np.vstack([events, neutral]).T
    sample_stride = len(_CHROMOSOMES.names) * STRIDE
    start, stop = samples * sample_stride + start, samples * sample_stride + end + 1
    breakpoints, inverse_index = np.unique(np.append(start, stop), return_inverse=True)
    depth, totals = (
        np.cumsum(np.bincount(inverse_index, np.append(values, -values)))[:-1]
        for values in (np.ones_like(changes), changes)
    )
    samples, start = np.divmod(breakpoints[:-1], sample_stride)
    segments, mask = Intervals(start, start + np.diff(breakpoints) - 1), depth > 0
    return samples[mask], segments[mask], totals[mask].astype(np.int64)


def _simulate_traits(rng: np.random.Generator, log_odds: FloatArray) -> dict[str, pl.Series]:
    """Draw a binary trait, a continuous one, and survival with half the log odds as log hazard."""
    count, log_hazard = log_odds.size, (log_odds - log_odds.mean()) / 2
    is_case = rng.random(count) < compute_case_probabilities(log_odds, 0.5)
    months, has_died = draw_survival_times(rng, log_hazard, rng.uniform(12, 120, count), 0.6)
    return {
        "phenotype": pl.Series(np.where(is_case, "case", "control")),
        "measurement": pl.Series((log_odds / 2 + rng.normal(size=count)).round(4)),
        "os_months": pl.Series(np.ceil(100 * months) / 100),
        "os_status": pl.Series(np.where(has_died, "DECEASED", "LIVING")),
    }
