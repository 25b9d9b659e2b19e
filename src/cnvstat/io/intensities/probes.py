"""Assembly of probe data and sample sheets into log2 ratios that are read by chromosome."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from cnvstat.array_types import IntArray
from cnvstat.data.cohort import CALL_SCHEMA, Cohort
from cnvstat.data.trait_encoding import TraitEncoding
from cnvstat.errors import InputError
from cnvstat.events import Exclusion, record_exclusion, record_note
from cnvstat.formatting import format_count, format_values
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.intervals import STRIDE, Intervals
from cnvstat.io.calls.cohort import normalize_trait_levels
from cnvstat.io.calls.files import resolve_call_paths
from cnvstat.io.intensities.probe_files import ProbeFile, read_probe_file
from cnvstat.io.intensities.probe_formats import DEFAULT_BIN_LENGTH, ProbeReadOptions
from cnvstat.io.intensities.probe_values import Reader, Values
from cnvstat.io.samples.matching import SampleMatch, match_samples
from cnvstat.io.samples.normals import TumourPairs
from cnvstat.io.samples.sheets import SampleTable, list_sheet_sources, read_sheets
from cnvstat.options.inputs import NormalOptions
from cnvstat.options.sources import Frame
from cnvstat.progress import track_progress

ProbeSource = str | Path | Frame | Sequence[str | Path]

MAX_CHROMOSOME_VALUES = 10**9


class _FilePart(NamedTuple):
    """A file's reader, with the indices of its probes and samples in the combined data."""

    read: Reader
    rows: IntArray
    sample_indices: IntArray


@dataclass(frozen=True, eq=False)
class ProbeData:
    """The samples, as a cohort without calls, and the sorted probes of all files."""

    label: str
    cohort: Cohort
    sites: Intervals
    segmented: bool
    parts: list[_FilePart]

    def read(self, chromosome: int, sample_indices: IntArray) -> tuple[IntArray, Values]:
        """Return a chromosome's indices in `sites`, and its values for sorted `sample_indices`."""
        first, stop = self.sites.start.searchsorted(np.array([chromosome, chromosome + 1]) * STRIDE)
        if (stop - first) * sample_indices.size > MAX_CHROMOSOME_VALUES:
            raise InputError(
                f"{self.label} exceeds the limit of {MAX_CHROMOSOME_VALUES:,} values on one "
                "chromosome. Use fewer probes, or longer bins."
            )
        values = np.full((stop - first, sample_indices.size), np.nan, np.float32)
        for read, rows, file_samples in self.parts:
            probes = np.flatnonzero((first <= rows) & (rows < stop))
            samples = np.flatnonzero(np.isin(file_samples, sample_indices))
            if not (probes.size and samples.size):
                continue
            probes, samples = (
                probes[np.argsort(rows[probes])],
                samples[np.argsort(file_samples[samples])],
            )
            file_values = read(probes, samples)
            if len(self.parts) == 1:
                values = file_values
                break
            cells = np.ix_(rows[probes] - first, sample_indices.searchsorted(file_samples[samples]))
            if (is_duplicated := np.isfinite(values[cells] + file_values).any(axis=0)).any():
                name = self.cohort.samples["sample"][
                    int(file_samples[samples[is_duplicated.argmax()]])
                ]
                raise InputError(
                    f"Two files contain values of {name} at the same probes. Pass only one."
                )
            values[cells] = np.fmax(values[cells], file_values)
        return np.arange(first, stop), values


@dataclass(frozen=True, eq=False)
class PairedProbeData(ProbeData):
    """Each tumour's values minus those of its normal, whose index is in `normal_indices`."""

    normals: ProbeData
    normal_indices: IntArray

    def read(self, chromosome: int, sample_indices: IntArray) -> tuple[IntArray, Values]:
        rows, values = super().read(chromosome, sample_indices)
        indices, columns = np.unique(self.normal_indices[sample_indices], return_inverse=True)
        return rows, values - self.normals.read(chromosome, indices)[1].take(columns, axis=1)


