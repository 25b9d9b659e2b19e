"""The samples that the strongest test of each signal compares."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.methods.analyze.cohort_summary import MAX_PLOTTED_SIGNALS
from cnvstat.methods.scan.features import ScanFeatures
from cnvstat.methods.strata import select_males
from cnvstat.models.survival_curves import SignalGroups

_KEY_COLUMNS = "chrom", "start", "end", "gene", "name", "unit", "model"


def iter_signal_groups(
    features: ScanFeatures, scan: pl.DataFrame, data: AnalysisData
) -> Iterator[SignalGroups]:
    """Yield the regressor and the carrier groups of the strongest signals in the table `scan`."""
    hits = scan.drop_nulls("signal").sort("signal", "p", "p_asymptotic", maintain_order=True)
    leads = hits.unique("signal", keep="first", maintain_order=True).head(MAX_PLOTTED_SIGNALS)
    for lead in leads.iter_rows(named=True):
        for block in features.blocks:
            keys = [name for name in _KEY_COLUMNS if name in block.labels and lead.get(name)]
            matches = block.labels.with_row_index().filter(**{name: lead[name] for name in keys})
            if matches.is_empty():
                continue
            index = matches["index"][0]
            column = block.columns.select_columns(block.inverse_index[[index]]).build_matrix()
            regressor = column.toarray()[:, 0] * (-1 if block.is_negated[index] else 1)
            positions = np.flatnonzero(block.carrier_tests == index)
            if positions.size:
                column = block.carriers.select_columns(positions).build_matrix()
            regressor = regressor[data.sample_indices]
            is_carrier = column.toarray()[data.sample_indices, 0] != 0
            groups = {"non-carriers": ~is_carrier, "carriers": is_carrier}
            if lead["model"] in ("mirror", "dosage"):
                is_loss = is_carrier & (regressor < 0)
                groups = {
                    "non-carriers": ~is_carrier,
                    "loss": is_loss,
                    "gain": is_carrier & ~is_loss,
                }
            if lead["chrom"] == "Y":
                is_male = np.isin(data.sample_indices, select_males(data).sample_indices)
                groups = {label: mask & is_male for label, mask in groups.items()}
            yield lead["signal"], regressor, groups
            break
