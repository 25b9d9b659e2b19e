"""A track of values along the genome, for a genome browser."""

import polars as pl


def format_bedgraph(table: pl.DataFrame, column: str, name: str) -> str:
    """Format `column` of sorted intervals as bedGraph. Overlaps keep the earlier interval."""
    previous_end = pl.col("end").cum_max().shift(fill_value=0).over("chrom")
    rows = table.select(
        pl.col("chrom").str.replace("^MT$", "M").str.replace(r"^([1-9]\d*|[XYM])$", "chr$1"),
        pl.max_horizontal(pl.col("start") - 1, previous_end),
        "end",
        pl.col(column).round_sig_figs(6),
    ).filter(pl.col("start") < pl.col("end"))
    body = rows.write_csv(separator="\t", include_header=False, quote_style="never")
    return f'track type=bedGraph name="{name}"\n{body}'
