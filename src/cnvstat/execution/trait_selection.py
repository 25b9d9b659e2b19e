"""Expansion of trait names and patterns into sample-sheet columns."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import polars as pl

from cnvstat.data.automatic_covariates import find_automatic_columns
from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import find_column, require_column
from cnvstat.data.covariates import resolve_covariates
from cnvstat.data.event_pairing import expand_survival_options
from cnvstat.data.survival import SurvivalColumns
from cnvstat.data.trait_encoding import get_trait_column
from cnvstat.errors import InputError
from cnvstat.formatting import format_values
from cnvstat.io.samples.parents import list_parent_columns
from cnvstat.options.gene_sets import EnrichOptions
from cnvstat.options.model import ModelOptions


def resolve_traits(cohort: Cohort, options: ModelOptions) -> list[str]:
    """Return the distinct columns of `options.trait`. Patterns skip columns with another role."""
    samples, trait = cohort.samples, options.trait
    if trait is None or (isinstance(trait, str) and find_column(samples, trait)):
        return [get_trait_column(samples, trait)]
    parts: Sequence[str] = trait.split(",") if isinstance(trait, str) else trait
    candidates = _list_candidate_columns(samples, options)
    covariates = options.get_covariate_names()
    automatic = find_automatic_columns(cohort) if covariates is None or "auto" in covariates else {}
    names = []
    for part in filter(None, map(str.strip, parts)):
        if find_column(samples, part) or not set(part) & set("*?["):
            names.append(require_column(samples, part, "--trait"))
        elif matches := [name for name in candidates if fnmatchcase(name.lower(), part.lower())]:
            # A pattern that matches nothing else, such as 'PC*', is meant to select covariates.
            names += [name for name in matches if name not in automatic] or matches
        else:
            columns = format_values(samples.columns[1:], 30)
            raise InputError(f"--trait {part} matches none of {columns}.")
    if not names:
        raise InputError("The list of traits is empty.")
    return list(dict.fromkeys(names))


def resolve_survival_columns(
    cohort: Cohort, traits: Sequence[str], options: ModelOptions
) -> dict[str, SurvivalColumns | None]:
    """Return the event and entry columns that `options` specifies for each of `traits`."""
    if options.event is None:
        return {}
    patterns = options.trait.split(",") if isinstance(options.trait, str) else options.trait or ()
    return expand_survival_options(cohort.samples, traits, patterns, options.event, options.entry)


def _list_candidate_columns(samples: pl.DataFrame, options: ModelOptions) -> list[str]:
    reserved = ["sample", "FID", "IID", *list_parent_columns(samples.columns)]
    listed = [name for name in options.get_covariate_names() or () if name != "auto"]
    reserved += resolve_covariates(samples, listed, options.categorical or ())
    if isinstance(options, EnrichOptions) and options.dataset is not None:
        reserved.append(options.dataset)
    if options.offset is not None:
        reserved += [str(options.offset).replace("{trait}", name) for name in samples.columns]
    for option in filter(None, [options.event, options.entry]):
        for template in option.partition("=")[0].split(","):
            reserved += [template.replace("{trait}", name) for name in samples.columns]
            reserved += [n for n in samples.columns if fnmatchcase(n.lower(), template.lower())]
    reserved += filter(None, [options.stratify, options.interaction])
    reserved_keys = {name.casefold() for name in reserved}
    return [name for name in samples.columns if name.casefold() not in reserved_keys]
