"""Chromosome names, their aliases, and their order on the global coordinate axis."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.genome.builds import (
    HAPLOID_X,
    LENGTHS,
    count_overruns,
    match_contig_lengths,
    resolve_build,
    select_builds,
)
from cnvstat.genome.intervals import STRIDE, Intervals

# The pseudo-chromosome of a matrix's sites that have no position.
UNPLACED_CHROMOSOME = "unplaced"

_HUMAN_CODES = {"23": "X", "24": "Y", "25": "X", "XY": "X", "26": "MT", "NC_012920.1": "MT"}
_HUMAN_ACCESSION = re.compile(r"NC_0000([012][0-9])\.[0-9]+")
_MITOCHONDRION_LENGTH = 16_571


@dataclass(frozen=True)
class Chromosomes:
    """The chromosomes of a cohort, in natural order.

    In human data the codes 23 to 26 mean X, Y, pseudoautosomal X and MT. `builds` lists the human
    builds that the evidence does not exclude, the most probable one last.
    """

    names: tuple[str, ...]
    human: bool = True
    builds: tuple[str, ...] = ()

    @classmethod
    def from_frame(
        cls,
        table: pl.DataFrame,
        *,
        human: bool | None = None,
        build: str | None = None,
        lengths: Mapping[str, int] | None = None,
    ) -> "Chromosomes":
        """Collect the chromosomes of a table with the columns chrom, start and end.

        Args:
            human: Whether the genome is human. By default the names and positions determine it.
            build: The name of the human build. By default `lengths`, or else the positions,
                determine it.
            lengths: The chromosome lengths that a file header declares.

        Raises:
            InputError: If `build` is unknown, or `lengths` are those of another build.
        """
        if lengths:
            ends = list(lengths.values())
            declared = pl.DataFrame({"chrom": list(lengths), "start": ends, "end": ends})
            table = pl.concat([table.select(declared.columns), declared], how="vertical_relaxed")
        aliases = table["chrom"].unique().sort().to_list()
        if human is None:
            human = build is not None or _is_human(table, aliases)
        display_names: dict[str, str] = {}
        for name in aliases:
            key = _normalize_name(name, human)
            display_names.setdefault(key, key if _is_plain(name, key) else name)
        names = tuple(display_names[key] for key in sorted(display_names, key=_get_sort_key))
        return cls(names, human, _infer_builds(table, build, lengths or {}) if human else ())

    def to_global_intervals(self, table: pl.DataFrame) -> Intervals:
        """Map `table` to the global axis. Unknown chromosomes are placed after the known ones."""
        origin = self.get_indices(table["chrom"]) * STRIDE
        start, end = (origin + table[column].cast(pl.Int64) for column in ("start", "end"))
        return Intervals(start.to_numpy(writable=True), end.to_numpy(writable=True))

    def to_frame(self, intervals: Intervals) -> pl.DataFrame:
        """Convert global intervals to the columns chrom, start and end."""
        origin = intervals.chromosome * STRIDE
        return pl.DataFrame(
            {
                "chrom": pl.Series(self.names, dtype=pl.String).gather(intervals.chromosome),
                "start": intervals.start - origin,
                "end": intervals.end - origin,
            }
        )

    def get_indices(self, aliases: pl.Series) -> pl.Series:
        """Return each name's index in `names`. Unknown chromosomes get indices past the end."""
        aliases = aliases.cast(pl.String)
        rows = dict(self._index_by_key)
        indices = {
            name: rows.setdefault(_normalize_name(name, self.human), len(rows))
            for name in aliases.unique().sort()
        }
        return aliases.replace_strict(indices, return_dtype=pl.Int64).cast(pl.Int64)

    def normalize_names(self, aliases: pl.Series) -> pl.Series:
        """Replace each alias of a known chromosome by its entry in `names`."""
        return pl.Series("chrom", self.names, pl.String).gather(self.get_indices(aliases))

    def require_shared(self, table: pl.DataFrame, description: str) -> None:
        """Raise `InputError`, naming `description`, if `table` has other chromosomes or build."""
        other_names = table["chrom"].cast(pl.String).unique(maintain_order=True)
        if not (self.get_indices(other_names) < len(self.names)).any():
            raise InputError(
                f"No chromosome is shared by the calls ({_format_names(self.names)}) and "
                f"{description} ({_format_names(other_names)}). Use matching chromosome names."
            )
        if not self.builds:
            return
        # Annotations are curated, so a single interval beyond a chromosome's end is evidence.
        overruns = _count_overruns(table)
        other_builds = select_builds(overruns, len(table), margin=0)
        if other_builds and not set(other_builds) & set(self.builds):
            build = self.builds[-1]
            raise InputError(
                f"The calls and {description} are on different builds: the calls fit "
                f"{_format_builds(self.builds)}, and {description} {_format_builds(other_builds)} "
                f"({format_count(overruns[build], 'interval')} beyond the chromosome ends of "
                f"{build}). Use positions on {build}, lift the calls over with convert --liftover, "
                "or state their build with --build."
            )

    def is_haploid_in_males(self) -> pl.Expr:
        """Return an expression that is true for haploid rows. Names must be normalized."""
        on_x = pl.col("chrom") == "X"
        if self.builds:
            first, last = HAPLOID_X[self.builds[-1]]
            on_x &= ((pl.col("start") + pl.col("end")) // 2).is_between(first, last)
        return on_x | (pl.col("chrom") == "Y")

    @cached_property
    def _index_by_key(self) -> dict[str, int]:
        return {_normalize_name(name, self.human): row for row, name in enumerate(self.names)}


def _normalize_name(name: str, human: bool) -> str:
    """Return the canonical key that all aliases of a chromosome have in common."""
    key = name.strip().upper()
    if accession := _HUMAN_ACCESSION.fullmatch(key):
        key, human = accession[1], True
    key = re.sub(r"^(CHR(OM(OSOME)?)?[ _]?)?0*(?=.)", "", key)
    if key == "M":
        return "MT"
    return _HUMAN_CODES.get(key, key) if human else key


def _infer_builds(
    table: pl.DataFrame, build: str | None, lengths: Mapping[str, int]
) -> tuple[str, ...]:
    declared = match_contig_lengths({_normalize_name(k, True): v for k, v in lengths.items()})
    stated = None if build is None else resolve_build(build)
    if declared:
        if stated not in (None, declared):
            raise InputError(
                f"--build is {build!r}, but the calls' header declares the chromosome lengths of "
                f"{declared}. Remove the option, or convert the calls with --liftover."
            )
        return (declared,)
    overruns = _count_overruns(table)
    # One call can be an error, so it never excludes a build.
    builds = select_builds(overruns, len(table), margin=1)
    if stated and builds and stated not in builds:
        record_note(
            f"--build is {build!r}, but the calls fit {_format_builds(builds)} better: "
            f"{overruns[stated]:,} of their intervals exceed a chromosome of {stated}."
        )
    return (stated,) if stated else builds


def _count_overruns(table: pl.DataFrame) -> dict[str, int]:
    """Apply `count_overruns` to the few rows that are near the end of their chromosome."""
    chrom = pl.col("chrom").cast(pl.String)
    keys = {name: _normalize_name(name, True) for name in table["chrom"].cast(pl.String).unique()}
    min_lengths = {
        name: min(lengths.get(key, STRIDE) for lengths in LENGTHS.values())
        for name, key in keys.items()
    }
    rows = table.filter(pl.col("end") > chrom.replace_strict(min_lengths)) if keys else table
    if rows.is_empty():
        return dict.fromkeys(LENGTHS, 0)
    return count_overruns(rows.with_columns(chrom.replace(keys)))


def _format_builds(builds: tuple[str, ...]) -> str:
    return " or ".join(reversed(builds))


def _is_plain(name: str, key: str) -> bool:
    """Return whether `name` is displayed as `key`, which is false for chr05 or scaffold_12."""
    return bool(re.fullmatch("[0-9]+|X|Y|MT", key)) and not re.fullmatch(r"\D*0\d+", name)


def _is_human(table: pl.DataFrame, names: list[str]) -> bool:
    """Return whether numbers above 22 can be PLINK's codes, rather than autosomes."""
    keys = {name: _normalize_name(name, human=False) for name in names}
    if any(re.fullmatch("[0-9]{2,3}", key) and int(key) > 26 for key in keys.values()):
        return False

    def is_on_chromosome(code: str) -> pl.Expr:
        return pl.col("chrom").is_in([name for name, key in keys.items() if key == code])

    inside_x = pl.col("start").is_between(HAPLOID_X["hg38"][0], HAPLOID_X["hg18"][1])
    impossible = (is_on_chromosome("25") & inside_x) | (
        is_on_chromosome("26") & (pl.col("end") > _MITOCHONDRION_LENGTH)
    )
    return not table.select(impossible.any()).item()


def _get_sort_key(key: str) -> tuple[int, str]:
    rank = {"X": 1, "Y": 2, "MT": 3}.get(key, 0 if key.isdecimal() else 4)
    return rank, re.sub("[0-9]+", lambda digits: digits[0].zfill(12), key)


def _format_names(names: Iterable[str]) -> str:
    values = list(names)
    return ", ".join(values[:4]) + (", ..." if len(values) > 4 else "")
