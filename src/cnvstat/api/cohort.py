"""Reading a cohort, and its filters and quality control."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from cnvstat.api.quality import NAMED_LIST_OVERLAP, exclude_poor_arrays, load_named_regions
from cnvstat.data import cohort as base
from cnvstat.data.filters import filter_calls
from cnvstat.data.qc import exclude_by_comparison, repair_calls
from cnvstat.data.subsets import filter_samples
from cnvstat.events import record_note
from cnvstat.io.annotations.regions import read_regions
from cnvstat.io.calls.cohort import read_cohort
from cnvstat.options.filters import FilterOptions, QcOptions
from cnvstat.options.inputs import ReadOptions
from cnvstat.options.signature import takes_options
from cnvstat.options.sources import TableSource


class Cohort(base.Cohort):
    """Samples and their calls, as `read` returns them. `filter` and `qc` return new cohorts.

    Attributes:
        samples: One row per sample, sorted by `sample`, with the sample sheet's columns as text.
            A large sheet's numeric columns are numbers.
        calls: `person` (a row index in `samples`), `chrom`, `start`, `end` (closed, 1-based),
            `change` (copies minus the normal count), `copies`, `score`, `probes`, `log2` and
            `dosage` (the unrounded change, or the log2 ratio).
        neutral_segments: Rows like `calls` that are not calls, but whose `dosage` is not 0.
        sites: The `chrom`, `start`, `end` and `name` of a joint VCF's or a matrix's sites, or None.
        exclusions: What reading, filters and quality control have excluded so far.
    """

    @takes_options(FilterOptions)
    def filter(self, options: FilterOptions) -> "Cohort":
        """Keep the calls that pass every filter. `where` applies first, then the others in order.

        Returns:
            A new cohort, with the same samples unless `where` excludes some.

        Raises:
            InputError: If a value is out of range, or no call is left.

        Example:
            >>> cohort = cnvstat.simulate(people=200).cohort.filter(type="del", min_kb=100)
            >>> bool((cohort.calls["change"] < 0).all())
            True
        """
        within = None if options.regions is None else read_regions(options.regions)
        exclude, overlap = load_named_regions(options.exclude, self.chromosomes), NAMED_LIST_OVERLAP
        if exclude is not None:
            options.require_defaults(
                "min_locus_overlap", reason="requires --exclude known or a file"
            )
        elif options.exclude is not None and not options.excludes_known_loci:
            exclude, overlap = read_regions(options.exclude), 0
        return filter_calls(filter_samples(self, options.where), options, within, exclude, overlap)

    @takes_options(QcOptions)
    def qc(self, options: QcOptions) -> "Cohort":
        """Apply the selected steps of quality control, in the order listed.

        `analyze` uses `drop_duplicates=True, outliers="auto"`.

        Returns:
            A new cohort.

        Raises:
            InputError: If a value is out of range, or no call is left.

        Example:
            >>> cohort = cnvstat.simulate(people=200).cohort.qc(outliers="strict")
            >>> len(cohort.samples) + cohort.exclusions[-1].sample_count
            200
        """
        return exclude_by_comparison(
            repair_calls(exclude_poor_arrays(self, options), options), options
        )


def to_public_cohort(cohort: base.Cohort) -> Cohort:
    """Return `cohort` with the methods that can read files, which the `data` layer cannot have."""
    return Cohort(**{item.name: getattr(cohort, item.name) for item in fields(cohort) if item.init})


@takes_options(ReadOptions)
def read(calls: TableSource | Sequence[str | Path], options: ReadOptions) -> Cohort:
    """Read calls and sample sheets into a cohort.

    Args:
        calls: Call files, directories of them, files that list them, or a data frame.

    Returns:
        The samples and their calls.

    Raises:
        InputError: If a file cannot be parsed, or its samples do not match the sample sheet.

    Example:
        >>> calls = pl.DataFrame(
        ...     {"sample": ["a"], "chrom": ["1"], "start": [100], "end": [900], "copies": [1]}
        ... )
        >>> cnvstat.read(calls, pl.DataFrame({"sample": ["a", "b"], "asd": [1, 0]}))
        <Cohort of 2 samples with 1 loss and 0 gains; columns: sample, asd>
    """
    cohort = read_cohort(calls, options)
    if options.genes is not None and cohort.sites is None:
        record_note("--genes has no effect on reading: the calls are not a matrix.")
    return to_public_cohort(cohort)