def read_probes(
    ratios: ProbeSource, options: ProbeReadOptions, sample_options: NormalOptions
) -> ProbeData:
    """Read probe files and match their samples with the sample sheet."""
    sheets = list_sheet_sources(sample_options.samples)
    if not sheets:
        raise InputError("A test requires a trait. Pass a sample sheet with --samples.")
    files = list(
        _iter_probe_files(ratios, [Path(s) for s in sheets if isinstance(s, str | Path)], options)
    )
    label = format_values([str(file.path) for file in files], 2)
    if len({file.segmented for file in files}) > 1:
        raise InputError(f"Some of {label} contain segments and some probes. Pass only one kind.")
    if options.bin_length != DEFAULT_BIN_LENGTH and not files[0].segmented:
        record_note(f"--bin-kb has no effect: {label} contains probes, not segments.")
    chromosomes, sites, rows = _merge_sites(files, sample_options.human)
    names = pl.Series([name for file in files for name in file.names])
    sheet = read_sheets(sheets, sample_options, names)
    match, names, tumours = _match_file_samples(files, label, sheet, sample_options)
    unit = format_count(len(sites), "bin" if files[0].segmented else "probe")
    record_note(f"Read {unit} of {format_count(match.name_count, 'sample')}.")
    skipped = sum((file.skipped for file in files), Counter[str]())
    exclusions = [Exclusion(reason, record_count=count) for reason, count in skipped.items()]
    calls = CALL_SCHEMA.to_frame().with_columns(weight=1)
    for exclusion in [*exclusions, *match.build_exclusions(calls)]:
        record_exclusion(
            replace(exclusion, reason=exclusion.reason.replace("call files", "log2 ratios"))
        )

    case, control = map(normalize_trait_levels, (sample_options.case, sample_options.control))
    coding = TraitEncoding(case, control, sample_options.quantitative, sheet.plink)
    cohort = Cohort(match.samples, calls, chromosomes, encoding=coding, sheet=sheet.samples)

    def build_parts(sample_indices: pl.Series) -> list[_FilePart]:
        indices = np.split(sample_indices.to_numpy(), np.cumsum([len(f.names) for f in files])[:-1])
        return list(map(_FilePart, (file.read for file in files), rows, indices))

    fields = label, cohort, sites, files[0].segmented, build_parts(match.sample_indices)
    if tumours is None or not tumours.is_pair_required:
        return ProbeData(*fields)
    normal_names = tumours.pairs["normal"].unique().sort().alias("sample")
    columns = names.replace_strict(normal_names, range(len(normal_names)), default=-1)
    normal_cohort = Cohort(normal_names.to_frame(), calls, chromosomes)
    normals = ProbeData(label, normal_cohort, sites, files[0].segmented, build_parts(columns))
    tested = pl.DataFrame({"tumour": names, "index": match.sample_indices}).filter(
        pl.col("index") >= 0
    )
    paired = tested.unique().join(tumours.pairs, on="tumour").sort("index")
    record_note(f"Subtracted the matched normals of {format_count(len(paired), 'tumour')}.")
    return PairedProbeData(
        *fields, normals, normal_names.search_sorted(paired["normal"]).to_numpy().astype(np.int64)
    )


def _iter_probe_files(
    ratios: ProbeSource, sheets: list[Path], options: ProbeReadOptions
) -> Iterator[ProbeFile]:
    sources: list[Path | Frame]
    if isinstance(ratios, Frame):
        sources = [ratios]
    else:
        # In a CNVkit output directory, the .cnr files contain the measurements.
        paths = map(Path, [ratios] if isinstance(ratios, str | Path) else ratios)
        bins = (sorted([*path.glob("*.cnr"), *path.glob("*.cnr.gz")]) or [path] for path in paths)
        sources = [
            *resolve_call_paths([path for file_values in bins for path in file_values], sheets)
        ]
    sites = pl.DataFrame()
    for source in track_progress(sources, "Reading log2 ratios", len(sources)):
        file = read_probe_file(source, options)
        if not (len(file.sites) and file.names):
            missing_item = "probe with a genomic position" if file.names else "column for a sample"
            raise InputError(
                f"{file.path} has no {missing_item}. Check that it contains log2 ratios."
            )
        # Files from one array share one copy of its probes.
        sites = sites if file.sites.equals(sites) else file.sites
        yield replace(file, sites=sites)


def _merge_sites(
    files: list[ProbeFile], human: bool | None
) -> tuple[Chromosomes, Intervals, list[IntArray]]:
    """Return the sorted union of the files' probes, and each file's indices into it."""
    distinct = {id(file.sites): file.sites for file in files}
    stacked = pl.concat(distinct.values())
    chromosomes = Chromosomes.from_frame(stacked, human=human)
    intervals = chromosomes.to_global_intervals(stacked)
    keys = stacked.select(start=intervals.start, end=intervals.end, probe="probe", repeat="repeat")
    row = keys.to_struct().rank("dense").cast(pl.Int64).to_numpy() - 1
    ends = np.cumsum([len(sites) for sites in distinct.values()])
    rows = dict(zip(distinct, np.split(row, ends[:-1]), strict=True))
    sites = intervals[np.unique(row, return_index=True)[1]]
    return chromosomes, sites, [rows[id(file.sites)] for file in files]


def _match_file_samples(
    files: list[ProbeFile],
    label: str,
    sheet: SampleTable,
    options: NormalOptions,
) -> tuple[SampleMatch, pl.Series, TumourPairs | None]:
    """Match the sample names in the files or, if that fails, the names of the signal files.

    Returns:
        The match, the names that it applies to, and their roles.
    """
    candidates = [[name for file in files for name in file.names]]
    if all(len(file.names) == 1 for file in files):
        candidates.append([file.path.name for file in files])
    errors = []
    for names in candidates:
        rows = pl.DataFrame({"name": names}).with_columns(family=pl.lit(None, pl.String))
        try:
            tumours = TumourPairs.from_names(rows["name"], sheet.samples, options)
            if tumours is not None:
                tumours = replace(tumours, is_pair_required=options.subtract_normals)
            return match_samples(rows, rows["name"], sheet, options, tumours), rows["name"], tumours
        except InputError as error:
            errors.append(error.message.replace("the calls", label))
    raise InputError(errors[0])
