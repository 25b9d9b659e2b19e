"""The loci that compete in a window, and their regressors."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from cnvstat.array_types import IntArray
from cnvstat.data.genotype_columns import GenotypeColumns
from cnvstat.data.genotypes import build_genotype_columns, encode_calls
from cnvstat.data.loci import Loci, find_pairs
from cnvstat.events import record_note
from cnvstat.genome.genes import Genes
from cnvstat.genome.intervals import Intervals, compute_depth, find_overlaps
from cnvstat.methods.finemap.windows import Window, select_overlaps
from cnvstat.methods.scan.conditional import BLOCK_INDEX, COLUMN_INDEX, select_regressors
from cnvstat.methods.scan.features import ScanFeatures, get_coding, select_model_pairs
from cnvstat.methods.scan.labels import LOCUS_INDEX, build_locus_labels

# The time of the score covariance is quadratic in these numbers.
MAX_CANDIDATES, MAX_SEGMENTS = 500, 200


@dataclass(frozen=True)
class Candidates:
    """Loci in genome order. Row k of `table` has the regressor `inverse_index[k]` of `columns`."""

    table: pl.DataFrame
    columns: GenotypeColumns
    inverse_index: IntArray


def select_scanned_loci(features: ScanFeatures, tests: pl.DataFrame, window: Window) -> Candidates:
    """Return the window's loci among the scan's `tests`. Intergenic loci compete with genes."""
    rows = select_overlaps(tests, window.chrom, window.start, window.end)
    # A rare model is tested only where it differs from the model of all calls.
    base_model, is_model = window.model.removeprefix("rare_"), pl.col("model") == window.model
    is_substitute = (pl.col("model") == base_model) & ~is_model.any().over("unit", LOCUS_INDEX)
    is_unit = pl.col("unit") == window.unit
    if window.unit == "gene":
        is_unit |= pl.col("gene").is_null()
    rows = rows.filter(is_unit, is_model | is_substitute)
    regressor = pl.struct(BLOCK_INDEX, COLUMN_INDEX).rank("dense").cast(pl.Int64) - 1
    if rows.n_unique([BLOCK_INDEX, COLUMN_INDEX]) > MAX_CANDIDATES:
        rows = rows.filter(
            pl.struct("p", BLOCK_INDEX, COLUMN_INDEX).rank("dense") <= MAX_CANDIDATES
        )
        record_note(
            f"Fine-mapping at {window.chrom}:{window.start}-{window.end} is restricted to the "
            f"{MAX_CANDIDATES} strongest distinct loci."
        )
    inverse_index = rows.select(regressor).to_series().to_numpy()
    first_rows = np.unique(inverse_index, return_index=True)[1]
    return Candidates(rows, select_regressors(features, rows[first_rows]), inverse_index)


def build_segments(features: ScanFeatures, genes: Genes | None, window: Window) -> Candidates:
    """Return the segments between the breakpoints of the calls that the window's model uses.

    Beyond `MAX_SEGMENTS`, equal numbers of consecutive segments are joined.
    """
    cohort, coding = features.cohort, get_coding(window.model)
    frame = pl.DataFrame({"chrom": [window.chrom], "start": [window.start], "end": [window.end]})
    bounds = cohort.chromosomes.to_global_intervals(frame)
    indices = np.sort(find_overlaps(cohort.intervals, bounds)[0])
    indices = indices[encode_calls(cohort, coding)[indices] != 0]
    calls = cohort.intervals[indices]
    parts = compute_depth(
        Intervals(np.maximum(calls.start, bounds.start), np.minimum(calls.end, bounds.end))
    )[0]
    first = np.arange(0, len(parts), max(-(-len(parts) // MAX_SEGMENTS), 1))
    parts = Intervals(parts.start[first], np.maximum.reduceat(parts.end, first))
    call_indices, part_indices = find_pairs(calls, parts)
    segment_indices = np.arange(len(parts))
    table = cohort.chromosomes.to_frame(parts)
    loci = Loci(table, parts, segment_indices, indices[call_indices], part_indices)
    loci = select_model_pairs(loci, window.model, features.rare_mask)
    table = build_locus_labels(cohort, loci, genes)
    table = table.with_columns(unit=pl.lit("breakpoint"), model=pl.lit(window.model))
    return Candidates(table, build_genotype_columns(cohort, loci, coding), segment_indices)
