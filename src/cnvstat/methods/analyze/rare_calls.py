"""Selection of the rare calls, which the burden, kernel and set tests of `analyze` use."""

from dataclasses import dataclass
from typing import Self

from cnvstat.array_types import BoolArray
from cnvstat.data.analysis_data import AnalysisData
from cnvstat.data.cohort import Cohort
from cnvstat.data.frequency import find_rare_calls
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import format_count


@dataclass(frozen=True)
class RareCalls:
    """A cohort's rare calls. `mask` selects them among the grouped calls; None selects all."""

    cohort: Cohort
    mask: BoolArray | None = None
    max_carriers: int | None = None

    @classmethod
    def from_cohort(cls, cohort: Cohort) -> Self:
        """Count frequencies in the whole cohort, so that all traits have the same rare calls."""
        if cohort.is_tumour_segments:
            message = "Calls: these are segments of log2 ratios, so every test uses all of them."
            record_choice("max_carriers", None, message)
            return cls(cohort)
        mask, limit = find_rare_calls(cohort.grouped)
        if not mask.any():
            message = (
                f"Calls: none has {limit:,} carriers or fewer, so every test uses all of them."
            )
            record_choice("max_carriers", None, message)
            return cls(cohort)
        record_choice("max_carriers", limit, f"Rare calls: those with at most {limit:,} carriers.")
        return cls(cohort.grouped.select_calls(mask).to_ungrouped(), mask, limit)

    def select_calls(self, data: AnalysisData) -> AnalysisData:
        """Return `data` with its rare calls alone."""
        if self.mask is None or self.max_carriers is None:
            return data
        reason = f"in more than {format_count(self.max_carriers, 'carrier')}"
        rare = data.keep_calls(self.mask, reason, self.cohort)
        record_note(
            "Calls: the burden, kernel and set tests use the "
            f"{format_count(rare.call_count, 'rare call')}; the scan uses all "
            f"{format_count(data.call_count, 'call')}."
        )
        return rare
