"""VCF and BCF files: the calls and no-calls of all samples, and the sites of joint files."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, IntArray
from cnvstat.data.cohort import MAX_LISTED_CALLS
from cnvstat.data.sample_sets import SampleSets
from cnvstat.errors import InputError
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import format_count
from cnvstat.genome.intervals import INTERVAL_COLUMNS
from cnvstat.io.calls import groups
from cnvstat.io.calls.ploidy import DEFAULT_PLOIDY
from cnvstat.io.calls.rows import (
    REASON_NORMAL,
    REASON_NOT_CNV,
    ROW_SCHEMA,
    CallRows,
    RowGroups,
    complete_rows,
)
from cnvstat.io.calls.vcf_dialects import partition_by_dialect
from cnvstat.io.calls.vcf_genotypes import parse_genotypes
from cnvstat.io.calls.vcf_sites import build_sites
from cnvstat.io.calls.vcf_text import VcfHeader, VcfStream
from cnvstat.options.inputs import ReadOptions

# Files that were merged without genotyping have a few reference genotypes at most.
_MIN_MISSING_PER_REFERENCE = 10
_PLACEHOLDER_NAME = re.compile(r"(?i)(my_?)?sample(_?name|_?id)?|unknown|default|null|none|na|\.")
_ROLE_NAME = re.compile(r"(?i)tumou?r|normal")
# No study has this many callers, so more files with one name and chromosome are distinct samples.
_MAX_FILES_PER_SAMPLE = 6
_NO_SAMPLES = "{} lists sites but no samples. Pass a VCF with genotypes."


def is_missing_reference(reference_count: IntArray, missing_count: IntArray) -> BoolArray:
    """Return, for multi-sample files with these counts, whether missing genotypes are reference."""
    return missing_count > _MIN_MISSING_PER_REFERENCE * reference_count


def record_missing_as_reference(label: str, count: int) -> None:
    """Record that `auto` treated the `count` missing genotypes in `label` as reference."""
    record_choice(
        "missing_genotype",
        "reference",
        f"Treated {format_count(count, 'missing genotype')} in {label} as reference, since "
        "non-carriers are not genotyped there. --missing-genotype unknown makes them no-calls.",
    )


def merge_site_names(sites: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each interval of `sites`, named by the joined IDs of its records."""
    ids = pl.col("id").filter(pl.col("id") != ".").unique().sort()
    merged = sites.group_by(INTERVAL_COLUMNS, maintain_order=True).agg(name=ids)
    return merged.with_columns(pl.col("name").list.join(";").replace("", None))


