"""The probe-level design of Cheng et al. (2018): noisy, weak gains enriched in cases."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.errors import InputError
from cnvstat.options.simulation import ProbeSimulationOptions

MAX_VALUES = 10**9

_SPACING = 1000
_PROBES_PER_WAVE = 50
_WAVE_SD = 0.3


@dataclass(frozen=True, eq=False)
class SimulatedProbes:
    """A probe-by-sample matrix, its sample sheet, and the regions with true effects."""

    ratios: pl.DataFrame
    samples: pl.DataFrame
    planted: pl.DataFrame


def simulate_probe_study(options: ProbeSimulationOptions) -> SimulatedProbes:
    """Simulate log2 ratios on one chromosome, with a probe every kilobase."""
    if (
        min(options.cases, options.controls, options.probes, options.length, options.starts) < 1
        or options.regions < 0
    ):
        raise InputError(
            "--cases, --controls, --probes, --length and --starts must be at least 1, "
            "and --regions at least 0."
        )
    if not (
        0 <= options.case_frequency <= 1
        and 0 <= options.control_frequency <= 1
        and np.isfinite(options.shift)
    ):
        raise InputError(
            "--case-frequency and --control-frequency must be from 0 to 1, and --shift finite."
        )
    if options.probes * (options.cases + options.controls) > MAX_VALUES:
        raise InputError(f"The matrix exceeds the limit of {MAX_VALUES:,} values. Reduce --probes.")
    if options.regions * 2 * (options.length + options.starts) > options.probes:
        raise InputError(
            f"{options.probes:,} probes are too few for {options.regions} regions. "
            "Increase --probes."
        )
    rng = np.random.default_rng(options.seed)
    status = np.repeat([1, 0], [options.cases, options.controls])
    values = simulate_noise(rng, options.probes, status.size)
    first_probes = build_probe_positions(
        rng, options.probes, options.regions, options.length + options.starts
    )
    frequency = np.where(status, options.case_frequency, options.control_frequency)
    carriers = np.array(
        [
            add_cnv_effects(
                rng, values, j, frequency, options.shift, options.length, options.starts
            )
            for j in first_probes
        ]
    )
    carriers = carriers.reshape(options.regions, status.size)
    names = [f"S{k + 1:0{len(str(status.size))}}" for k in range(status.size)]
    sites = pl.DataFrame({"chrom": "1", "position": np.arange(1, options.probes + 1) * _SPACING})
    middle = first_probes + options.starts // 2
    planted = {
        "chrom": pl.Series(["1"] * options.regions, dtype=pl.String),
        "start": (middle + 1) * _SPACING,
        "end": (middle + options.length) * _SPACING,
        "case_carriers": carriers[:, : options.cases].sum(axis=1),
        "control_carriers": carriers[:, options.cases :].sum(axis=1),
    }
    return SimulatedProbes(
        sites.hstack(pl.DataFrame(values.round(4), names, orient="row")),
        pl.DataFrame({"sample": names, "phenotype": np.where(status, "case", "control")}),
        pl.DataFrame(planted),
    )


def simulate_noise(rng: np.random.Generator, probes: int, sample_count: int) -> NDArray[np.float32]:
    """Return standard normal noise, plus waves."""
    return rng.standard_normal((probes, sample_count), np.float32) + simulate_waves(
        rng, probes, sample_count
    )


def simulate_waves(rng: np.random.Generator, probes: int, sample_count: int) -> NDArray[np.float32]:
    """Split the probes into random segments, and draw an offset per sample and segment."""
    breakpoints = np.sort(rng.choice(probes, max(probes // _PROBES_PER_WAVE - 1, 0), replace=False))
    levels = _WAVE_SD * rng.standard_normal((breakpoints.size + 1, sample_count), np.float32)
    return np.repeat(levels, np.diff(breakpoints, prepend=0, append=probes), axis=0)


def build_probe_positions(
    rng: np.random.Generator, probes: int, regions: int, width: int
) -> IntArray:
    """Return the first probes of random regions that lie at least their width apart."""
    free_probe_count = probes - 2 * width * regions
    return np.sort(rng.integers(free_probe_count + 1, size=regions)) + 2 * width * np.arange(
        regions
    )


def add_cnv_effects(
    rng: np.random.Generator,
    values: NDArray[np.float32],
    first_probe: int,
    frequency: FloatArray,
    shift: float,
    length: int,
    starts: int = 1,
) -> NDArray[np.bool_]:
    """Add a CNV to each sample with probability `frequency`, and return the carrier mask."""
    is_carrier = rng.random(frequency.size) < frequency
    start_probes = first_probe + rng.integers(starts, size=int(is_carrier.sum()))
    values[start_probes + np.arange(length)[:, None], np.flatnonzero(is_carrier)] += shift
    return is_carrier
