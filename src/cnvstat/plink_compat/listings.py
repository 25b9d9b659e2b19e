"""The files that list calls or samples."""

import numpy as np
import polars as pl

from cnvstat.genome.intervals import merge_intervals
from cnvstat.plink_compat import formatting
from cnvstat.plink_compat.dataset import OutputFiles, PlinkDataset
from cnvstat.plink_compat.filters import IS_DELETION
from cnvstat.plink_compat.flags import Flags
from cnvstat.plink_compat.inputs import CHROMOSOME_NAMES, ID_COLUMNS, to_global_intervals
from cnvstat.plink_compat.log import log_info, log_warning

_INTERVAL_WIDTHS = {"CHR": 4, "BP1": 12, "BP2": 12}
# Each entry is (is_deletion, is_case, priority, RGB colour).
_TRACKS = [
    (True, True, 1, "255,0,0"),
    (False, True, 3, "0,0,255"),
    (True, False, 2, "128,0,0"),
    (False, False, 4, "0,0,128"),
]


def format_calls(dataset: PlinkDataset, flags: Flags) -> OutputFiles:
    widths = dataset.id_widths | ({"PHE": 8} if flags.with_phenotype else {}) | _INTERVAL_WIDTHS
    widths |= {"TYPE": 6, "SCORE": 12, "SITES": 8} | ({"FREQ": 8} if flags.cnv_write_freq else {})
    fam = dict.fromkeys([*ID_COLUMNS, "PAT", "MAT", "SEX", "PHE"], 0)
    return {
        ".cnv": formatting.join_lines(
            formatting.format_header(widths) + " ",
            formatting.format_rows(dataset.calls, widths) + " ",
        ),
        ".fam": formatting.join_lines(formatting.format_rows(dataset.samples, fam)),
    }


def format_sample_totals(dataset: PlinkDataset) -> OutputFiles:
    widths = dataset.id_widths | {"PHE": 4, "NSEG": 8, "KB": 8, "KBAVG": 8}
    widths |= {"COUNT": 8} if "COUNT" in dataset.totals else {}
    lines = formatting.format_rows(dataset.samples.hstack(dataset.totals), widths)
    lines = (lines + " ").zip_with(dataset.totals["NSEG"] > 0, lines)
    return {".cnv.indiv": formatting.join_lines(formatting.format_header(widths) + " ", lines)}


def format_overlapping_calls(dataset: PlinkDataset) -> OutputFiles:
    """List the calls that overlap another call of the same sample."""
    group = merge_intervals(
        to_global_intervals(dataset.calls).offset_by_group(dataset.calls["sample_index"].to_numpy())
    )[1]
    calls = dataset.calls.filter(np.bincount(group)[group] > 1).sort(
        "sample_index", *_INTERVAL_WIDTHS
    )
    if calls.is_empty():
        log_info("No overlapping CNVs found")
        return {}
    log_warning(f"{len(calls)} calls overlap another of the same sample.")
    widths = dict.fromkeys(ID_COLUMNS, dataset.id_widths["FID"]) | _INTERVAL_WIDTHS
    return {".cnv.overlap": formatting.format_table(calls, widths)}


def format_tracks(dataset: PlinkDataset) -> OutputFiles:
    names = {str(code): name for code, name in CHROMOSOME_NAMES.items()}
    calls = dataset.calls.with_columns(
        formatting.format_numbers(dataset.calls["SCORE"]),
        pl.col("CHR").cast(pl.String).replace(names),
        span=pl.format("{} {}", "BP1", pl.col("BP2") + 1),
    )
    parts: list[str | pl.Series] = []
    for is_deletion, is_case, priority, color in _TRACKS:
        kind, group = (
            "Deletions" if is_deletion else "Duplications",
            "Cases" if is_case else "Controls",
        )
        parts.append(
            f'track name={kind[:3].lower()}{group} description="{kind}, {group.lower()} '
            f'(PLINK CNV track)" visibility=4 priority={priority} itemRgb="On"'
        )
        row = pl.format(
            "chr{} {} {}_{} {} . {} " + color, "CHR", "span", *ID_COLUMNS, "SCORE", "span"
        )
        parts.append(
            calls.filter(IS_DELETION.eq(is_deletion), case=is_case).select(row).to_series()
        )
    return {".cnv.bed": formatting.join_lines(*parts)}
