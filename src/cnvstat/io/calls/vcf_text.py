"""Splitting of VCF and BCF files into headers and batches of records."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_input, record_note
from cnvstat.io.calls.decoders import iter_bcf_text
from cnvstat.io.calls.isolation import DecoderError, iter_in_subprocess
from cnvstat.io.table.text import iter_chunks, normalize_unicode, read_prefix
from cnvstat.progress import track_progress

MAX_HEADER_BYTES = 200 * 10**6
# `cells` is the rest of the line: the tab-separated fields of all samples.
RECORD_COLUMNS = ("chrom", "pos", "id", "ref", "alt", "qual", "filter", "info", "format", "cells")

_BATCH_BYTES = 2**23
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_CONTIG = re.compile(
    r"##contig=<ID=((?:[Cc]hr)?(?:\d{1,3}|X|Y|NC_0000\d\d\.\d+)),(?:.*,)?length=(\d{1,10})\b"
)
_SOURCE = re.compile(r"##source=(.{0,100})")


@dataclass(frozen=True)
class VcfHeader:
    """What a file's header declares. `source` has the values of all ##source lines."""

    path: Path
    samples: list[str]
    source: str
    is_binary: bool = False


class _LineBlock(NamedTuple):
    """Consecutive complete lines of one file."""

    file: int
    first_line: int
    line_count: int
    text: bytes


class VcfStream:
    """The records of several files. `headers` and `lengths` grow as the files are opened."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self.headers: list[VcfHeader] = []
        self.lengths: dict[str, int] = {}
        self._first_lengths: dict[str, tuple[int, Path]] = {}

    def iter_batches(self) -> Iterator[pl.DataFrame]:
        """Yield `RECORD_COLUMNS` as text, with file (an index), line, sample_count and source.

        Small files share a batch, so that the cost of each query is paid once for many of them.
        """
        blocks, size = [], 0
        for block in self._iter_blocks():
            blocks.append(block)
            size += len(block.text)
            if size >= _BATCH_BYTES:
                yield self._split_records(blocks)
                blocks, size = [], 0
        if blocks:
            yield self._split_records(blocks)

    def raise_on_invalid_record(self, records: pl.DataFrame, cause: pl.Expr) -> None:
        """Raise `InputError` for the first of `records` for which `cause` is not null."""
        invalid = records.select("file", "line", cause=cause).drop_nulls()
        for file, line, text in invalid.sort("file", "line").head(1).rows():
            header = self.headers[file]
            location = f"{'record' if header.is_binary else 'line'} {line}"
            raise InputError(
                f"{header.path}, {location}: cannot read the record: {text[:200]}. Correct it, or "
                "copy the file again."
            )

    def add_header(self, path: Path, text: str, samples: list[str], is_binary: bool) -> None:
        """Store a header. Raise `InputError` if its contig lengths differ from earlier ones."""
        self.headers.append(VcfHeader(path, samples, ";".join(_SOURCE.findall(text)), is_binary))
        for match in _CONTIG.finditer(text):
            chrom, length = match[1], int(match[2])
            key = chrom.lower().removeprefix("chr")
            first_length, source = self._first_lengths.setdefault(key, (length, path))
            if first_length != length:
                raise InputError(
                    f"{source} and {path} are on different builds: {chrom} has the lengths "
                    f"{first_length:,} and {length:,}. Convert one with convert --liftover."
                )
            self.lengths[chrom] = length

    def _iter_blocks(self) -> Iterator[_LineBlock]:
        binary_paths = dict.fromkeys(path for path in self.paths if read_prefix(path, 3) == b"BCF")
        if binary_paths and find_spec("cyvcf2") is None:
            raise InputError("Reading BCF requires cyvcf2. On Windows, convert the file to VCF.")
        with closing(iter_in_subprocess(iter_bcf_text, list(binary_paths))) as decoded:
            for path in track_progress(self.paths, "Reading VCF", len(self.paths)):
                record_input(path)
                _check_end_marker(path)
                is_binary = path in binary_paths
                chunks = iter(decoded.__next__, None)
                try:
                    yield from self._iter_file_blocks(
                        path,
                        chunks if is_binary else iter_chunks(path, is_streamed=True),
                        is_binary,
                    )
                except DecoderError as error:
                    raise InputError(f"{path} is truncated or corrupt. Copy it again.") from error

    def _iter_file_blocks(
        self, path: Path, chunks: Iterator[bytes], is_binary: bool
    ) -> Iterator[_LineBlock]:
        blocks = _iter_line_blocks(chunks)
        text, remainder = _split_header(path, blocks)
        samples = _parse_samples(path, text[text.rfind("\n") + 1 :])
        file, line = len(self.headers), 1 if is_binary else text.count("\n") + 2
        self.add_header(path, text, samples, is_binary)
        for block in chain([remainder], blocks):
            if not block.strip():
                line += block.count(b"\n")
                continue
            if not block.endswith(b"\n"):
                _check_last_line(path, block.decode(errors="replace"), len(samples))
                block += b"\n"
            line_count = block.count(b"\n")
            yield _LineBlock(file, line, line_count, block)
            line += line_count

    def _split_records(self, blocks: list[_LineBlock]) -> pl.DataFrame:
        # The leading empty line prevents polars from detecting the text as a compressed stream.
        data = b"".join([b"\n", *(block.text for block in blocks)])
        data = data if data.isascii() else data.decode(errors="replace").encode()
        text = pl.read_lines(data).to_series()[1:].str.strip_chars_end()
        counts = np.array([block.line_count for block in blocks])
        offsets = np.array([block.first_line for block in blocks]) - (np.cumsum(counts) - counts)
        indices = np.repeat(np.arange(len(blocks)), counts)
        headers = [self.headers[block.file] for block in blocks]
        origins = {
            "file": [block.file for block in blocks],
            "sample_count": [len(header.samples) for header in headers],
            "source": [header.source for header in headers],
        }
        fields = text.str.splitn("\t", len(RECORD_COLUMNS)).struct.rename_fields(RECORD_COLUMNS)
        records = (
            pl.DataFrame(origins)[indices]
            .with_columns(line=np.arange(indices.size) + offsets[indices])
            .hstack(fields.struct.unnest())
            .filter((text != "") & ~text.str.starts_with("#"))
        )
        cell_count = (pl.col("cells").str.count_matches("\t", literal=True) + 1).fill_null(0)
        is_malformed = pl.col("info").is_null() | (cell_count != pl.col("sample_count"))
        cause = pl.format(
            "it is malformed or truncated (expected 8 tab-separated fields, and FORMAT and a field "
            "for each of the header's {} samples)",
            "sample_count",
        )
        self.raise_on_invalid_record(records, pl.when(is_malformed).then(cause))
        return records.with_columns(pl.col("format", "cells").fill_null(""))


def _iter_line_blocks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield blocks of complete lines, and then any unterminated last line."""
    pending: list[bytes] = []
    for chunk in chunks:
        if end := chunk.rfind(b"\n") + 1:
            yield b"".join([*pending, chunk[:end]])
            pending.clear()
        pending.append(chunk[end:])
    yield b"".join(pending)


