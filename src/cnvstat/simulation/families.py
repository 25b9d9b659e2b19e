"""Nuclear families typed at a few markers, by default as in Wang et al. (2013)."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from cnvstat.array_types import BoolArray, IntArray
from cnvstat.errors import InputError
from cnvstat.options.simulation import FamilySimulationOptions

MAX_WELLS = 50_000_000
BASELINE_LOG_ODDS, FAMILY_SD = -2.0, 1.0
_MAX_SAMPLING_ROUNDS = 1000


@dataclass(frozen=True)
class FamilySimulation:
    """A simulated study. `truth` has each individual's copy number and de novo change."""

    measurements: pl.DataFrame
    samples: pl.DataFrame
    truth: pl.DataFrame


def simulate_family_study(options: FamilySimulationOptions) -> FamilySimulation:
    """Simulate parents, children, their status and their wells."""
    family_size = options.children + 2
    if (
        min(options.families, options.children, options.markers, options.replicates) < 1
        or not 0 <= options.min_affected <= options.children
    ):
        raise InputError(
            "--families, --children, --markers and --replicates must be at least 1, and "
            "--min-affected must be from 0 to --children."
        )
    if options.families * family_size * options.markers * options.replicates > MAX_WELLS:
        raise InputError(f"The design exceeds the limit of {MAX_WELLS:,} wells. Reduce --families.")
    alleles = np.array(
        [
            options.loss_frequency,
            1 - options.loss_frequency - options.gain_frequency,
            options.gain_frequency,
        ]
    )
    events = np.array([options.de_novo_rate, 1 - 2 * options.de_novo_rate, options.de_novo_rate])
    if not (
        np.array(
            [
                *alleles,
                *events,
                options.sd,
                options.person_sd,
                options.outliers,
                1 - options.outliers,
            ]
        )
        >= 0
    ).all():
        raise InputError(
            "--sd and --person-sd must be non-negative. --outliers, twice --de-novo-rate, and the "
            "sum of --loss-frequency and --gain-frequency must each be from 0 to 1."
        )
    if not options.odds_ratio > 0 or options.scale not in ("copies", "log2"):
        raise InputError("--odds-ratio must be positive, and --scale must be copies or log2.")
    rng = np.random.default_rng(options.seed)

    def draw_families() -> tuple[IntArray, IntArray, BoolArray]:
        parents = rng.choice(3, (options.families, 2, 2, options.markers), p=alleles)
        transmitted_homologs = rng.integers(
            2, size=(options.families, 2, options.children, options.markers)
        )
        transmitted = np.take_along_axis(parents, transmitted_homologs, axis=2).sum(axis=1)
        change = np.maximum(rng.choice([-1, 0, 1], transmitted.shape, p=events), -transmitted)
        copies = np.hstack([parents.sum(axis=2), transmitted + change])
        baseline = rng.normal(BASELINE_LOG_ODDS, FAMILY_SD, (options.families, 1))
        risk = expit(baseline + np.log(options.odds_ratio) * (copies != 2).any(axis=2))
        affected = rng.random(risk.shape) < risk
        keep_mask = affected[:, 2:].sum(axis=1) >= options.min_affected
        return (
            copies[keep_mask],
            np.pad(change, ((0, 0), (2, 0), (0, 0)))[keep_mask],
            affected[keep_mask],
        )

    rounds = [draw_families()]
    while sum(len(batch[0]) for batch in rounds) < options.families:
        if len(rounds) == _MAX_SAMPLING_ROUNDS:
            raise InputError(
                f"Families with {options.min_affected} affected children are too rare. "
                "Reduce --min-affected."
            )
        rounds.append(draw_families())
    copies, change, affected = (
        np.vstack(part)[: options.families] for part in zip(*rounds, strict=True)
    )

    shape = (*copies.shape, options.replicates)
    error = (
        options.offset
        + rng.normal(0, options.person_sd, (*copies.shape, 1))
        + rng.normal(0, options.sd, shape)
    )
    error += (rng.random(shape) < options.outliers) * rng.normal(size=shape)
    values = (
        copies[..., None] + error if options.scale == "copies" else copies[..., None] * 2**error
    )

    samples = _build_pedigree(affected, rng.integers(1, 3, affected.size))
    sample_indices, marker = np.divmod(np.arange(copies.size), options.markers)
    truth = samples.select("FID", "IID")[sample_indices].with_columns(
        marker=pl.format("cnv{}", _pad_numbers(marker + 1)),
        copies=copies.ravel(),
        de_novo=change.ravel(),
    )
    wells = truth.select("FID", "IID", "marker")[np.arange(values.size) // options.replicates]
    return FamilySimulation(wells.with_columns(cn=values.ravel().clip(0).round(3)), samples, truth)


def _build_pedigree(affected: BoolArray, sex: IntArray) -> pl.DataFrame:
    family, member = (numbers.ravel() + 1 for numbers in np.indices(affected.shape))
    name, is_child = pl.format("F{}", _pad_numbers(family)), pl.Series(member > 2)
    return pl.select(
        FID=name,
        IID=name + "_" + _pad_numbers(member),
        father=pl.when(is_child).then(name + "_" + _pad_numbers(member)[0]).otherwise(pl.lit("0")),
        mother=pl.when(is_child).then(name + "_" + _pad_numbers(member)[1]).otherwise(pl.lit("0")),
        sex=np.where(member > 2, sex, member),
        phenotype=affected.ravel() + 1,
    )


def _pad_numbers(numbers: IntArray) -> pl.Series:
    """Pad `numbers` with zeros, so that lexicographic and numeric order agree."""
    return pl.Series(numbers).cast(pl.String).str.zfill(len(str(numbers.max())))
