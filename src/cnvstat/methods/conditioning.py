"""The covariates that represent the CNVs in the regions of --condition."""

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.data.cohort import Cohort
from cnvstat.data.conditions import Conditions
from cnvstat.data.genotypes import Coding
from cnvstat.data.loci import LocusSpec, build_loci, split_partial_groups
from cnvstat.data.no_calls import NoCallSites
from cnvstat.errors import InputError
from cnvstat.formatting import format_values
from cnvstat.methods.scan.regressors import Regressors

# Each region adds up to eight dense columns to the design matrix.
MAX_CONDITION_REGIONS = 200
_SPANNING_FRACTION = 0.5
_TYPE_NAMES = {"del": "deletions", "dup": "duplications"}
# Each covariate's coding, and the fraction of the region that a sample's calls must cover. The
# first alone would pool a large CNV with the small common ones inside it, and leave its effect.
_TERMS: tuple[tuple[Coding, float], ...] = (
    ("any", 0),
    ("any", _SPANNING_FRACTION),
    ("mirror", 0),
    ("dosage", 0),
)


def build_conditions(cohort: Cohort, regions: pl.DataFrame) -> Conditions:
    """Return the covariates of the calls in `regions`, of each region's type or of both types.

    Raises:
        InputError: If there are too many regions, or none has a call.
    """
    if len(regions) > MAX_CONDITION_REGIONS:
        raise InputError(
            f"--condition lists {len(regions):,} regions, and the limit is "
            f"{MAX_CONDITION_REGIONS}. Remove the calls in so many regions with --exclude."
        )
    cohort.chromosomes.require_shared(regions, "the regions of --condition")
    types = pl.col("type") if "type" in regions else pl.lit(None, pl.String)
    regions = regions.with_columns(type=types).with_row_index("region")
    typed = pl.concat(
        regions.filter(pl.col("type").fill_null(name) == name).with_columns(type=pl.lit(name))
        for name in _TYPE_NAMES
    ).sort("region", maintain_order=True)
    spec = LocusSpec(regions=typed, min_overlap=_SPANNING_FRACTION)
    cohort = split_partial_groups(cohort.grouped, spec)
    no_calls = None if cohort.no_calls.is_empty() else NoCallSites.from_cohort(cohort)
    loci = {_SPANNING_FRACTION: build_loci(cohort, spec)}
    loci[0] = build_loci(cohort, LocusSpec(regions=typed))
    has_call = np.isin(np.arange(len(typed)), loci[0].locus_indices)
    empty = regions.join(typed.filter(has_call), on="region", how="anti")["name"]
    if len(empty) == len(regions):
        raise InputError(
            f"--condition has no call in {format_values(empty)}. Check the position, the type and "
            "the genome build, and that no filter such as --max-freq removes those calls."
        )
    matrices = [
        Regressors.from_loci(cohort, loci[fraction], coding, no_calls).values.build_matrix()
        for coding, fraction in _TERMS
    ]
    names = typed.select(pl.format("{} at {}", pl.col("type").replace(_TYPE_NAMES), "name"))
    matrix = sparse.hstack(matrices, format="csr")
    return Conditions(matrix, tuple(names.to_series()) * len(_TERMS), tuple(empty))
