"""Copy-number matrices: sites or genes by samples, in either orientation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cnvstat.array_types import BoolArray
from cnvstat.errors import InputError
from cnvstat.events import record_choice
from cnvstat.formatting import format_count, format_values
from cnvstat.genome.chromosomes import UNPLACED_CHROMOSOME, Chromosomes
from cnvstat.genome.genes import Genes
from cnvstat.genome.intervals import INTERVAL_COLUMNS
from cnvstat.io.annotations.genes import read_genes
from cnvstat.io.calls.matrix_layout import (
    LESION_POSITION,
    MATRIX_FORMAT,
    SAMPLE_LABELS,
    has_relative_header,
    is_gistic_header,
)
from cnvstat.io.calls.matrix_sites import (
    assign_distinct_positions,
    get_row_names,
    has_sample_rows,
    locate_sites,
)
from cnvstat.io.calls.ploidy import resolve_matrix_ploidy
from cnvstat.io.calls.rows import MAX_COPIES, CallRows
from cnvstat.io.table.grid import Grid
from cnvstat.io.table.table import Table
from cnvstat.options.inputs import ReadOptions

Scale = Literal["copies", "levels", "log2", "change"]
_SCALE_DESCRIPTIONS = {
    "copies": "copy numbers",
    "levels": "levels from -2 (deep loss) to 2 (amplification)",
    "log2": "log2 ratios",
    "change": "differences from 2 copies",
}
# PLINK's and others' codes for a missing value, which no scale contains.
_MISSING_CODES = (-9, -99, -999, -9999)
_CHUNK_CELL_COUNT = 2**22


@dataclass(frozen=True, eq=False)
class _Matrix:
    """`values` has a row for each row of `site_labels`, and a column for each of `samples`."""

    site_labels: Table
    samples: pl.Series
    values: NDArray[np.float32]

    def iter_chunks(self) -> Iterator[tuple[int, NDArray[np.float32]]]:
        """Yield groups of rows, each with the index of its first row."""
        step = max(1, _CHUNK_CELL_COUNT // len(self.samples))
        for first in range(0, len(self.values), step):
            yield first, self.values[first : first + step]

    def select_sites(self, mask: BoolArray) -> "_Matrix":
        if mask.all():
            return self
        labels = self.site_labels.filter(pl.Series(mask))
        return replace(self, site_labels=labels, values=self.values[mask])


def read_matrices(grids: Sequence[Grid], options: ReadOptions) -> list[CallRows]:
    """Read matrices that split one cohort by samples, or by sites with positions.

    Raises:
        InputError: If a sample would lack some sites, which would pass for normal genotypes.
    """
    genes = read_genes(options.genes) if grids and options.genes is not None else None
    parts = [_read_matrix(grid, genes, options) for grid in grids]
    sites = [part.sites.sort(pl.all()) for part in parts if part.sites is not None]
    samples = [part.assayed.sort() for part in parts if part.assayed is not None]
    if not all(table.equals(sites[0]) for table in sites):
        is_placed = all(UNPLACED_CHROMOSOME not in table["chrom"] for table in sites)
        if not (is_placed and all(names.equals(samples[0]) for names in samples)):
            raise InputError(
                f"The matrices {format_values([str(g.labels.paths[0]) for g in grids], 3)} have "
                "different sites, so they require the same samples and a position for each site. "
                "Merge them into one matrix, with NA for the absent cells."
            )
    return parts


def _read_matrix(grid: Grid, genes: Genes | None, options: ReadOptions) -> CallRows:
    """Return a row for each cell that is missing or may differ from the normal copy number."""
    label = str(grid.labels.paths[0])
    matrix = _build_matrix(grid, has_sample_rows(grid, genes, options))
    skipped = Counter[str]()
    if matrix.site_labels.find_column(LESION_POSITION):
        matrix = _convert_lesions(matrix, skipped)
    sites = locate_sites(matrix.site_labels, genes)
    is_first = _find_distinct_rows(matrix, sites)
    skipped["duplicate rows of a matrix"] = int((~is_first).sum())
    matrix = matrix.select_sites(is_first)
    sites = assign_distinct_positions(sites.filter(is_first), label)
    chromosomes = Chromosomes.from_frame(sites, human=options.human)
    depends_on_sex = chromosomes.normalize_names(sites["chrom"]).is_in(["X", "Y"]).to_numpy()
    scale, counts = _infer_scale(matrix)
    ploidy = None
    if scale == "copies":
        counts -= _count_rounded_values(matrix.values[depends_on_sex])
        ploidy = _resolve_ploidy(counts, options.fixed_ploidy, label)
    record_choice(
        "matrix_scale",
        scale,
        f"{label} is a matrix of {_SCALE_DESCRIPTIONS[scale]}, with "
        f"{format_count(len(sites), 'site')} and {format_count(len(matrix.samples), 'sample')}"
        + (f"; the normal copy number is {ploidy}." if ploidy else "."),
    )
    # On X and Y the normal copy number depends on sex, so no cell can be omitted.
    cells = _extract_cells(matrix, ploidy or 0, depends_on_sex & (scale == "copies"))
    rows = sites.select(INTERVAL_COLUMNS)[cells["site"]].with_columns(
        name=matrix.samples[cells["sample"]], called=cells["value"].is_not_null()
    )
    return CallRows(
        MATRIX_FORMAT,
        rows.hstack(cells.select(**_build_value_columns(scale))),
        assayed=matrix.samples,
        skipped=+skipped,
        is_segments=scale != "copies" and _has_tumour_labels(matrix),
        lists_normal=scale == "copies",
        sites=sites,
        ploidy=ploidy,
    )


def _has_tumour_labels(matrix: _Matrix) -> bool:
    """Return whether the header is GISTIC's or cBioPortal's, or the samples are TCGA's."""
    is_tcga = matrix.samples.str.contains("^TCGA[-.]").all()
    return is_tcga or has_relative_header(matrix.site_labels.cells.columns)


