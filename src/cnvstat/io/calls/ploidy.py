"""Each sample's normal copy number, from its ploidy, its sex and the build.

Readers report what a file states (`rows.ROW_SCHEMA`). Only this module compares that with normal.
"""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from cnvstat.data.columns import parse_sex
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import format_count
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.io.calls.rows import CallRows
from cnvstat.options.inputs import ReadOptions

DEFAULT_PLOIDY = 2
# Rows that cover this many bases (85% of the human autosomes) must include the normal segments.
_WHOLE_GENOME_LENGTH = 2_450_000_000
# A copy number is a sample's ploidy if it has either of these chromosome counts and lengths.
_PLOIDY_EVIDENCE = ((3, 100_000_000), (10, 0))
# A sample's median log2 ratio represents a chromosome if its segments cover this many bases.
_MIN_BASELINE_LENGTH = {"X": 20_000_000, "Y": 5_000_000}
# A median log2 ratio within this distance of an integer is taken as that integer.
_BASELINE_TOLERANCE = 0.25
# With fewer samples of one sex, only an integer is accepted as their baseline.
_MIN_BASELINE_SAMPLES = 5

_COPIES, _DIRECTION, _NORMAL, _LOG2 = map(pl.col, ("copies", "direction", "normal", "log2"))
_PLOIDY, _IS_MALE, _IS_HAPLOID = map(pl.col, ("ploidy", "is_male", "is_haploid"))
_LENGTH = pl.col("end") - pl.col("start") + 1
_IS_ON_Y = pl.col("chrom") == "Y"
_IS_AUTOSOMAL = ~pl.col("chrom").is_in(["X", "Y", "MT"])
_IS_RATIO = _LOG2.is_not_null() & _DIRECTION.is_null() & _COPIES.is_null()


def resolve_matrix_ploidy(copy_counts: Counter[int], requested: int | None) -> int:
    """Return `requested`, or else the most frequent non-zero copy number in `copy_counts`.

    A matrix reader may omit the autosomal cells that equal this value.
    """
    candidates = [copies for copies in sorted(copy_counts) if copies > 0]
    return requested or max(candidates, key=copy_counts.__getitem__, default=DEFAULT_PLOIDY)


def concat_rows(parts: Sequence[CallRows]) -> pl.DataFrame:
    """Concatenate the parts' rows, with the attributes that `compute_copy_changes` requires."""
    return pl.concat(
        part.rows.with_columns(
            ploidy=pl.lit(part.ploidy, pl.Int16),
            is_segment=pl.lit(part.is_segments),
            lists_normal=pl.lit(part.lists_normal),
        )
        for part in parts
    )


def compute_copy_changes(
    rows: pl.DataFrame, samples: pl.DataFrame, chromosomes: Chromosomes, options: ReadOptions
) -> pl.DataFrame:
    """Add each row's `change` and `dosage`, which are null if they require an unknown sex.

    Args:
        rows: The result of `concat_rows`, with normalized chromosome names and the column
            `person`, an index in `samples` that is negative for an excluded sample. A row stands
            for `weight` samples, which have the sex of `person` if it is on X or Y.
    """
    sample_indices = rows["person"].set(rows["person"] < 0, None)
    rows = rows.with_columns(
        is_male=(parse_sex(samples) == "male").gather(sample_indices),
        is_haploid=chromosomes.is_haploid_in_males(),
    )
    rows = rows.with_columns(
        ploidy=pl.lit(options.fixed_ploidy or _infer_ploidy(rows), pl.Int16),
        is_sex_assumed=_IS_HAPLOID & _IS_MALE.is_null() & _NORMAL.is_null(),
    )
    _log_unused_options(rows, options)
    rows = _classify_log2_ratios(rows, options)
    rows = _apply_sex(rows)
    rows = _fill_normal_for_unknown_sex(rows, options.fixed_ploidy is not None)
    rows = _compare_with_normal(rows)
    is_assumed = pl.col("is_sex_assumed") & (pl.col("change") != 0) & (pl.col("person") >= 0)
    if count := count_rows(rows, is_assumed & pl.col("called")):
        record_note(
            f"Sex is unknown for {format_count(count, 'call')} on X or Y, kept as the file states: "
            "copies are compared with those of an autosome on X, and with half as many on Y. Pass "
            "a sample sheet with a sex column (M/F or 1/2)."
        )
    return rows


