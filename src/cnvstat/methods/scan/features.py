"""The loci and genetic models of a scan, and their regressors in blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from cnvstat.array_types import BoolArray
from cnvstat.data.cohort import Cohort
from cnvstat.data.frequency import find_rare_calls
from cnvstat.data.genotypes import Coding
from cnvstat.data.loci import Loci, LocusSpec, build_loci, split_partial_groups
from cnvstat.data.no_calls import NoCallSites
from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.methods.scan.gene_effects import GENE_EFFECT_CODINGS, add_gene_effects
from cnvstat.methods.scan.labels import build_locus_labels
from cnvstat.methods.scan.regressors import RegressorBlock, Regressors
from cnvstat.methods.strata import SEX_CHROMOSOMES

_CARRIER_MODELS = "del", "dup", "any"
_TUMOUR_MODELS = "del", "dup", "dosage", "amp", "homdel"
# Beside genes, a cluster or site with fewer carriers is not tested. It could not be significant.
MIN_SECONDARY_CARRIERS = 3


@dataclass(frozen=True)
class ScanFeatures:
    """The regressors of all tests, in genome order.

    Attributes:
        cohort: The cohort in its grouped form, to whose calls the other attributes refer.
        units: The loci of each unit, by the name that the column `unit` gives it.
        rare_mask: Whether each call is rare; None if no model needs that.
        blocks: Consecutive runs of tests. X and Y each have their own, as do all chromosomes of
            tumours.
    """

    cohort: Cohort
    units: Mapping[str, Loci]
    rare_mask: BoolArray | None
    blocks: Sequence[RegressorBlock]


def build_scan_features(
    cohort: Cohort,
    specs: Sequence[LocusSpec],
    models: Sequence[str] | None,
    rare_mask: BoolArray | None = None,
) -> ScanFeatures:
    """Build the regressors of `models`, or of the default models, at the loci of each spec."""
    cohort = split_partial_groups(cohort.grouped, specs[0])
    units = {"listed" if s.regions is not None else s.by: build_loci(cohort, s) for s in specs}
    if GENE_EFFECT_CODINGS.keys() & set(models or ()):
        units = {unit: add_gene_effects(cohort, loci, specs[0]) for unit, loci in units.items()}
    needs_rare = any(model.startswith("rare_") for model in models or ())
    if models is None:
        needs_rare = not cohort.is_tumour_segments and bool(units.keys() & {"gene", "exon"})
    if needs_rare and rare_mask is None:
        rare_mask = find_rare_calls(cohort)[0]
    rare_mask = rare_mask if needs_rare else None
    no_calls = None if cohort.no_calls.is_empty() else NoCallSites.from_cohort(cohort)
    parts, omitted_count = [], 0
    for spec, (unit, loci) in zip(specs, units.items(), strict=True):
        labels = build_locus_labels(cohort, loci, spec.genes).with_columns(unit=pl.lit(unit))
        min_carriers = 1 if spec is specs[0] else MIN_SECONDARY_CARRIERS
        masks, unit_parts = [], []
        for model, mask in _iter_models(cohort, spec, loci, models, rare_mask):
            model_loci = select_model_pairs(loci, model, rare_mask)
            if not mask.all():
                model_loci = model_loci.select_pairs(mask[model_loci.locus_indices])
            part = Regressors.from_loci(cohort, model_loci, get_coding(model), no_calls)
            unit_parts.append(part.with_labels(labels, model))
            masks.append(mask)
        part, mask = Regressors.concat_columns(unit_parts), np.concatenate(masks)
        unit_parts.clear()
        if unit != "listed":
            is_empty = part.entry_counts < min_carriers
            omitted_count += int(np.sum(mask & is_empty))
            mask &= ~is_empty
        parts.append(part.select_columns(np.flatnonzero(mask)))
    if omitted_count:
        cause = "no carrier"
        if len(specs) > 1:
            cause += f", or under {MIN_SECONDARY_CARRIERS} carriers of a {specs[1].by}"
        record_note(f"Not written: {format_count(omitted_count, 'scan row')} with {cause}.")
    return ScanFeatures(cohort, units, rare_mask, _split_blocks(cohort, parts, no_calls))


def get_coding(model: str) -> Coding:
    """Return the coding that `model` applies to the calls that it uses."""
    return GENE_EFFECT_CODINGS.get(model) or cast(Coding, model.removeprefix("rare_"))


def select_model_pairs(loci: Loci, model: str, rare_mask: BoolArray | None) -> Loci:
    """Return `loci` with the calls that `model` uses."""
    if model in loci.pair_masks:
        return loci.select_pairs(loci.pair_masks[model])
    if rare_mask is None or not model.startswith("rare_"):
        return loci
    return loci.select_pairs(rare_mask[loci.call_indices])


def _iter_models(
    cohort: Cohort,
    spec: LocusSpec,
    loci: Loci,
    models: Sequence[str] | None,
    rare_mask: BoolArray | None,
) -> Iterator[tuple[str, BoolArray]]:
    """Yield each model with a mask of the loci at which it is tested."""
    everywhere = np.ones(len(loci), dtype=bool)
    masks = dict.fromkeys([*_CARRIER_MODELS, "mirror"] if models is None else models, everywhere)
    if models is None and cohort.is_tumour_segments:
        masks = dict.fromkeys(_TUMOUR_MODELS, everywhere)
    elif models is None:
        if len(cohort.neutral_segments) or (cohort.calls["dosage"] != cohort.calls["change"]).any():
            masks["dosage"] = everywhere
        if (is_on_x := loci.table["chrom"].eq_missing("X").to_numpy()).any():
            masks["recessive"] = is_on_x
        if rare_mask is not None and spec.regions is None and spec.by in ("gene", "exon"):
            has_common = np.isin(
                np.arange(len(loci)), loci.locus_indices[~rare_mask[loci.call_indices]]
            )
            masks |= {f"rare_{model}": has_common for model in _CARRIER_MODELS if has_common.any()}
    for model, mask in masks.items():
        if spec.regions is not None and "type" in spec.regions:
            # At a region of one type, the other carrier models are empty or the same test.
            types = spec.regions["type"]
            if models is None:
                mask = mask & (types.is_null() | types.eq_missing(model)).to_numpy()
            elif model in ("del", "dup"):
                mask = mask & (types == model).fill_null(True).to_numpy()
        yield model, mask


def _split_blocks(
    cohort: Cohort, parts: list[Regressors], no_calls: NoCallSites | None
) -> list[RegressorBlock]:
    regressors = Regressors.concat_columns(parts)
    parts.clear()
    labels = regressors.labels
    keys = labels.select("start", "end", index=cohort.chromosomes.get_indices(labels["chrom"]))
    order = keys.select(pl.arg_sort_by("index", "start", "end", maintain_order=True)).to_series()
    chromosomes = labels["chrom"].gather(order)
    strata = chromosomes.replace_strict({name: name for name in SEX_CHROMOSOMES}, default=None)
    runs = (chromosomes if cohort.is_tumour_segments else strata).rle_id().to_numpy()
    return [
        RegressorBlock.from_regressors(regressors.select_columns(columns), no_calls)
        for columns in np.split(order.to_numpy(), np.flatnonzero(np.diff(runs)) + 1)
        if columns.size
    ]
