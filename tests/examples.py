"""Execution of the `sh` and `python` code blocks of a Markdown page."""

import re
import shlex

import polars as pl

import cnvstat
from tests.commands import run_cli

_CODE_BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def list_example_pages(pages):
    return [page for page in pages if _CODE_BLOCK.search(page.read_text())]


def run_examples(page):
    """Run the blocks of `page` in order, in the working directory and in one namespace."""
    namespace = {"cnvstat": cnvstat, "pl": pl}
    for language, code in _CODE_BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, namespace)
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line)
            assert program == "cnvstat"
            run_cli(*arguments)
