"""The result tables of effects, parameters and draws."""

import numpy as np
import polars as pl

from cnvstat.methods.family.calls import DE_NOVO_THRESHOLD
from cnvstat.methods.family.designs import TRANSMISSION, Design
from cnvstat.methods.family.fitting import Fit, format_effect_name

_EFFECT_COLUMNS = ("beta", "se", "odds_ratio", "relative_risk", "ci_low", "ci_high", "p_positive")
_QUANTILES = (0.025, 0.5, 0.975)
_MIN_INFORMATIVE_GROUPS = 5
_OUTPUT_DRAW_COUNT = 100


def build_effect_table(design: Design, fit: Fit) -> pl.DataFrame:
    """Return a row per term of `design`. For an empty design, `fit` only supplies diagnostics."""
    is_transmission = design.test == TRANSMISSION
    rows = []
    for k, term in enumerate(design.terms):
        informative_count = 0.0 if design.is_empty else fit.informative_counts[k]
        estimates = dict.fromkeys(_EFFECT_COLUMNS, np.nan)
        if informative_count >= 0.5:
            beta = fit.draws[format_effect_name(term)]
            low, ratio, high = np.exp(np.quantile(beta, _QUANTILES))
            estimates |= {"beta": beta.mean(), "se": beta.std(), "p_positive": (beta > 0).mean()}
            estimates |= {"relative_risk" if is_transmission else "odds_ratio": ratio}
            estimates |= {"ci_low": low, "ci_high": high}
        notes = [_describe_information(design, informative_count)]
        if not fit.has_converged:
            notes.append(f"not converged in {fit.sweep_count:,} sweeps: increase --max-sweeps")
        rows.append(
            {
                "test": design.test,
                "origin": term,
                "n": design.individuals.size,
                "informative": informative_count,
                **estimates,
                "rhat": max(fit.rhat.values(), default=np.nan),
                "ess": min(fit.ess.values(), default=np.nan),
                "chain_gap": fit.chain_gap,
                "sweeps": fit.sweep_count,
                "converged": fit.has_converged,
                "note": "; ".join(filter(None, notes)) or None,
            }
        )
    return pl.DataFrame(rows, schema_overrides={"note": pl.String}).fill_nan(None)


def _describe_information(design: Design, informative_count: float) -> str:
    """Return the reason why an estimate is missing or prior-dominated, or an empty string."""
    if design.test == TRANSMISSION:
        empty_note = "no affected child is measured with both parents"
        uninformative_note = "no affected child has an informative transmission"
    elif design.test == "conditional":
        empty_note = "no sibship has both an affected and an unaffected child"
        uninformative_note = "no sibship differs in both status and copies"
    else:
        empty_note, uninformative_note = (
            "there are not both cases and controls to compare",
            "no carrier",
        )
    if design.is_empty:
        return empty_note
    if informative_count < 0.5:
        return uninformative_note
    return "few carriers: the prior matters" if informative_count < _MIN_INFORMATIVE_GROUPS else ""


def count_by_status(copies: pl.DataFrame, is_exposed: pl.Expr) -> pl.DataFrame:
    """Count measured individuals, carriers, children and de novo calls (at any marker)."""
    individuals = (
        copies.filter(pl.col("replicates") > 0)
        .group_by("FID", "IID", "status")
        .agg(
            carriers=is_exposed.any(),
            children=pl.col("p_de_novo").is_not_null().any(),
            de_novo=(pl.col("p_de_novo") > DE_NOVO_THRESHOLD).any(),
        )
    )
    columns = []
    for status in ("case", "control"):
        has_status = pl.col("status") == status
        columns.append(has_status.sum().alias(f"{status}s"))
        for count in ("carriers", "children", "de_novo"):
            columns.append((has_status & pl.col(count)).sum().alias(f"{status}_{count}"))
    return individuals.select(columns).cast(pl.Int64)


def build_parameter_table(fit: Fit) -> pl.DataFrame:
    """Return the posterior summary and diagnostics of each free parameter."""
    rows = [
        (name, x.mean(), x.std(), *np.quantile(x, _QUANTILES), fit.rhat[name], fit.ess[name])
        for name, x in fit.draws.items()
    ]
    names = ("parameter", "mean", "sd", "ci_low", "median", "ci_high", "rhat", "ess")
    return pl.DataFrame(rows, names, orient="row").fill_nan(None)


def build_draw_table(fit: Fit) -> pl.DataFrame:
    """Return 100 evenly spaced draws per chain of the effects and sigma."""
    names = [name for name in fit.draws if name.startswith(("beta", "sigma"))]
    draws = np.array([fit.draws[name] for name in names])
    thinning = draws.shape[2] // _OUTPUT_DRAW_COUNT
    draws = draws[:, :, thinning - 1 :: thinning]
    name, chain, step = np.indices(draws.shape).reshape(3, -1)
    return pl.DataFrame(
        {
            "parameter": pl.Series(names).gather(name),
            "chain": chain + 1,
            "sweep": (step + 1) * fit.sweep_count // _OUTPUT_DRAW_COUNT,
            "value": draws.ravel(),
        }
    )
