"""The summaries of each marker or range."""

import numpy as np
import polars as pl

from cnvstat.array_types import IntArray
from cnvstat.formatting import format_count
from cnvstat.genome.coverage import Coverage
from cnvstat.genome.intervals import Intervals, merge_intervals
from cnvstat.plink_compat import formatting
from cnvstat.plink_compat.dataset import OutputFiles, PlinkDataset
from cnvstat.plink_compat.flags import Flags
from cnvstat.plink_compat.inputs import to_global_intervals
from cnvstat.plink_compat.log import log_warning
from cnvstat.plink_compat.ranges import find_hits

_COUNT_WIDTHS = {"AFF": 8, "UNAFF": 8}
_EMPIRICAL_WIDTHS = {"EMP1": 12, "EMP2": 12}


def analyze_markers(dataset: PlinkDataset, flags: Flags) -> OutputFiles:
    calls, window = to_global_intervals(dataset.calls), round(1000 * (flags.cnv_test_window or 0))
    coverage = Coverage.from_intervals(
        Intervals(calls.start - window, calls.end + window), dataset.positions
    )
    sample_indices, depth = dataset.calls["sample_index"].to_numpy(), coverage.compute_depth()
    # Offset marker indices by sample, so that only calls of the same sample overlap.
    offset_calls = Intervals(
        coverage.first + sample_indices * depth.size,
        coverage.stop - 1 + sample_indices * depth.size,
    )
    _warn_on_repeated_samples(
        np.delete(
            sample_indices, np.unique(merge_intervals(offset_calls)[1], return_index=True)[1]
        ),
        "marker",
    )

    labels = {"CHR": 4, "SNP": formatting.compute_column_width(dataset.markers["SNP"])}
    layout = dataset.trait_type.marker_layout
    summary = dataset.trait_type.summarize_markers(coverage, dataset.trait_values, sample_indices)
    table = dataset.markers.hstack(summary)
    files: OutputFiles = {
        layout.suffix: formatting.format_table(
            table, {**labels, **layout.summary_widths}, layout.digits
        )
    }
    if flags.mperm and not flags.cnv_indiv_perm:
        from cnvstat.plink_compat.locus_tests import (
            run_locus_permutations,  # Loads numba and scipy.
        )

        # A marker differs from the previous one by the calls that start and end there.
        steps = np.repeat([1.0, -1.0], sample_indices.size)
        entries = np.append(coverage.first, coverage.stop), np.tile(sample_indices, 2), steps
        tests, dumps = run_locus_permutations(dataset, depth, *entries, flags)
        text = formatting.format_table(
            table.hstack(tests),
            {**labels, **layout.mperm_widths, **_EMPIRICAL_WIDTHS},
            layout.digits,
            layout.mperm_header_end,
        )
        files |= {f"{layout.suffix}.mperm": text, **dumps}
    return files


def analyze_ranges(dataset: PlinkDataset, ranges: pl.DataFrame, flags: Flags) -> OutputFiles:
    calls = dataset.calls.unique(["sample_index", "CHR", "BP1", "BP2"], maintain_order=True)
    call_indices, range_indices = find_hits(
        to_global_intervals(calls), to_global_intervals(ranges), flags
    )
    sample_indices = calls["sample_index"].to_numpy()[call_indices]
    pairs = np.sort(sample_indices * len(ranges) + range_indices)
    _warn_on_repeated_samples(pairs[1:][np.diff(pairs) == 0] // len(ranges), "range")
    depth = np.bincount(range_indices, minlength=len(ranges))
    cases = np.bincount(
        range_indices[dataset.trait_values[sample_indices] == 1], minlength=len(ranges)
    )
    table, labels = ranges.with_columns(AFF=cases, UNAFF=depth - cases), {"CHR": 4, "REGION": 16}
    name = ".cnv.regional.summary"
    files: OutputFiles = {
        name: formatting.format_table(table, labels | {"BP1": 12, "BP2": 12} | _COUNT_WIDTHS)
    }
    if flags.mperm:
        from cnvstat.plink_compat.locus_tests import run_locus_permutations

        tests, dumps = run_locus_permutations(
            dataset, depth, range_indices, sample_indices, np.ones(range_indices.size), flags
        )
        text = formatting.format_table(
            table.hstack(tests), labels | _EMPIRICAL_WIDTHS, header_end=" "
        )
        files |= {f"{name}.mperm": text, **dumps}
    return files


def _warn_on_repeated_samples(sample_indices: IntArray, unit: str) -> None:
    if count := np.unique(sample_indices).size:
        log_warning(
            f"{format_count(count, 'sample is', 'samples are')} counted more than once at one "
            f"{unit}, because PLINK counts calls. `cnvstat scan` counts samples."
        )
