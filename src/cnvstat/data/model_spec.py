"""The terms of a null model, as sample-sheet columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cnvstat.data.conditions import Conditions
from cnvstat.data.modifiers import Interaction
from cnvstat.data.predictions import Prediction
from cnvstat.data.relatedness.structure import SampleStructure
from cnvstat.data.survival import SurvivalColumns
from cnvstat.options.model import Estimator


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """What every trait of a run is adjusted for.

    Attributes:
        covariates: Column names or patterns. "auto" among them, or None, selects the automatic
            covariates.
        categorical: Further covariates, which are categorical even if their values are numbers.
        offset: A column name, in which {trait} stands for the trait's name; or the predictions
            from a file, by trait.
        conditions: Genotypes that are further covariates.
        rank_normal: Whether continuous traits are replaced by the normal quantiles of their ranks.
            None replaces those that are clearly not normal.
        requires_batch: Whether an automatic batch that determines the trait is an error.
        estimator: The penalty of odds ratios from sparse counts.
        stratify: The column whose levels are tested separately.
        interaction: The covariate with which each regressor's interaction is tested.
        equal_variance: Whether a continuous trait's variance is assumed constant.
        survival: The event and entry columns of traits, or None for a trait that is not a time to
            event. For a trait that is absent, they are inferred.
        excludes_relatives: Whether relatives according to the pedigree are excluded.
        structure: The dependence between the cohort's samples, if it is modelled.
    """

    covariates: tuple[str, ...] | None = ()
    categorical: tuple[str, ...] = ()
    offset: str | Mapping[str, Prediction] | None = None
    conditions: Conditions | None = None
    rank_normal: bool | None = False
    requires_batch: bool = False
    estimator: Estimator = "log-f"
    stratify: str | None = None
    interaction: Interaction | None = None
    equal_variance: bool = False
    survival: Mapping[str, SurvivalColumns | None] = field(default_factory=dict)
    excludes_relatives: bool = True
    structure: SampleStructure | None = None

    @property
    def has_automatic_covariates(self) -> bool:
        return self.covariates is None or "auto" in self.covariates

    @property
    def listed_covariates(self) -> tuple[str, ...]:
        return tuple(name for name in self.covariates or () if name != "auto")
