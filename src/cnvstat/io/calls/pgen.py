"""PLINK 2's .pgen and PLINK's .bed files, whose variants are interpreted like VCF records."""

from collections import Counter
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from cnvstat.data.sample_sets import SampleSets
from cnvstat.errors import InputError
from cnvstat.events import record_input, record_note
from cnvstat.formatting import format_count
from cnvstat.genome.intervals import INTERVAL_COLUMNS
from cnvstat.io.calls.decoders import ALLELE_BASE, MISSING_CODE, iter_pgen_genotypes
from cnvstat.io.calls.isolation import DecoderError, iter_in_subprocess
from cnvstat.io.calls.rows import ROW_SCHEMA, CallRows, RowGroups
from cnvstat.io.calls.vcf import (
    is_missing_reference,
    merge_site_names,
    record_missing_as_reference,
)
from cnvstat.io.calls.vcf_dialects import partition_by_dialect
from cnvstat.io.calls.vcf_genotypes import add_decoded_genotypes
from cnvstat.io.calls.vcf_sites import build_sites
from cnvstat.io.calls.vcf_text import VcfStream
from cnvstat.io.table.text import read_text
from cnvstat.options.inputs import ReadOptions

_BLOCK_GENOTYPE_COUNT = 2**28
_BIM_COLUMNS = {6: "chrom id cm pos alt ref", 5: "chrom id pos alt ref"}
_FAM_COLUMNS = dict.fromkeys(range(2, 7), "fid iid")


