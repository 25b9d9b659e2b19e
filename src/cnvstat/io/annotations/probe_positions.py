"""The positions of an array's probes: PLINK's .map or .bim, or a table such as PennCNV's .pfb."""

import numpy as np
import polars as pl

from cnvstat.array_types import IntArray
from cnvstat.errors import InputError
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.intervals import MAX_POSITION
from cnvstat.io.table.header import Header
from cnvstat.io.table.positions import CHROM_ALIASES
from cnvstat.io.table.sniffer import Dialect, TextFile, is_number
from cnvstat.io.table.table import Table
from cnvstat.options.sources import Frame, TableSource

_POSITION_ALIASES = ("position", "pos", "bp", "mapinfo", "physicalposition", "start")
_EXPECTED_FORMAT = "probes: PLINK's .map or .bim, or a table with the columns chrom and position"


def read_probe_positions(source: TableSource, chromosomes: Chromosomes) -> IntArray:
    """Return the distinct probe positions on the global coordinate axis, sorted."""
    if isinstance(source, Frame):
        table = Table.from_frame(source, "the probes")
    else:
        text = TextFile.read(source)
        if (
            block := text.find_table_by_header(_is_probe_header)
            or text.find_headerless_table(_infer_map_dialect)
        ) is None:
            raise text.make_format_error(_EXPECTED_FORMAT)
        table = Table.from_text(block)
    chrom, position = table.find_column(*CHROM_ALIASES), table.find_column(*_POSITION_ALIASES)
    if chrom is None or position is None:
        raise InputError("A table of probes requires the columns chrom and position.")
    # PLINK marks an excluded probe with a negative position.
    table = table.filter(~table.get_text(position).str.starts_with("-"))
    coordinates = table.parse_integers(position, MAX_POSITION, required=True)
    probes = pl.DataFrame(
        {"chrom": table.get_text(chrom), "start": coordinates, "end": coordinates}
    )
    chromosomes.require_shared(probes, "the probes")
    return np.unique(chromosomes.to_global_intervals(probes).start)


def _is_probe_header(names: list[str]) -> bool:
    header = Header(names)
    return header.has_column(*CHROM_ALIASES) and header.has_column(*_POSITION_ALIASES)


def _infer_map_dialect(fields: list[str], separator: str) -> Dialect | None:
    if len(fields) in (4, 6) and is_number(fields[2]) and is_number(fields[3]):
        return Dialect(separator, ("chrom", "name", "cm", "position"), ragged=True)
    return None
