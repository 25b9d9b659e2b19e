"""Chain files, which map positions from one build to another."""

import re
from pathlib import Path

import polars as pl

from cnvstat.data.liftover import Chain
from cnvstat.errors import InputError
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.io.table.text import read_text

_SIDE = r"\s+(\S+)\s+([0-9]{1,10})\s+[+-]\s+[0-9]{1,10}\s+[0-9]{1,10}"
_HEADER = rf"chain\s+\S+{_SIDE}{_SIDE}(?:\s+\S+)?"
_BLOCK = r"[0-9]{1,10}(?:\s+[0-9]{1,10}\s+[0-9]{1,10})?"
_VALID_LINE = re.compile(rf"(?:{_BLOCK}|{_HEADER}|#.*)?\s*")


def read_chain(path: Path) -> Chain:
    """Read a plain or gzipped chain file in UCSC's format, or raise `InputError`."""
    from liftover import ChainFile

    source: dict[str, int] = {}
    target: dict[str, int] = {}
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if not (match := _VALID_LINE.fullmatch(line)):
            raise InputError(
                f"{path}, line {number}: cannot parse {line[:40]!r}. Pass a chain file, such as "
                "Ensembl's GRCh37_to_GRCh38.chain.gz."
            )
        if match[1]:
            source[match[1]], target[match[3]] = int(match[2]), int(match[4])
    if not source:
        raise InputError(f"{path} contains no chain. Pass a chain file.")
    try:
        mapper = ChainFile(str(path), one_based=True)
    except (ValueError, RuntimeError, IndexError) as error:
        raise InputError(f"{path} is not a valid chain file ({error}). Copy it again.") from error
    no_intervals = pl.DataFrame(schema={"chrom": pl.String, "start": pl.Int64, "end": pl.Int64})
    sides = (Chromosomes.from_frame(no_intervals, lengths=side) for side in (source, target))
    return Chain(path, mapper, next(sides), next(sides), tuple(target))
