"""Preparation of the log2 ratios: validation, probe filtering, sorting and interpolation."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.columns import SEX_COLUMNS, parse_sex
from cnvstat.data.intensities import IntensitySource
from cnvstat.errors import InputError
from cnvstat.events import Exclusion, record_exclusion, record_note
from cnvstat.formatting import format_count, format_values
from cnvstat.genome.intervals import Intervals
from cnvstat.jit import jit
from cnvstat.methods.dptest.contrast import TraitContrast
from cnvstat.methods.dptest.solver import Matrix
from cnvstat.progress import track_progress

MAX_MISSING_FRACTION = 0.2
MAX_ABS_LOG2_RATIO = 50

# Up to this many values are cached in memory. Larger data are read again for each pass.
_MAX_CACHED_VALUES = 10**8
_SEX_CHROMOSOMES = ("X", "Y", "MT")


@dataclass(frozen=True, eq=False)
class PreparedRatios:
    """The log2 ratios to test.

    Attributes:
        sites: The retained probes, in genome order.
        readers: For each chromosome with a retained probe, a function that returns its values.
        sigma: The standard deviation of the values' residuals from the covariates.
    """

    sites: Intervals
    readers: list[Callable[[], Matrix]]
    sigma: float


class _ChromosomeData(NamedTuple):
    """One chromosome's retained probes.

    Attributes:
        rows: The probes' indices in the input.
        values: The interpolated log2 ratios, of shape (probes, samples).
        sample_totals: Each sample's missing count, negative count and sum, of shape (3, samples).
        exclusions: The number of excluded probes, by reason.
    """

    rows: IntArray
    values: Matrix
    sample_totals: FloatArray
    exclusions: Counter[str]


def prepare_ratios(
    source: IntensitySource, data: AnalysisData, contrast: TraitContrast
) -> PreparedRatios:
    """Select the probes, estimate σ and validate the values, in one pass over the data."""
    read: Callable[[int], _ChromosomeData] = partial(_read_chromosome, source, data)
    if len(source.sites) * data.sample_count <= _MAX_CACHED_VALUES:
        read = cache(read)
    probe_counts, names = np.bincount(source.sites.chromosome), source.cohort.chromosomes.names
    exclusions: Counter[str] = Counter()
    retained_rows: dict[int, IntArray] = {}
    sample_totals, sum_of_squares = np.zeros((3, data.sample_count)), 0.0
    for k in track_progress(range(probe_counts.size), "Checking log2 ratios", probe_counts.size):
        if names[k] in _SEX_CHROMOSOMES and not _is_sex_controlled(data):
            exclusions["probes on X, Y or MT, which need sex among the --covariates"] += int(
                probe_counts[k]
            )
            continue
        chromosome = read(k)
        exclusions += chromosome.exclusions
        if chromosome.rows.size:
            retained_rows[k] = chromosome.rows
            sample_totals += chromosome.sample_totals
            residuals = contrast.compute_residuals(chromosome.values)
            sum_of_squares += np.einsum("ji,ji->j", residuals, residuals).sum(dtype=float)
    if not retained_rows:
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in exclusions.items())
        raise InputError(f"No probe is left to test: {reasons}. Check the input.")
    for reason, count in exclusions.items():
        record_exclusion(Exclusion(reason, record_count=count))
    sites = source.sites[np.concatenate(list(retained_rows.values()))]
    _validate_samples(
        source, data, sample_totals / len(sites), len(retained_rows) > 5 and len(sites) >= 1000
    )
    _record_missing_values(sample_totals[0], len(sites), contrast)

    def read_values(k: int) -> Matrix:
        return read(k).values

    sigma = math.sqrt(sum_of_squares / (len(sites) * data.sample_count))
    return PreparedRatios(sites, [partial(read_values, k) for k in retained_rows], sigma)


def _is_sex_controlled(data: AnalysisData) -> bool:
    """Return whether sex is a covariate, or is known and equal in all tested samples."""
    if any(name.casefold() in SEX_COLUMNS for name in data.covariate_names):
        return True
    sex = parse_sex(data.cohort.samples)
    return not sex.has_nulls() and sex.n_unique() == 1


def _read_chromosome(source: IntensitySource, data: AnalysisData, k: int) -> _ChromosomeData:
    rows, values = source.read(k, data.sample_indices)
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    if (out_of_range := np.flatnonzero(np.fmax(-low, high) > MAX_ABS_LOG2_RATIO)).size:
        sample_index = int(np.nanargmax(np.abs(values[out_of_range[0]])))
        chrom, start, _ = source.cohort.chromosomes.to_frame(
            source.sites[rows[out_of_range[:1]]]
        ).row(0)
        raise InputError(
            f"{source.label}: {data.cohort.samples['sample'][sample_index]} has "
            f"{values[out_of_range[0], sample_index]:g} at {chrom}:{start}, which is not a "
            "log2 ratio. Pass log2 ratios, not intensities or read counts, and write a missing "
            "value as NA."
        )
    is_missing = np.isnan(values)
    is_sparse = np.count_nonzero(is_missing, axis=1) > MAX_MISSING_FRACTION * values.shape[1]
    is_constant = (low == high) & ~is_sparse
    exclusions = {
        f"probes missing in over {MAX_MISSING_FRACTION:.0%} of the samples": int(is_sparse.sum()),
        "probes with one value for all samples": int(is_constant.sum()),
    }
    order = np.flatnonzero(~is_sparse & ~is_constant)
    # Probes at one position are ordered by their values, so that input order is irrelevant.
    sites = source.sites[rows[order]]
    order = order[np.lexsort((high[order], low[order], sites.end, sites.start))]
    if not np.array_equal(order, np.arange(rows.size)):
        values, is_missing = values[order], is_missing[order]
    missing_counts, negative = (
        np.count_nonzero(is_missing, axis=0),
        np.count_nonzero(values < 0, axis=0),
    )
    if missing_counts.any():
        _interpolate_missing(values, np.mean(values, axis=1, where=~is_missing).astype(float))
    sample_totals = np.stack([missing_counts, negative, values.sum(axis=0)])
    return _ChromosomeData(rows[order], values, sample_totals, +Counter(exclusions))


@jit
def _interpolate_missing(values: Matrix, means: FloatArray) -> None:
    """Interpolate missing values in place, linearly in the deviations from the probe `means`.

    Before a sample's first value and after its last, the nearest deviation is used.
    """
    probe_count, sample_count = values.shape
    last_observed = np.full(sample_count, -1)
    for probe in range(probe_count + 1):
        for i in range(sample_count):
            if probe < probe_count and np.isnan(values[probe, i]):
                continue
            before, last_observed[i] = last_observed[i], probe
            if before + 1 < probe:
                left = values[before, i] - means[before] if before >= 0 else 0.0
                right = values[probe, i] - means[probe] if probe < probe_count else left
                left = left if before >= 0 else right
                for j in range(before + 1, probe):
                    values[j, i] = (
                        means[j] + left + (right - left) * (j - before) / (probe - before)
                    )


def _validate_samples(
    source: IntensitySource, data: AnalysisData, sample_means: FloatArray, is_genome_wide: bool
) -> None:
    """Raise `InputError` if a sample has no values, or values that are not log2 ratios.

    `sample_means` is `_ChromosomeData.sample_totals` divided by the probe count.
    """
    names = data.cohort.samples["sample"]
    missing, negative, mean = sample_means
    if (missing == 1).any():
        raise InputError(
            f"{source.label} has no value at a tested probe for "
            f"{format_values(names.filter(missing == 1))}. Remove them from the sample sheet."
        )
    # A sample can have a gain across a small panel, but not across a genome.
    is_positive = (negative < 0.05 * (1 - missing)) & (mean > 0.4)
    if is_positive.mean() > (0 if is_genome_wide else 0.9):
        raise InputError(
            f"{source.label}: the values of {format_values(names.filter(is_positive), 3)} are not "
            f"log2 ratios. They are positive, around {np.median(mean[is_positive]):.2g}, whereas "
            "log2 ratios are centred on 0. Convert copy numbers with log2(x / 2) and plain ratios "
            "with log2(x)."
        )


def _record_missing_values(
    missing_counts: FloatArray, probe_count: int, contrast: TraitContrast
) -> None:
    """Record the number of interpolated values, and whether it is associated with the trait."""
    if not missing_counts.any():
        return
    missing_rates = missing_counts / probe_count
    record_note(
        f"Interpolated {format_count(int(missing_counts.sum()), 'missing value')}: "
        f"{missing_rates.mean():.1%} of all, and at most {missing_rates.max():.1%} of one sample's."
    )
    if (
        abs(missing_rates @ contrast.y)
        > 3 * missing_rates.std() * math.sqrt(missing_rates.size) + 1e-4
    ):
        record_note(
            "The samples' missing rates are associated with the trait. Check for a batch effect."
        )
