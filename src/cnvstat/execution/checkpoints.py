"""Checkpoints of finished traits and blocks, from which an interrupted run resumes."""

import dataclasses
import hashlib
import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.errors import InputError
from cnvstat.events import Choice, Event, Exclusion, Note
from cnvstat.execution.results import TraitResult
from cnvstat.io.writers.files import write_files
from cnvstat.io.writers.tables import encode_parquet
from cnvstat.options.execution import RunnerOptions
from cnvstat.version import get_code_version

_EVENT_TYPES: dict[str, type[Event]] = {cls.__name__: cls for cls in (Note, Choice, Exclusion)}
# These options do not affect the result of any one trait.
_UNKEYED_OPTIONS = {"trait", *(option.name for option in RunnerOptions.get_options())}


@dataclasses.dataclass(frozen=True)
class _StoredParts(Mapping[str, bytes]):
    """The parts in a checkpoint, which are read when they are accessed."""

    path: Path
    key: str
    names: list[str]

    def __getitem__(self, name: str) -> bytes:
        with suppress(OSError), zipfile.ZipFile(self.path) as archive:
            if json.loads(archive.read("index.json"))["key"] == self.key:
                return archive.read(f"parts/{name}.parquet")
        raise InputError(
            f"The checkpoint {self.path} was removed or replaced during the run. Give each "
            "concurrent run its own --out, and run the command again."
        )

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


@dataclasses.dataclass(frozen=True)
class CheckpointStore:
    """A directory with a file per test and trait or block. A valid file has this `key`."""

    directory: Path
    test_name: str
    key: str

    def save_result(self, result: TraitResult, block_index: int | None = None) -> TraitResult:
        """Save `result`, and return it with its parts on disk instead of in memory."""
        name = self._get_file_name(result.trait, block_index)
        index = {
            "key": self.key,
            "trait": result.trait,
            "tables": list(result.tables),
            "parts": list(result.parts),
            "events": [[type(event).__name__, vars(event)] for event in result.events],
        }
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.writestr("index.json", json.dumps(index))
            for table_name, table in result.tables.items():
                archive.writestr(f"{table_name}.parquet", encode_parquet(table))
            for table_name, part in result.parts.items():
                archive.writestr(f"parts/{table_name}.parquet", part)
            archive.writestr("sketch", np.array(result.sketch, "<f4").tobytes())
        write_files(self.directory, {name: buffer.getvalue()})
        parts = _StoredParts(self.directory / name, self.key, list(result.parts))
        return dataclasses.replace(result, parts=parts)

    def load_result(self, trait: str, block_index: int | None = None) -> TraitResult | None:
        """Return None if the trait's file is missing, corrupt or from another run."""
        path = self.directory / self._get_file_name(trait, block_index)
        try:
            with zipfile.ZipFile(path) as archive:
                index = json.loads(archive.read("index.json"))
                if (index["key"], index["trait"]) != (self.key, trait):
                    return None
                # `read` verifies each member's CRC, so polars never parses corrupt bytes.
                members = {name: archive.read(name) for name in archive.namelist()}
            if not all(f"parts/{name}.parquet" in members for name in index["parts"]):
                return None
            return TraitResult(
                trait,
                {name: pl.read_parquet(members[f"{name}.parquet"]) for name in index["tables"]},
                [_decode_event(*event) for event in index["events"]],
                parts=_StoredParts(path, self.key, index["parts"]),
                sketch=np.frombuffer(members["sketch"], "<f4"),
            )
        except Exception:  # Corrupt headers make zipfile raise exceptions of many types.
            return None

    def remove_blocks(self, trait: str, block_count: int) -> None:
        for index in range(block_count):
            (self.directory / self._get_file_name(trait, index)).unlink(missing_ok=True)

    def _get_file_name(self, trait: str, block_index: int | None) -> str:
        suffix = "" if block_index is None else f"-block{block_index}"
        return f"{self.test_name}-{hashlib.sha256(trait.encode()).hexdigest()[:16]}{suffix}.zip"


def compute_run_key(*inputs: object) -> str:
    """Hash the contents of `inputs`, such as a cohort and a test, with the code's version."""
    return _hash_value([get_code_version(), *inputs]).hex()


def _decode_event(type_name: str, fields: dict[str, object]) -> Event:
    values = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
    return _EVENT_TYPES[type_name](**values)  # type: ignore[arg-type]


def _hash_value(value: object) -> bytes:
    if isinstance(value, pl.Series):
        value = value.to_frame()
    if isinstance(value, pl.DataFrame):
        value = [str(value.schema), value.hash_rows().to_numpy() if value.width else b""]
    elif isinstance(value, sparse.csr_array):
        value = [value.shape, value.indptr, value.indices, value.data]
    elif dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        value = [getattr(value, name) for name in names if name not in _UNKEYED_OPTIONS]
    elif isinstance(value, Mapping):
        value = list(value.items())

    if isinstance(value, list | tuple):
        value = b"".join(map(_hash_value, value))
    elif isinstance(value, np.ndarray):
        value = value.tobytes()
    return hashlib.sha256(value if isinstance(value, bytes) else repr(value).encode()).digest()
