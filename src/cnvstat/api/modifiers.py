"""Resolution of the options `stratify` and `interaction`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import require_column
from cnvstat.data.covariates import resolve_covariates
from cnvstat.data.model_spec import ModelSpec
from cnvstat.data.modifiers import Interaction, Strata, require_level_count
from cnvstat.errors import InputError
from cnvstat.events import record_choice
from cnvstat.formatting import format_values
from cnvstat.models.interaction import MIN_CARRIERS
from cnvstat.options.finemap import FinemapOptions
from cnvstat.options.model import ModelOptions


def add_modifiers(
    cohort: Cohort, spec: ModelSpec, traits: Sequence[str], options: ModelOptions
) -> tuple[Cohort, ModelSpec]:
    """Return `cohort` without the samples that have no stratum, and `spec` with both columns."""
    # `analyze` derives these options from its own, so their class cannot reject --interaction.
    if isinstance(options, FinemapOptions):
        reason = "does not apply to finemap. Use it with scan, or select samples with --where"
        options.require_defaults("stratify", "interaction", reason=reason)
    if options.stratify is not None:
        column = _require_modifier(cohort, options.stratify, "--stratify", traits)
        strata = Strata.from_column(cohort.samples, column)
        require_level_count(len(strata.labels), column, "--stratify")
        if not (is_known := strata.codes >= 0).all():
            cohort = cohort.keep_samples(is_known, f"without a value for {column}")
        message = f"Strata of {column}: {format_values(strata.labels, 10)}."
        record_choice("strata", tuple(strata.labels), message)
        spec = replace(spec, stratify=column)
    if options.interaction is not None:
        column = _require_modifier(cohort, options.interaction, "--interaction", traits)
        if column == spec.stratify:
            raise InputError(f"{column!r} is constant in each stratum. Remove --interaction.")
        spec = _add_interaction(cohort, spec, column, options.min_cell_count)
    return cohort, spec


def _require_modifier(cohort: Cohort, name: str, flag: str, traits: Sequence[str]) -> str:
    if (column := require_column(cohort.samples, name, flag)) in traits:
        raise InputError(f"{column!r} is a trait, so it cannot also be the column of {flag}.")
    return column


def _add_interaction(
    cohort: Cohort, spec: ModelSpec, column: str, min_cell_count: int | None
) -> ModelSpec:
    """Also make `column` a covariate: without its main effect, the product would stand for it."""
    is_categorical = column in resolve_covariates(cohort.samples, (), spec.categorical)
    interaction = Interaction(column, is_categorical, min_cell_count)
    modifier = interaction.parse_modifier(cohort.samples)
    count = np.unique(modifier.values[modifier.is_known]).size
    require_level_count(count if modifier.levels else min(count, 2), column, "--interaction")
    message = (
        f"Interaction with {column} ({modifier.coding}). p_interaction is NA for a test with fewer "
        f"than {MIN_CARRIERS} carriers, or affected or unaffected ones"
        f"{', or with a masked count' if min_cell_count else ''}."
    )
    record_choice("interaction", column, message)
    covariates = ("auto",) if spec.covariates is None else spec.covariates
    return replace(spec, covariates=(*covariates, column), interaction=interaction)
