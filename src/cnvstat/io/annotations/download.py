"""Download and caching of UCSC's annotation tables."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cnvstat.errors import InputError
from cnvstat.events import record_note

_SERVER = "https://hgdownload.soe.ucsc.edu/goldenPath"
_TIMEOUT_SECONDS, _RETRY_COUNT = 30, 1


def fetch_annotation(
    build: str, validate: Callable[[Path], object], table: str = "refFlat"
) -> Path:
    """Return the file of UCSC's `table`. A download is cached only if `validate` does not raise."""
    import pooch

    directory = Path(os.environ.get("CNVSTAT_CACHE") or pooch.os_cache("cnvstat"))
    path = directory / f"{build}.{table}.txt.gz"
    if path.exists():
        return path
    server = os.environ.get("CNVSTAT_ANNOTATION_URL", _SERVER).rstrip("/")
    url = f"{server}/{build}/database/{table}.txt.gz"

    def download_file(url: str, target_path: str, registry: Any) -> None:
        pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(url, target_path, registry)
        validate(Path(target_path))
        # A temporary file is private, but other users may read the same cache.
        Path(target_path).chmod(0o644)

    record_note(f"Downloading {url} to {path}.")
    pooch.get_logger().setLevel("WARNING")
    try:
        # UCSC updates the file in place, so there is no hash to pin. run.json records the one used.
        registry, urls = {path.name: None}, {path.name: url}
        cache = pooch.Pooch(directory, "", registry, urls, retry_if_failed=_RETRY_COUNT)
        cache.fetch(path.name, downloader=download_file)
    except (OSError, ValueError) as error:
        content = "the genes" if table == "refFlat" else f"the table {table}"
        raise InputError(
            f"Cannot fetch {content} of {build} from {url} ({error}). "
            f"Download that file yourself, and save it as {path}."
        ) from error
    return path