def count_rows(rows: pl.DataFrame, condition: pl.Expr) -> int:
    """Return the summed `weight` of the rows that meet `condition`."""
    return int(rows.select((condition * pl.col("weight").cast(pl.Int64)).sum()).item())


def _compute_weighted_median(values: pl.Expr) -> pl.Expr:
    """Aggregate a group to the median of `values` over its bases."""
    lengths = _LENGTH.sort_by(values)
    return values.sort().filter(2 * lengths.cum_sum() >= lengths.sum()).first()


def _infer_ploidy(rows: pl.DataFrame) -> pl.Series:
    """Return each row's ploidy: that of its matrix, or of its sample's segments, or the default."""
    candidates = (
        rows.lazy()
        .filter(_COPIES.is_not_null(), _NORMAL.is_null(), _PLOIDY.is_null(), _IS_AUTOSOMAL)
        .select("person", "chrom", "start", "end", "direction", "is_segment", _COPIES.round())
        .filter(pl.col("person") >= 0)
    )
    is_complete = pl.col("is_segment") | (_LENGTH.sum().over("person") >= _WHOLE_GENOME_LENGTH)
    segments = candidates.filter(is_complete).collect()
    ploidy = rows["ploidy"]
    if len(segments):
        is_typed = _DIRECTION.is_not_null().any().over("person")
        estimates = pl.concat(
            [
                _estimate_ploidy_from_lengths(segments.filter(~is_typed)),
                _estimate_ploidy_from_types(segments.filter(is_typed)),
            ]
        ).filter(_PLOIDY > 0, _PLOIDY != DEFAULT_PLOIDY)
        if len(estimates):
            counts = sorted(Counter(estimates["ploidy"]).items())
            summary = ", ".join(f"{value} in {format_count(n, 'sample')}" for value, n in counts)
            message = (
                f"Ploidy: the segments show {summary}, and calls are relative to that. --ploidy 2 "
                "compares all samples with two copies."
            )
            record_choice("ploidy", "auto", message)
            ploidy = ploidy.fill_null(rows["person"].replace_strict(*estimates, default=None))
    return ploidy.fill_null(DEFAULT_PLOIDY)


def _estimate_ploidy_from_lengths(segments: pl.DataFrame) -> pl.DataFrame:
    """Return the median copy number of each sample whose segments cover most of the genome."""
    genome_length = segments.group_by("chrom").agg(pl.max("end"))["end"].sum()
    medians = segments.group_by("person").agg(
        copies=_compute_weighted_median(_COPIES), covered=_LENGTH.sum()
    )
    medians = medians.filter(2 * pl.col("covered") >= genome_length)
    has_evidence = pl.any_horizontal(
        (pl.col("chrom").n_unique() >= chromosome_count) & (_LENGTH.sum() >= length)
        for chromosome_count, length in _PLOIDY_EVIDENCE
    )
    return (
        segments.join(medians, on=["person", "copies"], how="semi")
        .group_by("person")
        .agg(ploidy=pl.when(has_evidence).then(_COPIES.first()).cast(pl.Int16))
    )


def _estimate_ploidy_from_types(segments: pl.DataFrame) -> pl.DataFrame:
    """Return the ploidy nearest to the default that is above each loss and below each gain."""
    bounds = segments.group_by("person").agg(
        lower=(_COPIES.filter(_DIRECTION < 0).max() + 1).fill_null(1),
        upper=(_COPIES.filter(_DIRECTION > 0).min() - 1).fill_null(float("inf")),
    )
    nearest = pl.min_horizontal(pl.max_horizontal("lower", DEFAULT_PLOIDY), "upper")
    consistent = bounds.filter(pl.col("lower") <= pl.col("upper"))
    return consistent.select("person", ploidy=nearest.cast(pl.Int16))