class _VcfContent:
    """The rows of all files, and the counts for each file that decide what "./." means."""

    def __init__(self, paths: Sequence[Path], ploidy: int, is_reference: BoolArray | None) -> None:
        """Read `paths`. Missing genotypes are discarded in the files where `is_reference`.

        If it is None, the counts so far decide, so that a merged file's are never all in memory.
        """
        self.stream, self.ploidy = VcfStream(paths), ploidy
        self.skipped: Counter[str] = Counter()
        self.rows: list[pl.DataFrame] = []
        self.groups: dict[int, list[tuple[pl.DataFrame, SampleSets]]] = defaultdict(list)
        self.sites: list[pl.DataFrame] = []
        self.is_segments = False
        self.reference_count, self.missing_count, self.discarded_count = np.zeros(
            (3, len(paths)), dtype=np.int64
        )
        self.is_joint, self.omits_reference, self.has_genotypes = np.zeros((3, len(paths)), bool)
        self._row_count = 0
        for records in self.stream.iter_batches():
            self._add_batch(records, is_reference)

    def infer_missing_reference(self) -> BoolArray:
        """Return, for each file, whether its missing genotypes are reference."""
        by_counts = is_missing_reference(self.reference_count, self.missing_count)
        return self.is_joint & (self.omits_reference | by_counts)

    def _add_batch(self, records: pl.DataFrame, is_reference: BoolArray | None) -> None:
        is_joint = pl.col("sample_count") > 1
        self.is_joint[records.filter(is_joint)["file"]] = True
        is_genotyped = pl.col("cells").str.contains("^[./|]*[0-9]")
        self.has_genotypes[records.filter(is_genotyped)["file"]] = True
        for dialect, part in partition_by_dialect(records):
            if not dialect.allows_no_samples and (part["sample_count"] == 0).any():
                file = part.filter(sample_count=0)["file"][0]
                raise InputError(_NO_SAMPLES.format(self.stream.paths[file]))
            self.is_segments |= dialect.is_segments
            self.omits_reference[part["file"]] |= dialect.omits_reference
            sites = build_sites(part, dialect, self.stream, self.skipped)
            self.sites.append(sites.filter(is_joint).select("file", *INTERVAL_COLUMNS, "id"))
            for group in sites.partition_by("format", "is_specified"):
                rows = parse_genotypes(group, dialect, self.stream, self.ploidy)
                self._add_rows(group, rows, is_reference)

    def _add_rows(
        self, sites: pl.DataFrame, rows: pl.DataFrame, is_reference: BoolArray | None
    ) -> None:
        file, is_missing = rows["file"].to_numpy(), rows["is_missing"].to_numpy()
        sizes = rows["columns"].list.len().to_numpy()

        def count_by_file(mask: BoolArray) -> IntArray:
            return np.bincount(file, sizes * mask, len(self.stream.paths)).astype(np.int64)

        np.add.at(self.reference_count, sites["file"].to_numpy(), sites["sample_count"].to_numpy())
        self.reference_count -= count_by_file(~rows["can_be_normal"].to_numpy())
        # In a single-sample file, a reference genotype is a record that gives no call.
        single_site_count = int((sites["sample_count"] <= 1).sum())
        self.skipped[REASON_NORMAL] += single_site_count - int((~self.is_joint[file]).sum())
        self.missing_count += count_by_file(is_missing)
        if is_reference is None:
            is_reference = self.infer_missing_reference()
        is_discarded = is_missing & is_reference[file]
        self.discarded_count += count_by_file(is_discarded)
        is_large = self._row_count + sizes[~is_discarded].sum() >= groups.MIN_GROUPED_CALLS
        is_grouped = self.is_joint[file] & (is_large and not self.is_segments) & ~is_discarded
        for part in rows.filter(is_grouped).partition_by("file"):
            sample_count = len(self.stream.headers[part["file"][0]].samples)
            sets = groups.pack_lists(part["columns"], sample_count)
            self.groups[part["file"][0]].append((complete_rows(part), sets))
        self.rows.append(
            rows.filter(~is_discarded & ~is_grouped).explode("columns", empty_as_null=False)
        )
        self._row_count += len(self.rows[-1]) + int(is_grouped.sum())
        if self._row_count > MAX_LISTED_CALLS:
            raise InputError(
                f"{self.stream.headers[-1].path} exceeds the limit of {MAX_LISTED_CALLS:,} calls "
                "and no-calls in one run, where those of a joint file that have equal fields at a "
                "site count once. Split the input by chromosome."
            )

    def build_groups(self, names: list[list[str]]) -> list[RowGroups]:
        """Return the grouped rows of each file, whose samples have `names`."""
        return [
            RowGroups(
                pl.concat((rows for rows, _ in parts), rechunk=True),
                SampleSets.concat_sets([sets for _, sets in parts]),
                pl.select(family=pl.lit(None, pl.String), name=pl.Series(names[file])),
            )
            for file, parts in self.groups.items()
        ]


def read_vcfs(
    paths: Sequence[Path], file_names: Mapping[Path, str], options: ReadOptions
) -> CallRows:
    """Read all the files. `file_names` name the samples that the headers do not identify."""
    missing_genotype, ploidy = options.missing_genotype, options.fixed_ploidy or DEFAULT_PLOIDY
    if missing_genotype == "auto":
        content = _VcfContent(paths, ploidy, None)
        is_reference = content.infer_missing_reference()
        if (content.discarded_count != content.missing_count * is_reference).any():
            del content
            content = _VcfContent(paths, ploidy, is_reference)
        if (files := np.flatnonzero(content.discarded_count)).size:
            label = _format_files(paths, files)
            record_missing_as_reference(label, int(content.discarded_count.sum()))
    else:
        content = _VcfContent(paths, ploidy, np.full(len(paths), missing_genotype == "reference"))
        if not content.missing_count.any():
            record_note("--missing-genotype has no effect: no genotype is missing.")
    headers = content.stream.headers
    if not content.rows and set(content.skipped) == {REASON_NOT_CNV}:
        raise InputError(
            f"{paths[0]} contains no deletion or duplication. Pass a CNV or SV caller's VCF."
        )
    if not content.rows and not content.skipped and not any(h.samples for h in headers):
        raise InputError(_NO_SAMPLES.format(paths[0]))
    rows = pl.concat(content.rows) if content.rows else None
    names = _resolve_sample_names(headers, file_names, rows)
    assayed = pl.Series("name", [name for samples in names for name in samples], pl.String)
    sites = _collect_joint_sites(content, names)
    if sites is None and (repeated_count := assayed.filter(assayed.is_duplicated()).n_unique()):
        record_note(
            f"Combined the calls of {format_count(repeated_count, 'sample')} named in more than "
            "one VCF."
        )
    if rows is None:
        rows = ROW_SCHEMA.to_frame()
    else:
        if missing_genotype == "auto":
            rows = _resolve_ungenotyped_files(rows, content)
        first_indices = pl.Series(np.cumsum([0, *map(len, names)]))
        sample_indices = first_indices.gather(rows["file"]) + rows["columns"]
        rows = rows.with_columns(assayed.gather(sample_indices))
    return CallRows(
        "vcf",
        rows,
        assayed.unique(),
        lengths=content.stream.lengths,
        skipped=content.skipped,
        is_segments=content.is_segments,
        lists_normal=True,
        sites=sites,
        groups=content.build_groups(names),
    )


