"""The covariates of a run, and the choice among them for each trait.

Columns are parsed once per cohort. Traits with the same samples and covariates get the same
`DesignMatrix` object.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, Self, TypeVar
from weakref import WeakKeyDictionary

from cnvstat.array_types import BoolArray, IntArray
from cnvstat.data.automatic_covariates import (
    MAX_AUTOMATIC_LEVELS,
    MIN_CASES_PER_COEFFICIENT,
    find_automatic_columns,
    parse_automatic_covariates,
    pool_small_levels,
    select_leading_components,
)
from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import find_column
from cnvstat.data.covariates import (
    Covariate,
    parse_covariates,
    record_codings,
    reject_trait_as_covariate,
)
from cnvstat.data.design_matrix import (
    DesignMatrix,
    find_determining_covariates,
    is_constant,
    make_determined_error,
    record_constant_covariate,
    require_few_levels,
)
from cnvstat.data.model_spec import ModelSpec
from cnvstat.data.phenotypes import Phenotype
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import join_with_and

Value = TypeVar("Value")

# Each cache keeps about this many numbers, and at least one entry.
_MAX_CACHED_VALUES = 30_000_000


@dataclass(frozen=True)
class Adjustment:
    """The design matrix of one trait, and a caution if an automatic column determines it."""

    design: DesignMatrix
    caution: str | None


@dataclass(frozen=True)
class _SampleCovariates:
    """The covariates of one set of samples.

    Attributes:
        encodings: Each covariate that varies, with the form in which it would enter the model. That
            is None if it has too many levels.
    """

    encodings: dict[Covariate, Covariate | None]
    constant: list[Covariate]

    @classmethod
    def from_covariates(cls, covariates: Sequence[Covariate], indices: IntArray) -> Self:
        encodings: dict[Covariate, Covariate | None] = {}
        constant = []
        for covariate in covariates:
            if indices.size < covariate.values.size:
                covariate = covariate.select_samples(indices)
            if is_constant(covariate):
                constant.append(covariate)
            elif covariate.is_automatic:
                pooled = pool_small_levels(covariate)
                is_usable = len(covariate.levels or ()) <= MAX_AUTOMATIC_LEVELS
                encodings[covariate] = pooled if is_usable and pooled.column_names else None
            else:
                require_few_levels(covariate)
                encodings[covariate] = covariate
        return cls(encodings, constant)


class _LruCache(Generic[Value]):
    """A thread-safe cache that is limited by the total size of its entries."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[Value, int]] = {}
        self._lock = threading.Lock()

    def get_or_build(self, key: Hashable, build: Callable[[], Value], size: int) -> Value:
        # Threads build concurrently, and all use the value of the first to finish.
        entry = self._entries.get(key) or (build(), size)
        with self._lock:
            self._entries[key] = entry = self._entries.pop(key, entry)
            total = sum(size for _, size in self._entries.values())
            while total > _MAX_CACHED_VALUES and len(self._entries) > 1:
                total -= self._entries.pop(next(iter(self._entries)))[1]
        return entry[0]


