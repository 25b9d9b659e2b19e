"""Chromosome arms."""

from collections.abc import Mapping

import polars as pl

from cnvstat.genome.builds import LENGTHS
from cnvstat.genome.chromosomes import UNPLACED_CHROMOSOME, Chromosomes

# The end of the p arm of chromosomes 1 to 22, X and Y, in units of 100 kb: the boundary between
# the two `acen` bands of the UCSC Genome Browser's cytoBand table.
# fmt: off
_CENTROMERES = {
    "hg18": [
        1243, 933, 917, 507, 477, 605, 591, 452, 518, 403, 529, 354,
        160, 156, 170, 382, 222, 161, 285, 271, 123, 118, 595, 113,
    ],
    "hg19": [
        1250, 933, 910, 504, 484, 610, 599, 456, 490, 402, 537, 358,
        179, 176, 190, 366, 240, 172, 265, 275, 132, 147, 606, 125,
    ],
    "hg38": [
        1234, 939, 909, 500, 488, 598, 601, 452, 430, 398, 534, 355,
        177, 172, 190, 368, 251, 185, 262, 281, 120, 150, 610, 104,
    ],
}
# fmt: on
# The p arms of these chromosomes consist of repeats, which are not assayed.
_ACROCENTRIC = ("13", "14", "15", "21", "22")
_ARM_SCHEMA = pl.Schema({"chrom": str, "start": int, "end": int, "name": str})


def get_arm_build(chromosomes: Chromosomes) -> str | None:
    """Return the most probable build of `chromosomes` if its centromeres are known."""
    return next((build for build in chromosomes.builds[-1:] if build in _CENTROMERES), None)


def build_arm_table(chromosomes: Chromosomes, max_ends: Mapping[str, int]) -> pl.DataFrame:
    """Return the `chrom`, `start`, `end` and `name` of each arm, in genome order.

    Args:
        max_ends: The last observed position of each chromosome. Without a known centromere, a
            chromosome is one arm that ends there.
    """
    build, rows = get_arm_build(chromosomes), []
    lengths = {} if build is None else LENGTHS[build]
    centromeres = dict(zip(lengths, _CENTROMERES.get(build or "", []), strict=True))
    for chrom in chromosomes.names:
        if chrom in centromeres:
            boundary = centromeres[chrom] * 100_000
            if chrom not in _ACROCENTRIC:
                rows.append((chrom, 1, boundary, f"{chrom}p"))
            rows.append((chrom, boundary + 1, lengths[chrom], f"{chrom}q"))
        elif chrom in max_ends and chrom != UNPLACED_CHROMOSOME:
            rows.append((chrom, 1, max_ends[chrom], chrom))
    return pl.DataFrame(rows, _ARM_SCHEMA, orient="row")