def _format_files(paths: Sequence[Path], files: IntArray) -> str:
    others = f" and {format_count(files.size - 1, 'other file')}" if files.size > 1 else ""
    return f"{paths[files[0]]}{others}"


def _resolve_ungenotyped_files(rows: pl.DataFrame, content: _VcfContent) -> pl.DataFrame:
    """Make each record a call in single-sample files in which no record has a genotype."""
    is_empty = rows.is_empty() and not content.groups
    if is_empty and content.missing_count.any() and not content.reference_count.any():
        raise InputError(
            f"All genotypes in {content.stream.paths[0]} are missing, so its carriers cannot be "
            "determined. Genotype its sites first."
        )
    is_ungenotyped = pl.Series(~content.is_joint & ~content.has_genotypes).gather(rows["file"])
    is_call = (
        is_ungenotyped
        & rows["is_missing"]
        & ~rows["has_cn_field"]
        & (rows["stated_direction"] != 0)
    )
    if not is_call.any():
        return rows
    label = _format_files(content.stream.paths, np.unique(rows["file"].filter(is_call)))
    record_choice(
        "missing_genotype",
        "carrier",
        f"Treated {format_count(int(is_call.sum()), 'record')} in {label} as calls, since no "
        "record there has a genotype. --missing-genotype unknown makes them no-calls.",
    )
    return rows.with_columns(
        direction=pl.when(is_call).then("stated_direction").otherwise("direction"),
        called=is_call | rows["called"],
    )


def _resolve_sample_names(
    headers: list[VcfHeader], file_names: Mapping[Path, str], rows: pl.DataFrame | None
) -> list[list[str]]:
    """Return each file's samples. A name that several samples share is replaced by the file's."""
    names = [header.samples or [file_names[header.path]] for header in headers]
    files_by_samples = defaultdict(list)
    for file, header in enumerate(headers):
        files_by_samples[tuple(header.samples)].append(file)
    for samples, files in files_by_samples.items():
        if len(files) == 1 or not samples:
            continue
        is_placeholder = all(map(_ROLE_NAME.fullmatch, samples))
        if len(samples) == 1:
            is_placeholder |= bool(_PLACEHOLDER_NAME.fullmatch(samples[0]))
            if len(files) > _MAX_FILES_PER_SAMPLE and rows is not None and not is_placeholder:
                pairs = rows.filter(pl.col("file").is_in(files)).select("file", "chrom").unique()
                file_count = max(pairs["chrom"].unique_counts(), default=0)
                is_in_paths = all(samples[0] in file_names[headers[f].path] for f in files)
                is_placeholder = file_count > _MAX_FILES_PER_SAMPLE and not is_in_paths
        if is_placeholder:
            record_note(
                f"{len(files):,} VCF files all name their samples {', '.join(samples)}, so the "
                "samples are named after their files."
            )
            for file in files:
                stem = file_names[headers[file].path]
                names[file] = [f"{stem}_{name}" for name in samples] if samples[1:] else [stem]
    return names


def _collect_joint_sites(content: _VcfContent, names: list[list[str]]) -> pl.DataFrame | None:
    """Return the sites if all files are multi-sample, and have the same samples or sites."""
    if not content.sites or min(map(len, names)) < 2:
        return None
    sites = pl.concat(content.sites)
    merged = merge_site_names(sites)
    has_same_samples = len(set(map(frozenset, names))) == 1
    has_same_sites = len(sites.unique(["file", *INTERVAL_COLUMNS])) == len(merged) * len(names)
    return merged if has_same_samples or has_same_sites else None
