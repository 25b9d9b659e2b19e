"""Segmental duplications: UCSC's table genomicSuperDups, or any list of regions."""

import re
from pathlib import Path

import polars as pl

from cnvstat.genome.builds import LENGTHS
from cnvstat.io.annotations.download import fetch_annotation
from cnvstat.io.annotations.regions import read_regions
from cnvstat.io.table.positions import parse_intervals
from cnvstat.io.table.sniffer import Dialect, TextFile
from cnvstat.io.table.table import Table
from cnvstat.options.sources import Frame, TableSource


def read_duplications(source: TableSource) -> pl.DataFrame:
    """Return the chrom, start and end of a file, a frame, or UCSC's table for a build's name."""
    if isinstance(source, Frame):
        return read_regions(source)
    if source in LENGTHS and not Path(source).exists():
        source = fetch_annotation(str(source), read_duplications, "genomicSuperDups")
    if (block := TextFile.read(source).find_headerless_table(_infer_ucsc_dialect)) is None:
        return read_regions(source)
    return parse_intervals(Table.from_text(block), zero_based=True)


def _infer_ucsc_dialect(fields: list[str], separator: str) -> Dialect | None:
    """Recognize UCSC's layout, which starts with a bin, and ParseCNV's, which has a strand."""
    match = re.match(r"[\d.]+ chr\S+ ([-+] )?\d+ \d+", " ".join(fields))
    if match is None:
        return None
    names = "first", "chrom", *["strand"] * bool(match[1]), "start", "end"
    return Dialect(separator, names, ragged=True)
