"""Reading of plain, gzipped and workbook files as text, within size limits."""

import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from cnvstat.errors import InputError
from cnvstat.events import record_input
from cnvstat.io.table.workbooks import read_workbook_text

MAX_BYTES = 4 * 10**9
MAX_LINES = 100_000_000
MAX_LINE_BYTES = 128 * 10**6
# The most that is held in memory before the whole file is known to be within the limits.
_MAX_UNCHECKED_BYTES = 200 * 10**6

_GZIP, _ZIP, _XLS = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PLINK = b"l\x1b"
_ENCODINGS = ("utf-8", "utf-16le", "utf-16be", "cp1252")
_VCF_PREFIX = re.compile(
    rb"BCF\x02|(\xef\xbb\xbf)?\s*(##(fileformat=VCF|(contig|FILTER|INFO|FORMAT)=<)|#CHROM\tPOS\tID\t)"
)


@contextmanager
def open_input(path: Path) -> Iterator[io.BufferedIOBase]:
    """Open a plain or gzipped file, and convert I/O and gzip errors to `InputError`."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a directory or a pipe. Pass the path of a file.")
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is truncated or corrupt ({error}). Copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def read_prefix(path: Path, count: int = 4096) -> bytes:
    """Return the first `count` decompressed bytes of a file."""
    with open_input(path) as file:
        return file.read(count)


def detect_container(path: Path) -> Literal["vcf", "pgen", "parquet", "text"]:
    """Identify a file by its first bytes.

    "vcf" includes BCF, "pgen" includes PLINK's binary .bed, and "text" includes workbooks.
    """
    prefix = read_prefix(path, 32)
    if _VCF_PREFIX.match(prefix):
        return "vcf"
    if prefix.startswith(_PLINK):
        return "pgen"
    return "parquet" if prefix.startswith(b"PAR1") else "text"


def iter_chunks(path: Path, *, is_streamed: bool = False) -> Iterator[bytes]:
    """Yield a file's decompressed bytes. Raise `InputError` as soon as a limit is exceeded.

    If `is_streamed`, the caller does not keep the text, and only the line length is limited.
    """
    size = line_count = partial_line_size = 0
    with open_input(path) as file:
        stored_size = path.stat().st_size
        while chunk := file.read(2**18):
            size += len(chunk)
            line_count += chunk.count(b"\n") or chunk.count(b"\r")
            last_break = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
            partial_line_size = (
                len(chunk) - last_break - 1 + (partial_line_size if last_break < 0 else 0)
            )
            if not is_streamed and (max(size, stored_size) > MAX_BYTES or line_count > MAX_LINES):
                raise InputError(
                    f"{path} exceeds the limit of {MAX_BYTES / 1e9:g} GB or {MAX_LINES:,} lines "
                    "when decompressed. Split it, or store calls as Parquet or BCF."
                )
            if partial_line_size > MAX_LINE_BYTES:
                raise InputError(
                    f"{path}, line {line_count + 1}: longer than the limit of "
                    f"{MAX_LINE_BYTES / 1e6:g} MB. Check that this is the right file."
                )
            yield chunk


def read_text(path: Path) -> str:
    """Return a text file's content, or a workbook's table as TSV, with LF line endings."""
    record_input(path)
    data = _read_bytes(path)
    if data.startswith((_ZIP, _XLS)):
        return normalize_unicode(read_workbook_text(path, data))
    text = _decode_bytes(data)
    if text is None or "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as UTF-8 text, plain or gzipped.")
    return normalize_unicode(text.replace("\r\n", "\n").replace("\r", "\n"))


def _read_bytes(path: Path) -> bytes:
    """Return the decompressed content. A large file is read twice: first to check the limits."""
    chunks, size = [], 0
    for chunk in iter_chunks(path):
        size += len(chunk)
        chunks.append(chunk)
        if size > _MAX_UNCHECKED_BYTES:
            chunks.clear()
    if size <= _MAX_UNCHECKED_BYTES:
        return b"".join(chunks)
    with open_input(path) as file:
        return file.read(size)


def _decode_bytes(data: bytes) -> str | None:
    """Decode `data` by its byte order mark, or else as UTF-8 or cp1252. None if all fail."""
    # Importing bs4 takes 0.15 s, which is longer than reading a typical ASCII file.
    if data.isascii():
        return data.decode("ascii")
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    # Any other result is a guess, which depends on the detectors that are installed.
    is_exact = decoded.original_encoding in _ENCODINGS
    return (
        decoded.unicode_markup if is_exact and not decoded.contains_replacement_characters else None
    )


def normalize_unicode(text: str) -> str:
    """Compose accents (NFC) and replace no-break spaces, so that equal names compare equal."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")
