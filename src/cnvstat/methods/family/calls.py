"""The table of each individual's copy number and de novo probabilities."""

import numpy as np
import polars as pl
from scipy.special import pdtrc

from cnvstat.events import record_note
from cnvstat.formatting import format_count, format_values
from cnvstat.methods.family.dataset import FamilyData
from cnvstat.methods.family.fitting import Fit
from cnvstat.methods.family.inheritance import COPY_NUMBER_COUNT, RATE_PRIOR
from cnvstat.methods.family.robust_noise import to_log2_ratios
from cnvstat.methods.family.sweeps import GAIN, INHERITED_VARIANT, LOSS
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

# A de novo event is called if its posterior probability exceeds this.
DE_NOVO_THRESHOLD = 0.5
_RETYPE_SD_THRESHOLD = 3
# Two markers can lie in one CNV, so two events are not evidence of a sample swap.
_MIN_SWAP_EVENTS = 3


def build_call_table(data: FamilyData, fit: Fit) -> pl.DataFrame:
    """Return a row per member of one marker's families. `listed` marks the sample sheet's."""
    pedigree, probabilities = data.pedigree, fit.state_probabilities.mean(axis=0)
    estimates = data.wells["estimate"].to_numpy()
    mean_log2 = data.compute_individual_means(to_log2_ratios(estimates))
    child_probabilities = np.where(pedigree.is_founder[:, None], np.nan, probabilities)
    measured_parent_counts = (
        data.is_measured[pedigree.father].astype(int) + data.is_measured[pedigree.mother]
    )
    return (
        pedigree.individuals.select("FID", "IID", listed=pl.col("row").is_not_null())
        .with_columns(
            marker=pl.lit(data.markers[0]),
            status=pl.Series(data.status).replace_strict({1: "case", 0: "control"}, default=None),
            replicates=data.replicate_counts,
            measured=data.compute_individual_means(estimates),
            copies=probabilities[:, :COPY_NUMBER_COUNT].argmax(axis=1),
            mean_copies=(probabilities[:, :COPY_NUMBER_COUNT] * np.arange(COPY_NUMBER_COUNT)).sum(
                axis=1
            ),
            **{f"p_{copies}": probabilities[:, copies] for copies in range(COPY_NUMBER_COUNT)},
            p_de_novo=child_probabilities[:, GAIN] + child_probabilities[:, LOSS],
            p_de_novo_gain=child_probabilities[:, GAIN],
            p_de_novo_loss=child_probabilities[:, LOSS],
            p_inherited=child_probabilities[:, INHERITED_VARIANT],
            parents_measured=measured_parent_counts * ~pedigree.is_founder,
            retype=np.abs(mean_log2 - np.nanmean(mean_log2))
            > _RETYPE_SD_THRESHOLD * np.nanstd(mean_log2) + 1e-9,
        )
        .fill_nan(None)
    )


def flag_sample_swaps(copies: pl.DataFrame) -> pl.DataFrame:
    """Add the column `likely_swap`, for children with an excess of de novo events.

    Each child's event count is tested against a Poisson distribution at the rate of the other
    children, with a Bonferroni correction for the number of children.
    """
    id_columns = ("FID", "IID")
    children = (
        copies.filter(pl.col("p_de_novo").is_not_null() & (pl.col("replicates") > 0))
        .group_by(id_columns, maintain_order=True)
        .agg(events=(pl.col("p_de_novo") > DE_NOVO_THRESHOLD).sum(), markers=pl.len())
    )
    event_counts, marker_counts = (
        children[name].to_numpy().astype(float) for name in ("events", "markers")
    )
    rate = (event_counts.sum() - event_counts + RATE_PRIOR[1:].sum()) / (
        marker_counts.sum() - marker_counts + RATE_PRIOR.sum()
    )
    has_excess = (
        pdtrc(np.maximum(event_counts - 1, 0), rate * marker_counts) * len(children)
        < SIGNIFICANCE_LEVEL
    )
    swapped = children.filter(has_excess & (event_counts >= _MIN_SWAP_EVENTS))
    if len(swapped):
        names = swapped.select(pl.concat_str(id_columns, separator=" ")).to_series()
        record_note(
            "Likely a sample swap or an incorrect parent: "
            f"{format_count(len(names), 'child', 'children')} with de novo events at many markers "
            f"({format_values(names)}). They remain in the analysis; verify them, and run again "
            "without any incorrect samples."
        )
    flags = swapped.select(*id_columns, likely_swap=True)
    copies = copies.join(flags, on=id_columns, how="left", maintain_order="left")
    return copies.with_columns(pl.col("likely_swap").fill_null(False))
