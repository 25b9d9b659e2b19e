"""The command line and the external requirements that all validation scripts have in common."""

import argparse
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path


class MissingRequirementError(Exception):
    """A peer program or the public data is unavailable. Smoke tests skip on this error."""


def make_parser(description):
    """Return a parser that has the option --smoke."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--smoke", action="store_true", help="run a tiny size; leave docs/ as is")
    return parser


def get_data_directory():
    """Return the public data directory, which CONTRIBUTING.md describes."""
    if "CNVSTAT_TEST_DATA" not in os.environ:
        raise MissingRequirementError("Set CNVSTAT_TEST_DATA to the public data directory.")
    return Path(os.environ["CNVSTAT_TEST_DATA"])


def require_program(name):
    """Return the path of the executable `name`."""
    if (path := shutil.which(name)) is None:
        raise MissingRequirementError(f"The program {name} is not on PATH. Install it.")
    return path


def has_r_package(name):
    """Return whether Rscript is on PATH and can load the package `name`."""
    command = ["Rscript", "-e", f"library({name})"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def require_r_package(name):
    """Return the path of Rscript, if it has the package `name`."""
    if not has_r_package(name):
        raise MissingRequirementError(f"Install R and its package {name}.")
    return require_program("Rscript")


def run_script(main):
    """Call `main` without cnvstat's notes, and report a missing requirement without a traceback."""
    logging.getLogger("cnvstat").setLevel(logging.ERROR)
    try:
        main()
    except MissingRequirementError as error:
        sys.exit(str(error))
