"""The null model of related or repeated samples, with one variance component per trait."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cnvstat.array_types import FloatArray, IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.phenotypes import Phenotype, QuantitativeTrait
from cnvstat.events import Event, collect_events, record_choice, record_event
from cnvstat.formatting import format_count
from cnvstat.models.base import NullModel
from cnvstat.models.collapsed import CollapsedModel, build_averaging_matrix
from cnvstat.models.related import add_random_effect

IndependentFit = Callable[[AnalysisData, Sequence[FloatArray]], NullModel]


@dataclass(frozen=True)
class TraitFit:
    """The fit of a trait's prepared analysis, and the decisions that its other fits follow."""

    model: NullModel
    ratio: float
    is_collapsed: bool
    events: tuple[Event, ...] = ()


_trait_fits: "weakref.WeakKeyDictionary[AnalysisData, TraitFit]" = weakref.WeakKeyDictionary()


def fit_related_model(
    data: AnalysisData, background: Sequence[FloatArray], fit_independent: IndependentFit
) -> NullModel:
    """Fit `data` at the variance component of `data.origin`, which is estimated once."""
    origin = data.origin or data
    if (fit := _trait_fits.get(origin)) is None:
        with collect_events(defer=True) as log:
            fit = _fit_model(origin, (), fit_independent, None)
        fit = _trait_fits[origin] = replace(fit, events=tuple(log.events))
    # The first caller may discard its events, so each call records them. Logs skip repeats.
    for event in fit.events:
        record_event(event)
    names = "sample_indices", "phenotype", "covariates", "offset"
    if not background and all(getattr(data, name) is getattr(origin, name) for name in names):
        return fit.model
    return _fit_model(data, background, fit_independent, fit).model


def get_trait_fit(data: AnalysisData) -> TraitFit:
    """Return the fit of `data.origin`, after `fit_related_model` has been called for `data`."""
    return _trait_fits[data.origin or data]


def _fit_model(
    data: AnalysisData,
    background: Sequence[FloatArray],
    fit_independent: IndependentFit,
    known: TraitFit | None,
) -> TraitFit:
    structure, averaging = data.structure, None
    groups = None if structure is None else structure.groups
    # The variance component of one row per group is valid only for one row per group.
    can_collapse = known is None or known.is_collapsed
    if structure and groups is not None and can_collapse and _is_constant(data.phenotype, groups):
        averaging = build_averaging_matrix(groups)
        offset = averaging @ data.offset if isinstance(data.offset, np.ndarray) else data.offset
        covariates, background = averaging @ data.covariates, [averaging @ b for b in background]
        is_first = np.diff(np.maximum.accumulate(groups), prepend=-1) > 0
        data = replace(data.select_samples(is_first), covariates=covariates, offset=offset)
        if known is None:
            message = (
                f"{data.phenotype.name} is constant within the groups of {structure.source}, so "
                f"the tests compare {format_count(data.sample_count, 'group')}, each by the mean "
                "of its samples."
            )
            record_choice("collapsed_groups", data.sample_count, message)
    model, ratio = fit_independent(data, background), 0.0
    if data.structure is not None:
        matrix = data.structure.matrix
        matrix.record_repair()
        model, ratio = add_random_effect(model, matrix, None if known is None else known.ratio)
        if known is None:
            _record_variance_component(data.phenotype, ratio, ratio * matrix.diagonal.mean())
    if averaging is not None:
        model = CollapsedModel(model, averaging)
    return TraitFit(model, ratio, averaging is not None)


def _is_constant(phenotype: Phenotype, groups: IntArray) -> bool:
    """Return whether some of `groups` have several samples, and all have one trait value."""
    if groups.max() + 1 == groups.size:
        return False
    first_indices = np.unique(groups, return_index=True)[1][groups]
    arrays = (value for value in vars(phenotype).values() if isinstance(value, np.ndarray))
    return all(np.array_equal(values, values[first_indices]) for values in arrays)


def _record_variance_component(phenotype: Phenotype, ratio: float, variance: float) -> None:
    """`variance` is `ratio` times the mean diagonal of the relationship matrix."""
    if ratio == 0:
        detail = "is estimated as 0, so the tests equal those of independent samples"
    elif isinstance(phenotype, QuantitativeTrait):
        detail = (
            f"is {ratio:.3g} times the residual variance, or {variance / (1 + variance):.1%} of "
            "the variance that the covariates leave"
        )
    else:
        detail = f"is {ratio:.3g} on the scale of the linear predictor"
    message = f"Mixed model: the variance component of {phenotype.name} {detail}."
    record_choice("variance_component", float(f"{ratio:.6g}"), message)
