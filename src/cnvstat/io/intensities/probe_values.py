"""Conversion of matrices, long tables and segments to probe-by-sample values."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cnvstat.array_types import IntArray
from cnvstat.errors import InputError
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.intervals import (
    INTERVAL_COLUMNS,
    Intervals,
    compute_overlap_length,
    expand_ranges,
    find_overlaps,
    merge_intervals,
)
from cnvstat.io.table.table import Table

Values = NDArray[np.float32]
# Maps probe indices and sample indices to a new array, with NaN for missing values.
Reader = Callable[[IntArray, IntArray], Values]

_SITE_COLUMNS = [*INTERVAL_COLUMNS, "probe"]

_PAIR_CHUNK_SIZE = 4 * 10**6


def parse_value_columns(
    table: Table, columns: Sequence[str]
) -> tuple[Values, dict[int, InputError]]:
    """Return `columns` as an array, and the error for each non-numeric column by index."""
    cells = table.cells.select(pl.selectors.by_name(columns))
    cells = cells.cast({~pl.selectors.numeric(): pl.String})
    values = cells.cast(pl.Float32, strict=False).to_numpy(order="c", writable=True)
    values = values.reshape(len(table), len(columns))
    # Only columns with values other than plain numbers and NA need the full number parser.
    missing_counts = cells.select(
        pl.selectors.numeric().cast(pl.Float32).is_nan().fill_null(True).sum(),
        pl.selectors.string().is_in(["NA", "NaN"]).fill_null(True).sum(),
    ).select(pl.selectors.by_name(columns))
    non_finite_counts, errors = np.count_nonzero(~np.isfinite(values), axis=0), {}
    for k in np.flatnonzero(non_finite_counts > missing_counts.to_numpy().ravel()).tolist():
        try:
            values[:, k] = table.parse_numbers(columns[k]).cast(pl.Float32).to_numpy()
        except InputError as error:
            errors[k] = InputError(error.message)
    return values, errors


def with_repeat_index(sites: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Number the rows with equal position and name, so that each remains a distinct probe."""
    if sites.select(pl.struct(*_SITE_COLUMNS, *keys).is_unique().all()).item():
        return sites.with_columns(repeat=pl.lit(0, pl.Int64))
    return sites.with_columns(repeat=pl.int_range(pl.len()).over(*_SITE_COLUMNS, *keys))


def build_matrix_reader(
    table_chunks: Iterable[tuple[Table, pl.DataFrame]], columns: Sequence[str]
) -> tuple[pl.DataFrame, Reader]:
    """Read one column per sample. A non-numeric column raises only when it is requested."""
    errors: dict[int, InputError] = {}
    sites, blocks = [], []
    for table, intervals in table_chunks:
        block, chunk_errors = parse_value_columns(table, columns)
        errors = chunk_errors | errors
        sites.append(intervals)
        blocks.append(block)
    values = np.concatenate(blocks)

    def read_values(rows: IntArray, samples: IntArray) -> Values:
        if invalid_columns := errors.keys() & set(samples.tolist()):
            raise errors[min(invalid_columns)]
        return values[rows].take(samples, axis=1)

    return with_repeat_index(pl.concat(sites)), read_values


def build_long_reader(rows: pl.DataFrame, path: Path) -> tuple[pl.DataFrame, Reader]:
    """Pivot rows that contain a site, a `sample` index and a `value` into a matrix."""
    rows, key = with_repeat_index(rows, "sample"), [*_SITE_COLUMNS, "repeat"]
    sites = rows.select(key).unique(maintain_order=True)
    shape = len(sites), rows["sample"].n_unique()
    if shape[0] * shape[1] > 5 * len(rows) + 10**6:
        raise InputError(f"The samples in {path} share few probes. Pass data from one platform.")
    row = rows.join(sites.with_row_index("row"), on=key, how="left", maintain_order="left")["row"]
    values = np.full(shape, np.nan, np.float32)
    values[row.to_numpy(), rows["sample"].to_numpy()] = rows["value"].to_numpy()
    return sites, lambda probes, samples: values[probes].take(samples, axis=1)


def build_segments_reader(rows: pl.DataFrame, bin_length: int) -> tuple[pl.DataFrame, Reader]:
    """Divide the genome into bins whose values are overlap-weighted means of the segments."""
    rows = rows.cast({"chrom": pl.String}).drop_nulls("value").sort("start", "end", "value")
    # Codes such as 23 are kept, because their meaning depends on all of the files.
    chromosomes = Chromosomes.from_frame(rows, human=False)
    segments = chromosomes.to_global_intervals(rows)
    sample, value = rows["sample"].to_numpy(), rows["value"].to_numpy()
    first, last = ((pl.col(side) - 1) // bin_length for side in ("start", "end"))
    covered = merge_intervals(
        chromosomes.to_global_intervals(rows.select("chrom", start=first, end=last))
    )[0]
    indices = expand_ranges(covered.start, covered.end + 1)[1]
    sites = chromosomes.to_frame(Intervals(indices, indices)).with_columns(
        start=pl.col("start") * bin_length + 1, end=(pl.col("end") + 1) * bin_length
    )
    bins = chromosomes.to_global_intervals(sites)

    def read_values(probes: IntArray, samples: IntArray) -> Values:
        requested_bins = bins[probes]
        is_relevant = np.isin(segments.chromosome, requested_bins.chromosome) & np.isin(
            sample, samples
        )
        selected, weights = segments[is_relevant], value[is_relevant]
        order = np.argsort(samples)
        column = order[samples[order].searchsorted(sample[is_relevant])]
        parts = []
        for chunk in np.array_split(probes, probes.size * samples.size // _PAIR_CHUNK_SIZE + 1):
            row, segment = find_overlaps(bins[chunk], selected)
            overlap = compute_overlap_length(bins[chunk[row]], selected[segment])
            cell, cells = row * samples.size + column[segment], chunk.size * samples.size
            bases = np.bincount(cell, overlap, cells)
            sums = np.bincount(cell, overlap * weights[segment], cells)
            parts.append((sums / np.where(bases, bases, np.nan)).astype(np.float32))
        return np.concatenate(parts).reshape(probes.size, samples.size)

    return sites.with_columns(probe=pl.lit(""), repeat=pl.lit(0, pl.Int64)), read_values
