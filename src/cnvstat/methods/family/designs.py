"""The comparison groups of the odds-ratio test and of the transmission test."""

from dataclasses import dataclass

import numpy as np

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.design_matrix import build_design_matrix
from cnvstat.methods.family.dataset import FamilyData
from cnvstat.methods.family.disease import CONDITIONAL, SHARED_EFFECT, SINGLETON, StatusGroups
from cnvstat.methods.family.inheritance import COPY_NUMBER_COUNT
from cnvstat.options.family import FamilyModelOptions, GeneticModel

TRANSMISSION = "transmission"
_EFFECT_SD, _INTERCEPT_SD, _SHARED_EFFECT_SCALE = 2.5, 10.0, 1.0


@dataclass(frozen=True, eq=False)
class Design:
    """One test's groups, with the names of its exposure terms and adjustment coefficients."""

    test: str
    terms: list[str]
    adjustment_names: list[str]
    groups: StatusGroups

    @property
    def is_empty(self) -> bool:
        return self.groups.likelihood_type.size == 0

    @property
    def individuals(self) -> IntArray:
        """The pedigree indices of the tested individuals, without pseudo-siblings."""
        return np.extract(self.groups.transmission == 0, self.groups.individual)


def build_designs(data: FamilyData, options: FamilyModelOptions) -> list[Design]:
    """Return the odds-ratio design and, if there are non-founders, the transmission design."""
    odds_ratio = _build_odds_ratio_design(data, options)
    if data.pedigree.is_founder.all():
        return [odds_ratio]
    return [odds_ratio, _build_transmission_design(data, options)]


def encode_exposure(copies: IntArray, coding: GeneticModel) -> IntArray:
    """Return the exposure of each copy number under the genetic model `coding`."""
    change = copies - 2
    codes = {"any": change != 0, "loss": change < 0, "gain": change > 0, "additive": change}
    return np.asarray(codes[coding], dtype=np.int64)


def is_eligible(data: FamilyData, options: FamilyModelOptions) -> BoolArray:
    """Return the mask of individuals whose status can contribute to an odds ratio."""
    pedigree = data.pedigree
    is_included = ~pedigree.is_founder | pedigree.is_singleton | options.parents
    return np.asarray(is_included & data.is_measured & data.has_covariates & ~np.isnan(data.status))


def standardize_covariates(data: FamilyData, individuals: IntArray) -> tuple[FloatArray, list[str]]:
    """Return the standardised matrix of shape (individuals, columns), and the column names."""
    if data.phenotype is None or not data.covariates or not individuals.size:
        return np.empty((individuals.size, 0)), []
    columns = [values.gather(individuals) for values in data.covariates]
    matrix, names = build_design_matrix(columns, data.phenotype.select_samples(individuals))
    return (matrix - matrix.mean(axis=0)) / matrix.std(axis=0), names


def _build_odds_ratio_design(data: FamilyData, options: FamilyModelOptions) -> Design:
    """Group by sibship (conditional likelihood) or by family (marginal, or with `parents`)."""
    pedigree, is_conditional = data.pedigree, options.likelihood == "conditional"
    individuals = np.flatnonzero(is_eligible(data, options))
    group = pedigree.family
    if is_conditional and not options.parents:
        group = group * (len(pedigree) + 1) + pedigree.sibship + 1
    likelihood_type = np.where(
        pedigree.is_singleton, SINGLETON, CONDITIONAL if is_conditional else SHARED_EFFECT
    )
    # A stratum has one baseline risk. It is uninformative unless it has cases and controls.
    stratum = np.unique(
        np.where(likelihood_type == CONDITIONAL, group, -likelihood_type)[individuals],
        return_inverse=True,
    )[1]
    case_fraction = np.bincount(stratum, data.status[individuals]) / np.bincount(stratum)
    individuals = individuals[((case_fraction > 0) & (case_fraction < 1))[stratum]]
    individuals = individuals[np.argsort(group[individuals], kind="stable")]

    intercept_types = {"intercept": SHARED_EFFECT, "intercept of the unrelated": SINGLETON}
    intercept_columns = {
        name: likelihood_type[individuals] == k
        for name, k in intercept_types.items()
        if k in likelihood_type[individuals]
    }
    covariates, names = standardize_covariates(data, individuals)
    terms = ["inherited", "de novo"] if options.de_novo_apart else ["all"]
    groups = _build_groups(
        data,
        options,
        terms,
        individuals,
        group=group[individuals],
        likelihood_type=likelihood_type[individuals],
        transmission=np.zeros_like(individuals),
        adjustments=np.vstack([*intercept_columns.values(), covariates.T]),
        intercept_count=len(intercept_columns),
    )
    used_types = likelihood_type[individuals] if individuals.size else likelihood_type
    likelihoods = ("conditional" if k == CONDITIONAL else "marginal" for k in np.unique(used_types))
    return Design("+".join(dict.fromkeys(likelihoods)), terms, [*intercept_columns, *names], groups)


def _build_transmission_design(data: FamilyData, options: FamilyModelOptions) -> Design:
    """Group each affected child with its three pseudo-siblings, as a sibship with one case."""
    pedigree, is_measured = data.pedigree, data.is_measured
    has_complete_trio = (
        ~pedigree.is_founder
        & is_measured
        & is_measured[pedigree.father]
        & is_measured[pedigree.mother]
    )
    individuals = np.repeat(np.flatnonzero(has_complete_trio & (data.status == 1)), 4)
    groups = _build_groups(
        data,
        options,
        ["inherited"],
        individuals,
        group=individuals,
        likelihood_type=np.full(individuals.size, CONDITIONAL),
        transmission=np.arange(individuals.size) % 4,
        adjustments=np.empty((0, individuals.size)),
        intercept_count=0,
    )
    return Design(TRANSMISSION, ["inherited"], [], groups)


def _build_groups(
    data: FamilyData,
    options: FamilyModelOptions,
    terms: list[str],
    individuals: IntArray,
    *,
    group: IntArray,
    likelihood_type: IntArray,
    transmission: IntArray,
    adjustments: FloatArray,
    intercept_count: int,
) -> StatusGroups:
    """Assemble the groups from arrays with one element per row, sorted by `group`."""
    family, first_rows = data.pedigree.family, np.unique(group, return_index=True)[1]
    inherited, copies = np.indices((COPY_NUMBER_COUNT, COPY_NUMBER_COUNT))
    term_copies = {"all": copies, "inherited": inherited, "de novo": 2 + copies - inherited}
    prior_sd = np.full(len(terms) + len(adjustments) + 1, _EFFECT_SD)
    prior_sd[len(terms) : len(terms) + intercept_count] = _INTERCEPT_SD
    prior_sd[-1] = _SHARED_EFFECT_SCALE
    return StatusGroups(
        group_offsets=np.searchsorted(family[individuals[first_rows]], np.arange(family[-1] + 2)),
        row_offsets=np.append(first_rows, individuals.size),
        likelihood_type=likelihood_type[first_rows],
        individual=individuals,
        transmission=transmission,
        is_affected=(data.status[individuals] == 1) & (transmission == 0),
        codes=np.array([encode_exposure(term_copies[term], options.coding) for term in terms]),
        max_exposure=COPY_NUMBER_COUNT * len(data.markers) if options.coding == "additive" else 1,
        adjustments=np.ascontiguousarray(adjustments, dtype=np.float64),
        intercept_count=intercept_count,
        prior_sd=prior_sd,
        has_shared_effect=SHARED_EFFECT in likelihood_type,
    )