def _build_matrix(grid: Grid, is_transposed: bool) -> _Matrix:
    labels, path = grid.labels, grid.labels.paths[0]
    if is_transposed:
        samples = get_row_names(labels, SAMPLE_LABELS)
        labels.raise_on_invalid_row(samples.is_null(), "the sample has no name. Enter one.")
        origin = pl.DataFrame({"line": np.arange(len(grid.names)) + labels.cells.width + 1})
        sites = Table(grid.names.to_frame("site"), origin.with_columns(file=0), [path])
        matrix = _Matrix(replace(sites, unit="column"), samples, grid.values.T)
    else:
        matrix = _Matrix(labels, grid.names.fill_null(""), grid.values)
    if len(duplicates := matrix.samples.filter(matrix.samples.is_duplicated())):
        raise InputError(f"{path} lists the sample {duplicates[0]} twice. Remove or rename one.")
    return matrix


def _convert_lesions(matrix: _Matrix, skipped: Counter[str]) -> _Matrix:
    """Convert GISTIC's all_lesions, which has each peak as levels 0 to 2, and as amplitudes."""
    names = get_row_names(matrix.site_labels, ("uniquename",)).fill_null("").str.to_lowercase()
    is_level = ~names.str.contains("cn values").to_numpy()
    skipped["GISTIC's second row of each peak"] = int((~is_level).sum())
    matrix.values[names.str.starts_with("del").to_numpy()] *= -1
    return matrix.select_sites(is_level)


def _find_distinct_rows(matrix: _Matrix, sites: pl.DataFrame) -> BoolArray:
    """Return a mask without the rows that repeat both the site and the values of another."""
    mask = np.ones(len(sites), dtype=bool)
    repeated = np.flatnonzero(sites.is_duplicated())
    if repeated.size:
        values = pl.Series("values", np.ascontiguousarray(matrix.values[repeated]))
        rows = sites[repeated].with_columns(values.arr.to_list().hash())
        mask[repeated] = rows.to_struct().is_first_distinct()
    return mask


