"""The human genome builds, and the evidence for each in contig lengths and positions."""

import re
from collections.abc import Mapping

import polars as pl

from cnvstat.errors import InputError

_NAMES = [*map(str, range(1, 23)), "X", "Y"]
# In ascending order of prior probability, which breaks ties.
# fmt: off
_LENGTHS = {
    "chm13": [
        248387328, 242696752, 201105948, 193574945, 182045439, 172126628, 160567428, 146259331,
        150617247, 134758134, 135127769, 133324548, 113566686, 101161492, 99753195, 96330374,
        84276897, 80542538, 61707364, 66210255, 45090682, 51324926, 154259566, 62460029,
    ],
    "hg18": [
        247249719, 242951149, 199501827, 191273063, 180857866, 170899992, 158821424, 146274826,
        140273252, 135374737, 134452384, 132349534, 114142980, 106368585, 100338915, 88827254,
        78774742, 76117153, 63811651, 62435964, 46944323, 49691432, 154913754, 57772954,
    ],
    "hg19": [
        249250621, 243199373, 198022430, 191154276, 180915260, 171115067, 159138663, 146364022,
        141213431, 135534747, 135006516, 133851895, 115169878, 107349540, 102531392, 90354753,
        81195210, 78077248, 59128983, 63025520, 48129895, 51304566, 155270560, 59373566,
    ],
    "hg38": [
        248956422, 242193529, 198295559, 190214555, 181538259, 170805979, 159345973, 145138636,
        138394717, 133797422, 135086622, 133275309, 114364328, 107043718, 101991189, 90338345,
        83257441, 80373285, 58617616, 64444167, 46709983, 50818468, 156040895, 57227415,
    ],
}
# fmt: on
LENGTHS = {build: dict(zip(_NAMES, lengths, strict=True)) for build, lengths in _LENGTHS.items()}

# The region of X that is haploid in males: between the two pseudoautosomal regions.
HAPLOID_X = {
    "chm13": (2_394_411, 153_925_834),
    "hg18": (2_709_521, 154_584_237),
    "hg19": (2_699_521, 154_931_043),
    "hg38": (2_781_480, 155_701_382),
}

_ALIASES = {
    "chm13": r"(t2t)?chm13(v2|v20)?|t2t|hs1",
    "hg18": r"hg18|(ncbi|b|build)?36",
    "hg19": r"hg19|hs37d5|(grch|b|build)?37(p\d+)?",
    "hg38": r"hg38|(grch|b|build)?38(p\d+)?",
}
# Callers that work in bins can end a call slightly beyond the end of its chromosome.
_END_TOLERANCE = 10_000
# If more intervals than this overrun every build, the genome is not one of them.
_MAX_OVERRUN_FRACTION = 0.001


def resolve_build(name: str) -> str:
    """Return the key in `LENGTHS` of a build name such as GRCh37, or raise `InputError`."""
    key = re.sub(r"[^a-z0-9]", "", str(name).lower())
    for build, pattern in _ALIASES.items():
        if re.fullmatch(pattern, key):
            return build
    raise InputError(
        f"--build is {name!r}. Pass hg18, hg19 (GRCh37), hg38 (GRCh38) or chm13 (T2T). For any "
        "other genome, remove the option."
    )


def match_contig_lengths(lengths: Mapping[str, int]) -> str | None:
    """Return the build that has most of these chromosome lengths, or None if none has any."""
    counts = {build: len(known.items() & lengths.items()) for build, known in LENGTHS.items()}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def count_overruns(intervals: pl.DataFrame) -> dict[str, int]:
    """Count, for each build, the distinct `intervals` that exceed their chromosome.

    Chromosome names must be normalized. An end that is a multiple of 1,000 (within 1) is a bin
    boundary or was rounded, so the start of that interval is compared instead.
    """
    position = pl.when((pl.col("end") + 1) % 1000 <= 2).then("start").otherwise("end")
    distinct = intervals.select("chrom", "start", "end").unique()
    return distinct.select(
        (position > pl.col("chrom").replace_strict(lengths, default=None) + _END_TOLERANCE)
        .sum()
        .alias(build)
        for build, lengths in LENGTHS.items()
    ).row(0, named=True)


def select_builds(overruns: Mapping[str, int], row_count: int, margin: int) -> tuple[str, ...]:
    """Return the builds that the positions do not exclude, the most probable one last.

    A build is excluded if it has more than twice the overruns of the best build, plus `margin`.
    """
    minimum = min(overruns.values())
    if minimum > 1 + _MAX_OVERRUN_FRACTION * row_count:
        return ()
    builds = (build for build, count in overruns.items() if count <= 2 * minimum + margin)
    return tuple(sorted(builds, key=lambda build: -overruns[build]))
