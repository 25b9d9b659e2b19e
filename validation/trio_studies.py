"""Nuclear families with Mendelian CNVs, de novo events and an imperfect caller."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from cnvstat.data.cohort import Cohort
from cnvstat.genome.genes import Genes

SMALL_LENGTH, LARGE_LENGTH, SITE_SPACING = 20_000, 600_000, 2_000_000


@dataclass(frozen=True)
class TrioDesign:
    """Families ascertained on an affected child. Even sites are small, and odd sites are large.

    Attributes:
        site_count: The rare sites. The first `risk_site_count` of them have `relative_risk`.
        common_site_count: Further sites, whose haplotypes have 0 to 3 copies.
        miss_rate: The probability that a small call is missed.
        false_call_rate: The small false calls per sample, of which half are at the rare sites.
        de_novo_rates: The large de novo deletions per affected and per unaffected child.
        has_copies: Whether calls have a copy number, and not only a type.
    """

    family_count: int = 500
    has_siblings: bool = False
    site_count: int = 100
    carrier_frequency: float = 0.008
    common_site_count: int = 0
    miss_rate: float = 0
    false_call_rate: float = 0
    risk_site_count: int = 0
    relative_risk: float = 1
    de_novo_rates: tuple[float, float] = (0.02, 0.02)
    has_copies: bool = True


def locate_sites(sites):
    """Return the chrom, start and end of each index in `sites`."""
    start = 1 + sites // 10 * SITE_SPACING
    end = start + np.where(sites % 2, LARGE_LENGTH, SMALL_LENGTH) - 1
    return pl.DataFrame({"chrom": (sites % 10 + 1).astype(str), "start": start, "end": end})


def build_genes(design):
    """Return a gene at each rare site, named by its index."""
    sites = np.arange(design.site_count)
    return Genes.from_frames(locate_sites(sites).with_columns(gene=pl.format("g{}", sites)))


def simulate_trios(design, seed):
    """Return a cohort with the trait phenotype, and its true de novo calls."""
    rng, family_count = np.random.default_rng(seed), design.family_count
    changes = np.hstack([_draw_rare_changes(design, rng), _draw_common_changes(design, rng)])
    changes = changes[: (3 + design.has_siblings) * family_count]
    person, sites = np.nonzero(changes)
    is_called = (sites % 2 == 1) | (rng.random(sites.size) >= design.miss_rate)
    change = changes[person, sites] if design.has_copies else np.sign(changes[person, sites])
    calls = locate_sites(sites).with_columns(person=person, change=change.astype(int))
    role = np.arange(len(changes)) // family_count
    rates = np.array([0, 0, *design.de_novo_rates])[role]
    de_novo = _draw_private_calls(np.flatnonzero(rng.random(role.size) < rates), LARGE_LENGTH, rng)
    false_counts = rng.poisson(design.false_call_rate / 2, (2, role.size))
    private, recurrent = (np.repeat(np.arange(role.size), counts) for counts in false_counts)
    false_sites = 2 * rng.integers(design.site_count // 2, size=recurrent.size)
    parts = [
        calls.filter(is_called),
        de_novo,
        _draw_private_calls(private, SMALL_LENGTH, rng),
        locate_sites(false_sites).with_columns(person=recurrent, change=-1),
    ]
    calls = pl.concat(parts, how="vertical_relaxed")
    calls = calls.unique(["person", "chrom", "start"], keep="first", maintain_order=True)
    samples = _build_samples(role, family_count)
    truth = de_novo.select(samples["sample"].gather(de_novo["person"]), "chrom", "start")
    return Cohort.from_frames(samples, calls), truth


def _draw_rare_changes(design, rng):
    """Return the changes of fathers, mothers, affected children and siblings, stacked by row."""
    sites = np.arange(design.site_count)
    # Under multiplicative risks, ascertainment only enriches the affected child's haplotypes.
    frequency = np.full((2, 1, 1, sites.size), design.carrier_frequency / 2)
    odds = frequency[0] / (1 - frequency[0])
    odds *= np.where(sites < design.risk_site_count, design.relative_risk, 1)
    frequency[0] = odds / (1 + odds)
    shape = 2, 2, design.family_count, sites.size
    signs = np.where(sites % 4 < 2, -1, 1).astype(np.int8)
    return _combine_haplotypes((rng.random(shape, np.float32) < frequency) * signs, rng)


def _draw_common_changes(design, rng):
    thresholds = rng.dirichlet([1, 3, 1, 0.3], design.common_site_count).cumsum(axis=1)[:, :3]
    draws = rng.random((2, 2, design.family_count, design.common_site_count, 1))
    return _combine_haplotypes((draws > thresholds).sum(axis=-1, dtype=np.int8) - 1, rng)


def _combine_haplotypes(haplotypes, rng):
    """`haplotypes` has the axes (transmitted or not, parent, family, site)."""
    sibling = np.where(rng.integers(2, size=haplotypes.shape[1:], dtype=bool), *haplotypes)
    parents = haplotypes[0] + haplotypes[1]
    return np.vstack([*parents, haplotypes[0, 0] + haplotypes[0, 1], sibling[0] + sibling[1]])


def _draw_private_calls(person, length, rng):
    """Return deletions on chromosomes 11 to 18, which have no inherited CNV."""
    start = rng.integers(1, 70_000_000, person.size)
    chrom = rng.integers(11, 19, person.size).astype(str)
    table = {"chrom": chrom, "start": start, "end": start + length - 1, "person": person}
    return pl.DataFrame(table).with_columns(change=-1)


def _build_samples(role, family_count):
    family, is_child = pl.int_range(pl.len()) % family_count, pl.col("role") > 1
    return pl.DataFrame({"role": role}).select(
        sample=pl.format("s{}_{}", "role", family),
        father=pl.when(is_child).then(pl.format("s0_{}", family)),
        mother=pl.when(is_child).then(pl.format("s1_{}", family)),
        phenotype=(pl.col("role") == 2).cast(pl.Int8),
    )
