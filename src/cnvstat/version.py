"""The version of cnvstat, and of the exact code that is running."""

import hashlib
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path

# The build derives it from the commit, as in 0.2.0.dev12+g1a2b3c4.
__version__ = version("cnvstat")

_REPOSITORY = Path(__file__).parents[2]


@cache
def get_code_version() -> str:
    """Return a string that differs whenever the code may compute other results.

    The version of an editable install is fixed when it is installed, so in a git checkout the
    current commit and the uncommitted changes are appended.
    """
    if not (_REPOSITORY / ".git").exists():
        return __version__
    digest = hashlib.sha256()
    for arguments in ["rev-parse", "HEAD"], ["diff", "HEAD", "--", "src"]:
        command = ["git", "-C", str(_REPOSITORY), *arguments]
        try:
            digest.update(subprocess.run(command, capture_output=True, check=True).stdout)
        except (OSError, subprocess.CalledProcessError):
            return __version__
    return f"{__version__}:{digest.hexdigest()[:16]}"
