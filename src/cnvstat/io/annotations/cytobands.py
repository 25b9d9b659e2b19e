"""UCSC's cytogenetic bands, which locus figures show."""

from pathlib import Path

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.io.annotations.download import fetch_annotation
from cnvstat.io.table.positions import read_interval_table
from cnvstat.io.table.sniffer import TextFile


def fetch_cytobands(build: str) -> pl.DataFrame | None:
    """Return the chrom, start, end and name of the bands, or None if they cannot be downloaded."""
    try:
        return _read_cytobands(fetch_annotation(build, _read_cytobands, "cytoBand"))
    except InputError:
        record_note(f"Locus figures have no cytobands: those of {build} could not be downloaded.")
        return None


def _read_cytobands(path: Path) -> pl.DataFrame:
    table, bands = read_interval_table(TextFile.read(path), "name", "UCSC's cytoBand table")
    if table.find_column("name") is None:
        raise InputError(f"{path} has no band names.")
    # The file's starts are 0-based, which its name does not indicate. A start of 0 was read as 1.
    start = pl.when(pl.col("start") > 1).then(pl.col("start") + 1).otherwise(1)
    return bands.with_columns(start=start, name=table.get_text("name", required=False)).drop_nulls()
