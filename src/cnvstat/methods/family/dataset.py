"""The pedigree, measurements, statuses and covariates that the model is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.columns import find_column
from cnvstat.data.covariates import Covariate, parse_covariates, record_codings
from cnvstat.data.pedigree import Pedigree
from cnvstat.data.phenotypes import Phenotype, require_binary
from cnvstat.data.trait_encoding import (
    TraitEncoding,
    check_encoding,
    get_trait_column,
    parse_phenotype,
)
from cnvstat.events import Exclusion, record_choice, record_exclusion, record_note
from cnvstat.formatting import format_count


@dataclass(frozen=True, eq=False)
class FamilyData:
    """The input of a fit, with individuals sorted by family.

    Attributes:
        wells: The sorted columns marker, individual (a pedigree index), estimate (of the copy
            number) and is_ratio.
        phenotype: The binary trait, by individual, or None if only copy numbers are called.
        covariates: One series per covariate, by individual.
    """

    pedigree: Pedigree
    wells: pl.DataFrame
    phenotype: Phenotype | None
    covariates: list[pl.Series]

    @property
    def trait(self) -> str | None:
        return None if self.phenotype is None else self.phenotype.name

    @property
    def status(self) -> FloatArray:
        """1 for a case, 0 for a control and NaN if unknown, by individual."""
        if self.phenotype is None:
            return np.full(len(self.pedigree), np.nan)
        return self.phenotype.values

    @cached_property
    def markers(self) -> list[str]:
        return self.wells["marker"].unique(maintain_order=True).to_list()

    @cached_property
    def well_individuals(self) -> IntArray:
        """The pedigree index of each well's individual."""
        return self.wells["individual"].to_numpy()

    @cached_property
    def replicate_counts(self) -> IntArray:
        return np.bincount(self.well_individuals, minlength=len(self.pedigree))

    @property
    def is_measured(self) -> BoolArray:
        return self.replicate_counts > 0

    @property
    def has_covariates(self) -> BoolArray:
        masks = [values.is_not_null().to_numpy() for values in self.covariates]
        return np.asarray(np.all([np.ones(self.status.size, dtype=bool), *masks], axis=0))

    def compute_individual_means(self, values: FloatArray) -> FloatArray:
        """Average one value per well by individual. Unmeasured individuals get NaN."""
        totals = np.bincount(self.well_individuals, values, len(self.pedigree))
        return totals / np.where(self.is_measured, self.replicate_counts, np.nan)

    def select_wells(self, wells: pl.DataFrame) -> "FamilyData":
        """Return the subset with `wells` and the families that have at least one of them."""
        pedigree, new_indices = self.pedigree.select_families(wells["individual"].to_numpy())
        selected = np.argsort(new_indices)[-len(pedigree) :]
        wells = wells.with_columns(individual=new_indices[wells["individual"].to_numpy()])
        return replace(
            self,
            pedigree=pedigree,
            wells=wells.sort("marker", "individual", "estimate"),
            phenotype=None if self.phenotype is None else self.phenotype.select_samples(selected),
            covariates=[values.gather(selected) for values in self.covariates],
        )


def prepare_family_data(
    samples: pl.DataFrame,
    pedigree: Pedigree,
    wells: pl.DataFrame,
    trait: str | None,
    covariates: Sequence[str],
    encoding: TraitEncoding,
    categorical: Sequence[str] = (),
) -> FamilyData:
    """Select the measured families, and parse their statuses and covariates from `samples`.

    Relatives and individuals without a status are retained, because they inform inheritance.
    """
    rows = pedigree.individuals["row"]
    phenotype = _parse_status(samples, trait, encoding)
    name = None if phenotype is None else phenotype.name
    columns = parse_covariates(samples, covariates, name, categorical)
    record_codings([Covariate.from_series(values) for values in columns])
    columns = [values.gather(rows) for values in columns]
    if phenotype is not None:
        # A parent who is absent from the sample sheet has a null row, and so a missing status.
        status = pl.Series(phenotype.values).gather(rows).fill_null(np.nan).to_numpy()
        phenotype = replace(phenotype, values=status)
    elif columns or encoding.case or encoding.control:
        record_note("--covariates, --case and --control have no effect: there is no trait.")
    wells = wells.rename({"person": "individual"})
    data = FamilyData(pedigree, wells, phenotype, columns).select_wells(wells)
    _record_sample_counts(data, len(samples))
    return data


def _parse_status(
    samples: pl.DataFrame, trait: str | None, encoding: TraitEncoding
) -> Phenotype | None:
    """Return the binary trait, or None if none is specified and the default column is empty."""
    default = find_column(samples, "phenotype")
    if trait is None and (default is None or not samples[default].count()):
        record_note("No trait was found, so association is not tested. Specify one with --trait.")
        return None
    check_encoding(samples, [get_trait_column(samples, trait)], encoding)
    phenotype = require_binary(
        parse_phenotype(samples, trait, encoding),
        "The family model requires them: choose another --trait, or specify its values with "
        "--case and --control.",
    )
    description = phenotype.encoding_description
    record_choice("encoding", description, f"Trait {phenotype.name}: {description}.")
    return phenotype


def _record_sample_counts(data: FamilyData, listed_count: int) -> None:
    pedigree, is_measured = data.pedigree, data.is_measured
    singleton_count = int(pedigree.is_singleton.sum())
    record_note(
        f"Measured: {format_count(int(is_measured.sum()), 'individual')} in "
        f"{format_count(int(pedigree.family[-1]) + 1 - singleton_count, 'family', 'families')}"
        + (f" or unrelated ({singleton_count:,})" if singleton_count else "")
        + f", at {format_count(len(data.markers), 'marker')}."
    )
    record_exclusion(
        Exclusion(
            "no member of their family is measured",
            sample_count=listed_count - pedigree.individuals["row"].count(),
        )
    )
    has_status = ~np.isnan(data.status)
    is_unrelated = pedigree.is_singleton & has_status
    untested_masks = {
        "no measurement": has_status & ~is_measured,
        "no status": is_measured & ~has_status & (data.trait is not None),
        "a missing covariate": is_measured & has_status & ~data.has_covariates,
        "no relatives, all of one status": is_unrelated
        & (np.unique(data.status[is_unrelated]).size < 2),
    }
    for reason, mask in untested_masks.items():
        if mask.any():
            count = format_count(int(mask.sum()), "individual")
            record_note(f"Used for inheritance but not for an odds ratio: {count} with {reason}.")
