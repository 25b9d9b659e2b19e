"""The one preparation of samples for a test: a trait and its covariates as arrays."""

from dataclasses import replace

import numpy as np

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.adjustment import get_covariate_encoder
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import NOT_ASSAYED, Cohort
from cnvstat.data.columns import parse_numbers, require_column
from cnvstat.data.conditions import Conditions, append_genotypes
from cnvstat.data.event_pairing import infer_survival_columns
from cnvstat.data.model_spec import ModelSpec
from cnvstat.data.normality import is_transform_required
from cnvstat.data.phenotypes import Phenotype
from cnvstat.data.predictions import Prediction
from cnvstat.data.relatives import select_unrelated
from cnvstat.data.survival import parse_survival_trait
from cnvstat.data.trait_encoding import get_trait_column, parse_phenotype
from cnvstat.errors import InputError
from cnvstat.events import Exclusion, record_choice, record_note
from cnvstat.formatting import format_count, format_values

_NO_ADJUSTMENT = ModelSpec()


def select_samples(
    cohort: Cohort,
    trait: str | None = None,
    spec: ModelSpec = _NO_ADJUSTMENT,
    subset: BoolArray | None = None,
) -> AnalysisData:
    """Parse the trait and `spec`'s terms, and exclude incomplete samples and relatives.

    Args:
        subset: The samples to start from. No exclusion is recorded for the others.

    Raises:
        InputError: If the trait is constant, or the model cannot be fitted.
    """
    phenotype = _parse_trait(cohort, trait, spec)
    encoder = get_covariate_encoder(cohort, spec)
    prediction = _get_prediction(cohort, phenotype.name, spec)

    requirements = {phenotype.name: phenotype.is_observed} | encoder.get_known_masks(phenotype.name)
    if prediction is not None:
        requirements[prediction.name] = ~np.isnan(prediction.values)
    if spec.structure is not None and spec.structure.is_known is not None:
        requirements["--kinship"] = spec.structure.is_known
    mask, exclusions = np.ones(len(cohort.samples), dtype=bool), cohort.exclusions
    if subset is not None:
        mask &= subset
    for name, is_known in requirements.items():
        exclusions += _exclude_samples(cohort, mask, is_known, f"without a value for {name}")
    if spec.excludes_relatives:
        is_unrelated = mask.copy()
        is_unrelated[mask] = select_unrelated(
            cohort.all_samples, cohort.samples["sample"].filter(mask), phenotype.is_affected[mask]
        )
        exclusions += _exclude_samples(
            cohort, mask, is_unrelated, "related to a sample that is kept"
        )

    indices = np.flatnonzero(mask)
    phenotype = phenotype.select_samples(indices)
    phenotype.require_variation()
    _describe_trait(cohort, indices, phenotype)
    adjustment = encoder.build_adjustment(indices, phenotype)
    design = adjustment.design
    if spec.rank_normal or (
        spec.rank_normal is None
        and is_transform_required(phenotype, design, prediction is not None)
    ):
        phenotype = phenotype.transform_to_normal()
    names = [covariate.name for covariate in design.covariates]
    data = AnalysisData(
        cohort,
        indices,
        exclusions,
        phenotype,
        design.values,
        names,
        caution=adjustment.caution,
        spec=spec,
    )
    return data if prediction is None else _with_offsets(data, prediction)


def prepare_analysis(
    cohort: Cohort,
    trait: str | None = None,
    spec: ModelSpec = _NO_ADJUSTMENT,
    subset: BoolArray | None = None,
) -> AnalysisData:
    """Apply `select_samples` for a test of calls."""
    data = select_samples(cohort, trait, spec, subset)
    if not cohort.call_counts[data.sample_indices].any():
        raise InputError("None of the samples that can be tested has a call. Check the input.")
    if spec.conditions is not None:
        data = _add_conditions(data, spec.conditions)
    return data if spec.structure is None else replace(data, origin=data)


