"""The report of `family`. No report identifies individuals other than its de novo candidates."""

import polars as pl

from cnvstat.formatting import format_count, join_with_and
from cnvstat.methods.family.calls import DE_NOVO_THRESHOLD
from cnvstat.report.findings import Tables
from cnvstat.report.findings_text import Row
from cnvstat.report.page import Report, ReportFigure, ReportTable, Section, format_cell
from cnvstat.report.plots.family import MAX_MARKERS, plot_measurements, plot_posterior, plot_trace

_MAX_NAMED_FINDINGS, _MAX_POSTERIOR_FIGURES = 5, 4
_CANDIDATE_COLUMNS = (
    "FID",
    "IID",
    "marker",
    "status",
    "measured",
    "copies",
    "^p_de_novo.*$",
    "likely_swap",
)
_METHODS = (
    "Copy numbers, de novo events and their effects were inferred jointly from the replicate "
    "measurements and the pedigrees, by Markov chain Monte Carlo in a Bayesian model after Wang et "
    "al. (2013), with the settings of the command. Association was assessed by the {} likelihood. "
    "Intervals are 95% credible intervals, not corrected for the number of markers. Convergence "
    "was judged by R-hat and the effective sample size."
)


def build_family_report(tables: Tables) -> Report:
    effects, copies = tables["family"], tables["copies"]
    certainty = (pl.col("p_positive") - 0.5).abs()
    ranked = effects.drop_nulls("beta").sort(certainty, descending=True, maintain_order=True)
    events = copies.filter(pl.col("p_de_novo") > DE_NOVO_THRESHOLD).select(_CANDIDATE_COLUMNS)
    events = events.sort("p_de_novo", descending=True, maintain_order=True)
    marker_count = copies["marker"].n_unique()
    caption = "Each point is one individual at one marker, coloured by the called copy number."
    caption += f" The first {MAX_MARKERS} markers are shown." * (marker_count > MAX_MARKERS)
    sections = [
        Section(
            "Copy numbers",
            "Copy numbers were called jointly from each individual's measurements and those of "
            f"their relatives. An event was called de novo if its probability exceeded "
            f"{DE_NOVO_THRESHOLD}.",
            [ReportFigure("measurements", plot_measurements(copies), caption)],
            [ReportTable("De novo candidates", events, "copies.tsv", is_open=True)],
        ),
        Section(
            "Association",
            "Estimates account for the uncertainty of the calls. The figures show the effects "
            "with the strongest evidence; the trace of a well-mixed chain is stationary.",
            _build_posterior_figures(ranked, tables.get("draws")),
            [ReportTable("Effects", effects, "family.tsv", is_open=True)],
        ),
    ]
    sample_count, family_count = copies.select("FID", "IID").n_unique(), copies["FID"].n_unique()
    return Report(
        "Copy numbers in families",
        f"{format_count(sample_count, 'individual')} in "
        f"{format_count(family_count, 'family', 'families')}, at "
        f"{format_count(marker_count, 'marker')}",
        _describe_findings(ranked, effects, events),
        sections,
        _METHODS.format(join_with_and(effects["test"].unique(maintain_order=True).to_list())),
        ["Wang et al. (2013). Front Genet 4:185."],
    )


def _describe_findings(
    ranked: pl.DataFrame, effects: pl.DataFrame, events: pl.DataFrame
) -> list[str]:
    significant = ranked.filter((pl.col("ci_low") > 1) | (pl.col("ci_high") < 1))
    findings = [_describe_effect(row) for row in significant.head(_MAX_NAMED_FINDINGS).to_dicts()]
    if len(significant) > _MAX_NAMED_FINDINGS:
        findings.append(f"In all, {len(significant):,} of {len(ranked):,} intervals exclude 1.")
    if not findings:
        reason = "every 95% interval includes 1" if len(ranked) else "no effect could be estimated"
        findings.append(f"No association was found: {reason}.")
    by_status = [
        format_count(len(events.filter(status=name)), name) for name in ("case", "control")
    ]
    findings.append(
        f"{format_count(len(events), 'de novo event')} called: in {' and '.join(by_status)}."
        if len(events)
        else "No de novo event was called."
    )
    if swap_count := events.filter("likely_swap").select("FID", "IID").n_unique():
        findings.append(f"Likely sample swaps, with events at many markers: {swap_count:,}.")
    if unconverged_count := effects.filter(~pl.col("converged"))["marker"].n_unique():
        findings.append(
            f"The chains have not converged for {format_count(unconverged_count, 'marker')}."
        )
    return findings


def _describe_effect(row: Row) -> str:
    variants = "variants" if row["origin"] == "all" else f"{row['origin']} variants"
    effect = f"an odds ratio of {format_cell(row['odds_ratio'])}"
    if row["odds_ratio"] is None:
        effect = f"a relative risk of {format_cell(row['relative_risk'])}"
    details = [
        f"95% interval {format_cell(row['ci_low'])} to {format_cell(row['ci_high'])}",
        row["note"],
    ]
    return (
        f"{row['marker']}, {row['test']} test: {variants} have {effect} "
        f"({'; '.join(filter(None, details))})."
    )


def _build_posterior_figures(
    ranked: pl.DataFrame, draws: pl.DataFrame | None
) -> list[ReportFigure]:
    figures = []
    for number, row in enumerate(ranked.head(_MAX_POSTERIOR_FIGURES).to_dicts(), start=1):
        parameter = "beta" if row["origin"] == "all" else f"beta {row['origin']}"
        if draws is not None and len(
            subset := draws.filter(marker=row["marker"], test=row["test"], parameter=parameter)
        ):
            diagnostics = f"Trace plot: R-hat {row['rhat']:.3f}, {row['ess']:,.0f} effective draws."
            figures.append(
                ReportFigure(f"posterior_{number}", plot_posterior(subset), _describe_effect(row))
            )
            figures.append(ReportFigure(f"trace_{number}", plot_trace(subset), diagnostics))
    return figures
