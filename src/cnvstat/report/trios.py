"""The trio section of a report, and the report of trios alone."""

import polars as pl

from cnvstat.formatting import format_count
from cnvstat.report.analysis_text import describe_error_budget
from cnvstat.report.bounds import sort_by_p
from cnvstat.report.findings import FamilyResult, Tables, classify_results
from cnvstat.report.findings_text import describe_trio_tests
from cnvstat.report.page import Report, ReportTable, Section

TRIO_METHODS = (
    "A child's call was inherited if a parent's calls of its type covered half of it. Other calls "
    "were de novo if their probability, given the caller's error rate at their size and frequency, "
    "was at least 0.5. Transmission from heterozygous parents (Spielman et al. 1993) was tested by "
    "one-sided exact tests, in all calls by locus and otherwise in rare calls. The trio tests were "
    "corrected by Tarone's (1990) method."
)
TRIO_REFERENCES = [
    "Spielman RS, et al. (1993). Am J Hum Genet 52:506.",
    "Tarone RE (1990). Biometrics 46:515.",
]
# A test of fewer meioses cannot be significant, and describes single families.
_MIN_DISPLAYED_MEIOSES = 5


def build_trio_report(tables: Tables) -> Report:
    """Build the report of a run that has the trio tests alone."""
    summary = tables["trio_summary"]
    results = classify_results(tables, len(summary))
    result = results["trio_tests"]
    findings = describe_trio_tests(result.findings) or [
        "No association was found: no test is significant after correction."
    ]
    findings += [f"Only suggestive: {text}" for text in describe_trio_tests(result.suggestive)]
    trait = summary["trait"][0] if len(summary) == 1 else format_count(len(summary), "trait")
    return Report(
        "Inheritance of copy-number variants" + (f" and {trait}" if trait else ""),
        _describe_families(summary),
        findings,
        [build_trio_section(tables, result)],
        f"{TRIO_METHODS} {describe_error_budget(results, len(summary))}",
        TRIO_REFERENCES,
    )


def build_trio_section(tables: Tables, result: FamilyResult) -> Section:
    summary, tests = tables["trio_summary"], tables["trios"].with_columns(result.evidence)
    if len(summary) > 1:
        summary, tests = (table.rename({"trait": "outcome"}) for table in (summary, tests))
    count = pl.col("transmitted") + pl.col("untransmitted")
    transmission = tests.filter(
        (count >= _MIN_DISPLAYED_MEIOSES) | pl.col("evidence").is_not_null(), test="transmission"
    )
    # The mean size in one carrier is that sample's call.
    de_novo = tests.filter(pl.col("test") != "transmission").with_columns(
        pl.when(pl.col(f"{group}_carriers") > 1).then(f"{group}_mean")
        for group in ("case", "control")
    )
    return Section(
        "Trios",
        f"{_describe_families(summary)}. Missed and false calls lower the transmission rate, so "
        "only an excess is tested. The means of the de novo tests are the fraction of children "
        "with a de novo call, and a carrier's total length in kb.",
        tables=[
            ReportTable("Origin of the children's calls", summary, "trio_summary.tsv", True),
            ReportTable("De novo calls", de_novo, "trios.tsv", is_open=True),
            ReportTable("Transmission", sort_by_p(transmission.drop("test")), "trios.tsv"),
        ],
    )


def _describe_families(summary: pl.DataFrame) -> str:
    trio_count, duo_count = (
        f"a masked number of {noun}s" if count is None else format_count(count, noun)
        for noun, count in zip(("trio", "duo"), summary["trios", "duos"].row(0), strict=True)
    )
    return f"The calls were compared in {trio_count} and {duo_count}"
