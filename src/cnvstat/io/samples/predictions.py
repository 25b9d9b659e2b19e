"""Per-sample trait predictions: regenie's files, or a table with one column per trait."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray
from cnvstat.data.columns import find_column, has_family_ids, parse_numbers
from cnvstat.data.predictions import Prediction
from cnvstat.errors import InputError
from cnvstat.io.samples.identifiers import align_rows, match_sample_ids, split_ids
from cnvstat.io.samples.sheets import read_sheets
from cnvstat.io.table.text import read_prefix, read_text


def read_predictions(
    path: Path, traits: Sequence[str], samples: pl.DataFrame
) -> dict[str, Prediction]:
    """Read the predictions that `path` has for `traits`, in the row order of `samples`."""
    if path.suffix == ".list":
        files = _read_prediction_list(path)
        listed_traits = [trait for trait in traits if trait.casefold() in files]
        return {t: _read_regenie_file(files[t.casefold()], t, samples) for t in listed_traits}
    if read_prefix(path, 8).split() == [b"FID_IID"]:
        if len(traits) > 1:
            raise InputError(f"{path} predicts one trait. For several, pass regenie's .list file.")
        return {traits[0]: _read_regenie_file(path, traits[0], samples)}
    names, table = split_ids(read_sheets([path]).samples)
    table = _align_to_samples(table, names, samples, path)
    columns = {trait: column for trait in traits if (column := find_column(table, trait))}
    if len(traits) == table.width == 1:
        columns = {traits[0]: table.columns[0]}
    predictions = {}
    for trait, column in columns.items():
        values = parse_numbers(samples.select("sample", value=table[column]), "value")
        if values is None:
            raise InputError(f"{path}: the column {column!r} for --offset contains text.")
        predictions[trait] = Prediction(_describe_prediction(trait), _to_floats(values))
    return predictions


def _read_prediction_list(path: Path) -> dict[str, Path]:
    files = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if len(fields := line.strip().split(maxsplit=1)) == 1:
            raise InputError(f"{path}, line {number}: expected a trait and the name of its file.")
        if fields:
            # regenie lists absolute paths, which break when the directory is moved.
            adjacent_path = path.with_name(Path(fields[1]).name)
            files[fields[0].casefold()] = (
                Path(fields[1]) if Path(fields[1]).exists() else adjacent_path
            )
    return files


def _read_regenie_file(path: Path, trait: str, samples: pl.DataFrame) -> Prediction:
    """Read a .prs or .loco file: a line of IDs, then a line of values for each chromosome."""
    header, *lines = read_text(path).strip().split("\n")
    ids, rows = pl.Series("name", header.split()[1:], pl.String), {}
    for number, line in enumerate(lines or [""], start=2):
        label, *fields = line.split() or [""]
        cells = pl.Series(fields, dtype=pl.String).replace("NA", "nan")
        if len(cells) != len(ids) or (row := cells.cast(pl.Float64, strict=False)).has_nulls():
            raise InputError(f"{path}, line {number}: expected a number or NA for each sample.")
        rows[label] = row
    if not has_family_ids(samples):
        half = pl.col("name").str.head(pl.col("name").str.len_chars() // 2)
        is_doubled = pl.col("name") == half + "_" + half
        bare_id = pl.when(is_doubled).then(half).otherwise(pl.col("name").str.strip_prefix("0_"))
        ids = ids.to_frame().select(bare_id).to_series()
    names = ids.to_frame().with_columns(family=pl.lit(None, pl.String))
    table = _align_to_samples(pl.DataFrame(rows), names, samples, path)
    columns = {values.name: _to_floats(values) for values in table}
    # Each chromosome contributes to every line except its own.
    total = np.sum(list(columns.values()), axis=0) / max(len(columns) - 1, 1)
    by_chromosome = {name: v.astype(np.float32) for name, v in columns.items() if len(columns) > 1}
    return Prediction(_describe_prediction(trait), total, by_chromosome, is_standardized=True)


def _describe_prediction(trait: str) -> str:
    return f"the prediction of {trait}"


def _to_floats(values: pl.Series) -> FloatArray:
    return values.fill_null(np.nan).to_numpy()


def _align_to_samples(
    values: pl.DataFrame, names: pl.DataFrame, samples: pl.DataFrame, path: Path
) -> pl.DataFrame:
    indices = match_sample_ids(names, samples, str(path), "the sample sheet")
    return align_rows(values, indices, len(samples))
