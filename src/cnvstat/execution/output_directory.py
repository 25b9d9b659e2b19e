"""The runs that share an output directory: their records, and removal of stale results.

run.json describes the latest run. When another command replaces it, it is kept as
`<command>.run.json`, so the directory has one record of each command.
"""

import json
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from cnvstat.events import logger
from cnvstat.execution.provenance import RUN_FILE, RunRecord, hash_file
from cnvstat.io.writers.files import Content, stage_files

_COMMAND_PATTERN = re.compile("[a-z]+( [a-z]+)?")


def write_run(
    directory: Path,
    files: Mapping[str, Content],
    record: RunRecord,
    input_paths: Collection[Path],
    *,
    remove_stale: bool,
) -> list[str]:
    """Write `files` and `record`, all or none. Return the names of the results that were removed.

    Args:
        remove_stale: Remove the unmodified files of the command's previous run that this run does
            not write. Those that remain are recorded under "stale", for a later run to remove.
    """
    command = record["command"]
    with stage_files(directory, input_paths) as staged:
        staged.add_files(files)
        hashes = {name: hash_file(path) for name, path in staged.paths.items()}
        # Read last, so that a command that finished meanwhile in this directory is included.
        latest, records = _read_record(directory / RUN_FILE), _read_archived_records(directory)
        if latest is not None:
            records[latest["command"]] = latest
            if latest["command"] != command:
                staged.add_files({_get_archive_name(latest["command"]): _format_record(latest)})
        previous = records.pop(command, {})
        # Another command may have written the same contents to the same name.
        shared = {item for other in records.values() for item in _get_hashes(other).items()}
        stale = {
            name: digest
            for name, digest in (_get_hashes(previous, "stale") | _get_hashes(previous)).items()
            if name not in files
            and (name, digest) not in shared
            and _is_unmodified(directory, name, digest)
        }
        inputs = {path.resolve() for path in input_paths}
        removable = [
            name for name in stale if remove_stale and (directory / name).resolve() not in inputs
        ]
        remaining = {name: stale[name] for name in sorted(stale.keys() - removable)}
        record = record | {"files": list(files), "sha256": hashes, "stale": remaining}
        staged.add_files({RUN_FILE: _format_record(record)})
    superseded = directory / _get_archive_name(command)
    if _is_archive(superseded) and superseded.resolve() not in inputs:
        _remove_file(directory, superseded.name)
    return [name for name in removable if _remove_file(directory, name)]


def _get_archive_name(command: str) -> str:
    return f"{command.replace(' ', '_')}.{RUN_FILE}"


def _format_record(record: RunRecord) -> str:
    return json.dumps(record, indent=2, default=str) + "\n"


def _read_record(path: Path) -> RunRecord | None:
    """Return None if the file is missing, corrupt or from another program."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record: RunRecord = json.loads(path.read_bytes())
        if _COMMAND_PATTERN.fullmatch(record["command"]):
            return record
    return None


def _is_archive(path: Path) -> bool:
    record = _read_record(path)
    return record is not None and path.name == _get_archive_name(record["command"])


def _read_archived_records(directory: Path) -> dict[str, RunRecord]:
    records = map(_read_record, filter(_is_archive, directory.glob(f"*.{RUN_FILE}")))
    return {record["command"]: record for record in records if record is not None}


def _get_hashes(record: RunRecord, key: str = "sha256") -> dict[str, str]:
    hashes = record.get(key)
    return {name: str(hashes[name]) for name in hashes} if isinstance(hashes, dict) else {}


def _is_unmodified(directory: Path, name: str, digest: str) -> bool:
    """Return whether `name` is a file inside `directory`, not a link, with the hash `digest`."""
    with suppress(OSError, ValueError):
        root = directory.resolve()
        path = root / name
        if path.resolve() == path and path.is_relative_to(root) and path.is_file():
            return hash_file(path) == digest
    return False


def _remove_file(directory: Path, name: str) -> bool:
    """Remove a file and the subdirectories that it leaves empty. Return whether it was removed."""
    path = directory / name
    try:
        path.unlink()
    except OSError as error:
        logger.warning(f"Cannot remove {path}, which is from an earlier run: {error.strerror}.")
        return False
    with suppress(OSError):
        os.removedirs(path.parent)  # Stops at `directory`, which contains run.json.
    return True
