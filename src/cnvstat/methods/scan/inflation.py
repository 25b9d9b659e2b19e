"""The genomic inflation factor of a scan, as evidence of structure that the model omits."""

from dataclasses import dataclass

import polars as pl
from scipy.special import chdtri

# The median p-value of tests with fewer carriers is not near 1/2 under the null.
_MIN_CARRIERS = 20
_MIN_REGIONS, _REGION_LENGTH = 50, 1_000_000
# The standard error of the factor of n independent tests is this divided by √n.
_MEDIAN_ERROR = 2.33
# Polygenic effects can raise the factor to about this value.
_MAX_POLYGENIC_FACTOR = 1.1


@dataclass(frozen=True)
class Inflation:
    """The median chi-square over its null value, and the largest value that chance explains."""

    factor: float
    limit: float

    def describe_excess(self) -> str | None:
        """Return a warning if `factor` exceeds `limit`."""
        if self.factor <= self.limit:
            return None
        return (
            f"the scan's genomic inflation factor is {self.factor:.2f}, above the {self.limit:.2f} "
            "that chance allows. Relatedness, ancestry or batches that the model omits may cause "
            "false findings. Pass --kinship, --random-effect or further --covariates."
        )


def estimate_inflation(scan: pl.DataFrame) -> Inflation | None:
    """Return the inflation of a table of tests, or None if they cover too few regions."""
    tests = scan.filter(pl.col("carriers") >= _MIN_CARRIERS, pl.col("p").is_not_nan())
    tests = tests.unique(["p", "carriers"], keep="first", maintain_order=True)
    # A locus without a position counts as a region of its own.
    region = (pl.col("start") // _REGION_LENGTH).fill_null(-pl.int_range(pl.len()))
    if (region_count := tests.select("chrom", region).n_unique()) < _MIN_REGIONS:
        return None
    factor = chdtri(1, tests.select(pl.median("p")).item()) / chdtri(1, 0.5)
    return Inflation(float(factor), _MAX_POLYGENIC_FACTOR + 3 * _MEDIAN_ERROR / region_count**0.5)
