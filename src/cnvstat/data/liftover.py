"""Conversion of a cohort's positions to another build."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from cnvstat.data.cohort import CohortT
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.intervals import INTERVAL_COLUMNS

_UNMAPPED = "an end has no position in the new build"
_SPLIT = "split or moved to another chromosome in the new build"
_INVERTED = "inverted in the new build"
_RESIZED = "length changed by more than --max-length-change in the new build"
# The positions inside an interval that are mapped to find out whether it is split.
_INTERIOR_POSITION_COUNT = 20


@dataclass(frozen=True)
class Chain:
    """A chain file.

    Attributes:
        mapper: A `liftover.ChainFile` for 1-based positions.
        source, target: The chromosomes and build on each side.
        target_names: The target's chromosome names as the file spells them.
    """

    path: Path
    mapper: Any
    source: Chromosomes
    target: Chromosomes
    target_names: tuple[str, ...]


def lift_cohort(cohort: CohortT, chain: Chain, max_length_change: float) -> CohortT:
    """Lift the calls, no-calls, neutral segments and sites, and exclude those that do not map.

    Raises:
        InputError: If the chain starts from another build than the calls', or no call maps.
    """
    chromosomes = cohort.chromosomes
    if (
        chromosomes.builds
        and len(chain.source.builds) == 1
        and chain.source.builds[0] not in chromosomes.builds
    ):
        raise InputError(
            f"{chain.path} converts from {chain.source.builds[0]}, but the calls fit "
            f"{chromosomes.builds[-1]}. Pass a chain from that build, or state it with --build."
        )
    chromosomes.require_shared(
        pl.DataFrame({"chrom": chain.source.names}).with_columns(start=1, end=1), "the chain"
    )
    cohort = cohort.grouped
    others = {"no_call_rows": cohort.no_calls, "neutral_segments": cohort.neutral_segments}
    if cohort.sites is not None:
        others["sites"] = cohort.sites
    intervals = pl.concat(
        table.select(INTERVAL_COLUMNS) for table in [cohort.calls, *others.values()]
    )
    mapping = lift_intervals(intervals.unique(), chromosomes, chain, max_length_change)

    def join_mapping(table: pl.DataFrame) -> pl.DataFrame:
        joined = table.join(mapping, on=INTERVAL_COLUMNS, how="left", maintain_order="left")
        return joined.with_columns(start="new_start", end="new_end")

    for reason in _UNMAPPED, _SPLIT, _INVERTED:
        is_kept = join_mapping(cohort.calls)["reason"].ne_missing(reason)
        cohort = cohort.keep_calls(is_kept.to_numpy(), reason)
    cohort = cohort.replace_calls(
        join_mapping(cohort.calls).filter(pl.col("reason").is_null()), _RESIZED
    )
    lifted: dict[str, Any] = {}
    for name, table in others.items():
        rows = join_mapping(table)
        failed = rows.filter(pl.col("reason").is_not_null())
        rows = rows.filter(pl.col("reason").is_null()).select(table.columns)
        order = chromosomes.get_indices(rows["chrom"])
        lifted[name] = rows.sort(order, "start", "end", maintain_order=True)
        if count := len(failed):
            if name == "no_call_rows":
                count = int(cohort.sets.count_members(failed["person"].to_numpy()).sum())
            noun = {"no_call_rows": "no-call", "sites": "site"}.get(name, "neutral segment")
            record_note(f"Excluded {format_count(count, noun)} that cannot be lifted over.")
    builds = chain.target.builds if len(chain.target.builds) == 1 else ()
    return replace(
        cohort,
        chromosomes=replace(chromosomes, builds=builds),
        sources=(*cohort.sources, chain.path),
        **lifted,
    ).to_ungrouped()


def lift_intervals(
    intervals: pl.DataFrame, chromosomes: Chromosomes, chain: Chain, max_length_change: float
) -> pl.DataFrame:
    """Add new_start and new_end to `intervals`, or the reason why an interval does not map."""

    def group_aliases(names: list[str]) -> dict[int, str]:
        return dict(zip(chromosomes.get_indices(pl.Series(names)), names, strict=True))

    source_names = group_aliases(list(chain.mapper.keys()))
    target_names = group_aliases(list(chain.target_names))
    indices = chromosomes.get_indices(intervals["chrom"])
    rows = [
        _lift_interval(
            chain.mapper[source_names.get(index, "")],
            target_names.get(index),
            start,
            end,
            max_length_change,
        )
        for index, start, end in zip(indices, intervals["start"], intervals["end"], strict=True)
    ]
    schema = {"new_start": pl.Int64, "new_end": pl.Int64, "reason": pl.String}
    return intervals.hstack(pl.DataFrame(rows, schema, orient="row"))


def _lift_interval(
    positions: Any, chrom: str | None, start: int, end: int, max_length_change: float
) -> tuple[int, int, str | None]:
    """Map one interval. `positions[p]` lists the chromosome, position and strand that p maps to."""
    length = end - start + 1
    max_trimmed = int(max_length_change * length)
    start = _find_mapped_position(positions, start, 1, max_trimmed)
    end = _find_mapped_position(positions, end, -1, max_trimmed)
    first, last = ([match for match in positions[p] if match[0] == chrom] for p in (start, end))
    if len(first) != 1 or len(last) != 1:
        return 0, 0, _SPLIT if positions[start] and positions[end] else _UNMAPPED
    (_, new_start, first_strand), (_, new_end, last_strand) = first[0], last[0]
    if first_strand == last_strand == "-":
        return 0, 0, _INVERTED
    if first_strand != last_strand or new_end < new_start:
        return 0, 0, _SPLIT
    outside_count = 0
    if new_end - new_start != end - start:
        for index in range(_INTERIOR_POSITION_COUNT):
            offset = (2 * index + 1) * (end - start) // (2 * _INTERIOR_POSITION_COUNT)
            matches = positions[start + offset]
            is_inside = any(name == chrom and new_start <= p <= new_end for name, p, _ in matches)
            outside_count += bool(matches) and not is_inside
    if outside_count > max_length_change * _INTERIOR_POSITION_COUNT:
        return 0, 0, _SPLIT
    if abs(new_end - new_start + 1 - length) > max_length_change * length:
        return 0, 0, _RESIZED
    return new_start, new_end, None


def _find_mapped_position(positions: Any, position: int, step: int, max_distance: int) -> int:
    """Move a position in a gap of the chain to the gap's edge, if that is within `max_distance`."""
    if positions[position]:
        return position
    distance = 1
    while distance < max_distance and not positions[position + step * distance]:
        distance *= 2
    distances = range(min(distance, max_distance))
    edge = bisect_left(distances, True, key=lambda value: bool(positions[position + step * value]))
    return position + step * edge
