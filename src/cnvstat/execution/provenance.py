"""run.json: the record from which a run can be described and repeated."""

from collections.abc import Mapping
from hashlib import file_digest
from pathlib import Path
from typing import Any

from cnvstat.events import Choice, EventLog, Exclusion, Failure
from cnvstat.version import __version__

RUN_FILE = "run.json"
RunRecord = dict[str, Any]


def build_run_record(command: str, options: Mapping[str, object], log: EventLog) -> RunRecord:
    """Return the contents of run.json, except its files. `options` has the value of each flag."""
    return {
        "version": __version__,
        "command": command,
        "options": options,
        "seed": options["seed"],
        "inputs": [{"path": path, "sha256": hash_file(path)} for path in log.input_paths],
        "dropped": [
            {
                "step": exclusion.reason,
                "calls": exclusion.call_count,
                "people": exclusion.sample_count,
                "records": exclusion.record_count,
                "trait": exclusion.trait,
            }
            for exclusion in log.get_events(Exclusion)
        ],
        "choices": [
            {"name": choice.name, "value": choice.value, "trait": choice.trait}
            for choice in log.get_events(Choice)
        ],
        "failures": [
            {"trait": failure.trait, "reason": failure.reason, "unexpected": failure.is_unexpected}
            for failure in log.get_events(Failure)
        ],
        "notes": list(log.messages),
    }


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the file at `path`, in hexadecimal."""
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
