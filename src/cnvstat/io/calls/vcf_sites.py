"""Interpretation of VCF records' alleles: the interval of each, and the copies that it adds."""

from collections import Counter

import polars as pl

from cnvstat.genome.intervals import MAX_POSITION
from cnvstat.io.calls.rows import REASON_NORMAL, REASON_NOT_CNV
from cnvstat.io.calls.vcf_dialects import VcfDialect, extract_info
from cnvstat.io.calls.vcf_text import VcfStream

# The text in `changes` for an allele, such as <CNV>, whose copies only FORMAT/CN gives.
UNSPECIFIED = "?"
MAX_ALLELES = 1000

# The usual boundary between an indel and a structural variant.
_MIN_UNLABELLED_DELETION = 50


def build_sites(
    records: pl.DataFrame, dialect: VcfDialect, stream: VcfStream, skipped: Counter[str]
) -> pl.DataFrame:
    """Return a row for each distinct interval of each record, and count the other records.

    The rows have the columns of `records`, and:
        start, end: The closed interval.
        changes: The copies that each ALT allele adds to the interval, separated by commas.
        stated_direction: The direction that the ID or all the alleles state, or 0.
        is_split: Whether the record has other intervals, so that its FORMAT/CN is ambiguous.
    """
    exceeds_limit = pl.col("alt").str.count_matches(",", literal=True) >= MAX_ALLELES
    cause = pl.lit(f"ALT exceeds the limit of {MAX_ALLELES:,} alleles")
    stream.raise_on_invalid_record(records, pl.when(exceeds_limit).then(cause))
    records = records.with_row_index("record")
    alleles = _parse_alleles(records, dialect)
    change = pl.col("change")
    summary = alleles.group_by("record", maintain_order=True).agg(
        has_cnv=change.ne_missing(0).any(),
        has_change=(change != 0).any(),
        is_specified=change.is_not_null().all(),
        is_neutral=pl.col("is_neutral").any(),
        is_mate=pl.col("is_mate").any(),
    )
    records = records.hstack(summary.drop("record"))
    has_copies = pl.col("format").str.contains(r"\bCN\b")
    if name := dialect.info_fields.get("copies"):
        has_copies |= extract_info(name).is_not_null()
    is_passing = pl.element().is_in(dialect.passing_filters)
    is_redundant = pl.lit(False) if dialect.redundant is None else dialect.redundant
    is_unquantified = ~has_copies & ~pl.col("has_change")
    reasons = {
        REASON_NORMAL: pl.col("is_neutral") & (is_unquantified | ~pl.col("has_cnv")),
        REASON_NOT_CNV: ~pl.col("has_cnv"),
        "second record of the same variant": pl.col("is_mate") | is_redundant,
        "failed FILTER": ~pl.col("filter").str.split(";").list.eval(is_passing).list.all(),
        "<CNV> without a copy number": is_unquantified,
    }
    reason = records.select(
        pl.coalesce(pl.when(condition).then(pl.lit(text)) for text, condition in reasons.items())
    ).to_series()
    skipped.update(dict(reason.drop_nulls().value_counts().iter_rows()))
    alleles = _add_intervals(alleles.filter(reason.is_null().gather(alleles["record"])), dialect)
    stream.raise_on_invalid_record(
        alleles.filter(change.ne_missing(0)), _describe_invalid_interval()
    )
    sites = _group_alleles(alleles)
    sites = records[sites["record"]].hstack(sites.drop("record"))
    # Canvas and DRAGEN also state the direction in the ID.
    by_id = pl.col("id").str.extract(":(LOSS|GAIN)(?:LOH)?:")
    return sites.with_columns(
        stated_direction=pl.coalesce(
            by_id.replace_strict({"LOSS": -1, "GAIN": 1}, default=None), "stated_direction"
        )
    )


