"""The steps of filtering and quality control that read a file."""

from pathlib import Path

import polars as pl

from cnvstat.data.cohort import CohortT
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.genome.artefact_regions import get_artefact_regions
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.io.annotations.duplications import read_duplications
from cnvstat.io.samples.array_qc import METRIC_COLUMNS, read_array_qc
from cnvstat.options.filters import QcOptions

# The keys of `get_artefact_regions`, and None for the list that is downloaded.
_NAMED_LISTS = {"centromeres": "centromere", "immunoglobulin": "immunoglobulin", "segdups": None}
# Recurrent CNVs end in segmental duplications, so touching a named list excludes no call.
NAMED_LIST_OVERLAP = 0.5


def load_named_regions(source: object, chromosomes: Chromosomes) -> pl.DataFrame | None:
    """Return the regions of a list of names such as "segdups,centromeres"; None for other text."""
    names = [name.strip().casefold() for name in source.split(",")] if type(source) is str else []
    if not names or not set(names) <= set(_NAMED_LISTS) or Path(str(source)).exists():
        return None
    if len(chromosomes.builds) != 1 or not (tables := get_artefact_regions(chromosomes)):
        raise InputError(
            f"--exclude {source} requires calls on hg18, hg19 or hg38. State the build with "
            "--build, or pass a file of regions."
        )
    keys = [_NAMED_LISTS[name] for name in names]
    parts = [tables[key] if key else read_duplications(chromosomes.builds[0]) for key in keys]
    regions = pl.concat(part.select("chrom", "start", "end") for part in parts)
    # UCSC's table also covers alternative haplotypes.
    return regions.filter(chromosomes.get_indices(regions["chrom"]) < len(chromosomes.names))


def exclude_poor_arrays(cohort: CohortT, options: QcOptions) -> CohortT:
    """Exclude the samples whose metrics in `options.sample_qc` exceed their limits."""
    if options.sample_qc is None:
        return cohort
    metrics = read_array_qc(options.sample_qc, cohort.samples)
    if count := metrics.select(pl.any_horizontal(pl.all().is_null()).sum()).item():
        record_note(
            f"--sample-qc lacks a value for {format_count(count, 'sample')}, which are kept."
        )
    limits = options.max_lrr_sd, options.max_waviness, options.max_baf_drift
    for name, limit in zip(METRIC_COLUMNS, limits, strict=True):
        if name not in metrics:
            record_note(f"--sample-qc has no column for {name}.")
            continue
        mask = (metrics[name] <= limit).fill_null(True)
        cohort = cohort.keep_samples(mask.to_numpy(), f"with {name} above {limit:g}")
        metrics = metrics.filter(mask)
    return cohort
