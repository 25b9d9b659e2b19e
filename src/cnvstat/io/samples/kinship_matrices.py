"""Relationship matrices as GCTA, SAIGE and PLINK write them, or as square text."""

import io
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.array_types import FloatArray
from cnvstat.data.relatedness.dense import MAX_DENSE_SAMPLES
from cnvstat.errors import InputError
from cnvstat.events import record_input
from cnvstat.io.table.sniffer import WHITESPACE, is_number, split_line
from cnvstat.io.table.text import open_input, read_prefix, read_text

_GCTA_SUFFIXES = (".grm.sp", ".grm.bin", ".grm.gz", ".grm")
_EXPECTED_FORMAT = (
    "Expected a table with the columns ID1, ID2 and Kinship, GCTA's or SAIGE's files, or a square "
    "matrix with sample IDs as its header."
)


def resolve_prefix(path: Path) -> Path:
    """Return the matrix file of GCTA's prefix `path`, or else `path` itself."""
    prefix = str(path).removesuffix(".grm.id")
    candidates = (Path(prefix + suffix) for suffix in ("", *_GCTA_SUFFIXES))
    return next((candidate for candidate in candidates if candidate.is_file()), path)


def read_matrix_file(path: Path) -> tuple[pl.DataFrame, sparse.csr_array | FloatArray]:
    """Return the `family` and `name` of each row, and the square matrix."""
    record_input(path)
    if read_prefix(path, 14).lower() == b"%%matrixmarket":
        return _read_matrix_market(path)
    suffix = next((suffix for suffix in _GCTA_SUFFIXES if path.name.endswith(suffix)), None)
    if suffix is None:
        return _read_square_text(path)
    names = _read_ids(path, path.with_name(path.name.removesuffix(suffix) + ".grm.id"))
    size = len(names)
    if suffix == ".grm.sp":
        return names, _read_triplets(path, size, first_index=0)
    _check_dense_size(path, size)
    if suffix != ".grm.bin":
        return names, _read_triplets(path, size, first_index=1).toarray()
    if path.stat().st_size != 2 * size * (size + 1):
        raise InputError(f"{path} is truncated, or does not belong to its file of {size:,} IDs.")
    matrix, is_lower = np.zeros((size, size)), np.tri(size, dtype=bool)
    matrix[is_lower] = matrix.T[is_lower] = np.fromfile(path, "<f4")
    return names, matrix


def _read_matrix_market(path: Path) -> tuple[pl.DataFrame, sparse.csr_array]:
    from scipy.io import mmread

    names = _read_ids(path, Path(str(path).removesuffix(".gz") + ".sampleIDs.txt"))
    try:
        entries: Any = mmread(io.BytesIO(read_text(path).encode()))
    except ValueError as error:
        raise InputError(f"{path} is not a valid Matrix Market file. {error}") from error
    _check_shape(path, entries.shape, len(names))
    return names, sparse.csr_array(entries.astype(np.float64))


def _read_triplets(path: Path, size: int, first_index: int) -> sparse.csr_array:
    """Read the lines "row column ... value" of a lower triangle."""
    values = _parse_rows(path, io.StringIO(read_text(path)), None)
    indices = values[:, :2].T - first_index
    if values.shape[1] < 3 or indices.min() < 0 or indices.max() >= size:
        raise InputError(
            f"{path}: expected two indices from {first_index} to {size - 1 + first_index} and a "
            "value on each line."
        )
    lower = sparse.csr_array((values[:, -1], tuple(indices.astype(np.int64))), (size, size))
    if sparse.triu(lower, 1).nnz and sparse.tril(lower, -1).nnz:
        return lower
    return sparse.csr_array(lower + lower.T - sparse.diags_array(lower.diagonal()))


def _read_square_text(path: Path) -> tuple[pl.DataFrame, FloatArray]:
    """Read a matrix whose IDs are its header, its first column, or the lines of a .id file."""
    with open_input(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8-sig", errors="replace")  # type: ignore[type-var]
        lines = (line for line in text if line.strip(" \t\r\n,;"))
        first, second = next(lines, ""), next(lines, "")
        delimiter = next((mark for mark in "\t;," if mark in second.strip()), None)
        header, row = (
            split_line(line.rstrip(), delimiter or WHITESPACE) for line in (first, second)
        )
        _check_dense_size(path, len(row) - 1)
        rows = [first, second, *lines]
    if len(row) < 2:
        raise InputError(f"{path} contains no matrix. {_EXPECTED_FORMAT}")
    id_path = Path(str(path).removesuffix(".gz") + ".id")
    # With a header and row labels, or with neither, there are as many lines as fields.
    has_both = len(rows) == len(row) and not (is_number(header[0]) or id_path.exists())
    has_header = has_both or len(rows) == len(row) + 1
    has_labels = has_both or len(rows) == len(row) - 1
    if not (has_header or has_labels):
        if len(rows) != len(row):
            raise InputError(f"{path} is not a square matrix. {_EXPECTED_FORMAT}")
        return _read_ids(path, id_path, len(row)), _parse_rows(path, rows, delimiter)
    rows = rows[has_header:]
    ids = header[-len(rows) :]
    if has_labels:
        parts = [line.lstrip(" ").split(delimiter, 1) for line in rows]
        labels, rows = [part[0].strip(' "') for part in parts], [part[-1] for part in parts]
        if has_header and labels != ids and sorted(labels) == sorted(ids):
            raise InputError(f"{path}: the rows and the columns are in different orders.")
        ids = labels
    matrix = _parse_rows(path, rows, delimiter)
    _check_shape(path, matrix.shape, len(ids))
    return pl.DataFrame({"family": None, "name": ids}).cast(pl.String), matrix


def _parse_rows(path: Path, lines: Iterable[str], delimiter: str | None) -> FloatArray:
    lines = (
        line.rstrip().replace(",", ".") if delimiter == ";" else line.rstrip() for line in lines
    )
    try:
        with warnings.catch_warnings(action="error"):
            return np.loadtxt(lines, delimiter=delimiter, ndmin=2, quotechar='"')
    except (ValueError, UserWarning) as error:
        raise InputError(
            f"{path} is not a matrix of numbers. {_EXPECTED_FORMAT}", detail=str(error)
        ) from error


def _read_ids(matrix_path: Path, path: Path, count: int | None = None) -> pl.DataFrame:
    """Read one ID, or an FID and an IID, per line."""
    if not path.is_file():
        raise InputError(f"{matrix_path} needs its sample IDs in {path}, one per line.")
    lines = (line.split() for line in read_text(path).splitlines() if not line.startswith("#"))
    rows = [(None, *fields[:2])[-2:] for fields in lines if fields]
    if count is not None:
        _check_shape(matrix_path, (count, count), len(rows))
    return pl.DataFrame(rows, {"family": pl.String, "name": pl.String}, orient="row")


def _check_shape(path: Path, shape: tuple[int, ...], id_count: int) -> None:
    if shape != (id_count, id_count):
        raise InputError(
            f"{path} has {shape[0]:,} rows and {shape[1]:,} columns, but {id_count:,} sample IDs."
        )


def _check_dense_size(path: Path, size: int) -> None:
    if size > MAX_DENSE_SAMPLES:
        raise InputError(
            f"{path} is a dense matrix of more than the limit of {MAX_DENSE_SAMPLES:,} samples. "
            "Pass a sparse matrix or a table of related pairs, such as from gcta --make-bK-sparse."
        )
