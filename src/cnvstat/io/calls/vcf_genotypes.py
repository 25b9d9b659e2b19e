"""Interpretation of the sample fields of VCF records."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from cnvstat.io.calls.rows import MAX_COPIES
from cnvstat.io.calls.vcf_dialects import VcfDialect, extract_info
from cnvstat.io.calls.vcf_sites import UNSPECIFIED
from cnvstat.io.calls.vcf_text import VcfStream

_ALLELE = r"(?:[0-9]{1,4}|\.|-[0-9]+)"
# VCF 4.4 permits a phasing character before the first allele.
_GT = re.compile(rf"[/|]?{_ALLELE}(?:[/|]{_ALLELE}){{0,99}}")
_REFERENCE_GT = r"0(?:[/|]0)?"
# Manta marks reference genotypes with the filter HomRef.
_PASSING_FT = ("PASS", "HomRef", ".", "")
_MISSING_NUMBERS = ("", ".", "NA", "NaN", "nan")
_ON_SEX_CHROMOSOME = pl.col("chrom").str.contains(r"(?i)^((chr)?(X|Y|23|24)|NC_00002[34]\..*)$")


class DecodedGenotype(NamedTuple):
    """What a GT states about one interval.

    Attributes:
        change: The copies that its known alleles add.
        allele_count: The number of alleles, or None if one is missing or unspecified.
        has_alternate: Whether any allele is not the reference.
        error: Why it is invalid, or None.
    """

    change: int = 0
    allele_count: int | None = None
    has_alternate: bool = False
    error: str | None = None


_DECODED_SCHEMA = {
    "change": pl.Int16,
    "allele_count": pl.Int8,
    "has_alternate": pl.Boolean,
    "error": pl.String,
}


@lru_cache(maxsize=4096)
def decode_genotype(changes: str, gt: str) -> DecodedGenotype:
    """Decode `gt` at one site. A negative index (a gCNV overflow) is missing."""
    if not _GT.fullmatch(gt or "."):
        return DecodedGenotype(error=f"GT {gt[:20]!r} is invalid")
    alleles = re.findall(_ALLELE, gt or ".")
    indices = [int(allele) for allele in alleles if allele.isdecimal()]
    by_index = ["0", *changes.split(",")]
    if max(indices, default=0) >= len(by_index):
        return DecodedGenotype(error=f"GT {gt[:20]!r} specifies an allele that ALT lacks")
    known = [int(by_index[index]) for index in indices if by_index[index] != UNSPECIFIED]
    allele_count = len(alleles) if len(known) == len(alleles) else None
    return DecodedGenotype(min(sum(known), MAX_COPIES), allele_count, any(indices))


def add_decoded_genotypes(cells: pl.DataFrame) -> pl.DataFrame:
    """Add the fields of `DecodedGenotype` to a table with the columns changes and gt."""
    pairs = cells.select("changes", "gt").unique()
    decoded = [tuple(decode_genotype(*pair)) for pair in pairs.iter_rows()]
    table = pairs.hstack(pl.DataFrame(decoded, _DECODED_SCHEMA, orient="row"))
    return cells.join(table, on=("changes", "gt"), how="left", maintain_order="left")


def parse_genotypes(
    sites: pl.DataFrame, dialect: VcfDialect, stream: VcfStream, ploidy: int
) -> pl.DataFrame:
    """Return the genotypes that are not reference, for `sites` with one FORMAT and `is_specified`.

    A row stands for the samples with equal fields at a site. Its columns are file, columns (those
    samples' indices in the file), the columns of `ROW_SCHEMA` that a VCF can state, and is_missing,
    which distinguishes a missing genotype from a filtered one. An autosomal CN that equals `ploidy`
    is reference.
    """
    keys = sites["format"][0].split(":")
    if "GT" not in keys and "CN" not in keys:
        is_joint = pl.col("sample_count") > 1
        stream.raise_on_invalid_record(
            sites, pl.when(is_joint).then(pl.lit("it has neither GT nor CN"))
        )
    # GT says nothing about the copies of an allele such as <CNV>.
    prefers_copies = "CN" in keys and not sites["is_specified"][0]
    site_indices, cells = _split_cells(sites, keys, prefers_copies)
    names = {
        "gt": "GT",
        "copies": "CN",
        "normal": "ECN",
        "ft": "FT",
        "support": dialect.support_field,
        "score": next((name for name in dialect.score_fields if name in keys), None),
        "probes": next((name for name in dialect.probe_fields if name in keys), None),
    }
    indices = {column: keys.index(name) for column, name in names.items() if name in keys}
    fields = pl.col("cell").str.split_exact(":", max(indices.values(), default=0))
    cells = cells.with_columns(fields).select(
        "column",
        **{
            column: pl.col("cell").struct[indices[column]]
            if column in indices
            else pl.lit(None, pl.String)
            for column in names
        },
    )
    cells = cells.with_columns(site=site_indices)
    if _uses_support_vector(dialect, keys) or (sites["sample_count"] <= 1).all():
        cells = cells.with_columns(columns=pl.concat_list("column")).drop("column")
    else:
        cells = cells.group_by("site", *indices, maintain_order=True).agg(columns="column")
        cells = cells.with_columns(
            pl.lit(None, pl.String).alias(n) for n in names if n not in indices
        )
    site_columns = sites.select(
        *("file", "line", "chrom", "start", "end", "changes", "stated_direction", "is_split"),
        on_sex_chromosome=_ON_SEX_CHROMOSOME,
        is_alone=pl.col("sample_count") <= 1,
        qual=pl.col("qual").cast(pl.Float64, strict=False),
        support_vector=pl.when(
            extract_info("SUPP_VEC").str.len_bytes() == pl.col("sample_count")
        ).then(extract_info("SUPP_VEC")),
        **{f"info_{column}": extract_info(name) for column, name in dialect.info_fields.items()},
    )
    cells = cells.hstack(site_columns[cells["site"]]).with_columns(
        pl.col("gt").fill_null("."), log2=pl.lit(None, pl.String)
    )
    cells = cells.with_columns(**{name: pl.col(f"info_{name}") for name in dialect.info_fields})
    cells = add_decoded_genotypes(_parse_numbers(cells, stream))
    stream.raise_on_invalid_record(cells, pl.col("error"))
    if names["score"] is None:
        cells = cells.with_columns(score="qual")
    return _classify_genotypes(cells, dialect, keys, prefers_copies, ploidy)


def _uses_support_vector(dialect: VcfDialect, keys: list[str]) -> bool:
    return dialect.omits_reference and dialect.support_field not in keys


def _split_cells(
    sites: pl.DataFrame, keys: list[str], prefers_copies: bool
) -> tuple[pl.Series, pl.DataFrame]:
    """Return the site index and the column and cell of each sample that is not plainly reference.

    Most cells of a joint file are reference, and matching them is faster than parsing them.
    """
    cell = pl.col("cell")
    if not prefers_copies and keys[0] == "GT":
        if "FT" in keys:
            skipped_fields = "(?::[^:]*)" * (keys.index("FT") - 1)
            pattern = rf"^{_REFERENCE_GT}{skipped_fields}:(?:PASS|HomRef|\.)(?::|$)"
            is_reference = cell.str.contains(pattern)
        else:
            is_reference = cell.str.starts_with("0/0:") | cell.str.starts_with("0|0:")
            is_reference = is_reference if len(keys) > 1 else (cell == "0/0") | (cell == "0|0")
    else:
        is_reference = pl.lit(False)
    cells = (
        sites.lazy()
        .select(cell=pl.col("cells").str.split("\t"))
        .explode("cell", empty_as_null=True)
        .with_row_index()
        .filter(~is_reference)
        .collect(engine="in-memory")
    )
    counts = sites["sample_count"].clip(1).to_numpy()
    ends, flat_indices = np.cumsum(counts), cells["index"].to_numpy()
    site_indices = np.searchsorted(ends, flat_indices, side="right")
    columns = flat_indices - (ends - counts)[site_indices]
    return pl.Series(site_indices), cells.select("cell", column=columns)


def _parse_numbers(cells: pl.DataFrame, stream: VcfStream) -> pl.DataFrame:
    """Parse the numeric fields. Their declared types are ignored, since callers violate them."""
    numbers = {}
    for name in "copies", "normal", "score", "probes", "support", "log2":
        text = cells[name]
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() > text.null_count():
            values = text.str.split_exact(",", 0).struct[0].cast(pl.Float64, strict=False)
        numbers[name] = values
    is_invalid = numbers["copies"].is_null() & ~cells["copies"].is_in(_MISSING_NUMBERS)
    cause = pl.format("CN '{}' is not a number", "copies")
    stream.raise_on_invalid_record(cells.filter(is_invalid), cause)
    non_negative = pl.col("copies", "normal", "score", "probes", "support")
    return cells.with_columns(**numbers).with_columns(
        pl.when(non_negative.is_finite() & (non_negative >= 0)).then(non_negative),
        pl.when(pl.col("log2").is_finite()).then("log2"),
    )


def _classify_genotypes(
    cells: pl.DataFrame, dialect: VcfDialect, keys: list[str], prefers_copies: bool, ploidy: int
) -> pl.DataFrame:
    change, copies, allele_count = pl.col("change"), pl.col("copies"), pl.col("allele_count")
    cells = cells.with_columns(pl.when(~pl.col("is_split")).then(copies.clip(0, MAX_COPIES)))
    if prefers_copies:
        cells = cells.with_columns(
            change=pl.when(copies.is_null()).then(change).otherwise(0),
            allele_count=pl.when(copies.is_null()).then(allele_count),
        )
    is_complete, has_copies = allele_count.is_not_null(), copies.is_not_null()
    on_sex_chromosome, stated = pl.col("on_sex_chromosome"), pl.col("stated_direction")
    is_supported = pl.col("support") > 0
    if _uses_support_vector(dialect, keys):
        is_supported = pl.col("support_vector").str.slice(pl.col("columns").list.first(), 1) == "1"
    # A single-sample record without genotype fields is a call. With CN on X and Y, it states the
    # direction relative to the caller's baseline.
    is_ungenotyped = "GT" not in keys and "CN" not in keys
    is_stated = pl.col("is_alone") & (is_ungenotyped | (on_sex_chromosome & has_copies))
    stated_or_decoded = (
        pl.when(change != 0)
        .then(change.sign())
        .when(is_complete)
        .then(pl.when(~(has_copies & pl.col("has_alternate"))).then(0))
        .when(stated != 0, is_stated | is_supported | (pl.col("has_alternate") & ~has_copies))
        .then(stated)
    )
    cells = cells.with_columns(
        direction=stated_or_decoded.cast(pl.Int8),
        has_failed=~pl.col("ft").is_in(_PASSING_FT).fill_null(True),
    )
    direction, has_failed = pl.col("direction"), pl.col("has_failed")
    normal = pl.col("normal").fill_null(pl.when(~on_sex_chromosome).then(ploidy))
    is_normal = direction.is_null() & (copies == normal) & (not dialect.is_segments)
    is_reference = ((direction == 0) | is_normal).fill_null(False) & ~pl.col("has_alternate")
    # Another interval's allele is reference for this one.
    is_reference |= direction.eq_missing(0) & pl.col("is_split")
    is_known = direction.is_not_null() | has_copies
    has_alleles = is_complete & (change != 0) & dialect.has_allele_counts
    return cells.filter(has_failed | ~is_reference).select(
        *("file", "columns", "chrom", "start", "end", "direction", "copies", "score", "log2"),
        "stated_direction",
        normal=pl.col("normal").clip(0, MAX_COPIES).cast(pl.Int16),
        allele_change=pl.when(has_alleles).then(change),
        allele_count=pl.when(has_alleles).then(allele_count),
        probes=pl.col("probes").clip(0, 10**9).cast(pl.Int64),
        called=is_known & ~has_failed,
        is_missing=~is_known & ~has_failed,
        can_be_normal=direction.is_null()
        & ((copies.round() == ploidy) | (on_sex_chromosome & (copies.round() == 1))).fill_null(
            False
        ),
        has_cn_field=pl.lit("CN" in keys or "ECN" in keys),
    )
