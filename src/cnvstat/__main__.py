"""The entry point of the `cnvstat` process."""

import gc
import os
import sys

from cnvstat.cli.app import main


def _limit_reserved_memory() -> None:
    """Under `ulimit -v`, make polars' allocator return the address space that it has freed."""
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            os.environ.setdefault("_RJEM_MALLOC_CONF", "retain:false")


def run_program() -> None:
    # The libraries create many long-lived objects. Scanning them for garbage during import, and
    # again at exit, would take a fifth of a short run.
    gc.set_threshold(200_000)
    _limit_reserved_memory()
    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run_program()