def _add_conditions(data: AnalysisData, conditions: Conditions) -> AnalysisData:
    trait, genotypes = data.phenotype.name, conditions.matrix[data.sample_indices]
    if empty := conditions.empty_regions:
        record_note(f"Not conditioned on, because they have no call: {format_values(empty)}.")
    covariates, indices = append_genotypes(data.covariates, genotypes)
    if not indices.size:
        record_note(f"--condition has no effect: the samples tested for {trait} have no such call.")
        return data
    if data.sample_count <= covariates.shape[1] + 2:
        raise InputError(
            f"{format_count(data.sample_count, 'sample')} are too few for --condition. List fewer "
            "regions."
        )
    names = tuple(dict.fromkeys(conditions.names[index] for index in indices))
    record_choice("condition", names, f"Conditioned on {format_values(names)}.")
    return replace(data, covariates=covariates, covariate_names=[*data.covariate_names, *names])


def _exclude_samples(
    cohort: Cohort, mask: BoolArray, is_kept: BoolArray, reason: str
) -> tuple[Exclusion, ...]:
    """Clear `mask` in place outside `is_kept`, and return the exclusion if there is one."""
    if not (is_excluded := mask & ~is_kept).any():
        return ()
    if not (mask & is_kept).any():
        raise InputError(f"All {format_count(int(mask.sum()), 'sample')} were excluded: {reason}.")
    mask &= is_kept
    return (cohort.record_exclusion(reason, cohort.call_counts * is_excluded, is_excluded),)


def _get_prediction(cohort: Cohort, trait: str, spec: ModelSpec) -> Prediction | None:
    if spec.offset is None:
        return None
    if not isinstance(spec.offset, str):
        if trait not in spec.offset:
            raise InputError(f"The file of --offset has no prediction of {trait!r}.")
        return spec.offset[trait]
    column = require_column(cohort.samples, spec.offset.replace("{trait}", trait), "--offset")
    if column == trait:
        raise InputError(f"{trait!r} is the trait, so it cannot also be the --offset.")
    if (values := parse_numbers(cohort.samples, column)) is None:
        raise InputError(f"The column {column!r} for --offset contains text. It must be numeric.")
    return Prediction(column, values.fill_null(np.nan).to_numpy())


def _with_offsets(data: AnalysisData, prediction: Prediction) -> AnalysisData:
    record_choice("offset", prediction.name, f"Offset: {prediction.name}.")
    offsets: FloatArray = np.vstack([prediction.values, *prediction.by_chromosome.values()])
    offsets = offsets[:, data.sample_indices]
    offsets = data.phenotype.convert_offset(offsets, data.covariates, prediction.is_standardized)
    by_chromosome = dict(zip(prediction.by_chromosome, offsets[1:], strict=True))
    return replace(data, offset=offsets[0], chromosome_offsets=by_chromosome)


def _parse_trait(cohort: Cohort, trait: str | None, spec: ModelSpec) -> Phenotype:
    samples, name = cohort.samples, get_trait_column(cohort.samples, trait)
    columns = (
        spec.survival[name] if name in spec.survival else infer_survival_columns(samples, name)
    )
    if columns is None:
        return parse_phenotype(samples, name, cohort.encoding)
    return parse_survival_trait(samples, name, columns)


def _describe_trait(cohort: Cohort, indices: IntArray, phenotype: Phenotype) -> None:
    name, encoding = phenotype.name, phenotype.encoding_description
    message = f"Trait {name} ({encoding}): {phenotype.describe_samples()}"
    non_carriers = phenotype.select_samples(cohort.call_counts[indices] == 0)
    if 0 < len(non_carriers) < len(phenotype):
        message += f", of whom {non_carriers.describe_samples()} have no call"
    record_choice("encoding", encoding, message + ".")
    for exclusion in cohort.exclusions:
        if exclusion.reason == NOT_ASSAYED and exclusion.by_sample is not None:
            absent = cohort.all_samples.join(exclusion.by_sample, on="sample", how="semi")
            counts = phenotype.encode_samples(absent).describe_samples()
            record_note(f"In the sample sheet but not assayed: {counts}.")