@dataclass(frozen=True, eq=False)
class PlinkFileset:
    """A genotype file with its variants and samples.

    Attributes:
        samples: The family (or null) and name of each sample, in file order.
        variants: The allele_count of each variant, and is_swapped if the CNV is the REF allele.
        sites: The result of `build_sites`, with `variant`, a row index in `variants`.
        lengths: The chromosome lengths that the .pvar file declares.
        skipped: The number of variants that are not sites, by reason.
    """

    path: Path
    samples: pl.DataFrame
    variants: pl.DataFrame
    sites: pl.DataFrame
    lengths: dict[str, int]
    skipped: Counter[str]

    @classmethod
    def from_path(cls, path: Path) -> "PlinkFileset":
        """Read the variant and sample files beside the genotype file at `path`."""
        if find_spec("pgenlib") is None:
            raise InputError(f"Reading {path} requires pgenlib. On Windows, export it as VCF.")
        record_input(path)
        stream, skipped = VcfStream([path]), Counter[str]()
        records = _read_variants(path, stream)
        sites = pl.concat(
            build_sites(part, dialect, stream, skipped)
            for dialect, part in partition_by_dialect(records)
        ).sort("variant", "start", "end")
        if sites.is_empty():
            raise InputError(
                f"{path} contains no deletion or duplication that passes its filters. Pass "
                "genotypes of alleles such as <DEL> and <DUP>."
            )
        if count := sites["lacks_end"].sum():
            record_note(
                f"{path} gives no end for {format_count(int(count), 'site')}, so each covers one "
                "base and only tests by site are valid. Keep END in a .pvar file, or use IDs such "
                "as chr1:1001-2000."
            )
        variants = records.select(
            "is_swapped", allele_count=pl.col("alt").str.count_matches(",", literal=True) + 2
        )
        return cls(path, _read_samples(path), variants, sites, stream.lengths, skipped)

    def read_genotypes(self) -> tuple[pl.DataFrame, SampleSets]:
        """Return a row and a set of samples for each non-reference genotype of each site.

        The columns are site (a row index), change (the copies that the alleles add) and
        allele_count, which is null if the genotype is missing.
        """
        sites = self.sites.select("changes", pl.col("variant").cast(pl.Int64))
        indices = np.unique(sites["variant"]).astype(np.uint32)
        size = max(_BLOCK_GENOTYPE_COUNT // len(self.samples), 1)
        blocks = iter_in_subprocess(
            iter_pgen_genotypes,
            self.path,
            len(self.samples),
            self.variants["allele_count"].to_numpy(),
            self.variants["is_swapped"].cast(pl.Int8).to_numpy(),
            np.split(indices, np.arange(size, indices.size, size)),
        )
        code = pl.col("code")
        gt = pl.when(code != MISSING_CODE).then(
            pl.format("{}/{}", code // ALLELE_BASE, code % ALLELE_BASE)
        )
        try:
            variants, codes, sets = zip(*blocks, strict=True)
            rows = pl.DataFrame(
                {"variant": np.concatenate(variants), "code": np.concatenate(codes)}
            )
            rows = rows.with_row_index("set").join(
                sites.with_row_index("site"), on="variant", maintain_order="left_right"
            )
            rows = add_decoded_genotypes(rows.with_columns(gt=gt.otherwise(pl.lit("."))))
            if rows["error"].count():
                raise DecoderError(rows["error"].drop_nulls()[0])
        except DecoderError as error:
            raise InputError(
                f"{self.path} is corrupt, or does not match its {len(self.variants):,} variants "
                f"and {len(self.samples):,} samples ({error}). Copy all three files again."
            ) from error
        rows = rows.filter(pl.col("change").ne(0) | pl.col("allele_count").is_null())
        selected = SampleSets.concat_sets(sets).select_sets(rows["set"].to_numpy().astype(np.int64))
        return rows.select("site", "change", "allele_count"), selected


def read_pgen(path: Path, options: ReadOptions) -> CallRows:
    """Read all calls and no-calls of a .pgen or .bed file."""
    fileset, mode = PlinkFileset.from_path(path), options.missing_genotype
    genotypes, sets = fileset.read_genotypes()
    is_missing = genotypes["allele_count"].is_null().to_numpy()
    missing_count, is_reference = sets.sizes[is_missing].sum(), mode == "reference"
    if mode == "auto" and len(fileset.samples) > 1:
        reference_count = len(fileset.sites) * len(fileset.samples) - sets.sizes.sum()
        if is_reference := bool(is_missing_reference(reference_count, missing_count)):
            record_missing_as_reference(str(path), int(missing_count))
    elif mode != "auto" and not missing_count:
        record_note(f"--missing-genotype has no effect: no genotype in {path} is missing.")
    if is_reference:
        genotypes, sets = (
            genotypes.filter(~is_missing),
            sets.select_sets(np.flatnonzero(~is_missing)),
        )
    called, change = pl.col("allele_count").is_not_null(), pl.col("change")
    rows = pl.concat(
        [
            fileset.sites.select(INTERVAL_COLUMNS)[genotypes["site"]],
            genotypes.select(
                "allele_count",
                called=called,
                direction=pl.when(called).then(change.sign()),
                allele_change=pl.when(called).then(change),
            ),
        ],
        how="horizontal",
    )
    return CallRows(
        "pgen",
        ROW_SCHEMA.to_frame(),
        fileset.samples.select(
            pl.concat_str("name", "family", separator="\n", ignore_nulls=True)
        ).to_series(),
        lengths=fileset.lengths,
        skipped=fileset.skipped,
        lists_normal=True,
        sites=merge_site_names(fileset.sites),
        groups=[RowGroups(rows, sets, fileset.samples)],
    )


def find_adjacent_file(path: Path, *suffixes: str) -> Path | None:
    """Return the first existing file with the stem of `path` and one of `suffixes`."""
    candidates = (path.with_suffix(suffix + end) for suffix in suffixes for end in ("", ".gz"))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def find_sample_file(path: Path) -> Path:
    """Return the .psam or .fam file of a genotype file, or raise `InputError`."""
    suffixes = (".fam", ".psam") if path.suffix.lower() == ".bed" else (".psam", ".fam")
    if (adjacent := find_adjacent_file(path, *suffixes)) is None:
        raise InputError(f"{path} has no {suffixes[0]} file beside it. Copy all three files.")
    return adjacent


def _read_columns(path: Path, default_names: dict[int, str]) -> tuple[str, pl.DataFrame]:
    """Return the ## lines of one of PLINK's tables, and its lowercase columns with `line`.

    `default_names` are the leading column names of a file without a header, by field count.
    """
    text = pl.read_lines(b"\n" + read_text(path).encode()).to_series()[1:].alias("text")
    lines = text.to_frame().with_row_index("line", 1).filter(text.str.contains(r"\S"))
    is_comment = lines["text"].str.starts_with("#")
    comments, rows = lines["text"].filter(is_comment), lines.filter(~is_comment)
    fields = rows["text"].str.extract_all(r"\S+")
    if rows.is_empty():
        raise InputError(f"{path} has no rows. Copy it again.")
    if len(comments) and comments[-1].startswith(("#CHROM", "#FID", "#IID")):
        names = comments[-1][1:].lower().split()
    else:
        names = default_names[min(max(len(fields[0]), min(default_names)), 6)].split()
    if (short_lines := rows["line"].filter(fields.list.len() < len(names))).len():
        raise InputError(
            f"{path}, line {short_lines[0]}: expected {len(names)} fields. Correct it."
        )
    columns = {name: fields.list.get(index) for index, name in enumerate(names)}
    return comments.str.join("\n").item(), pl.DataFrame(columns | {"line": rows["line"]})


def _read_samples(path: Path) -> pl.DataFrame:
    sample_path = find_sample_file(path)
    _, table = _read_columns(sample_path, _FAM_COLUMNS)
    if "iid" not in table.columns:
        raise InputError(f"{sample_path} has no IID column. Restore its header.")
    family = pl.col("fid") if "fid" in table.columns else pl.lit(None, pl.String)
    return table.select(family=family, name="iid")


def _read_variants(path: Path, stream: VcfStream) -> pl.DataFrame:
    """Return the variants as records of `stream`, with variant, is_swapped and lacks_end."""
    suffixes = (".bim", ".pvar") if path.suffix.lower() == ".bed" else (".pvar", ".bim")
    if (variant_path := find_adjacent_file(path, *suffixes)) is None:
        raise InputError(
            f"{path} has no {suffixes[0]} file beside it. Copy all three files, and decompress a "
            ".zst file with plink2 --zst-decompress."
        )
    header, table = _read_variant_table(variant_path)
    # A .bim file has no INFO, but the .pvar file that it was made from can still be beside it.
    if (pvar_path := find_adjacent_file(path, ".pvar")) not in (None, variant_path):
        assert pvar_path
        header, annotated = _read_variant_table(pvar_path)
        annotated = annotated.select("id", "pos", "info").unique(["id", "pos"], keep="none")
        table = table.drop("info").join(annotated, ["id", "pos"], "left", maintain_order="left")
    stream.add_header(variant_path, header, [], is_binary=False)
    ref, alt, info = pl.col("ref"), pl.col("alt"), pl.col("info").fill_null(".")
    # PLINK 1.9 makes the major allele REF, whichever that is.
    is_swapped = ref.str.contains("^<(DEL|DUP|CN)") & ~alt.str.contains("[<,]")
    table = table.with_columns(
        info,
        is_swapped=is_swapped,
        ref=pl.when(is_swapped).then(alt).otherwise(ref),
        alt=pl.when(is_swapped).then(ref).otherwise(alt),
    )
    has_end = info.str.contains("(^|;)(END|SVLEN)=") | alt.str.contains("^[^<]|SVSIZE=")
    position = pl.col("pos").cast(pl.Int64, strict=False)
    id_start, id_end = (
        pl.col("id").str.extract(r"[:_]([0-9]{1,10})[-_:]([0-9]{1,10})(?:[:_][^0-9]*)?$", group)
        for group in (1, 2)
    )
    uses_id = ~has_end & (id_start.cast(pl.Int64) - position).is_between(0, 1)
    uses_id = (uses_id & (id_end.cast(pl.Int64) > position)).fill_null(False)
    return table.with_row_index("variant").with_columns(
        file=0,
        sample_count=1,
        source=pl.lit(stream.headers[0].source),
        format=pl.lit("GT"),
        lacks_end=~has_end & ~uses_id,
        info=pl.when(has_end)
        .then(info)
        .otherwise(
            pl.format("END={};{}", pl.when(uses_id).then(id_end).otherwise(position + 1), info)
        )
        .fill_null("."),
    )


def _read_variant_table(path: Path) -> tuple[str, pl.DataFrame]:
    header, table = _read_columns(path, _BIM_COLUMNS)
    required = ["chrom", "pos", "id", "ref", "alt"]
    if missing := [name.upper() for name in required if name not in table.columns]:
        raise InputError(f"{path} has no {missing[0]} column. Restore its header.")
    optional = {name: name if name in table.columns else pl.lit(".") for name in ("filter", "info")}
    return header, table.select("line", *required, **optional)