def _parse_alleles(records: pl.DataFrame, dialect: VcfDialect) -> pl.DataFrame:
    """Return a row for each ALT allele. `change` is 0 if it is no CNV, and null if unspecified."""
    allele, sv_type, ref = pl.col("allele"), pl.col("sv_type"), pl.col("ref")
    alleles = (
        records.select(
            *("record", "file", "line", "chrom", "info", "ref"),
            pos=pl.col("pos").cast(pl.Int64, strict=False),
            allele=pl.col("alt").str.split(","),
            sv_type=extract_info(dialect.type_field).str.to_uppercase().fill_null(""),
            has_total=pl.col("format").str.contains(r"\bCN\b"),
            has_gt=pl.col("format").str.contains(r"\bGT\b"),
        )
        .with_columns(allele_count=allele.list.len())
        .with_columns(allele_index=pl.int_ranges("allele_count"))
        .explode("allele", "allele_index")
        .with_columns(
            symbol=allele.str.extract("^<(.*)>$").str.to_uppercase(),
            mate_chrom=allele.str.extract(r"[\[\]](.+):\d+[\[\]]"),
            mate=allele.str.extract(r":(\d+)[\[\]]").cast(pl.Int64, strict=False),
            is_sequence=allele.str.contains("^[A-Za-z]+$"),
            deleted=ref.str.len_bytes().cast(pl.Int64) - allele.str.len_bytes(),
        )
    )
    symbol, deleted = pl.col("symbol"), pl.col("deleted")
    by_type, is_only = _parse_direction(sv_type), pl.col("allele_count") == 1
    # <CNV:TR> is a tandem repeat, whose copies are those of a repeat unit.
    is_generic = symbol.str.contains("^(CNV|LOH)(:|$)") & (symbol != "CNV:TR")
    allele_copies = _get_allele_number("CN").cast(pl.Float64, strict=False).clip(0, 9999).round()
    change = pl.coalesce(
        _parse_direction(symbol),
        symbol.str.extract(r"^CN=?([0-9]{1,4})$").cast(pl.Int64) - 1,
        pl.when(is_generic & ~pl.col("has_total") & pl.col("has_gt")).then(
            allele_copies.cast(pl.Int64, strict=False) - 1
        ),
        pl.when(is_generic & ~pl.col("has_total")).then(by_type),
        pl.when(pl.col("mate_chrom") == pl.col("chrom")).then(by_type),
        pl.when(pl.col("is_sequence") & (is_only | (deleted * by_type < 0))).then(by_type),
        pl.when("is_sequence", sv_type == "", deleted >= _MIN_UNLABELLED_DELETION).then(-1),
        pl.when(~is_generic.fill_null(False)).then(0),
    )
    return alleles.with_columns(
        change=change.cast(pl.Int64),
        is_neutral=(allele == ".")
        | symbol.str.contains("LOH$")
        | sv_type.is_in(["LOH", "CNLOH", "NEUTR"]),
        is_mate=pl.col("mate") < pl.col("pos"),
    )


def _parse_direction(word: pl.Expr) -> pl.Expr:
    """Return -1 or 1 for a type or subtype, and null for others, such as Sniffles' DUP/INS."""
    return (
        pl.when(word.str.contains("^(DEL|LOSS|HEMIZYG)([:_-][^/]*)?$"))
        .then(-1)
        .when(word.str.contains("^(DUP|GAIN)([:_-][^/]*)?$"))
        .then(1)
    )


def _get_allele_number(name: str) -> pl.Expr:
    """Return the allele's element of an INFO field, if the field has one for each allele."""
    values = extract_info(name).str.split(",")
    return pl.when(values.list.len() == pl.col("allele_count")).then(
        values.list.get(pl.col("allele_index"), null_on_oob=True)
    )


def _parse_integer(text: pl.Expr) -> pl.Expr:
    """Parse a position or length, which R writes as 1e+05. The result cannot overflow in sums."""
    number = text.cast(pl.Float64, strict=False).clip(-4 * MAX_POSITION, 4 * MAX_POSITION)
    return number.cast(pl.Int64, strict=False)


