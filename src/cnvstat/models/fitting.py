"""Selection of the null model for a trait."""

from collections.abc import Sequence

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.phenotypes import BinaryTrait
from cnvstat.data.survival import SurvivalTrait
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import format_count
from cnvstat.models.base import NullModel
from cnvstat.models.cox import CoxModel
from cnvstat.models.design import Design, get_design
from cnvstat.models.interaction import InteractionModel
from cnvstat.models.linear import LinearModel
from cnvstat.models.logistic import LogisticModel
from cnvstat.models.related_fitting import fit_related_model
from cnvstat.models.weighted import WeightedLinearModel
from cnvstat.stats.risk_sets import RiskSets
from cnvstat.stats.variance import compute_heteroscedasticity_p, fit_relative_variance

# The variance is modelled if the test of equal variances has a smaller p-value.
HETEROSCEDASTICITY_LEVEL = 0.01


def fit_null_model(data: AnalysisData, background: Sequence[FloatArray] = ()) -> NullModel:
    """Fit the trait on its covariates and on `background`, a method's own per-sample terms."""
    if (interaction := data.spec.interaction) is not None:
        return InteractionModel(fit_null_model, data, background, interaction)
    if data.structure is None:
        return _fit_independent(data, background)
    return fit_related_model(data, background, _fit_independent)


def _fit_independent(data: AnalysisData, background: Sequence[FloatArray]) -> NullModel:
    phenotype, spec, design = data.phenotype, data.spec, get_design(data.covariates)
    mean_design = design
    if background:
        mean_design = Design(np.column_stack([data.covariates, *background]))
    model: NullModel
    if isinstance(phenotype, SurvivalTrait):
        sets = RiskSets.from_times(phenotype.values, phenotype.has_event, phenotype.entry)
        model = CoxModel.fit(sets, mean_design, data.offset)
        if spec.estimator != "log-f":
            record_note(f"--estimator has no effect on the time to event {phenotype.name}.")
        if spec.equal_variance:
            record_note(f"--equal-variance has no effect on the time to event {phenotype.name}.")
    elif isinstance(phenotype, BinaryTrait):
        model = LogisticModel.fit(phenotype.values, mean_design, data.offset, spec.estimator)
        if spec.equal_variance:
            record_note(f"--equal-variance has no effect on the binary trait {phenotype.name}.")
    else:
        model = LinearModel.fit(phenotype.values, mean_design, data.offset)
        if spec.estimator != "log-f":
            record_note(f"--estimator has no effect on the continuous trait {phenotype.name}.")
        if not spec.equal_variance:
            model = select_variance_model(model, design, phenotype.name)
    if count := model.uninformative_count:
        record_note(
            f"The covariates{' and the background' if background else ''} determine "
            f"{phenotype.name} in {format_count(count, 'sample')}, which therefore add nothing to "
            "this test."
        )
    return model


def select_variance_model(model: LinearModel, design: Design, trait: str) -> NullModel:
    """Return `model`, or its weighted refit if the variance depends on `design`'s covariates."""
    if (
        model.uninformative_count
        or compute_heteroscedasticity_p(model.residual, design.basis) >= HETEROSCEDASTICITY_LEVEL
    ):
        return model
    record_choice(
        "variance_model",
        "log-linear",
        f"The variance of {trait} depends on the covariates, so each sample is weighted by the "
        "inverse of its fitted variance.",
    )
    variance = fit_relative_variance(model.residual, design.basis)
    return WeightedLinearModel.from_ordinary_fit(model, variance)
