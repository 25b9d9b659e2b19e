"""Running the command line from tests."""

import sys

import polars as pl

from cnvstat.cli.app import main


def run_cli(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def build_command_line(*arguments):
    """Return the command line that runs cnvstat in a subprocess."""
    return [sys.executable, "-m", "cnvstat", *map(str, arguments)]


def read_tsv(path):
    return pl.read_csv(path, separator="\t", null_values="NA", infer_schema_length=None)


def get_input_arguments(directory):
    """Return the arguments that specify the files of `cnvstat simulate`."""
    sheet, genes = directory / "samples.tsv", directory / "genes.txt"
    return directory / "calls.tsv", "--samples", sheet, "--genes", genes
