"""Adjustment of a scan for the fraction of each tumour's genome that is altered.

An unstable tumour has more gains and losses everywhere. If the trait depends on instability, every
locus is associated with it.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.aneuploidy import AlteredFractions
from cnvstat.data.cohort import Cohort
from cnvstat.events import record_choice, record_note
from cnvstat.models.fitting import fit_null_model

# The scan is adjusted if the test of the fraction altered has a smaller p-value.
INSTABILITY_LEVEL = 0.01
# If a fraction correlates less with that of the other chromosomes, adjusting for it would remove
# the effect of this chromosome's own broad events.
_MIN_CORRELATION = 0.95


@dataclass(frozen=True)
class Instability:
    """The fractions of each tumour's genome that are lost and gained."""

    losses: AlteredFractions
    gains: AlteredFractions

    @classmethod
    def from_cohort(cls, cohort: Cohort) -> Self:
        return cls(
            AlteredFractions.from_cohort(cohort, "del"), AlteredFractions.from_cohort(cohort, "dup")
        )

    def is_adjustment_required(self, data: AnalysisData) -> bool:
        """Test the fraction altered, and record the consequence if it is associated."""
        fractions = (self.losses.sum_fractions() + self.gains.sum_fractions())[data.sample_indices]
        model, matrix = fit_null_model(data), sparse.csc_array(fractions[:, None])
        if not model.compute_tail(matrix, model.compute_scores(matrix), 1).p[0] < INSTABILITY_LEVEL:
            return False
        finding = f"The fraction of the genome altered is associated with {data.phenotype.name}"
        if not data.spec.has_automatic_covariates:
            record_note(f"{finding}. Add auto to --covariates to adjust the scan for it.")
            return False
        message = f"{finding}, so the scan is adjusted for it."
        record_choice("scan_adjustment", "fraction_altered", message)
        return True

    def add_covariates(self, data: AnalysisData, chromosome: str) -> AnalysisData:
        """Adjust for the fractions lost and gained, without `chromosome` if it dominates one."""
        columns = []
        for fractions in self.losses, self.gains:
            total, others = (
                fractions.sum_fractions(name)[data.sample_indices] for name in (None, chromosome)
            )
            if np.ptp(total) and np.ptp(others):
                is_dominated = np.corrcoef(total, others)[0, 1] < _MIN_CORRELATION
                columns.append(others if is_dominated else total)
        return replace(data, covariates=np.column_stack([data.covariates, *columns]))
