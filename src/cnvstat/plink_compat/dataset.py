"""Reading the inputs and applying the filters, in PLINK's order."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.errors import InputError
from cnvstat.io.table.text import read_text
from cnvstat.io.writers.files import Content
from cnvstat.plink_compat import filters, formatting
from cnvstat.plink_compat.flags import Flags
from cnvstat.plink_compat.frequency import filter_by_frequency
from cnvstat.plink_compat.inputs import (
    ID_COLUMNS,
    read_calls,
    read_fam,
    read_map,
    to_global_intervals,
)
from cnvstat.plink_compat.log import log_info, log_warning
from cnvstat.plink_compat.markers import build_markers, filter_by_window, format_map
from cnvstat.plink_compat.range_report import format_range_report, format_verbose_range_report
from cnvstat.plink_compat.ranges import count_hits, load_ranges
from cnvstat.plink_compat.samples import (
    IS_SEX_UNKNOWN,
    assign_clusters,
    assign_phenotypes,
    filter_samples,
)
from cnvstat.plink_compat.traits import MISSING_VALUE, CaseControlType, TraitType

# Output files by the suffix of their names.
OutputFiles = dict[str, Content]


@dataclass(frozen=True)
class PlinkDataset:
    """The data that passed the filters.

    Each call has `sample_index`, its row in `samples`, and that sample's PHE and `case`.
    """

    samples: pl.DataFrame
    trait_type: TraitType
    calls: pl.DataFrame
    markers: pl.DataFrame
    ranges: pl.DataFrame | None
    id_widths: dict[str, int]

    @cached_property
    def positions(self) -> IntArray:
        return to_global_intervals(self.markers, "BP", "BP").start

    @cached_property
    def trait_values(self) -> FloatArray:
        return self.samples[self.trait_type.value_column].cast(pl.Float64).to_numpy()

    @cached_property
    def totals(self) -> pl.DataFrame:
        """Each sample's NSEG, KB and KBAVG, and its sums of COUNT and BASELINE if present."""
        sample_indices, sample_count = self.calls["sample_index"].to_numpy(), len(self.samples)
        calls = np.bincount(sample_indices, minlength=sample_count)
        kb = np.bincount(sample_indices, self.calls.select(filters.KB).to_series(), sample_count)
        table = {"NSEG": calls, "KB": kb.astype(float), "KBAVG": kb / np.maximum(calls, 1)}
        for counts in self.calls.select(pl.col("^(COUNT|BASELINE)$")):
            table[counts.name] = np.bincount(sample_indices, counts, sample_count).astype(np.int64)
        return pl.DataFrame(table)