def _infer_scale(matrix: _Matrix) -> tuple[Scale, Counter[int]]:
    """Return the scale and the count of each rounded value. Missing codes are replaced by NaN."""
    counts, is_integer, minimum = Counter[int](), True, 0.0
    for first, chunk in matrix.iter_chunks():
        if (chunk <= max(_MISSING_CODES)).any():
            chunk[np.isin(chunk, _MISSING_CODES)] = np.nan
        _reject_cells(matrix, first, np.abs(chunk) > MAX_COPIES, f"at most {MAX_COPIES:,} copies")
        is_integer = is_integer and not (np.abs(chunk - np.rint(chunk)) > 0).any()
        minimum = float(np.fmin.reduce(chunk, axis=None, initial=minimum))
        counts += _count_rounded_values(chunk)
    path, labels = matrix.site_labels.paths[0], matrix.site_labels.cells.columns
    if not counts:
        raise InputError(f"{path} has only missing values. Check that it is complete.")
    mode = max(sorted(counts), key=counts.__getitem__)
    is_relative = has_relative_header(labels) and (mode <= 0 or minimum < 0)
    is_relative |= matrix.site_labels.find_column(LESION_POSITION) is not None
    if minimum >= 0 and not is_relative:
        return "copies", counts
    if (
        is_integer
        and minimum >= -2
        and max(counts) <= 2
        and (is_relative or mode <= 0 or minimum < -1)
    ):
        return "levels", counts
    if not is_integer and (is_relative or mode == 0):
        return "change" if is_gistic_header(labels) or "linear" in path.name else "log2", counts
    for first, chunk in matrix.iter_chunks():
        _reject_cells(matrix, first, chunk < 0, "copy numbers, or only levels from -2 to 2")
    return "copies", counts


def _count_rounded_values(values: NDArray[np.float32]) -> Counter[int]:
    counts = np.bincount(np.rint(values[~np.isnan(values)]).astype(np.int64) + MAX_COPIES)
    return Counter({int(k) - MAX_COPIES: int(counts[k]) for k in np.flatnonzero(counts)})


def _reject_cells(matrix: _Matrix, first: int, is_invalid: BoolArray, expected: str) -> None:
    if is_invalid.any():
        row, column = map(int, np.argwhere(is_invalid)[0])
        raise InputError(
            f"{matrix.site_labels.format_location(first + row)}: {matrix.samples[column]} has "
            f"{matrix.values[first + row, column]:g}. Expected {expected}, and NA if unknown."
        )


def _resolve_ploidy(counts: Counter[int], requested: int | None, label: str) -> int:
    if requested is None and counts[0] > max(counts[copies] for copies in {1, *counts} - {0}):
        raise InputError(
            f"The most frequent value in {label} is 0, so it may count carriers or alleles, and "
            "not copies. If its values are copy numbers, specify the normal one with --ploidy."
        )
    return resolve_matrix_ploidy(counts, requested)


def _extract_cells(matrix: _Matrix, normal: float, is_complete_site: BoolArray) -> pl.DataFrame:
    """Return the site, sample and value of the cells that are not `normal`, or at a masked site."""
    parts = []
    for first, chunk in matrix.iter_chunks():
        mask = (chunk != normal) | is_complete_site[first : first + len(chunk), None]
        sites, samples = np.nonzero(mask)
        parts.append(pl.DataFrame({"site": sites + first, "sample": samples, "value": chunk[mask]}))
    # Seven digits restore the decimal value that the file has: 2.3, and not 2.2999999523.
    value = pl.col("value").fill_nan(None).cast(pl.Float64).round_sig_figs(7)
    return pl.concat(parts).with_columns(value)


def _build_value_columns(scale: Scale) -> dict[str, pl.Expr]:
    """Return the columns of `CallRows` for the column value."""
    value = pl.col("value")
    if scale == "copies":
        return {"copies": value}
    if scale == "levels":
        # Levels are relative to each tumour's own baseline, on X and Y too.
        return {"copies": value + 2, "normal": pl.lit(2), "direction": value.sign()}
    return {"log2": value if scale == "log2" else (1 + value / 2).clip(2**-5).log(2)}
