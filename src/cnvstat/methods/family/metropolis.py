"""The Metropolis acceptance test, with step-size adaptation."""

import math

from cnvstat.array_types import FloatArray
from cnvstat.jit import jit

_TARGET_ACCEPTANCE_RATE = 0.44


@jit
def accept_proposal(
    log_ratio: float,
    uniform: float,
    step_sizes: FloatArray,
    parameter_index: int,
    adaptation_rate: float,
) -> bool:
    """Return whether log(uniform) < log_ratio, and adapt the proposal's step size in place.

    The log of `step_sizes[parameter_index]` changes by adaptation_rate · (accepted − 0.44), so an
    `adaptation_rate` of 0 disables adaptation.
    """
    is_accepted = math.log(uniform) < log_ratio
    step_sizes[parameter_index] *= math.exp(
        adaptation_rate * (is_accepted - _TARGET_ACCEPTANCE_RATE)
    )
    return is_accepted
