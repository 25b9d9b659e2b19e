"""Initialisation of the chains, and sampling until they converge."""

import zlib
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cnvstat.array_types import FloatArray
from cnvstat.methods.family.dataset import FamilyData
from cnvstat.methods.family.designs import Design
from cnvstat.methods.family.inheritance import POISSON_ALLELES, RATE_PRIOR
from cnvstat.methods.family.peeling import Matings
from cnvstat.methods.family.robust_noise import to_log2_ratios
from cnvstat.methods.family.sweeps import (
    INHERITED_VARIANT,
    MARKER_PARAMETERS,
    ModelData,
    initialize_chain,
    run_sweeps,
)
from cnvstat.options.family import MIN_SWEEPS, FamilyModelOptions
from cnvstat.parallel import parallel_map
from cnvstat.stats.convergence import compute_bulk_ess, compute_rhat

CHAIN_COUNT, WARM_UP_SWEEPS = 4, 250
MAX_RHAT, MIN_ESS, MAX_CHAIN_GAP = 1.01, 400, 0.25
_MAX_STORED_DRAWS = 2000
# The prior SD of the offset, and the mean and SD of the slope. Arrays compress log2 ratios.
_PCR_PRIORS, _RATIO_PRIORS = (0.3, 1.0, 0.1), (0.1, 0.8, 0.2)


@dataclass(frozen=True, eq=False)
class Fit:
    """The posterior sample of one design.

    Attributes:
        sweep_count: The length of each chain after warm-up.
        draws: Each free parameter's evenly thinned draws, of shape (chains, draws).
        informative_counts: The posterior mean number of informative groups, by term.
        state_probabilities: `StateCounts` divided by `sweep_count`, of shape (chains, individuals,
            states). Empty unless the fit calls copy numbers.
    """

    design: Design
    sweep_count: int
    draws: dict[str, FloatArray]
    informative_counts: FloatArray
    state_probabilities: FloatArray

    @cached_property
    def rhat(self) -> dict[str, float]:
        return {name: compute_rhat(draws) for name, draws in self.draws.items()}

    @cached_property
    def ess(self) -> dict[str, float]:
        return {name: compute_bulk_ess(draws) for name, draws in self.draws.items()}

    @property
    def chain_gap(self) -> float:
        """The largest difference between two chains in any individual's state probability."""
        return (
            float(np.ptp(self.state_probabilities, axis=0).max())
            if self.state_probabilities.size
            else np.nan
        )

    @property
    def has_converged(self) -> bool:
        return (
            all(value <= MAX_RHAT for value in self.rhat.values())
            and all(value >= MIN_ESS for value in self.ess.values())
            and not self.chain_gap > MAX_CHAIN_GAP
        )


def format_effect_name(term: str) -> str:
    """Return the parameter name of a term's effect."""
    return "beta" if term == "all" else f"beta {term}"