class CovariateEncoder:
    """The parsed covariates of one cohort and `ModelSpec`."""

    def __init__(self, cohort: Cohort, spec: ModelSpec) -> None:
        self._samples, self._spec = cohort.samples, spec
        columns = parse_covariates(cohort.samples, spec.listed_covariates, None, spec.categorical)
        self._covariates = [Covariate.from_series(column) for column in columns]
        self._known_masks = {
            item.name: mask for item in self._covariates if not (mask := item.is_known).all()
        }
        listed = {column.name for column in columns}
        automatic = {
            name: number
            for name, number in find_automatic_columns(cohort).items()
            if name not in listed
        }
        if spec.has_automatic_covariates:
            self._covariates += parse_automatic_covariates(cohort.samples, automatic)
        candidates = dict.fromkeys([*automatic, find_column(cohort.samples, "age")])
        used = {item.name for item in self._covariates}
        self._unused = [
            name
            for name in candidates
            if name and name not in used and cohort.samples[name].drop_nulls().n_unique() > 1
        ]
        self._subsets: _LruCache[_SampleCovariates] = _LruCache()
        self._designs: _LruCache[DesignMatrix] = _LruCache()

    def get_known_masks(self, trait: str) -> dict[str, BoolArray]:
        """Return the samples with a value, for each covariate of `trait` that has missing ones."""
        names = *self._spec.listed_covariates, *self._spec.categorical
        reject_trait_as_covariate(self._samples, names, trait)
        return {name: mask for name, mask in self._known_masks.items() if name != trait}

    def build_adjustment(self, indices: IntArray, phenotype: Phenotype) -> Adjustment:
        """Choose and record the covariates of `phenotype`, which has the samples at `indices`.

        Raises:
            InputError: If a listed covariate is collinear with others or determines the trait.
        """
        sample_key = b"" if indices.size == len(self._samples) else indices.tobytes()
        subset = self._subsets.get_or_build(
            sample_key,
            lambda: _SampleCovariates.from_covariates(self._covariates, indices),
            indices.size * (len(self._covariates) + 1),
        )
        selected, confounders = self._select_covariates(subset, phenotype)
        while True:
            design = self._get_design(sample_key, selected, indices.size)
            if not (explaining := design.find_explaining_covariates(phenotype.values)):
                break
            if not explaining[-1].is_automatic:
                raise make_determined_error(explaining, phenotype, is_linear=True)
            confounders.append(explaining[-1].name)
            selected = [item for item in selected if item.name not in confounders]
        used = {item.name for item in design.covariates}
        aliased = [item.name for item in selected if item.name not in used]
        _record_omission(aliased, "collinear with the other covariates")
        self._record_choices(design, phenotype.name)
        return Adjustment(design, _record_confounders(confounders, phenotype.name))

    def _select_covariates(
        self, subset: _SampleCovariates, phenotype: Phenotype
    ) -> tuple[list[Covariate], list[str]]:
        """Return the covariates to encode, and the automatic ones that determine the trait."""
        for covariate in subset.constant:
            if covariate.name in self._samples:
                record_constant_covariate(covariate, phenotype)
        trait_names = phenotype.name, f"missing {phenotype.name}"
        encodings = {raw: e for raw, e in subset.encodings.items() if raw.name not in trait_names}
        selected = [item for item in encodings.values() if item is not None]
        limited = select_leading_components(selected, phenotype.effective_size)
        omitted = [item.name for item in selected if item not in limited]
        reason = f"{phenotype.name} has under {MIN_CASES_PER_COEFFICIENT} cases per coefficient"
        _record_omission(omitted, reason)

        # A column with about one level per sample determines any trait, and confounds none.
        candidates = [
            raw
            for raw in encodings
            if raw.name not in omitted
            and not (raw.is_automatic and 2 * len(raw.levels or ()) > len(phenotype))
        ]
        confounders = []
        for covariate in find_determining_covariates(candidates, phenotype):
            is_required = self._spec.requires_batch and covariate.name.casefold() == "batch"
            if is_required or not covariate.is_automatic:
                raise make_determined_error([covariate], phenotype)
            confounders.append(covariate.name)

        selected, column_count = [], 0
        skipped = [
            raw.name for raw, e in encodings.items() if not e and raw.name not in confounders
        ]
        for covariate in (item for item in limited if item.name not in confounders):
            new_count = column_count + len(covariate.column_names)
            if covariate.is_automatic and 2 * new_count + 2 > len(phenotype):
                skipped.append(covariate.name)
            else:
                selected.append(covariate)
                column_count = new_count
        _record_omission(skipped, "too many levels for the samples")
        return selected, confounders

    def _get_design(
        self, sample_key: bytes, covariates: Sequence[Covariate], sample_count: int
    ) -> DesignMatrix:
        return self._designs.get_or_build(
            (sample_key, *(item.name for item in covariates)),
            lambda: DesignMatrix.from_covariates(covariates, sample_count),
            sample_count * (1 + sum(len(item.column_names) + 1 for item in covariates)),
        )

    def _record_choices(self, design: DesignMatrix, trait: str) -> None:
        names = tuple(item.name for item in design.covariates)
        message = f"Covariates: {'adjusting for ' + join_with_and(names) if names else 'none'}."
        record_choice("covariates", names, message)
        record_codings(design.covariates)
        if unused := tuple(name for name in self._unused if name != trait):
            message = (
                f"Not adjusted for: {', '.join(unused)}. To add them, list them in --covariates."
            )
            record_choice("unused_covariates", unused, message)


_encoders: WeakKeyDictionary[Cohort, dict[Hashable, CovariateEncoder]] = WeakKeyDictionary()
_encoder_lock = threading.Lock()


def get_covariate_encoder(cohort: Cohort, spec: ModelSpec) -> CovariateEncoder:
    """Return the encoder of `spec`'s covariates. The latest one is kept while `cohort` exists."""
    key = spec.covariates, spec.categorical, spec.requires_batch
    with _encoder_lock:
        if key not in _encoders.get(cohort, {}):
            _encoders[cohort] = {key: CovariateEncoder(cohort, spec)}
        return _encoders[cohort][key]


def _record_confounders(names: Sequence[str], trait: str) -> str | None:
    """Record the columns that determine `trait`, and return the caution for its results."""
    if not names:
        return None
    caution = (
        f"{trait} is determined by {join_with_and(names)}, which therefore cannot be adjusted for. "
        "Any association may reflect that difference between the samples, and not the trait."
    )
    record_choice("confounders", tuple(names), f"Caution: {caution}")
    return caution


def _record_omission(names: Sequence[str], reason: str) -> None:
    if names:
        record_note(f"Covariates: not using {join_with_and(names)} ({reason}).")