def _add_intervals(alleles: pl.DataFrame, dialect: VcfDialect) -> pl.DataFrame:
    pos, ref, allele, mate = map(pl.col, ("pos", "ref", "allele", "mate"))
    stated_end, length, deleted = pl.col("stated_end"), pl.col("length"), pl.col("deleted")
    alleles = alleles.with_columns(
        stated_end=_parse_integer(extract_info("END")),
        length=_parse_integer(
            pl.coalesce(
                _get_allele_number("SVLEN"),
                extract_info("SVLEN").str.extract("^([^,]*)"),
                allele.str.extract(r"SVSIZE=(\d+)"),
            )
        ).abs(),
    )
    padding = pos - int(dialect.is_unpadded)
    is_multiallelic, is_gain = pl.col("allele_count") > 1, pl.col("change") > 0
    # One of several spelled-out alleles shares a suffix or a prefix with REF.
    is_partial = pl.col("is_sequence") & (deleted > 0) & (is_multiallelic | stated_end.is_null())
    keeps_suffix = is_partial & ref.str.ends_with(allele.str.slice(1))
    keeps_prefix = is_partial & ~keeps_suffix & ref.str.starts_with(allele)
    by_length = pl.when(length > 0).then(padding + length)
    has_end = stated_end.is_not_null() & (mate.is_null() | (stated_end > pos))
    return alleles.with_columns(
        start=pl.when(keeps_prefix)
        .then(pos + allele.str.len_bytes())
        .when(mate.is_not_null() & is_gain & ~has_end)
        .then(pos)
        .otherwise(padding + 1),
        end=pl.coalesce(
            pl.when(keeps_suffix).then(pos + deleted),
            pl.when(keeps_prefix).then(pos + ref.str.len_bytes() - 1),
            pl.when(is_multiallelic).then(pl.min_horizontal(by_length, stated_end)),
            pl.when(has_end).then(stated_end),
            pl.when(is_gain).then(mate).otherwise(mate - 1),
            by_length,
            pos + ref.str.len_bytes() - 1,
        ),
    ).with_columns(start=pl.when(pl.col("start") == 0).then(1).otherwise("start"))


def _describe_invalid_interval() -> pl.Expr:
    pos, start, end = pl.col("pos"), pl.col("start"), pl.col("end")
    return (
        pl.when(pos.is_null() | ~pos.is_between(0, MAX_POSITION) | (pl.col("chrom") == ""))
        .then(pl.lit(f"CHROM must be a name, and POS an integer from 0 to {MAX_POSITION:,}"))
        .when(end < start)
        .then(pl.format("the end {} is before the start {}; specify END or SVLEN", end, start))
        .when(end > MAX_POSITION)
        .then(pl.lit(f"its end exceeds the limit of {MAX_POSITION:,}"))
    )


def _group_alleles(alleles: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each record and interval, in which other intervals' alleles add nothing."""
    change, start, end = pl.col("change"), pl.col("start"), pl.col("end")
    is_cnv = change.ne_missing(0)
    # GT cannot distinguish alleles whose copies are unspecified, so they share one interval.
    is_shared = change.is_null().any().over("record") | ~pl.col("has_gt")
    alleles = alleles.with_columns(
        pl.when(is_shared).then(pl.when(is_cnv).then(start).min().over("record")).otherwise(start),
        pl.when(is_shared).then(pl.when(is_cnv).then(end).max().over("record")).otherwise(end),
    )
    intervals = alleles.filter(is_cnv).select("record", "start", "end").unique(maintain_order=True)
    pairs = intervals.join(
        alleles.select("record", "change", allele_start=start, allele_end=end),
        on="record",
        maintain_order="left_right",
    )
    is_same_interval = (start == pl.col("allele_start")) & (end == pl.col("allele_end"))
    pairs = pairs.with_columns(
        change=pl.when(is_same_interval).then(change).otherwise(0)
    ).with_columns(
        sign=change.sign().fill_null(0), text=change.cast(pl.String).fill_null(UNSPECIFIED)
    )
    sites = pairs.group_by("record", "start", "end", maintain_order=True).agg(
        "text", lowest=pl.min("sign"), highest=pl.max("sign")
    )
    return sites.select(
        *("record", "start", "end"),
        changes=pl.col("text").list.join(","),
        stated_direction=pl.when(pl.col("lowest") == pl.col("highest")).then("lowest").otherwise(0),
        is_split=pl.col("record").is_duplicated(),
    )