def fit_design(
    data: FamilyData, design: Design, options: FamilyModelOptions, *, call_copies: bool
) -> Fit:
    """Double the chains' length until they converge or reach `options.max_sweeps`.

    If `call_copies`, `data` must have one marker, whose states and parameters are also monitored.
    """
    model, initial_parameters = _build_model_data(data, design, options)
    # The seed depends on the marker's name, so its result is independent of the other markers.
    key = zlib.crc32("\t".join([design.test, *data.markers]).encode())
    rngs = np.random.default_rng([options.seed, key]).spawn(CHAIN_COUNT)
    chains = [initialize_chain(model, initial_parameters, rng) for rng in rngs]
    state_counts = np.zeros(
        (CHAIN_COUNT, len(data.pedigree), INHERITED_VARIANT + 1), dtype=np.int32
    )
    coefficient_count, term_count = design.groups.prior_sd.size, len(design.terms)
    column_count = coefficient_count + term_count + len(MARKER_PARAMETERS)
    columns = _find_free_columns(model, design, call_copies)

    def advance_chain(
        chain_index: int, sweep_count: int, thinning: int, is_warm_up: bool = False
    ) -> FloatArray:
        thinned, block = [], np.empty((WARM_UP_SWEEPS, column_count))
        for completed in range(0, sweep_count, WARM_UP_SWEEPS):
            run_sweeps(
                model,
                chains[chain_index],
                is_warm_up,
                block,
                state_counts[chain_index],
                rngs[chain_index],
            )
            thinned.append(block[-(completed + 1) % thinning :: thinning].copy())
        return np.vstack(thinned)

    def run_chains(sweep_count: int, thinning: int = 1, is_warm_up: bool = False) -> FloatArray:
        advance = partial(
            advance_chain, sweep_count=sweep_count, thinning=thinning, is_warm_up=is_warm_up
        )
        return np.array(
            list(parallel_map(advance, range(CHAIN_COUNT), options.threads, "Sampling"))
        )

    run_chains(WARM_UP_SWEEPS, is_warm_up=True)
    state_counts[:] = 0
    sweep_count, draws = MIN_SWEEPS, run_chains(MIN_SWEEPS)
    while True:
        result = Fit(
            design,
            sweep_count,
            {name: draws[:, :, column].copy() for name, column in columns.items()},
            draws[:, :, coefficient_count : coefficient_count + term_count].mean(axis=(0, 1)),
            state_counts / sweep_count if call_copies else np.empty(0),
        )
        if 2 * sweep_count > options.max_sweeps or result.has_converged:
            return result
        if draws.shape[1] == _MAX_STORED_DRAWS:
            draws = draws[:, 1::2]
        draws = np.hstack([draws, run_chains(sweep_count, thinning=sweep_count // draws.shape[1])])
        sweep_count *= 2


def _build_model_data(
    data: FamilyData, design: Design, options: FamilyModelOptions
) -> tuple[ModelData, FloatArray]:
    """Return the model data, and initial parameters of shape (markers, MARKER_PARAMETERS)."""
    pedigree, is_robust = data.pedigree, options.noise == "robust"
    marker = data.wells["marker"].rle_id().cast(int).to_numpy()
    keys = np.arange(marker[-1] + 1)[:, None] * len(pedigree) + np.arange(len(pedigree) + 1)
    well_offsets = np.searchsorted(marker * len(pedigree) + data.well_individuals, keys)
    estimates = data.wells["estimate"].to_numpy(writable=True)
    values = to_log2_ratios(estimates) if is_robust else estimates
    is_ratio = data.wells["is_ratio"].to_numpy()[well_offsets[:, 0]]
    model = ModelData(
        family_offsets=np.searchsorted(pedigree.family, np.arange(pedigree.family[-1] + 2)),
        matings=Matings.from_pedigree(pedigree),
        groups=design.groups,
        values=values,
        well_offsets=well_offsets,
        is_replicated=np.diff(well_offsets).max(axis=1) > 1,
        calibration_priors=np.where(is_ratio[:, None], _RATIO_PRIORS, _PCR_PRIORS),
        is_robust=is_robust,
        learn_alleles=options.alleles == "learned",
        learn_rates=options.de_novo_rate is None,
    )
    alleles = (0.02, 0.95, 0.02, 0.01) if model.learn_alleles else POISSON_ALLELES
    rate = options.de_novo_rate
    rates = RATE_PRIOR / RATE_PRIOR.sum() if rate is None else (1 - 2 * rate, rate, rate)
    initial_parameters = []
    for k, (first, end) in enumerate(well_offsets[:, [0, -1]]):
        # A median far from two copies indicates a common variant, not an offset.
        median = np.median(values[first:end])
        offset, tau = median * (abs(median) < 0.5), 0.05 * model.is_replicated[k]
        initial_parameters.append(
            [0.15, tau, 0.4, offset, model.calibration_priors[k, 1], *alleles, *rates]
        )
    return model, np.array(initial_parameters)


def _find_free_columns(model: ModelData, design: Design, call_copies: bool) -> dict[str, int]:
    """Map the name of each monitored free parameter to its column in a chain's draws."""
    names = [
        *map(format_effect_name, design.terms),
        *(f"coefficient {n}" for n in design.adjustment_names),
    ]
    columns = {} if design.is_empty else {name: k for k, name in enumerate(names)}
    if design.groups.has_shared_effect:
        columns["family_sd"] = len(names)
    is_fixed = {"no_event": True, "tau": not (model.is_robust and model.is_replicated[0])}
    is_fixed |= dict.fromkeys(["kappa", "offset", "slope"], not model.is_robust)
    is_fixed |= {f"allele_{copies}": not model.learn_alleles for copies in range(4)}
    has_rates = model.learn_rates and not model.matings.is_founder.all()
    is_fixed |= dict.fromkeys(["gain_rate", "loss_rate"], not has_rates)
    for k, name in enumerate(MARKER_PARAMETERS, len(names) + 1 + len(design.terms)):
        if call_copies and not is_fixed.get(name):
            columns[name] = k
    return columns