def _split_header(path: Path, blocks: Iterator[bytes]) -> tuple[str, bytes]:
    """Consume the header. Return it without its last line break, and the rest of its block."""
    parts: list[bytes] = []
    size = 0
    for block in blocks:
        if (start := (b"\n" + block).find(b"\n#CHROM")) >= 0:
            last_line, _, remainder = block[start:].partition(b"\n")
            return b"".join([*parts, block[:start], last_line]).decode(errors="replace"), remainder
        parts.append(block)
        if (size := size + len(block)) > MAX_HEADER_BYTES:
            break
    raise InputError(
        f"{path} has no #CHROM line within the header limit of {MAX_HEADER_BYTES / 1e6:g} MB. "
        "Restore the header, or copy the file again."
    )


def _parse_samples(path: Path, line: str) -> list[str]:
    columns = normalize_unicode(line).rstrip().split("\t")
    samples = [name.strip() for name in columns[9:]]
    if len(columns) < 8 or len(set(samples) - {""}) < len(samples):
        raise InputError(
            f"{path} has no valid VCF header. It must end with a tab-separated #CHROM line that "
            "names each sample once."
        )
    return samples


def _check_end_marker(path: Path) -> None:
    """Detect a BGZF file that is truncated between two blocks, which is still valid gzip."""
    with path.open("rb") as file:
        start = file.read(16)
        if start[12:14] == b"BC" and start.startswith(_BGZF_END[:4]):
            file.seek(max(path.stat().st_size - len(_BGZF_END), 0))
            if file.read() != _BGZF_END:
                raise InputError(f"{path} is truncated: its end marker is missing. Copy it again.")


def _check_last_line(path: Path, line: str, sample_count: int) -> None:
    """Accept an unterminated last line only if its last sample has all FORMAT fields."""
    fields = line.rstrip().split("\t")
    is_complete = len(fields) >= (9 + sample_count if sample_count else 8)
    if is_complete and sample_count:
        values = fields[-1].split(":")
        is_complete = len(values) > fields[8].count(":") and bool(values[-1])
        if fields[8] == "GT":
            is_complete = bool(re.fullmatch(r".+[/|].+", values[0]))
    if not is_complete:
        raise InputError(
            f"{path} is truncated: its last line is unterminated and incomplete. Copy it again "
            "or, if it is complete, add a line break."
        )
    record_note(f"{path}: the last line has no line break. Check that the file is complete.")
