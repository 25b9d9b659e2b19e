"""Identification of the germline CNVs among tumours' segments."""

import numpy as np
import polars as pl

from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.intervals import count_covered_bases

# A longer call in a normal is more probably contamination by the tumour than a germline CNV.
MAX_GERMLINE_LENGTH = 5_000_000


def find_germline_calls(
    rows: pl.DataFrame, pairs: pl.DataFrame, chromosomes: Chromosomes
) -> pl.Series:
    """Mask the tumours' calls that are half covered by their normals' calls of the same type.

    Args:
        rows: All samples' rows, with `name`, `person` and `change`.
        pairs: The names `tumour` and `normal`.
    """
    tested = rows.filter(pl.col("person") >= 0)["name"].unique()
    if count := int((~tested.is_in(pairs["tumour"].implode())).sum()):
        record_note(f"Germline CNVs remain in {format_count(count, 'tumour')} without a normal.")
    pairs = pairs.with_row_index("pair")
    calls = rows.with_row_index().filter(pl.col("called"), pl.col("change") != 0)
    tumours = calls.filter(pl.col("person") >= 0).join(pairs, left_on="name", right_on="tumour")
    normals = calls.filter(pl.col("end") - pl.col("start") < MAX_GERMLINE_LENGTH)
    normals = normals.join(pairs, left_on="name", right_on="normal")
    group = 2 * pl.col("pair").cast(pl.Int64) + (pl.col("change") > 0)
    both = pl.concat(t.select("chrom", "start", "end", group=group) for t in (tumours, normals))
    intervals = chromosomes.to_global_intervals(both).offset_by_group(both["group"].to_numpy())
    is_tumour = np.arange(len(both)) < len(tumours)
    covered = count_covered_bases(intervals[is_tumour], intervals[~is_tumour])
    indices = tumours["index"].filter(2 * covered >= intervals.length[is_tumour])
    return pl.repeat(False, len(rows), eager=True).scatter(indices, True)
