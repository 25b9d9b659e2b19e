"""Selection and writing of the report for a set of result tables."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import Choice
from cnvstat.execution.masking import mask_single_carriers
from cnvstat.execution.results import Results
from cnvstat.io.writers.files import write_files
from cnvstat.report.analysis import build_analysis_report
from cnvstat.report.dptest import build_dptest_report
from cnvstat.report.family import build_family_report
from cnvstat.report.findings import count_effective_traits
from cnvstat.report.page import Report, render_report_files
from cnvstat.report.phenome import build_scan_report
from cnvstat.report.provenance import add_choice_columns
from cnvstat.report.traits import build_index_report, iter_trait_tables
from cnvstat.report.trios import build_trio_report

_REPORT_BUILDERS: dict[str, Callable[[Mapping[str, pl.DataFrame]], Report]] = {
    "study": build_analysis_report,
    "trios": build_trio_report,
    "family": build_family_report,
    "dptest": build_dptest_report,
    "traits": build_scan_report,
}


def write_report(tables: Mapping[str, pl.DataFrame], out: str | Path) -> None:
    """Write report.html and its figures, from the tables of `analyze`, `family` or `dptest`."""
    write_files(out, build_report_files(tables))


def build_report_files(
    tables: Mapping[str, pl.DataFrame], command: str | None = None, choices: Iterable[Choice] = ()
) -> dict[str, str | bytes]:
    """Return the report's files by relative path. The page quotes `command` in its methods.

    The methods state the choices of `tables`, if it is a `Results`, and the further `choices`.
    """
    choices = [*choices, *(tables.choices if isinstance(tables, Results) else ())]
    # The table de_novo identifies samples.
    tables = mask_single_carriers({name: tables[name] for name in tables if name != "de_novo"})
    if "study" in tables:
        tables["study"] = add_choice_columns(tables["study"], choices)
    if len(tables.get("study", ())) > 1:
        files = render_report_files(build_index_report(tables), command)
        for directory, subset in iter_trait_tables(tables):
            report = build_analysis_report(subset, count_effective_traits(tables))
            trait_files = render_report_files(report, command)
            files |= {f"{directory}/{name}": file for name, file in trait_files.items()}
        return files
    for name, build_report in _REPORT_BUILDERS.items():
        if name in tables:
            return render_report_files(build_report(tables), command)
    raise InputError("A report requires all the tables that analyze, family or dptest returns.")
