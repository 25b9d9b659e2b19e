"""Run the benchmarks, and rewrite their rows of the table in docs/benchmarks.md."""

import pkgutil
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.context import BenchmarkContext
from validation.script import make_parser, run_script

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
HEADER = """\
| Job | Seconds | MB | Peer | Peer's seconds | Times faster | Target |
|---|--:|--:|---|--:|--:|---|
"""


def find_groups():
    """Return the `JOBS` of each module of this package that defines them, by module name."""
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = {name: import_module(f"benchmarks.{name}") for name in names if name != "__main__"}
    return {name: module.JOBS for name, module in modules.items() if hasattr(module, "JOBS")}


def format_line(cells):
    return f"| {' | '.join(cells)} |\n"


def replace_group(page, name, lines):
    """Return the text `page` with new rows for one group, which is appended if it is new.

    The table ends the page, and a bold row starts each group.
    """
    text, table = page.split(HEADER)
    groups = dict(part.split("**", 1) for part in table.split("| **")[1:])
    groups[name] = format_line([""] * 7).removeprefix("| ") + "".join(lines)
    return text + HEADER + "".join(f"| **{name}**{rows}" for name, rows in groups.items())


def run_job(job, cohort_directory, smoke):
    """Print each row of `job` when it is measured, and yield it as a line of Markdown."""
    with tempfile.TemporaryDirectory() as output_directory:
        for cells in job(BenchmarkContext(cohort_directory, Path(output_directory), smoke)):
            print(line := format_line(cells), end="", flush=True)
            yield line


def main(arguments=None):
    groups, parser = find_groups(), make_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=groups, default=groups)
    parser.add_argument("--cohorts", type=Path, help="a directory that caches simulated cohorts")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as temporary_directory:
        cache = options.cohorts or Path(temporary_directory)
        for name in options.only:
            lines = [line for job in groups[name] for line in run_job(job, cache, options.smoke)]
            if not options.smoke:
                PAGE.write_text(replace_group(PAGE.read_text(), name, lines))


if __name__ == "__main__":
    run_script(main)