def _log_unused_options(rows: pl.DataFrame, options: ReadOptions) -> None:
    has_copies = _COPIES.is_not_null() | pl.col("allele_change").is_not_null()
    if options.fixed_ploidy and not rows.select((has_copies & _NORMAL.is_null()).any()).item():
        record_note("--ploidy has no effect: no call is classified by an absolute copy number.")
    if any(options.iter_changed_flags("loss", "gain")) and not rows.select(_IS_RATIO.any()).item():
        record_note("--loss and --gain have no effect: no call is classified by its log2 ratio.")


def _classify_log2_ratios(rows: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """Set the direction of rows that have only a log2 ratio, after centring those on X and Y."""
    if not rows["log2"].count():
        return rows
    for (chrom, is_male), baseline in _estimate_baselines(rows).items():
        sex = "males" if is_male else "females"
        record_note(
            f"The normal log2 ratio of {chrom} in {sex} is {baseline:+.2g}, as the reference "
            "has another sex. It is subtracted."
        )
        is_shifted = _IS_RATIO & _IS_HAPLOID & (pl.col("chrom") == chrom) & (is_male == _IS_MALE)
        centred = (_LOG2 - baseline).round(12)
        rows = rows.with_columns(log2=pl.when(is_shifted).then(centred).otherwise(_LOG2))
    if rows.select(_IS_RATIO.any()).item():
        record_choice("loss", options.loss, "")
        record_choice("gain", options.gain, "")
    sign = (options.gain <= _LOG2).cast(pl.Int8) - (options.loss >= _LOG2).cast(pl.Int8)
    # A ratio of noise to a reference that may itself lack Y measures nothing.
    is_absent = (_IS_RATIO & _IS_ON_Y & ~_IS_MALE).fill_null(False)
    return rows.with_columns(
        direction=pl.when(is_absent).then(0).when(_IS_RATIO).then(sign).otherwise(_DIRECTION),
        log2=pl.when(~is_absent).then(_LOG2),
    )


def _estimate_baselines(rows: pl.DataFrame) -> dict[tuple[str, bool], float]:
    """Return the normal log2 ratios that are not 0, by chromosome and by whether male.

    Against a female or mixed reference, a male's X is below 0. Against a male or mixed one, a
    female's X is above 0. A shift in the other direction is a recurrent change, and is kept.
    """
    sample_medians = (
        rows.filter(_IS_RATIO, _IS_HAPLOID, _IS_MALE.is_not_null())
        .group_by("person", "chrom", "is_male")
        .agg(log2=_compute_weighted_median(_LOG2), length=_LENGTH.sum())
        .filter(pl.col("length") >= pl.col("chrom").replace_strict(_MIN_BASELINE_LENGTH, default=0))
    )
    groups = sample_medians.group_by("chrom", "is_male").agg(_LOG2.median(), pl.len())
    baselines: dict[tuple[str, bool], float] = {}
    for chrom, is_male, median, sample_count in groups.sort("chrom", "is_male").iter_rows():
        if abs(median - round(median)) <= _BASELINE_TOLERANCE:
            baseline = round(median)
        else:
            baseline = median if sample_count >= _MIN_BASELINE_SAMPLES else 0
        if chrom == "X":
            baseline = min(max(baseline, -1), 0) if is_male else min(max(baseline, 0), 1)
        elif not is_male or (baseline < 0 and ("X", True) not in baselines):
            baseline = 0
        if baseline:
            baselines[chrom, is_male] = max(baseline, -1)
    return baselines


def _apply_sex(rows: pl.DataFrame) -> pl.DataFrame:
    """Fill `normal` where the file does not state it, unless that requires an unknown sex.

    A caller that ignores sex reports a male's single X as a loss. Such a direction is discarded,
    so that the copies are compared with the sample's own normal count.
    """
    by_sex = (
        pl.when(~_IS_HAPLOID)
        .then(_PLOIDY)
        .when(_IS_MALE)
        .then((_PLOIDY + 1) // 2)
        .when(~_IS_MALE)
        .then(pl.when(_IS_ON_Y).then(0).otherwise(_PLOIDY))
    )
    rows = rows.with_columns(normal=_NORMAL.fill_null(by_sex), is_stated=_NORMAL.is_not_null())
    is_suspect = ~pl.col("is_stated") & (_DIRECTION < 0) & (_NORMAL < _PLOIDY)
    direction = (
        pl.when(is_suspect & (_COPIES >= _NORMAL) & (_COPIES < _PLOIDY))
        .then(None)
        .when(is_suspect & (_NORMAL == 0))
        .then(0)
        .otherwise(_DIRECTION)
    )
    return rows.with_columns(direction=direction)


def _fill_normal_for_unknown_sex(rows: pl.DataFrame, is_ploidy_fixed: bool) -> pl.DataFrame:
    """Fill the remaining `normal`, except where a row could be the normal state of either sex.

    A row in a file of events is a call in either sex. If a germline file lists normal rows too,
    one copy of X without a direction is ambiguous.
    """
    if not rows["normal"].has_nulls():
        return rows
    is_normal_row = _DIRECTION.is_null() & (_COPIES == _PLOIDY) & _NORMAL.ne_missing(1)
    lists_normal = pl.col("lists_normal") | (~pl.col("is_segment") & is_normal_row.any())
    is_ambiguous = _DIRECTION.is_null() & _COPIES.is_not_null() & lists_normal
    is_halved = _IS_ON_Y | ((_DIRECTION > 0) & (_COPIES <= _PLOIDY))
    assumed = pl.coalesce(
        pl.when(_COPIES.is_null() | (pl.col("allele_change") + 1 == _COPIES)).then(
            pl.when(pl.col("allele_count") == 1).then(1)
        ),
        pl.when(is_halved).then((_PLOIDY + 1) // 2).otherwise(_PLOIDY),
    )
    return rows.with_columns(
        normal=_NORMAL.fill_null(pl.when(~is_ambiguous | is_ploidy_fixed).then(assumed))
    )


def _compare_with_normal(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `change` and `dosage`. A stated direction takes precedence over conflicting copies."""
    if rows["allele_change"].count():
        # A diploid 1/1 on a male's X is one altered copy, not two.
        alleles = pl.col("allele_change")
        fraction = (_NORMAL / pl.col("allele_count")).fill_null(1).clip(upper_bound=1)
        added = alleles.sign() * (alleles.abs() * fraction).ceil()
        implied = pl.when(_NORMAL > 0).then((_NORMAL + added).clip(0))
        rows = rows.with_columns(_COPIES.fill_null(implied))
    difference = pl.col("difference")
    rows = rows.with_columns(difference=_COPIES - _NORMAL)
    rounded = difference.round(mode="half_away_from_zero")
    is_conflict = (
        pl.when(_DIRECTION == 0).then(rounded != 0).otherwise(difference * _DIRECTION <= 0)
    )
    rows = rows.with_columns(is_conflict=is_conflict.fill_null(False) & pl.col("called"))
    if rows["is_conflict"].any():
        if count := count_rows(rows, pl.col("is_conflict") & (_DIRECTION != 0)):
            record_note(
                f"The copy number contradicts the stated type in {format_count(count, 'call')}. "
                "The type is kept and the copy number is discarded. If the samples are not "
                "diploid, pass --ploidy."
            )
        rows = rows.with_columns(
            pl.when(~pl.col("is_conflict")).then(pl.col("copies", "difference"))
        )
    change = pl.when(rounded != 0).then(rounded).otherwise(pl.coalesce(_DIRECTION, rounded))
    rows = rows.with_columns(change=change.cast(pl.Int64))
    ratio = pl.when(pl.col("change").is_not_null()).then(_LOG2)
    return rows.with_columns(dosage=pl.coalesce(difference.round(12), ratio, "change"))
