"""In-memory simulated studies for DPtest, and the paper's performance measures."""

from typing import NamedTuple

import numpy as np

from cnvstat.methods.dptest.contrast import TraitContrast
from cnvstat.methods.dptest.search import SearchParameters, search_regions
from cnvstat.methods.dptest.tuning import choose_penalty
from cnvstat.simulation.probes import add_cnv_effects, build_probe_positions, simulate_noise
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

# The probe count and the sample count.
PAPER_SHAPE = 5000, 500
# Keyword arguments of `simulate_paper_study` for smoke runs.
SMOKE_SIZE = {"cases": 15, "shape": (400, 30)}


class Study(NamedTuple):
    """Log2 ratios and statuses, with each true region's first and last probe.

    `cores` are the probes that count for detection. `extents` are those that any carrier can have.
    """

    values: np.ndarray
    status: np.ndarray
    cores: list
    extents: list


def simulate_paper_study(
    rng, p1, shift, length=20, common=0, cases=250, case_noise_factor=1, shape=PAPER_SHAPE
):
    """Simulate the paper's design, with `common` additional CNVs independent of the trait."""
    probe_count, sample_count = shape
    status, starts = np.repeat([1.0, 0.0], [cases, sample_count - cases]), 30 if length == 30 else 1
    values = simulate_noise(rng, probe_count, sample_count)
    values[:, :cases] *= case_noise_factor
    first_probes = rng.permutation(
        build_probe_positions(rng, probe_count, 5 + common, length + starts)
    )
    for first in first_probes[:5]:
        add_cnv_effects(rng, values, first, np.where(status, p1, 0.2), shift, length, starts)
    for first in first_probes[5:]:
        add_cnv_effects(rng, values, first, np.full(sample_count, 0.4), 2, length)
    true_regions = first_probes[: 5 if p1 != 0.2 else 0]
    cores = [(j + starts // 2, j + starts // 2 + length - 1) for j in true_regions]
    return Study(values, status, cores, [(j, j + starts + length - 2) for j in true_regions])


def find_significant_regions(rng, values, trait, covariates=None, replicates=100, **options):
    """Return the first and last probes of the regions with q at most 0.05."""
    contrast = TraitContrast.from_trait(
        trait, np.empty((trait.size, 0)) if covariates is None else covariates
    )
    residuals = contrast.compute_residuals(values)
    is_paper_recipe, sigma = options.get("recipe") == "paper", float(residuals.std())
    readers = [lambda: values if is_paper_recipe else residuals]
    penalty = choose_penalty(
        readers, contrast.y, sigma, "cv" if is_paper_recipe else None, 0.4, threads=1
    )
    seed = int(rng.integers(2**31))
    parameters = SearchParameters(
        penalty, sigma, replicates=replicates, seed=seed, threads=1, **options
    )
    regions = search_regions(readers, contrast, parameters).regions
    return regions.filter(regions["q"] <= SIGNIFICANCE_LEVEL).select("first", "last").rows()


def score_calls(calls, study):
    """Return the detected regions, the false calls, the probe-level sensitivity and the FDR.

    As in the paper, a region is detected if half of it is called, and a call is false if under
    half of it is in a region. For the FDR, a call is false if it overlaps no region.
    """

    def build_mask(intervals):
        inside = np.zeros(len(study.values), dtype=bool)
        for first, last in intervals:
            inside[first : last + 1] = True
        return inside

    called, true_regions = build_mask(calls), build_mask(study.extents)
    covered = np.array([called[first : last + 1].mean() for first, last in study.cores])
    overlaps = np.array([true_regions[first : last + 1].mean() for first, last in calls])
    fdr = np.sum(overlaps == 0) / max(len(calls), 1)
    return np.sum(covered >= 0.5), np.sum(overlaps < 0.5), covered.sum() / 5, fdr
