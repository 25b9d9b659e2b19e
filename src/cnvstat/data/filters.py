"""Filters on calls. `FilterOptions` documents them."""

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray
from cnvstat.data.cohort import CohortT
from cnvstat.data.frequency import CarrierDepth
from cnvstat.errors import InputError
from cnvstat.formatting import format_count
from cnvstat.genome.intervals import count_covered_bases
from cnvstat.options.filters import KNOWN_LOCUS_OVERLAP, CallType, FilterOptions


def filter_calls(
    cohort: CohortT,
    options: FilterOptions,
    within: pl.DataFrame | None = None,
    exclude: pl.DataFrame | None = None,
    default_overlap: float = 0,
) -> CohortT:
    """Apply `options` in order. `within` and `exclude` are the tables of its two region options.

    Args:
        default_overlap: Replaces a `min_overlap` of 0 for `exclude`.
    """
    cohort = _filter_by_type(cohort.grouped, options.type)
    cohort = _filter_by_size(cohort, options.min_kb, options.max_kb)
    cohort = _filter_by_quality(cohort, "score", options.min_score)
    cohort = _filter_by_quality(cohort, "probes", options.min_probes)
    cohort = _filter_by_frequency(cohort, options)
    if within is not None:
        cohort.chromosomes.require_shared(within, "the regions")
        is_inside = _overlaps_regions(cohort, within, options.min_overlap)
        cohort = cohort.keep_calls(is_inside, "outside the regions")
    if options.excludes_carriers:
        cohort = _exclude_known_loci(cohort, exclude, options.min_locus_overlap)
    elif exclude is not None:
        if exclude["chrom"].n_unique() > 1:
            cohort.chromosomes.require_shared(exclude, "the regions")
        is_inside = _overlaps_regions(cohort, exclude, options.min_overlap or default_overlap)
        cohort = cohort.keep_calls(~is_inside, "in excluded regions")
    return cohort.to_ungrouped()


def _exclude_known_loci(
    cohort: CohortT, regions: pl.DataFrame | None, min_overlap: float
) -> CohortT:
    """Exclude the carriers' calls at `regions`, or at the built-in loci if it is None."""
    from cnvstat.data.known_loci import KnownLoci  # Imports scipy, which convert avoids.

    min_overlap = min_overlap or KNOWN_LOCUS_OVERLAP
    if regions is None:
        loci = KnownLoci.from_build(cohort.chromosomes, min_overlap, "--exclude")
    else:
        loci = KnownLoci(regions, min_overlap)
    reason = f"covering at least {min_overlap * 100:g}% of an excluded locus"
    cohort, is_covering = loci.find_calls(cohort)
    return cohort.keep_calls(~is_covering, reason)


def _filter_by_type(cohort: CohortT, call_type: CallType) -> CohortT:
    if call_type == "all":
        return cohort
    mask = (cohort.change < 0) == (call_type == "del")
    return cohort.keep_calls(mask, f"not of --type {call_type}")


def _filter_by_size(cohort: CohortT, min_kb: float | None, max_kb: float | None) -> CohortT:
    if min_kb is not None:
        mask = cohort.intervals.length / 1000 >= min_kb
        cohort = cohort.keep_calls(mask, f"shorter than --min-kb {min_kb:g}")
    if max_kb is not None:
        mask = cohort.intervals.length / 1000 <= max_kb
        cohort = cohort.keep_calls(mask, f"longer than --max-kb {max_kb:g}")
    return cohort


def _filter_by_quality(cohort: CohortT, column: str, minimum: float | None) -> CohortT:
    if minimum is None:
        return cohort
    values = cohort.calls[column]
    if len(values) and values.is_null().all():
        raise InputError(f"The calls have no {column} to filter on. Remove --min-{column}.")
    if values.has_nulls():
        cohort = cohort.keep_calls(values.is_not_null().to_numpy(), f"no {column} given")
    mask = (cohort.calls[column] >= minimum).to_numpy()
    return cohort.keep_calls(mask, f"below --min-{column} {minimum:g}")


def _filter_by_frequency(cohort: CohortT, options: FilterOptions) -> CohortT:
    max_freq, maximum, minimum = options.max_freq, options.max_carriers, options.min_carriers
    if max_freq is None and maximum is None and minimum is None:
        return cohort
    depth = CarrierDepth.from_cohort(cohort)
    mask = np.ones(len(cohort.calls), dtype=bool)
    reasons = []
    if max_freq is not None:
        mask &= ~depth.is_half_covered(depth.carrier_counts / len(cohort.samples) > max_freq)
        reasons.append(f"more common than --max-freq {max_freq:g}")
    if maximum is not None:
        mask &= ~depth.is_half_covered(depth.carrier_counts > maximum)
        reasons.append(f"in more than {format_count(maximum, 'carrier')}")
    if minimum is not None:
        mask &= depth.is_half_covered(depth.carrier_counts >= minimum)
        reasons.append(f"in fewer than {format_count(minimum, 'carrier')}")
    return cohort.keep_calls(mask, ", or ".join(reasons))


def _overlaps_regions(cohort: CohortT, regions: pl.DataFrame, min_overlap: float) -> BoolArray:
    bases = count_covered_bases(cohort.intervals, cohort.chromosomes.to_global_intervals(regions))
    return np.asarray((bases > 0) & (bases / cohort.intervals.length >= min_overlap))
