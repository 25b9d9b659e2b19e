"""The score test of a product g × E, under a null model that contains the main effect of g.

The main effect changes the variance of a binary outcome or an event, so it cannot just be projected
out: with an odds ratio of 5 for a rare disease, that would understate the variance fivefold. Each
column g is therefore tested in the cheapest of three ways that is accurate for it: by projection
where its effect changes no variance, among its carriers where they are few, or by a complete refit.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, logit, ndtri

from cnvstat.array_types import BoolArray, FloatArray, IntArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.covariates import Covariate
from cnvstat.data.group_tests import count_group_members
from cnvstat.data.modifiers import Interaction, build_indicators
from cnvstat.data.survival import SurvivalTrait
from cnvstat.events import collect_events
from cnvstat.models.base import NullModel
from cnvstat.models.cox import CoxModel
from cnvstat.models.logistic import LogisticModel
from cnvstat.models.mixed import MixedModel
from cnvstat.parallel import parallel_map
from cnvstat.stats.mixture import MIN_P_VALUE
from cnvstat.stats.risk_sets import RiskSets

FitFunction = Callable[[AnalysisData, Sequence[FloatArray]], NullModel]

# A test requires this many carriers; for a disease, this many cases, controls or events among them.
MIN_CARRIERS = 3
# Carriers are tested alone if they are at most this fraction of each outcome group. They then have
# little influence on the covariates' coefficients, and ignoring it is conservative.
_MAX_CARRIER_FRACTION = 0.03
# With relatives, the random effects may also absorb no more than a tenth of the score's variance.
_MIN_MIXED_VARIANCE_RATIO = 0.9
# A main effect is projected out if it changes no log odds or log hazard by more than the first
# number, or explains at most the second as a fraction of a continuous trait's variance.
_MAX_PROJECTED_EFFECT, _MAX_PROJECTED_VARIANCE = 0.05, 0.005
_MIN_RESIDUAL_FRACTION = 1e-7


class InteractionModel:
    """A `NullModel` that can also test each regressor's interaction with a covariate.

    It delegates the protocol's members to the model without interactions.
    """

    def __init__(
        self,
        fit: FitFunction,
        data: AnalysisData,
        background: Sequence[FloatArray],
        interaction: Interaction,
    ) -> None:
        self._fit, self._interaction = fit, interaction
        self._data = replace(data, spec=replace(data.spec, interaction=None))
        self._background = background
        self._model = fit(self._data, background)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def compute_interaction_p(
        self, matrix: sparse.csc_array, thread_count: int | None = None
    ) -> FloatArray:
        """Return each column's p-value; NaN if its carriers are too few or share one value."""
        if not self._terms:
            return np.full(matrix.shape[1], np.nan)
        # The p-value and the variance of each column's product with each term.
        results = np.full((matrix.shape[1], 2, len(self._terms)), np.nan)
        is_projected, is_rare, is_refitted = self._select_methods(matrix)
        if is_projected.any():
            results[is_projected] = self._test_by_projection(matrix[:, is_projected], thread_count)

        def test_column(index: int) -> FloatArray:
            entries = slice(*matrix.indptr[index : index + 2])
            rows, values = matrix.indices[entries], matrix.data[entries].astype(np.float64)
            test = self._test_in_carriers if is_rare[index] else self._test_by_refit
            return test(rows.astype(np.int64), values)

        if indices := np.flatnonzero(is_rare | is_refitted).tolist():
            results[indices] = list(parallel_map(test_column, indices, thread_count, "Interaction"))
        return _combine_terms(results[:, 0], results[:, 1])

    @cached_property
    def _modifier(self) -> Covariate:
        data = self._data
        modifier = self._interaction.parse_modifier(data.source.samples)
        return modifier.select_samples(data.sample_indices)

    @cached_property
    def _terms(self) -> list[FloatArray]:
        """The standardized modifier, or the indicator of each level; of one, if there are two."""
        values = self._modifier.values
        if not values.size or not np.ptp(values):
            return []
        if (
            self._modifier.levels is None
            and not np.isin(values, [values.min(), values.max()]).all()
        ):
            return [(values - values.mean()) / values.std()]
        indicators = build_indicators(values)
        return [min(indicators, key=np.sum)] if len(indicators) == 2 else indicators

    @cached_property
    def _adjustment(self) -> list[FloatArray]:
        """The background and its interactions, which would otherwise appear in every column's."""
        products = [values * term for values in self._background for term in self._terms]
        return [*self._background, *products]

    @cached_property
    def _adjusted_model(self) -> NullModel:
        return self._refit_model() if self._background else self._model

    def _refit_model(self, *columns: FloatArray) -> NullModel:
        # Its notes would repeat those of the model without interactions.
        with collect_events(defer=True):
            return self._fit(self._data, [*self._adjustment, *columns])

    def _select_methods(self, matrix: sparse.csc_array) -> tuple[BoolArray, BoolArray, BoolArray]:
        """Return the columns to test by projection, among their carriers, and by a refit."""
        model, phenotype = self._adjusted_model, self._data.phenotype
        scores, counts = model.compute_scores(matrix), np.diff(matrix.indptr)
        is_tested = (counts >= MIN_CARRIERS) & ~np.isnan(scores.variance)
        is_tested &= ~self._find_small_cells(matrix)
        if not phenotype.groups:
            is_rare = np.zeros(counts.size, dtype=bool)
            is_small = scores.z**2 <= _MAX_PROJECTED_VARIANCE * len(phenotype)
        else:
            is_rare = np.full(counts.size, self._linear_predictor is not None)
            for name, group in phenotype.groups.items():
                group_counts = count_group_members(matrix, group)
                if name != "censored":
                    is_tested &= group_counts >= MIN_CARRIERS
                    is_rare &= group_counts <= _MAX_CARRIER_FRACTION * group.sum()
            if isinstance(model, MixedModel):
                conditional_variance = model.conditional.compute_scores(matrix).variance
                is_rare &= scores.variance >= _MIN_MIXED_VARIANCE_RATIO * conditional_variance
            largest = abs(matrix).max(axis=0).toarray().ravel()
            is_small = np.abs(scores.value / scores.variance) * largest <= _MAX_PROJECTED_EFFECT
        is_common = is_tested & ~is_rare
        return is_common & is_small, is_tested & is_rare, is_common & ~is_small

    def _find_small_cells(self, matrix: sparse.csc_array) -> BoolArray:
        """Find the columns with a count that `--min-cell-count` masks, in all or in one level."""
        is_small = np.zeros(matrix.shape[1], dtype=bool)
        if (minimum := self._interaction.min_cell_count) is None:
            return is_small
        everywhere = np.ones(matrix.shape[0], dtype=bool)
        levels = [everywhere]
        if np.isin(self._terms[0], [0, 1]).all():
            levels = [self._modifier.values == v for v in np.unique(self._modifier.values)]
        for level in levels:
            has_carriers = count_group_members(matrix, level) > 0
            for group in self._data.phenotype.groups.values() or [everywhere]:
                counts = count_group_members(matrix, level & group)
                others = np.count_nonzero(level & group) - counts
                is_small |= has_carriers & ((counts < minimum) | (others > 0) & (others < minimum))
        return is_small

    def _test_by_projection(self, matrix: sparse.csc_array, thread_count: int | None) -> FloatArray:
        """Test g × (E - λ), where λ makes its score uncorrelated with that of g."""
        model, counts = self._adjusted_model, np.diff(matrix.indptr)
        main_variance = model.compute_scores(matrix).variance
        results = np.full((matrix.shape[1], 2, len(self._terms)), np.nan)
        for index, term in enumerate(self._terms):
            factors = term[matrix.indices]
            variance, sum_variance = (
                model.compute_scores(_scale_entries(matrix, factors + shift)).variance
                for shift in (0, 1)
            )
            slope = (sum_variance - variance - main_variance) / (2 * main_variance)
            is_tested = variance - slope**2 * main_variance > _MIN_RESIDUAL_FRACTION * variance
            centered = _scale_entries(matrix, factors - np.repeat(np.nan_to_num(slope), counts))
            centered = centered[:, is_tested]
            tail = model.compute_tail(centered, model.compute_scores(centered), thread_count)
            results[is_tested, 0, index], results[:, 1, index] = tail.p, variance
        return results

    def _test_by_refit(self, rows: IntArray, values: FloatArray) -> FloatArray:
        column = np.zeros(self._data.sample_count)
        column[rows] = values
        return self._test_products(self._refit_model(column), column, slice(None))

    @cached_property
    def _linear_predictor(self) -> FloatArray | None:
        """The fitted log odds or log hazards; infinite where the covariates determine a trait."""
        model = self._adjusted_model
        if isinstance(model, MixedModel):
            # Residuals vary less than this model assumes, given the predicted random effects.
            model = model.conditional
        if isinstance(model, CoxModel):
            return np.where(model.weight > 0, model.predictor, -np.inf)
        return np.asarray(logit(model.mean)) if isinstance(model, LogisticModel) else None

    def _test_in_carriers(self, rows: IntArray, values: FloatArray) -> FloatArray:
        """Fit the carriers alone, with their linear predictor in the whole cohort as an offset."""
        assert self._linear_predictor is not None
        is_informative = np.isfinite(self._linear_predictor[rows])
        rows, values = rows[is_informative], values[is_informative]
        trait, offset = self._data.phenotype.select_samples(rows), self._linear_predictor[rows]
        model: NullModel
        if trait.effective_size < MIN_CARRIERS:
            return np.full((2, len(self._terms)), np.nan)
        if isinstance(trait, SurvivalTrait):
            sets = RiskSets.from_times(trait.values, trait.has_event, trait.entry)
            model = CoxModel.fit(sets, values[:, None], offset)
        else:
            model = LogisticModel.fit(trait.values, values[:, None], offset)
        return self._test_products(model, values, rows)

    def _test_products(
        self, model: NullModel, values: FloatArray, rows: IntArray | slice
    ) -> FloatArray:
        products = sparse.csc_array(np.column_stack([values * term[rows] for term in self._terms]))
        scores = model.compute_scores(products)
        return np.array([model.compute_tail(products, scores, 1).p, scores.variance])


def _scale_entries(matrix: sparse.csc_array, factors: FloatArray) -> sparse.csc_array:
    parts = matrix.data * factors, matrix.indices.copy(), matrix.indptr.copy()
    scaled = sparse.csc_array(parts, matrix.shape)
    scaled.eliminate_zeros()
    return scaled


def _combine_terms(p: FloatArray, variance: FloatArray) -> FloatArray:
    """Combine the tests of each level against the others, which have shape (columns, levels).

    With w a level's fraction of the information, Σ (1 - w) z² is Cochran's Q of the levels' scores.
    Here each z is the normal quantile of a calibrated p-value.
    """
    if p.shape[1] == 1:
        return p[:, 0]
    variance = np.where(np.isnan(p), np.nan, variance)
    fractions = variance / np.nansum(variance, axis=1, keepdims=True)
    cochran = np.nansum((1 - fractions) * ndtri(p / 2) ** 2, axis=1)
    df = np.count_nonzero(~np.isnan(p), axis=1) - 1
    return np.where(df > 0, chdtrc(df.clip(1), cochran).clip(MIN_P_VALUE), np.nan)
