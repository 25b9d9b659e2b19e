"""The extension of a model of independent samples by the random effect of relatives."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from cnvstat.array_types import FloatArray
from cnvstat.data.relatedness.base import Relatedness
from cnvstat.errors import InputError
from cnvstat.models.base import NullModel
from cnvstat.models.cox import CoxModel
from cnvstat.models.linear import LinearModel
from cnvstat.models.logistic import LogisticModel
from cnvstat.models.mixed import LinearMixedModel, MixedModel
from cnvstat.models.variance_component import (
    estimate_linear_ratio,
    fit_linear,
    fit_quasi_likelihood,
)
from cnvstat.models.weighted import WeightedLinearModel


def add_random_effect(
    model: NullModel, matrix: Relatedness, ratio: float | None = None
) -> tuple[NullModel, float]:
    """Refit `model` with a random effect whose covariance is τ `matrix`.

    Args:
        ratio: τ, relative to the residual variance if the model has one. None estimates it.

    Returns:
        The mixed model, or `model` itself if τ is 0; and τ.

    Raises:
        InputError: If the fit does not converge.
    """
    if ratio == 0 or model.uninformative_count == model.residual.size:
        return model, 0.0
    match model:
        case WeightedLinearModel():
            standardized, ratio = add_random_effect(model.standardized, matrix, ratio)
            return WeightedLinearModel(standardized, model.scale), ratio
        case LinearModel():
            return _fit_linear_mixed(model, matrix, ratio)
        case LogisticModel():
            return _fit_logistic_mixed(model, matrix, ratio)
        case CoxModel():
            return _fit_frailty(model, matrix, ratio)
    raise InputError("This type of trait has no mixed model. Pass --relatives exclude.")


def _fit_linear_mixed(
    model: LinearModel, matrix: Relatedness, ratio: float | None
) -> tuple[NullModel, float]:
    if ratio is None:
        ratio = estimate_linear_ratio(model.residual, model.design.basis, matrix)
    if ratio == 0:
        return model, ratio
    fit = fit_linear(model.residual, model.design.basis, matrix, ratio)
    return LinearMixedModel(model.design, fit, 1 + ratio * matrix.diagonal.mean()), ratio


def _fit_logistic_mixed(
    model: LogisticModel, matrix: Relatedness, ratio: float | None
) -> tuple[NullModel, float]:
    log_odds, is_informative = logit(model.mean), model.weight > 0

    def compute_mean(change: FloatArray | float) -> FloatArray:
        return np.where(is_informative, expit(log_odds + change).clip(1e-15, 1 - 1e-15), model.y)

    def compute_response(change: FloatArray) -> tuple[FloatArray, FloatArray]:
        mean = compute_mean(change)
        return model.y - mean, mean * (1 - mean)

    fit = fit_quasi_likelihood(compute_response, model.basis, matrix, ratio)
    if fit.ratio == 0:
        return model, 0.0
    conditional = LogisticModel.from_probabilities(
        model.y, compute_mean(fit.predictor), model.basis
    )
    return MixedModel(replace(conditional, estimator=model.estimator), fit), fit.ratio


def _fit_frailty(
    model: CoxModel, matrix: Relatedness, ratio: float | None
) -> tuple[NullModel, float]:
    """Fit a log-normal frailty as a Poisson mixed model, with a new baseline hazard per step."""

    def compute_response(change: FloatArray) -> tuple[FloatArray, FloatArray]:
        shifted = model.shift_predictor(change)
        return shifted.residual, shifted.weight

    fit = fit_quasi_likelihood(compute_response, model.basis, matrix, ratio)
    if fit.ratio == 0:
        return model, 0.0
    conditional = CoxModel.fit(model.sets, model.covariates, model.predictor + fit.predictor)
    return MixedModel(conditional, fit), fit.ratio
