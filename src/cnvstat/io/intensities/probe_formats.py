"""The columns of a probe data table: its kind, and the positions of its rows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from cnvstat.errors import InputError
from cnvstat.genome.intervals import MAX_POSITION
from cnvstat.io.calls.columns import COLUMN_ALIASES
from cnvstat.io.calls.detection import detect_format, find_call_table
from cnvstat.io.table.header import Header, normalize_column_name
from cnvstat.io.table.numbers import mask_missing_values
from cnvstat.io.table.positions import CHROM_ALIASES, END_ALIASES, START_ALIASES, parse_intervals
from cnvstat.io.table.sniffer import TableText, TextFile
from cnvstat.io.table.table import Table

# Normalized names of each column, in order of precedence.
_POSITION_ALIASES = (
    *("position", "pos", "physicalposition", "mapinfo", "maploc", "bp", "basepair", "positionbp"),
    *("chrposition", "coordinate", "location", "kb"),
)
_PROBE_ALIASES = (
    *("snpname", "name", "probe", "probeid", "probename", "probeset", "probesetid", "snp", "snpid"),
    *("rsid", "marker", "markerid", "markername", "clone", "cloneid"),
)
_BIN_VALUE_ALIASES = ("lrr", "logrratio", "logr", "log2copyratio")
_ANNOTATION = re.compile(r"genes?|id|index|(cyto)?band|strand|gc|kb1|column1|unnamed0")
_SIGNAL = re.compile(r"(?i)(.+?)[. _](log[. _]?r[. _]?ratio|lrr)")
_EXPECTED_FORMAT = (
    "log2 ratios: a header with the columns chrom, position and one for each sample (see "
    "--chrom-column and --position-column), a signal file, a final report, a .cnr or a SEG file"
)

DEFAULT_BIN_LENGTH = 250_000


@dataclass(frozen=True, eq=False)
class ProbeReadOptions:
    """Options for reading probe files. `probe_map` has the columns probe, chrom and start."""

    chrom: str | None = None
    position: str | None = None
    sample: str | None = None
    probe_map: pl.DataFrame | None = None
    bin_length: int = DEFAULT_BIN_LENGTH

    @classmethod
    def from_arguments(
        cls,
        chrom: str | None,
        position: str | None,
        sample: str | None,
        probe_map: str | Path | None,
        bin_kb: float,
    ) -> "ProbeReadOptions":
        if not 1 <= bin_kb <= 10**6:
            raise InputError(f"--bin-kb is {bin_kb:g}. Specify a length from 1 to 1,000,000.")
        intervals = (
            None if probe_map is None else _read_probe_map(Path(probe_map), cls(chrom, position))
        )
        return cls(chrom, position, sample, intervals, round(bin_kb * 1000))


@dataclass(frozen=True)
class ProbeColumns:
    """The name of the column with each role, as the file spells it."""

    chrom: str | None
    start: str | None
    end: str | None
    probe: str | None
    sample: str | None
    value: str | None

    @classmethod
    def from_header(cls, names: Iterable[str], options: ProbeReadOptions) -> "ProbeColumns":
        find_column = Header(names).find_column
        sample_aliases = [options.sample] if options.sample else []
        sample_aliases += [name for name in COLUMN_ALIASES["sample"] if name not in _PROBE_ALIASES]

        start = (
            find_column(options.position)
            if options.position
            else find_column(*START_ALIASES, *_POSITION_ALIASES)
        )
        return cls(
            find_column(options.chrom) if options.chrom else find_column(*CHROM_ALIASES),
            start,
            find_column(*END_ALIASES) if start == find_column(*START_ALIASES) else None,
            find_column(*_PROBE_ALIASES),
            find_column(*sample_aliases),
            find_column(*COLUMN_ALIASES["log2"], *_BIN_VALUE_ALIASES),
        )

    @property
    def has_positions(self) -> bool:
        return bool(self.chrom and self.start)


def find_probe_table(text: TextFile, options: ProbeReadOptions) -> TableText:
    """Find the table of probe data in a file."""

    def is_header(names: list[str]) -> bool:
        columns = ProbeColumns.from_header(names, options)
        has_values = (
            columns.value or options.probe_map is not None or any(map(_SIGNAL.fullmatch, names))
        )
        return columns.has_positions or bool(columns.probe and has_values)

    if block := text.find_table_by_header(is_header):
        return block
    try:
        find_call_table(text)
    except InputError:
        raise text.make_format_error(_EXPECTED_FORMAT) from None
    raise make_calls_error(text.path)


def detect_table_kind(
    header: list[str], path: Path, options: ProbeReadOptions
) -> Literal["wide", "long", "segments"]:
    """Distinguish a matrix, a table with one row per sample and probe, and segments."""
    columns, names = ProbeColumns.from_header(header, options), Header(header)
    format = detect_format(header)
    has_call_type = columns.end and names.has_column(
        *COLUMN_ALIASES["type"], *COLUMN_ALIASES["copies"]
    )
    if not format.is_segments and (
        format.signature or (has_call_type and (columns.sample or len(header) < 10))
    ):
        raise make_calls_error(path)
    if not columns.has_positions and (options.probe_map is None or not columns.probe):
        raise InputError(
            f"{path} has no columns for the chromosome and position. Specify them with "
            "--chrom-column and --position-column, or pass the probe positions with --probe-map."
        )
    if not columns.value:
        return "wide"
    is_binned = (
        format.name == "cnvkit"
        and not names.has_column("probes")
        and ".cns" not in path.name.lower()
    )
    is_binned = (
        is_binned
        or ".cnr" in path.name.lower()
        or normalize_column_name(columns.value) in _BIN_VALUE_ALIASES
    )
    return "segments" if columns.end and not is_binned else "long"


def find_sample_columns(header: list[str], options: ProbeReadOptions) -> dict[str, str]:
    """Map each matrix column that may contain a sample's values to the sample's name."""
    if signals := {name: match[1] for name in header if (match := _SIGNAL.fullmatch(name))}:
        return signals
    columns = ProbeColumns.from_header(header, options)
    known = {*CHROM_ALIASES, *START_ALIASES, *END_ALIASES, *_POSITION_ALIASES, *_PROBE_ALIASES}
    return {
        name: name
        for name in header
        if name not in (columns.chrom, columns.start)
        and not (
            normalize_column_name(name) in known
            or _ANNOTATION.fullmatch(normalize_column_name(name))
        )
    }


def locate_probes(
    table: Table, options: ProbeReadOptions, zero_based: bool = False
) -> tuple[Table, pl.DataFrame]:
    """Return the rows that have a genomic position, and their chrom, start, end and probe."""
    columns = ProbeColumns.from_header(table.cells.columns, options)
    probe = pl.repeat("", len(table), eager=True)
    if columns.probe:
        probe = table.get_text(columns.probe, required=False).fill_null("")
    sites = probe.alias("probe").to_frame()
    if options.probe_map is not None and columns.probe:
        sites = sites.join(options.probe_map, on="probe", how="left", maintain_order="left")
    elif columns.chrom and columns.start:
        sites = sites.with_columns(
            chrom=mask_missing_values(table.get_text(columns.chrom, required=False)),
            start=table.parse_integers(columns.start, MAX_POSITION),
        )
        if normalize_column_name(columns.start) == "kb" and not options.position:
            _require_bases(table, sites["start"])
    end = table.parse_integers(columns.end, MAX_POSITION) if columns.end else pl.col("start")
    sites = sites.with_columns(end=end)
    # Illumina assigns unmapped probes to position 0 of chromosome 0.
    known = ((sites["chrom"] != "0") & (sites["end"] > 0) & (sites["start"] >= 0)).fill_null(False)
    mapped = table.with_cells(sites).filter(known)
    zero_based = bool(columns.end) and (zero_based or detect_format(table.cells.columns).zero_based)
    intervals = parse_intervals(mapped, zero_based=zero_based).with_columns(mapped.cells["probe"])
    return table.filter(known), intervals


def make_calls_error(path: Path) -> InputError:
    return InputError(
        f"{path} contains calls, but dptest requires the log2 ratios of probes or segments. "
        "To test calls locus by locus, use `cnvstat scan`."
    )


def _require_bases(table: Table, kb: pl.Series) -> None:
    """Accept a column named kb as bases only if it exceeds any chromosome's length in kb."""
    if kb.count() and not (kb > 10**6).any():
        raise InputError(
            f"{table.paths[0]}: the column kb seems to contain kilobases. Pass positions in bases "
            "or, if these are bases, add --position-column kb."
        )


def _read_probe_map(path: Path, options: ProbeReadOptions) -> pl.DataFrame:
    def is_header(names: list[str]) -> bool:
        columns = ProbeColumns.from_header(names, options)
        return columns.has_positions and columns.probe is not None

    text = TextFile.read(path)
    if (block := text.find_table_by_header(is_header)) is None:
        raise text.make_format_error(
            "a probe map: a header with the columns name, chrom and position"
        )
    table, sites = locate_probes(Table.from_text(block), options)
    is_conflicting = ~sites["probe"].is_first_distinct() & sites.to_struct().is_first_distinct()
    table.raise_on_invalid_row(
        is_conflicting,
        "the probe {} has another position on an earlier line. Keep one.",
        sites["probe"],
    )
    return sites.select("probe", "chrom", "start").unique(maintain_order=True)
