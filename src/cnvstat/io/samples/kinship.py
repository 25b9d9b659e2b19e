"""Kinship files, converted to relationships (twice the kinship) in the order of the cohort."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.relatedness.dense import MAX_DENSE_SAMPLES
from cnvstat.errors import InputError
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import format_count
from cnvstat.io.samples.identifiers import match_sample_ids
from cnvstat.io.samples.kinship_matrices import read_matrix_file, resolve_prefix
from cnvstat.io.table.header import Header
from cnvstat.io.table.sniffer import TextFile
from cnvstat.io.table.table import Table
from cnvstat.io.table.text import read_prefix

# KING's threshold for third-degree relatives. Smaller estimates are mostly noise.
MIN_KINSHIP = 0.0442
# No two samples have a larger kinship, apart from noise and strong inbreeding.
_MAX_KINSHIP = 0.7
_MAX_ASYMMETRY = 1e-3
_KINSHIP_ALIASES = ("kinship", "kin", "kinship_coefficient", "kin_coef")
_RELATIONSHIP_ALIASES = ("pi_hat", "relatedness", "relationship", "grm", "propibd")


def read_kinship(
    path: Path, samples: pl.DataFrame
) -> tuple[sparse.csr_array | FloatArray, BoolArray | None]:
    """Return the symmetric relationship matrix of `samples`, and a mask of those that it covers.

    The mask is None for a table of pairs, in which a sample that is not listed has no relative.

    Raises:
        InputError: If the file is malformed or asymmetric, or has none of the samples.
    """
    path = resolve_prefix(path)
    prefix = read_prefix(path).lower()
    if any(alias.encode() in prefix for alias in ("kin", *_RELATIONSHIP_ALIASES)):
        block = TextFile.read(path).find_table_by_header(_is_pair_header)
        if block is not None:
            return _convert_pairs(Table.from_text(block), samples), None
    names, matrix = read_matrix_file(path)
    if (is_repeated := names.is_duplicated()).any():
        name = names.filter(is_repeated)["name"][0]
        raise InputError(f"{path} has two rows with one ID.", detail=f"For example, {name!r}.")
    indices = _match_names(names, samples, path)
    _check_symmetry(matrix, path)
    rows = np.flatnonzero(indices >= 0)
    is_known = np.isin(np.arange(len(samples)), indices[rows])
    if not (diagonal := float(np.median(matrix.diagonal()))) > 0:
        raise InputError(
            f"The matrix in {path} is far from positive semidefinite: its diagonal is "
            f"{diagonal:g}. It must contain kinship coefficients or relationships, not distances."
        )
    is_kinship = 0.4 < diagonal < _MAX_KINSHIP
    _record_scale(path, is_kinship)
    sources = np.zeros(len(samples), np.int64)
    sources[indices[rows]] = rows
    if isinstance(matrix, np.ndarray) and len(samples) <= MAX_DENSE_SAMPLES:
        matrix = matrix[np.ix_(sources, sources)]
        matrix *= 1 + is_kinship
        matrix[~is_known], matrix[:, ~is_known] = 0, 0
        matrix[~is_known, ~is_known] = 1
        return matrix, is_known
    return _expand_rows(matrix, sources, is_known, 1 + is_kinship), is_known


def _expand_rows(
    matrix: sparse.csr_array | FloatArray, sources: IntArray, is_known: BoolArray, scale: float
) -> sparse.csr_array:
    """Return the rows and columns `sources` × `scale`, with unit rows outside `is_known`."""
    parts = is_known.astype(float), sources, np.arange(sources.size + 1)
    selection = sparse.csr_array(parts, (sources.size, matrix.shape[0]))
    selection.eliminate_zeros()
    selected = selection @ sparse.csr_array(matrix) @ selection.T
    return sparse.csr_array(scale * selected + sparse.diags_array(1.0 - is_known))


def _find_id_column(header: Header, side: int) -> str | None:
    return header.find_column(*(f"{word}{side}" for word in ("IID", "ID", "sample", "sample_id")))


def _is_pair_header(names: list[str]) -> bool:
    header = Header(names)
    has_ids = all(_find_id_column(header, side) for side in (1, 2))
    return has_ids and header.has_column(*_KINSHIP_ALIASES, *_RELATIONSHIP_ALIASES)


def _convert_pairs(table: Table, samples: pl.DataFrame) -> sparse.csr_array:
    header, path, size = Header(table.cells.columns), table.paths[0], len(samples)
    column = header.find_column(*_KINSHIP_ALIASES, *_RELATIONSHIP_ALIASES) or ""
    values = table.parse_numbers(column, required=True).to_numpy()
    first, second = (_get_pair_names(table, header, side) for side in (1, 2))
    listed = pl.concat([first, second])
    names = listed.unique(maintain_order=True)
    names = names.with_columns(index=_match_names(names, samples, path))
    matches = listed.join(
        names, ["family", "name"], "left", nulls_equal=True, maintain_order="left"
    )
    pairs = np.sort(matches["index"].to_numpy().reshape(2, -1), axis=0)
    is_kinship = header.has_column(*_KINSHIP_ALIASES) and values.max(initial=0) < _MAX_KINSHIP
    _record_scale(path, is_kinship)
    values = values * (1 + is_kinship)
    for is_dropped, reason in (
        (pairs[0] < 0, "with a sample that is not in the cohort"),
        ((pairs[0] >= 0) & (values < 2 * MIN_KINSHIP), f"with a kinship below {MIN_KINSHIP}"),
    ):
        if count := int(is_dropped.sum()):
            record_note(f"{path}: skipped {format_count(count, 'pair')} {reason}.")
    is_kept = (pairs[0] >= 0) & (values >= 2 * MIN_KINSHIP)
    _, first_rows, inverse = np.unique(pairs[0] * size + pairs[1], True, True)
    table.raise_on_invalid_row(
        pl.Series(
            (pairs[0] >= 0) & (np.abs(values - values[first_rows][inverse]) > _MAX_ASYMMETRY)
        ),
        "this pair has another value on an earlier line, so the matrix is asymmetric.",
    )
    rows = first_rows[is_kept[first_rows]]
    upper = sparse.csr_array((values[rows], tuple(pairs[:, rows])), (size, size))
    diagonal = np.where(upper.diagonal() > 0, -upper.diagonal(), 1.0)
    return sparse.csr_array(upper + upper.T + sparse.diags_array(diagonal))


def _get_pair_names(table: Table, header: Header, side: int) -> pl.DataFrame:
    names = table.get_text(_find_id_column(header, side) or "").to_frame("name")
    family = header.find_column(f"FID{side}", "FID")
    families = pl.lit(None, pl.String) if family is None else table.get_text(family)
    return names.select(families.alias("family"), "name")


def _match_names(names: pl.DataFrame, samples: pl.DataFrame, path: Path) -> IntArray:
    indices = match_sample_ids(names, samples, str(path), "the cohort")
    return indices.cast(pl.Int64).fill_null(-1).to_numpy()


def _check_symmetry(matrix: sparse.csr_array | FloatArray, path: Path) -> None:
    differences: Any = abs(matrix - matrix.T)
    if not (largest := float(differences.max())) <= _MAX_ASYMMETRY * matrix.diagonal().max():
        row, column = divmod(int(differences.argmax()), matrix.shape[0])
        cause = "is asymmetric" if np.isfinite(largest) else "has a missing or infinite value"
        raise InputError(f"The matrix in {path} {cause} in row {row + 1}, column {column + 1}.")


def _record_scale(path: Path, is_kinship: bool) -> None:
    scale = "kinship coefficients" if is_kinship else "relationships (twice the kinship)"
    record_choice("kinship_scale", scale, f"{path} is read as {scale}.")
