"""PennCNV's summary of each array's quality, from filter_cnv.pl --qcsumout."""

import polars as pl

from cnvstat.errors import InputError
from cnvstat.formatting import format_values
from cnvstat.io.samples.identifiers import find_sample_indices
from cnvstat.io.samples.sheet_files import read_sheet_table
from cnvstat.options.sources import TableSource

# The aliases of each metric's column, by the name that messages give it.
METRIC_COLUMNS = {"LRR SD": ("lrrsd",), "waviness": ("wf", "gcwf"), "BAF drift": ("bafdrift",)}


def read_array_qc(source: TableSource, samples: pl.DataFrame) -> pl.DataFrame:
    """Return the absolute value of each metric, with a row for each of `samples`.

    The first column identifies the samples. A sample with several rows gets its worst values, and
    one without a row gets nulls.
    """
    table = read_sheet_table(source, None)
    columns = {name: table.find_column(*aliases) for name, aliases in METRIC_COLUMNS.items()}
    metrics = {name: table.parse_numbers(c).abs() for name, c in columns.items() if c is not None}
    if not metrics:
        raise InputError(f"{table.paths[0]} has none of the columns LRR_SD, WF and BAF_drift.")
    names = table.get_text(table.find_column("iid") or table.cells.columns[0])
    indices = find_sample_indices(names, samples)
    if not indices.count():
        raise InputError(
            f"No ID in the first column of {table.paths[0]} is that of a sample.",
            detail=f"It has {format_values(names)}.",
        )
    worst = pl.DataFrame(metrics).with_columns(index=indices).group_by("index").max()
    rows = samples.select("sample").with_row_index().drop("sample")
    return rows.join(worst, on="index", how="left", maintain_order="left").drop("index")
