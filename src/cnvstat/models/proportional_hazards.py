"""The check that a regressor's hazard ratio is constant over time."""

import numpy as np
from scipy.special import chdtrc

from cnvstat.array_types import FloatArray
from cnvstat.models.cox import CoxModel
from cnvstat.models.logistic import MIN_CELL_COUNT
from cnvstat.stats.partial_likelihood import compute_derivatives, compute_risk_set_means
from cnvstat.stats.risk_sets import RiskSets, sum_over_events


def compute_proportional_hazards_p(
    sets: RiskSets, covariates: FloatArray, regressor: FloatArray, offset: FloatArray | float = 0.0
) -> float:
    """Return the score test of `regressor` × the rank of the event time (Grambsch and Therneau).

    The result is NaN if fewer than `MIN_CELL_COUNT` events have a value other than the median.
    """
    has_event = sets.event > 0
    if np.count_nonzero(regressor[has_event] != np.median(regressor[has_event])) < MIN_CELL_COUNT:
        return np.nan
    model = CoxModel.fit(sets, np.column_stack([covariates, regressor]), offset)
    hazards, design = model.hazards, model.covariates
    ranks = sets.stop[has_event] / model.event_count
    powers = np.sort(ranks)[:, None] ** [1, 2]
    means = compute_risk_set_means(sets, hazards, np.column_stack([design, regressor]))
    weights = hazards.risk[:, None] * sum_over_events(sets, powers / hazards.risk_sums[:, None])
    score = ranks @ regressor[has_event] - powers[:, 0] @ means[:, -1]
    cross = (weights[:, 0] * regressor) @ design - (powers[:, 0] * means[:, -1]) @ means[:, :-1]
    variance = weights[:, 1] @ regressor**2 - powers[:, 1] @ means[:, -1] ** 2
    information = compute_derivatives(sets, hazards, design)[1]
    variance -= cross @ np.linalg.lstsq(information, cross)[0]
    return float(chdtrc(1, score**2 / variance)) if variance > 1e-9 else np.nan