def load_dataset(flags: Flags, files: OutputFiles) -> PlinkDataset | None:
    """Return the dataset, or None if only a map is requested. Add by-products to `files`."""
    input_calls, ranges = (
        read_calls(_resolve_input_path(flags, flags.cnv_list, "cnv")),
        _load_range_list(flags, files),
    )
    if flags.cnv_make_map:
        calls = filters.filter_by_quality(input_calls, flags)
        markers = build_markers(filters.filter_by_ranges(calls, ranges, flags))
        files[".cnv.map"] = format_map(markers)
        log_info(f"Wrote {len(markers)} unique positions to file")
        if not flags.cnv_write:
            if ranges is not None and flags.cnv_report_regions:
                files[".reg"] = format_range_report(calls, ranges, flags)
            return None
    else:
        markers = read_map(_resolve_input_path(flags, flags.map, "cnv.map"))
    markers = filter_by_window(markers, flags)
    positions = to_global_intervals(markers, "BP", "BP").start
    samples, trait_type = _load_samples(flags, input_calls, files)
    id_widths = {name: formatting.compute_column_width(samples[name]) for name in ID_COLUMNS}

    sample_columns = samples.select(*ID_COLUMNS, "PHE", "case", sample_index=pl.int_range(pl.len()))
    mapped = input_calls.join(sample_columns, ID_COLUMNS, maintain_order="left")
    passed = filters.filter_by_quality(mapped, flags)
    log_info(f"{len(mapped)} mapped to a person, of which {len(passed)} passed filters")
    if mapped.is_empty() and not input_calls.is_empty():
        log_warning("no call belongs to an analysed sample. Check that the files' IDs match.")
    calls = filters.filter_by_markers(filters.filter_by_ranges(passed, ranges, flags), positions)
    if ranges is not None and flags.cnv_verbose_report_regions:
        files[".reg"] = format_verbose_range_report(passed, calls, ranges, flags, id_widths)
    elif ranges is not None and flags.cnv_report_regions:
        files[".reg"] = format_range_report(passed, ranges, flags)
    calls = filter_by_frequency(calls, positions, flags)
    _log_call_counts(calls, len(input_calls))

    if ranges is not None and flags.cnv_count:
        calls = calls.with_columns(COUNT=count_hits(calls, ranges, flags))
    if flags.cnv_count_baseline:
        baseline = load_ranges(flags.cnv_count_baseline, flags.cnv_border)[0]
        calls = calls.with_columns(BASELINE=count_hits(calls, baseline, flags))
    if flags.cnv_drop_no_segment:
        carriers, sample_indices = np.unique(calls["sample_index"], return_inverse=True)
        log_info(f"{len(samples) - carriers.size} individuals without a segment removed")
        samples, calls = samples[carriers], calls.with_columns(sample_index=sample_indices)
    return PlinkDataset(
        assign_clusters(samples, flags), trait_type, calls, markers, ranges, id_widths
    )


def _resolve_input_path(flags: Flags, explicit_path: Path | str | None, suffix: str) -> Path:
    if explicit_path is None and flags.cfile is None:
        raise InputError(f"--cnv-list requires --{suffix.removeprefix('cnv.')}, or use --cfile.")
    return Path(explicit_path or f"{flags.cfile}.{suffix}")


def _load_range_list(flags: Flags, files: OutputFiles) -> pl.DataFrame | None:
    if (path := flags.cnv_intersect or flags.cnv_exclude or flags.cnv_count) is None:
        return None
    subset = read_text(Path(flags.cnv_subset)).split() if flags.cnv_subset else None
    ranges, absent = load_ranges(path, flags.cnv_border, subset)
    if absent:
        log_warning(
            f"{len(absent)} names of {flags.cnv_subset} have no range; see {flags.out}.notfound."
        )
        files[".notfound"] = formatting.join_lines(*absent)
    return ranges


def _load_samples(
    flags: Flags, calls: pl.DataFrame, files: OutputFiles
) -> tuple[pl.DataFrame, TraitType]:
    if flags.cnv_make_map and not flags.select_specified("cfile", "fam"):
        log_warning("without --fam, the carriers are written, with unknown sex and phenotype.")
        carriers = calls[ID_COLUMNS].unique(maintain_order=True)
        unknown = dict.fromkeys(["PAT", "MAT", "SEX"], pl.lit("0"))
        samples = carriers.with_columns(**unknown, PHE=MISSING_VALUE, missing=True, case=False)
        return samples, CaseControlType()
    fam = read_fam(_resolve_input_path(flags, flags.fam, "fam"))
    if len(no_sex := fam.filter(IS_SEX_UNKNOWN)):
        files[".nosex"] = formatting.join_lines(no_sex["FID"] + "\t" + no_sex["IID"])
    samples, trait_type = assign_phenotypes(fam, flags)
    samples = filter_samples(samples, flags)
    trait_type.validate_flags(flags, has_missing=samples["missing"].any())
    return samples, trait_type


def _log_call_counts(calls: pl.DataFrame, input_count: int) -> None:
    log_info(f"{len(calls)} of {input_count} mapped as valid segments\n CopyN Case/Control")
    counts = calls.group_by("TYPE").agg(pl.sum("case"), pl.len()).sort("TYPE")
    for copies, cases, total in counts.rows():
        log_info(f"{copies:6} {f'{cases} / {total - cases}':>12}")
