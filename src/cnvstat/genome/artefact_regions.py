"""Regions in which CNV calls are often artefacts."""

import polars as pl

from cnvstat.genome.arms import build_arm_table, get_arm_build
from cnvstat.genome.chromosomes import Chromosomes

# A pericentromeric region extends this far from the boundary of the two arms.
CENTROMERE_FLANK = 3_000_000
_BUILDS = "hg18", "hg19", "hg38"
# The loci that lymphocytes rearrange, so that DNA from blood or cell lines has somatic deletions.
# Each row has the start and end on each build in units of 10 kb, rounded outwards.
_IMMUNE_LOCI = [
    ("IGK", "2", 8893, 8992, 8915, 9028, 8885, 9024),
    ("TRG", "7", 3824, 3838, 3827, 3841, 3824, 3837),
    ("TRB", "7", 14164, 14223, 14199, 14252, 14229, 14282),
    ("TRA", "14", 2115, 2210, 2209, 2303, 2162, 2256),
    ("IGH", "14", 10506, 10636, 10603, 10729, 10558, 10688),
    ("IGL", "22", 2071, 2160, 2238, 2327, 2202, 2293),
]


def get_artefact_regions(chromosomes: Chromosomes) -> dict[str, pl.DataFrame]:
    """Return the `centromere` and `immunoglobulin` regions of the most probable build, if any."""
    if (build := get_arm_build(chromosomes)) not in _BUILDS:
        return {}
    arms = build_arm_table(chromosomes, {}).filter(pl.col("name").str.ends_with("q"))
    bounds = [f"{name}_{bound}" for name in _BUILDS for bound in ("start", "end")]
    immune = pl.DataFrame(_IMMUNE_LOCI, ["name", "chrom", *bounds], orient="row")
    return {
        "centromere": arms.select(
            "chrom",
            start=pl.col("start") - CENTROMERE_FLANK,
            end=pl.col("start") + CENTROMERE_FLANK - 1,
        ),
        "immunoglobulin": immune.select(
            "chrom",
            start=pl.col(f"{build}_start") * 10_000 + 1,
            end=pl.col(f"{build}_end") * 10_000,
        ),
    }
