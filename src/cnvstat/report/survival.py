"""The figures of the signals of a time to event."""

import polars as pl

from cnvstat.report.findings import Tables
from cnvstat.report.findings_text import format_p_value
from cnvstat.report.page import ReportFigure
from cnvstat.report.plots.survival import plot_survival
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL


def build_survival_figures(tables: Tables) -> list[ReportFigure]:
    """Return the Kaplan-Meier figure of each signal in the table `survival_curves`."""
    if "survival_curves" not in tables:
        return []
    curves = tables["survival_curves"].filter(pl.col("signal").is_not_null())
    return [
        ReportFigure(
            f"survival_{number}",
            plot_survival(curve, label=tables["study"]["trait"][0]),
            f"Signal {number}: Kaplan-Meier curves with 95% bands, not adjusted for covariates. "
            + _describe_proportional_hazards(curve["p_proportional_hazards"][0]),
        )
        for (number,), curve in curves.group_by("signal", maintain_order=True)
    ]


def _describe_proportional_hazards(p: float | None) -> str:
    if p is None:
        return "There are too few events to check that the hazards are proportional."
    if p <= SIGNIFICANCE_LEVEL:
        return (
            f"The hazards are not proportional (p = {format_p_value(p)}), so the hazard ratio is "
            "an average over the follow-up."
        )
    return f"There is no evidence against proportional hazards (p = {format_p_value(p)})."
