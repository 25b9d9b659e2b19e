"""The windows that are fine-mapped, and the unit and genetic model of each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from cnvstat.data.genotypes import encode_calls
from cnvstat.events import record_note
from cnvstat.genome.intervals import STRIDE
from cnvstat.methods.scan.conditional import FLANK_LENGTH
from cnvstat.methods.scan.features import ScanFeatures, get_coding, select_model_pairs
from cnvstat.methods.scan.labels import LOCUS_INDEX

# A preferred unit or model is used unless its z² is this much below that of the signal's strongest
# test, which is a likelihood ratio of 20.
_MAX_DEFICIT = 6.0
# A window extends to where this fraction of the strongest test's calls still reach.
_MIN_CALL_FRACTION = 0.2


@dataclass(frozen=True)
class Window:
    """An interval in which the loci of `unit` compete under `model`.

    Attributes:
        signals: The numbers of the signals in it, the strongest first.
        arm: For tumours, the chromosome arm to condition on.
    """

    chrom: str
    start: int
    end: int
    unit: str
    model: str
    signals: tuple[int, ...]
    arm: str | None


def select_overlaps(table: pl.DataFrame, chrom: str, start: int, end: int) -> pl.DataFrame:
    return table.filter(pl.col("chrom") == chrom, pl.col("end") >= start, pl.col("start") <= end)


def select_signal_loci(finemap: pl.DataFrame, signal: dict[str, Any]) -> pl.DataFrame:
    """Return the rows of `finemap` for a row of `signals`, whose window may have been merged."""
    if (rows := finemap.filter(signal=signal["signal"])).is_empty():
        overlaps = select_overlaps(finemap, signal["chrom"], signal["start"], signal["end"])
        return finemap.filter(signal=pl.lit(overlaps["signal"].min(), pl.Int64))
    return rows


def find_signal_windows(features: ScanFeatures, tests: pl.DataFrame) -> list[Window]:
    """Return the windows of the signals in `tests`, merged if they overlap and test the same."""
    windows: list[Window] = []
    hits = tests.drop_nulls("signal").sort("signal", "p", "p_asymptotic", maintain_order=True)
    for _, rows in hits.group_by("signal", maintain_order=True):
        lead = rows.row(0, named=True)
        rows = rows.filter(chrom=lead["chrom"])
        # Tumours' segments often span the arm, which is conditioned on.
        start, end = (
            (lead["start"], lead["end"]) if "arm" in lead else _find_call_extent(features, lead)
        )
        start = max(min(start, int(rows["start"].to_numpy().min()) - FLANK_LENGTH), 1)
        end = max(end, int(rows["end"].to_numpy().max()) + FLANK_LENGTH)
        test = _select_test(tests, lead)
        window = Window(lead["chrom"], start, end, *test, (lead["signal"],), lead.get("arm"))
        for other in [other for other in windows if _is_mergeable(window, other)]:
            windows.remove(other)
            window = replace(
                window,
                start=min(window.start, other.start),
                end=max(window.end, other.end),
                signals=tuple(sorted(window.signals + other.signals)),
            )
        windows.append(window)
    return sorted(windows, key=lambda window: window.signals)


def iter_listed_windows(
    features: ScanFeatures, tests: pl.DataFrame, regions: pl.DataFrame
) -> Iterator[Window]:
    """Yield a window for each of `regions` that has a test, under its strongest test's model."""
    chromosomes = features.cohort.chromosomes
    names = dict(enumerate(chromosomes.names))
    indices = chromosomes.get_indices(regions["chrom"])
    for region, index in zip(regions.to_dicts(), indices, strict=True):
        bounds = names.get(index, ""), region["start"], region["end"]
        rows = select_overlaps(tests, *bounds).sort("p", "p_asymptotic", maintain_order=True)
        if call_type := region.get("type"):
            rows = rows.filter(pl.col("model").str.strip_prefix("rare_") == call_type)
        if rows.is_empty():
            record_note(f"Not fine-mapped, because it has no test: {region['name']}.")
            continue
        signals = tuple(rows["signal"].drop_nulls().unique().sort())
        lead = rows.row(0, named=True)
        yield Window(*bounds, *_select_test(rows, lead), signals, lead.get("arm"))


def _select_test(tests: pl.DataFrame, lead: dict[str, Any]) -> tuple[str, str]:
    """Return the most interpretable unit and model that fit about as well as those of `lead`."""
    competitors = select_overlaps(tests, lead["chrom"], lead["start"], lead["end"])
    competitors = competitors.filter(
        pl.col("z_calibrated") ** 2 >= lead["z_calibrated"] ** 2 - _MAX_DEFICIT
    )
    available = set(competitors.select("unit", "model").rows())
    model, preferences = lead["model"], []
    for unit in "gene", lead["unit"]:
        if unit == "site":
            # Only an additive model lets the sites of deletions and of duplications compete.
            preferences += [(unit, "mirror")] * (model in ("del", "dup", "any"))
        elif model in ("any", "mirror", "rare_any"):
            prefix = "rare_" * model.startswith("rare_")
            preferences += [(unit, f"{prefix}del"), (unit, f"{prefix}dup")]
        preferences += [(unit, model), (unit, f"rare_{model}")]
    return next(test for test in preferences if test in available)


def _find_call_extent(features: ScanFeatures, lead: dict[str, Any]) -> tuple[int, int]:
    cohort, loci = features.cohort, features.units[lead["unit"]]
    loci = loci.select_pairs(loci.locus_indices == lead[LOCUS_INDEX])
    indices = select_model_pairs(loci, lead["model"], features.rare_mask).call_indices
    indices = indices[encode_calls(cohort, get_coding(lead["model"]))[indices] != 0]
    calls = cohort.intervals[indices]
    calls = calls[calls.chromosome == cohort.chromosomes.names.index(lead["chrom"])]
    if not len(calls):
        return lead["start"], lead["end"]
    start = np.quantile(calls.start % STRIDE, _MIN_CALL_FRACTION)
    return int(start), int(np.quantile(calls.end % STRIDE, 1 - _MIN_CALL_FRACTION))


def _is_mergeable(first: Window, second: Window) -> bool:
    is_similar = (first.chrom, first.unit, first.model) == (second.chrom, second.unit, second.model)
    return is_similar and first.start <= second.end and second.start <= first.end
