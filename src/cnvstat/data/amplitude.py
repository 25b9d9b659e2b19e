"""The amplitude of segments, relative to each sample's normal copy number."""

import polars as pl

# The log2 ratios of GISTIC's high-level events (Mermel et al. 2011).
AMPLIFICATION_LOG2, HOMOZYGOUS_DELETION_LOG2 = 0.9, -1.3
# Fewer copies round to none, and are raised to this value before taking the logarithm.
_MIN_COPIES = 0.5
# A second copy of a haploid chromosome doubles the ratio, but is not an amplification.
_MIN_AMPLIFIED_COPIES = 1.5

_COPIES, _DOSAGE, _CHANGE = map(pl.col, ("copies", "dosage", "change"))
_COPY_RATIO = (_COPIES.clip(_MIN_COPIES) / (_COPIES - _DOSAGE).round().clip(1)).log(2)

# Expressions on the columns of `Cohort.calls`.
IS_AMPLIFICATION = (_CHANGE > 0) & pl.coalesce(
    (_COPY_RATIO >= AMPLIFICATION_LOG2) & (_DOSAGE >= _MIN_AMPLIFIED_COPIES),
    pl.col("log2") >= AMPLIFICATION_LOG2,
    False,
)
IS_HOMOZYGOUS_DELETION = (_CHANGE < 0) & pl.coalesce(
    _COPIES < _MIN_COPIES, pl.col("log2") <= HOMOZYGOUS_DELETION_LOG2, False
)


def compute_dosage(segments: pl.DataFrame, is_tumour: bool) -> pl.Series:
    """Return the values of the `dosage` model for rows like those of `Cohort.calls`.

    A tumour's copies become a log2 ratio to its ploidy, so that genome doubling changes nothing
    and an amplicon of 100 copies does not dominate the regression.
    """
    if not is_tumour:
        return segments["dosage"]
    return segments.select(pl.coalesce(_COPY_RATIO, _DOSAGE).alias("dosage")).to_series()
